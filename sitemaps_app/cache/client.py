"""Make the app's own clients for the site's cache, with time limits.

Django's Redis and memcached backends wait for ever by default. Each of the site's writes may call
the cache, so one that hangs would hold up the whole site.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any

from django.conf import settings
from django.core.cache import BaseCache
from django.core.cache.backends.db import DatabaseCache
from django.core.cache.backends.memcached import PyMemcacheCache
from django.core.cache.backends.redis import RedisCache
from django.core.signals import setting_changed
from django.db import connections, router
from django.dispatch import receiver
from django.utils.module_loading import import_string

from ..conf import setting

TIMEOUT_SECONDS = 1

# Each build has a new thread, so clients belong to the process. Some serve one thread at a time.
_idle: list[BaseCache] = []
_silent = Event()  # Set from a time-out until the cache answers again.


@contextmanager
def borrow_client() -> Iterator[BaseCache]:
    """Yield a client that no other thread is using."""
    idle = _idle
    try:
        client = idle.pop()
    except IndexError:
        client = new_client()
    started = time.monotonic()
    try:
        yield client
    except Exception:
        # The others' sockets may be dead too, and pymemcache would pass over its server in silence.
        idle.clear()
        if _has_timed_out(started) and not (is_silent() or isinstance(client, DatabaseCache)):
            _silent.set()
            Thread(target=_await_answer, args=[_silent], name="sitemaps", daemon=True).start()
        raise
    idle.append(client)


def is_silent() -> bool:
    """Check whether a call would have to wait for its time-out."""
    return _silent.is_set()


def _await_answer(silent: Event) -> None:
    """Wait in this thread, so that no request has to."""
    while silent is _silent and silent.is_set():
        started = time.monotonic()
        with suppress(Exception):
            new_client().get("sitemaps_app")
        if not _has_timed_out(started):
            silent.clear()


def _has_timed_out(started: float) -> bool:
    return time.monotonic() - started > 0.9 * TIMEOUT_SECONDS


def full_key(key: str) -> str:
    """Return the key as the cache stores it. The site's key function may add the tenant."""
    with borrow_client() as client:
        return client.make_key(key)


def is_database_cache() -> bool:
    with borrow_client() as client:
        return isinstance(client, DatabaseCache)


def lacks_its_table() -> bool:
    """Check for a database cache with no table, as during a site's first `migrate`."""
    with borrow_client() as client:
        if not isinstance(client, DatabaseCache):
            return False
        connection = connections[router.db_for_read(client.cache_model_class)]
    table = settings.CACHES[setting("SITEMAPS_CACHE")]["LOCATION"]
    return table not in connection.introspection.table_names()


def new_client(*, takes_full_keys: bool = False) -> BaseCache:
    """Make a client from the site's entry in CACHES."""
    params: dict[str, Any] = dict(settings.CACHES[setting("SITEMAPS_CACHE")])
    backend_class = import_string(params.pop("BACKEND"))
    location = params.pop("LOCATION", "")
    options = params["OPTIONS"] = dict(params.get("OPTIONS") or {})
    if issubclass(backend_class, RedisCache):
        _limit_time(options, "socket_connect_timeout", "socket_timeout")
    elif issubclass(backend_class, PyMemcacheCache):
        _limit_time(options, "connect_timeout", "timeout")
        options["ignore_exc"] = False  # The app must learn of an outage, to wait only once.
    elif any(base.__module__ == "django_redis.cache" for base in backend_class.__mro__):
        _limit_time(options, "SOCKET_CONNECT_TIMEOUT", "SOCKET_TIMEOUT")
        options["IGNORE_EXCEPTIONS"] = False
        # A process has one pool for each URL, with the options of whoever connects first.
        urls = location.split(",") if isinstance(location, str) else location
        location = [f"{url}#sitemaps_app" for url in urls]
    if takes_full_keys:
        params["KEY_FUNCTION"] = lambda key, prefix, version: key
    client: BaseCache = backend_class(location, params)
    return client


def _limit_time(options: dict[str, Any], *names: str) -> None:
    for name in names:
        if options.get(name) is None:
            options[name] = TIMEOUT_SECONDS


@receiver(setting_changed)
def _forget_clients(**_: Any) -> None:
    global _idle, _silent
    _idle, _silent = [], Event()  # New ones, so that a client which is in use does not come back.


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=_forget_clients)
