"""Notice the writes in the SQL that Django sends, and hand them over once they are committed."""

from __future__ import annotations

import logging
import secrets
import sys
import weakref
from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import Any, ParamSpec

from django.apps import apps
from django.db import connections
from django.db.backends.signals import connection_created
from django.db.models import Model
from django.db.models.signals import post_save
from django.dispatch import Signal, receiver

from ..formats.values import quoted, several
from ..rows.orm import key_field, read_listener
from ..signals import sitemap_changed
from ..sources import registry
from ..sources.discovery import discover
from . import invalidation
from .invalidation import Invalidation, as_model, clean_key, declared_tables, is_declared, tables_of
from .sql import Write, parse_write, tables

logger = logging.getLogger("sitemaps_app")

P = ParamSpec("P")

_ORM_SELECTS = ('SELECT "', "SELECT `")
_MOST_WITH_KEYS = 100_000  # In one transaction. Further writes are kept without their keys.

_inserting: dict[int, WriteWatcher] = {}  # By the id of the instance being saved.


def harmless(function: Callable[P, None]) -> Callable[P, None]:
    """Log errors in code that runs inside the site's own query or commit, which must go through."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            function(*args, **kwargs)
        except Exception:
            logger.exception("A change was saved, but the sitemaps or IndexNow missed it.")

    return guarded


_apply = harmless(invalidation.apply)


def invalidate(model_or_name: type[Model] | str, pks: Iterable[Any] | None = None) -> None:
    """Mark a model's sources, or the named source, stale: all rows, or those with these keys.

    For changes that Django's own SQL does not show, such as a trigger's or another program's.
    Inside a transaction it takes effect at the commit.
    """
    if not apps.ready:  # Called from another app's ready().
        discover()
    keys = None if pks is None else list(several(pks))
    items: list[Write | Invalidation] = []
    if isinstance(model_or_name, str):
        is_exact = dict.fromkeys(registry.all_named(model_or_name), True)
    elif model := as_model(model_or_name):
        written, is_exact = tables_of(model), {}
        for each in registry.sources.values():
            own, depends_on = declared_tables(each)
            if written & (own | depends_on):
                is_same_key = each.model is not None and key_field(model) is key_field(each.model)
                is_exact[each] = is_same_key and not written & depends_on
        known = None if keys is None else tuple(clean_key(model, key) for key in keys)
        items += [Write(table, keys=known) for table in written]
    else:
        raise LookupError(
            f"{quoted(model_or_name)} is not a model. Pass a model class, or one of these names: "
            f"{', '.join(registry.sources) or 'none'}."
        )
    for each, has_keys in is_exact.items():
        if keys and has_keys and each.model:
            items.append(Invalidation(each, tuple(clean_key(each.model, key) for key in keys)))
        else:
            items.append(Invalidation(each))
    if keys != []:
        _after_any_commit(items)


def watch_source(registration: registry.Registration) -> None:
    """Start to notice writes to a new source's tables, and the signals in its `depends_on`."""
    invalidation.forget_unread_tables()
    for each in several(registration.source_class.depends_on):
        if isinstance(each, Signal):
            each.connect(_on_signal)


def start_watching() -> None:
    connection_created.connect(watcher_of)
    for connection in connections.all(initialized_only=True):
        watcher_of(connection)


def watcher_of(connection: Any, **_: Any) -> WriteWatcher:
    if (watcher := getattr(connection, "_sitemaps_watcher", None)) is None:
        watcher = connection._sitemaps_watcher = WriteWatcher(connection)
        # At the front, as execute_wrapper() ends by removing the last.
        connection.execute_wrappers.insert(0, watcher.execute)
    return watcher


def catch_up_with_test() -> list[str]:
    """Make a TestCase's writes show, though it never commits. Returns what identifies the test.

    That goes into the files' cache keys, since the rollback at a test's end cannot be seen.
    """
    found = []
    connection: Any
    for connection in connections.all(initialized_only=True):
        if blocks := [block for block in connection.atomic_blocks if block._from_testcase]:
            found.append(vars(blocks[-1]).setdefault("_sitemaps_id", secrets.token_hex(8)))
            watcher = watcher_of(connection)
            unseen, watcher.unseen_in_test = watcher.unseen_in_test, {}
            _apply(unseen, send_signal=False)
    return sorted(found)


