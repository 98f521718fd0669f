"""Check each entry of a source by itself: its host, its date, and whether robots.txt allows it."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain

from ..building.attributes import row_label
from ..formats.entries import CleanEntry, EntryColumns
from ..formats.urls import clean_origin
from ..formats.values import moment_of
from .dates import DateChecks
from .kinds import Kind
from .report import Report, SourceStats
from .robots import ServedRobotsTxt

# The database's clock may run a little ahead of ours.
CLOCK_SLACK = timedelta(minutes=5)


class EntryChecks:
    """Check one source's entries, as far as that needs no other source."""

    def __init__(
        self, index_url: str, robots: ServedRobotsTxt, report: Report, stats: SourceStats
    ) -> None:
        self._root = f"{stats.origin}/"
        self._directory = index_url.rpartition("/")[0] + "/"
        self._robots, self._report, self._stats = robots, report, stats
        self._dates = DateChecks()

    def add(self, columns: EntryColumns) -> None:
        horizon = datetime.now(UTC) + CLOCK_SLACK
        today = horizon.date().isoformat()
        for entry in columns:
            for kind, cause in self._problems(entry, today, horizon):
                self._report.note(kind, self._stats, cause, row_label(entry.pk), entry.location)
        for kind, position, cause in self._blocked(columns):
            row, url = row_label(columns.pks[position]), columns.locations[position]
            self._report.note(kind, self._stats, cause, row, url)
        self._dates.add(columns)

    def finish(self) -> None:
        if finding := self._dates.finding():
            kind, cause = finding
            self._report.note(kind, self._stats, cause)

    def _blocked(self, columns: EntryColumns) -> Iterator[tuple[Kind, int, str]]:
        """Yield a finding for each page, image or video that robots.txt blocks, by position."""
        for position, cause in self._robots.blocked_urls(columns.locations).items():
            yield self._robots.kind_for(columns.locations[position]), position, cause
        for crawler, files in _media_by_crawler(columns).items():
            urls = [url for _, url in files]
            for number, cause in self._robots.blocked_urls(urls, crawler).items():
                position, url = files[number]
                yield Kind.BLOCKED_MEDIA, position, f"{url.partition('?')[0]}: {cause}"

    def _problems(
        self, entry: CleanEntry, today: str, horizon: datetime
    ) -> Iterator[tuple[Kind, str]]:
        url = entry.location
        if not f"{url}/".startswith(self._root):
            yield Kind.OTHER_HOST, f"it is on {clean_origin(url)}, not {self._stats.origin}"
        elif not f"{url}/".startswith(self._directory):
            yield Kind.OUTSIDE_DIRECTORY, f"the sitemap may list only {self._directory}..."
        if "/None/" in f"{url}/":
            yield Kind.NONE_IN_URL, "a null was probably written as text"
        # Comparing the text first spares the parsing of nearly every date.
        if entry.lastmod and entry.lastmod >= today and moment_of(entry.lastmod) > horizon:
            yield Kind.FUTURE_LASTMOD, f"lastmod is {entry.lastmod}"


def _media_by_crawler(columns: EntryColumns) -> dict[str, list[tuple[int, str]]]:
    """Return the files that each of Google's crawlers fetches, with their entries' positions."""
    images = [(position, url) for position, urls in enumerate(columns.images) for url in urls]
    clips = []
    for position, videos in enumerate(columns.videos):
        for tag in chain.from_iterable(videos):
            if tag.name.endswith("thumbnail_loc"):
                images.append((position, tag.text))
            elif tag.name.endswith("_loc"):
                clips.append((position, tag.text))
    return {"Googlebot-Image": images, "Googlebot-Video": clips}
