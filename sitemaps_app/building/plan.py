"""Choose the sections that the index lists for a source, and find their rows' dates.

A plan is made from the rows' keys and a small sample of rows, without writing any file.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, islice, takewhile
from statistics import mean, median
from typing import Any, NamedTuple, Self

from ..formats import limits
from ..formats.entries import Entry, EntryColumns
from ..formats.values import clean_date
from ..formats.writers import urlset_entries
from ..rows.batch import UNREADABLE, Batch
from ..rows.orm import can_annotate, is_expression
from ..rows.ranges import KeyRange, ranges_holding
from ..rows.readers import ListReader, QuerySetReader, RowReader
from ..sources.base import declared
from ..sources.registry import Group
from .entries import EntryReader
from .files import Builder, BuiltFile, EveryRowFailed, TooManySections

# A section is planned to be this full. The spare tenth takes the rows that arrive before
# the next index.
MAX_FILL = 0.9

SMALL_ROWS = 2_000  # The most that a source may have for the index to build it.

# A file is planned to fill this much of the byte limit, going by the sample.
_MAX_FILL_IN_BYTES = 0.7
_LONGEST_PLAIN_ENTRY = 2_200  # In bytes, with no images, videos or links.
_MARGIN = 1.25  # The factor by which a sample must exceed a file's limits to be believed.
_RANGES_PER_SCAN = 64  # Between two scans, a request that is out of time can stop.
_FIRST_ROWS, _SAMPLES, _ROWS_PER_SAMPLE = 16, 8, 3


class Weight(NamedTuple):
    """Hold what one row adds to a file."""

    entries: int
    size: int


class PlannedSection(NamedTuple):
    """Hold one line of the index, and the facts that show whether its section has changed."""

    key_range: KeyRange
    lastmod: str | None  # The latest date of its rows.
    count_of_rows: int = 0
    is_built: bool = False  # Whether those two were taken from its file.


class PlannedRange(NamedTuple):
    """Hold the sections of a key range that has one version key."""

    version: str | None  # The value of the range's version key when it was planned.
    sections: tuple[PlannedSection, ...]  # One, or several if the range overflowed a file.


@dataclass(frozen=True)
class Plan:
    """Hold a source's sections, and `capacity`: how many rows are expected to fit in a file."""

    capacity: int
    ranges: dict[KeyRange, PlannedRange]

    digest = ""  # The cache asks for one, but a plan is never served.

    @property
    def sections(self) -> list[PlannedSection]:
        return [section for each in self.ranges.values() for section in each.sections]

    @cached_property
    def by_key_range(self) -> dict[KeyRange, PlannedSection]:
        """Map each key range to its section. The result is cached, so finish the plan first."""
        return {section.key_range: section for section in self.sections}

    def lists(self, key_range: KeyRange) -> bool:
        return key_range in self.by_key_range

    def dump(self) -> tuple[dict[str, Any], bytes]:
        return {"capacity": self.capacity}, json.dumps(list(self.ranges.items())).encode()

    @classmethod
    def load(cls, facts: dict[str, Any], body: bytes) -> Self:
        return cls.from_json(facts["capacity"], json.loads(body or "[]"))

    @classmethod
    def from_json(cls, capacity: int, items: list[Any]) -> Self:
        ranges = {
            KeyRange(*each): PlannedRange(
                version, tuple(PlannedSection(KeyRange(*s), *rest) for s, *rest in sections)
            )
            for each, (version, sections) in items
        }
        return cls(capacity, ranges)


class SectionWalk:
    """Iterate over sections in order, adding one for the rest of any that overflows."""

    def __init__(
        self, key_ranges: Sequence[KeyRange], has_rows: Callable[[KeyRange], bool] = bool
    ) -> None:
        self._key_ranges, self._has_rows = list(reversed(key_ranges)), has_rows

    def __iter__(self) -> Iterator[KeyRange]:
        while self._key_ranges:
            yield self._key_ranges.pop()

    def overflowed(self, key_range: KeyRange, last_key: int, *, again: bool = False) -> None:
        """Queue the keys after `last_key`. With `again`, first queue the keys that did fit."""
        fitting, rest = key_range.split_after(last_key)
        self._key_ranges += filter(self._has_rows, [rest, fitting] if again else [rest])


