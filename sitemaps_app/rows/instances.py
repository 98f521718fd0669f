"""Make model instances for a source's methods, fetching only what the methods turn out to read.

An instance starts with its primary key. The first time that a method reads another column, or a
column of a related row, that column is fetched for the batch, and later batches select it from the
start, as does the file's next build. The file then depends only on those columns, so updating a
counter does not rebuild it.

With `only()`, a method that reads `self.__dict__` would silently miss the deferred columns. Here
the `__dict__` itself fetches them.
"""

from __future__ import annotations

import weakref
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from django.db.models import Model, QuerySet, prefetch_related_objects
from django.db.models.constants import LOOKUP_SEP

from ..private_api import ModelState
from .batch import FIRST_BATCH_OF_INSTANCES, UNREADABLE, BatchSizer, OnDemand, bytes_of
from .orm import (
    among,
    fetch_own_rows,
    is_exact,
    is_plain_relation,
    is_stored_as_fetched,
    own_rows_of,
    setting_to,
    why_not_joinable,
    why_not_plain_rows,
)

if TYPE_CHECKING:
    from .orm import AnyQuerySet

MAX_DEPTH = 10  # Of foreign keys followed from one row.
_MAX_TABLES = 20  # MySQL joins at most 61 and SQLite 64, and items() may need some of them.


def can_load_lazily(queryset: Any) -> bool:
    """Return True if instances made from columns would equal those that the queryset makes."""
    if why_not_plain_rows(queryset) or not _has_plain_fields(queryset.model):
        return False
    query = queryset.query
    # Django 6.1 lets a queryset choose how its instances fetch what they lack.
    modes = {getattr(each, "_fetch_mode", None) for each in (queryset, QuerySet[Any]())}
    if query.extra_select or queryset._known_related_objects or len(modes) > 1:
        return False
    if any(hasattr(queryset.model, name) for name in query.annotation_select):
        return False
    return not query.select_related or _can_select_related(queryset)


def _can_select_related(queryset: Any) -> bool:
    """Return True if the rows that `select_related()` names can be made lazily too."""
    joined = queryset.query.select_related
    prefetched = {
        getattr(lookup, "prefetch_through", lookup).partition(LOOKUP_SEP)[0]
        for lookup in queryset._prefetch_related_lookups
    }
    return (
        isinstance(joined, dict)
        and not queryset.query.deferred_loading[0]
        and prefetched.isdisjoint(joined)
        and _can_join_all(queryset.model, joined)
    )


class LazyRows:
    """Give a queryset's rows as instances that fetch their columns when those are first read."""

    def __init__(self, queryset: AnyQuerySet, *, shared: bool) -> None:
        """The queryset must pass `can_load_lazily()`.

        `shared` says that several methods get each instance, so one may rely on what another sets.
        """
        self.paths: list[str] = []  # What has been read so far, as for values_list().
        self._are_shared = shared
        wanted = queryset.query.get_select_mask()
        fields = queryset.model._meta.concrete_fields
        fields = tuple(field for field in fields if not wanted or field in wanted)
        self._table = _Table(queryset.model, "", fields, queryset.query.select_related or {}, [])

    def fetch(self, queryset: Any, expected: Sequence[str] = ()) -> Sequence[Model]:
        """Run a query for some of the rows. Select also the `expected` paths, not yet read."""
        table, annotations = self._table, list(queryset.query.annotation_select)
        known = [*table.key_paths, *annotations, *self.paths]
        paths = [*known, *(path for path in expected if path not in known)]
        rows = fetch_own_rows(queryset.prefetch_related(None).values_list(*paths))
        if not rows:
            return []
        columns: dict[str, Sequence[Any]] = dict(zip(paths, zip(*rows, strict=True), strict=True))
        fetched = _Fetched(table, queryset.db, columns, self.paths)
        attributes = [path for path in paths if path in table.paths or path in annotations]
        known_attributes = [name for name in attributes if name in known]

        def make(positions: Sequence[int]) -> Iterator[Model]:
            # The first rows must ask for an expected column, which shows that it is still read.
            first, done = bisect_left(positions, FIRST_BATCH_OF_INSTANCES), 0
            for instance in fetched.instances(known_attributes, positions[:first]):
                if set(expected).issubset(self.paths):
                    break
                done += 1
                yield instance
            yield from fetched.instances(attributes, positions[done:])

        instances = OnDemand(make, columns, range(len(rows)))
        if not self._are_shared and not queryset._prefetch_related_lookups:
            return instances
        kept = list(instances)
        prefetch_related_objects(kept, *queryset._prefetch_related_lookups)
        return kept

    def match(self, queryset: AnyQuerySet) -> bool | None:
        """Return whether the queryset's own instances hold just what their columns do.

        They may not, where a package has patched Django's querysets or models. Return None if
        there are no rows.
        """
        names = [*self._table.paths, *queryset.query.annotation_select]
        rows = [dict(zip(names, row, strict=True)) for row in queryset.values_list(*names)]
        if not rows:
            return None
        return [(type(item), {**vars(item), "_state": None}) for item in queryset] == [
            (queryset.model, {**row, "_state": None}) for row in rows
        ]


