"""Is this URL listed, and if not, why? It reads the files that a crawler would get."""

from __future__ import annotations

import gzip
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit
from xml.sax import saxutils

from django import forms
from django.core import signing

from ..building.addresses import Address
from ..building.builder import BuiltFile
from ..building.walking import SectionWalk
from ..caching.sections import Section, SourcePlan
from ..caching.store import NoRows, Store, Unavailable, Unfinished
from ..conf.origins import Origin
from ..conf.robots import RobotsFilter
from ..protocol import limits
from ..protocol.entries.urls import clean_url
from ..sources import registry
from .rows import RowFate, row_behind
from .steps import Place, StepForm
from .stranger import ask
from .verdict import Verdict, judge_page, needs_query

SECONDS = 5  # After this long, no further file is started.

# A domain or an IP address before a slash, or any name with a port. "about.html" is a path.
_HOST = re.compile(r"([\w.-]+\.[^\W\d]{2,}|[\d.]{7,})/|[\w.-]+:\d+(/|$)")
# What a search has found so far goes to its next step in the URL, signed, as it is shown as fact.
_CARRIED = ("listed_as", "file", "listed_targets", "has_lost_rows", "has_gaps")


@dataclass
class Search:
    url: str
    listed_as: str | None = None  # The URL itself, or else a twin of it.
    file: str | None = None
    rest: Place | None = None  # Where time ran out.
    unread: list[str] = field(default_factory=list)  # Files that could not be had.
    has_gaps: bool = False  # Whether this step or an earlier one met such a file.
    closing_rule: str | None = None  # Of robots.txt.
    is_foreign: bool = False
    verdicts: list[Verdict] | None = None  # None if the page was not asked.
    listed_targets: list[str] = field(default_factory=list)  # Among those of the verdicts.
    row: RowFate | None = None
    has_lost_rows: bool = False  # Whether errors keep any rows out of the files that were read.

    @property
    def is_unexplained(self) -> bool:
        """Whether the page is sound, and in none of the files."""
        return self.verdicts == [] and not (self.file or self.rest or self.has_gaps)

    @property
    def is_twin_without_query(self) -> bool:
        return "?" in self.url and "?" not in (self.listed_as or "?")

    @property
    def so_far(self) -> str:
        found = {name: getattr(self, name) for name in _CARRIED}
        return signing.dumps({"url": self.url, **found}, salt=__name__, compress=True)


@dataclass(frozen=True)
class SearchStart(Place):
    so_far: dict[str, Any] = field(default_factory=dict)  # Fields of the earlier step's Search.


class LookupForm(StepForm):
    url = forms.CharField(max_length=limits.MAX_URL_LENGTH)
    so_far = forms.CharField(required=False)

    def __init__(self, data: Any, origin: Origin) -> None:
        super().__init__(data)
        self._origin = origin

    def clean_url(self) -> str:
        try:
            return clean_typed(self.cleaned_data["url"], self._origin)
        except ValueError as error:
            raise forms.ValidationError(f"That is not a URL or a path: {error}.") from None

    def clean_so_far(self) -> dict[str, Any]:
        text = self.cleaned_data["so_far"]
        try:
            return dict(signing.loads(text, salt=__name__)) if text else {}
        except signing.BadSignature:
            raise forms.ValidationError("That link is damaged. Press Look up again.") from None

    @property
    def start(self) -> SearchStart:
        return SearchStart(**vars(super().start), so_far=self.cleaned_data["so_far"])


def clean_typed(text: str, origin: Origin) -> str:
    """A URL as people paste it: whole, or without its scheme, or only its path."""
    text = text.strip().partition("#")[0] or "/"
    first = re.split("[/?]", text)[0].lower()
    if first.removeprefix("www.") == origin.host.removeprefix("www.") or _HOST.match(text):
        text = f"//{text}"
    return clean_url(text, origin.url)


