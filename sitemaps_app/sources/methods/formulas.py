"""What a plain method comes to: a tree of columns, constants, calls and routes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..attributes import operands
from ..base import Route


class NotPlain(Exception):  # noqa: N818
    """Why a method has to be called."""

    place: str | None = None  # The file and line, once they are known.

    def __str__(self) -> str:
        return f"{self.place}: {self.args[0]}" if self.place else str(self.args[0])


@dataclass(frozen=True)
class Column:
    path: str  # As for F().
    is_date: bool = False


@dataclass(frozen=True, eq=False)
class Call:
    function: Callable[..., Any]
    operands: list[Any]


@dataclass(frozen=True)
class PlainMethod:
    method: Callable[[Any], Any]
    formula: Any
    # The nullable relations that it follows, and the name that it reads from each. It raises for a
    # row where one is null.
    needs: dict[str, str]

    @property
    def paths(self) -> list[str]:
        read = (part.path for part in parts_of(self.formula) if isinstance(part, Column))
        return list(dict.fromkeys([*read, *self.needs]))


def parts_of(formula: Any) -> Iterator[Any]:
    yield formula
    if isinstance(formula, Call | Route):
        for operand in formula.operands if isinstance(formula, Call) else operands(formula):
            yield from parts_of(operand)
