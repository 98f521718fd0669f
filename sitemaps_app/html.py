"""Serve the HTML sitemap. Its links are cached, and each page is rendered per visitor."""

from __future__ import annotations

import gzip
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from django.core.paginator import InvalidPage, Page, Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.cache import patch_cache_control
from django.utils.text import capfirst
from django.utils.translation import gettext

from .building.entries import EntryReader
from .building.files import Address, BuiltFile
from .building.labels import group_label, language_name
from .cache.dependencies import Dependencies
from .cache.files import file_at
from .cache.groups import groups_of
from .cache.plans import get_plan, stored_plan
from .cache.source_file import SourceFile
from .cache.store import DAY, Busy, NoRows, Store, Unavailable
from .formats.entries import CleanEntry
from .formats.values import clean_text
from .formats.writers import LINKS, stylesheet_bytes
from .rows.ranges import KeyRange
from .rows.readers import OffsetReader
from .sitemap_request import SitemapRequest
from .sources.registry import Group, Registration, sources_on
from .views import for_crawlers, sitemap_view

MOST_SECTIONS = 200  # Each costs three queries.
MOST_SECTIONS_BY_OFFSET = 10  # There, each query also passes over all the rows before it.
_ROWS = 5  # Read at each end, as some may not be listed.
_NAME_LENGTH = 80


T = TypeVar("T")

# A page may hold 1,000 links. The rest are left for the paging and the site's own menus.
LINKS_PER_PAGE = 500


class Section(NamedTuple):
    registration: Registration
    number: int | None  # None for a source's only section.
    key_range: KeyRange | None
    lastmod: str | None


class Link(NamedTuple):
    url: str
    title: str | None
    date: date | None
    is_ambiguous: bool = False  # Another link has the same title, as translations often do.
    language: str | None = None  # As hreflang.

    @property
    def language_name(self) -> str | None:
        return language_name(self.language) if self.language else None


@sitemap_view
def index(sitemap_request: SitemapRequest) -> HttpResponse:
    def find(store: Store) -> tuple[list[Section], bool]:
        sections: list[Section] = []
        failure = None
        for registration in sources_on(sitemap_request.origin):
            try:
                sections += _sections(store, registration)
            except Busy:
                raise  # The visitor waits for that build.
            except Unavailable as error:
                failure = error
        if failure and not sections:
            raise failure
        return sections, bool(failure)

    sections, has_failed = sitemap_request.read(find)
    return _list_sections(
        sitemap_request, sections, title=gettext("Sitemap"), is_incomplete=has_failed
    )


@sitemap_view
def file(sitemap_request: SitemapRequest, address: Address) -> HttpResponse:
    registration = address.registration
    try:
        cached, number = sitemap_request.read(
            lambda store: (store.get(file_at(address, LINKS)), _number(store, address))
        )
    except NoRows:
        raise Http404("This section has no rows.") from None
    if not cached.content.entries:
        sitemap_request.require_listed(address)
    title = _heading(sitemap_request, registration)
    if cached.content.is_index:
        sections = sitemap_request.read(lambda store: list(_sections(store, registration)))
        return _list_sections(
            sitemap_request, sections, title=title, is_one_source=not registration.has_groups
        )
    page = _page(sitemap_request.request, range(cached.content.entries))
    links = _links(cached.content.body, page)
    return _render(
        sitemap_request.request,
        "section",
        page,
        title=title,
        part=number,
        links=links,
        has_languages=len({link.language for link in links} - {None}) > 1,
    )


@for_crawlers
def stylesheet(request: HttpRequest) -> HttpResponse:
    headers = {"Cache-Control": f"public, max-age={DAY}"}
    return HttpResponse(stylesheet_bytes(), "text/css; charset=utf-8", headers=headers)


def _list_sections(
    sitemap_request: SitemapRequest, sections: list[Section], **context: Any
) -> HttpResponse:
    page = _page(sitemap_request.request, sections)
    groups: dict[Registration, dict[str, Any]] = {}
    ends: dict[str, list[str]] = {}
    for registration, number, key_range, lastmod in page:
        address = Address(registration, key_range).name
        url = reverse("sitemaps_app:html-file", kwargs={"address": address})
        if registration not in groups:
            groups[registration] = {"heading": _heading(sitemap_request, registration), "parts": []}
            if key_range:
                with suppress(Unavailable):  # The links work without them.
                    ends |= json.loads(sitemap_request.get(SectionEnds(registration)).content.body)
        first, last = ends.get(address) or (None, None)
        part = {"url": url, "number": number, "date": _day(lastmod), "first": first, "last": last}
        groups[registration]["parts"].append(part)
    return _render(sitemap_request.request, "index", page, sources=list(groups.values()), **context)


