"""The spellings of a section. Each writes a batch of pages at a time."""

import json
from collections.abc import Callable, Collection
from typing import NamedTuple

from ..entries.columns import EntryColumns
from . import xml

TITLE_LENGTH = 500


class Format(NamedTuple):
    name: str
    entries: Callable[[EntryColumns], str]
    head: Callable[[Collection[str]], str] = lambda extensions: ""
    tail: str = ""
    has_titles: bool = False
    has_byte_limit: bool = True


def _text_lines(pages: EntryColumns) -> str:
    return "".join([f"{location}\n" for location in pages.locations])


def _link_lines(pages: EntryColumns) -> str:
    return "".join(
        json.dumps([page.location, (page.title or "")[:TITLE_LENGTH] or None, page.lastmod]) + "\n"
        for page in pages
    )


XML = Format("xml", xml.urlset_entries, xml.urlset_head, xml.URLSET_TAIL)
TEXT = Format("txt", _text_lines)
# What the HTML pages are rendered from, anew for each visitor. It is never served whole, and
# long titles must not cut a section that fits as XML.
LINKS = Format("links", _link_lines, has_titles=True, has_byte_limit=False)
