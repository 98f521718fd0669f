"""Name the version keys, whose values decide whether a cached file is still fresh.

Before it reads a row, a build notes the random values under some of these keys. A commit deletes
keys, and a file is fresh only while all of its values are there. So eviction errs toward a rebuild,
a write in mid-build is noticed, and one delete serves every origin.
"""

import secrets
import time
from urllib.parse import quote

from ..rows.ranges import KeyRange

PREFIX = "sitemaps_app"
# For so long a process trusts that no file reads a table, and writes to it without asking.
UNREAD_SECONDS = 2


def new_value() -> str:
    """Return a value that no key has had, and that tells when it was made."""
    return f"{time.time()}/{secrets.token_hex(4)}"


def made_at(word: str) -> float:
    """Return the time in a value from `new_value()`, or in a word that ends with one; else 0."""
    seconds, slash, _ = word.rpartition("=")[2].partition("/")
    try:
        return float(seconds) if slash else 0
    except ValueError:
        return 0


def whole_source(name: str) -> str:
    """Return the key that every file of the source depends on."""
    return _key(name, "all")


def any_row(name: str) -> str:
    """Return the key of the files that a change to any one row may alter, such as a feed."""
    return _key(name, "any")


def key_range(name: str, key_range: KeyRange) -> str:
    return _key(name, f"{key_range.low}:{key_range.high}")


def replan(name: str) -> str:
    """Return the key that gets a new value whenever a section overflows or proves empty."""
    return _key(name, "replan")


def reads(name: str, table: str = "") -> str:
    """Return the key of what the source's builds have read of a table. No commit deletes it.

    See `read_records` for its value. The key has no database alias: a file may be read from a
    replica, and its rows written on the primary.
    """
    return _key(name, f"reads:{quote(table)}")


def _key(name: str, part: str) -> str:
    return f"{PREFIX}:version:{quote(name)}:{part}"
