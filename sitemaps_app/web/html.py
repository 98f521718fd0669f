"""The sitemap for people. Its links come from the cache, and each page is rendered per visitor."""

from __future__ import annotations

import gzip
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from django.core.paginator import InvalidPage, Page, Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.cache import patch_cache_control
from django.utils.text import capfirst
from django.utils.translation import get_language_info, gettext

from ..building.addresses import Address
from ..building.planning import Plan
from ..caching.files import file_at
from ..caching.sections import SourcePlan
from ..caching.store import DAY, NoRows, Store, Unavailable
from ..protocol.entries.text import clean_text
from ..protocol.writers.formats import LINKS
from ..protocol.writers.xml import stylesheet_bytes
from ..rows.blocks import Span
from ..sources.registry import Registration, sources_on
from .part_ends import PartEnds
from .views import for_crawlers, with_visit
from .visits import Visit

T = TypeVar("T")

# A page may hold 1,000 links. The rest are left for the paging and the site's own menus.
LINKS_PER_PAGE = 500


class Section(NamedTuple):
    registration: Registration
    number: int | None  # None for a source's only section.
    span: Span | None
    lastmod: str | None


class Link(NamedTuple):
    url: str
    title: str | None
    date: date | None
    is_ambiguous: bool = False  # Another link has the same title, as translations often do.
    language: str | None = None  # As hreflang.

    @property
    def language_name(self) -> str | None:
        """In that language itself, so that its readers find it."""
        if not self.language:
            return None
        try:
            known = get_language_info(self.language.lower())
        except KeyError:
            return self.language
        name = capfirst(known["name_local"])
        return name if known["code"] == self.language.lower() else f"{name} ({self.language})"


@with_visit
def index(visit: Visit) -> HttpResponse:
    def find(store: Store) -> tuple[list[Section], bool]:
        sections: list[Section] = []
        failure = None
        for registration in sources_on(visit.origin):
            try:
                sections += _sections(registration, store.get(SourcePlan(registration)).content)
            except Unavailable as error:
                failure = error
        if failure and not sections:
            raise failure
        return sections, bool(failure)

    sections, has_failed = visit.read(find)
    return _list_sections(visit, sections, title=gettext("Sitemap"), is_incomplete=has_failed)


@with_visit
def file(visit: Visit, address: Address) -> HttpResponse:
    registration = address.registration
    try:
        cached, number = visit.read(
            lambda store: (store.get(file_at(address, LINKS)), _number(store, address))
        )
    except NoRows:
        raise Http404("This part has no rows.") from None
    title = _heading(visit, registration)
    if cached.content.is_index:
        sections = list(_sections(registration, visit.get(SourcePlan(registration)).content))
        return _list_sections(visit, sections, title=title, is_one_source=True)
    page = _page(visit.request, range(cached.content.entries))
    links = _links(cached.content.body, page)
    return _render(
        visit.request,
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


def _list_sections(visit: Visit, sections: list[Section], **context: Any) -> HttpResponse:
    page = _page(visit.request, sections)
    groups: dict[Registration, dict[str, Any]] = {}
    ends: dict[str, list[str]] = {}
    for registration, number, span, lastmod in page:
        address = Address(registration, span).name
        url = reverse("sitemaps_app:html-file", kwargs={"address": address})
        if registration not in groups:
            groups[registration] = {"heading": _heading(visit, registration), "parts": []}
            if span:
                with suppress(Unavailable):  # The links work without them.
                    ends |= json.loads(visit.get(PartEnds(registration)).content.body)
        first, last = ends.get(address) or (None, None)
        part = {"url": url, "number": number, "date": _day(lastmod), "first": first, "last": last}
        groups[registration]["parts"].append(part)
    return _render(visit.request, "index", page, sources=list(groups.values()), **context)


def _sections(registration: Registration, plan: Plan) -> Iterator[Section]:
    sections = plan.sections
    for number, (span, lastmod, *_) in enumerate(sections, 1):
        if len(sections) == 1:  # The whole source's address lasts, where a part's may not.
            yield Section(registration, None, None, lastmod)
        else:
            yield Section(registration, number, span, lastmod)


def _heading(visit: Visit, registration: Registration) -> str:
    title = clean_text(registration.create(visit.origin).feed_title or "")
    return title or capfirst(registration.name.replace("_", " ").replace("-", " "))


def _number(store: Store, address: Address) -> int | None:
    """What the index calls the section. It is not worth making a plan for."""
    plan = store.load(SourcePlan(address.registration)) if address.span else None
    spans: list[Span | None] = [each.span for each in plan.content.sections] if plan else []
    return spans.index(address.span) + 1 if len(spans) > 1 and address.span in spans else None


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