def plan_sections(builder: Builder) -> list[KeyRange]:
    """Return the key ranges that a new index would list."""
    section_size = builder.registration.section_size
    return list(choose_ranges(builder.rows, section_size, estimate_capacity(builder), ()))


def write_sections(
    builder: Builder, planned: list[KeyRange], seen: Callable[[EntryColumns], None]
) -> Iterator[tuple[KeyRange, BuiltFile | EveryRowFailed]]:
    """Write each section without the cache, so that nothing old is read and nothing is stored."""
    walk = SectionWalk(planned, builder.rows.has)
    for key_range in walk:
        try:
            built = builder.write(key_range, seen=seen)
        except EveryRowFailed as error:
            yield key_range, error
            continue
        if builder.source.entries is None:
            newest_date(builder, key_range)  # The index leaves out a source for which this fails.
        yield key_range, built
        if built.overflow_after is not None:
            walk.overflowed(key_range, built.overflow_after)


def choose_ranges(
    rows: RowReader, limit: int, capacity: int, kept: Sequence[KeyRange]
) -> Iterator[KeyRange]:
    """Yield the widest non-empty key ranges whose rows fit in a file.

    A range fits if it has at most `capacity` keys, or few enough rows. The ranges in `kept`, from
    an earlier plan and unchanged since, are taken without a query.
    """
    if not capacity:  # The source has nothing to list.
        return
    upcoming = sorted(kept, reverse=True)
    chooser = _RangeChooser(rows, limit, capacity)
    start: int | None = None  # Every key before it is covered.
    for _ in range(limits.MAX_ENTRIES + 1):
        while upcoming and start is not None and upcoming[-1].low < start:
            upcoming.pop()
        next_kept = upcoming[-1] if upcoming else None
        if next_kept is None or next_kept.low != start:
            first = rows.key_from(rows.space.low if start is None else start)
            if first is None:
                return
            if next_kept is None or first < next_kept.low:
                nested = chooser.fitting_ranges(first, start)
                yield _narrowest(rows, nested, limit)
                start = nested[0].high + 1
                continue
        yield next_kept
        start = next_kept.high + 1
    raise TooManySections


class _RangeChooser:
    def __init__(self, rows: RowReader, limit: int, capacity: int) -> None:
        self._rows, self._limit, self._capacity = rows, limit, capacity
        self._is_rest_small = False

    def fitting_ranges(self, first: int, start: int | None) -> Sequence[KeyRange]:
        """Return the ranges from `start` on that hold the key `first` and fit, widest first."""
        capacity, ranges = self._capacity, _nested_ranges(first, self._limit, self._rows.space.uuid)
        if start is not None:
            ranges = [each for each in ranges if each.low >= start]
        if ranges[0].size <= capacity or self._is_rest_small:
            return ranges
        too_far = self._rows.key_from(first, skip=int(capacity * MAX_FILL))
        if too_far is None:  # That query may have scanned the table, so make no more.
            self._is_rest_small = True
            return ranges
        return [each for each in ranges if each.high < too_far or each.size <= capacity]


@lru_cache(maxsize=100)  # A small source starts with the same key from one plan to the next.
def _nested_ranges(key: int, limit: int, uuid: bool) -> Sequence[KeyRange]:
    return tuple(ranges_holding(key, limit, uuid=uuid))


def in_runs(
    builder: Builder, key_ranges: Iterable[KeyRange], kept: Container[KeyRange]
) -> Iterator[list[KeyRange]]:
    """Group consecutive key ranges that one query can date. A run is all in `kept`, or all not."""
    rows = builder.rows
    is_scanned = rows.scans_for_dates and not builder.reader.is_unpredictable
    for _, consecutive in groupby(key_ranges, kept.__contains__):
        while run := list(islice(consecutive, _RANGES_PER_SCAN if is_scanned else 1)):
            rows.dated_together = run
            yield run


