"""Hold items until their transaction commits, and drop those that are rolled back."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary, ref

from .. import private_api
from ..cache.harmless import harmless

if TYPE_CHECKING:
    from django.db.backends.base.base import BaseDatabaseWrapper

T = TypeVar("T")

_MAX_CALLBACKS = 200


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
            first = queue.first_item(default=queued)
            if first is not queued and _has_many_callbacks(connection):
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
    """One connection's items by key, in the order in which they were queued."""

    _first: ref[_QueuedItem] | None = None

    def first_item(self, default: _QueuedItem) -> _QueuedItem:
        """Return the first item. If that was flushed or rolled back, `default` takes its place."""
        first = self._first() if self._first else None
        if first is None or self.get(first.key) is not first:
            first = default
            self._first = ref(first)
        return first
