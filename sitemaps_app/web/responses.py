"""A stored file as an HTTP response."""

import re
import time
import zlib

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import get_conditional_response, patch_cache_control
from django.utils.http import http_date

from ..building.builder import BuiltFile
from ..caching.records import CachedFile
from ..caching.store import BACKOFF_SECONDS
from ..protocol.writers import formats
from ..protocol.writers.packing import GZIP_BITS

TEXT = formats.TEXT.media_type
_REFUSAL = re.compile(r"(^|;)q=[0.]*(;|$)")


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
    now = time.time()
    max_age = max(int(cached.expires - now), 0) if cached.is_fresh else 0
    response = HttpResponse(
        content_type=content_type,
        headers={
            "ETag": etag,
            # Each change moves `modified` on by a second at least, so it can run ahead.
            "Last-Modified": http_date(min(cached.modified, now)),
            "Cache-Control": f"public, max-age={max_age}",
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
    return HttpResponse(f"{reason}\n", TEXT, 404, headers={"X-Content-Type-Options": "nosniff"})


def unavailable() -> HttpResponse:
    headers = {"Retry-After": str(BACKOFF_SECONDS), "Cache-Control": "no-store"}
    return HttpResponse("This sitemap is not available just now.\n", TEXT, 503, headers=headers)


def _accepts_gzip(request: HttpRequest) -> bool:
    # Django's parse_header_parameters() raises on a long or an odd value.
    header = "".join(request.headers.get("Accept-Encoding", "").lower().split())
    offers = dict(offer.partition(";")[::2] for offer in header.split(","))
    weight = offers.get("gzip", offers.get("x-gzip", offers.get("*")))
    return weight is not None and not _REFUSAL.search(weight)
