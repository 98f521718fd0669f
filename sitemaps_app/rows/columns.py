"""Fetch the values of a source's expressions, in the query for its rows or in one of their own."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC
from functools import partial
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import Storage
from django.db import connections
from django.db.models import DateTimeField, F, FileField, Func, Model, TextField
from django.db.models.functions import Coalesce
from django.utils import translation
from django.utils.dateparse import parse_datetime

from ..formats.values import are_clean, clean_date
from ..private_api import Col, FlatValuesListIterable, NamedValuesListIterable, ValuesListIterable
from .batch import Batch, OnDemand, Selection
from .orm import among, as_key, field_name, key_names, leads_to_many, resolve, value_names
from .related import fetch_visible, only_visible, read_visible, relation_steps

if TYPE_CHECKING:
    from .orm import AnyQuerySet

# Parsing a date only to write it out again costs more than all the rest of an entry.
_DATE_AS_TEXT = {
    "sqlite": "CAST(%(expressions)s AS TEXT)",
    # to_char() gives a null for "infinity", which would then go unreported.
    "postgresql": """COALESCE(
        to_char(%(expressions)s AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS+00:00'),
        CAST(%(expressions)s AS text))""",
}


class AnnotatedColumns:
    """Add the selected columns to a queryset. Where no item is needed, select nothing else."""

    def __init__(self, queryset: AnyQuerySet, selection: Selection) -> None:
        self._given, self._dates = queryset, selection.dates
        self._wants_items = selection.items
        self._columns: list[str] = []
        self._storages: dict[str, Storage] = {}
        self._cleaned: set[str] = set()
        self._lists: dict[str, Any] = {}
        self._names = value_names(queryset)
        self._restore = _restorer(queryset, self._names)
        self.queryset = queryset.values(*self._names) if self._restore and self._names else queryset

        self._are_instances = selection.items and self._names is None
        key_fields = [] if self._are_instances else queryset.model._meta.pk_fields
        self._key_columns = [f"pk{n}" for n in range(len(key_fields))]
        for column, field in zip(self._key_columns, key_fields, strict=True):
            self._add(column, F(field.attname))
        for column, expression in selection.expressions.items():
            if column in selection.lists and relation_steps(queryset, expression):
                self._lists[column] = partial(_fetch_visible, queryset, expression)
            else:
                self._add_in_languages(column, expression, selection.languages)
        if not selection.items:
            aliases = map(alias_of, self._columns)
            self.queryset = self.queryset.prefetch_related(None).values_list(*aliases)

    def batch(self, fetched: Sequence[Any]) -> Batch:
        columns = {name: self._column(name, fetched) for name in self._columns}
        keys = self._pop_keys(columns, fetched)
        for name, storage in self._storages.items():
            columns[name] = [StoredFile(storage, file) if file else None for file in columns[name]]
        items = fetched
        if self._wants_items and self._restore:
            items = list(map(self._restore, fetched))
        cleaned = self._finish_dates(columns)
        return Batch(keys, keys, items, columns, cleaned, self._lists)

    def _column(self, name: str, fetched: Sequence[Any]) -> Sequence[Any]:
        """Take a column's values from the fetched instances, dicts or tuples."""
        if self._are_instances:
            return _attribute_of_each(fetched, alias_of(name))
        key = alias_of(name) if self._wants_items else self._columns.index(name)
        return list(map(itemgetter(key), fetched))

    def _pop_keys(self, columns: dict[str, Sequence[Any]], fetched: Sequence[Any]) -> Sequence[Any]:
        if self._are_instances:
            fields = self.queryset.model._meta.pk_fields
            parts = [_attribute_of_each(fetched, field.attname) for field in fields]
        else:
            parts = [columns.pop(name) for name in self._key_columns]
        return parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))

    def _finish_dates(self, columns: dict[str, Sequence[Any]]) -> frozenset[str]:
        """Finish the dates that were fetched as text. Return the columns that are then clean."""
        is_sqlite = connections[self.queryset.db].vendor == "sqlite"
        if is_sqlite:  # Its own text functions are slower.
            for name in self._cleaned:
                columns[name] = _sqlite_times(columns[name])
        return frozenset(
            name for name in self._cleaned if are_clean(columns[name], may_be_any_text=is_sqlite)
        )

    def _add_in_languages(self, column: str, expression: Any, languages: Sequence[str]) -> None:
        """Add a column, and one more for each language in which its name means another field."""
        resolved = self._add(column, expression)
        if not field_name(expression):
            return
        for language in languages:
            # django-modeltranslation points a field's name at the active language's column.
            with translation.override(language):
                if resolve(self._given, expression) != resolved:
                    self._add(in_language(column, language), expression)

    def _add(self, column: str, expression: Any) -> Any:
        """Annotate the queryset with a column. Return its expression, resolved."""
        expression = deepcopy(expression)  # Some managers rewrite expressions in place.
        template = _date_template(self.queryset.db) if column in self._dates else None
        if template:
            expression = _DateAsText(expression, template=template, output_field=TextField())
        self.queryset = self.queryset.annotate(**{alias_of(column): expression})
        self._columns.append(column)
        resolved: Any = self.queryset.query.annotations[alias_of(column)]
        if isinstance(resolved, _DateAsText):
            self._cleaned.add(column)
            return resolved.get_source_expressions()[0]
        if isinstance(resolved.output_field, FileField):
            self._storages[column] = resolved.output_field.storage
        return resolved


class _DateAsText(Func):
    """Have the database write a datetime column as text. Any other expression stays as it is."""

    def resolve_expression(self, *args: Any, **kwargs: Any) -> Any:
        resolved = super().resolve_expression(*args, **kwargs)
        [date] = resolved.get_source_expressions()
        parts = date.get_source_expressions() if type(date) is Coalesce else [date]
        is_plain = all(isinstance(p, Col) and type(p.output_field) is DateTimeField for p in parts)
        return resolved if is_plain else date


