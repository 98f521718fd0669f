"""Every entry, in a temporary database: for the faults that lie between entries, and the sample."""

from __future__ import annotations

import hashlib
import re
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from ..listing.problems import row_label
from ..protocol.entries.columns import CleanEntry
from ..protocol.entries.urls import clean_origin
from .kinds import Kind
from .report import Report, SourceStats
from .spelling import page_key

_FRAGMENT_OR_DOTS = re.compile(r"#|/(\.|%2e){1,2}(/|\?|$)", re.IGNORECASE)
# A page's n translations share one set of n links, which is stored once.
# `page` is the URL's key. An entry has it only where it differs from the URL.
_TABLES = """
    CREATE TABLE entries (id INTEGER PRIMARY KEY, tally, scope, row, url, link_set, page);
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
    SELECT tally FROM entries WHERE url = :key
    UNION ALL SELECT tally FROM entries WHERE page = :key
    UNION ALL SELECT NULL FROM links WHERE page = :key
"""
_DUPLICATES = """
    SELECT later.tally, later.row, later.url, first.tally, first.row,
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
    SELECT page.tally, page.row, page.url, stray.code, stray.target,
        EXISTS (SELECT 1 FROM entries WHERE url = stray.target)
    FROM stray CROSS JOIN entries AS page ON page.link_set = stray.link_set
    WHERE NOT EXISTS (
        SELECT 1 FROM entries AS other CROSS JOIN links AS back
        WHERE other.url = stray.target AND back.link_set = other.link_set AND back.target = page.url
    )
    ORDER BY page.id
"""


class EntryTable:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._scopes: dict[tuple[str, bool], int] = {}
        # For each source's number, which of "images", "videos" and "hreflang links" it has.
        self.extras: dict[int, set[str]] = defaultdict(set)
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_TABLES)
        self._db.create_function("lot", 1, lambda url: zlib.crc32(url.encode()))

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
        """Locations that become the same only once they are trimmed are no true duplicates."""
        if _FRAGMENT_OR_DOTS.search(text := str(given)) and not url.endswith(text):
            self._db.execute("INSERT OR IGNORE INTO trimmed VALUES (?)", [url])

    def judge(self, whole_origins: Collection[str]) -> None:
        """A URL is known to be unlisted only on the origins of which every source was read."""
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
        """Return True if an entry or an hreflang link has this `page_key`. Call `judge` first."""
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
        """The source's rows and URLs, shuffled by a hash: the same each run, and as rows come."""
        query = "SELECT row, url FROM entries WHERE tally = ? ORDER BY lot(url), url, id"
        previous = None
        for row, url in self._db.execute(query, [self._report.stats_by_source.index(stats)]):
            if url != previous:
                yield row, url
            previous = url
