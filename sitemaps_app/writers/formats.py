"""The spellings of a section. Each writes one string for each page."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from ..entries.page import Page
from . import xml

TITLE_LENGTH = 500


class Format(NamedTuple):
    name: str
    entries: Callable[[Sequence[Page]], list[str]]
    head: Callable[[Collection[str]], str] = lambda extensions: ""
    tail: str = ""
    has_titles: bool = False
    has_byte_limit: bool = True


def _text_lines(pages: Sequence[Page]) -> list[str]:
    return [f"{page.location}\n" for page in pages]


def _link_lines(pages: Sequence[Page]) -> list[str]:
    return [
        json.dumps([page.location, (page.title or "")[:TITLE_LENGTH] or None, page.lastmod]) + "\n"
        for page in pages
    ]


XML = Format("xml", xml.urlset_entries, xml.urlset_head, xml.URLSET_TAIL)
TEXT = Format("txt", _text_lines)
# What the HTML pages are rendered from, anew for each visitor. It is never served whole, and
# long titles must not cut a section that fits as XML.
LINKS = Format("links", _link_lines, has_titles=True, has_byte_limit=False)
