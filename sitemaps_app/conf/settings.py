"""The settings and their defaults. They are read at each use, so that tests can override them."""

import re
from typing import Any

from django.conf import settings

DEFAULTS: dict[str, Any] = {
    "SITEMAPS_BASE_URL": None,
    "SITEMAPS_CACHE": "default",
    "SITEMAPS_TIMEOUT": 3600,
    "SITEMAPS_ROBOTS": {},
    "SITEMAPS_BLOCK_CRAWLERS": False,
    "SITEMAPS_EXTRA": [],
    "SITEMAPS_INDEXNOW_KEY": None,
}
INDEXNOW_KEY_PATTERN = "[A-Za-z0-9-]{8,128}"


def setting(name: str) -> Any:
    return getattr(settings, name, DEFAULTS[name])


def declared_indexnow_key() -> str | None:
    key = str(setting("SITEMAPS_INDEXNOW_KEY") or "").strip()
    return key if re.fullmatch(INDEXNOW_KEY_PATTERN, key) else None


def indexnow_key() -> str | None:
    """None where IndexNow is off: a site in development or staging must never announce itself."""
    is_public = not settings.DEBUG and not setting("SITEMAPS_BLOCK_CRAWLERS")
    return declared_indexnow_key() if is_public and setting("SITEMAPS_BASE_URL") else None
