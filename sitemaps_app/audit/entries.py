"""Judge a source's entries, as far as each can be judged without the other sources."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from ..listing.problems import row_label
from ..protocol.entries.columns import CleanEntry, EntryColumns
from ..protocol.entries.dates import moment_of
from ..protocol.entries.urls import clean_origin
from .dates import DateCheck
from .kinds import Kind
from .report import Report, SourceStats
from .robots import ServedRules

# The database's clock may run a little ahead of ours.
CLOCK_SLACK = timedelta(minutes=5)


class EntryCheck:
    def __init__(
        self, index_url: str, robots: ServedRules, report: Report, stats: SourceStats
    ) -> None:
        self._root = f"{stats.origin}/"
        self._directory = index_url.rpartition("/")[0] + "/"
        self._robots, self._report, self._stats = robots, report, stats
        self._dates = DateCheck()

    def see(self, columns: EntryColumns) -> None:
        horizon = datetime.now(UTC) + CLOCK_SLACK
        today = horizon.date().isoformat()
        for entry in columns:
            for kind, cause in self._faults(entry, today, horizon):
                self._report.note(kind, self._stats, cause, row_label(entry.pk), entry.location)
        for kind, position, cause in self._blocked(columns):
            row, url = row_label(columns.pks[position]), columns.locations[position]
            self._report.note(kind, self._stats, cause, row, url)
        self._dates.see(columns)

    def finish(self) -> None:
        if fault := self._dates.fault():
            self._report.note(fault[0], self._stats, fault[1])

    def _blocked(self, columns: EntryColumns) -> Iterator[tuple[Kind, int, str]]:
        for position, cause in self._robots.objections(columns.locations).items():
            yield self._robots.kind_for(columns.locations[position]), position, cause
        images = [(at, url) for at, urls in enumerate(columns.images) for url in urls]
        clips: list[tuple[int, str]] = []
        for position, videos in enumerate(columns.videos):
            for tag in (tag for tags in videos for tag in tags if tag.name.endswith("_loc")):
                (images if "thumbnail" in tag.name else clips).append((position, tag.text))
        for crawler, files in (("Googlebot-Image", images), ("Googlebot-Video", clips)):
            for at, cause in self._robots.objections([url for _, url in files], crawler).items():
                position, url = files[at]
                yield Kind.BLOCKED_MEDIA, position, f"{url.partition('?')[0]}: {cause}"

    def _faults(
        self, entry: CleanEntry, today: str, horizon: datetime
    ) -> Iterator[tuple[Kind, str]]:
        url = entry.location
        if not f"{url}/".startswith(self._root):
            yield Kind.OTHER_HOST, f"it is on {clean_origin(url)}, not {self._stats.origin}"
        elif not f"{url}/".startswith(self._directory):
            yield Kind.OUTSIDE_DIRECTORY, f"the sitemap may list only {self._directory}..."
        if "/None/" in f"{url}/":
            yield Kind.NONE_IN_URL, "a null was probably written as text"
        if entry.lastmod and entry.lastmod >= today and moment_of(entry.lastmod) > horizon:
            yield Kind.FUTURE_LASTMOD, f"lastmod is {entry.lastmod}"
