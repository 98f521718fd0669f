"""Find out for the staff page whether a URL is listed, and if not, why."""

from __future__ import annotations

import gzip
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args
from urllib.parse import parse_qsl, unquote, urldefrag, urljoin, urlsplit
from xml.sax import saxutils

from django import forms
from django.core import signing
from django.core.exceptions import ValidationError
from django.db.models import CharField, Model, Q, SlugField
from django.utils import translation
from django.utils.text import capfirst

from ..anonymous import current_request
from ..audit.client import PageClient, PageResponse
from ..audit.kinds import Kind
from ..audit.pages import page_problems
from ..building.entries import EntryReader
from ..building.files import Address, BuiltFile
from ..building.login import needs_login
from ..building.plan import SectionWalk
from ..cache.groups import sections_of
from ..cache.sections import Section
from ..cache.store import NoRows, Store, Unavailable, Unfinished
from ..conf import Origin, SiteRoot
from ..formats import limits
from ..formats.urls import clean_url
from ..robots import RobotsFilter
from ..sources.registry import Registration, sources_on
from .steps import Cursor, StepForm

_PROBLEM_BY_KIND = {
    Kind.REDIRECT: "redirect",
    Kind.NOINDEX: "noindex",
    Kind.OTHER_CANONICAL: "canonical",
}
_PROBLEM_BY_STATUS = {401: "closed", 403: "closed", 404: "missing", 410: "missing"}

_MAX_WORDS = 12
_MAX_ROWS = 20

# Why a row is not listed, with the most useful explanation first.
RowStatus = Literal["new", "error", "moved", "unwanted"]

SECONDS = 5  # After this long, a request starts no further file.

# A domain or an IP address before a slash, or any name with a port. "about.html" is a path.
_HOST = re.compile(r"([\w.-]+\.[^\W\d]{2,}|[\d.]{7,})/|[\w.-]+:\d+(/|$)")
# The fields of Search that go to its next step in the URL. They are signed, as staff trust them.
_CARRIED = ("listed_as", "file", "listed_targets", "has_lost_rows", "has_gaps")


class PageProblem(NamedTuple):
    """Something about the page itself, such as a redirect, that keeps it out of search results."""

    kind: str  # reasons.html has a sentence for each kind.
    detail: str
    target: str | None = None  # Where a redirect or a canonical link leads.


@dataclass(frozen=True)
class Row:
    """A database row, shown only by its key, since the staff user may not be allowed to see it."""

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


class RowMatch(NamedTuple):
    """The row that a URL belongs to, and why its source does not list it there."""

    status: RowStatus
    row: Row
    source: str
    detail: str = ""  # The error, or the URL that it is listed under.
    is_sure: bool = True  # False if only the row's key or slug matches the URL.


@dataclass
class Search:
    """The result of looking up one URL."""

    url: str
    listed_as: str | None = None  # The URL itself, or another spelling of it.
    file: str | None = None
    rest: Cursor | None = None  # Where time ran out.
    failed_files: list[str] = field(default_factory=list)  # Files that could not be built.
    has_gaps: bool = False  # Whether this step or an earlier one met such a file.
    closing_rule: str | None = None  # The robots.txt rule that disallows the URL.
    needs_login: bool = False  # Whether Django's LoginRequiredMiddleware closes its view.
    is_foreign: bool = False
    page_problems: list[PageProblem] | None = None  # None if the page was not requested.
    listed_targets: list[str] = field(default_factory=list)  # Redirect targets that are listed.
    row: RowMatch | None = None
    has_lost_rows: bool = False  # Whether errors keep any rows out of the files that were read.

    @property
    def is_unexplained(self) -> bool:
        """Return True if the page may be indexed, yet is in none of the files."""
        return self.page_problems == [] and not (self.file or self.rest or self.has_gaps)

    @property
    def is_listed_without_query(self) -> bool:
        return "?" in self.url and "?" not in (self.listed_as or "?")

    @property
    def so_far(self) -> str:
        """Return the result up to now, signed, for the link to the next step."""
        found = {name: getattr(self, name) for name in _CARRIED}
        return signing.dumps({"url": self.url, **found}, salt=__name__, compress=True)


