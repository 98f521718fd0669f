"""A small shop, beside the package that PACKAGE names in the environment."""

import os

import environ

from tests.crawler import ORIGIN
from tests.packages.packages import PACKAGES

_package = PACKAGES[os.environ["PACKAGE"]]
_memory = "django.core.cache.backends.locmem.LocMemCache"
_django = ["auth", "contenttypes", "sessions"]

INSTALLED_APPS = [
    *(f"django.contrib.{name}" for name in _django),
    *_package.apps,
    "sitemaps_app",
    "tests.packages",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    *_package.middleware,
]
DATABASES = {"default": environ.Env().db()}
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["OPTIONS"] = {"init_command": "PRAGMA synchronous = OFF"}
MIGRATION_MODULES = dict.fromkeys([*_django, "silk"])  # Quicker.
CACHES = {name: {"BACKEND": _memory, "LOCATION": name} for name in ("default", "sitemaps")}
ALLOWED_HOSTS = ["*"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
ROOT_URLCONF = "tests.packages.urls"
SECRET_KEY = "test"
SITEMAPS_BASE_URL = ORIGIN
SITEMAPS_CACHE = "sitemaps"
SITEMAPS_TIMEOUT = 3600  # So that nothing passes because a file has expired.

globals().update(_package.settings)
_package.start()