def _sections(store: Store, registration: Registration) -> Iterator[Section]:
    for group in groups_of(store, registration):
        sections = get_plan(store, group).content.sections
        for number, (key_range, lastmod, *_) in enumerate(sections, 1):
            if len(sections) == 1:  # The main file's address lasts, where a section's may not.
                yield Section(group, None, None, lastmod)
            else:
                yield Section(group, number, key_range, lastmod)


def _heading(sitemap_request: SitemapRequest, registration: Registration) -> str:
    root = registration.root
    source = root.create(sitemap_request.origin)
    title = clean_text(source.feed_title or "")
    name = registration.name if root.read_mapping else root.name
    title = title or capfirst(name.replace("_", " ").replace("-", " "))
    if isinstance(registration, Group) and not root.read_mapping:
        return f"{title}: {group_label(source, registration) or gettext('Other')}"
    return title


def _number(store: Store, address: Address) -> int | None:
    """Return the section's number in the HTML index, if the plan is cached."""
    plan = stored_plan(store, address.registration) if address.key_range else None
    sections = plan.content.sections if plan else []
    numbers = {section.key_range: number for number, section in enumerate(sections, 1)}
    return numbers.get(address.key_range) if address.key_range and len(sections) > 1 else None


def _links(packed: bytes, page: Page[int]) -> list[Link]:
    start = (page.number - 1) * LINKS_PER_PAGE
    with gzip.open(BytesIO(packed)) as lines:
        rows = [json.loads(line) for line in islice(lines, start, start + LINKS_PER_PAGE)]
    titles = Counter(title for _, title, *_ in rows if title)
    return [
        Link(url, title, _day(lastmod), titles[title] > 1, language)
        for url, title, lastmod, language in rows
    ]


def _day(lastmod: str | None) -> date | None:
    if lastmod and "T" in lastmod:
        with suppress(OverflowError):  # The visitor's time zone may take it past the year 9999.
            return timezone.localdate(datetime.fromisoformat(lastmod))
    return date.fromisoformat(lastmod[:10]) if lastmod else None


def _page(request: HttpRequest, items: Sequence[T]) -> Page[T]:
    try:
        return Paginator(items, LINKS_PER_PAGE).page(request.GET.get("page", 1))
    except InvalidPage as error:
        raise Http404(str(error)) from error


def _render(request: HttpRequest, name: str, page: Page[Any], **context: Any) -> HttpResponse:
    numbers = list(page.paginator.get_elided_page_range(page.number, on_each_side=2, on_ends=1))
    context.update(page=page, page_numbers=numbers)
    response = render(request, f"sitemaps_app/{name}.html", context)
    patch_cache_control(response, private=True)  # The site's layout may show who is logged in.
    return response


@dataclass(frozen=True)
class SectionEnds(SourceFile[BuiltFile]):
    """JSON with the first and last page of each section, which tell a visitor what it covers."""

    content_type = BuiltFile
    name = "ends of its sections"

    def build(self, store: Store, dependencies: Dependencies) -> BuiltFile:
        reader = self.open(store, dependencies, titles=True).reader
        reader.verify(reader.rows.space)
        plan = get_plan(store, self.registration)
        dependencies.rely_on(plan)
        key_ranges = [section.key_range for section in plan.content.sections]
        most = MOST_SECTIONS_BY_OFFSET if isinstance(reader.rows, OffsetReader) else MOST_SECTIONS
        ends = {}
        if len(key_ranges) <= most:
            for key_range in key_ranges:
                store.locks.renew()
                ends[Address(self.registration, key_range).name] = _ends(reader, key_range)
        return BuiltFile(json.dumps(ends).encode())


def _ends(reader: EntryReader, key_range: KeyRange) -> list[str]:
    def entries(key_range: KeyRange) -> list[CleanEntry]:
        return list(reader.each_entry(islice(reader.rows.batches(key_range, _ROWS), 1)))

    last_key = reader.rows.last_key(key_range)
    if last_key is None:
        return []
    head = entries(key_range)
    tail = entries(key_range._replace(low=max(key_range.low, last_key - _ROWS + 1), high=last_key))
    if not (head and tail):
        return []
    last = next(entry for entry in tail if entry.key == tail[-1].key)  # In its first language.
    return [_name(head[0]), _name(last)]


def _name(entry: CleanEntry) -> str:
    name = entry.title or unquote(urlsplit(entry.location).path)
    return name if len(name) <= _NAME_LENGTH else f"{name[: _NAME_LENGTH - 1]}…"