class ItemColumns:
    """Read the selected columns from the items of a list, or of a queryset that takes no more."""

    def __init__(self, selection: Selection, queryset: AnyQuerySet | None = None) -> None:
        self._expressions = selection.expressions
        names = None if queryset is None else value_names(queryset)
        self._names = names or []

    def batch(self, items: Sequence[Any]) -> Batch:
        columns = {name: self._read(items, value) for name, value in self._expressions.items()}
        rows: list[Any] = [item.pk if isinstance(item, Model) else None for item in items]
        return Batch(rows, rows, items, columns)

    def _read(self, items: Sequence[Any], expression: Any) -> Sequence[Any]:
        name, first = field_name(expression) or "", items[0]
        if isinstance(first, Mapping) and name in first:
            return [item[name] for item in items]
        if name in self._names:
            position = self._names.index(name)
            return [item[position] if isinstance(item, tuple) else item for item in items]
        if isinstance(first, Model):
            return _read_from_instances(items, expression)
        if not hasattr(first, name):
            raise ImproperlyConfigured(
                f"{expression!r} cannot be read from these items, which have no primary key. "
                "Select it in values() or annotate(), and refer to it by name."
            )
        return [getattr(item, name) for item in items]


@dataclass(slots=True)
class StoredFile:
    """Hold a file field's value, without the model instance that a `FieldFile` needs."""

    storage: Storage
    name: str

    @property
    def url(self) -> str:
        return self.storage.url(self.name)


def alias_of(column: str) -> str:
    return f"sitemaps_{column}"


def in_language(column: str, language: str) -> str:
    return f"{column}_in_{language.replace('-', '_')}"


def _attribute_of_each(instances: Sequence[Any], name: str) -> Sequence[Any]:
    if isinstance(instances, OnDemand):
        return instances.column(name)
    return list(map(attrgetter(name), instances))


def _fetch_visible(queryset: AnyQuerySet, expression: Any, keys: Sequence[Any]) -> list[Any]:
    field = resolve(queryset, expression).output_field
    return [_as_stored(field, values) for values in fetch_visible(queryset, keys, expression)]


def _read_from_instances(items: Sequence[Model], expression: Any) -> list[Any]:
    name = field_name(expression) or ""
    if all(name in vars(item) for item in items):
        return [getattr(item, name) for item in items]
    if leads_to_many(type(items[0]), expression):
        return read_visible(items, expression)
    return _fetch_by_key(items, expression)


def _fetch_by_key(items: Sequence[Model], expression: Any) -> list[Any]:
    """Fetch an expression's values in one query, for instances that came without them."""
    model, keys = type(items[0]), [item.pk for item in items]
    names = key_names(model)
    queryset = model._base_manager.using(items[0]._state.db).filter(among(names, keys))
    pairs = queryset.annotate(sitemaps_value=deepcopy(only_visible(queryset, expression)))
    found = {as_key(key): value for *key, value in pairs.values_list(*names, "sitemaps_value")}
    return _as_stored(resolve(queryset, expression).output_field, map(found.get, keys))


def _as_stored(field: Any, values: Iterable[Any]) -> list[Any]:
    if not isinstance(field, FileField):
        return list(values)
    return [StoredFile(field.storage, name) if name else None for name in values]


def _sqlite_times(texts: Sequence[str | None]) -> list[str | None]:
    """Turn SQLite's datetimes into W3C form. Django writes UTC, but other tools write anything."""
    given = list(filter(None, texts))
    joined, count = "".join(given), len(texts)
    is_utc = joined.count("-") == 2 * len(given) and "+" not in joined and "Z" not in joined
    all_have_microseconds = len(joined) == 26 * count and joined[19::26] == "." * count
    if is_utc and all_have_microseconds and joined.isascii():
        return _without_microseconds(joined, count)
    if is_utc and set(map(len, given)) <= {19, 26}:
        return [at and f"{at[:10]}T{at[11:19]}+00:00" for at in texts]
    return [at and _sqlite_time(at) for at in texts]


def _without_microseconds(joined: str, count: int) -> list[str | None]:
    """Turn each "2024-01-08 10:00:00.123456" in the text into "2024-01-08T10:00:00+00:00".

    Each character is overwritten in every row at once, and the last becomes a separator.
    """
    lines = bytearray(joined, "ascii")
    lines[10::26] = b"T" * count
    for at, character in enumerate("+00:00\0", 19):
        lines[at::26] = character.encode() * count
    return list(lines.decode().split("\0", count)[:-1])


def _sqlite_time(text: str) -> str:
    with suppress(ValueError):  # Cleaning the value reports it.
        if moment := parse_datetime(text):
            return clean_date(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    return text


def _date_template(database: str) -> str | None:
    connection = connections[database]
    is_utc = settings.USE_TZ and connection.timezone_name == "UTC"
    return _DATE_AS_TEXT.get(connection.vendor) if is_utc else None


def _restorer(queryset: AnyQuerySet, names: list[str] | None) -> Callable[[Any], Any] | None:
    """Return a function that turns a dict back into the row that `values_list()` would give.

    Such rows are fetched as dicts, so that they can hold more columns.
    """
    kind: Any = queryset._iterable_class
    if names is None or not issubclass(kind, ValuesListIterable | FlatValuesListIterable):
        return None
    if issubclass(kind, FlatValuesListIterable):
        return itemgetter(names[0])
    make: Any = tuple
    if issubclass(kind, NamedValuesListIterable):
        make = namedtuple("Row", names)._make  # type: ignore[misc,attr-defined,unused-ignore]
    return lambda row: make([row[name] for name in names])
