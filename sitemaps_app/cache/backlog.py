"""Keep the invalidations that the cache missed while it was down, and repeat them afterwards."""

from __future__ import annotations

import atexit
import time
from collections.abc import Iterable
from contextlib import suppress
from threading import Lock, Thread
from typing import NamedTuple

from .backend import Cache
from .client import full_key, is_database_cache, new_client

RETRY_SECONDS = 2


class Deletion(NamedTuple):
    key: str
    if_exists: str  # The key is to be deleted only if the cache has this one.


class Backlog:
    """The deletions that are still to do. A thread tries them until the cache answers."""

    def __init__(self) -> None:
        self.clear()
        atexit.register(self.retry)

    def __bool__(self) -> bool:
        return bool(self._deletions)

    def clear(self) -> None:
        self._deletions: dict[Deletion, object] = {}  # Each with a mark of its latest addition.
        self._lock, self._thread = Lock(), Thread()

    def add(self, deletions: Iterable[Deletion]) -> None:
        if is_database_cache():  # Its database is up, so it lacks its table.
            return
        # Full keys, since the thread will not have this request's tenant.
        added = {Deletion(*map(full_key, deletion)): object() for deletion in deletions}
        with self._lock:
            self._deletions |= added
            if not self._thread.is_alive():
                self._thread = Thread(target=self._keep_trying, name="sitemaps", daemon=True)
                self._thread.start()

    def retry(self) -> None:
        with self._lock:
            tried = dict(self._deletions)
        if not (tried and _delete(list(tried))):
            return
        with self._lock:
            # One that was added again meanwhile stands for a later write.
            self._deletions = {
                deletion: mark
                for deletion, mark in self._deletions.items()
                if mark is not tried.get(deletion)
            }

    def _keep_trying(self) -> None:
        while True:
            time.sleep(RETRY_SECONDS)
            self.retry()
            with self._lock:
                if not self._deletions:
                    self._thread = Thread()
                    return


def _delete(deletions: list[Deletion]) -> bool:
    """Return whether the cache answered."""
    with suppress(Exception):  # A cache that cannot even be made stays down.
        client = new_client(takes_full_keys=True)
        cache = Cache(client, is_quiet=True)
        found = cache.get_many({each.if_exists for each in deletions})
        cache.delete_many({each.key for each in deletions if each.if_exists in found})
        client.close()
        return cache.is_up
    return False


backlog = Backlog()
