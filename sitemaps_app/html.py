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
from django.utils.translation import gettext

from .addresses import Address
from .entries.text import spell_text
from .files import Files
from .origins import origin_of
from .plans import Part
from .registry import Registration, sources
from .sections.blocks import Span
from .store import DAY, Unavailable
from .stylesheet import stylesheet_bytes
from .views import for_crawlers
from .writers.formats import LINKS

T = TypeVar("T")

# A page may hold 1,000 links. The rest are left for the paging and the site's own menus.
LINKS_PER_PAGE = 500


class Section(NamedTuple):
    source: Registration
    heading: str
    number: int | None  # None for a source's only section.
    span: Span | None
    lastmod: str | None


class Link(NamedTuple):
    url: str
    title: str | None
    date: date | None
    is_ambiguous: bool = False  # Another link has the same title, as translations often do.


@for_crawlers
def index(request: HttpRequest) -> HttpResponse:
    files = Files(origin_of(request))
    sections: list[Section] = []
    failure = None
    for source in sources.values():
        try:
            parts = files.parts(source)
        except Unavailable as error:
            failure = error
        else:
            sections += _sections(files, source, parts)
    if failure and not sections:
        raise failure
    return _list_sections(request, sections, title=gettext("Sitemap"), is_incomplete=bool(failure))


@for_crawlers
def file(request: HttpRequest, address: Address) -> HttpResponse:
    files = Files(origin_of(request))
    source, span = address
    copy = files.section(source, span, LINKS) if span else files.whole(source, LINKS)
    if copy is None:
        raise Http404("This part has no rows.")
    title = _heading(files, source)
    if copy.content.is_index:
        sections = list(_sections(files, source, files.parts(source)))
        return _list_sections(request, sections, title=title, is_one_source=True)
    page = _page(request, range(copy.content.entries))
    links = _links(copy.content.body, page)
    return _render(request, "section", page, title=title, part=_number(files, address), links=links)


@for_crawlers
def stylesheet(request: HttpRequest) -> HttpResponse:
    headers = {"Cache-Control": f"public, max-age={DAY}"}
    return HttpResponse(stylesheet_bytes(), "text/css; charset=utf-8", headers=headers)


def _list_sections(request: HttpRequest, sections: list[Section], **context: Any) -> HttpResponse:
    page = _page(request, sections)
    groups: dict[Registration, dict[str, Any]] = {}
    for source, heading, number, span, lastmod in page:
        address = Address(source, span).name
        url = reverse("sitemaps_app:html-file", kwargs={"address": address})
        group = groups.setdefault(source, {"heading": heading, "parts": []})
        group["parts"].append({"url": url, "number": number, "date": _day(lastmod)})
    return _render(request, "index", page, sources=list(groups.values()), **context)


def _sections(files: Files, source: Registration, parts: list[Part]) -> Iterator[Section]:
    heading = _heading(files, source)
    for number, (span, lastmod) in enumerate(parts, 1):
        if len(parts) == 1:  # The whole source's address lasts, where a part's may not.
            yield Section(source, heading, None, None, lastmod)
        else:
            yield Section(source, heading, number, span, lastmod)


def _heading(files: Files, source: Registration) -> str:
    title = spell_text(source.create(files.origin).feed_title or "")
    return title or capfirst(source.name.replace("_", " ").replace("-", " "))


def _number(files: Files, address: Address) -> int | None:
    """What the index calls the part. It is not worth making a plan for."""
    plan = files.stored_plan(address.source) if address.span else None
    spans: list[Span | None] = [part.span for part in plan.parts] if plan else []
    return spans.index(address.span) + 1 if len(spans) > 1 and address.span in spans else None


def _links(packed: bytes, page: Page[int]) -> list[Link]:
    start = (page.number - 1) * LINKS_PER_PAGE
    with gzip.open(BytesIO(packed)) as lines:
        rows = [json.loads(line) for line in islice(lines, start, start + LINKS_PER_PAGE)]
    titles = Counter(title for _, title, _ in rows if title)
    return [Link(url, title, _day(lastmod), titles[title] > 1) for url, title, lastmod in rows]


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
