"""The cache keys whose absence makes stored files stale.

Before it reads a row, a build notes the random values under some of these keys. A commit deletes
keys, and a file is fresh only while all of its values are there. So eviction errs toward a rebuild,
a save in mid-build is noticed, and one delete serves every origin.
"""

from urllib.parse import quote

from ..rows.blocks import Span

PREFIX = "sitemaps_app"


def whole_source(name: str) -> str:
    """Every file of the source notes it."""
    return _key(name, "all")


def any_row(name: str) -> str:
    """For files that a change to any one row may alter."""
    return _key(name, "any")


def block(name: str, span: Span) -> str:
    return _key(name, f"{span.low}:{span.high}")


def replan(name: str) -> str:
    """Absent until a section overflows or proves empty. Each time, it gets a new value."""
    return _key(name, "replan")


def unread(name: str) -> str:
    """Its value is a random word, and then the fields that no fresh file of the source has read."""
    return _key(name, "unread")


def _key(name: str, part: str) -> str:
    return f"{PREFIX}:token:{quote(name)}:{part}"
