"""Signal receivers that queue saved and deleted rows, for a worker to send to IndexNow.

A row's old URLs can be read only before the write. The worker finds its new ones.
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

from .. import private_api
from ..background import runs_in_background
from ..cache.harmless import harmless
from ..conf import declared_indexnow_key, indexnow_key, listed_origins, setting, site_locale
from ..sources import registry
from ..sources.registry import Registration
from ..tenants import current_schema

T = TypeVar("T")

_MAX_CALLBACKS = 200

logger = logging.getLogger("sitemaps_app")

ROWS_PER_TASK = 500
_OLD_URLS = "_sitemaps_old_urls"  # On an instance, while it is being written.
# Sources that cannot be filtered by key. Even opening one may read every row.
_unfilterable: WeakSet[Registration] = WeakSet()
_connected: set[type[Model]] = set()


def connect() -> None:
    """Connect to the listed models, and only with a key: a receiver slows Django's bulk deletes."""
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
def _reconnect(setting: str, **_: Any) -> None:
    if setting == "SITEMAPS_INDEXNOW_KEY":
        connect()


@harmless
def _remember_old_urls(instance: Model, using: str, **write: Any) -> None:
    for registration, key in _rows(instance, **write):
        if not _queue.holds(connections[using], (registration.name, key, current_schema())):
            # A receiver that saves the instance again must not replace the first answer.
            known = vars(instance).setdefault(_OLD_URLS, {})
            if registration.name not in known:
                known[registration.name] = _listed_urls(registration, key)


@harmless
def _queue_row(instance: Model, using: str, **write: Any) -> None:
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
    # Django runs no callbacks for a manual commit.
    if rows and (private_api.is_in_atomic_block(connection) or connection.get_autocommit()):
        _queue.add(connection, rows)


def _rows(
    instance: Model, raw: bool = False, update_fields: Any = None, **_: Any
) -> Iterator[tuple[Registration, Any]]:
    """Yield each watched source that could list the instance, with its key in a form for JSON."""
    if not indexnow_key() or callable(setting("SITEMAPS_BASE_URL")) or not runs_in_background():
        return
    for registration in registry.sources.values():
        if raw or registration.kind.is_draft_save(update_fields):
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


def _key_name(model: type[Model], saved: type[Model]) -> str | None:
    """Return the attribute of `saved`, which may be a parent or a subclass, with `model`'s key."""
    table, field = saved._meta.concrete_model or saved, model._meta.pk
    while not issubclass(table, field.model):
        if not (field.remote_field and field.remote_field.parent_link):
            return None
        field = field.target_field  # type: ignore[attr-defined]
    return str(field.attname)


def _listed_urls(registration: Registration, key: Any) -> dict[str, Any]:
    """Return the row's present URLs by origin, in the form that `send_rows` takes."""
    from .indexnow import open_source, query_fingerprint, urls_in_one_query  # Slow to import.

    found: dict[str, Any] = {}
    try:
        for origin in (
            () if registration in _unfilterable else filter(registration.is_on, listed_origins())
        ):
            with site_locale(origin), _savepoints():
                reader = open_source(registration, origin)
                if (urls := urls_in_one_query(reader, [key])) is None:
                    _unfilterable.add(registration)
                    break
                if urls:
                    found[origin.url] = urls
                    found.setdefault("viewpoints", {})[origin.url] = query_fingerprint(reader)
    except Exception:  # A broken source must not fail a save.
        logger.exception(
            "Sitemap source %r could not tell IndexNow a row's URLs.", registration.name
        )
        return {}
    return found


@contextmanager
def _savepoints() -> Iterator[None]:
    """Protect the saving transaction, which on PostgreSQL a failing query would abort."""
    with ExitStack() as stack:
        for each in connections.all(initialized_only=True):
            if each.vendor == "postgresql" and each.connection and not each.get_autocommit():
                stack.enter_context(transaction.atomic(each.alias))
        yield


def _enqueue(rows: list[list[Any]]) -> None:
    try:
        from .tasks import send_rows

        for start in range(0, len(rows), ROWS_PER_TASK):
            send_rows.enqueue(rows[start : start + ROWS_PER_TASK])
    except Exception:
        logger.exception("Changed rows could not be queued for IndexNow.")


class CommitQueue(Generic[T]):
    """Collect items until the transaction commits, then pass them all to `flush` in one call."""

    def __init__(self, flush: Callable[[list[T]], None]) -> None:
        self._flush = harmless(flush)
        self._queues: WeakKeyDictionary[BaseDatabaseWrapper, _Queue] = WeakKeyDictionary()

    def holds(self, connection: BaseDatabaseWrapper, key: Hashable) -> bool:
        return key in self._queues.get(connection, ())

    def add(self, connection: BaseDatabaseWrapper, items: Mapping[Any, T]) -> None:
        """Queue the items by key. If a key is queued already, its first item stays."""
        if not private_api.is_in_atomic_block(connection):
            self._flush(list(items.values()))
            return
        queue = self._queues.setdefault(connection, _Queue())
        for key, item in items.items():
            queued = queue.setdefault(key, _QueuedItem(key, item, queue, self._flush))
            first = queue.first() if queue.first else None
            if first is None or queue.get(first.key) is not first:
                queue.first, first = ref(queued), None
            if first and first is not queued and _has_many_callbacks(connection):
                # Share the first item's callback: a rollback that drops it drops this item too.
                # If only this item is rolled back, it is still flushed, which does no harm.
                first.followers.append(queued)
            else:
                connection.on_commit(queued.run)


def _has_many_callbacks(connection: Any) -> bool:
    """Return True if more commit callbacks would slow down each savepoint's rollback.

    Never in a TestCase, where captureOnCommitCallbacks() needs one for each write.
    """
    has_many = private_api.count_commit_callbacks(connection) >= _MAX_CALLBACKS
    return has_many and not private_api.is_in_test_case(connection)


@dataclass(eq=False, slots=True, weakref_slot=True)
class _QueuedItem:
    """An item that only its commit callback keeps alive, so a rollback takes it off the queue."""

    key: Hashable
    item: Any
    queue: _Queue
    flush: Callable[[list[Any]], None]
    followers: list[_QueuedItem] = field(default_factory=list)  # Items that share this callback.

    def run(self) -> None:
        """Flush this item and every later one, so that their own callbacks have nothing to do."""
        if self.queue.get(self.key) is self:
            due = list(dropwhile(lambda each: each is not self, self.queue.values()))
            self.flush([self.queue.pop(each.key).item for each in due])


class _Queue(WeakValueDictionary[Hashable, _QueuedItem]):
    first: ref[_QueuedItem] | None = None


# Holds each row's first write in a transaction, since its later states were never public.
_queue = CommitQueue(_enqueue)


_RECEIVERS = [
    (pre_save, _remember_old_urls),
    (pre_delete, _remember_old_urls),
    (post_save, _queue_row),
    (post_delete, _queue_row),
]
