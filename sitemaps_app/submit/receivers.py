"""Hand saved and deleted rows to a worker, which sends them to IndexNow.

Only before the write can one learn under which URLs a row was listed. Where it is listed
afterwards, the worker finds out.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model
from django.db.models.signals import post_delete, post_save, pre_delete, pre_save

from ..caching.watched import watched_models
from ..conf.background import runs_in_background
from ..conf.origins import listed_origins, site_locale
from ..conf.settings import indexnow_key, setting
from ..sources import registry
from ..sources.registry import Registration
from .listed import open_source, urls_in_one_query
from .viewpoint import schema, tenant_folder, viewpoint

logger = logging.getLogger("sitemaps_app")

ROWS_PER_TASK = 500
_OLD_URLS = "_sitemaps_old_urls"  # On an instance, while it is being written.


@dataclass(eq=False)
class _Change:
    """A row's first write in a transaction: the states after that one were never public.

    Only Django's list of callbacks keeps it alive, so a rollback makes it leave `waiting`.
    """

    source: str
    key: Any
    before: dict[str, Any]  # See send_rows().
    waiting: _Waiting

    def enqueue_all(self) -> None:
        rows = [[each.source, each.key, each.before] for each in self.waiting.values()]
        self.waiting.clear()
        try:
            from .tasks import send_rows

            for start in range(0, len(rows), ROWS_PER_TASK):
                send_rows.enqueue(rows[start : start + ROWS_PER_TASK])
        except Exception:
            logger.exception("Changed rows could not be queued for IndexNow.")


_Waiting = WeakValueDictionary[tuple[str, Any, str | None], _Change]
_waiting: WeakKeyDictionary[BaseDatabaseWrapper, _Waiting] = WeakKeyDictionary()
# Sources that cannot be asked about one row. Even opening them may read every row.
_opaque: WeakSet[Registration] = WeakSet()


def _before(instance: Model, using: str, raw: bool = False, **_: Any) -> None:
    for source, key in () if raw else _rows(instance):
        if (source.name, key, schema()) not in _waiting.get(connections[using], ()):
            # A receiver that saves the instance again must not replace the first answer.
            known = vars(instance).setdefault(_OLD_URLS, {})
            if source.name not in known:
                known[source.name] = _urls_now(source, key)


def _after(instance: Model, using: str, raw: bool = False, **_: Any) -> None:
    known = vars(instance).pop(_OLD_URLS, {})
    connection, changes = connections[using], []
    for source, key in () if raw else _rows(instance):
        if not connection.in_atomic_block and not connection.get_autocommit():
            return  # Django does not hear of a commit that is made by hand.
        waiting = _waiting.setdefault(connection, WeakValueDictionary())
        before = {**known.get(source.name, {}), "schema": schema(), "folder": tenant_folder()}
        change = _Change(source.name, key, before, waiting)
        changes.append(waiting.setdefault((source.name, key, schema()), change))
    # Outside a transaction the first call runs at once, and should find them all.
    for change in changes:
        connection.on_commit(change.enqueue_all)


def _rows(instance: Model) -> Iterator[tuple[Registration, Any]]:
    """Each watched source that could list the instance, and its key there as JSON can hold it."""
    if not indexnow_key() or callable(setting("SITEMAPS_BASE_URL")) or not runs_in_background():
        return
    for source in registry.sources.values():
        if source.model and source.source_class.watch:
            meta = source.model._meta
            is_own = isinstance(instance, meta.concrete_model or source.model)
            name = meta.pk.attname if is_own else watched_models(source).get(type(instance))
            key = getattr(instance, name, None) if name else None
            parts = key if isinstance(key, tuple) else (key,)
            if all(map(_is_set, parts)):
                yield source, tuple(map(str, key)) if isinstance(key, tuple) else str(key)


def _is_set(key: Any) -> bool:
    # A key with a database default is an expression until the row is saved.
    return key is not None and not hasattr(key, "resolve_expression")


def _urls_now(source: Registration, key: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    try:
        for origin in () if source in _opaque else filter(source.is_on, listed_origins()):
            with site_locale(origin):
                lister = open_source(source, origin)
                if (urls := urls_in_one_query(lister, [key])) is None:
                    _opaque.add(source)
                    break
                if urls:
                    found[origin.url] = urls
                    found.setdefault("viewpoints", {})[origin.url] = viewpoint(lister)
    except Exception:  # A broken source must not fail a save.
        logger.exception("Sitemap source %r could not tell IndexNow a row's URLs.", source.name)
        return {}
    return found


RECEIVERS: list[tuple[Any, Any]] = [
    (pre_save, _before),
    (pre_delete, _before),
    (post_save, _after),
    (post_delete, _after),
]
