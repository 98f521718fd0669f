"""Make the writes of a site's `TestCase` show in its sitemaps, though it never commits."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from django.db import connections

from .. import private_api
from ..signals import sitemap_changed
from .declared import is_declared
from .invalidation import Change, apply
from .pending import PendingWrites
from .sql import Write

# Both are by a TestCase's atomic() block, and so end with it.
_writes: WeakKeyDictionary[Any, WritesInTest] = WeakKeyDictionary()
_test_ids: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class WritesInTest:
    """The writes of a TestCase's transaction. They make files stale when one is next asked for."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._pending = PendingWrites()
        self._unseen: dict[Change, None] = {}

    def add(self, changes: Sequence[Change]) -> None:
        self._unseen.update(dict.fromkeys(changes))
        # For captureOnCommitCallbacks() to send the signal. Otherwise a test that counts its
        # callbacks must find none of ours.
        if private_api.has_receivers(sitemap_changed) and any(map(_names_a_source, changes)):
            self._connection.on_commit(partial(self._commit, len(self._pending)))
        self._pending.add(changes)

    def follow_savepoint(self, sql: str) -> None:
        # A file may already show what is being undone.
        self._unseen.update(dict.fromkeys(self._pending.follow_savepoint(sql)))

    def catch_up(self) -> None:
        unseen, self._unseen = self._unseen, {}
        apply(unseen, send_signal=False)

    def _commit(self, start: int) -> None:
        changes = self._pending.take(start)
        for change in changes:
            self._unseen.pop(change, None)
        apply(changes)


def writes_in_test(connection: Any) -> WritesInTest | None:
    """Return the writes of the TestCase that holds the connection, or None outside one."""
    blocks = private_api.blocks_of_test_case(connection)
    if not blocks:
        return None
    if blocks[0] not in _writes:
        _writes[blocks[0]] = WritesInTest(connection)
    return _writes[blocks[0]]


def catch_up_with_test() -> list[str]:
    """Make stale what the running test has written, and return what identifies that test.

    That goes into the files' cache keys, since the rollback at a test's end cannot be seen.
    """
    found = []
    for connection in connections.all(initialized_only=True):
        writes = writes_in_test(connection)
        if writes:
            writes.catch_up()
            innermost = private_api.blocks_of_test_case(connection)[-1]
            found.append(_test_ids.setdefault(innermost, secrets.token_hex(8)))
    return sorted(found)


def _names_a_source(change: Change) -> bool:
    return not isinstance(change, Write) or is_declared(change.table)
