"""Listen to the watched models, and to no others: a receiver slows Django's bulk deletes."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db import connections
from django.db.models import Model
from django.db.models.signals import m2m_changed, post_delete, post_save
from django.dispatch import Signal

from ..sources import registry
from ..sources.registry import Registration
from .commits import harmless
from .invalidation import Change, after_any_commit, after_commit, clean_key
from .watched import watched


def connect(registration: Registration) -> None:
    watched(registration, afresh=True)  # At start-up, its methods' helpers may be defined by now.
    if _is_watching(registration):
        registration.kind.connect()
    for signal, receiver, model in _connections([registration]):
        signal.connect(receiver, sender=model)


def disconnect(registration: Registration) -> None:
    still_needed = _connections(registry.sources.values())
    for signal, receiver, model in _connections([registration]) - still_needed:
        signal.disconnect(receiver, sender=model)


def _connections(registrations: Iterable[Registration]) -> set[tuple[Any, Any, Any]]:
    found: set[tuple[Any, Any, Any]] = set()
    for each in map(watched, filter(_is_watching, registrations)):
        models = [*each.models, *each.children]
        found |= {(signal, receiver, model) for signal, receiver in RECEIVERS for model in models}
        found |= {(post_save, _row_changed, model) for model in each.parents}
        found |= {(post_delete, _row_changed, model) for model in each.outlived}
        found |= {(signal, _signal_sent, None) for signal in each.signals}
    return found


def watching() -> list[Registration]:
    return list(filter(_is_watching, registry.sources.values()))


def _is_watching(registration: Registration) -> bool:
    return bool(registration.source_class.watch)


@harmless
def _row_changed(
    sender: type[Model],
    instance: Model | None,
    using: str,
    created: bool | None = None,  # None for a delete.
    update_fields: frozenset[str] | None = None,
    **_: Any,
) -> None:
    changes = []
    for registration in watching():
        if registration.kind.hears(sender):
            continue
        found = watched(registration)
        columns, name = found.parents.get(sender), found.models.get(sender)
        is_edit = columns and created is False and (not update_fields or update_fields & columns)
        if is_edit or (created is None and sender in found.outlived):
            changes.append(Change(registration))
        elif sender in found.models:
            fields = update_fields if name else None
            changes.append(Change(registration, _keys(registration, instance, name), fields))
        if name := found.children.get(sender):
            # A row that is saved again may have pointed at another before.
            keys = None if created is False else _keys(registration, instance, name)
            changes.append(Change(registration, keys))
    if changes:
        after_commit(changes, connections[using])


def _keys(registration: Registration, instance: Model | None, name: str | None) -> set[Any] | None:
    # A database may accept what the field would not, and a deleted row's deferred key is gone.
    with suppress(TypeError, ValueError, ObjectDoesNotExist):
        key = getattr(instance, name, None) if name else None
        if key is not None and registration.model:
            return {clean_key(registration.model, key)}
    return None


def _signal_sent(signal: Signal, sender: Any, **_: Any) -> None:
    senders = {each: watched(each).signals.get(signal, []) for each in watching()}
    if changes := [Change(each) for each, own in senders.items() if own is None or sender in own]:
        after_any_commit(changes)


def _links_changed(sender: type[Model], action: str, using: str, **_: Any) -> None:
    if action.startswith("post_"):
        _row_changed(sender, None, using)


# The app's start-up adds IndexNow's.
RECEIVERS: list[tuple[Any, Any]] = [
    (post_save, _row_changed),
    (post_delete, _row_changed),
    (m2m_changed, _links_changed),
]