class WriteWatcher:
    """The execute wrapper of one connection, with the writes of its open transaction."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.unseen_in_test: dict[Write | Invalidation, None] = {}
        self._pending: list[Write | Invalidation] = []
        self._savepoints: dict[str, int] = {}  # How many writes were pending at each.
        self._inserted: tuple[Write, Model] | None = None  # By a save() that has yet to finish.
        self._hook: tuple[set[str], Callable[[], None], bool] = (set(), self._flush, True)

    def execute(self, execute: Any, sql: Any, params: Any, many: bool, context: Any) -> Any:
        """Run any statement of the site's. This is the app's only permanent execute wrapper."""
        listener = read_listener.get()
        if type(sql) is str and sql.startswith(_ORM_SELECTS) and not (listener or ";" in sql):
            return execute(sql, params, many, context)
        if listener:
            self._tell(listener, sql)
        if many:  # It may fail after some of its statements have been committed.
            try:
                return execute(sql, params, many, context)
            finally:
                self._note(sql, None, None)
        result = execute(sql, params, many, context)
        self._note(sql, params, context["cursor"])
        return result

    def add(self, items: Iterable[Write | Invalidation]) -> None:
        """Apply these at the commit, or now if there is no transaction."""
        connection = self.connection
        if connection.autocommit and not connection.in_atomic_block:
            _apply(items)
        elif self._is_in_test():
            self._add_in_test(list(items))
        else:
            if self._hook not in connection.run_on_commit:  # A rollback has emptied that list.
                self._pending.clear()
                # First, as Django drops the callbacks that follow one that raises.
                connection.run_on_commit.insert(0, self._hook)
                if not (connection.in_atomic_block and connection.commit_on_exit):
                    connection.commit = self._commit_by_hand
            self._pending += items

    @harmless
    def finish_insert(self) -> None:
        """Add the row that save() has inserted, whose key the instance has by now."""
        if self._inserted:
            self.add(self._take_inserted())

    def _take_inserted(self) -> list[Write]:
        if self._inserted is None:
            return []
        (write, instance), self._inserted = self._inserted, None
        _inserting.pop(id(instance), None)
        key = vars(instance).get(tables()[write.table].key.attname)
        return [write if key is None else write._replace(keys=(key,))]

    @harmless
    def _tell(self, listener: Callable[[str], None], sql: Any) -> None:
        listener(self._text(sql))

    @harmless
    def _note(self, sql: Any, params: Any, cursor: Any) -> None:
        if self._inserted:
            self.finish_insert()
        text = sql if type(sql) is str else self._text(sql)
        if text.startswith("SELECT") and ";" not in text:
            return
        if text.startswith(("SAVEPOINT ", "RELEASE SAVEPOINT ", "ROLLBACK TO SAVEPOINT ")):
            self._follow_savepoint(text)
            return
        statement = parse_write(text)
        if not statement.writes or (cursor and statement.is_counted and cursor.rowcount == 0):
            return
        first, *others = statement.writes
        connection = self.connection
        if cursor and statement.is_insert and (instance := _instance_being_inserted(first.table)):
            self._inserted, _inserting[id(instance)] = (first, instance), self
            if connection.in_atomic_block:
                self.add([])  # A model with parents commits before post_save is sent.
            return
        if statement.key_count and params and len(self._pending) < _MOST_WITH_KEYS:
            first = first._replace(keys=_keys(first.table, params[-statement.key_count :]))
        is_unfinished = statement.is_returning and connection.vendor == "sqlite"
        if cursor and is_unfinished and connection.autocommit:
            _when_fetched(cursor, partial(_apply, [first, *others]))
        else:
            self.add([first, *others])

    def _follow_savepoint(self, sql: str) -> None:
        name = sql.rpartition(" ")[2]
        if sql.startswith("SAVEPOINT"):
            is_current = self._hook in self.connection.run_on_commit or self._is_in_test()
            self._savepoints[name] = len(self._pending) if is_current else 0
        elif sql.startswith("RELEASE"):
            self._savepoints.pop(name, None)
        elif name in self._savepoints:
            if self._is_in_test():
                self.unseen_in_test.update(dict.fromkeys(self._pending[self._savepoints[name] :]))
            del self._pending[self._savepoints[name] :]

    def _is_in_test(self) -> bool:
        blocks = self.connection.atomic_blocks
        return bool(blocks and blocks[0]._from_testcase)

    def _add_in_test(self, items: list[Write | Invalidation]) -> None:
        self.unseen_in_test.update(dict.fromkeys(items))
        # For captureOnCommitCallbacks() to send the signal. Otherwise a test that counts its
        # callbacks must find none of ours.
        if sitemap_changed.receivers:
            declared = (not isinstance(i, Write) or is_declared(i.table) for i in items)
            if any(declared):
                self.connection.on_commit(partial(self._flush, len(self._pending)))
        self._pending += items

    def _flush(self, start: int = 0) -> None:
        items = [*self._pending[start:], *self._take_inserted()]
        del self._pending[start:]
        for item in items if self.unseen_in_test else ():
            self.unseen_in_test.pop(item, None)
        _apply(items)

    def _commit_by_hand(self) -> None:
        """Commit and apply the writes, since with autocommit off Django runs no callback."""
        connection = self.connection
        type(connection).commit(connection)
        del connection.commit
        if self._hook in connection.run_on_commit:
            connection.run_on_commit.remove(self._hook)
            self._flush()
            type(connection).commit(connection)  # The database cache has begun a transaction.

    def _text(self, sql: Any) -> str:
        if hasattr(sql, "as_string"):  # psycopg's composed SQL.
            return str(sql.as_string(self.connection.connection))
        return sql.decode(errors="replace") if isinstance(sql, bytes) else str(sql)


# Connected on import, so that it runs before the site's own receivers, which may raise.
@receiver(post_save)
def _on_save(instance: object = None, **_: Any) -> None:
    if watcher := _inserting.get(id(instance)):
        watcher.finish_insert()


def _on_signal(signal: Signal, **_: Any) -> None:
    listening = [
        each for each in registry.watching() if signal in several(each.source_class.depends_on)
    ]
    _after_any_commit(list(map(Invalidation, listening)))


def _after_any_commit(items: list[Write | Invalidation]) -> None:
    """Apply changes at the commit of each open transaction, as any may hold their rows."""
    waiting = [each for each in connections.all(initialized_only=True) if each.in_atomic_block]
    for connection in waiting:
        watcher_of(connection).add(items)
    if not waiting:
        _apply(items)


def _instance_being_inserted(table: str) -> Model | None:
    """Return the instance whose save() sends this INSERT, which post_save will then follow.

    Only the call stack can tell: bulk_create() sends the same SQL, and a flag set in pre_save would
    outlive a save() that fails.
    """
    field = tables()[table].key
    frame: Any = sys._getframe() if field and post_save.receivers else None
    for _ in range(30):
        if frame is None:
            break
        if frame.f_code.co_name == "_do_insert":
            instance = frame.f_locals.get("self")
            is_own = isinstance(instance, field.model) and not instance._meta.auto_created
            return instance if is_own else None
        frame = frame.f_back
    return None


def _keys(table: str, values: Any) -> tuple[Any, ...] | None:
    field = tables()[table].key
    while field.is_relation:
        field = field.target_field
    return None if hasattr(field, "from_db_value") else tuple(values)


def _when_fetched(cursor: Any, callback: Callable[[], None]) -> None:
    """Call back once the rows of a RETURNING are fetched, which is when SQLite commits."""
    once = weakref.finalize(cursor, callback)

    def then_call_back(method: Callable[[], Any]) -> Any:
        result = method()
        once()
        return result

    cursor.fetchall = partial(then_call_back, cursor.cursor.fetchall)
    cursor.close = partial(then_call_back, cursor.cursor.close)
