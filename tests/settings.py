"""The example site's settings, plus the models and the second database that tests need."""

import os

from project.settings import *  # noqa: F403
from project.settings import CACHES, DATABASES, INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.testapp"]
DATABASES = {**DATABASES, "other": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # The real one is slow.

# Each test clears the cache, so each of pytest-xdist's workers needs its own.
_worker, _cache = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]), CACHES["default"]
if _cache["BACKEND"].endswith("RedisCache"):
    # django-environ would pick django-redis wherever that is installed.
    _package = os.environ.get("REDIS_BACKEND", "django.core.cache.backends.redis")
    _cache["BACKEND"] = f"{_package}.RedisCache"
    _cache["LOCATION"] = f"{_cache['LOCATION'].rpartition('/')[0]}/{_worker}"
elif _cache["BACKEND"].endswith("FileBasedCache"):
    _cache["LOCATION"] += f"/{_worker}"
