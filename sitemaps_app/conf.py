"""The settings and their defaults. They are read at each use, so that tests can override them."""

from typing import Any

from django.conf import settings

DEFAULTS: dict[str, Any] = {
    "SITEMAPS_BASE_URL": None,
    "SITEMAPS_CACHE": "default",
    "SITEMAPS_TIMEOUT": 3600,
    "SITEMAPS_ROBOTS": {},
    "SITEMAPS_BLOCK_CRAWLERS": False,
    "SITEMAPS_EXTRA": [],
}


def setting(name: str) -> Any:
    return getattr(settings, name, DEFAULTS[name])
