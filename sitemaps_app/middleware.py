"""Keep the hosts that SITEMAPS_BLOCK_CRAWLERS blocks out of search results."""

from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction
from django.http import HttpRequest, HttpResponseBase

from .blocking import is_blocked_request, vary_on_forwarded_host

__all__ = ["NoIndexMiddleware"]


class NoIndexMiddleware:
    """Add `X-Robots-Tag: noindex` to every response on a blocked host. List it first."""

    sync_capable = True
    async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        self.get_response = get_response
        self._is_async = iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)

    def __call__(self, request: HttpRequest) -> Any:
        # robots.txt lets search engines into a blocked host only if it finds this mark.
        request.sitemaps_sends_noindex = True  # type: ignore[attr-defined]
        if self._is_async:
            return self._call_async(request)
        return _with_noindex(request, self.get_response(request))

    async def _call_async(self, request: HttpRequest) -> HttpResponseBase:
        return _with_noindex(request, await self.get_response(request))


def _with_noindex(request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
    if not is_blocked_request(request):
        return response
    own_rules = response.get("X-Robots-Tag", "")
    if not own_rules:
        response["X-Robots-Tag"] = "noindex"
    elif own_rules.partition(",")[0].strip().lower() != "noindex":
        # It goes first, as what follows a name, such as "googlebot:", is for that crawler alone.
        response["X-Robots-Tag"] = f"noindex, {own_rules}"
    vary_on_forwarded_host(request, response)
    return response
