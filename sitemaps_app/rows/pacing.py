"""How many rows to fetch next, so that memory stays small and a bad row is found."""

from collections.abc import Sequence
from sys import getsizeof
from typing import Any

from django.db import DataError
from django.db.models import Model, QuerySet

BATCH_SIZE = 2_500
FIRST_INSTANCES = 32  # Nothing is known of their size yet.
_BATCH_BYTES = 20 * 2**20
_WEIGHED = 4
MOST_UNREADABLE = 200  # Past this, the query is at fault, and not its rows.

# What a driver or a field raises for a value that Python cannot hold, such as an infinite date.
UNREADABLE = (DataError, ValueError, ArithmeticError)


class Pace:
    def __init__(self, size: int) -> None:
        self.size = size
        self._suspects = 0  # One of the next so many rows cannot be read.
        self._unreadable = 0

    def fetched(self, rows: Sequence[Any]) -> None:
        self._suspects = max(self._suspects - len(rows), 0)
        if self._suspects:
            self.size = max(self._suspects // 2, 1)
            return
        sample = rows[:: len(rows) // _WEIGHED + 1]
        weight = sum(_weight(row, set()) for row in sample) // len(sample)
        self.size = min(max(_BATCH_BYTES // weight, 1), BATCH_SIZE)

    def failed(self, error: Exception) -> bool:
        """Returns whether the next row is known to be the one at fault."""
        if self.size > 1:
            self._suspects, self.size = self.size, self.size // 2
            return False
        self._suspects, self._unreadable = 0, self._unreadable + 1
        if self._unreadable > MOST_UNREADABLE:
            raise error
        return True


def _weight(value: Any, seen: set[int]) -> int:
    """Roughly the bytes of a row, with the related rows that came with it."""
    if id(value) in seen:
        return 0
    seen.add(id(value))
    parts: Any = ()
    if isinstance(value, Model):
        parts = vars(value), value._state.fields_cache
    elif isinstance(value, QuerySet):
        parts = value._result_cache or ()
    elif isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
    size = value.nbytes if isinstance(value, memoryview) else getsizeof(value)
    return size + sum(_weight(part, seen) for part in parts)
