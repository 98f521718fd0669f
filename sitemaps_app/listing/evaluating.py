"""Work out a plain method's formula for a batch of rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from django.urls import NoReverseMatch
from django.utils.translation import get_language

from ..sources.attributes import operands
from ..sources.base import Route
from ..sources.methods.formulas import Call, Column, PlainMethod
from .reversing import Template, reverse_one, template_for


class Evaluator:
    def __init__(self) -> None:
        self._templates: dict[tuple[int, str | None], Template | None] = {}

    def evaluate(
        self, plain: PlainMethod, columns: Mapping[str, Sequence[Any]], count: int
    ) -> Sequence[Any]:
        """Raises if the method would for any of the rows."""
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
        """A path for each row; None where `reverse()` must decide."""
        key = id(route), get_language()
        if key not in self._templates:
            self._templates[key] = None
            with suppress(NoReverseMatch):  # reverse() says it again for each row.
                self._templates[key] = template_for(route)
        template = self._templates[key]
        return template.fill(arguments, count) if template else [None] * count
