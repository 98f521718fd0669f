"""Read a source's rows a key range at a time. Rows with no usable key are numbered instead."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db import connections
from django.db.models import Case, Count, F, Manager, Max, QuerySet, Value, When
from django.utils.functional import Promise

from .batch import BATCH_SIZE, FIRST_BATCH_OF_INSTANCES, UNREADABLE, Batch, BatchSizer, Selection
from .columns import AnnotatedColumns, ItemColumns, alias_of
from .instances import LazyRows, can_load_lazily
from .memory import Memory
from .orm import (
    as_key,
    can_annotate,
    can_narrow,
    fetch_own_rows,
    has_joins,
    in_order,
    in_unique_order,
    key_names,
    key_space,
    own_rows_of,
    read_listener,
    setting_to,
    value_names,
)
from .ranges import KeyRange

if TYPE_CHECKING:
    from .orm import AnyQuerySet


def open_rows(items: Any, selection: Selection) -> RowReader:
    """Return the right reader for whatever a source's `items()` gave."""
    if isinstance(items, RowReader):
        return items
    if isinstance(items, Manager | QuerySet):
        queryset = items.all()
        # A router may pick another replica for each query; one file should come from one.
        queryset = queryset.using(queryset.db)
        if space := key_space(queryset):
            return KeyRangeReader(queryset, selection, space)
        return OffsetReader(in_unique_order(queryset), selection)
    if items is None or isinstance(items, str | bytes):
        raise TypeError(f"items() gave a {type(items).__name__}; return a list or a queryset.")
    # A set's order differs from one process to the next.
    return ListReader(
        sorted(items, key=str) if isinstance(items, set | frozenset) else list(items), selection
    )


class RowReader(ABC):
    """Define how builds and plans find and read a source's rows."""

    space: KeyRange  # Every key that a row could have.
    queryset: AnyQuerySet | None = None
    # Called with the key, primary key and error of each row that is skipped as unreadable.
    on_unreadable: Callable[[int, Any, Exception], None] = staticmethod(lambda *_: None)
    # For news: returns when the next row with a future date is published.
    next_due: Callable[[], datetime | None] = staticmethod(lambda: None)
    # Whether finding one key range's latest date may scan the whole table.
    scans_for_dates = False
    # Consecutive key ranges whose latest dates will be asked for, so that one scan finds them all.
    dated_together: Sequence[KeyRange] = ()

    @abstractmethod
    def key_from(self, start: int, skip: int = 0) -> int | None:
        """Return the first key at or after `start`, after skipping `skip` rows."""

    @abstractmethod
    def last_key(self, key_range: KeyRange) -> int | None: ...

    @abstractmethod
    def batches(self, key_range: KeyRange, size: int | None = None) -> Iterator[Batch]:
        """Yield a key range's rows in order. `size` limits the first batch."""

    def has(self, key_range: KeyRange) -> bool:
        return key_range.uuid == self.space.uuid and self.last_key(key_range) is not None

    def has_at_most(self, count: int) -> bool:
        return self.key_from(self.space.low, skip=count) is None

    def where(self, **lookups: Any) -> Batch | None:
        """Return the rows that pass a filter, or None unless one query can find them."""
        return None

    def matching(self, column: str, values: Collection[Any]) -> Batch | None:
        return self.where(**{f"{alias_of(column)}__in": values})

    def latest_first(self, expression: Any, size: int, most: int) -> Iterator[Batch] | None:
        """Return up to `most` dated rows, latest first, or None if the database cannot sort."""
        return None

    def _clip(self, key_range: KeyRange) -> KeyRange:
        return KeyRange(
            max(key_range.low, self.space.low), min(key_range.high, self.space.high), key_range.uuid
        )


