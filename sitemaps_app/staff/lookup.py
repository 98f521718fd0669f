"""Is this URL listed, and in which file? It reads the files that a crawler would get."""

from __future__ import annotations

import gzip
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import urlsplit
from xml.sax import saxutils

from ..caching.files import Files
from ..caching.store import Unavailable
from ..conf.origins import Origin
from ..conf.robots import RobotsFilter
from ..protocol.entries.urls import clean_url
from ..sources import registry

SECONDS = 5  # After this long, no further file is started.


@dataclass
class Search:
    url: str
    listed_as: str | None = None
    file: str | None = None
    rest: tuple[str, int | None] | None = None  # The source and key at which time ran out.
    unread: list[str] = field(default_factory=list)  # Files that could not be had.
    is_disallowed: bool = False


def clean_typed(text: str, origin: Origin) -> str:
    """A URL as people paste it: whole, or without its scheme, or only its path."""
    text = text.strip()
    first = text.partition("/")[0].lower()
    if first.removeprefix("www.") == origin.host.removeprefix("www."):
        text = f"//{text}"
    return clean_url(text, origin.url)


def find(files: Files, url: str, start: tuple[str, int | None] | None = None) -> Search:
    """Stop at the first file that lists the URL. `start` is the `rest` of an earlier search."""
    search = Search(url, is_disallowed=RobotsFilter(files.origin).is_closed(url))
    spellings = _spellings(url, files.origin)
    for file, xml in _sections(files, search, start):
        if listed_as := _first_in(xml, spellings):
            search.listed_as, search.file = listed_as, file
            break
    return search


def _sections(
    files: Files, search: Search, start: tuple[str, int | None] | None
) -> Iterator[tuple[str, bytes]]:
    deadline = time.monotonic() + SECONDS
    names = list(registry.sources)
    first_name, first_key = start or (None, None)
    has_begun = False  # Each search gets at least one file further.
    for name in names[names.index(first_name) if first_name else 0 :]:
        if (source := registry.sources[name]) not in files.sources:
            continue
        if has_begun and time.monotonic() >= deadline:
            search.rest = name, None
            return
        try:
            spans = [part.span for part in reversed(files.parts(source))]
        except Unavailable:
            search.unread.append(files.url(source))
            spans = []
        while spans:
            span = spans.pop()
            if name == first_name and first_key is not None and span.high < first_key:
                continue
            if has_begun and time.monotonic() >= deadline:
                search.rest = name, span.low
                return
            has_begun = True
            try:
                copy = files.section(source, span, listed=True)
            except Unavailable:
                search.unread.append(files.url(source, span))
                continue
            if copy:
                yield files.url(source, span), gzip.decompress(copy.content.body)
                if copy.content.cut is not None:
                    spans.append(span.split_after(copy.content.cut)[1])
        has_begun = True


def _spellings(url: str, origin: Origin) -> list[str]:
    """The URL, and then what a person may have meant by it."""
    parts = urlsplit(url)
    is_ours = parts.netloc.removeprefix("www.") == origin.host.removeprefix("www.")
    bare = (origin.url if is_ours else f"{parts.scheme}://{parts.netloc}") + parts.path.rstrip("/")
    query = f"?{parts.query}" if parts.query else ""
    return list(dict.fromkeys([url, f"{bare}/{query}", f"{bare}{query}"]))


def _first_in(xml: bytes, urls: list[str]) -> str | None:
    escaped = (saxutils.escape(url, {"'": "&apos;"}) for url in urls)
    tags = [f"<loc>{url}</loc>".encode() for url in escaped]
    if tags[0] in xml:
        return urls[0]
    lower = xml.lower()
    for tag in tags:
        if (at := lower.find(tag.lower())) >= 0:
            found = xml[at : at + len(tag)].decode().removeprefix("<loc>").removesuffix("</loc>")
            return saxutils.unescape(found, {"&apos;": "'"})
    return None
