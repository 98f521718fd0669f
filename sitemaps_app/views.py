"""Serve robots.txt and the sitemap files."""

from __future__ import annotations

import logging
import re
import time
import zlib
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial, wraps
from typing import Any, TypeVar

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import DisallowedHost
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import NoReverseMatch
from django.utils.cache import get_conditional_response, patch_cache_control
from django.utils.crypto import constant_time_compare
from django.utils.http import http_date
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from .anonymous import Refused, current_request, never_atomic, through_middleware, working_for
from .build.files import Address, BuiltFile, parse_address, possible_parents
from .cache.backend import Cache
from .cache.files import Feed, Index, file_at, find_group, groups_of, sections_of
from .cache.records import CachedFile, Storable
from .cache.store import (
    BACKOFF_SECONDS,
    File,
    Miss,
    NoRows,
    ReadOnlyStore,
    Store,
    Unavailable,
    site_cache,
)
from .conf import (
    INDEXNOW_KEY_PATTERN,
    Origin,
    SiteRoot,
    indexnow_key,
    origin_of,
    root_at,
    root_of,
    setting,
    site_locale,
)
from .formats.writers import ATOM, GZIP_BITS, TEXT, XML, FeedFormat, Format
from .isolation import STALLED_SECONDS, Caller, TimedOut, sees_callers_rows
from .robots import RulesUnavailable, known_rules, robots_txt
from .sources import registry
from .sources.registry import Registration

logger = logging.getLogger("sitemaps_app")


PLAIN_TEXT = TEXT.media_type
_REFUSAL = re.compile(r"(^|;)q=[0.]*(;|$)")


T = TypeVar("T")
C = TypeVar("C", bound=Storable)

View = Callable[..., HttpResponseBase]

ROBOTS_SECONDS = 3600


class SitemapRequest:
    """A visitor's request. It reads the cache itself, and builds in an anonymous request."""

    def __init__(
        self, request: HttpRequest, origin: Origin | None = None, caller: Caller = "visitor"
    ) -> None:
        self.request, self._caller = request, caller
        self.origin = origin or origin_of(request)
        try:
            self.root = root_of(request, self.origin)
        except NoReverseMatch:  # The admin may have a host, and a URLconf, of its own.
            self.root = root_at(self.origin)
        self.is_private = False  # Whether what was built may hold what only this visitor sees.
        self.refusal: str | None = None  # Why the anonymous request did not reach its view.
        self._cache = Cache()

    def find(self, name: str) -> Address:
        """Return the address in a file's name, or raise Http404."""
        address = parse_address(name) or self.read(lambda store: find_group(store, name))
        if address is None or not address.registration.is_on(self.origin):
            raise Http404("This site has no such sitemap.")
        return address

    def get(self, file: File[C]) -> CachedFile[C]:
        return self.read(lambda store: store.get(file))

    def read(self, ask: Callable[[Store], T]) -> T:
        """Call `ask` with a read-only store, and again through `build` if a file is missing."""
        own = self._own_root()
        if rules := known_rules(self.root) or known_rules(own):
            with suppress(Miss):
                return ask(ReadOnlyStore(self.root, self._cache, rules, also=own))
        return self.build(ask)

    def build(self, ask: Callable[[Store], T]) -> T:
        def with_store(root: SiteRoot) -> T:
            self._cache.may_write = not self.is_private
            also = self.root if root.visitor_host is not None else None
            return ask(Store(root, site_cache(root, self._cache), also=also))

        return self.as_origin(with_store)

    def as_origin(self, work: Callable[[SiteRoot], T]) -> T:
        def for_anyone(root: SiteRoot) -> T:
            self.is_private |= sees_callers_rows()
            with working_for(None, current_request.get()) if self.is_private else nullcontext():
                return work(root)

        # The build uses the visitor's database session, which may know who is logged in.
        has_login = _has_login(self.request)
        if not self.refusal:
            self.is_private = has_login and self._caller == "visitor"
            try:
                return through_middleware(self.root, for_anyone, self._caller)
            except Refused as refusal:
                logger.warning("%s", refusal)
                self.refusal = refusal.text
            except TimedOut:
                text = (
                    f"A build for {self.request.path} ran no query for {STALLED_SECONDS} seconds."
                )
                logger.error("%s Look for a method of a source that hangs.", text)
                raise Unavailable(text) from None
        # No one can tell what the middleware made of this request, so the result is not the
        # origin's. A site behind a proxy that rewrites the host still keeps it, under that host.
        own = self._own_root()
        self.is_private = has_login or bool(self.request.COOKIES) or not own.visitor_host
        with working_for(None if self.is_private else own), site_locale(self.origin):
            return work(own)

    def _own_root(self) -> SiteRoot:
        try:
            return replace(self.root, visitor_host=self.request.get_host().lower())
        except DisallowedHost:
            return replace(self.root, visitor_host="")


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
    advertised = []
    for source in registry.sources_on(sitemap_request.origin):
        if source.source_class.advertise_feed and source.read_mapping:
            with suppress(Unavailable):  # robots.txt must never fail.
                advertised += sitemap_request.read(partial(groups_of, registration=source))
        elif source.source_class.advertise_feed:
            advertised.append(source)

    def write(root: SiteRoot) -> str:
        feeds = [Address(each).url(root, ATOM.suffix) for each in advertised]
        return robots_txt(root.origin, [root.index_url, *feeds])

    # A dict is the same for everyone, so it needs no middleware, and no database.
    text = (
        sitemap_request.as_origin(write)
        if callable(setting("SITEMAPS_ROBOTS"))
        else write(sitemap_request.root)
    )
    return HttpResponse(
        text, PLAIN_TEXT, headers={"Cache-Control": f"public, max-age={ROBOTS_SECONDS}"}
    )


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
        return not_found("This section has no rows.")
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
    if position and position <= len(urls := _section_urls(sitemap_request, registration)):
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
    if (other := get_conditional_response(request, etag, modified, response)) is not response:
        return other or response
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


def _has_login(request: Any) -> bool:
    if {"HTTP_AUTHORIZATION", "REMOTE_USER"} & request.META.keys():
        return True
    session: Any = getattr(request, "session", None)
    was_accessed = getattr(session, "accessed", True)
    try:
        return bool(getattr(getattr(request, "user", None), "is_authenticated", False))
    except Exception:  # The database may be down, and the last good copy must still be served.
        return True
    finally:
        if not was_accessed:  # Or the response would get `Vary: Cookie`.
            session.accessed = False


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
        if (address := parse_address(value)) and address.key_range:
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
