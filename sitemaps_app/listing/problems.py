"""What was wrong with single rows, and cost only those rows or a part of them."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from django.db import Error as DatabaseError

from ..protocol.entries.text import one_line, quoted
from ..rows.batch import Batch

Kind = Literal["row", "image", "video", "link", "value", "expiring"]


class Problem(NamedTuple):
    kind: Kind  # What was left out. An expiring image is kept.
    key: int
    row: str
    reason: str

    def __str__(self) -> str:
        outcome = "" if self.kind == "expiring" else f"{self.kind} left out: "
        return f"row {self.row}: {outcome}{self.reason}"


class Problems(list[Problem]):
    # Hears of each row that is left out on purpose, with its URL if the robots rules close it.
    on_left_out: Callable[[Batch, int, str | None], None] = staticmethod(lambda *_: None)

    def note(self, kind: Kind, batch: Batch, position: int, name: str, cause: object) -> None:
        if isinstance(cause, DatabaseError):
            raise cause  # A failing query says nothing about this row.
        self.note_at(kind, batch.keys[position], batch.rows[position], name, cause)

    def note_at(self, kind: Kind, key: int, row: Any, name: str, cause: object) -> None:
        self.append(Problem(kind, key, row_label(row), f"{name}: {one_line(cause)}"))


def row_label(row: Any) -> str:
    return quoted(row if isinstance(row, int | tuple) else str(row))