@dataclass(frozen=True)
class SearchCursor(Cursor):
    so_far: dict[str, Any] = field(default_factory=dict)  # Fields of the earlier step's Search.


class LookupForm(StepForm):
    url = forms.CharField(max_length=limits.MAX_URL_LENGTH)
    so_far = forms.CharField(required=False)

    def __init__(self, data: Any, origin: Origin) -> None:
        super().__init__(data)
        self._origin = origin

    def clean_url(self) -> str:
        try:
            return _clean_input(self.cleaned_data["url"], self._origin)
        except ValueError as error:
            raise forms.ValidationError(f"That is not a URL or a path: {error}.") from None

    def clean_so_far(self) -> dict[str, Any]:
        text = self.cleaned_data["so_far"]
        try:
            return dict(signing.loads(text, salt=__name__)) if text else {}
        except signing.BadSignature:
            raise forms.ValidationError("That link is damaged. Press Look up again.") from None

    @property
    def start(self) -> SearchCursor:
        return SearchCursor(**vars(super().start), so_far=self.cleaned_data["so_far"])


def look_up(store: Store, url: str, start: SearchCursor) -> Search:
    """Search the files that a crawler would get, up to the first that lists the URL.

    `start` is the `rest` of an earlier search that ran out of time.
    """
    origin = store.root.origin
    search = Search(**start.so_far) if start.so_far.get("url") == url else Search(url)
    own = _on_origin(url, origin)
    search.is_foreign = not own
    page = own or url
    search.closing_rule = RobotsFilter(origin).closing_rule(page)
    search.needs_login = needs_login(origin, page)
    is_open_here = bool(own) and not (search.closing_rule or search.needs_login)

    keeps_query = False
    response = _request_page(store.root, page) if is_open_here else None
    if response:
        search.page_problems = _problems_of(store.root, page, response)
        keeps_query = _needs_query(store.root, page, response)
    spellings = _spellings(url, page, keeps_query=keeps_query)
    _search_files(store, search, start, spellings)
    is_in_no_file = not (search.listed_as or search.rest)
    if is_open_here and is_in_no_file:
        search.row = _find_row(spellings, origin)
    return search


def _request_page(root: SiteRoot, url: str) -> PageResponse | None:
    """Return what an anonymous visitor gets at the URL, or None if that cannot be found out."""
    # A site that refuses the app's own requests would refuse this one, whatever the page.
    if current_request.get() is None or root.visitor_host is not None:
        return None
    client = PageClient(root, is_in_server=True)
    if not client.serves(url):
        return None
    return replace(client.get(url), error=None)  # A traceback is not for all staff.


def _search_files(store: Store, search: Search, start: Cursor, spellings: list[str]) -> None:
    """Record in `search` where its URL is listed, or else another spelling of it."""
    targets = [problem.target for problem in search.page_problems or () if problem.target]
    for file, built in _SectionReader(store, search, start):
        xml = gzip.decompress(built.body)
        search.listed_targets += [target for target in targets if _loc_element(target) in xml]
        search.has_lost_rows |= any("row left out" in text for text in built.first_problems)
        if _loc_element(search.url) in xml:
            search.listed_as, search.file = search.url, file
            break
        if not search.listed_as:
            search.listed_as = _first_listed(xml, spellings)
            search.file = file if search.listed_as else None
    search.has_gaps |= bool(search.failed_files)


