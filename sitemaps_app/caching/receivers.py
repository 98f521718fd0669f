"""Listen to the watched models, and to no others: a receiver slows Django's bulk deletes."""

from collections.abc import Iterable
from typing import Any

from django.db import connections
from django.db.models import Model
from django.db.models.signals import m2m_changed, post_delete, post_save

from ..sources import registry
from ..sources.registry import Registration
from .invalidation import Changes, after_commit, clean_key
from .watched import watched


def connect(registration: Registration) -> None:
    watched(registration, afresh=True)  # At start-up, its methods' helpers may be defined by now.
    for signal, receiver, model in _connections([registration]):
        signal.connect(receiver, sender=model)


def disconnect(registration: Registration) -> None:
    still_needed = _connections(registry.sources.values())
    for signal, receiver, model in _connections([registration]) - still_needed:
        signal.disconnect(receiver, sender=model)


def _connections(registrations: Iterable[Registration]) -> set[tuple[Any, Any, type[Model]]]:
    found = set()
    for each in map(watched, filter(_is_watching, registrations)):
        found |= {
            (signal, receiver, model) for signal, receiver in RECEIVERS for model in each.models
        }
        found |= {(post_save, _row_changed, model) for model in each.parents}
    return found


def _is_watching(registration: Registration) -> bool:
    return bool(registration.source_class.watch)


def _row_changed(
    sender: type[Model],
    instance: Model | None,
    using: str,
    created: bool | None = None,  # None for a delete.
    update_fields: frozenset[str] | None = None,
    **_: Any,
) -> None:
    changes: Changes = {}
    for registration in filter(_is_watching, registry.sources.values()):
        models, columns = watched(registration).models, watched(registration).parents.get(sender)
        if columns and created is False and (update_fields is None or update_fields & columns):
            changes[registration] = None
        elif sender in models:
            key = getattr(instance, name, None) if (name := models[sender]) else None
            model = registration.model
            changes[registration] = None if key is None or not model else {clean_key(model, key)}
    if changes:
        after_commit(changes, connections[using])


def _links_changed(sender: type[Model], action: str, using: str, **_: Any) -> None:
    if action.startswith("post_"):
        _row_changed(sender, None, using)


# The app's start-up adds IndexNow's.
RECEIVERS: list[tuple[Any, Any]] = [
    (post_save, _row_changed),
    (post_delete, _row_changed),
    (m2m_changed, _links_changed),
]
