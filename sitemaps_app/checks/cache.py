"""Checks of the cache that the sitemaps use."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.cache import caches
from django.core.checks import CheckMessage

from ..conf.origins import valid_origins
from ..conf.settings import setting
from ..sources import registry
from .messages import message

_COUNTING_BACKENDS = (".LocMemCache", ".DatabaseCache", ".FileBasedCache")
_TOKENS, _KEYS_PER_ORIGIN = 4, 2  # For a source that fits one file.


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


def check_cache_size() -> Iterator[CheckMessage]:
    config = settings.CACHES.get(str(alias := setting("SITEMAPS_CACHE")), {})
    if not str(config.get("BACKEND")).endswith(_COUNTING_BACKENDS):
        return
    with suppress(Exception):  # Django's own checks report a cache that cannot be made.
        most = caches[alias]._max_entries
        keys = len(registry.sources) * (_TOKENS + _KEYS_PER_ORIGIN * (len(valid_origins()) or 1))
        if keys > most / 2:
            text = (
                f"The cache {alias!r} holds {most:,} keys, and the sitemaps need {keys:,} or "
                "more. Once it is full, it drops their files and the site's own keys alike."
            )
            hint = f'Give it "OPTIONS": {{"MAX_ENTRIES": {10 * keys}}}, or set SITEMAPS_CACHE.'
            yield message("W008", text, hint)
