"""Keep every listed entry, and check them together for duplicates and broken hreflang links."""

from __future__ import annotations

import hashlib
import re
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from ..building.attributes import row_label
from ..formats.entries import CleanEntry
from ..formats.urls import clean_origin
from .client import page_key
from .kinds import Kind
from .report import Report, SourceStats
from .sample import folder_of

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


class EntryTable:
    """Every listed entry, in a temporary database, so that memory does not grow with the site."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._scopes: dict[tuple[str, bool], int] = {}  # A number for each origin, and its news.
        # For each source's number, which of "images", "videos" and "hreflang links" it has.
        self.extras: dict[int, set[str]] = defaultdict(set)
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_TABLES)
        self._db.create_function("hash", 1, lambda url: zlib.crc32(url.encode()))
        self._db.create_function("folder_of", 1, folder_of)

    def close(self) -> None:
        self._db.close()

    def add(self, stats: SourceStats, entries: Iterable[CleanEntry]) -> None:
        number = self._report.stats_by_source.index(stats)
        extras = self.extras[number]
        rows, links = [], []
        alternates, link_set = None, None
        for entry in entries:
            # A row's translations follow each other, and share one dict of links.
            if entry.alternates is not alternates:
                alternates = entry.alternates
                link_set = None
                if alternates:
                    link_set = _digest(alternates)
                    for code, target in alternates.items():
                        links.append((link_set, target, code, page_key(target)))
                    extras.add("hreflang links")
            if entry.images:
                extras.add("images")
            if entry.videos:
                extras.add("videos")
            # News repeats an ordinary source's URLs on purpose.
            scope = self._scopes.setdefault((stats.origin, bool(entry.news)), len(self._scopes))
            url = entry.location
            key = page_key(url)
            page = None if key == url else key
            rows.append((number, scope, row_label(entry.pk), url, link_set, page))
        self._db.executemany("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)
        self._db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)", links)

    def note_cleaning(self, given: object, url: str) -> None:
        """Remember a URL that lost a #fragment or ../, so that its duplicates are only hints."""
        text = str(given)
        if _FRAGMENT_OR_DOTS.search(text) and not url.endswith(text):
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
        scopes = [str(scope) for (origin, _), scope in self._scopes.items() if origin in origins]
        own = f"FROM entries WHERE scope IN ({', '.join(scopes)})"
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

    def one_url_of_each_folder(self, stats: SourceStats) -> Iterator[tuple[str, str]]:
        """Yield a row and a URL from each of the source's top folders, the largest first."""
        query = """
            SELECT row, min(url) AS first FROM entries WHERE source = ?
            GROUP BY folder_of(url) ORDER BY count(*) DESC, first
        """
        return self._db.execute(query, [self._report.stats_by_source.index(stats)])


def _digest(alternates: Mapping[str, str]) -> bytes:
    return hashlib.sha256(repr(sorted(alternates.items())).encode()).digest()[:12]
