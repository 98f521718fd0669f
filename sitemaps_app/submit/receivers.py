"""Signal receivers that queue saved and deleted rows, for a worker to send to IndexNow.

A row's old URLs can be read only before the write. The worker finds its new ones.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakSet

from django.apps import apps
from django.core.signals import setting_changed
from django.db import connections, transaction
from django.db.models import Model
from django.db.models.signals import post_delete, post_save, pre_delete, pre_save
from django.dispatch import receiver

from .. import private_api
from ..background import runs_in_background
from ..blocking import indexnow_key
from ..cache.harmless import harmless
from ..conf import declared_indexnow_key, listed_origins, setting, site_locale
from ..sources import registry
from ..sources.registry import Registration
from ..tenants import current_schema
from .commit_queue import CommitQueue

logger = logging.getLogger("sitemaps_app")

ROWS_PER_TASK = 500
_OLD_URLS = "_sitemaps_old_urls"  # On an instance, while it is being written.
# Sources that cannot be filtered by key. Even opening one may read every row.
_unfilterable: WeakSet[Registration] = WeakSet()
_connected: set[type[Model]] = set()


def connect() -> None:
    """Connect to the listed models, and only with a key: a receiver slows Django's bulk deletes."""
    wanted = _models_with_listed_rows() if declared_indexnow_key() else set()
    for signal, function in _RECEIVERS:
        for model in wanted - _connected:
            signal.connect(function, sender=model)
        for model in _connected - wanted:
            signal.disconnect(function, sender=model)
    _connected.clear()
    _connected.update(wanted)


def _models_with_listed_rows() -> set[type[Model]]:
    """Return the watched sources' models, with their parents, subclasses and proxies."""
    models = set()
    for source in registry.watching():
        if source.model:
            models |= {model for model in apps.get_models() if _key_name(source.model, model)}
    return models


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
    rows = {}
    for registration, key in _rows(instance, **write):
        schema = current_schema()
        before = {**known.get(registration.name, {}), "schema": schema}
        rows[registration.name, key, schema] = [registration.name, key, before]
    # Django runs no callbacks for a manual commit.
    if rows and (private_api.is_in_atomic_block(connection) or connection.get_autocommit()):
        _queue.add(connection, rows)


def _rows(
    instance: Model, raw: bool = False, update_fields: Any = None, **_: Any
) -> Iterator[tuple[Registration, Any]]:
    """Yield each watched source that could list the instance, with its key in a form for JSON."""
    if not indexnow_key() or callable(setting("SITEMAPS_BASE_URL")) or not runs_in_background():
        return
    if raw:  # As from loaddata.
        return
    for registration in registry.watching():
        if registration.model and not registration.kind.is_draft_save(update_fields):
            key = _key_as_text(registration.model, instance)
            if key is not None:
                yield registration, key


def _key_as_text(model: type[Model], instance: Model) -> str | tuple[str, ...] | None:
    """Return the key that the instance has as a row of `model`, or None if it has none."""
    name = _key_name(model, type(instance))
    key = getattr(instance, name, None) if name else None
    if isinstance(key, tuple):  # A composite primary key.
        return tuple(map(str, key)) if all(map(_is_set, key)) else None
    return str(key) if _is_set(key) else None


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
    from .row_urls import open_source, query_fingerprint, urls_in_one_query  # Slow to import.

    if registration in _unfilterable:
        return {}
    found: dict[str, Any] = {}
    try:
        for origin in filter(registration.is_on, listed_origins()):
            with site_locale(origin), _savepoints():
                reader = open_source(registration, origin)
                urls = urls_in_one_query(reader, [key])
                if urls is None:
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


# Holds each row's first write in a transaction, since its later states were never public.
_queue = CommitQueue(_enqueue)


_RECEIVERS = [
    (pre_save, _remember_old_urls),
    (pre_delete, _remember_old_urls),
    (post_save, _queue_row),
    (post_delete, _queue_row),
]
