"""Judge a source's dates together: do they look like those of the pages' own changes?"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from datetime import UTC, datetime, timedelta

from ..protocol.entries.columns import EntryColumns
from ..protocol.entries.dates import clean_date
from .kinds import Kind

# A few rows may well have been saved in one second, and an editor's batch in a few minutes.
FEWEST_ROWS_WITH_SAME_DATE = 5
FEWEST_ROWS_WITH_BUNCHED_DATES = 200
BUNCH_MINUTES = 10
_MINUTE = len("2024-01-08T10:00")
_MOST_MINUTES_KEPT = 20_000


class DateCheck:
    def __init__(self) -> None:
        self._started = clean_date(datetime.now(UTC))
        self._row_count = self._dated_count = 0
        self._extremes: set[str] = set()  # The least and the greatest; "" for none.
        self._by_minute: Counter[str] = Counter()

    def see(self, columns: EntryColumns) -> None:
        if dates := self._extremes | {lastmod or "" for lastmod in columns.lastmods}:
            self._extremes = {min(dates), max(dates)}
        by_row = dict(zip(columns.keys, columns.lastmods, strict=True))
        dated = list(filter(None, by_row.values()))
        self._row_count += len(by_row)
        self._dated_count += len(dated)
        self._by_minute.update(date[:_MINUTE] for date in dated if "T" in date)
        if len(self._by_minute) > _MOST_MINUTES_KEPT:  # The minutes of a bunch are the busiest.
            self._by_minute = Counter(dict(self._by_minute.most_common(_MOST_MINUTES_KEPT // 10)))

    def fault(self) -> tuple[Kind, str] | None:
        return self._same() or self._bunched()

    def _same(self) -> tuple[Kind, str] | None:
        if self._row_count < FEWEST_ROWS_WITH_SAME_DATE or "" in self._extremes:
            return None
        oldest, newest = min(self._extremes), max(self._extremes)
        is_now = self._started <= oldest and newest <= clean_date(datetime.now(UTC))
        if not is_now and oldest != newest:
            return None
        date = f"{oldest}, the time of this check" if is_now else oldest
        return Kind.SAME_LASTMOD, f"all {self._row_count:,} rows say {date}"

    def _bunched(self) -> tuple[Kind, str] | None:
        if self._dated_count < FEWEST_ROWS_WITH_BUNCHED_DATES or not self._by_minute:
            return None
        minutes = sorted(self._by_minute)
        offsets = [datetime.fromisoformat(minute) - datetime.min for minute in minutes]

        def rows_from(first: int) -> int:
            end = bisect_left(offsets, offsets[first] + timedelta(minutes=BUNCH_MINUTES))
            return sum(self._by_minute[minute] for minute in minutes[first:end])

        first = max(range(len(minutes)), key=rows_from)
        if (count := rows_from(first)) * 2 <= self._dated_count:
            return None
        return Kind.BUNCHED_LASTMOD, (
            f"{count:,} of {self._dated_count:,} dates lie in the {BUNCH_MINUTES} minutes "
            f"from {minutes[first].replace('T', ' ')} UTC"
        )
