"""The formats of a section. Each writes a batch of entries at a time."""

import json
from collections.abc import Callable, Collection
from typing import NamedTuple

from ..entries.columns import CleanEntry, EntryColumns
from ..entries.languages import X_DEFAULT
from . import xml

TITLE_LENGTH = 500


class Format(NamedTuple):
    name: str  # Formats of one name share their cached file.
    suffix: str
    media_type: str
    entries: Callable[[EntryColumns], str]
    head: Callable[[Collection[str]], str] = lambda extensions: ""
    tail: str = ""
    has_titles: bool = False
    has_byte_limit: bool = True
    has_index: bool = False
    is_packed: bool = False  # Whether it is served as a gzip file.


def _text_lines(columns: EntryColumns) -> str:
    return "".join([f"{location}\n" for location in columns.locations])


def _link_lines(columns: EntryColumns) -> str:
    lines = []
    for entry in columns:
        title = (entry.title or "")[:TITLE_LENGTH] or None
        lines.append(json.dumps([entry.location, title, entry.lastmod, _language(entry)]) + "\n")
    return "".join(lines)


def _language(entry: CleanEntry) -> str | None:
    """What the XML says of it. One URL for several languages has none."""
    links = (entry.alternates or {}).items()
    codes = [code for code, url in links if url == entry.location and code != X_DEFAULT]
    return codes[0] if len(codes) == 1 else entry.news.language if entry.news else None


XML = Format(
    "xml",
    ".xml",
    "application/xml; charset=utf-8",
    xml.urlset_entries,
    xml.urlset_head,
    xml.URLSET_TAIL,
    has_index=True,
)
GZIP = XML._replace(suffix=".xml.gz", media_type="application/gzip", is_packed=True)
TEXT = Format("txt", ".txt", "text/plain; charset=utf-8", _text_lines)
FORMATS = (XML, GZIP, TEXT)  # Each gets its routes.

# What the HTML pages are rendered from, anew for each visitor. It is never served whole, and
# long titles must not cut a section that fits as XML.
LINKS = Format("links", ".html", "text/html", _link_lines, has_titles=True, has_byte_limit=False)
