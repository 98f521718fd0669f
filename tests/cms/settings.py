"""What the two CMSs' sites share."""

import environ

from tests.crawler import ORIGIN

SECOND = "https://second.test"

DATABASES = {"default": environ.Env().db(default="sqlite://:memory:")}
if "sqlite" not in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": "test_cms"}
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "OPTIONS": {"MAX_ENTRIES": 10_000},
    }
}
INSTALLED_APPS = [
    *(f"django.contrib.{app}" for app in ("auth", "contenttypes", "messages", "sessions")),
    "django.contrib.staticfiles",
    "sitemaps_app",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
ALLOWED_HOSTS = ["*"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("de", "German")]
MEDIA_URL = "/media/"
SECRET_KEY = "test"
SITEMAPS_BASE_URL = [ORIGIN, SECOND]
STATIC_URL = "/static/"
TIME_ZONE = "UTC"
SITEMAPS_TIMEOUT = 3600  # So that nothing passes because a file has expired.
