"""A stored file as an HTTP response."""

import gzip
import time

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import get_conditional_response, patch_cache_control
from django.utils.http import http_date, parse_header_parameters

from ..building.builder import BuiltFile
from ..caching.records import CachedFile
from ..caching.store import BACKOFF_SECONDS
from ..protocol.writers import formats

TEXT = formats.TEXT.media_type


def file_response(
    request: HttpRequest,
    cached: CachedFile[BuiltFile],
    content_type: str,
    *,
    is_packed: bool = False,
) -> HttpResponseBase:
    if is_packed:
        # GZipMiddleware goes by the request, and would pack the file a second time.
        request.META.pop("HTTP_ACCEPT_ENCODING", None)
    # Weak, since the packed and the plain form share it.
    etag = f'W/"{cached.content.digest}"'
    max_age = max(round(cached.expires - time.time()), 0) if cached.is_fresh else 0
    response = HttpResponse(
        content_type=content_type,
        headers={
            "ETag": etag,
            "Last-Modified": http_date(cached.modified),
            "Cache-Control": f"public, max-age={max_age}",
            "Vary": "Accept-Encoding",
            "X-Robots-Tag": "noindex",
        },
    )
    # With no earlier copy, there is no telling what the client got in this same second.
    modified = None if cached.is_first else cached.modified
    if (other := get_conditional_response(request, etag, modified, response)) is not response:
        return other or response
    if is_packed:
        response.content = cached.content.body
        patch_cache_control(response, no_transform=True)
    elif _accepts_gzip(request):
        response.content = cached.content.body
        response["Content-Encoding"] = "gzip"
    else:
        response.content = gzip.decompress(cached.content.body)
    response["Content-Length"] = len(response.content)
    return response


def not_found(reason: str) -> HttpResponse:
    return HttpResponse(f"{reason}\n", TEXT, 404, headers={"X-Content-Type-Options": "nosniff"})


def unavailable() -> HttpResponse:
    headers = {"Retry-After": str(BACKOFF_SECONDS), "Cache-Control": "no-store"}
    return HttpResponse("This sitemap is not available just now.\n", TEXT, 503, headers=headers)


def _accepts_gzip(request: HttpRequest) -> bool:
    offers = dict(
        map(parse_header_parameters, request.headers.get("Accept-Encoding", "").split(","))
    )
    offer = offers.get("gzip", offers.get("x-gzip", offers.get("*")))
    return offer is not None and offer.get("q", "1").strip("0.") != ""
