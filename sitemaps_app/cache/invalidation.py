"""Make stale the files that committed writes may have changed."""

from __future__ import annotations

import atexit
import logging
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import takewhile
from threading import Lock, Thread
from typing import Any, NamedTuple
from uuid import UUID
from weakref import WeakKeyDictionary

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db.models import Model

from ..formats.values import quoted, several
from ..rows.orm import key_field
from ..rows.ranges import ranges_holding
from ..signals import sitemap_changed
from ..sources import registry
from ..sources.registry import Registration
from . import version_keys
from .backend import Cache
from .client import full_key, is_database_cache, lacks_its_table, new_client
from .sql import ANY_ROW, Write, table_of

logger = logging.getLogger("sitemaps_app")

# Some cache clients delete key by key. Past this many, the whole source's one key is deleted.
MOST_VERSION_KEYS = 2_500
RETRY_SECONDS = 2

# The changed rows' keys for each source; None where any row may have changed.
Changes = dict[Registration, set[Any] | None]


class Invalidation(NamedTuple):
    """A change that is no SQL of ours to judge: `invalidate()`, or a signal in `depends_on`."""

    registration: Registration
    keys: tuple[Any, ...] | None = None


class DeclaredTables(NamedTuple):
    """The tables whose writes count for a source even if no build is known to have read them."""

    own: frozenset[str]
    depends_on: frozenset[str]


_declared: WeakKeyDictionary[Registration, DeclaredTables] = WeakKeyDictionary()
# Until when no file reads a table. By the cache's full key, which may hold the tenant.
_unread: dict[str, float] = {}


def declared_tables(registration: Registration) -> DeclaredTables:
    if (found := _declared.get(registration)) is None:
        named = (*registration.kind.depends_on, *several(registration.source_class.depends_on))
        models = [each for model in filter(None, map(as_model, named)) for each in _related(model)]
        # django-parler serves translations from its own cache, so a build may never query them.
        if parler := getattr(registration.model, "_parler_meta", None):
            models += parler.get_all_models()
        own = tables_of(registration.model) if registration.model else frozenset()
        found = _declared[registration] = DeclaredTables(own, frozenset(map(table_of, models)))
    return found


def is_declared(table: str) -> bool:
    return any(table in names for each in registry.watching() for names in declared_tables(each))


def tables_of(model: type[Model]) -> frozenset[str]:
    return frozenset(map(table_of, [model, *model._meta.get_parent_list()]))


def as_model(value: Any) -> type[Model] | None:
    if isinstance(value, str):
        try:
            return apps.get_model(value.strip())
        except (LookupError, ValueError):
            return None
    is_model = isinstance(value, type) and issubclass(value, Model) and not value._meta.abstract
    return value if is_model else None


def clean_key(model: type[Model], key: Any) -> Any:
    try:
        return (key_field(model) or model._meta.pk).to_python(getattr(key, "pk", key))
    except ValidationError as error:
        raise ValueError(f"{quoted(key)} is not a primary key of {model._meta.label}.") from error


def forget_unread_tables() -> None:
    global _unread
    _unread = {}  # A new one, as a commit in another thread may be about to add to the old.


def apply(items: Iterable[Write | Invalidation], *, send_signal: bool = True) -> None:
    """Compare writes with what builds have read, in at most two calls to the cache."""
    changes: Changes = {}
    by_table: dict[str, list[Write]] = {}
    for item in dict.fromkeys(items):
        if isinstance(item, Write):
            by_table.setdefault(item.table, []).append(item)
        else:
            _add(changes, *item)
    unread, now = _unread, time.monotonic()
    due = [table for table in by_table if unread.get(full_key(table), 0) <= now]
    asked = {
        version_keys.reads(each.name, table): (each, table)
        for table in due
        for each in registry.watching()
    }
    if not (asked or changes):
        return

    cache = Cache(is_quiet=True)
    cache.is_up = not backlog  # During an outage, each call might wait for its time-out.
    # A source's own table tells the sizes of its ranges, whichever table has the changed rows.
    sources = [*changes, *(each for each, _ in asked.values())]
    found = cache.get_many({*asked, *filter(None, map(_own_reads_key, sources))})
    for key, (registration, table) in asked.items():
        columns = version_keys.columns_in(found.get(key))
        for write in by_table[table]:
            _judge(changes, registration, write, columns)
    cache.delete_many(
        key for each, keys in changes.items() for key in _stale_keys(each, keys, found)
    )

    if cache.is_up:
        read = {table for key, (_, table) in asked.items() if key in found}
        for table in due:
            if table not in read and not is_declared(table):
                unread[full_key(table)] = now + 0.9 * version_keys.UNREAD_SECONDS
    else:
        if changes and cache.error and not lacks_its_table():
            logger.error(
                "A change was saved, but the sitemaps' cache failed.", exc_info=cache.error
            )
        backlog.add(
            [(key, version_keys.whole_source(each.name)) for key, (each, _) in asked.items()]
            + [(version_keys.whole_source(each.name),) * 2 for each in changes]
        )
    for registration, keys in changes.items() if send_signal else ():
        pks = None if keys is None else frozenset(keys)
        sender = registration.sender or registration.source_class
        sitemap_changed.send_robust(sender, name=registration.name, pks=pks)