class _Table:
    """Describe the listed model, or one that its foreign keys lead to along `prefix`."""

    def __init__(
        self, model: type[Model], prefix: str, fields: Any, selected: Any, models: list[Any]
    ) -> None:
        """`selected` is a `select_related()` tree. One query's tables share the list `models`."""
        self.model, self._prefix, self.selected, self._models = model, prefix, selected, models
        models += [model, *model._meta.get_parent_list()]
        self.paths = {field.attname: prefix + field.attname for field in fields}
        self.key_names = [field.attname for field in model._meta.pk_fields]
        self.key_paths = [prefix + name for name in self.key_names]
        self.foreign_keys = {field.name: field for field in fields if field.is_relation}
        self._joined: dict[str, _Table | None] = {}

    def join(self, name: str) -> _Table | None:
        """Return the table that a foreign key leads to, or None if Django must fetch its rows."""
        if name not in self._joined:
            field = self.foreign_keys.get(name)
            self._joined[name] = None
            has_room = name in self.selected or len(self._models) < _MAX_TABLES
            if field and has_room and _can_join(field):
                model, prefix = field.related_model, f"{self._prefix}{name}{LOOKUP_SEP}"
                fields, selected = model._meta.concrete_fields, self.selected.get(name, {})
                self._joined[name] = _Table(model, prefix, fields, selected, self._models)
        return self._joined[name]

    def make(
        self, fetched: _Fetched, positions: Sequence[int], rows: Iterable[Any]
    ) -> Iterator[Model]:
        """Make instances as `Model.from_db()` would, each from pairs of attribute and value."""
        model, database = self.model, fetched.database
        for position, data in zip(positions, map(_LazyDict, rows), strict=True):
            instance = object.__new__(model)
            data["_state"] = state = ModelState()
            instance.__dict__ = data
            state.adding, state.db = False, database
            data.row = row = self, fetched, position
            if self.foreign_keys:
                state.fields_cache = related = _LazyRelations()
                related.row, related.owner = row, weakref.ref(instance)
            yield instance