class QuerySetReader(RowReader):
    """Read a queryset's rows. Subclasses say how a key range becomes a query."""

    queryset: AnyQuerySet

    def __init__(self, queryset: AnyQuerySet, selection: Selection) -> None:
        self.queryset, self._selection = queryset, selection
        self._first_size = FIRST_BATCH_OF_INSTANCES if selection.items else BATCH_SIZE
        self._reader: AnnotatedColumns | ItemColumns
        self._lazy: LazyRows | None = None
        self.memories: dict[KeyRange, Memory] = {}  # For `batches()` to use and to update.
        self._scanned: list[tuple[Any, dict[KeyRange, tuple[Any, int]]]] = []  # By expression.
        if can_annotate(queryset):
            self._reader = AnnotatedColumns(queryset, selection)
            self._selected = self._reader.queryset
            if selection.items and not selection.whole_rows and can_load_lazily(self._selected):
                self._lazy = LazyRows(self._selected, shared=selection.shares_items)
        else:
            self._reader = ItemColumns(selection, queryset)
            self._selected = queryset

    @abstractmethod
    def _within(self, queryset: AnyQuerySet, key_range: KeyRange) -> AnyQuerySet: ...

    @abstractmethod
    def _keyed(self, batch: Batch, key_range: KeyRange) -> Batch:
        """Set the keys of a batch that holds a key range's first rows."""

    def batches(self, key_range: KeyRange, size: int | None = None) -> Iterator[Batch]:
        memory = Memory() if size else self.memories.get(key_range, Memory())
        sizer = BatchSizer(size or memory.batch_size or self._first_size)
        seen: set[Any] = set()
        paths = self._lazy.paths if self._lazy else []
        expected, rows_read = memory.paths, 0
        while key_range.size > 0:
            measured = {*paths, *expected}
            try:
                fetched = self._fetch_first(sizer.size, key_range, expected)
            except UNREADABLE as error:
                if sizer.failed(error):
                    key_range = self._skip_first(key_range, error)
                continue
            if not fetched:
                break
            is_last = len(fetched) < sizer.size
            expected = ()
            rows_read += len(fetched)
            sizer.fetched(fetched)
            batch = self._keyed(self._reader.batch(fetched), key_range)
            key_range = key_range._replace(low=batch.keys[-1] + 1)
            batch = self._without_repeats(batch, seen)
            if batch:
                yield batch
            del fetched, batch  # Or two batches would be in memory at once.
            if self._lazy and not paths:
                self._depend_on_whole_rows()
            if not measured.issuperset(paths):  # The rows have gained a column of unknown size.
                sizer.size = min(sizer.size, self._first_size)
            if is_last:
                break
        # Nothing is known of the size of any further rows.
        memory.batch_size = min(sizer.size, rows_read + self._first_size)
        memory.paths = tuple(paths)

    def _fetch_first(
        self, count: int, key_range: KeyRange, expected: Sequence[str]
    ) -> Sequence[Any]:
        return self._fetch(self._within(self._selected, key_range)[:count], expected)

    def _fetch(self, rows: AnyQuerySet, expected: Sequence[str] = ()) -> Sequence[Any]:
        """Run a query for rows. `expected` names the columns that methods are likely to read."""
        return self._lazy.fetch(rows, expected) if self._lazy else fetch_own_rows(rows)

    def _depend_on_whole_rows(self) -> None:
        """A method that reads only the key may keep its result in a cache, which a save clears."""
        if listener := read_listener.get():
            rows: Any = QuerySet(self.queryset.model).order_by()
            with setting_to(own_rows_of, rows.model):
                listener(rows.query.get_compiler(self.queryset.db).as_sql()[0])

    def _without_repeats(self, batch: Batch, seen: set[Any]) -> Batch:
        """Drop the rows that a join repeats. Read by position, they may span two batches."""
        return batch.without_repeats(seen)

    def _key_columns(self) -> AnyQuerySet:
        names = key_names(self.queryset.model)
        return self.queryset.prefetch_related(None).values_list(*names)

    def _skip_first(self, key_range: KeyRange, error: Exception) -> KeyRange:
        pks = fetch_own_rows(self._within(self._key_columns(), key_range)[:1])
        if not pks:
            raise error
        pk = as_key(pks[0])
        [key] = self._keyed(Batch([pk], [pk], [None], {}), key_range).keys
        self.on_unreadable(key, pk, error)
        return key_range._replace(low=key + 1)

    def sample(self, key_range: KeyRange, selection: Selection, size: int) -> Batch | None:
        """Read a key range's first rows with another selection, which must be annotatable."""
        reader = AnnotatedColumns(self.queryset.prefetch_related(None), selection)
        with suppress(*UNREADABLE):
            fetched = list(self._within(reader.queryset, key_range)[:size])
            if fetched:
                return reader.batch(fetched)
        return None

    def lazy_rows_match(self, key_range: KeyRange, size: int) -> bool | None:
        """Return whether a key range's first rows, made lazily, would equal Django's.

        Return None if there are no rows to tell by.
        """
        if self._lazy is None:
            return True
        rows = self._within(self.queryset.prefetch_related(None), key_range)[:size]
        with suppress(*UNREADABLE):
            return self._lazy.match(rows)
        return None

    def newest(self, key_range: KeyRange, expression: Any) -> tuple[Any, int]:
        """Return the expression's greatest value in a key range, and the range's number of rows."""
        dated = self.queryset.annotate(sitemaps_date=deepcopy(expression))
        if len(self.dated_together) > 1 and key_range in self.dated_together:
            found = self._scan_once(dated, expression)
            if key_range in found:
                return found[key_range]
        with setting_to(own_rows_of, dated.model):
            totals = self._within(dated, key_range).aggregate(**_totals())
        return totals["sitemaps_newest"], totals["sitemaps_count"]

    def _scan_once(self, dated: AnyQuerySet, expression: Any) -> dict[KeyRange, tuple[Any, int]]:
        key = self.dated_together, expression
        for earlier, found in self._scanned:
            if earlier == key:
                return found
        found = self._scan(dated, self.dated_together)
        self._scanned.append((key, found))
        return found

    def _scan(self, dated: AnyQuerySet, run: Sequence[KeyRange]) -> dict[KeyRange, tuple[Any, int]]:
        """Date consecutive key ranges with one grouped query, where the queryset allows that."""
        if dated.query.group_by is not None or not can_narrow(dated):
            return {}
        ends = [self._last_pk(key_range.high) for key_range in run]
        before = self._last_pk(run[0].low - 1)
        if None in ends:  # Rows have been deleted since they were counted.
            return {}
        rows = dated.filter(pk__lte=ends[-1]).prefetch_related(None).order_by()
        rows = rows if before is None else rows.filter(pk__gt=before)
        grouped = rows.values(sitemaps_range=_range_number(ends)).annotate(**_totals())
        with suppress(*UNREADABLE):  # One odd date spoils this, but not each range's own query.
            found = fetch_own_rows(grouped.values_list("sitemaps_range", *_totals()))
            return {run[number]: (newest, count) for number, newest, count in found}
        return {}

    @abstractmethod
    def _last_pk(self, key: int) -> Any:
        """Return the primary key that is the upper bound of the keys up to `key`, or None."""

    def where(self, **lookups: Any) -> Batch | None:
        if not can_narrow(self.queryset):
            return None
        try:
            found = self._fetch(self._selected.filter(**lookups))
        except UNREADABLE:
            return None
        return self._reader.batch(found).without_repeats(set()) if found else Batch((), (), (), {})

    def latest_first(self, expression: Any, size: int, most: int) -> Iterator[Batch] | None:
        if not can_narrow(self.queryset):
            return None
        dated = self.queryset.alias(sitemaps_date=deepcopy(expression))
        last_first = key_names(dated.model, "-")
        dated = dated.filter(sitemaps_date__isnull=False).order_by("-sitemaps_date", *last_first)
        rows = OffsetReader(dated, self._selection, most)
        rows.on_unreadable = self.on_unreadable
        return rows.batches(rows.space, size)


