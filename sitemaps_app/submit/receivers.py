"""Hand saved and deleted rows to a worker, which sends them to IndexNow.

Only before the write can one learn under which URLs a row was listed. Where it is listed
afterwards, the worker finds out.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary, ref

from django.apps import apps
from django.core.signals import setting_changed
from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model
from django.db.models.signals import post_delete, post_save, pre_delete, pre_save
from django.dispatch import receiver

from ..background import runs_in_background
from ..cache.writes import harmless
from ..conf import declared_indexnow_key, indexnow_key, listed_origins, setting, site_locale
from ..isolation import current_schema
from ..sources import registry
from ..sources.registry import Registration
from .indexnow import open_source, query_fingerprint, urls_in_one_query

# -- Hold things back until the transaction commits, and then hand them over all at once.


T = TypeVar("T")

_MOST_CALLBACKS = 200


class CommitQueue(Generic[T]):
    def __init__(self, flush: Callable[[list[T]], None]) -> None:
        self._flush = harmless(flush)
        self._queues: WeakKeyDictionary[BaseDatabaseWrapper, _Queue] = WeakKeyDictionary()

    def holds(self, connection: BaseDatabaseWrapper, key: Hashable) -> bool:
        return key in self._queues.get(connection, ())

    def add(self, connection: BaseDatabaseWrapper, items: Mapping[Any, T]) -> None:
        """For a key that waits already, the first item stays."""
        if not connection.in_atomic_block:
            self._flush(list(items.values()))
            return
        queue = self._queues.setdefault(connection, _Queue())
        for key, item in items.items():
            waiting = queue.setdefault(key, _Waiting(key, item, queue, self._flush))
            first = queue.first() if queue.first else None
            if first is None or queue.get(first.key) is not first:
                queue.first, first = ref(waiting), None
            if first and first is not waiting and _is_crowded(connection):
                # No rollback can take the first and leave this one. The reverse can happen, and
                # then a change is handed over that was never made, which does no harm.
                first.followers.append(waiting)
            else:
                connection.on_commit(waiting.run)


def _is_crowded(connection: Any) -> bool:
    """A savepoint's rollback goes through every callback. A TestCase needs one for each write."""
    is_test = connection.atomic_blocks and connection.atomic_blocks[0]._from_testcase
    return len(connection.run_on_commit) >= _MOST_CALLBACKS and not is_test


@dataclass(eq=False, slots=True, weakref_slot=True)
class _Waiting:
    """Only Django's list of callbacks keeps it alive, so a rollback takes it off the queue too."""

    key: Hashable
    item: Any
    queue: _Queue
    flush: Callable[[list[Any]], None]
    followers: list[_Waiting] = field(default_factory=list)  # With no callback of their own.

    def run(self) -> None:
        """The first to run takes all that follow it."""
        if self.queue.get(self.key) is self:
            due = list(dropwhile(lambda each: each is not self, self.queue.values()))
            self.flush([self.queue.pop(each.key).item for each in due])


class _Queue(WeakValueDictionary[Hashable, _Waiting]):
    first: ref[_Waiting] | None = None


logger = logging.getLogger("sitemaps_app")

ROWS_PER_TASK = 500
_OLD_URLS = "_sitemaps_old_urls"  # On an instance, while it is being written.


def _enqueue(rows: list[list[Any]]) -> None:
    try:
        from .tasks import send_rows

        for start in range(0, len(rows), ROWS_PER_TASK):
            send_rows.enqueue(rows[start : start + ROWS_PER_TASK])
    except Exception:
        logger.exception("Changed rows could not be queued for IndexNow.")


# Each row's first write in a transaction: the states after that one were never public.
_queue = CommitQueue(_enqueue)
# Sources that cannot be asked about one row. Even opening them may read every row.
_opaque: WeakSet[Registration] = WeakSet()