def find(store: Store, url: str, start: SearchStart) -> Search:
    """Stop at the first file that lists the URL. `start` is the `rest` of an earlier search."""
    root, origin = store.root, store.root.origin
    search = Search(**start.so_far) if start.so_far.get("url") == url else Search(url)
    own = _on_origin(url, origin)
    search.closing_rule = RobotsFilter(origin).closing_rule(own or url)
    search.is_foreign = not own
    # A site that refuses the app's own requests would refuse this one, whatever the page.
    may_ask = not search.closing_rule and root.visitor_host is None
    keeps_query = False
    if own and may_ask and (answer := ask(root, own)):
        search.verdicts, keeps_query = judge_page(root, own, answer), needs_query(root, own, answer)
    targets = [verdict.target for verdict in search.verdicts or () if verdict.target]
    spellings = _spellings(url, own or url, keeps_query=keeps_query)
    for file, built in _sections(store, search, start):
        xml = gzip.decompress(built.body)
        search.listed_targets += [target for target in targets if _tag(target) in xml]
        search.has_lost_rows |= any("row left out" in text for text in built.first_problems)
        if _tag(url) in xml:
            search.listed_as, search.file = url, file
            break
        if not search.listed_as and (twin := _first_in(xml, spellings)):
            search.listed_as, search.file = twin, file
    search.has_gaps |= bool(search.unread)
    if own and not (search.listed_as or search.rest or search.closing_rule):
        search.row = row_behind(spellings, origin)
    return search


def _sections(store: Store, search: Search, start: Place) -> Iterator[tuple[str, BuiltFile]]:
    store.deadline = deadline = time.monotonic() + SECONDS
    has_begun = False  # Each search gets at least one file further.
    for registration in start.onward(registry.sources_on(store.root.origin)):
        if has_begun and time.monotonic() >= deadline:
            search.rest = Place(registration.name)
            return
        try:
            spans = [each.span for each in store.get(SourcePlan(registration)).content.sections]
        except Unfinished:
            search.rest = start if registration.name == start.source else Place(registration.name)
            return
        except Unavailable:
            search.unread.append(Address(registration).url(store.root))
            spans = []
        walk = SectionWalk(spans)
        for span in walk:
            if start.is_past(registration, span):
                continue
            if has_begun and time.monotonic() >= deadline:
                search.rest = Place(registration.name, span.low)
                return
            has_begun, url = True, Address(registration, span).url(store.root)
            try:
                built = store.get(Section(registration, span, is_planned=True)).content
            except Unavailable:
                search.unread.append(url)
            except NoRows:
                continue
            else:
                yield url, built
                if built.cut is not None:
                    walk.overflowed(span, built.cut)
        has_begun = True


def _on_origin(url: str, origin: Origin) -> str | None:
    """With the origin's own scheme and `www.`; None if it is another site's."""
    parts = urlsplit(url)
    if parts.netloc.removeprefix("www.") != origin.host.removeprefix("www."):
        return None
    return origin.url + url.removeprefix(f"{parts.scheme}://{parts.netloc}")


def _spellings(url: str, own: str, *, keeps_query: bool) -> list[str]:
    """The URL, and then what a person may have meant by it."""
    address, mark, query = own.partition("?")
    bare = address.rstrip("/")
    tails = [mark + query] if keeps_query else [mark + query, ""]
    twins = [f"{bare}{slash}{tail}" for tail in tails for slash in ("/", "")]
    return list(dict.fromkeys([url, *twins]))


def _tag(url: str) -> bytes:
    escaped = saxutils.escape(url, {"'": "&apos;"})
    return f"<loc>{escaped}</loc>".encode()


def _first_in(xml: bytes, urls: list[str]) -> str | None:
    """Whatever its capitals."""
    lower = xml.lower()
    for tag in map(_tag, urls):
        if (at := lower.find(tag.lower())) >= 0:
            found = xml[at : at + len(tag)].decode().removeprefix("<loc>").removesuffix("</loc>")
            return saxutils.unescape(found, {"&apos;": "'"})
    return None
