"""Hold rows in batches, column by column, and choose how many rows to fetch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from sys import getsizeof
from typing import Any

from django.db import DataError
from django.db.models import Model, QuerySet

FAILED: Any = object()  # Replaces a value whose method raised, if that leaves the row out.

ENTRY = "entry"  # The column of `Entry` values, which override the source's attributes.
# Rows that have more images or videos than this between them are listed in smaller batches.
MOST_VALUES = 30_000

BATCH_SIZE = 5_000
FIRST_BATCH_OF_INSTANCES = 32  # Nothing is known of their size yet.
_BATCH_BYTES = 20 * 2**20
_ROWS_MEASURED = 4
MOST_UNREADABLE = 200  # Past this, the query is at fault, and not its rows.

# What a driver or a field raises for a value that Python cannot hold, such as an infinite date.
UNREADABLE = (DataError, ValueError, ArithmeticError)


@dataclass
class Selection:
    """List what a source's attributes need from each row."""

    expressions: dict[str, Any] = field(default_factory=dict)  # By the name of their column.
    items: bool = False  # Whether model instances are needed.
    shares_items: bool = True  # Whether more than one call of a method gets each of them.
    whole_rows: bool = False  # Whether instances come with every column, read or not.
    dates: set[str] = field(default_factory=set)  # Columns that the database may write as text.
    lists: set[str] = field(default_factory=set)  # Columns in which a row may have several values.
    languages: Sequence[str] = ()  # Under which a field's name may mean another column.


class OnDemand(Sequence[Any]):
    """Stand for a list of instances, but make each when it is asked for, and keep none.

    Thousands of instances that live at once cost the garbage collector more than they cost to make.
    """

    def __init__(
        self,
        make: Callable[[Sequence[int]], Iterator[Any]],
        columns: dict[str, Sequence[Any]],
        positions: Sequence[int],
    ) -> None:
        """`make` yields the instances at some positions in `columns`, which has their values."""
        self._make, self._columns, self._positions = make, columns, positions

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[Any]:
        return self._make(self._positions)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return OnDemand(self._make, self._columns, self._positions[index])
        return next(self._make([self._positions[index]]))

    def take(self, positions: Sequence[int]) -> OnDemand:
        return OnDemand(self._make, self._columns, [self._positions[at] for at in positions])

    def values(self) -> list[list[Any]]:
        """Return each row's values, which are all that is kept of it."""
        return [[column[at] for column in self._columns.values()] for at in self._positions]

    def column(self, name: str) -> list[Any]:
        """Return an attribute of each instance, without making any."""
        return list(map(self._columns[name].__getitem__, self._positions))


@dataclass
class Batch:
    """Hold some consecutive rows: their keys, their items and a list of values for each column."""

    keys: Sequence[int]
    pks: Sequence[Any]  # Primary keys, or whatever else names the rows in a log.
    items: Sequence[Any]
    columns: dict[str, Sequence[Any]]
    cleaned: frozenset[str] = frozenset()  # Columns that the database wrote in their final form.
    # How to fetch, given the primary keys, each column in which a row may have many values.
    lists: dict[str, Callable[[Sequence[Any]], Sequence[Any]]] = field(default_factory=dict)
    # The URL of each stored file, by its storage and its name, for all of a row's languages.
    file_urls: dict[tuple[int, str], tuple[Any, str]] = field(default_factory=dict)
    has_media: bool = True  # False for rows that are read only for their links.

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, positions: Sequence[int]) -> Batch:
        """Return a batch of the rows at these positions."""

        def pick(values: Sequence[Any]) -> Sequence[Any]:
            if isinstance(positions, range):
                is_all = len(positions) == len(values)
                return values if is_all else values[positions.start : positions.stop]
            if isinstance(values, OnDemand):
                return values.take(positions)
            return [values[position] for position in positions]

        columns: dict[str, Any] = {name: pick(values) for name, values in self.columns.items()}
        keys, pks, items = map(pick, (self.keys, self.pks, self.items))
        return replace(self, keys=keys, pks=pks, items=items, columns=columns)

    def fetch_lists(self) -> None:
        self.columns.update({name: fetch(self.pks) for name, fetch in self.lists.items()})

    def without_repeats(self, seen: set[Any]) -> Batch:
        """Drop the rows that a join repeats or that are in `seen`, and add the rest to `seen`."""
        fresh = set(self.pks) - seen
        seen |= fresh
        if len(fresh) == len(self):
            return self
        first: dict[Any, int] = {}
        for position, row in enumerate(self.pks):
            if row in fresh:
                first.setdefault(row, position)
        return self.take(list(first.values()))


class BatchSizer:
    """Choose how many rows to fetch next, so that memory stays small and a bad row is found."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._suspects = 0  # One of the next so many rows cannot be read.
        self._unreadable = 0

    def fetched(self, rows: Sequence[Any]) -> None:
        self._suspects = max(self._suspects - len(rows), 0)
        if self._suspects:
            self.size = max(self._suspects // 2, 1)
            return
        sample = rows[:: len(rows) // _ROWS_MEASURED + 1]
        if isinstance(sample, OnDemand):
            sample = sample.values()
        row_bytes = sum(bytes_of(row, set()) for row in sample) // len(sample)
        self.size = min(max(_BATCH_BYTES // row_bytes, 1), BATCH_SIZE)

    def failed(self, error: Exception) -> bool:
        """Halve the size after an unreadable row. Return True once the next row is that one."""
        if self.size > 1:
            self._suspects, self.size = self.size, self.size // 2
            return False
        self._suspects, self._unreadable = 0, self._unreadable + 1
        if self._unreadable > MOST_UNREADABLE:
            raise error
        return True


class TooManyValues(BaseException):
    """Ask for a smaller batch. Not an `Exception`, which would be taken for one row's error."""


def limit_values(count: int, keys: Sequence[Any]) -> None:
    """Raise TooManyValues if several rows have too many images or videos between them."""
    if count > MOST_VALUES and keys[0] != keys[-1]:
        raise TooManyValues


def scatter(values: Sequence[Any], positions: Sequence[int], into: list[Any]) -> list[Any]:
    """Put each value at its position in `into`. This is the reverse of `Batch.take()`."""
    for position, value in zip(positions, values, strict=True):
        into[position] = value
    return into


def bytes_of(value: Any, seen: set[int]) -> int:
    """Estimate the bytes of a row, with the related rows that came with it."""
    if type(value) in (str, int, bool):
        return getsizeof(value)
    if id(value) in seen:
        return 0
    seen.add(id(value))
    parts: Any = ()
    if isinstance(value, Model):
        parts = vars(value), value._state.fields_cache
    elif isinstance(value, QuerySet):
        parts = value._result_cache or ()
    elif isinstance(value, dict):
        parts = dict.values(value)  # A lazy instance's own values() would fetch every column.
    elif isinstance(value, list | tuple):
        parts = value
    size = value.nbytes if isinstance(value, memoryview) else getsizeof(value)
    return size + sum(bytes_of(part, seen) for part in parts)