@harmless
def _before(instance: Model, using: str, **write: Any) -> None:
    for registration, key in _rows(instance, **write):
        if not _queue.holds(connections[using], (registration.name, key, current_schema())):
            # A receiver that saves the instance again must not replace the first answer.
            known = vars(instance).setdefault(_OLD_URLS, {})
            if registration.name not in known:
                known[registration.name] = _urls_now(registration, key)


@harmless
def _after(instance: Model, using: str, **write: Any) -> None:
    known = vars(instance).pop(_OLD_URLS, {})
    connection = connections[using]
    rows = {
        (registration.name, key, current_schema()): [
            registration.name,
            key,
            {**known.get(registration.name, {}), "schema": current_schema()},
        ]
        for registration, key in _rows(instance, **write)
    }
    # Django does not hear of a commit that is made by hand.
    if rows and (connection.in_atomic_block or connection.get_autocommit()):
        _queue.add(connection, rows)


def _rows(
    instance: Model, raw: bool = False, update_fields: Any = None, **_: Any
) -> Iterator[tuple[Registration, Any]]:
    """Each watched source that could list the instance, and its key there as JSON can hold it."""
    if not indexnow_key() or callable(setting("SITEMAPS_BASE_URL")) or not runs_in_background():
        return
    for registration in registry.sources.values():
        if raw or registration.kind.is_unseen(update_fields):
            continue
        if registration.model and registration.source_class.watch:
            name = _key_name(registration.model, type(instance))
            key = getattr(instance, name, None) if name else None
            parts = key if isinstance(key, tuple) else (key,)
            if all(map(_is_set, parts)):
                yield registration, tuple(map(str, key)) if isinstance(key, tuple) else str(key)


def _is_set(key: Any) -> bool:
    # A key with a database default is an expression until the row is saved.
    return key is not None and not hasattr(key, "resolve_expression")


def _urls_now(registration: Registration, key: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    try:
        for origin in (
            () if registration in _opaque else filter(registration.is_on, listed_origins())
        ):
            with site_locale(origin), _savepoints():
                lister = open_source(registration, origin)
                if (urls := urls_in_one_query(lister, [key])) is None:
                    _opaque.add(registration)
                    break
                if urls:
                    found[origin.url] = urls
                    found.setdefault("viewpoints", {})[origin.url] = query_fingerprint(lister)
    except Exception:  # A broken source must not fail a save.
        logger.exception(
            "Sitemap source %r could not tell IndexNow a row's URLs.", registration.name
        )
        return {}
    return found


@contextmanager
def _savepoints() -> Iterator[None]:
    """On PostgreSQL, a query that fails would abort the saver's transaction."""
    with ExitStack() as stack:
        for each in connections.all(initialized_only=True):
            if each.vendor == "postgresql" and each.connection and not each.get_autocommit():
                stack.enter_context(transaction.atomic(each.alias))
        yield


def _key_name(model: type[Model], saved: type[Model]) -> str | None:
    """Return the attribute of `saved`, which may be a parent or a subclass, with `model`'s key."""
    table, field = saved._meta.concrete_model or saved, model._meta.pk
    while not issubclass(table, field.model):
        if not (field.remote_field and field.remote_field.parent_link):
            return None
        field = field.target_field  # type: ignore[attr-defined]
    return str(field.attname)


def connect() -> None:
    """Listen to the listed models, and only with a key: a receiver slows Django's bulk deletes."""
    listed = [each.model for each in registry.watching() if each.model and declared_indexnow_key()]
    wanted = {
        model
        for model in (apps.get_models() if listed else ())
        if any(_key_name(each, model) for each in listed)
    }
    for model in wanted ^ _connected:
        for signal, function in _RECEIVERS:
            (signal.connect if model in wanted else signal.disconnect)(function, sender=model)
    _connected.symmetric_difference_update(wanted ^ _connected)


@receiver(setting_changed)
def _follow_key(setting: str, **_: Any) -> None:
    if setting == "SITEMAPS_INDEXNOW_KEY":
        connect()


_RECEIVERS = [
    (pre_save, _before),
    (pre_delete, _before),
    (post_save, _after),
    (post_delete, _after),
]
_connected: set[type[Model]] = set()
