"""Serve robots.txt and the sitemap files."""

from __future__ import annotations

import re
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.cache import get_conditional_response, patch_cache_control
from django.utils.crypto import constant_time_compare
from django.utils.http import http_date
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from .anonymous import never_atomic
from .blocking import indexnow_key, is_blocked_request, vary_on_forwarded_host
from .building.files import Address, BuiltFile, parse_address, possible_parents
from .cache.files import Feed, file_at
from .cache.groups import groups_of, sections_of
from .cache.index import Index
from .cache.records import CachedFile
from .cache.store import BACKOFF_SECONDS, NoRows, Unavailable
from .conf import INDEXNOW_KEY_PATTERN, SiteRoot, served_formats, setting
from .formats.writers import ATOM, GZIP_BITS, TEXT, XML, FeedFormat, Format
from .robots import (
    DISALLOW_ALL,
    Rules,
    RulesUnavailable,
    known_rules,
    noindex_robots_txt,
    robots_txt,
    rules_for,
)
from .sitemap_request import SitemapRequest, TooManyBuilds
from .sources import registry
from .sources.registry import Registration

PLAIN_TEXT = TEXT.media_type
_REFUSAL = re.compile(r"(^|;)q=[0.]*(;|$)")


View = Callable[..., HttpResponseBase]

ROBOTS_SECONDS = 3600


def for_crawlers(view: View) -> View:
    """Open a view to everyone, for GET and HEAD, with a 503 when no file can be had."""

    @wraps(view)
    def answer(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, **kwargs)
        except (Unavailable, RulesUnavailable):
            return unavailable()

    # Without the CSRF check, a POST gets its 405 rather than a 403.
    public: View = login_not_required(csrf_exempt(require_safe(answer)))
    # ATOMIC_REQUESTS would connect to a database that may be down, and that may not be needed.
    return never_atomic(public)


