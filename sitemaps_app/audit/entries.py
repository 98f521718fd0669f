"""Check the sitemaps' entries: each by itself, and all together for duplicates and hreflang."""

from __future__ import annotations

import hashlib
import re
import sqlite3
import zlib
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta

from ..build.attributes import row_label
from ..formats.entries import CleanEntry, EntryColumns
from ..formats.urls import clean_origin
from ..formats.values import clean_date, moment_of
from .client import page_key
from .report import Kind, Report, SourceStats
from .robots import ServedRobotsTxt

# A few rows may well have been saved in one second, and an editor's batch in a few minutes.
MIN_ROWS_WITH_SAME_DATE = 5
MIN_ROWS_WITH_BUNCHED_DATES = 200
BUNCH_MINUTES = 10
_MINUTE = len("2024-01-08T10:00")
_MAX_MINUTES_KEPT = 20_000

_FRAGMENT_OR_DOTS = re.compile(r"#|/(\.|%2e){1,2}(/|\?|$)", re.IGNORECASE)
# `source` is a position in Report.stats_by_source. A URL may occur once in each `scope`.
# A page's translations share one `link_set`, which is stored once.
# `page` is the URL's page_key(). An entry has it only where that differs from the URL.
_TABLES = """
    CREATE TABLE entries (id INTEGER PRIMARY KEY, source, scope, row, url, link_set, page);
    CREATE TABLE links (
        link_set, target, code, page, PRIMARY KEY (link_set, target)
    ) WITHOUT ROWID;
    CREATE TABLE trimmed (url PRIMARY KEY) WITHOUT ROWID;
"""
_INDEXES = """
    CREATE INDEX by_url ON entries (url, scope);
    CREATE INDEX by_page ON entries (page) WHERE page IS NOT NULL;
    CREATE INDEX by_link_set ON entries (link_set, url) WHERE link_set IS NOT NULL;
    CREATE INDEX by_linked_page ON links (page);
"""
_SOURCES_OF_PAGE = """
    SELECT source FROM entries WHERE url = :key
    UNION ALL SELECT source FROM entries WHERE page = :key
    UNION ALL SELECT NULL FROM links WHERE page = :key
"""
_DUPLICATES = """
    SELECT later.source, later.row, later.url, first.source, first.row,
        later.url IN (SELECT url FROM trimmed)
    FROM (SELECT min(id) AS id FROM entries GROUP BY url, scope HAVING count(*) > 1) AS repeated
    CROSS JOIN entries AS first ON first.id = repeated.id
    CROSS JOIN entries AS later
        ON later.url = first.url AND later.scope = first.scope AND later.id > first.id
    ORDER BY later.id
"""
# The inner query leaves only targets whose own links differ, which keeps the join small.
_UNANSWERED_LINKS = """
    WITH stray AS (
        SELECT * FROM links WHERE NOT EXISTS (
            SELECT 1 FROM entries WHERE link_set = links.link_set AND url = links.target
        )
    )
    SELECT page.source, page.row, page.url, stray.code, stray.target,
        EXISTS (SELECT 1 FROM entries WHERE url = stray.target)
    FROM stray CROSS JOIN entries AS page ON page.link_set = stray.link_set
    WHERE NOT EXISTS (
        SELECT 1 FROM entries AS other CROSS JOIN links AS back
        WHERE other.url = stray.target AND back.link_set = other.link_set AND back.target = page.url
    )
    ORDER BY page.id
"""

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
        self._dates = _DateChecks()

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
            self._report.note(finding[0], self._stats, finding[1])

    def _blocked(self, columns: EntryColumns) -> Iterator[tuple[Kind, int, str]]:
        for position, cause in self._robots.blocked_urls(columns.locations).items():
            yield self._robots.kind_for(columns.locations[position]), position, cause
        images = [(at, url) for at, urls in enumerate(columns.images) for url in urls]
        clips: list[tuple[int, str]] = []
        for position, videos in enumerate(columns.videos):
            for tag in (tag for tags in videos for tag in tags if tag.name.endswith("_loc")):
                (images if "thumbnail" in tag.name else clips).append((position, tag.text))
        for crawler, files in (("Googlebot-Image", images), ("Googlebot-Video", clips)):
            for at, cause in self._robots.blocked_urls([url for _, url in files], crawler).items():
                position, url = files[at]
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
        if entry.lastmod and entry.lastmod >= today and moment_of(entry.lastmod) > horizon:
            yield Kind.FUTURE_LASTMOD, f"lastmod is {entry.lastmod}"