class _SectionReader:
    """Yield each section's URL and content. Record failures and the time-out in the search."""

    def __init__(self, store: Store, search: Search, start: Cursor) -> None:
        self._store, self._search, self._start = store, search, start
        store.deadline = self._deadline = time.monotonic() + SECONDS
        self._has_begun = False  # Each search gets at least one file further.

    def __iter__(self) -> Iterator[tuple[str, BuiltFile]]:
        for registration in self._start.remaining(sources_on(self._store.root.origin)):
            if self._is_out_of_time():
                self._search.rest = Cursor(registration.name)
                return
            for position, address in enumerate(self._addresses(registration)):
                yield from self._read(address, position)
                if self._search.rest:
                    break
            if self._search.rest:
                return
            self._has_begun = True

    def _is_out_of_time(self) -> bool:
        return self._has_begun and time.monotonic() >= self._deadline

    def _addresses(self, registration: Registration) -> list[Address]:
        try:
            return sections_of(self._store, registration)
        except Unfinished:
            is_first = registration.name == self._start.source
            self._search.rest = self._start if is_first else Cursor(registration.name)
        except Unavailable:
            self._search.failed_files.append(Address(registration).url(self._store.root))
        return []

    def _read(self, planned: Address, position: int) -> Iterator[tuple[str, BuiltFile]]:
        """Yield a planned section, and the further ones that it has overflowed into."""
        source, whole = planned
        assert whole
        walk = SectionWalk([whole])
        for key_range in walk:
            address = Address(source, key_range)
            if self._start.skips(address, position):
                continue
            # A cursor into groups cannot point within a section that has overflowed.
            may_stop = key_range == whole or not source.root.has_groups
            if may_stop and self._is_out_of_time():
                self._search.rest = Cursor.at(address, position)
                return
            self._has_begun, url = True, address.url(self._store.root)
            try:
                built = self._store.get(Section(source, key_range)).content
            except Unavailable:
                self._search.failed_files.append(url)
            except NoRows:
                continue
            else:
                yield url, built
                if built.overflow_after is not None:
                    walk.overflowed(key_range, built.overflow_after)


def _problems_of(root: SiteRoot, url: str, response: PageResponse) -> list[PageProblem]:
    """List what is wrong with the page's response."""
    found: dict[str, PageProblem] = {}
    for kind, detail in page_problems(url, response, ()):
        name = _PROBLEM_BY_KIND.get(kind) or _PROBLEM_BY_STATUS.get(response.status, "broken")
        target = None
        if name in ("redirect", "canonical"):
            named = response.headers.get("location") if response.status != 200 else None
            target = named or detail.rpartition(" ")[2]
            with suppress(ValueError):
                target = clean_url(urldefrag(urljoin(url, target)).url, root.origin.url)
        found.setdefault(name, PageProblem(name, detail, target))
    return list(found.values())


def _needs_query(root: SiteRoot, url: str, response: PageResponse) -> bool:
    """Return True if the page's canonical link has a query string, as that of `?page=2` may."""
    problems = _problems_of(root, url.partition("?")[0], response)
    return any(each.kind == "canonical" and "?" in (each.target or "") for each in problems)


def _find_row(spellings: list[str], origin: Origin) -> RowMatch | None:
    """Find the row that has one of these URLs. The first is the one that was entered."""
    found: list[RowMatch] = []
    for registration in sources_on(origin):
        if registration.model:
            with suppress(Exception):  # A failing source is reported by its own files.
                found += _matching_rows(registration, registration.model, spellings, origin)
    return min(
        found,
        key=lambda each: (not each.is_sure, get_args(RowStatus).index(each.status)),
        default=None,
    )


def _matching_rows(
    registration: Registration, model: type[Model], spellings: list[str], origin: Origin
) -> Iterator[RowMatch]:
    url = spellings[0]
    for item in model._default_manager.filter(_key_or_slug_in(url, model))[:_MAX_ROWS]:
        own_url = _absolute_url_of(item, url, origin)
        reader = EntryReader(registration, origin, extras=False, call_methods=True)
        batch = reader.rows.where(pk=item.pk)
        if batch is None:
            return
        urls = [entry.location for entry in reader.each_entry([batch])]
        errors = [problem.reason for problem in reader.problems if problem.loss == "row"]
        row, name = Row(model, item.pk), registration.name
        if set(urls) & set(spellings):
            yield RowMatch("new", row, name)
        elif errors and own_url in (*spellings, None):
            yield RowMatch("error", row, name, errors[0], is_sure=own_url is not None)
        elif own_url in spellings:
            yield RowMatch("moved", row, name, urls[0]) if urls else RowMatch("unwanted", row, name)