class _Fetched:
    """Hold one batch's columns by path, and fetch those that its query did not select."""

    def __init__(
        self, table: _Table, database: str, columns: dict[str, Sequence[Any]], paths: list[str]
    ) -> None:
        """Each further column that is read is added to `paths`."""
        self.database, self.columns = database, columns
        self._table, self._paths = table, paths
        # For each further path, the values last fetched by position, and how many to fetch next.
        self._late: dict[str, tuple[dict[int, Any], BatchSizer]] = {}

    def instances(self, names: list[str], positions: Sequence[int]) -> Iterator[Model]:
        """Make the listed rows at these positions, holding the named columns from the start."""
        columns = [map(self.columns[name].__getitem__, positions) for name in names]
        pairs = map(zip, repeat(names), zip(*columns, strict=True))
        return self._table.make(self, positions, pairs)

    def value(self, table: _Table, name: str, position: int, data: _LazyDict) -> Any:
        """Return one column of the listed row at a position, or of a row that it leads to."""
        path = table.paths[name]
        if path not in self._paths and path not in self._table.key_paths:
            self._paths.append(path)
        if path in self.columns:
            return self.columns[path][position]
        found, sizer = self._late.setdefault(path, ({}, BatchSizer(FIRST_BATCH_OF_INSTANCES)))
        while position not in found:
            found.clear()  # The column may be too large to hold for the whole batch.
            try:
                found.update(self._fetch(table, path, position, sizer))
            except UNREADABLE as error:
                if sizer.failed(error):
                    raise ValueError(f"{name} cannot be read: {error}") from error
        key = {each: data[each] for each in table.key_names}
        row = found[position]
        if row and list(row[:-1]) == list(key.values()):
            return row[-1]
        # Since the batch was fetched, the row was deleted or its foreign key was changed.
        return QuerySet(table.model, using=self.database).values_list(name, flat=True).get(**key)

    def _fetch(self, table: _Table, path: str, position: int, sizer: BatchSizer) -> dict[int, Any]:
        """Fetch the table's key and one column, for the rows around a position."""
        model, names = self._table.model, self._table.key_paths
        start = position - position % sizer.size
        parts = [self.columns[name][start : start + sizer.size] for name in names]
        keys = list(zip(*parts, strict=True))
        rows: Any = QuerySet(model, using=self.database).order_by()
        rows = rows.filter(among(names, keys if len(names) > 1 else parts[0]))
        wanted = [*names, *table.key_paths, path]
        with setting_to(own_rows_of, model):  # Django 5.2.0's values_list() drops a repeated name.
            rows = [*map(itemgetter(*wanted), rows.values(*dict.fromkeys(wanted)))]
        if rows:
            sizer.fetched(rows)
        by_key = {row[: len(names)]: row[len(names) :] for row in rows}
        return dict(enumerate(map(by_key.get, keys), start))


def _after_loading(method: Any, *, every_column: bool) -> Callable[..., Any]:
    """Wrap a method of dict, so that the column it names, or every column, is loaded first."""

    def wrapper(self: _LazyDict, *args: Any) -> Any:
        columns = self.row[0].paths
        for name in columns if every_column else columns.keys() & args[:1]:
            self[name] = self[name]
        if every_column:  # Put them in Django's order, and not in that of their first reading.
            order = [*dict.fromkeys(["_state", *columns, *dict.keys(self)])]
            for name in order if order != [*dict.keys(self)] else ():
                self[name] = dict.pop(self, name)
        return method(self, *args)

    return wrapper


class _LazyDict(dict[str, Any]):
    """Serve as an instance's `__dict__`, and seem to hold all of its columns.

    Python reads an attribute that is loaded without calling any of this. For one that is not,
    Django's field descriptor asks `name in instance.__dict__`, and then for the item.
    """

    __slots__ = ("row",)
    row: tuple[_Table, _Fetched, int]

    def __contains__(self, name: object) -> bool:
        return name in self.row[0].paths or super().__contains__(name)

    def __missing__(self, name: str) -> Any:
        table, fetched, position = self.row
        value = fetched.value(table, name, position, self)  # KeyError unless it is a column.
        # Text may be large, and cannot be altered, so the instance need not keep it.
        if not isinstance(value, str | bytes):
            self[name] = value
        return value

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __sizeof__(self) -> int:
        """Count also the row's columns that the batch holds in its place."""
        _, fetched, position = self.row
        others = fetched.columns.keys() - dict.keys(self)
        values = [fetched.columns[path][position] for path in others]
        return super().__sizeof__() + bytes_of(values, set())

    def __reduce__(self) -> Any:
        return dict, (self.copy(),)


