"""What crawlers ask for."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.transaction import non_atomic_requests
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from .addresses import Address
from .files import Files, index_url
from .origins import origin_of
from .responses import TEXT, file_response, not_found, unavailable
from .robots import robots_txt
from .store import Unavailable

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
    headers = {"Cache-Control": f"public, max-age={ROBOTS_SECONDS}"}
    return HttpResponse(robots_txt([index_url(origin_of(request))]), TEXT, headers=headers)


@for_crawlers
def index(request: HttpRequest) -> HttpResponseBase:
    return file_response(request, Files(origin_of(request)).index(), XML)


@for_crawlers
def file(request: HttpRequest, address: Address) -> HttpResponseBase:
    files = Files(origin_of(request))
    source, span = address
    copy = files.section(source, span) if span else files.whole(source)
    return file_response(request, copy, XML) if copy else not_found("This part has no rows.")
