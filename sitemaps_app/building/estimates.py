"""What a plan needs to know of a source, found without building its files."""

from collections.abc import Iterator
from contextlib import suppress
from statistics import mean, median
from typing import Any

from ..listing.lister import Lister
from ..protocol import limits
from ..protocol.entries.dates import clean_date
from ..protocol.entries.values import Entry
from ..protocol.writers import xml
from ..rows.batch import Batch
from ..rows.blocks import Span
from ..rows.cutting import ListRows, QueryRows, Rows
from ..rows.pacing import UNREADABLE
from ..rows.paths import is_expression
from ..rows.querysets import can_annotate
from ..sources.attributes import declared
from .builder import Builder, BuiltFile

# A file is planned to fill this much of the byte limit, going by the sample.
_FULLEST = 0.7
_MARGIN = 1.25  # By which the sample must show a source to be too large.
_FIRST_ROWS, _SPOTS, _ROWS_PER_SPOT = 16, 8, 3


def capacity(builder: Builder) -> int:
    """How many rows fit a file, going by a sample; 0 if the source has nothing to list."""
    limit, rows = builder.registration.limit, builder.rows
    if (kind := builder.registration.kind).block_size:
        return kind.block_size
    fitting = limit // builder.lister.entries_per_row
    if (last := rows.last_key(rows.space)) is None:
        return 0
    if fitting <= 1:
        return 1
    batches = list(_sample(rows, last))
    samples = list(filter(None, (_weigh(builder, batch) for batch in batches)))
    has_failed = bool(builder.lister.problems)
    builder.lister.problems.clear()
    if not samples:
        has_seen_all = not batches or batches[0].keys[-1] == last
        return 0 if has_seen_all and not has_failed else fitting

    weights = [weight for sample in samples for weight in sample]
    # A spot's median finds a run of large rows, and is deaf to one freak.
    medians = [median(size for _, size in sample) for sample in samples]
    row_size = max(mean(size for _, size in weights), *medians)
    row_entries = max(entries for entries, _ in weights)
    # Halving keeps the figure, and so the sections' names, steady as the data drifts.
    while fitting * row_size > limits.MAX_BYTES * _FULLEST or fitting * row_entries > limit:
        fitting //= 2
    return max(fitting, 1)


def is_over_one_file(builder: Builder) -> bool:
    """Whether the source is too large for one file, as far as that shows without writing it."""
    registration, rows = builder.registration, builder.rows
    if rows.key_from(rows.space.low, skip=registration.block_size) is not None:
        return True
    is_light = not registration.kind.extensions(builder.source, rows)
    if is_light or registration.kind.block_size or (last := rows.last_key(rows.space)) is None:
        return False
    with builder.lister.problems.ignored():
        batches = list(_sample(rows, last))
        weights = [weight for batch in batches for weight in _weigh(builder, batch)]
    if not any(entries for entries, _ in weights):
        return False
    # Rows that are left out weigh nothing.
    entries, size = (sum(column) / sum(map(len, batches)) for column in zip(*weights, strict=True))
    most = min(registration.limit / entries, limits.MAX_BYTES / size) * _MARGIN
    return rows.key_from(rows.space.low, skip=int(most)) is not None


def newest(
    builder: Builder, span: Span, written: BuiltFile | None = None
) -> tuple[str | None, int]:
    """Return the span's latest `lastmod` and its number of rows, where those are cheap to find."""
    lister = builder.lister
    lastmod = lister.selection.expressions.get("lastmod") or declared(builder.source, "lastmod")
    dates: list[Any]
    count = 0
    if (given := lister.kind.latest_date(builder.source)) is not None:
        dates = given
    elif written is not None and builder.lister.is_unpredictable:
        dates, count = [written.newest], written.entries
    elif callable(lastmod):
        dates = _dates_by_calling(lister, span)
        count = len(dates)
    else:
        dates, count = _latest(lister, span, "lastmod", lastmod)
        if (start := lister.selection.expressions.get("listed_from")) is not None:
            dates += _latest(lister, span, "listed_from", start)[0]
    return max(filter(None, map(_date_or_none, dates)), default=None), count


def _latest(lister: Lister, span: Span, name: str, value: Any) -> tuple[list[Any], int]:
    """Return some of the span's dates, the latest among them, and the number of its rows."""
    rows = lister.rows
    if is_expression(value) and isinstance(rows, QueryRows) and can_annotate(rows.queryset):
        with suppress(*UNREADABLE):  # One odd value spoils the aggregate, but not the other rows.
            latest, count = rows.newest(span, value)
            return [latest], count
    elif not is_expression(value) and not isinstance(rows, ListRows):
        return [value], 0
    with lister.problems.ignored():
        dates = [
            (isinstance(item, Entry) and item.lastmod) or date
            for batch in rows.batches(span)
            for item, date in zip(
                batch.items, batch.columns.get(name) or [value] * len(batch), strict=True
            )
        ]
    return dates, len(dates)


def _dates_by_calling(lister: Lister, span: Span) -> list[Any]:
    rows, most = lister.rows, lister.kind.rows_dated_by_calling
    if not most or rows.key_from(rows.space.low, skip=most) is not None:
        return []
    with lister.problems.ignored():
        return [
            date
            for batch in rows.batches(span)
            for date in lister.attributes.read("lastmod", batch)
        ]


def _sample(rows: Rows, last: int) -> Iterator[Batch]:
    """The first rows, and a few from each of several spots spread over the keys."""
    first = next(rows.batches(rows.space, _FIRST_ROWS), None)
    if first is None:
        return
    yield first
    low, start = first.keys[0], first.keys[-1] + 1
    for spot in range(_SPOTS):
        start = max(start, low + (last - low) * (2 * spot + 1) // (2 * _SPOTS))
        rest = rows.space._replace(low=start)
        if start > last or not (batch := next(rows.batches(rest, _ROWS_PER_SPOT), None)):
            return
        yield batch
        start = batch.keys[-1] + 1


def _weigh(builder: Builder, batch: Batch) -> list[tuple[int, int]]:
    """Each listed row's entries and bytes. One that no file can hold will weigh nothing."""
    rows = (row for columns in builder.lister.entries(batch) for row in columns.by_row())
    weights = [(len(row), len(xml.urlset_entries(row).encode())) for row in rows]
    limit = builder.registration.limit
    return [(n, size) if n <= limit and size < limits.MAX_BYTES else (0, 0) for n, size in weights]


def _date_or_none(value: object) -> str | None:
    try:
        return None if value is None else clean_date(value)
    except ValueError:  # The section that holds the row reports it.
        return None
