"""Rows as they travel from the database to the listing: in batches, column by column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

FAILED: Any = object()  # In place of a value whose method raised, where that costs the row.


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

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, positions: Sequence[int]) -> Batch:
        def pick(values: Sequence[Any]) -> list[Any]:
            return [values[position] for position in positions]

        columns: dict[str, Any] = {name: pick(values) for name, values in self.columns.items()}
        return Batch(pick(self.keys), pick(self.pks), pick(self.items), columns, self.cleaned)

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


def scatter(values: Sequence[Any], positions: Sequence[int], into: list[Any]) -> list[Any]:
    """The way back from `Batch.take`."""
    for position, value in zip(positions, values, strict=True):
        into[position] = value
    return into
