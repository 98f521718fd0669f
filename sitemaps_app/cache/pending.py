"""Hold the writes of a transaction until it commits."""

from __future__ import annotations

from collections.abc import Iterable

from .invalidation import Change

MOST_WITH_KEYS = 100_000  # Further writes are kept without their keys, to save memory.


class PendingWrites:
    """The writes of one transaction, in order, less those that a savepoint has rolled back."""

    def __init__(self) -> None:
        self._changes: list[Change] = []
        self._savepoints: dict[str, int] = {}  # How many writes there were at each.
        self._without_keys: dict[Change, Change] = {}  # So that equal writes are one object.

    def __len__(self) -> int:
        return len(self._changes)

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if len(self._changes) >= MOST_WITH_KEYS:
                change = change._replace(keys=None)
                change = self._without_keys.setdefault(change, change)
            self._changes.append(change)

    def take(self, start: int = 0) -> list[Change]:
        """Remove and return the writes from a position on."""
        taken = self._changes[start:]
        del self._changes[start:]
        return taken

    def follow_savepoint(self, sql: str) -> list[Change]:
        """Follow one of Django's three savepoint statements. Return the writes that it undoes."""
        name = sql.rpartition(" ")[2]
        if sql.startswith("SAVEPOINT"):
            self._savepoints[name] = len(self._changes)
        elif sql.startswith("RELEASE"):
            self._savepoints.pop(name, None)
        elif name in self._savepoints:
            return self.take(self._savepoints[name])
        return []
