"""What crawlers ask for."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from ..building.addresses import Address
from ..caching.files import Feed, Index, file_at
from ..caching.sections import sections_of
from ..caching.store import NoRows, Unavailable
from ..conf.robots import RulesUnavailable, robots_txt
from ..conf.roots import SiteRoot
from ..conf.settings import setting
from ..hosts.as_origin import never_atomic
from ..protocol.writers.feeds import ATOM, FeedFormat
from ..protocol.writers.formats import XML, Format
from ..sources import registry
from ..sources.registry import Registration
from .responses import TEXT, file_response, not_found, unavailable
from .visits import Visit

View = Callable[..., HttpResponseBase]

ROBOTS_SECONDS = 3600


def for_crawlers(view: View) -> View:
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


def with_visit(view: View) -> View:
    """The view is given a `Visit` in place of the request."""

    @wraps(view)
    def answer(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        visit = Visit(request)
        if "address" in kwargs and not kwargs["address"].registration.is_on(visit.origin):
            raise Http404("This site has no such sitemap.")
        response = view(visit, **kwargs)
        if visit.is_private:
            response["Cache-Control"] = "private, no-store"
        return response

    return for_crawlers(answer)


@with_visit
def robots(visit: Visit) -> HttpResponse:
    def write(root: SiteRoot) -> str:
        feeds = [
            Address(registration).url(root, ATOM.suffix)
            for registration in registry.sources_on(root.origin)
            if registration.source_class.advertise_feed
        ]
        return robots_txt(root.origin, [root.index_url, *feeds])

    # A dict is the same for everyone, so it needs no middleware, and no database.
    text = visit.as_origin(write) if callable(setting("SITEMAPS_ROBOTS")) else write(visit.root)
    return HttpResponse(text, TEXT, headers={"Cache-Control": f"public, max-age={ROBOTS_SECONDS}"})


@with_visit
def index(visit: Visit, form: Format = XML) -> HttpResponseBase:
    cached = visit.get(Index(visit.origin))
    return file_response(visit.request, cached, form.media_type, is_packed=form.is_packed)


@with_visit
def file(visit: Visit, address: Address, form: Format = XML) -> HttpResponseBase:
    if form is XML and address.span is None and "p" in visit.request.GET:
        return _numbered_page(visit, address.registration, visit.request.GET["p"])
    try:
        cached = visit.get(file_at(address, form))
    except NoRows:
        return not_found("This part has no rows.")
    if cached.content.is_index and not form.has_index:
        urls = _section_urls(visit, address.registration, form)
        return not_found(
            "\n".join(["Text has no index, and this source has several parts:", *urls])
        )
    return file_response(visit.request, cached, form.media_type, is_packed=form.is_packed)


@with_visit
def feed(visit: Visit, address: Address, form: FeedFormat) -> HttpResponseBase:
    cached = visit.get(Feed(address.registration, form))
    if not cached.content.entries:
        needs = "a lastmod and a video" if form.needs_videos else "a lastmod"
        return not_found(f"There is no feed, as no entry of this source has {needs}.")
    return file_response(visit.request, cached, form.media_type)


@for_crawlers
def indexnow_key(request: HttpRequest, key: str) -> HttpResponse:
    return HttpResponse(key, TEXT, headers={"X-Robots-Tag": "noindex"})


def _numbered_page(visit: Visit, registration: Registration, number: str) -> HttpResponse:
    """`?p=N`, the address that search engines know from django.contrib.sitemaps."""
    position = int(number) if re.fullmatch(r"[0-9]{1,9}", number.strip()) else 0
    if position and position <= len(urls := _section_urls(visit, registration)):
        # Not permanent: which section is the Nth changes with the data.
        return HttpResponseRedirect(urls[position - 1])
    return not_found("This source has no such page.")


def _section_urls(visit: Visit, registration: Registration, form: Format = XML) -> list[str]:
    addresses = visit.read(lambda store: sections_of(store, registration))
    return [address.url(visit.root, form.suffix) for address in addresses]
