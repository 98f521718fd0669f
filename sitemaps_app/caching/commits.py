"""Hold things back until the transaction commits, and then hand them over all at once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from django.db.backends.base.base import BaseDatabaseWrapper

T = TypeVar("T")


class CommitQueue(Generic[T]):
    def __init__(self, flush: Callable[[list[T]], None]) -> None:
        self._flush = flush
        self._queues: WeakKeyDictionary[BaseDatabaseWrapper, _Queue] = WeakKeyDictionary()

    def holds(self, connection: BaseDatabaseWrapper, key: Hashable) -> bool:
        return key in self._queues.get(connection, ())

    def add(self, connection: BaseDatabaseWrapper, items: Mapping[Any, T]) -> None:
        """For a key that waits already, the first item stays."""
        if not connection.in_atomic_block:
            self._flush(list(items.values()))
            return
        queue = self._queues.setdefault(connection, WeakValueDictionary())
        for key, item in items.items():
            connection.on_commit(queue.setdefault(key, _Waiting(key, item, queue, self._flush)).run)


@dataclass(eq=False, slots=True, weakref_slot=True)
class _Waiting:
    """Only Django's list of callbacks keeps it alive, so a rollback takes it off the queue too."""

    key: Hashable
    item: Any
    queue: _Queue
    flush: Callable[[list[Any]], None]

    def run(self) -> None:
        """The first to run takes all that follow it."""
        if self.queue.get(self.key) is self:
            due = list(dropwhile(lambda each: each is not self, self.queue.values()))
            self.flush([self.queue.pop(each.key).item for each in due])


_Queue = WeakValueDictionary[Hashable, _Waiting]