class KeyRangeReader(QuerySetReader):
    """Read rows with integer or UUID keys. Every query is a range on the primary key."""

    def __init__(self, queryset: AnyQuerySet, selection: Selection, space: KeyRange) -> None:
        super().__init__(in_order(queryset, "pk"), selection)
        self.space = space
        self.scans_for_dates = space.uuid and _scans_for_random_keys(queryset)
        self._all_keys: list[int] | None = None  # Known for a small table, which saves queries.
        self.is_read_ahead = False
        self._rows_ahead: Sequence[Any] = []

    @cached_property
    def _keys(self) -> AnyQuerySet:
        keys = self.queryset.prefetch_related(None).values_list("pk", flat=True)
        return keys.distinct() if has_joins(self.queryset) else keys

    def has_at_most(self, count: int) -> bool:
        if self._all_keys is None:
            keys = fetch_own_rows(self._keys[: count + 1])
            if len(keys) > count:
                return False
            self._all_keys = sorted(map(int, keys))
        return len(self._all_keys) <= count

    def read_ahead(self, memory: Memory) -> None:
        """Fetch all rows now, if they still fit in one batch, so that their keys need no query."""
        size = memory.batch_size or self._first_size
        with suppress(*UNREADABLE):
            fetched = self._fetch(self._selected[:size], memory.paths)
            if 0 < len(fetched) < size:
                self._all_keys = sorted(set(map(int, self._reader.batch(fetched).pks)))
                self._rows_ahead, self.is_read_ahead = fetched, True

    def _fetch_first(
        self, count: int, key_range: KeyRange, expected: Sequence[str]
    ) -> Sequence[Any]:
        ahead, keys = self._rows_ahead, self._all_keys or []
        if 0 < len(ahead) < count and key_range.low <= keys[0] and keys[-1] <= key_range.high:
            self._rows_ahead = []
            return ahead
        return super()._fetch_first(count, key_range, expected)

    def key_from(self, start: int, skip: int = 0) -> int | None:
        if self._all_keys is not None:
            position = bisect_left(self._all_keys, start) + skip
            return self._all_keys[position] if position < len(self._all_keys) else None
        found = self._within(self._keys, KeyRange(start, self.space.high))[skip : skip + 1]
        return next(map(int, fetch_own_rows(found)), None)

    def last_key(self, key_range: KeyRange) -> int | None:
        if self._all_keys is not None:
            end = bisect_right(self._all_keys, key_range.high)
            return (
                self._all_keys[end - 1]
                if end and self._all_keys[end - 1] >= key_range.low
                else None
            )
        found = self._within(self._keys, key_range).reverse()[:1]
        return next(map(int, fetch_own_rows(found)), None)

    def _last_pk(self, key: int) -> Any:
        return UUID(int=key) if key >= 0 else None  # Only UUIDs are dated together.

    def _without_repeats(self, batch: Batch, seen: set[Any]) -> Batch:
        return batch if len(set(batch.pks)) == len(batch) else batch.without_repeats(set())

    def _keyed(self, batch: Batch, key_range: KeyRange) -> Batch:
        if self.space.uuid:
            batch.keys = [key.int for key in batch.pks]
        return batch

    def _within(self, queryset: AnyQuerySet, key_range: KeyRange) -> AnyQuerySet:
        low, high, _ = self._clip(key_range)
        return queryset.filter(**self.lookups(key_range)) if low <= high else queryset.none()

    def lookups(self, key_range: KeyRange) -> dict[str, Any]:
        low, high, _ = self._clip(key_range)
        ends = (UUID(int=low), UUID(int=high)) if self.space.uuid else (low, high)
        return {"pk__gte": ends[0], "pk__lte": ends[1]}


