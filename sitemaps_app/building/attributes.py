"""Read a source's attributes for a batch, whether constants, expressions, routes or methods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from django.db.models import DateField, F, Manager, QuerySet
from django.urls import reverse
from django.utils.functional import Promise
from django.utils.translation import get_language

from ..formats.values import one_line, quoted
from ..rows.batch import ENTRY, FAILED, Batch, Selection, limit_values, scatter
from ..rows.columns import in_language
from ..rows.foreign_keys import following_relations
from ..rows.instances import retry_deletion
from ..rows.orm import is_expression
from ..sources.base import ATTRIBUTES, Loss, Route, Source, declared, method_for, operands
from ..sources.kinds import SourceKind
from .deadline import in_time
from .formulas import Column, Evaluator, NotPlain, PlainMethod
from .methods import read_method
from .resolver import quick_reverse
from .reverse import refuse_nulls, reverse_one


class Attributes:
    """Read the declared attributes of one source, a batch of rows at a time."""

    def __init__(
        self, source: Source, kind: SourceKind, names: Iterable[str], problems: Problems
    ) -> None:
        self.source, self.kind, self.problems = source, kind, problems
        self._values = {name: declared(source, name) for name in names if name not in kind.provided}
        self._evaluator = Evaluator()
        self.plain: dict[str, PlainMethod] = {}
        self.obstacles: dict[str, str] = {}  # Why each of the other methods is called.

    def read_methods(self, items: Any) -> None:
        """Replace each method that only reads columns with a formula on those columns."""
        queryset = items.all() if isinstance(items, Manager | QuerySet) else items
        model = queryset.model if isinstance(queryset, QuerySet) else None
        for name, value in self._values.items():
            method = method_for(name, value, model)
            if not method:
                continue
            try:
                # The database would order news by fractions of a second too.
                if callable(self._values.get("publication_date")):
                    raise NotPlain("publication_date is a method, and not a field")
                self.plain[name] = read_method(method, model, queryset if model else ())
            except NotPlain as obstacle:
                self.obstacles[name] = str(obstacle)

    def selection(self) -> Selection:
        """Return what must be fetched for each row."""
        selection = Selection(items=self.source.entries is not None or bool(self.called()))
        for name, value in self._values.items():
            attribute = ATTRIBUTES[name]
            if name in self.plain:
                columns = [(column, F(path)) for path, column in self._plain_columns(name).items()]
            else:
                columns = [pair for pair in _columns(name, value) if is_expression(pair[1])]
                selection.lists.update(column for column, _ in columns if attribute.has_many)
            selection.expressions.update(columns)
            if attribute.field_type is DateField:
                selection.dates.add(name)
        return selection

    def called(self) -> list[str]:
        """Return the names of the attributes for which a method is called with each item."""
        return [
            name
            for name, value in self._values.items()
            if name not in self.plain and _needs_item(name, value)
        ]

    def difference(self, batch: Batch) -> str | None:
        """Return the name of the first method that disagrees with its formula on these rows."""
        for name, plain in self.plain.items():
            for position, item in enumerate(following_relations(batch.items)):
                real = _outcome(plain.method, item)
                ours = _outcome(partial(self._evaluate, name), batch.take([position]))
                expected = FAILED if real is FAILED else [real]
                if ours != expected:
                    return name
        return None

    def is_declared(self, name: str) -> bool:
        return self._values.get(name) is not None or name == "location"

    def applies(self, name: str, batch: Batch) -> bool:
        """Return True if any row of the batch could have a value for the attribute."""
        if name in self.kind.provided:
            return name in batch.columns
        entries = filter(None, batch.columns.get(ENTRY, ()) if name in self._values else ())
        return self.is_declared(name) or any(getattr(e, name, None) is not None for e in entries)

    def is_constant(self, name: str, batch: Batch) -> bool:
        value = self._values.get(name)
        varies = callable(value) or any(map(is_expression, operands(value)))
        return not varies and ENTRY not in batch.columns

    def read(self, name: str, batch: Batch) -> Sequence[Any]:
        """Return the attribute's value for each row, as the source gives it."""
        if name in self.kind.provided:
            return batch.columns[name]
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
        if name in self.plain:
            with suppress(Exception):
                return self._evaluate(name, batch)
            rows = (batch.take([position]) for position in range(len(batch)))
            return self._call(lambda row: self._evaluate(name, row)[0], rows, name, batch)
        if _needs_item(name, value):
            items = following_relations(batch.items)
            with quick_reverse():
                return self._call(value or _default_location, items, name, batch)
        columns = [self._operand(*pair, batch) for pair in _columns(name, value)]
        if isinstance(value, Route):
            return self._reverse(value, columns, batch)
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))

    def _evaluate(self, name: str, batch: Batch) -> Sequence[Any]:
        columns = {
            path: batch.columns[column] for path, column in self._plain_columns(name).items()
        }
        return self._evaluator.evaluate(self.plain[name], columns, len(batch))

    def _plain_columns(self, name: str) -> dict[str, str]:
        """Name the column for each path that a formula reads.

        A method that returns one field unchanged gets the column that declaring the field would.
        """
        formula, paths = self.plain[name].formula, self.plain[name].paths
        is_field = isinstance(formula, Column) and formula.is_date == (
            ATTRIBUTES[name].field_type is DateField
        )
        columns = {path: f"{name}_{n}" for n, path in enumerate(paths)}
        if is_field:
            columns[paths[0]] = name
        return columns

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
        loss = "row" if name in self.kind.required else ATTRIBUTES[name].loss
        values: list[Any] = []
        has_many, count = ATTRIBUTES[name].loss in ("image", "video"), 0
        for item in in_time(items):
            try:
                try:
                    values.append(function(item))
                except AttributeError as error:
                    values.append(retry_deletion(function, item, error))
            except Exception as error:
                self.problems.note_raised(loss, batch, len(values), name, error)
                values.append(FAILED if loss == "row" else None)
            if has_many and isinstance(values[-1], list | tuple | set):
                count += len(values[-1])
                limit_values(count, batch.keys)
        return values

    def _reverse(self, route: Route, arguments: list[Sequence[Any]], batch: Batch) -> list[Any]:
        paths = self._evaluator.fill(route, arguments, len(batch))
        nulls = _positions_of_nulls(arguments)
        if all(paths) and not nulls:
            return paths
        for position in nulls:
            try:
                refuse_nulls(route, [column[position] for column in arguments])
            except ValueError as error:
                self.problems.note("row", batch, position, "location", error)
                paths[position] = FAILED
        rest = [position for position, path in enumerate(paths) if path is None]
        rows = ([column[position] for column in arguments] for position in rest)
        found = self._call(lambda row: reverse_one(route, row), rows, "location", batch.take(rest))
        return scatter(found, rest, paths)


