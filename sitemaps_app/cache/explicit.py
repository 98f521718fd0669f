"""Take the changes that a site announces itself: `invalidate()`, and signals in `depends_on`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from django.apps import apps
from django.db import connections
from django.db.models import Model
from django.dispatch import Signal

from .. import private_api
from ..formats.values import quoted, several
from ..rows.orm import key_field
from ..sources import registry
from ..sources.discovery import discover
from ..sources.registry import Registration
from .declared import as_model, declared_tables, tables_of
from .invalidation import Change, Invalidation, apply, clean_keys, forget_unread_tables
from .sql import Write
from .writes import watcher_of


def invalidate(model_or_name: type[Model] | str, pks: Iterable[Any] | None = None) -> None:
    """Mark a model's sources, or the named source, stale: all rows, or those with these keys.

    For changes that Django's own SQL does not show, such as a trigger's or another program's.
    Inside a transaction it takes effect at the commit.
    """
    if not apps.ready:  # Called from another app's ready().
        discover()
    keys = None if pks is None else list(several(pks))
    changes: list[Change]
    if isinstance(model_or_name, str):
        changes = [_invalidation(each, keys) for each in registry.all_named(model_or_name)]
    elif model := as_model(model_or_name):
        changes = _changes_of_model(model, keys)
    else:
        raise LookupError(
            f"{quoted(model_or_name)} is not a model. Pass a model class, or one of these names: "
            f"{', '.join(registry.sources) or 'none'}."
        )
    if keys != []:
        _after_any_commit(changes)


def watch_source(registration: Registration) -> None:
    """Start to notice writes to a new source's tables, and the signals in its `depends_on`."""
    forget_unread_tables()
    for each in several(registration.source_class.depends_on):
        if isinstance(each, Signal):
            each.connect(_on_signal)


def _changes_of_model(model: type[Model], keys: list[Any] | None) -> list[Change]:
    written = tables_of(model)
    cleaned = None if keys is None else clean_keys(model, keys)
    changes: list[Change] = [Write(table, keys=cleaned) for table in written]
    # Those writes reach only the sources that are watched.
    for each in registry.sources.values():
        own, depends_on = declared_tables(each)
        if written & depends_on:
            changes.append(Invalidation(each))
        elif written & own:
            is_same_key = each.model is not None and key_field(model) is key_field(each.model)
            changes.append(_invalidation(each, keys if is_same_key else None))
    return changes


def _invalidation(registration: Registration, keys: list[Any] | None) -> Invalidation:
    if keys and registration.model:
        return Invalidation(registration, clean_keys(registration.model, keys))
    return Invalidation(registration)


def _on_signal(signal: Signal, **_: Any) -> None:
    listening = [
        each for each in registry.watching() if signal in several(each.source_class.depends_on)
    ]
    _after_any_commit([Invalidation(each) for each in listening])


def _after_any_commit(changes: list[Change]) -> None:
    """Apply changes at the commit of each open transaction, as any may hold their rows."""
    is_waiting = False
    for connection in connections.all(initialized_only=True):
        commits = watcher_of(connection).commits
        if private_api.is_in_atomic_block(connection):
            commits.add(changes)
            is_waiting = True
        else:
            commits.repeat_at_commit(changes)
            if commits.may_abort_transaction():
                is_waiting = True
    if not is_waiting:
        apply(changes)
