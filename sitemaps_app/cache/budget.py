"""Limit the time that a request spends on files which it could do without."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from ..building.deadline import OutOfTime, deadline
from ..rows.orm import setting_to
from ..sources.registry import Registration

SECONDS = 2.0  # A visitor's budget.
UNLIMITED = math.inf
_SLOW_SECONDS = 3_600  # How long a process remembers that a source is slow.

_slow_until: WeakKeyDictionary[Registration, float] = WeakKeyDictionary()


class Budget:
    """The seconds that one request or command may spend on such files."""

    def __init__(self, seconds: float | None = None) -> None:
        self._whole = self._left = SECONDS if seconds is None else seconds

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def allows(self, source: Registration) -> bool:
        """Return True if there is time left, and the source is not known to need too much."""
        is_slow = time.monotonic() < _slow_until.get(source.root, 0)
        return self._whole == UNLIMITED or not (self.is_spent or is_slow)

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Count the time of a build that runs to its end."""
        started = time.monotonic()
        try:
            yield
        finally:
            self._left -= time.monotonic() - started

    @contextmanager
    def limiting(self, source: Registration) -> Iterator[None]:
        """Count the time of a build, which raises OutOfTime if it needs more than is left."""
        # Any source may overrun the last of the budget.
        has_fair_share = self._left > self._whole / 2
        try:
            with self.spending(), setting_to(deadline, time.monotonic() + self._left):
                yield
        except OutOfTime:
            if has_fair_share:
                _slow_until[source.root] = time.monotonic() + _SLOW_SECONDS
            raise
