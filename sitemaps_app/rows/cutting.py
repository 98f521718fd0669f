"""A source's rows, addressed by key or by position."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db.models import Count, F, Manager, Max, QuerySet
from django.utils.functional import Promise

from . import querysets
from .batch import Batch, Selection
from .blocks import Span
from .columns import Annotated, Loaded, alias_of
from .pacing import BATCH_SIZE, FIRST_INSTANCES, UNREADABLE, Pace
from .statements import own_rows_of, setting_to

if TYPE_CHECKING:
    from .querysets import AnyQuerySet


class Rows(ABC):
    space: Span  # Every key that a row could have.
    queryset: AnyQuerySet | None = None
    # Hears of each row that is passed over as it cannot be read: its key, primary key and error.
    on_unreadable: Callable[[int, Any, Exception], None] = staticmethod(lambda *_: None)
    # For news: when the next row that is not among these yet will be.
    next_due: Callable[[], datetime | None] = staticmethod(lambda: None)

    @abstractmethod
    def key_from(self, start: int, skip: int = 0) -> int | None:
        """The first key at or after `start`, passing over `skip` rows."""

    @abstractmethod
    def last_key(self, span: Span) -> int | None: ...

    @abstractmethod
    def batches(self, span: Span, size: int | None = None) -> Iterator[Batch]:
        """`size` is the most rows that the first batch should have."""

    def has(self, span: Span) -> bool:
        return span.uuid == self.space.uuid and self.last_key(span) is not None

    def where(self, **lookups: Any) -> Batch | None:
        """The rows that pass a filter; None unless one query can find them."""
        return None

    def matching(self, column: str, values: Collection[Any]) -> Batch | None:
        return self.where(**{f"{alias_of(column)}__in": values})

    def latest_first(self, expression: Any, size: int, most: int) -> Iterator[Batch] | None:
        """Up to `most` rows that have a date; None unless the database can order them by it."""
        return None

    def _clip(self, span: Span) -> Span:
        return Span(max(span.low, self.space.low), min(span.high, self.space.high), span.uuid)


class QueryRows(Rows):
    queryset: AnyQuerySet

    def __init__(self, queryset: AnyQuerySet, selection: Selection) -> None:
        self.queryset, self._selection = queryset, selection
        self._first_size = FIRST_INSTANCES if selection.items else BATCH_SIZE
        self._reader: Annotated | Loaded
        if querysets.can_annotate(queryset):
            self._reader = Annotated(queryset, selection)
            self._selected = self._reader.queryset
        else:
            self._reader = Loaded(selection, queryset)
            self._selected = queryset

    @abstractmethod
    def _within(self, queryset: AnyQuerySet, span: Span) -> AnyQuerySet: ...

    @abstractmethod
    def _keyed(self, batch: Batch, span: Span) -> Batch:
        """Give the span's first rows their keys."""

    def batches(self, span: Span, size: int | None = None) -> Iterator[Batch]:
        pace, seen = Pace(size or self._first_size), set[Any]()
        while span.size > 0:
            try:
                fetched = _fetch(self._within(self._selected, span)[: pace.size])
            except UNREADABLE as error:
                if pace.failed(error):
                    span = self._pass_over_first(span, error)
                continue
            if not fetched:
                return
            is_last = len(fetched) < pace.size
            pace.fetched(fetched)
            batch = self._keyed(self._reader.batch(fetched), span)
            span = span._replace(low=batch.keys[-1] + 1)
            # Only by position can a row that a join repeats come in two batches.
            if batch := batch.without_repeats(seen if isinstance(self, Positioned) else set()):
                yield batch
            if is_last:
                return
            del fetched, batch  # Or two batches would be in memory at once.

    def _key_columns(self) -> AnyQuerySet:
        names = querysets.key_names(self.queryset.model)
        return self.queryset.prefetch_related(None).values_list(*names)

    def _pass_over_first(self, span: Span, error: Exception) -> Span:
        pks = _fetch(self._within(self._key_columns(), span)[:1])
        if not pks:
            raise error
        pk = querysets.as_key(pks[0])
        [key] = self._keyed(Batch([pk], [pk], [None], {}), span).keys
        self.on_unreadable(key, pk, error)
        return span._replace(low=key + 1)

    def sample(self, span: Span, selection: Selection, size: int) -> Batch | None:
        """The span's first rows, read with another selection. The queryset must take a column."""
        reader = Annotated(self.queryset.prefetch_related(None), selection)
        with suppress(*UNREADABLE):
            if fetched := list(self._within(reader.queryset, span)[:size]):
                return reader.batch(fetched)
        return None

    def newest(self, span: Span, expression: Any) -> tuple[Any, int]:
        """Return the expression's greatest value and the number of rows, from one aggregate."""
        dated = self._within(self.queryset.annotate(sitemaps_date=deepcopy(expression)), span)
        with setting_to(own_rows_of, dated.model):
            found = dated.aggregate(newest=Max("sitemaps_date"), sitemaps_count=Count("*"))
        return found["newest"], found["sitemaps_count"]

    def where(self, **lookups: Any) -> Batch | None:
        if not querysets.can_narrow(self.queryset):
            return None
        try:
            found = _fetch(self._selected.filter(**lookups))
        except UNREADABLE:
            return None
        return self._reader.batch(found).without_repeats(set()) if found else Batch((), (), (), {})

    def latest_first(self, expression: Any, size: int, most: int) -> Iterator[Batch] | None:
        if not querysets.can_narrow(self.queryset):
            return None
        dated = self.queryset.alias(sitemaps_date=deepcopy(expression))
        last_first = querysets.key_names(dated.model, "-")
        dated = dated.filter(sitemaps_date__isnull=False).order_by("-sitemaps_date", *last_first)
        rows = OffsetRows(dated, self._selection, most)
        rows.on_unreadable = self.on_unreadable
        return rows.batches(rows.space, size)


