"""A small site for real worker processes. `tests.ahead.farm` sets the variables."""

import os

SECRET_KEY = "workers"
ALLOWED_HOSTS = ["www.example.org"]
INSTALLED_APPS = ["sitemaps_app", "tests.ahead.site"]
ROOT_URLCONF = "tests.ahead.site.urls"
TIME_ZONE = "UTC"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": os.environ["FARM_DB"]}}
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": f"{os.environ['FARM_REDIS']}/0",
    }
}
SITEMAPS_BASE_URL = "https://www.example.org"