class Backlog:
    """The writes that the cache missed while it was down. A thread hands them over afterwards."""

    def __init__(self) -> None:
        self.clear()
        atexit.register(self.retry)

    def __bool__(self) -> bool:
        return bool(self._pairs)

    def clear(self) -> None:
        self._pairs: set[tuple[str, str]] = set()
        self._lock, self._thread = Lock(), Thread()

    def add(self, pairs: Iterable[tuple[str, str]]) -> None:
        """In each pair, the second key is to be deleted if the first exists."""
        if is_database_cache():  # Its database is up, so it lacks its table.
            return
        with self._lock:
            # Full keys, since the thread will not have this request's tenant.
            self._pairs.update((full_key(a), full_key(b)) for a, b in pairs)
            if not self._thread.is_alive():
                self._thread = Thread(target=self._keep_trying, name="sitemaps", daemon=True)
                self._thread.start()

    def retry(self) -> None:
        with self._lock:
            pairs = set(self._pairs)
            # One stays, so that commits go on passing the cache by until it has answered.
            self._pairs = {("", "")} if pairs else set()
        if not pairs:
            return
        with suppress(Exception):  # A cache that cannot even be made stays down.
            backend = new_client(takes_full_keys=True)
            cache = Cache(backend, is_quiet=True)
            found = cache.get_many({first for first, _ in pairs if first})
            cache.delete_many({second for first, second in pairs if first in found})
            pairs = set() if cache.is_up else pairs
            backend.close()
        with self._lock:
            self._pairs = (self._pairs | pairs) - {("", "")}

    def _keep_trying(self) -> None:
        while True:
            time.sleep(RETRY_SECONDS)
            self.retry()
            with self._lock:
                if not self._pairs:
                    self._thread = Thread()
                    return


backlog = Backlog()


def _judge(
    changes: Changes, registration: Registration, write: Write, read: Collection[str]
) -> None:
    own, depends_on = declared_tables(registration)
    if (write.table in depends_on and write.is_certain) or any(
        ANY_ROW + column in read for column in write.columns
    ):
        _add(changes, registration, None)
    elif not write.columns.isdisjoint(read) or (
        not read and write.is_certain and write.table in own
    ):
        _add(changes, registration, write.keys)


def _add(changes: Changes, registration: Registration, keys: Iterable[Any] | None) -> None:
    known, model = changes.setdefault(registration, set()), registration.model
    with suppress(TypeError, ValueError):  # A database may accept what the field would not.
        if known is not None and keys is not None and model:
            known.update(clean_key(model, key) for key in keys)
            return
    changes[registration] = None


def _own_reads_key(registration: Registration) -> str | None:
    model = registration.model
    return version_keys.reads(registration.name, table_of(model)) if model else None


def _stale_keys(
    registration: Registration, keys: set[Any] | None, found: dict[str, Any]
) -> list[str]:
    name, model = registration.name, registration.model
    read = version_keys.columns_in(found.get(_own_reads_key(registration) or ""))
    if keys is None or model is None or not read:
        return [version_keys.whole_source(name)]
    sizes = {int(word[1:]) for word in read if word.startswith("#")}
    stale: set[str] = set()
    for key in keys if sizes and key_field(model) else ():
        nested = ranges_holding(int(key), registration.section_size, uuid=isinstance(key, UUID))
        for block in takewhile(lambda block: block.size >= min(sizes), nested):
            if block.size in sizes:
                stale.add(version_keys.key_range(name, block))
        if len(stale) > MOST_VERSION_KEYS:
            return [version_keys.whole_source(name)]
    # The ranges go first: a plan made between two deletes must not outlive the second.
    return [*stale, version_keys.any_row(name)]


def _related(model: type[Model]) -> list[type[Model]]:
    """Return the model with its parents, its subclasses and its many-to-many tables."""
    concrete = model._meta.concrete_model or model
    relations: Any = model._meta.get_fields(include_hidden=True)
    links = [each if each.auto_created else each.remote_field for each in relations]
    return [
        *concrete._meta.get_parent_list(),
        *(other for other in {model, *apps.get_models()} if issubclass(other, concrete)),
        *(each.through for each in links if isinstance(getattr(each, "through", None), type)),
    ]