class Problem(NamedTuple):
    """Describe what was wrong with one row, and what is left out because of it."""

    loss: Loss
    key: int
    row: str
    reason: str

    def __str__(self) -> str:
        return f"row {self.row}: {self.loss} left out: {self.reason}"


class Problems(list[Problem]):
    """Collect the problems of single rows, which never fail the whole file."""

    # Called for each row that is left out on purpose, with its URL if robots.txt disallows it.
    on_left_out: Callable[[Batch, int, str | None], None] = staticmethod(lambda *_: None)
    # Called with each location that needed cleaning: as it was given, and as it is listed.
    on_cleaned: Callable[[Any, str], None] = staticmethod(lambda *_: None)

    def __init__(self) -> None:
        self.raised: set[int] = set()  # The keys of the rows for which a method raised.

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """Drop the problems noted in a `with` block, as the rows' own file reports them."""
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
        """Note an exception from the site's code, and count it towards a suspected outage."""
        self.note(loss, batch, position, name, error)
        if loss == "row":
            self.raised.add(batch.keys[position])

    def note_at(self, loss: Loss, key: int, row: Any, name: str, cause: object) -> None:
        self.append(Problem(loss, key, row_label(row), f"{name}: {one_line(cause)}"))


def row_label(row: Any) -> str:
    return quoted(row if isinstance(row, int | tuple) else str(row))


def _needs_item(name: str, value: Any) -> bool:
    return callable(value) or (name == "location" and value is None)


def _positions_of_nulls(columns: Iterable[Sequence[Any]]) -> list[int]:
    doubtful = (column for column in columns if not all(column))
    return sorted({at for column in doubtful for at, value in enumerate(column) if value is None})


def _columns(name: str, value: Any) -> list[tuple[str, Any]]:
    parts = operands(value)
    return [(name if len(parts) == 1 else f"{name}{n}", part) for n, part in enumerate(parts)]


def _outcome(function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except DatabaseError:
        raise
    except Exception:
        return FAILED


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
