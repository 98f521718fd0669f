"""Rows as they travel from the database to the listing: in batches, column by column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

FAILED: Any = object()  # In place of a value whose method raised, where that costs the row.

ENTRY = "entry"  # The column of `Entry` values, which go before the source's attributes.
# Rows that have more images or videos than this between them are listed a part at a time.
MOST_VALUES = 30_000


class TooManyValues(BaseException):
    """Not an `Exception`, which would be taken for one row's fault."""


@dataclass
class Selection:
    """What a source's attributes need from each row."""

    expressions: dict[str, Any] = field(default_factory=dict)  # By the name of their column.
    items: bool = False  # Without them, no model instance is made.
    dates: set[str] = field(default_factory=set)  # Columns that the database may write as text.
    lists: set[str] = field(default_factory=set)  # Columns in which a row may have several values.
    languages: Sequence[str] = ()  # Under which a field's name may mean another column.


@dataclass
class Batch:
    keys: Sequence[int]
    pks: Sequence[Any]  # Primary keys, or whatever else names the rows in a log.
    items: Sequence[Any]
    columns: dict[str, Sequence[Any]]
    cleaned: frozenset[str] = frozenset()  # Columns that the database wrote in their final form.
    # How to fetch, given the primary keys, each column in which a row may have many values.
    lists: dict[str, Callable[[Sequence[Any]], Sequence[Any]]] = field(default_factory=dict)
    has_media: bool = True  # False for rows that are read only for their links.

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, positions: Sequence[int]) -> Batch:
        def pick(values: Sequence[Any]) -> Sequence[Any]:
            if isinstance(positions, range):
                return values[positions.start : positions.stop]
            return [values[position] for position in positions]

        columns: dict[str, Any] = {name: pick(values) for name, values in self.columns.items()}
        keys, pks, items = map(pick, (self.keys, self.pks, self.items))
        return replace(self, keys=keys, pks=pks, items=items, columns=columns)

    def fetch_lists(self) -> None:
        self.columns.update({name: fetch(self.pks) for name, fetch in self.lists.items()})

    def without_repeats(self, seen: set[Any]) -> Batch:
        """Drop the rows that a join repeats, or that are in `seen`, which gains the rest."""
        fresh = set(self.pks) - seen
        seen |= fresh
        if len(fresh) == len(self):
            return self
        first: dict[Any, int] = {}
        for position, row in enumerate(self.pks):
            if row in fresh:
                first.setdefault(row, position)
        return self.take(list(first.values()))


def limit_values(count: int, keys: Sequence[Any]) -> None:
    if count > MOST_VALUES and keys[0] != keys[-1]:
        raise TooManyValues


def scatter(values: Sequence[Any], positions: Sequence[int], into: list[Any]) -> list[Any]:
    """The way back from `Batch.take`."""
    for position, value in zip(positions, values, strict=True):
        into[position] = value
    return into
