"""The formats of a section. Each writes a batch of entries at a time."""

import json
from collections.abc import Callable, Collection
from typing import NamedTuple

from ..entries.columns import EntryColumns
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
    return "".join(
        json.dumps([entry.location, (entry.title or "")[:TITLE_LENGTH] or None, entry.lastmod])
        + "\n"
        for entry in columns
    )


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
