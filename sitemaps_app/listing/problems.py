"""What was wrong with single rows, and cost only those rows or a part of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.db import Error as DatabaseError

from ..protocol.entries.text import one_line, quoted
from ..rows.batch import Batch
from ..sources.attributes import Loss


class Problem(NamedTuple):
    loss: Loss
    key: int
    row: str
    reason: str

    def __str__(self) -> str:
        return f"row {self.row}: {self.loss} left out: {self.reason}"


class Problems(list[Problem]):
    # Hears of each row that is left out on purpose, with its URL if the robots rules close it.
    on_left_out: Callable[[Batch, int, str | None], None] = staticmethod(lambda *_: None)
    # Hears of each location that needed cleaning: as it was given, and as it is listed.
    on_cleaned: Callable[[Any, str], None] = staticmethod(lambda *_: None)

    def __init__(self) -> None:
        self.raised: set[int] = set()  # The keys of the rows that an exception has cost.

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """For rows that are read here, but reported by the file that lists them."""
        before = len(self)
        yield
        del self[before:]

    def note(self, loss: Loss, batch: Batch, position: int, name: str, cause: object) -> None:
        if isinstance(cause, DatabaseError):
            raise cause  # A failing query says nothing about this row.
        self.note_at(loss, batch.keys[position], batch.pks[position], name, cause)

    def note_raised(
        self, loss: Loss, batch: Batch, position: int, name: str, error: Exception
    ) -> None:
        """For the user's own code, which raises for many rows when a service is down."""
        self.note(loss, batch, position, name, error)
        if loss == "row":
            self.raised.add(batch.keys[position])

    def note_at(self, loss: Loss, key: int, row: Any, name: str, cause: object) -> None:
        self.append(Problem(loss, key, row_label(row), f"{name}: {one_line(cause)}"))


def row_label(row: Any) -> str:
    return quoted(row if isinstance(row, int | tuple) else str(row))