def sitemap_view(view: View) -> View:
    """Give the view a `SitemapRequest` in place of the request."""

    @wraps(view)
    def answer(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        sitemap_request = SitemapRequest(request)
        if "address" in kwargs:
            kwargs["address"] = sitemap_request.find(kwargs["address"])
        response = view(sitemap_request, **kwargs)
        if sitemap_request.is_private:
            response["Cache-Control"] = "private, no-store"
        return response

    return for_crawlers(answer)


@sitemap_view
def robots(sitemap_request: SitemapRequest) -> HttpResponse:
    sitemap_request.may_wait = False  # Crawlers stay away while robots.txt is slow or failing.
    request = sitemap_request.request
    if not is_blocked_request(request):
        root, rules = _root_and_rules(sitemap_request)
        feeds = [Address(each).url(root, ATOM.suffix) for each in _advertised(sitemap_request)]
        text = robots_txt(rules, [root.index_url, *feeds])
    elif getattr(request, "sitemaps_sends_noindex", False):  # NoIndexMiddleware sets it.
        _, rules = _root_and_rules(sitemap_request)
        text = noindex_robots_txt(rules, request.get_host())
    else:
        text = DISALLOW_ALL
    headers = {"Cache-Control": f"public, max-age={ROBOTS_SECONDS}"}
    response = HttpResponse(text, PLAIN_TEXT, headers=headers)
    vary_on_forwarded_host(request, response)
    return response


def _root_and_rules(sitemap_request: SitemapRequest) -> tuple[SiteRoot, Rules]:
    """Return the root and the robots rules that an anonymous visitor gets."""

    def read(root: SiteRoot, *_: object) -> tuple[SiteRoot, Rules]:
        return root, rules_for(root.origin)

    if not callable(setting("SITEMAPS_ROBOTS")):
        # A dict is the same for everyone, so it needs no middleware, and no database.
        return read(sitemap_request.root)
    try:
        return sitemap_request.run(read)
    except TooManyBuilds:
        last_rules = known_rules(sitemap_request.root)
    if last_rules:
        return sitemap_request.root, last_rules
    return sitemap_request.run_privately(read)


def _advertised(sitemap_request: SitemapRequest) -> list[Registration]:
    """Return the sources whose Atom feeds robots.txt names."""
    if "atom" not in served_formats():
        return []
    advertised: list[Registration] = []
    for source in registry.sources_on(sitemap_request.origin):
        if source.source_class.advertise_feed and source.read_mapping:
            with suppress(Unavailable):  # robots.txt must never fail.
                advertised += sitemap_request.read(partial(groups_of, registration=source))
        elif source.source_class.advertise_feed:
            advertised.append(source)
    return advertised


@sitemap_view
def index(sitemap_request: SitemapRequest, form: Format = XML) -> HttpResponseBase:
    cached = sitemap_request.get(Index(sitemap_request.origin))
    return file_response(sitemap_request.request, cached, form.media_type, is_packed=form.is_packed)


@sitemap_view
def file(sitemap_request: SitemapRequest, address: Address, form: Format = XML) -> HttpResponseBase:
    if form is XML and address.key_range is None and "p" in sitemap_request.request.GET:
        return _numbered_page(
            sitemap_request, address.registration, sitemap_request.request.GET["p"]
        )
    try:
        cached = sitemap_request.get(file_at(address, form))
    except NoRows:
        sitemap_request.require_listed(address)
        return not_found("This section has no rows.")
    if not cached.content.entries:
        sitemap_request.require_listed(address)
    if cached.content.is_index and not form.has_index:
        urls = _section_urls(sitemap_request, address.registration, form)
        return not_found(
            "\n".join(["Text has no index, and this source has several sections:", *urls])
        )
    return file_response(sitemap_request.request, cached, form.media_type, is_packed=form.is_packed)


@sitemap_view
def feed(sitemap_request: SitemapRequest, address: Address, form: FeedFormat) -> HttpResponseBase:
    if address.key_range:
        raise Http404("A section has no feed.")
    cached = sitemap_request.get(Feed(address.registration, form))
    if not cached.content.entries:
        needs = "a lastmod and a video" if form.needs_videos else "a lastmod"
        return not_found(f"There is no feed, as no entry of this source has {needs}.")
    return file_response(sitemap_request.request, cached, form.media_type)


@for_crawlers
def indexnow_key_file(request: HttpRequest, key: str) -> HttpResponse:
    return HttpResponse(key, PLAIN_TEXT, headers={"X-Robots-Tag": "noindex"})


def _numbered_page(
    sitemap_request: SitemapRequest, registration: Registration, number: str
) -> HttpResponse:
    """Redirect `?p=N`, which search engines know from django.contrib.sitemaps."""
    position = int(number) if re.fullmatch(r"[0-9]{1,9}", number.strip()) else 0
    urls = _section_urls(sitemap_request, registration) if position else []
    if 0 < position <= len(urls):
        # Not permanent: which section is the Nth changes with the data.
        return HttpResponseRedirect(urls[position - 1])
    return not_found("This source has no such page.")


def _section_urls(
    sitemap_request: SitemapRequest, registration: Registration, form: Format = XML
) -> list[str]:
    addresses = sitemap_request.read(lambda store: sections_of(store, registration))
    return [address.url(sitemap_request.root, form.suffix) for address in addresses]


def file_response(
    request: HttpRequest,
    cached: CachedFile[BuiltFile],
    content_type: str,
    *,
    is_packed: bool = False,
) -> HttpResponseBase:
    if is_packed:
        # GZipMiddleware goes by the request, and would gzip the file a second time.
        request.META.pop("HTTP_ACCEPT_ENCODING", None)
    # Weak, since the gzipped and the plain form share it.
    etag = f'W/"{cached.content.digest}"'
    now = time.time()
    lifetime = max(int(cached.expires - now), 0) if cached.is_fresh else 0
    response = HttpResponse(
        content_type=content_type,
        headers={
            "ETag": etag,
            # Each change moves `modified` on by a second at least, so it can run ahead.
            "Last-Modified": http_date(min(cached.modified, now)),
            # A proxy can be purged, but a browser would show an editor its old copy.
            "Cache-Control": f"public, max-age=0, s-maxage={lifetime}",
            "Vary": "Accept-Encoding",
            "X-Robots-Tag": "noindex",
        },
    )
    # With no earlier copy, there is no telling what the client got in this same second.
    modified = None if cached.is_first else cached.modified
    conditional = get_conditional_response(request, etag, modified, response)
    if conditional is not None and conditional is not response:  # A 304 or a 412.
        return conditional
    # ConditionalGetMiddleware would judge again, by a header that two versions may share.
    request.META.pop("HTTP_IF_MODIFIED_SINCE", None)
    if is_packed:
        response.content = cached.content.body
        patch_cache_control(response, no_transform=True)
    elif _accepts_gzip(request):
        response.content = cached.content.body
        response["Content-Encoding"] = "gzip"
    else:
        response.content = zlib.decompress(cached.content.body, GZIP_BITS, cached.content.size)
    response["Content-Length"] = len(response.content)
    return response


def not_found(reason: str) -> HttpResponse:
    return HttpResponse(
        f"{reason}\n", PLAIN_TEXT, 404, headers={"X-Content-Type-Options": "nosniff"}
    )


def unavailable() -> HttpResponse:
    headers = {"Retry-After": str(BACKOFF_SECONDS), "Cache-Control": "no-store"}
    return HttpResponse(
        "This sitemap is not available just now.\n", PLAIN_TEXT, 503, headers=headers
    )


def _accepts_gzip(request: HttpRequest) -> bool:
    # Django's parse_header_parameters() raises on a long or an odd value.
    header = "".join(request.headers.get("Accept-Encoding", "").lower().split())
    offers = dict(offer.partition(";")[::2] for offer in header.split(","))
    weight = offers.get("gzip", offers.get("x-gzip", offers.get("*")))
    return weight is not None and not _REFUSAL.search(weight)


class AddressConverter:
    """Match a source's file. Any other name falls through to the site's later URL patterns."""

    regex = "[^/]{1,250}"

    def to_python(self, value: str) -> str:
        # A converter cannot query, so the view finds out whether a group exists.
        if parse_address(value) or possible_parents(value):
            return value
        raise ValueError(value)

    def to_url(self, value: str) -> str:
        return value


class SourceConverter(AddressConverter):
    def to_python(self, value: str) -> str:
        address = parse_address(value)
        if address and address.key_range:
            raise ValueError(value)
        return super().to_python(value)


class KeyConverter:
    regex = INDEXNOW_KEY_PATTERN

    def to_python(self, value: str) -> str:
        if constant_time_compare(value, indexnow_key() or ""):
            return value
        raise ValueError

    def to_url(self, value: str) -> str:
        return value