class KeyedRows(QueryRows):
    """Rows with integer or UUID keys. Every query is a range on the primary key."""

    def __init__(self, queryset: AnyQuerySet, selection: Selection, space: Span) -> None:
        super().__init__(querysets.in_order(queryset, "pk"), selection)
        self.space = space
        keys = self.queryset.prefetch_related(None).values_list("pk", flat=True)
        self._keys = keys.distinct() if querysets.has_joins(queryset) else keys

    def key_from(self, start: int, skip: int = 0) -> int | None:
        found = self._within(self._keys, Span(start, self.space.high))[skip : skip + 1]
        return next(map(int, _fetch(found)), None)

    def last_key(self, span: Span) -> int | None:
        return next(map(int, _fetch(self._within(self._keys, span).reverse()[:1])), None)

    def _keyed(self, batch: Batch, span: Span) -> Batch:
        if self.space.uuid:
            batch.keys = [key.int for key in batch.pks]
        return batch

    def _within(self, queryset: AnyQuerySet, span: Span) -> AnyQuerySet:
        low, high, _ = self._clip(span)
        return queryset.filter(**self.lookups(span)) if low <= high else queryset.none()

    def lookups(self, span: Span) -> dict[str, Any]:
        low, high, _ = self._clip(span)
        ends = (UUID(int=low), UUID(int=high)) if self.space.uuid else (low, high)
        return {"pk__gte": ends[0], "pk__lte": ends[1]}


class Positioned(Rows):
    """Rows with no usable key: the first is 1, the second 2."""

    space = Span(1, 2**63 - 1)

    @property
    @abstractmethod
    def count(self) -> int: ...

    def key_from(self, start: int, skip: int = 0) -> int | None:
        position = max(start, 1) + skip
        return position if position <= self.count else None

    def last_key(self, span: Span) -> int | None:
        low, high, _ = self._clip(span)
        return high if low <= high else None

    def _clip(self, span: Span) -> Span:
        return Span(max(span.low, 1), min(span.high, self.count))

    @staticmethod
    def _numbered(batch: Batch, first: int) -> Batch:
        batch.keys = range(first, first + len(batch))
        batch.pks = [
            row if row is not None else item if isinstance(item, str | Promise) else position
            for position, row, item in zip(batch.keys, batch.pks, batch.items, strict=True)
        ]
        return batch


