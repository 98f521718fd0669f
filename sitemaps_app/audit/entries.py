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

    def see(self, pages: EntryColumns) -> None:
        horizon = datetime.now(UTC) + CLOCK_SLACK
        today = horizon.date().isoformat()
        for page in pages:
            for kind, cause in self._faults(page, today, horizon):
                self._report.note(kind, self._stats, cause, row_label(page.row), page.location)
        self._row_count += len(set(pages.keys))
        if dates := self._extreme_dates | {lastmod or "" for lastmod in pages.lastmods}:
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
        self, page: CleanEntry, today: str, horizon: datetime
    ) -> Iterator[tuple[Kind, str]]:
        url = page.location
        if not f"{url}/".startswith(self._root):
            yield Kind.OTHER_HOST, f"it is on {clean_origin(url)}, not {self._stats.origin}"
        else:
            if not f"{url}/".startswith(self._directory):
                yield Kind.OUTSIDE_DIRECTORY, f"the sitemap may list only {self._directory}..."
            if cause := self._robots.objection(url):
                yield Kind.BLOCKED, cause
        if "/None/" in f"{url}/":
            yield Kind.NONE_IN_URL, "a null was probably written as text"
        if page.lastmod and page.lastmod >= today and moment_of(page.lastmod) > horizon:
            yield Kind.FUTURE_LASTMOD, f"lastmod is {page.lastmod}"
        if page.images or page.videos:
            clips = [tag.text for tags in page.videos for tag in tags if tag.name.endswith("_loc")]
            if signed := next(filter(will_expire, [*page.images, *clips]), None):
                # The signature is a key to the file, and reports end up in logs.
                yield Kind.EXPIRING_URL, f"{signed.partition('?')[0]} is signed for a limited time"
