"""Give up a build between two rows, once its time is over or its caller has gone."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from ..isolation import checkpoint

T = TypeVar("T")

# By `time.monotonic()`. It is set only around a build whose result nobody is waiting for.
deadline: ContextVar[float | None] = ContextVar("sitemaps_deadline", default=None)


class OutOfTime(BaseException):
    """The deadline has passed. Not an `Exception`, which would be taken for one row's error."""


def in_time(items: Iterable[T]) -> Iterator[T]:
    """Yield the items, for a loop that is to raise OutOfTime once the deadline has passed."""
    end = deadline.get()
    for count, item in enumerate(items):
        if count % 16 == 0:  # Not for each, as many rows take less time than this call.
            checkpoint()
        if end is not None and time.monotonic() > end:
            raise OutOfTime
        yield item
