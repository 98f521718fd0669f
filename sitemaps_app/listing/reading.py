"""Read a source's attributes for a batch, whether constants, expressions, routes or methods."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db.models import DateField
from django.urls import reverse
from django.utils.functional import Promise
from django.utils.translation import get_language

from ..protocol.entries.values import Entry
from ..rows.batch import Batch, Selection, scatter
from ..rows.columns import in_language
from ..rows.paths import is_expression
from ..sources.attributes import ATTRIBUTES, declared, operands
from ..sources.base import Route, Source
from .problems import Problems
from .reversing import Template, reverse_one, template_for

FAILED: Any = object()  # In place of a value whose method raised, where that costs the row.
ENTRY = "entry"  # The column of `Entry` values, which go before the source's attributes.


class Attributes:
    def __init__(
        self, source: Source, names: Iterable[str], required: Collection[str], problems: Problems
    ) -> None:
        self.problems, self.required = problems, required
        self.selection = Selection(items=source.entries is not None)
        self._values = {name: declared(source, name) for name in names}
        self._values["location"] = self._values["location"] or _default_location
        self._templates: dict[str | None, Template | None] = {}
        for name, value in self._values.items():
            self.selection.items |= callable(value)
            for column, operand in _columns(name, value):
                if is_expression(operand):
                    self.selection.expressions[column] = operand
                    if ATTRIBUTES[name].field_type is DateField:
                        self.selection.dates.add(column)
                    if ATTRIBUTES[name].has_many:
                        self.selection.lists.add(column)

    def is_declared(self, name: str) -> bool:
        return self._values.get(name) is not None

    def applies(self, name: str, batch: Batch) -> bool:
        """Whether any row of the batch could have a value."""
        is_in_entry = ENTRY in batch.columns and name in self._values and hasattr(Entry, name)
        return is_in_entry or self.is_declared(name)

    def is_constant(self, name: str, batch: Batch) -> bool:
        value = self._values.get(name)
        varies = callable(value) or any(map(is_expression, operands(value)))
        return not varies and ENTRY not in batch.columns

    def read(self, name: str, batch: Batch) -> Sequence[Any]:
        """A value for each row, as the source gives it."""
        if ENTRY not in batch.columns:
            return self._read_declared(name, batch)
        entries = batch.columns[ENTRY]
        values = [entry and getattr(entry, name, None) for entry in entries]
        unset = [
            position
            for position, value in enumerate(values)
            if value is None and (entries[position] is None or name != "location")
        ]
        return scatter(self._read_declared(name, batch.take(unset)), unset, values)

    def _read_declared(self, name: str, batch: Batch) -> Sequence[Any]:
        value = self._values.get(name)
        if callable(value):
            return self._call(value, batch.items, name, batch)
        columns = [self._operand(*pair, batch) for pair in _columns(name, value)]
        if isinstance(value, Route):
            return self._reverse(value, columns, batch)
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    def _operand(self, column: str, operand: Any, batch: Batch) -> Sequence[Any]:
        if not is_expression(operand):
            return [operand] * len(batch)
        if column not in batch.columns:
            raise ImproperlyConfigured(f"{operand!r} needs items() to give a queryset.")
        values = batch.columns[column]
        if translated := batch.columns.get(in_language(column, get_language() or "")):
            return [own or default for own, default in zip(translated, values, strict=True)]
        return values

    def _call(
        self,
        function: Callable[[Any], Any],
        items: Iterable[Any],
        name: str,
        batch: Batch,
    ) -> list[Any]:
        loss = "row" if name in self.required else ATTRIBUTES[name].loss
        values = []
        for item in items:
            try:
                values.append(function(item))
            except Exception as error:
                self.problems.note(loss, batch, len(values), name, error)
                values.append(FAILED if loss == "row" else None)
        return values

    def _reverse(self, route: Route, arguments: list[Sequence[Any]], batch: Batch) -> list[Any]:
        language = get_language()
        if language not in self._templates:
            self._templates[language] = template_for(route)
        template = self._templates[language]
        paths: list[Any] = template.fill(arguments, len(batch)) if template else [None] * len(batch)
        if all(paths):
            return paths
        rest = [position for position, path in enumerate(paths) if path is None]
        rows = ([column[position] for column in arguments] for position in rest)
        found = self._call(lambda row: reverse_one(route, row), rows, "location", batch.take(rest))
        return scatter(found, rest, paths)


def _columns(name: str, value: Any) -> list[tuple[str, Any]]:
    parts = operands(value)
    return [(name if len(parts) == 1 else f"{name}{n}", part) for n, part in enumerate(parts)]


def _default_location(item: Any) -> Any:
    if hasattr(item, "get_absolute_url"):
        return item.get_absolute_url()
    if isinstance(item, str | Promise):
        text = str(item).strip()
        return text if "/" in text else reverse(text)
    if item is None or isinstance(item, Route):
        return item
    raise ValueError(
        f"a {type(item).__name__} has no get_absolute_url(); give the source a `location`"
    )
