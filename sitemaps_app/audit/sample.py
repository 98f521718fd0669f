"""Choose a few of very many URLs to render, from every part of the site."""

from __future__ import annotations

import re
import sqlite3
import zlib
from collections.abc import Iterator

# The path's first step, after any language, if more follows it.
_FOLDER = re.compile(r"[^/]*//[^/]*((?:/[a-z]{2}(?:-\w+)?)?/[^/?]+(?=/[^?]))?")
_SUSPECTS = ""
_IN_TURNS = """
    SELECT url, note FROM (
        SELECT *, row_number() OVER (PARTITION BY folder ORDER BY lot, url) AS turn FROM urls
    ) JOIN (SELECT folder, count(*) AS size FROM urls GROUP BY folder) USING (folder)
    WHERE :most < 0 OR turn <= :most
    ORDER BY turn, folder != '', size DESC, lot, url LIMIT :most
"""


def folder_of(url: str) -> str:
    found = _FOLDER.match(url)
    return (found and found[1]) or "/"


class Sample:
    """Folders take turns, so that one odd page is not missed among a thousand products."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE urls (url PRIMARY KEY, note, folder, lot) WITHOUT ROWID")

    def close(self) -> None:
        self._db.close()

    def add(self, url: str, note: str, *, is_suspect: bool = False) -> None:
        """Suspects count as a folder of their own, which has the first turn."""
        row = url, note, _SUSPECTS if is_suspect else folder_of(url), zlib.crc32(url.encode())
        self._db.execute("INSERT OR IGNORE INTO urls VALUES (?, ?, ?, ?)", row)

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM urls").fetchone()[0])

    def take(self, count: int | None) -> Iterator[tuple[str, str]]:
        """Yield each URL with its note, in the same order on each run."""
        return self._db.execute(_IN_TURNS, {"most": -1 if count is None else count})
