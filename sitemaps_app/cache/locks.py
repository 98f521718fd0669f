"""Take locks in the cache, so that a file is built once however many ask for it."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..isolation import checkpoint
from .backend import Cache

LOCK_SECONDS = 15  # A builder renews it as it goes, so this is how long a dead one blocks a file.


class Locks:
    """Let one process build a file while the others wait. A duplicate build must do no harm."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._held: dict[str, float] = {}  # When each was last renewed.

    @contextmanager
    def take(self, file_key: str) -> Iterator[bool]:
        """Yield whether this process has got the lock."""
        key, mark = f"{file_key}:lock", secrets.token_hex(8)
        if not (self._cache.add(key, mark, LOCK_SECONDS) or self._is_unheld(key, mark)):
            yield False
            return
        if self._cache.usable:
            self._held[key] = time.monotonic()
        try:
            yield True
        finally:
            if self._cache.get(key) == mark:
                self._cache.delete_many([key])
            if not self._cache.is_up and key in self._held:
                # The fault may have passed, and other processes must not wait for these locks.
                self._cache.delete_despite_outage(self._held)
                self._held.clear()
            self._held.pop(key, None)

    def is_taken(self, file_key: str) -> bool:
        return self._cache.get(f"{file_key}:lock") is not None

    def renew(self) -> None:
        checkpoint()
        now = time.monotonic()
        for key, renewed in self._held.items():
            if now - renewed > LOCK_SECONDS / 3:
                self._cache.touch(key, LOCK_SECONDS)
                self._held[key] = now

    def _is_unheld(self, key: str, mark: str) -> bool:
        """Check for a cache that refuses `add` in silence, as there is then no one to wait for."""
        if self._cache.get(key) is not None:
            return False
        return self._cache.add(key, mark, LOCK_SECONDS) or self._cache.get(key) is None
