"""Define the formula that replaces a plain method, and evaluate it on columns.

A plain method only reads columns and formats them. Its formula is a tree of columns, constants,
calls and routes, which `building.methods` makes from the method's source code.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.urls import NoReverseMatch
from django.utils.translation import get_language

from ..sources.base import Route, operands
from .reverse import UrlTemplate, reverse_one, template_for


class NotPlain(Exception):  # noqa: N818
    """Say why a method has no formula, and so must be called for each row."""

    where: str | None = None  # The file and line, once they are known.

    def __str__(self) -> str:
        return f"{self.where}: {self.args[0]}" if self.where else str(self.args[0])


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
    """Hold a method together with its formula."""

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
    if isinstance(formula, Call):
        for operand in formula.operands:
            yield from parts_of(operand)
    elif isinstance(formula, Route):
        for operand in operands(formula):
            yield from parts_of(operand)


class Evaluator:
    """Evaluate formulas for batches of rows, remembering each route's URL pattern."""

    def __init__(self) -> None:
        self._templates: dict[tuple[int, str | None], UrlTemplate | None] = {}

    def evaluate(
        self, plain: PlainMethod, columns: Mapping[str, Sequence[Any]], count: int
    ) -> Sequence[Any]:
        """Return the formula's value for each row. Raise if the method would for any row."""
        for path, name in plain.needs.items():
            if None in columns[path]:
                raise AttributeError(f"'NoneType' object has no attribute {name!r}")
        return self._column(plain.formula, columns, count)

    def _column(self, part: Any, columns: Mapping[str, Sequence[Any]], count: int) -> Sequence[Any]:
        if isinstance(part, Column):
            return columns[part.path]
        if isinstance(part, Call):
            values = [self._column(operand, columns, count) for operand in part.operands]
            return list(map(part.function, *values)) if values else [part.function()] * count
        if not isinstance(part, Route):
            return [part] * count
        values = [self._column(operand, columns, count) for operand in operands(part)]
        paths = self.fill(part, values, count)
        if all(paths):
            return paths
        return [path or reverse_one(part, [v[at] for v in values]) for at, path in enumerate(paths)]

    def fill(self, route: Route, arguments: Sequence[Sequence[Any]], count: int) -> list[Any]:
        """Return a route's path for each row, with None where `reverse()` must decide."""
        key = id(route), get_language()
        if key not in self._templates:
            self._templates[key] = None
            with suppress(NoReverseMatch):  # reverse() says it again for each row.
                self._templates[key] = template_for(route)
        template = self._templates[key]
        return template.fill(arguments, count) if template else [None] * count