for _name in ("pop", "setdefault", "__delitem__"):
    setattr(_LazyDict, _name, _after_loading(getattr(dict, _name), every_column=False))
# Once `__iter__` is overridden, `copy()`, `dict()`, `|` and `**` go through `keys()` too.
for _name in (
    "__iter__",
    "__reversed__",
    "__len__",
    "__eq__",
    "__repr__",
    "keys",
    "values",
    "items",
):
    setattr(_LazyDict, _name, _after_loading(getattr(dict, _name), every_column=True))


class _LazyRelations(dict[str, Any]):
    """Serve as an instance's cache of related rows, and make each when it is first asked for.

    Every row gets related instances of its own, as a method may alter them.
    """

    __slots__ = ("owner", "row")
    row: tuple[_Table, _Fetched, int]
    owner: Callable[[], Any]

    def __contains__(self, name: Any) -> bool:
        if name in self.row[0].selected:  # Django would have cached it.
            with suppress(KeyError):
                self[name]
        return super().__contains__(name)

    def __missing__(self, name: str) -> Any:
        table, fetched, position = self.row
        joined, owner = table.join(name), self.owner()
        if joined is None or owner is None:
            raise KeyError(name)
        field = table.foreign_keys[name]
        key = getattr(owner, field.attname)
        # Leave a null to Django's descriptor, and also a key that the method itself has set.
        if key is None or key != fetched.value(table, field.attname, position, vars(owner)):
            raise KeyError(name)
        [related] = joined.make(fetched, [position], [{joined.key_names[0]: key}])
        self[name] = related
        if field.one_to_one:
            field.remote_field.set_cached_value(related, owner)
        return related

    def __reduce__(self) -> Any:
        return dict, (self.copy(),)


def _has_plain_fields(model: type[Model]) -> bool:
    return all(is_stored_as_fetched(field, model) for field in model._meta.concrete_fields)


def _can_join(field: Any) -> bool:
    """Return True if a foreign key's row can be made from the columns of a join."""
    return (
        is_plain_relation(field, field.model)
        and not field.remote_field.parent_link
        and field.target_field == field.related_model._meta.pk
        and is_exact(field)
        and not why_not_joinable(field)
        and _has_plain_fields(field.related_model)
    )


def _can_join_all(model: type[Model], joined: dict[str, Any]) -> bool:
    """Return True if each relation in a `select_related()` tree passes `_can_join()`."""
    fields: dict[str, Any] = {field.name: field for field in model._meta.concrete_fields}
    return all(
        name in fields
        and _can_join(fields[name])
        and _can_join_all(fields[name].related_model, rest)
        for name, rest in joined.items()
    )


def retry_deletion(method: Callable[[Any], Any], item: Any, error: AttributeError) -> Any:
    """Call a method again if it failed at `del item.column`. Raise any other error.

    Python deletes an attribute without asking `_LazyDict`, so the column has to be there first.
    """
    deleted: dict[str, tuple[_LazyDict, str]] = {}
    while True:
        known = len(deleted)
        deleted.update(_columns_named_by(error, item))
        if len(deleted) == known:
            raise error
        for data, name in deleted.values():
            data[name] = data[name]
        try:
            return method(item)
        except AttributeError as another:
            error = another


def _columns_named_by(
    error: AttributeError, item: Any, depth: int = 0
) -> Iterator[tuple[str, tuple[_LazyDict, str]]]:
    """Yield the path, `__dict__` and name of each lazy column that the error calls missing."""
    data = getattr(item, "__dict__", None)
    if not isinstance(data, _LazyDict) or depth > MAX_DEPTH:
        return
    for name, path in data.row[0].paths.items():
        if str(error) == f"{type(item).__name__!r} object has no attribute {name!r}":
            yield path, (data, name)
    for related in item._state.fields_cache.values():
        yield from _columns_named_by(error, related, depth + 1)


def is_lazy(instance: Model) -> bool:
    return isinstance(vars(instance), _LazyDict)
