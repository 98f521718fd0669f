"""Build and cache safely inside a transaction that the site's middleware has opened."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from django.core.cache import BaseCache
from django.core.cache.backends.db import DatabaseCache
from django.db import Error, connections, router, transaction

from .. import private_api
from .client import new_client

_DEFERRED = (None, "DEFERRED")
_SNAPSHOT_AGE = """
    SELECT extract(epoch FROM clock_timestamp() - now())
    WHERE current_setting('transaction_isolation') <> 'read committed'"""


class WritesAtCommit:
    """Stand in for the database cache, and write to it only once the transaction has committed.

    Each row written sooner would stay locked until then, and the site's pages would wait for it.
    """

    def __init__(self, backend: BaseCache, alias: str) -> None:
        self._alias, self._make_key = alias, backend.make_key
        # Keys are completed at once, since a key function may hold the tenant.
        self._backend: Any = new_client(takes_full_keys=True)
        self._values: dict[str, Any] = {}  # None for a key that is deleted.
        self._writes: list[tuple[Any, ...]] = []
        self.is_open = True
        transaction.on_commit(self._write, alias, robust=True)

    @classmethod
    def if_needed(cls, backend: Any) -> WritesAtCommit | None:
        if isinstance(backend, DatabaseCache):
            alias = router.db_for_write(backend.cache_model_class)
            if _will_commit(connections[alias]):
                return cls(backend, alias)
        return None

    def get_many(self, keys: Iterable[str]) -> dict[str, Any]:
        full = {self._make_key(key): key for key in keys}
        with (
            transaction.atomic(self._alias),  # Its table may be missing.
            connections[self._alias].execute_wrapper(_skip_deletes),
        ):
            unwritten = list(full.keys() - self._values.keys())
            found = self._backend.get_many(unwritten) | self._values
        return {key: found[each] for each, key in full.items() if found.get(each) is not None}

    def get(self, key: str) -> Any:
        return self.get_many([key]).get(key)

    def set(self, key: str, value: Any, seconds: int | None) -> None:
        self._defer("set", key, value, seconds)

    def add(self, key: str, value: Any, seconds: int | None) -> bool:
        is_new = self.get(key) is None
        if is_new:
            self._defer("add", key, value, seconds)
        return is_new

    def touch(self, key: str, seconds: int | None) -> None:
        self._writes.append(("touch", self._make_key(key), seconds))

    def delete_many(self, keys: Iterable[str]) -> None:
        full = list(map(self._make_key, keys))
        self._values.update(dict.fromkeys(full))
        self._writes.append(("delete_many", full))

    def _defer(self, method: str, key: str, value: Any, seconds: int | None) -> None:
        self._values[self._make_key(key)] = value
        self._writes.append((method, self._make_key(key), value, seconds))

    def _write(self) -> None:
        self.is_open = False
        for method, *arguments in self._writes:
            getattr(self._backend, method)(*arguments)


def _skip_deletes(execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
    """Keep the database cache from deleting, and so locking, the expired rows that it reads."""
    return None if sql.startswith("DELETE") else execute(sql, *arguments)


@contextmanager
def savepoints() -> Iterator[None]:
    """Keep a failing query from aborting the site's transaction, as it would on PostgreSQL."""
    with ExitStack() as stack:
        for connection in connections.all(initialized_only=True):
            if private_api.is_in_own_transaction(connection):
                stack.enter_context(transaction.atomic(connection.alias))
        yield


def snapshot_time(estimate: float) -> float | None:
    """Return when a transaction began that sees no later commit, as under REPEATABLE READ.

    Only PostgreSQL can tell the time. For another database, the estimate is returned.
    """
    times = []
    for connection in filter(_will_commit, connections.all(initialized_only=True)):
        times += _snapshots(connection, estimate)
    return min(times, default=None)


def _snapshots(connection: Any, estimate: float) -> list[float]:
    with suppress(Error), connection.cursor() as cursor:  # The build will meet the error too.
        if connection.vendor == "postgresql":
            cursor.execute(_SNAPSHOT_AGE)
            return [time.time() - float(age) for (age,) in cursor.fetchall()]
        if connection.vendor == "sqlite":  # In any other mode, no one can commit meanwhile.
            is_wal = cursor.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
            return [estimate] if is_wal and connection.transaction_mode in _DEFERRED else []
    return [] if getattr(connection, "isolation_level", None) == "read committed" else [estimate]


def _will_commit(connection: Any) -> bool:
    """Tell whether a transaction is open, other than a TestCase's."""
    is_open = private_api.is_in_atomic_block(connection)
    return is_open and not private_api.is_in_test_case(connection)