class _DateChecks:
    """Detect lastmod values that come from an import or from now(), and not from real edits."""

    def __init__(self) -> None:
        self._started = clean_date(datetime.now(UTC))
        self._row_count = self._dated_count = 0
        self._extremes: set[str] = set()  # The oldest and newest lastmod; "" for a missing one.
        self._by_minute: Counter[str] = Counter()

    def add(self, columns: EntryColumns) -> None:
        if dates := self._extremes | {lastmod or "" for lastmod in columns.lastmods}:
            self._extremes = {min(dates), max(dates)}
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
            end = bisect_left(offsets, offsets[first] + timedelta(minutes=BUNCH_MINUTES))
            return sum(self._by_minute[minute] for minute in minutes[first:end])

        first = max(range(len(minutes)), key=rows_from)
        if (count := rows_from(first)) * 2 <= self._dated_count:
            return None
        return Kind.BUNCHED_LASTMOD, (
            f"{count:,} of {self._dated_count:,} dates lie in the {BUNCH_MINUTES} minutes "
            f"from {minutes[first].replace('T', ' ')} UTC"
        )


class EntryTable:
    """Every listed entry, in a temporary database, so that memory does not grow with the site."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._scopes: dict[tuple[str, bool], int] = {}
        # For each source's number, which of "images", "videos" and "hreflang links" it has.
        self.extras: dict[int, set[str]] = defaultdict(set)
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_TABLES)
        self._db.create_function("hash", 1, lambda url: zlib.crc32(url.encode()))

    def close(self) -> None:
        self._db.close()

    def add(self, stats: SourceStats, entries: Iterable[CleanEntry]) -> None:
        number = self._report.stats_by_source.index(stats)
        rows, links, extras = [], [], self.extras[number]
        shared, link_set = None, None
        for entry in entries:
            if entry.alternates is not shared:
                shared, link_set = entry.alternates, None
                if shared:
                    link_set = hashlib.sha256(repr(sorted(shared.items())).encode()).digest()[:12]
                    links += [(link_set, url, code, page_key(url)) for code, url in shared.items()]
                    extras.add("hreflang links")
            if entry.images:
                extras.add("images")
            if entry.videos:
                extras.add("videos")
            # News repeats an ordinary source's URLs on purpose.
            scope = self._scopes.setdefault((stats.origin, bool(entry.news)), len(self._scopes))
            url = entry.location
            page = None if (key := page_key(url)) == url else key
            rows.append((number, scope, row_label(entry.pk), url, link_set, page))
        self._db.executemany("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
        self._db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)", links)

    def note_cleaning(self, given: object, url: str) -> None:
        """Remember a URL that lost a #fragment or ../, so that its duplicates are only hints."""
        if _FRAGMENT_OR_DOTS.search(text := str(given)) and not url.endswith(text):
            self._db.execute("INSERT OR IGNORE INTO trimmed VALUES (?)", [url])

    def check(self, whole_origins: Collection[str]) -> None:
        """Report duplicates and broken hreflang links, once every entry has been added.

        A link can be called unlisted only on `whole_origins`, where every source was read.
        """
        self._db.executescript(_INDEXES)
        stats_by_source, note = self._report.stats_by_source, self._report.note
        for number, row, url, first_number, first_row, is_trimmed in self._db.execute(_DUPLICATES):
            cause = f"{stats_by_source[first_number].source}, row {first_row}, lists it already"
            kind = Kind.SAME_PAGE if is_trimmed else Kind.DUPLICATE
            note(kind, stats_by_source[number], cause, row, url)
        for number, row, url, code, target, is_listed in self._db.execute(_UNANSWERED_LINKS):
            link = f"its {code} link leads to {target}"
            if is_listed:
                cause = f"{link}, which does not link back"
                note(Kind.ONE_WAY_HREFLANG, stats_by_source[number], cause, row, url)
            elif clean_origin(target) in whole_origins:
                note(Kind.UNLISTED_HREFLANG, stats_by_source[number], link, row, url)

    def lists(self, key: str) -> bool:
        """Return True if an entry or an hreflang link has this `page_key`. Call `check` first."""
        return bool(self.sources_of(key))

    def sources_of(self, key: str) -> list[int | None]:
        """Return the number of each source with this `page_key`, and None for each link to it."""
        return [number for (number,) in self._db.execute(_SOURCES_OF_PAGE, {"key": key})]

    def page_count(self, origins: Collection[str]) -> int:
        """Count the different pages that these origins' sitemaps list or link to."""
        scopes = ", ".join(str(n) for (origin, _), n in self._scopes.items() if origin in origins)
        own = f"FROM entries WHERE scope IN ({scopes})"
        pages = f"""
            SELECT coalesce(page, url) {own}
            UNION SELECT page FROM links WHERE link_set IN (SELECT link_set {own})
        """
        return int(self._db.execute(f"SELECT count(*) FROM ({pages})").fetchone()[0])

    def urls(self, stats: SourceStats) -> Iterator[tuple[str, str]]:
        """Yield the source's rows and URLs in a shuffled order that is the same on every run."""
        query = "SELECT row, url FROM entries WHERE source = ? ORDER BY hash(url), url, id"
        previous = None
        for row, url in self._db.execute(query, [self._report.stats_by_source.index(stats)]):
            if url != previous:
                yield row, url
            previous = url
