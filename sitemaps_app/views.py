"""What crawlers ask for."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.transaction import non_atomic_requests
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from . import registry
from .addresses import Address
from .files import Files, index_url
from .origins import origin_of
from .registry import Registration
from .responses import TEXT, file_response, not_found, unavailable
from .robots import robots_txt
from .store import Unavailable
from .writers import formats
from .writers.feeds import FEEDS

View = Callable[..., HttpResponseBase]

XML = "application/xml; charset=utf-8"
ROBOTS_SECONDS = 3600


def for_crawlers(view: View) -> View:
    @wraps(view)
    def answer(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, **kwargs)
        except Unavailable:
            return unavailable()

    # Without the CSRF check, a POST gets its 405 rather than a 403.
    public: View = login_not_required(csrf_exempt(require_safe(answer)))
    # ATOMIC_REQUESTS would connect to a database that may be down, and that may not be needed.
    for alias in settings.DATABASES:
        public = non_atomic_requests(alias)(public)
    return public


@for_crawlers
def robots(request: HttpRequest) -> HttpResponse:
    url = index_url(origin_of(request))
    advertised = [each for each in registry.sources.values() if each.source_class.advertise_feed]
    text = robots_txt([url, *(Address(source, None).url(url, ".atom") for source in advertised)])
    return HttpResponse(text, TEXT, headers={"Cache-Control": f"public, max-age={ROBOTS_SECONDS}"})


@for_crawlers
def index(request: HttpRequest, content_type: str = XML) -> HttpResponseBase:
    return file_response(request, Files(origin_of(request)).index(), content_type)


@for_crawlers
def file(request: HttpRequest, address: Address, content_type: str = XML) -> HttpResponseBase:
    files = Files(origin_of(request))
    source, span = address
    if content_type == XML and span is None and "p" in request.GET:
        return _numbered_page(files, source, request.GET["p"])
    form = formats.TEXT if content_type == TEXT else formats.XML
    copy = files.section(source, span, form) if span else files.whole(source, form)
    if copy is None:
        return not_found("This part has no rows.")
    if copy.content.is_index and content_type == TEXT:
        urls = [files.url(source, part.span, ".txt") for part in files.parts(source)]
        return not_found(
            "\n".join(["Text has no index, and this source has several parts:", *urls])
        )
    return file_response(request, copy, content_type)


@for_crawlers
def feed(request: HttpRequest, address: Address, kind: str) -> HttpResponseBase:
    copy = Files(origin_of(request)).feed(address.source, kind)
    if not copy.content.entries:
        needs = "a lastmod and a video" if kind == "mrss" else "a lastmod"
        return not_found(f"There is no feed, as no entry of this source has {needs}.")
    return file_response(request, copy, FEEDS[kind].content_type)


@for_crawlers
def indexnow_key(request: HttpRequest, key: str) -> HttpResponse:
    return HttpResponse(key, TEXT, headers={"X-Robots-Tag": "noindex"})


def _numbered_page(files: Files, source: Registration, number: str) -> HttpResponse:
    """`?p=N`, the address that search engines know from django.contrib.sitemaps."""
    position = int(number) if re.fullmatch(r"[0-9]{1,9}", number.strip()) else 0
    if position and position <= len(parts := files.parts(source)):
        # Not permanent: which section is the Nth changes with the data.
        return HttpResponseRedirect(files.url(source, parts[position - 1].span))
    return not_found("This source has no such page.")