def _key_or_slug_in(url: str, model: type[Model]) -> Q:
    """Return a filter for rows whose key or slug occurs in the URL, on indexed columns only."""
    words = _words_in(url)[:_MAX_WORDS]
    named = Q(pk__in=[])
    for each in model._meta.concrete_fields:
        is_slug = isinstance(each, SlugField) and getattr(each, "db_index", False)
        is_unique_text = each.unique and isinstance(each, CharField)
        if each.primary_key or is_slug or is_unique_text:
            for word in words:
                with suppress(ValidationError):
                    named |= Q(**{each.attname: each.to_python(word)})
    return named


def _words_in(url: str) -> list[str]:
    """Return the parts of a URL that may be a key or a slug, from the end of its path first."""
    parts = urlsplit(url)
    segments = unquote(parts.path).split("/")
    query_values = dict(parse_qsl(parts.query)).values()
    words = []
    for piece in [*reversed(segments), *query_values]:
        without_extension = piece.rpartition(".")[0]
        numbers_at_ends = re.findall(r"^[0-9]+|[0-9]+$", piece)
        words += [piece, without_extension, *numbers_at_ends]
    return [word for word in dict.fromkeys(words) if word and word.isprintable()]


def _absolute_url_of(item: Any, asked: str, origin: Origin) -> str | None:
    """Return the row's get_absolute_url(), in the language of the URL that was entered."""
    language = translation.get_language_from_path(urlsplit(asked).path)
    with suppress(Exception), translation.override(language or translation.get_language()):
        return clean_url(item.get_absolute_url(), origin.url)
    return None


def _clean_input(text: str, origin: Origin) -> str:
    """Return the full URL for what was pasted: a URL with or without its scheme, or a path."""
    text = text.strip().partition("#")[0] or "/"
    first = re.split("[/?]", text)[0].lower()
    if first.removeprefix("www.") == origin.host.removeprefix("www.") or _HOST.match(text):
        text = f"//{text}"
    return clean_url(text, origin.url)


def _on_origin(url: str, origin: Origin) -> str | None:
    """Return the URL with the origin's scheme and `www.`, or None if it is another site's."""
    parts = urlsplit(url)
    if parts.netloc.removeprefix("www.") != origin.host.removeprefix("www."):
        return None
    return origin.url + url.removeprefix(f"{parts.scheme}://{parts.netloc}")


def _spellings(url: str, own: str, *, keeps_query: bool) -> list[str]:
    """Return the URL, then its variants with and without the final slash and the query."""
    address, mark, query = own.partition("?")
    bare = address.rstrip("/")
    tails = [mark + query] if keeps_query else [mark + query, ""]
    variants = [f"{bare}{slash}{tail}" for tail in tails for slash in ("/", "")]
    return list(dict.fromkeys([url, *variants]))


def _loc_element(url: str) -> bytes:
    escaped = saxutils.escape(url, {"'": "&apos;"})
    return f"<loc>{escaped}</loc>".encode()


def _first_listed(xml: bytes, urls: list[str]) -> str | None:
    """Return the first of these URLs that the file lists, ignoring case."""
    lower = xml.lower()
    for tag in map(_loc_element, urls):
        at = lower.find(tag.lower())
        if at >= 0:
            found = xml[at : at + len(tag)].decode().removeprefix("<loc>").removesuffix("</loc>")
            return saxutils.unescape(found, {"&apos;": "'"})
    return None
