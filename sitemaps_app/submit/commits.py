"""Hold things back until the transaction commits, and then hand them over all at once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary, ref

from django.db.backends.base.base import BaseDatabaseWrapper

from ..caching.writes import harmless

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
