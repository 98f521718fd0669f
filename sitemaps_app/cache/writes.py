"""Notice the writes in the SQL that Django sends. This is the app's only lasting execute wrapper.

`sql` tells what a statement writes, `commits` holds that until the transaction commits, and
`invalidation` then makes the files stale.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from django.db import connections
from django.db.backends.signals import connection_created

from .. import private_api
from ..rows.orm import read_listener
from .commits import Commits
from .harmless import harmless
from .inserts import LastInsert
from .sql import Statement, Write, parse_write
from .tables import tables

_ORM_SELECTS = ('SELECT "', "SELECT `")
_SAVEPOINTS = ("SAVEPOINT ", "RELEASE SAVEPOINT ", "ROLLBACK TO SAVEPOINT ")


def start_watching() -> None:
    connection_created.connect(watcher_of)
    for connection in connections.all(initialized_only=True):
        watcher_of(connection)


def watcher_of(connection: Any, **_: Any) -> WriteWatcher:
    watcher: WriteWatcher | None = getattr(connection, "_sitemaps_watcher", None)
    if watcher is None:
        watcher = connection._sitemaps_watcher = WriteWatcher(connection)
        private_api.add_execute_wrapper(connection, watcher.execute)
    return watcher


class WriteWatcher:
    """The execute wrapper of one connection. It never changes a statement, nor its result."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._last_insert = LastInsert()
        self.commits = Commits(connection, self._last_insert)

    def execute(self, execute: Any, sql: Any, params: Any, many: bool, context: Any) -> Any:
        listener = read_listener.get()
        if listener:  # A file is being built.
            self._tell(listener, sql)
        if type(sql) is str and sql.startswith(_ORM_SELECTS) and ";" not in sql:
            return execute(sql, params, many, context)
        if many:  # It may fail after some of its statements have been committed.
            try:
                return execute(sql, params, many, context)
            finally:
                self._note(sql, None, None)
        result = execute(sql, params, many, context)
        self._note(sql, params, context["cursor"])
        return result

    @harmless
    def _tell(self, listener: Callable[[str], None], sql: Any) -> None:
        listener(self._text(sql))

    @harmless
    def _note(self, sql: Any, params: Any, cursor: Any) -> None:
        """Follow a statement that has run. For `executemany()` there are no params or cursor."""
        if self._last_insert.waiting:
            self._finish_insert()
        text = sql if type(sql) is str else self._text(sql)
        if text.startswith("SELECT") and ";" not in text:
            return
        if text.startswith(_SAVEPOINTS):
            self.commits.follow_savepoint(text)
            return
        statement = parse_write(text)
        if statement.ends:
            self.commits.follow_commit()
        elif statement.begins:
            self.commits.follow_begin()
        if statement.writes:
            self._note_writes(statement, params, cursor)

    def _note_writes(self, statement: Statement, params: Any, cursor: Any) -> None:
        if cursor is None:
            self.commits.add(statement.writes)
            return
        if statement.is_counted and cursor.rowcount == 0:
            return
        first, *others = statement.writes
        if first.is_insert and self._last_insert.hold(first, self._finish_insert):
            if not self._connection.get_autocommit():
                self.commits.add([])  # Wait for the commit, which may precede post_save.
            return
        if statement.key_count and params:
            first = _with_keys(first, params[-statement.key_count :])
        writes = [first, *others]
        if statement.is_returning and self._commits_when_fetched():
            _when_fetched(cursor, partial(harmless(self.commits.add_in_autocommit), writes))
        else:
            self.commits.add(writes)

    @harmless
    def _finish_insert(self) -> None:
        self.commits.add(self._last_insert.take())

    def _commits_when_fetched(self) -> bool:
        """Check whether a RETURNING is committed only once its rows have been fetched."""
        return bool(self._connection.vendor == "sqlite" and self._connection.get_autocommit())

    def _text(self, sql: Any) -> str:
        if hasattr(sql, "as_string"):  # psycopg's composed SQL.
            return str(sql.as_string(self._connection.connection))
        return sql.decode(errors="replace") if isinstance(sql, bytes) else str(sql)


def _with_keys(write: Write, values: Sequence[Any]) -> Write:
    """Name the rows of a write, unless their keys have another form in Python than in SQL."""
    field = tables()[write.table].key
    while field.is_relation:
        field = field.target_field
    return write if hasattr(field, "from_db_value") else write._replace(keys=tuple(values))


def _when_fetched(cursor: Any, callback: Callable[[], None]) -> None:
    """Call back once a cursor's rows are all fetched, or it is closed or dropped."""
    once = weakref.finalize(cursor, callback)

    def then_call_back(method: Callable[[], Any]) -> Any:
        result = method()
        once()
        return result

    for name in ("fetchall", "close"):
        vars(cursor).pop(name, None)  # The cursor may have run such a statement before.
        setattr(cursor, name, partial(then_call_back, getattr(cursor, name)))