def is_small(builder: Builder) -> bool:
    """Return True if building the source costs little more than planning it."""
    if isinstance(builder.registration, Group) and builder.registration.has_large_parent:
        return False
    return builder.rows.has_at_most(SMALL_ROWS)


def small_capacity(builder: Builder) -> int:
    """Return how many rows of a small source fit in a file, with no sample where none is needed."""
    registration, reader, rows = builder.registration, builder.reader, builder.rows
    # A sample halves the capacity until it fits, so only above this could it split the source.
    most_bytes = limits.MAX_BYTES * _MAX_FILL_IN_BYTES * MAX_FILL / 2
    most_rows = int(most_bytes / _LONGEST_PLAIN_ENTRY / reader.entries_per_row)
    is_plain = not (reader.makes_entries or registration.kind.extensions(builder.source, rows))
    if is_plain and rows.key_from(rows.space.low, skip=most_rows) is None:
        return max(registration.limit // reader.entries_per_row, 1)
    reader.verify(rows.space)
    return estimate_capacity(builder)


def estimate_capacity(builder: Builder) -> int:
    """Estimate from a sample how many rows fit in a file. Return 0 if there is nothing to list."""
    registration, rows = builder.registration, builder.rows
    if registration.kind.section_size:
        return registration.kind.section_size
    fitting = registration.limit // builder.reader.entries_per_row
    last = rows.last_key(rows.space)
    if last is None:
        return 0
    if fitting <= 1:
        return 1
    measured = [(batch.keys, _measure_rows(builder, batch)) for batch in _sample(rows, last)]
    samples = [sample for _, sample in measured if sample]
    has_failed = bool(builder.reader.problems)
    builder.reader.problems.clear()
    if samples:
        return _halved_to_fit(fitting, samples, registration.limit)
    has_seen_all = not measured or measured[0][0][-1] == last
    return 0 if has_seen_all and not has_failed else fitting


def _halved_to_fit(count: int, samples: list[list[Weight]], limit: int) -> int:
    """Halve a number of rows until they fit in a file.

    Halving keeps the figure, and so the sections' names, steady as the data drifts.
    """
    weights = [weight for sample in samples for weight in sample]
    # Each sample's median finds a run of large rows, and ignores a single outlier.
    medians = [median(weight.size for weight in sample) for sample in samples]
    row_size = max(mean(weight.size for weight in weights), *medians)
    row_entries = max(weight.entries for weight in weights)
    while count * row_size > limits.MAX_BYTES * _MAX_FILL_IN_BYTES or count * row_entries > limit:
        count //= 2
    return max(count, 1)


def is_over_one_file(builder: Builder) -> bool:
    """Return True if a count or a sample shows that the source is too large for one file."""
    registration, rows = builder.registration, builder.rows
    if rows.key_from(rows.space.low, skip=registration.section_size) is not None:
        return True
    if registration.kind.section_size or not registration.kind.extensions(builder.source, rows):
        return False
    entries, size = _mean_weight(builder)
    if not entries:
        return False
    most = min(registration.limit / entries, limits.MAX_BYTES / size) * _MARGIN
    return rows.key_from(rows.space.low, skip=int(most)) is not None


def _mean_weight(builder: Builder) -> tuple[float, float]:
    """Return a row's entries and bytes, going by a sample. A row that is left out has none."""
    rows = builder.rows
    last = rows.last_key(rows.space)
    if last is None:
        return 0, 0
    count = entries = size = 0
    with builder.reader.problems.ignored():
        for batch in _sample(rows, last):
            count += len(batch)
            for weight in _measure_rows(builder, batch):
                entries += weight.entries
                size += weight.size
    return (entries / count, size / count) if count else (0, 0)


def built_section(builder: Builder, key_range: KeyRange, built: BuiltFile) -> PlannedSection:
    """Describe a section by its file."""
    given = builder.reader.kind.latest_date(builder.source)
    lastmod = built.newest if given is None else _latest(given)
    return PlannedSection(key_range, lastmod, built.entries, is_built=True)


def newest_date(builder: Builder, key_range: KeyRange) -> tuple[str | None, int]:
    """Return a key range's latest `lastmod` and its number of rows, where those are cheap."""
    reader = builder.reader
    lastmod = reader.selection.expressions.get("lastmod") or declared(builder.source, "lastmod")
    dates: list[Any]
    count = 0
    given = reader.kind.latest_date(builder.source)
    if given is not None:
        dates = given
    elif callable(lastmod):
        dates = _dates_by_calling(reader, key_range)
        count = len(dates)
    else:
        dates, count = _latest_dates(reader, key_range, "lastmod", lastmod)
        if reader.attributes.is_declared("listed_from"):
            start = reader.selection.expressions.get("listed_from")
            start = start or declared(builder.source, "listed_from")
            dates += _latest_dates(reader, key_range, "listed_from", start)[0]
    return _latest(dates), count


def _narrowest(rows: RowReader, nested: Sequence[KeyRange], limit: int) -> KeyRange:
    """Halve a key range while one half holds all its rows, so that a small table is section 1."""
    widest = nested[0]
    last = None if widest.uuid or widest.size <= limit else rows.last_key(widest)
    if last is None:
        return widest
    return list(takewhile(lambda each: each.size >= limit and each.high >= last, nested))[-1]


def _latest_dates(
    reader: EntryReader, key_range: KeyRange, name: str, value: Any
) -> tuple[list[Any], int]:
    """Return some of a key range's dates, the latest among them, and its number of rows."""
    rows = reader.rows
    if is_expression(value) and isinstance(rows, QuerySetReader) and can_annotate(rows.queryset):
        with suppress(*UNREADABLE):  # One odd value spoils the aggregate, but not the other rows.
            latest, count = rows.newest(key_range, value)
            return [latest], count
    elif not is_expression(value) and not isinstance(rows, ListReader):
        return [value], 0
    with reader.problems.ignored():
        dates = [
            item.lastmod if isinstance(item, Entry) and item.lastmod else date
            for batch in rows.batches(key_range)
            for item, date in zip(
                batch.items, batch.columns.get(name) or [value] * len(batch), strict=True
            )
        ]
    return dates, len(dates)


def _dates_by_calling(reader: EntryReader, key_range: KeyRange) -> list[Any]:
    rows, most = reader.rows, reader.kind.max_lastmod_calls
    if not most or rows.key_from(rows.space.low, skip=most) is not None:
        return []
    with reader.problems.ignored():
        return [
            date
            for batch in rows.batches(key_range)
            for date in reader.attributes.read("lastmod", batch)
        ]


def _sample(rows: RowReader, last: int) -> Iterator[Batch]:
    """Yield the first rows, and a few rows from each of several places spread over the keys."""
    first = next(rows.batches(rows.space, _FIRST_ROWS), None)
    if first is None:
        return
    yield first
    low, start = first.keys[0], first.keys[-1] + 1
    for number in range(_SAMPLES):
        start = max(start, low + (last - low) * (2 * number + 1) // (2 * _SAMPLES))
        rest = rows.space._replace(low=start)
        batch = next(rows.batches(rest, _ROWS_PER_SAMPLE), None) if start <= last else None
        if not batch:
            return
        yield batch
        start = batch.keys[-1] + 1


def _measure_rows(builder: Builder, batch: Batch) -> list[Weight]:
    """Return each listed row's weight, which is zero if no file can hold the row."""
    weights = []
    for columns in builder.reader.entries(batch):
        for row in columns.by_row():
            weight = Weight(len(row), len(urlset_entries(row).encode()))
            fits = weight.entries <= builder.registration.limit and weight.size < limits.MAX_BYTES
            weights.append(weight if fits else Weight(0, 0))
    return weights


def _latest(dates: Iterable[object]) -> str | None:
    return max(filter(None, map(_date_or_none, dates)), default=None)


def _date_or_none(value: object) -> str | None:
    try:
        return None if value is None else clean_date(value)
    except ValueError:  # The section that holds the row reports it.
        return None
