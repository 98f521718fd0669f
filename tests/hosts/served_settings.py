"""The example site in the set-up of `setups.py` that the variable SETUP names."""

import os

from project.settings import *  # noqa: F403
from project.settings import DATABASES, LOGGING, MIDDLEWARE
from tests.hosts.setups import SETUPS

_setup = SETUPS[os.environ["SETUP"]]

DEBUG = False
MIDDLEWARE = [*(f"tests.hosts.holding.{name}" for name in _setup.middleware), *MIDDLEWARE]
DATABASES["default"] |= _setup.database
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.db.DatabaseCache", "LOCATION": "cache"}
    if _setup.has_database_cache
    else {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": os.environ["REDIS"]}
}
LOGGING["loggers"]["django.request"] = {"handlers": ["stderr"], "level": "ERROR"}
