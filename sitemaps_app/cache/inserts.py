"""Learn the key of a row that `save()` inserts, so that only its own section becomes stale.

The INSERT does not hold that key. The instance has it a moment later, by the time of `post_save`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django.db.models import Model
from django.db.models.signals import post_save
from django.dispatch import receiver

from .. import private_api
from .sql import Write
from .tables import tables

_on_saved: dict[int, Callable[[], None]] = {}  # By the id of the instance being saved.


class LastInsert:
    """A connection's latest INSERT, from when it has run until its key is known."""

    def __init__(self) -> None:
        self.waiting: tuple[Write, Model] | None = None

    def hold(self, write: Write, on_saved: Callable[[], None]) -> bool:
        """Keep a write until `post_save`. Return False if no such signal will follow."""
        key = tables()[write.table].key
        if key is None or not private_api.has_receivers(post_save):
            return False
        instance = private_api.instance_being_inserted()
        if instance is None or not isinstance(instance, key.model) or instance._meta.auto_created:
            return False
        self.waiting = write, instance
        _on_saved[id(instance)] = on_saved
        return True

    def take(self) -> list[Write]:
        """Return the write that is held, if any, with its key if the instance has that by now."""
        if self.waiting is None:
            return []
        write, instance = self.waiting
        self.waiting = None
        _on_saved.pop(id(instance), None)
        key = vars(instance).get(tables()[write.table].key.attname)
        return [write if key is None else write._replace(keys=(key,))]


# Connected on import, so that it runs before the site's own receivers, which may raise.
@receiver(post_save)
def _on_save(instance: object = None, **_: Any) -> None:
    on_saved = _on_saved.get(id(instance))
    if on_saved:
        on_saved()
