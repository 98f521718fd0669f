"""Judge a source's entries, as far as each can be judged without the other sources."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from ..listing.problems import row_label
from ..protocol.entries.columns import CleanEntry, EntryColumns
from ..protocol.entries.dates import clean_date, moment_of
from ..protocol.entries.urls import clean_origin, will_expire
from .kinds import Kind
from .report import Report, SourceStats
from .robots import ServedRules

# The database's clock may run a little ahead of ours.
CLOCK_SLACK = timedelta(minutes=5)
# A few rows may well have been saved in one second.
FEWEST_ROWS_WITH_SAME_DATE = 5


class EntryCheck:
    def __init__(
        self, index_url: str, robots: ServedRules, report: Report, stats: SourceStats
    ) -> None:
        self._root = f"{stats.origin}/"
        self._directory = index_url.rpartition("/")[0] + "/"
        self._robots, self._report, self._stats = robots, report, stats
        self._started = clean_date(datetime.now(UTC))
        self._row_count = 0
        self._extreme_dates: set[str] = set()  # The least and the greatest; "" for none.

    def see(self, columns: EntryColumns) -> None:
        horizon = datetime.now(UTC) + CLOCK_SLACK
        today = horizon.date().isoformat()
        for entry in columns:
            for kind, cause in self._faults(entry, today, horizon):
                self._report.note(kind, self._stats, cause, row_label(entry.pk), entry.location)
        self._row_count += len(set(columns.keys))
        if dates := self._extreme_dates | {lastmod or "" for lastmod in columns.lastmods}:
            self._extreme_dates = {min(dates), max(dates)}

    def finish(self) -> None:
        if self._row_count < FEWEST_ROWS_WITH_SAME_DATE or "" in self._extreme_dates:
            return
        oldest, newest = min(self._extreme_dates), max(self._extreme_dates)
        is_now = self._started <= oldest and newest <= clean_date(datetime.now(UTC))
        if is_now or oldest == newest:
            date = f"{oldest}, the time of this check" if is_now else oldest
            cause = f"all {self._row_count:,} rows say {date}"
            self._report.note(Kind.SAME_LASTMOD, self._stats, cause)

    def _faults(
        self, entry: CleanEntry, today: str, horizon: datetime
    ) -> Iterator[tuple[Kind, str]]:
        url = entry.location
        if not f"{url}/".startswith(self._root):
            yield Kind.OTHER_HOST, f"it is on {clean_origin(url)}, not {self._stats.origin}"
        else:
            if not f"{url}/".startswith(self._directory):
                yield Kind.OUTSIDE_DIRECTORY, f"the sitemap may list only {self._directory}..."
            if cause := self._robots.objection(url):
                yield Kind.BLOCKED, cause
        if "/None/" in f"{url}/":
            yield Kind.NONE_IN_URL, "a null was probably written as text"
        if entry.lastmod and entry.lastmod >= today and moment_of(entry.lastmod) > horizon:
            yield Kind.FUTURE_LASTMOD, f"lastmod is {entry.lastmod}"
        if entry.images or entry.videos:
            clips = [tag.text for tags in entry.videos for tag in tags if tag.name.endswith("_loc")]
            if signed := next(filter(will_expire, [*entry.images, *clips]), None):
                # The signature is a key to the file, and reports end up in logs.
                yield Kind.EXPIRING_URL, f"{signed.partition('?')[0]} is signed for a limited time"
