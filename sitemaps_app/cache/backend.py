"""Call Django's cache, with its faults turned into misses, and take locks in it."""

from __future__ import annotations

import logging
import secrets
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pickle import UnpicklingError
from typing import Any

from django.core.cache import BaseCache
from django.core.cache.backends.db import DatabaseCache
from django.db import Error, connections, router, transaction

from .. import private_api
from ..isolation import checkpoint
from .client import borrow_client, is_silent, new_client

logger = logging.getLogger("sitemaps_app")


_DEFERRED = (None, "DEFERRED")
_SNAPSHOT_AGE = """
    SELECT extract(epoch FROM clock_timestamp() - now())
    WHERE current_setting('transaction_isolation') <> 'read committed'"""


_READS = ("get", "get_many")
# What pickle and the JSON serializers raise for a value that they cannot read. It is no outage.
_UNREADABLE = (
    UnpicklingError,
    AttributeError,
    EOFError,
    ImportError,
    LookupError,
    TypeError,
    ValueError,
)

LOCK_SECONDS = 15  # A builder renews it as it goes, so this is how long a dead one blocks a file.


class Cache:
    """Django's cache for one request or command. After a fault, every call is a miss."""

    def __init__(
        self, backend: BaseCache | None = None, *, may_write: bool = True, is_quiet: bool = False
    ) -> None:
        """Use SITEMAPS_CACHE, unless a backend is given, as the export gives a private one."""
        self.is_up = backend is not None or not is_silent()
        self.may_write = may_write
        self.error: Exception | None = None
        self.opened = time.time()
        self._backend, self._is_quiet = backend, is_quiet
        self._at_commit: WritesAtCommit | None = None

    @property
    def usable(self) -> bool:
        return self.is_up and self.may_write

    @property
    def is_shared(self) -> bool:
        """Check whether this is the site's own cache, in which writes make files stale."""
        return self._backend is None

    @property
    def writes_at_commit(self) -> bool:
        return self._at_commit is not None and self._at_commit.is_open

    def get(self, key: str) -> Any:
        try:
            return self._call("get", key, passing=_UNREADABLE)
        except _UNREADABLE:
            self.delete_many([key])  # Or add() could never replace it.
            return None

    def get_many(self, keys: Iterable[str]) -> dict[str, Any]:
        keys = list(keys)
        try:
            return (keys and self._call("get_many", keys, passing=_UNREADABLE)) or {}
        except _UNREADABLE:
            return {key: value for key in keys if (value := self.get(key)) is not None}

    def set(self, key: str, value: Any, seconds: float | None) -> None:
        self._call("set", key, value, _whole(seconds))

    def set_with_bytes(self, key: str, record: dict[str, Any], seconds: float) -> None:
        """Store a record with bytes under "body", in base64 if the serializer is JSON."""
        try:
            self._call("set", key, record, _whole(seconds), passing=TypeError)
        except TypeError:
            self.set(key, {**record, "body": b64encode(record["body"]).decode()}, seconds)

    def add(self, key: str, value: Any, seconds: float | None) -> bool:
        return bool(self._call("add", key, value, _whole(seconds)))

    def get_or_add(self, key: str, value: str, seconds: float | None) -> str:
        found = self.get(key)
        if found is None:
            if self.add(key, value, seconds):
                return value
            found = self.get(key)  # Another was quicker.
        if isinstance(found, str):
            return found
        self.set(key, value, seconds)  # pymemcache gives None for a value that it cannot read.
        return value

    def touch(self, key: str, seconds: float) -> None:
        self._call("touch", key, _whole(seconds))

    def delete_many(self, keys: Iterable[str]) -> None:
        if keys := list(keys):
            self._call("delete_many", keys)

    def delete_despite_outage(self, keys: Iterable[str]) -> None:
        self.is_up = True
        self.delete_many(keys)
        self.is_up = False

    def _call(self, method: str, *arguments: Any, passing: Any = ()) -> Any:
        if not self.is_up or not (self.may_write or method in _READS):
            return None
        backend = None
        try:
            with nullcontext(self._backend) if self._backend else borrow_client() as backend:
                if not self.writes_at_commit:
                    self._at_commit = WritesAtCommit.if_needed(backend)
                return getattr(self._at_commit or backend, method)(*arguments)
        except Exception as error:
            if backend and isinstance(error, passing):
                raise
            self.is_up = False  # Each further call might wait for its own time-out.
            self.error = error
            if not self._is_quiet:
                logger.exception("The sitemaps' cache failed, so this work goes on without it.")
            return None


def body_of(record: dict[str, Any]) -> bytes:
    return record["body"] if isinstance(record["body"], bytes) else b64decode(record["body"])


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else max(int(seconds), 1)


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
            found = self._backend.get_many([*full.keys() - self._values.keys()]) | self._values
        return {key: found[each] for each, key in full.items() if found.get(each) is not None}

    def get(self, key: str) -> Any:
        return self.get_many([key]).get(key)

    def set(self, key: str, value: Any, seconds: int | None) -> None:
        self._defer("set", key, value, seconds)

    def add(self, key: str, value: Any, seconds: int | None) -> bool:
        if is_new := self.get(key) is None:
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
