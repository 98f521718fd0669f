"""Pass a request that the app has made through the site's own middleware."""

from __future__ import annotations

import logging
import secrets
import sys
from collections.abc import Callable
from functools import cache
from io import BytesIO
from threading import Lock
from typing import Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.handlers.base import BaseHandler
from django.core.handlers.wsgi import WSGIRequest
from django.core.signals import got_request_exception, setting_changed
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import ResolverMatch, set_urlconf
from django.utils.encoding import escape_uri_path

from .conf import INDEX, SiteRoot
from .isolation import REQUEST_SECONDS, TimedOut

USER_AGENT = "Mozilla/5.0 (compatible; django-sitemaps-app)"
ADDRESS = "192.0.2.1"  # Reserved for examples, so it is in nobody's INTERNAL_IPS.

_loading = Lock()


class AnonymousRequest(WSGIRequest):
    """A stranger's request for the index, which the handler gives to a view of its own."""

    def __init__(self, root: SiteRoot, view: Callable[[HttpRequest], HttpResponse]) -> None:
        host = root.visitor_host or root.origin.host
        path = escape_uri_path(root.path) + INDEX
        # With a query of its own, no page cache has an answer for it.
        url = f"{root.origin.scheme}://{host}{path}?build={secrets.token_hex(8)}"
        super().__init__(environ_for(url, root.script_name))
        self.sitemaps_view = view
        self.sitemaps_error: BaseException | None = None  # What a middleware raised.


def is_anonymous_request(request: object) -> bool:
    # Not isinstance(), as middleware such as django-pghistory's changes the request's class.
    return hasattr(request, "sitemaps_view")


def environ_for(url: str, script_name: str) -> dict[str, Any]:
    """Return the WSGI environ of a GET with no cookies, login or preferred language."""
    parts = urlsplit(url)
    script_name = script_name.encode().decode("latin-1")
    return {
        "REQUEST_METHOD": "GET",
        "SCRIPT_NAME": script_name,
        "PATH_INFO": unquote(parts.path, "latin-1").removeprefix(script_name),
        "QUERY_STRING": parts.query,
        "SERVER_NAME": parts.hostname,
        "SERVER_PORT": str(parts.port or (443 if parts.scheme == "https" else 80)),
        "SERVER_PROTOCOL": "HTTP/1.1",
        "REMOTE_ADDR": ADDRESS,
        "HTTP_HOST": parts.netloc,
        "HTTP_ACCEPT": "text/html,*/*;q=0.8",
        "HTTP_USER_AGENT": USER_AGENT,
        "wsgi.url_scheme": parts.scheme,
        "wsgi.input": BytesIO(),
        "wsgi.errors": sys.stderr,
    }


def loaded_handler() -> Callable[[HttpRequest], HttpResponseBase]:
    """Return a function that passes a request through the site's middleware.

    The middleware is loaded once in a process, since some, such as WhiteNoise, is slow and large.
    """
    if not _loading.acquire(timeout=REQUEST_SECONDS):
        raise TimedOut("Another request is still loading the middleware.")
    try:
        return _handler().get_response
    finally:
        _loading.release()


class _Handler(BaseHandler):
    """The site's middleware, around an `AnonymousRequest`'s own view or any page of the site."""

    def resolve_request(self, request: Any) -> ResolverMatch:
        if not is_anonymous_request(request):
            return super().resolve_request(request)
        set_urlconf(getattr(request, "urlconf", settings.ROOT_URLCONF))
        app: Any = ["sitemaps_app"]
        match = ResolverMatch(request.sitemaps_view, (), {}, "index", app, app, INDEX)
        request.resolver_match = match
        return match


@cache
def _handler() -> _Handler:
    handler = _Handler()
    handler.load_middleware()
    return handler


@receiver(setting_changed)
def _forget_handler(**_: Any) -> None:
    _handler.cache_clear()


@receiver(got_request_exception)
def _note_error(request: Any, **_: Any) -> None:
    if is_anonymous_request(request):
        request.sitemaps_error = sys.exception()


def _is_of_another_request(record: logging.LogRecord) -> bool:
    return not is_anonymous_request(getattr(record, "request", None))


# Django would mail the admins at each build. The warning of the refusal says it better.
logging.getLogger("django.request").addFilter(_is_of_another_request)
logging.getLogger("django.security.DisallowedHost").addFilter(_is_of_another_request)
