"""Checks of the cache that the sitemaps use."""

from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage

from ..conf.settings import setting
from .messages import message


def check_cache_is_shared(**_: Any) -> list[CheckMessage]:
    alias = setting("SITEMAPS_CACHE")
    backend = str(settings.CACHES.get(str(alias), {}).get("BACKEND"))
    if backend.endswith(".DummyCache"):
        cost = "every request builds its file anew, and no last good copy covers a failure"
    elif backend.endswith(".LocMemCache"):
        cost = (
            "each process builds its own copy of every file, and hears only of its own saves, so "
            "a deleted page can stay listed until the timeout"
        )
    else:
        return []
    text = f"The sitemaps use the cache {alias!r}, a {backend.rpartition('.')[2]}: {cost}."
    hint = "Point SITEMAPS_CACHE at a Redis, memcached, database or file cache."
    return [message("W005", text, hint)]
