"""The example site behind Django's page cache."""

from project.settings import *  # noqa: F403
from project.settings import MIDDLEWARE

ROOT_URLCONF = "tests.project.staging_urls"
MIDDLEWARE = [
    MIDDLEWARE[0],
    "django.middleware.cache.UpdateCacheMiddleware",
    *MIDDLEWARE[1:],
    "django.middleware.cache.FetchFromCacheMiddleware",
]
