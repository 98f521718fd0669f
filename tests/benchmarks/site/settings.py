"""A bare site, so that the figures hold no middleware."""

import environ

env = environ.Env()

SECRET_KEY = "benchmarks"
ALLOWED_HOSTS = ["www.site.test"]
INSTALLED_APPS = ["django.contrib.sitemaps", "sitemaps_app", "tests.benchmarks.site"]
ROOT_URLCONF = "tests.benchmarks.site.urls"
DATABASES = {"default": env.db("DATABASE_URL")}
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
STORAGES = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "s3": {"BACKEND": "tests.benchmarks.site.storage.CountingStorage"},
}
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [(code, code) for code in ("en", "de", "fr", "es", "ja")]
SITEMAPS_BASE_URL = "https://www.site.test"
