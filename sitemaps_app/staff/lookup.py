"""Is this URL listed, and in which file? It reads the files that a crawler would get."""

from __future__ import annotations

import gzip
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any
from urllib.parse import urlsplit
from xml.sax import saxutils

from django import forms

from ..building.addresses import Address
from ..building.walking import SectionWalk
from ..caching.sections import Section, SourcePlan
from ..caching.store import NoRows, Store, Unavailable
from ..conf.origins import Origin
from ..conf.robots import RobotsFilter
from ..protocol import limits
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


class LookupForm(forms.Form):
    url = forms.CharField(max_length=limits.MAX_URL_LENGTH)
    # Where an earlier search ran out of time.
    source = forms.ChoiceField(choices=lambda: [(n, n) for n in registry.sources], required=False)
    key = forms.IntegerField(required=False)
    gaps = forms.BooleanField(required=False)  # Whether it met files that it could not read.

    def __init__(self, data: Any, origin: Origin) -> None:
        super().__init__(data)
        self._origin = origin

    def clean_url(self) -> str:
        try:
            return clean_typed(self.cleaned_data["url"], self._origin)
        except ValueError as error:
            raise forms.ValidationError(f"That is not a URL or a path: {error}.") from None

    @property
    def start(self) -> tuple[str, int | None] | None:
        registration, key = self.cleaned_data["source"], self.cleaned_data["key"]
        return (registration, key) if registration else None


def clean_typed(text: str, origin: Origin) -> str:
    """A URL as people paste it: whole, or without its scheme, or only its path."""
    text = text.strip()
    first = text.partition("/")[0].lower()
    if first.removeprefix("www.") == origin.host.removeprefix("www."):
        text = f"//{text}"
    return clean_url(text, origin.url)


def find(store: Store, url: str, start: tuple[str, int | None] | None = None) -> Search:
    """Stop at the first file that lists the URL. `start` is the `rest` of an earlier search."""
    search = Search(url, is_disallowed=RobotsFilter(store.root.origin).is_closed(url))
    spellings = _spellings(url, store.root.origin)
    for file, xml in _sections(store, search, start):
        if listed_as := _first_in(xml, spellings):
            search.listed_as, search.file = listed_as, file
            break
    return search


def _sections(
    store: Store, search: Search, start: tuple[str, int | None] | None
) -> Iterator[tuple[str, bytes]]:
    deadline = time.monotonic() + SECONDS
    first_name, first_key = start or (None, None)
    has_begun = False  # Each search gets at least one file further.
    everything = registry.sources_on(store.root.origin)
    for registration in dropwhile(lambda each: first_name not in (None, each.name), everything):
        if has_begun and time.monotonic() >= deadline:
            search.rest = registration.name, None
            return
        try:
            spans = [each.span for each in store.get(SourcePlan(registration)).content.sections]
        except Unavailable:
            search.unread.append(Address(registration).url(store.root))
            spans = []
        walk = SectionWalk(spans)
        for span in walk:
            if registration.name == first_name and first_key is not None and span.high < first_key:
                continue
            if has_begun and time.monotonic() >= deadline:
                search.rest = registration.name, span.low
                return
            has_begun, url = True, Address(registration, span).url(store.root)
            try:
                built = store.get(Section(registration, span, is_planned=True)).content
            except Unavailable:
                search.unread.append(url)
            except NoRows:
                continue
            else:
                yield url, gzip.decompress(built.body)
                if built.cut is not None:
                    walk.overflowed(span, built.cut)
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