class PositionReader(RowReader):
    """Read rows with no usable key by their positions: the first is 1, the second 2."""

    space = KeyRange(1, 2**63 - 1)

    @property
    @abstractmethod
    def count(self) -> int: ...

    def key_from(self, start: int, skip: int = 0) -> int | None:
        position = max(start, 1) + skip
        return position if position <= self.count else None

    def last_key(self, key_range: KeyRange) -> int | None:
        low, high, _ = self._clip(key_range)
        return high if low <= high else None

    def _clip(self, key_range: KeyRange) -> KeyRange:
        return KeyRange(max(key_range.low, 1), min(key_range.high, self.count))

    @staticmethod
    def _numbered(batch: Batch, first: int) -> Batch:
        batch.keys = range(first, first + len(batch))
        if None in batch.pks:
            batch.pks = list(map(_row_name, batch.pks, batch.items, batch.keys))
        return batch


class OffsetReader(PositionReader, QuerySetReader):
    """Read a queryset by position. Its order must be unique."""

    def __init__(
        self, queryset: AnyQuerySet, selection: Selection, most: int | None = None
    ) -> None:
        """With `most`, read only that many rows from the start, and never count them."""
        self._most = most
        key = tuple(key_names(queryset.model))
        self._by_key = can_narrow(queryset) and queryset.query.order_by == key
        if most is None and can_narrow(queryset) and has_joins(queryset):
            # A repeated row could otherwise fall on both sides of a section's end.
            if value_names(queryset) is not None:
                queryset = queryset.annotate(**{f"sitemaps_row_{name}": F(name) for name in key})
            queryset = queryset.distinct()
        super().__init__(queryset, selection)
        self.scans_for_dates = self._by_key and len(key) == 1 and _scans_for_random_keys(queryset)
        self._pks: dict[int, Any] = {}  # At the positions where a read has ended or begun.

    @cached_property
    def count(self) -> int:
        with setting_to(own_rows_of, self.queryset.model):
            return self._most or self.queryset.count()

    def _keyed(self, batch: Batch, key_range: KeyRange) -> Batch:
        batch = self._numbered(batch, max(key_range.low, 1))
        self._pks[batch.keys[-1]] = batch.pks[-1]
        return batch

    def _within(self, queryset: AnyQuerySet, key_range: KeyRange) -> AnyQuerySet:
        low, high, _ = self._clip(key_range)
        if low > high:
            return queryset.none()
        before = self._pk_at(low - 1) if self._by_key else None
        if before is not None:
            return queryset.filter(pk__gt=before)[: high - low + 1]
        return queryset[low - 1 : high]

    def _last_pk(self, key: int) -> Any:
        return self._pk_at(min(key, self.count))

    def _pk_at(self, position: int) -> Any:
        """Return the primary key at a position.

        Count from the nearest known one, so that reading every section skips each row only once.
        """
        if position and position not in self._pks:
            known = max((each for each in self._pks if each < position), default=0)
            pks = self._key_columns()
            pks = pks.filter(pk__gt=self._pks[known]) if known else pks
            for pk in fetch_own_rows(pks[position - known - 1 : position - known]):
                self._pks[position] = as_key(pk)
        return self._pks.get(position)


