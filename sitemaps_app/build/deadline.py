"""Give up a build between two rows, once its time is over."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# By `time.monotonic()`. It is set only around a build whose result nobody is waiting for.
deadline: ContextVar[float | None] = ContextVar("sitemaps_deadline", default=None)


class OutOfTime(BaseException):
    """The deadline has passed. Not an `Exception`, which would be taken for one row's error."""


def in_time(items: Iterable[T]) -> Iterable[T]:
    """Return the items, for a loop that is to raise OutOfTime once the deadline has passed."""
    end = deadline.get()
    return items if end is None else _until(end, items)


def _until(end: float, items: Iterable[T]) -> Iterator[T]:
    for item in items:
        if time.monotonic() > end:
            raise OutOfTime
        yield item
