"""Listen to the watched models, and to no others: a receiver slows Django's bulk deletes."""

from collections.abc import Iterable
from typing import Any

from django.db import connections
from django.db.models import Model
from django.db.models.signals import m2m_changed, post_delete, post_save

from ..sources import registry
from ..sources.registry import Registration
from .invalidation import Changes, after_commit, clean_key
from .watched import watched_models


def connect(registration: Registration) -> None:
    for model in _watched([registration]):
        for signal, receiver in RECEIVERS:
            signal.connect(receiver, sender=model)


def disconnect(registration: Registration) -> None:
    for model in _watched([registration]) - _watched(registry.sources.values()):
        for signal, receiver in RECEIVERS:
            signal.disconnect(receiver, sender=model)


def _watched(sources: Iterable[Registration]) -> set[type[Model]]:
    return {
        model
        for registration in sources
        if registration.source_class.watch
        for model in watched_models(registration)
    }


def _row_changed(sender: type[Model], instance: Model | None, using: str, **_: Any) -> None:
    changes: Changes = {}
    for registration in registry.sources.values():
        if registration.source_class.watch and sender in (bearing := watched_models(registration)):
            name = bearing[sender]
            key = getattr(instance, name, None) if name else None
            changes[registration] = (
                None
                if key is None or not registration.model
                else {clean_key(registration.model, key)}
            )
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
