"""Detect lastmod values that come from an import or from now(), and not from real edits."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from datetime import UTC, datetime, timedelta

from ..formats.entries import EntryColumns
from ..formats.values import clean_date
from .kinds import Kind

# A few rows may well have been saved in one second, and an editor's batch in a few minutes.
MIN_ROWS_WITH_SAME_DATE = 5
MIN_ROWS_WITH_BUNCHED_DATES = 200
BUNCH_MINUTES = 10
_MINUTE = len("2024-01-08T10:00")
_MAX_MINUTES_KEPT = 20_000


class DateChecks:
    """Follow one source's dates, a batch of entries at a time."""

    def __init__(self) -> None:
        self._started = clean_date(datetime.now(UTC))
        self._row_count = self._dated_count = 0
        self._extremes: set[str] = set()  # The oldest and newest lastmod; "" for a missing one.
        self._by_minute: Counter[str] = Counter()

    def add(self, columns: EntryColumns) -> None:
        dates = self._extremes | {lastmod or "" for lastmod in columns.lastmods}
        if dates:
            self._extremes = {min(dates), max(dates)}
        # A row in several languages has several entries, and counts once.
        by_row = dict(zip(columns.keys, columns.lastmods, strict=True))
        dated = list(filter(None, by_row.values()))
        self._row_count += len(by_row)
        self._dated_count += len(dated)
        self._by_minute.update(date[:_MINUTE] for date in dated if "T" in date)
        if len(self._by_minute) > _MAX_MINUTES_KEPT:  # Only the busiest minutes can matter.
            self._by_minute = Counter(dict(self._by_minute.most_common(_MAX_MINUTES_KEPT // 10)))

    def finding(self) -> tuple[Kind, str] | None:
        return self._same() or self._bunched()

    def _same(self) -> tuple[Kind, str] | None:
        if self._row_count < MIN_ROWS_WITH_SAME_DATE or "" in self._extremes:
            return None
        oldest, newest = min(self._extremes), max(self._extremes)
        is_now = self._started <= oldest and newest <= clean_date(datetime.now(UTC))
        if not is_now and oldest != newest:
            return None
        date = f"{oldest}, the time of this check" if is_now else oldest
        return Kind.SAME_LASTMOD, f"all {self._row_count:,} rows say {date}"

    def _bunched(self) -> tuple[Kind, str] | None:
        if self._dated_count < MIN_ROWS_WITH_BUNCHED_DATES or not self._by_minute:
            return None
        minutes = sorted(self._by_minute)
        offsets = [datetime.fromisoformat(minute) - datetime.min for minute in minutes]

        def rows_from(first: int) -> int:
            """Count the rows dated within BUNCH_MINUTES from the minute at this position."""
            end = bisect_left(offsets, offsets[first] + timedelta(minutes=BUNCH_MINUTES))
            return sum(self._by_minute[minute] for minute in minutes[first:end])

        first = max(range(len(minutes)), key=rows_from)
        count = rows_from(first)
        if count * 2 <= self._dated_count:
            return None
        return Kind.BUNCHED_LASTMOD, (
            f"{count:,} of {self._dated_count:,} dates lie in the {BUNCH_MINUTES} minutes "
            f"from {minutes[first].replace('T', ' ')} UTC"
        )
