"""Hand a connection's writes to `invalidation` once they are committed.

How the transaction began     How its commit is noticed
There is none                 The statement has returned
atomic()                      on_commit()
set_autocommit(False)         The connection's commit() is wrapped until then
A raw BEGIN                   The same, or a raw COMMIT
A TestCase                    It never commits: see `testcases`
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from .. import private_api
from .client import is_database_cache, lacks_its_table
from .inserts import LastInsert
from .invalidation import Change, apply
from .pending import PendingWrites
from .testcases import writes_in_test


class Commits:
    """Follow the transactions of one connection."""

    def __init__(self, connection: Any, last_insert: LastInsert) -> None:
        self._connection, self._last_insert = connection, last_insert
        self._in_atomic = PendingWrites()
        self._callback: object = None  # Django's entry for the callback that applies those.
        self._by_hand = PendingWrites()
        self._since_raw_begin: set[Change] | None = None

    def add(self, changes: Sequence[Change]) -> None:
        """Apply these at the commit, or now if there is no transaction."""
        connection = self._connection
        if private_api.is_waiting_for_commit(connection, self._callback):
            self._in_atomic.add(changes)
        elif connection.get_autocommit():
            self.add_in_autocommit(changes)
        elif in_test := writes_in_test(connection):
            in_test.add(changes)
        elif private_api.will_run_commit_callbacks(connection):
            # Any earlier writes have been applied, or rolled back along with their callback.
            self._in_atomic = PendingWrites()
            self._in_atomic.add(changes)
            callback = partial(self._apply, self._in_atomic)
            self._callback = private_api.on_commit_first(connection, callback)
        else:
            self._by_hand.add(changes)
            self._wrap_commit()

    def add_in_autocommit(self, changes: Sequence[Change]) -> None:
        """Apply these now. After a raw BEGIN, whose end may go unseen, also do so at the commit."""
        self._repeat_at_raw_commit(changes)
        if not self.may_abort_transaction():
            apply(changes)

    def may_abort_transaction(self) -> bool:
        """Check whether a database cache's query might fail in a transaction begun by hand."""
        if private_api.has_autocommit_off(self._connection):
            return is_database_cache()
        if self._since_raw_begin is not None and self._may_be_in_transaction():
            return lacks_its_table()
        return False

    def repeat_at_commit(self, changes: Sequence[Change]) -> None:
        """If a transaction was begun without `atomic()`, apply these again once it commits."""
        if private_api.has_autocommit_off(self._connection):
            self._by_hand.add(changes)
            self._wrap_commit()
        else:
            self._repeat_at_raw_commit(changes)

    def follow_savepoint(self, sql: str) -> None:
        self._in_atomic.follow_savepoint(sql)
        self._by_hand.follow_savepoint(sql)
        if in_test := writes_in_test(self._connection):
            in_test.follow_savepoint(sql)

    def follow_begin(self) -> None:
        if self._since_raw_begin is None:
            self._since_raw_begin = set()

    def follow_commit(self) -> bool:
        """Apply the writes for which Django runs no callback. Return whether there were any."""
        changes = self._by_hand.take()
        if self._since_raw_begin:
            changes += self._since_raw_begin
        changes += self._last_insert.take()
        self._end_by_hand()
        apply(changes)
        return bool(changes)

    def _apply(self, pending: PendingWrites) -> None:
        # A model with parents commits before post_save is sent.
        apply([*pending.take(), *self._last_insert.take()])

    def _repeat_at_raw_commit(self, changes: Sequence[Change]) -> None:
        if self._since_raw_begin is not None and self._may_be_in_transaction():
            self._since_raw_begin.update(change._replace(keys=None) for change in changes)
            self._wrap_commit()

    def _may_be_in_transaction(self) -> bool:
        # On SQLite, atomic() also sends a BEGIN, but no COMMIT. Its driver knows.
        driver = self._connection.connection
        return driver is not None and getattr(driver, "in_transaction", True)

    def _wrap_commit(self) -> None:
        vars(self._connection).update(commit=self._commit, rollback=self._rollback)

    def _end_by_hand(self) -> None:
        self._by_hand, self._since_raw_begin = PendingWrites(), None
        for name, wrapper in (("commit", self._commit), ("rollback", self._rollback)):
            if vars(self._connection).get(name) == wrapper:
                delattr(self._connection, name)

    def _commit(self) -> None:
        type(self._connection).commit(self._connection)
        if self.follow_commit():
            self._connection.commit()  # The database cache has begun another transaction.

    def _rollback(self) -> None:
        type(self._connection).rollback(self._connection)
        self._end_by_hand()