class OffsetRows(Positioned, QueryRows):
    """A queryset in a unique order."""

    def __init__(
        self, queryset: AnyQuerySet, selection: Selection, most: int | None = None
    ) -> None:
        """With `most`, it is only read from the start, so its rows need not be counted."""
        self._most = most
        key = tuple(querysets.key_names(queryset.model))
        self._by_key = querysets.can_narrow(queryset) and queryset.query.order_by == key
        if most is None and querysets.can_narrow(queryset) and querysets.has_joins(queryset):
            # A repeated row could otherwise fall on both sides of a section's end.
            if querysets.value_names(queryset) is not None:
                queryset = queryset.annotate(**{f"sitemaps_row_{name}": F(name) for name in key})
            queryset = queryset.distinct()
        super().__init__(queryset, selection)
        self._pks: dict[int, Any] = {}  # At the positions where a read has ended or begun.

    @cached_property
    def count(self) -> int:
        with setting_to(own_rows_of, self.queryset.model):
            return self._most or self.queryset.count()

    def _keyed(self, batch: Batch, span: Span) -> Batch:
        batch = self._numbered(batch, max(span.low, 1))
        self._pks[batch.keys[-1]] = batch.pks[-1]
        return batch

    def _within(self, queryset: AnyQuerySet, span: Span) -> AnyQuerySet:
        low, high, _ = self._clip(span)
        if low > high:
            return queryset.none()
        if self._by_key and (before := self._pk_at(low - 1)) is not None:
            return queryset.filter(pk__gt=before)[: high - low + 1]
        return queryset[low - 1 : high]

    def _pk_at(self, position: int) -> Any:
        """Counted from the nearest known one, so that a walk passes over each row only once."""
        if position and position not in self._pks:
            known = max((each for each in self._pks if each < position), default=0)
            pks = self._key_columns()
            pks = pks.filter(pk__gt=self._pks[known]) if known else pks
            for pk in _fetch(pks[position - known - 1 : position - known]):
                self._pks[position] = querysets.as_key(pk)
        return self._pks.get(position)


class ListRows(Positioned):
    def __init__(self, items: Sequence[Any], selection: Selection) -> None:
        self.items = items
        self._reader = Loaded(selection)

    @property
    def count(self) -> int:
        return len(self.items)

    def batches(self, span: Span, size: int | None = None) -> Iterator[Batch]:
        low, high, _ = self._clip(span)
        size = size or BATCH_SIZE
        for first in range(low, high + 1, size):
            items = self.items[first - 1 : min(first - 1 + size, high)]
            yield self._numbered(self._reader.batch(items), first)


def _fetch(queryset: AnyQuerySet) -> list[Any]:
    """Run a query of the listed rows."""
    with setting_to(own_rows_of, queryset.model):
        return list(queryset)


def open_rows(items: Any, selection: Selection) -> Rows:
    """Choose how to cut whatever a source's `items()` gave."""
    if isinstance(items, Rows):
        return items
    if isinstance(items, Manager | QuerySet):
        queryset = items.all()
        # A router may pick another replica for each query; one file should come from one.
        queryset = queryset.using(queryset.db)
        if space := querysets.key_space(queryset):
            return KeyedRows(queryset, selection, space)
        return OffsetRows(querysets.in_unique_order(queryset), selection)
    if items is None or isinstance(items, str | bytes):
        raise TypeError(f"items() gave a {type(items).__name__}; return a list or a queryset.")
    # A set's order differs from one process to the next.
    return ListRows(
        sorted(items, key=str) if isinstance(items, set | frozenset) else list(items), selection
    )
