"""Choose a few of very many URLs to render."""

from __future__ import annotations

import re
import sqlite3
import zlib
from collections.abc import Iterator

# The path's first segment, after any language prefix, if more follows it.
_FOLDER = re.compile(r"[^/]*//[^/]*((?:/[a-z]{2}(?:-\w+)?)?/[^/?]+(?=/[^?]))?")
_SUSPECTS = ""  # In place of a folder.
# Each folder's first URL, then each one's second, and so on.
_IN_TURNS = """
    SELECT url, note FROM (
        SELECT *, row_number() OVER (PARTITION BY folder ORDER BY hash, url) AS turn FROM urls
    ) JOIN (SELECT folder, count(*) AS size FROM urls GROUP BY folder) USING (folder)
    WHERE turn <= :most
    ORDER BY turn, folder != '', size DESC, hash, url LIMIT :most
"""


class Sample:
    """URLs whose top folders take turns, so that one odd page is not missed among the products."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE urls (url PRIMARY KEY, note, folder, hash) WITHOUT ROWID")

    def close(self) -> None:
        self._db.close()

    def add(self, url: str, note: str, *, is_suspect: bool = False) -> None:
        """Add a URL. Suspect ones form a folder of their own, which has the first turn."""
        folder = _SUSPECTS if is_suspect else folder_of(url)
        row = url, note, folder, zlib.crc32(url.encode())
        self._db.execute("INSERT OR IGNORE INTO urls VALUES (?, ?, ?, ?)", row)

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM urls").fetchone()[0])

    def take(self, count: int) -> Iterator[tuple[str, str]]:
        """Yield each URL with its note, in the same order on each run."""
        return self._db.execute(_IN_TURNS, {"most": count})


def folder_of(url: str) -> str:
    found = _FOLDER.match(url)
    return found[1] if found and found[1] else "/"
