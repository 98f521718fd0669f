"""Is this URL listed, and if not, why? It reads the files that a crawler would get."""

from __future__ import annotations

import gzip
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, unquote, urldefrag, urljoin, urlsplit
from xml.sax import saxutils

from django import forms
from django.core import signing
from django.core.exceptions import ValidationError
from django.db.models import CharField, Model, Q, SlugField
from django.utils import translation
from django.utils.text import capfirst

from ..audit.client import Answer, ask
from ..audit.pages import page_faults
from ..audit.report import Kind
from ..build.entries import Lister
from ..build.files import Address, BuiltFile
from ..build.plan import SectionWalk
from ..cache.files import Section, SourcePlan
from ..cache.store import NoRows, Store, Unavailable, Unfinished
from ..conf import Origin, SiteRoot
from ..formats import limits
from ..formats.urls import clean_url
from ..robots import RobotsFilter
from ..sources import registry
from ..sources.registry import Registration, sources_on
from .steps import Place, StepForm

# -- What about a page itself keeps it out of search engines.


_FAULTS = {Kind.REDIRECT: "redirect", Kind.NOINDEX: "noindex", Kind.OTHER_CANONICAL: "canonical"}
_STATUSES = {401: "closed", 403: "closed", 404: "missing", 410: "missing"}


class Verdict(NamedTuple):
    fault: str  # The template has a sentence for each.
    detail: str
    target: str | None = None  # Where a redirect or a canonical link leads.


def judge_page(root: SiteRoot, url: str, answer: Answer) -> list[Verdict]:
    """List what is wrong with the page's answer."""
    verdicts: dict[str, Verdict] = {}
    for kind, detail in page_faults(url, answer, ()):
        fault, target = _FAULTS.get(kind) or _STATUSES.get(answer.status, "broken"), None
        if fault in ("redirect", "canonical"):
            named = answer.headers.get("location") if answer.status != 200 else None
            target = named or detail.rpartition(" ")[2]
            with suppress(ValueError):
                target = clean_url(urldefrag(urljoin(url, target)).url, root.origin.url)
        verdicts.setdefault(fault, Verdict(fault, detail, target))
    return list(verdicts.values())


def needs_query(root: SiteRoot, url: str, answer: Answer) -> bool:
    """Check whether the page's canonical link has a query string, as that of `?page=2` may."""
    verdicts = judge_page(root, url.partition("?")[0], answer)
    return any(each.fault == "canonical" and "?" in (each.target or "") for each in verdicts)


# -- Find the row behind a URL that is not listed, and what its source makes of it.


_MOST_WORDS = 12
_MOST_ROWS = 20

Fate = Literal["new", "error", "moved", "unwanted"]
_MOST_TELLING_FIRST = ["new", "error", "moved", "unwanted"]


@dataclass(frozen=True)
class Row:
    """Known by its key alone, as the reader may have no permission to see more of it."""

    model: type[Model]
    pk: Any

    @property
    def opts(self) -> Any:
        return self.model._meta

    @property
    def key(self) -> str:
        return str(self.pk)

    @property
    def label(self) -> str:
        return f"{capfirst(self.model._meta.verbose_name)} {self.pk}"


class RowFate(NamedTuple):
    fate: Fate
    row: Row
    source: str
    detail: str = ""  # The error, or the URL that it is listed under.
    is_sure: bool = True  # Otherwise the row only has a key or a slug that is in the URL.


def row_behind(spellings: list[str], origin: Origin) -> RowFate | None:
    """Find the row that has one of these URLs. The first is the one that was asked for."""
    found: list[RowFate] = []
    for registration in sources_on(origin):
        if registration.model:
            with suppress(Exception):  # A failing source is reported by its own files.
                found += _fates(registration, registration.model, spellings, origin)
    return min(
        found,
        key=lambda each: (not each.is_sure, _MOST_TELLING_FIRST.index(each.fate)),
        default=None,
    )


def _fates(
    registration: Registration, model: type[Model], spellings: list[str], origin: Origin
) -> Iterator[RowFate]:
    url = spellings[0]
    for item in model._default_manager.filter(_named_in(url, model))[:_MOST_ROWS]:
        own_url = _own_url(item, url, origin)
        lister = Lister(registration, origin, extras=False, call_methods=True)
        if (batch := lister.rows.where(pk=item.pk)) is None:
            return
        urls = [entry.location for entry in lister.each_entry([batch])]
        errors = [problem.reason for problem in lister.problems if problem.loss == "row"]
        row, name = Row(model, item.pk), registration.name
        if set(urls) & set(spellings):
            yield RowFate("new", row, name)
        elif errors and own_url in (*spellings, None):
            yield RowFate("error", row, name, errors[0], is_sure=own_url is not None)
        elif own_url in spellings:
            yield RowFate("moved", row, name, urls[0]) if urls else RowFate("unwanted", row, name)


def _named_in(url: str, model: type[Model]) -> Q:
    """Rows whose key or slug is a piece of the URL. Only indexed columns are asked."""
    parts = urlsplit(url)
    pieces = [*reversed(unquote(parts.path).split("/")), *dict(parse_qsl(parts.query)).values()]
    words = dict.fromkeys(
        word
        for piece in pieces
        for word in (piece, piece.rpartition(".")[0], *re.findall(r"^[0-9]+|[0-9]+$", piece))
        if word and word.isprintable()
    )
    named = Q(pk__in=[])
    for each in model._meta.concrete_fields:
        is_slug = isinstance(each, SlugField) and getattr(each, "db_index", False)
        if each.primary_key or is_slug or (each.unique and isinstance(each, CharField)):
            for word in list(words)[:_MOST_WORDS]:
                with suppress(ValidationError):
                    named |= Q(**{each.attname: each.to_python(word)})
    return named


def _own_url(item: Any, asked: str, origin: Origin) -> str | None:
    """What the row says that its URL is, in the language of the one that was asked for."""
    language = translation.get_language_from_path(urlsplit(asked).path)
    with suppress(Exception), translation.override(language or translation.get_language()):
        return clean_url(item.get_absolute_url(), origin.url)
    return None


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
            key_ranges = [
                each.key_range for each in store.get(SourcePlan(registration)).content.sections
            ]
        except Unfinished:
            search.rest = start if registration.name == start.source else Place(registration.name)
            return
        except Unavailable:
            search.unread.append(Address(registration).url(store.root))
            key_ranges = []
        walk = SectionWalk(key_ranges)
        for key_range in walk:
            if start.is_past(registration, key_range):
                continue
            if has_begun and time.monotonic() >= deadline:
                search.rest = Place(registration.name, key_range.low)
                return
            has_begun, url = True, Address(registration, key_range).url(store.root)
            try:
                built = store.get(Section(registration, key_range, is_planned=True)).content
            except Unavailable:
                search.unread.append(url)
            except NoRows:
                continue
            else:
                yield url, built
                if built.cut is not None:
                    walk.overflowed(key_range, built.cut)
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