class ListReader(PositionReader):
    """Read a list by position."""

    def __init__(self, items: Sequence[Any], selection: Selection) -> None:
        self.items = items
        self._reader = ItemColumns(selection)

    @property
    def count(self) -> int:
        return len(self.items)

    def batches(self, key_range: KeyRange, size: int | None = None) -> Iterator[Batch]:
        low, high, _ = self._clip(key_range)
        size = size or BATCH_SIZE
        for first in range(low, high + 1, size):
            items = self.items[first - 1 : min(first - 1 + size, high)]
            yield self._numbered(self._reader.batch(items), first)


def _row_name(pk: Any, item: Any, position: int) -> Any:
    if pk is not None:
        return pk
    return item if isinstance(item, str | Promise) else position


def _scans_for_random_keys(queryset: AnyQuerySet) -> bool:
    """Return True if the database may scan the table for a range of UUID or text keys.

    PostgreSQL does, as such rows lie all over it, unless an index has the key and the date. A
    distinct queryset cannot be grouped instead.
    """
    meta = queryset.model._meta.concrete_model._meta
    indexes = ([*index.fields, *index.include] for index in meta.indexes)
    has_index = any(len(names) > 1 and names[0] == meta.pk.name for names in indexes)
    is_postgresql = connections[queryset.db].vendor == "postgresql"
    return is_postgresql and not has_index and not queryset.query.distinct


def _totals() -> dict[str, Any]:
    return {"sitemaps_newest": Max("sitemaps_date"), "sitemaps_count": Count("*")}


def _range_number(ends: Sequence[Any], first: int = 0) -> Any:
    """Return a binary search, in SQL, for the position of the first end at or after a row's key."""
    if len(ends) == 1:
        return Value(first)
    half = len(ends) // 2
    lower = When(pk__lte=ends[half - 1], then=_range_number(ends[:half], first))
    return Case(lower, default=_range_number(ends[half:], first + half))
