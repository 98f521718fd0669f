"""Let one process build a file while the others wait. A duplicate build must do no harm."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .cache import Cache

LEASE_SECONDS = 15  # A builder renews it as it goes, so this is how long a dead one blocks a file.


class Leases:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._held: dict[str, float] = {}  # When each was last renewed.

    @contextmanager
    def take(self, file_key: str) -> Iterator[bool]:
        """Yields whether the file is ours to build."""
        key, mark = f"{file_key}:lease", secrets.token_hex(8)
        if not (self._cache.add(key, mark, LEASE_SECONDS) or self._is_nobodys(key, mark)):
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
                # One fault may be all that it has, and others must not wait for these.
                self._cache.delete_despite_outage(self._held)
                self._held.clear()
            self._held.pop(key, None)

    def is_taken(self, file_key: str) -> bool:
        return self._cache.get(f"{file_key}:lease") is not None

    def renew(self) -> None:
        now = time.monotonic()
        for key, renewed in self._held.items():
            if now - renewed > LEASE_SECONDS / 3:
                self._cache.touch(key, LEASE_SECONDS)
                self._held[key] = now

    def _is_nobodys(self, key: str, mark: str) -> bool:
        """A dead cache may refuse `add` in silence; then there is no builder to wait for."""
        if self._cache.get(key) is not None:
            return False
        return self._cache.add(key, mark, LEASE_SECONDS) or self._cache.get(key) is None
