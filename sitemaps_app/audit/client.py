"""Request the site's pages in this process, as an anonymous visitor."""

from __future__ import annotations

import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlencode

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.core.signals import got_request_exception, request_finished, request_started
from django.db import close_old_connections
from django.http import HttpResponse
from django.test.utils import modify_settings
from django.urls import set_script_prefix
from django.utils.encoding import iri_to_uri

from ..conf import Origin, SiteRoot, host_name
from ..formats.urls import PATH_PUNCTUATION, clean_url
from ..handler import environ_for, loaded_handler
from ..isolation import in_new_thread
from .report import describe

MAX_BYTES = 2 * 1024 * 1024  # Google reads no more of a page.
USER_AGENT = "Mozilla/5.0 (compatible; django-sitemaps-app; sitemap_check)"


@dataclass
class PageResponse:
    status: int
    headers: dict[str, str] = field(default_factory=dict)  # By lower-case name.
    text: str = ""
    error: str | None = None  # The exception that the page raised.


class PageClient:
    """Pass GET requests through the site's middleware and views.

    Django's test client will not do: it keeps some memory for each request, skips CSRF checks,
    and is not safe to use in a running server.
    """

    def __init__(self, root: SiteRoot, *, is_in_server: bool = False) -> None:
        self.origin = origin = root.origin
        self.index_url = root.index_url
        self._is_in_server, self._script_name = is_in_server, root.script_name
        self._root = f"{origin.url}{iri_to_uri(root.script_name)}/"
        folders = (settings.MEDIA_URL, settings.STATIC_URL)
        self._folders = tuple({clean_url(url, origin.url) for url in folders if url} - {self._root})

    def serves(self, url: str) -> bool:
        """Return True if Django answers this URL, and not another host or the web server."""
        return f"{url}/".startswith(self._root) and not url.startswith(self._folders)

    def get(self, url: str, request_class: type[WSGIRequest] = WSGIRequest) -> PageResponse:
        environ = environ_for(url, self._script_name) | {"HTTP_USER_AGENT": USER_AGENT}
        errors: list[str] = []

        def note_error(request: Any = None, **_: Any) -> None:
            # A server's other threads send this signal too.
            is_own_request = request is None or request.META is environ
            error = sys.exception()
            if error and is_own_request:
                errors.append(describe(error))

        got_request_exception.connect(note_error)
        try:
            send = partial(self._send, request_class, environ)
            response = in_new_thread(send, keeps_schema=not self._is_in_server)
        except Exception:  # A timeout, or an error in a streamed body or in the error page.
            note_error()
        finally:
            got_request_exception.disconnect(note_error)
        return PageResponse(500, error=errors[0]) if errors else response

    def get_unless_ours(self, url: str) -> PageResponse | None:
        """Request a sitemap's URL without building the file. Return None if this app serves it."""
        # The query keeps Django's cache middleware from answering with its copy of the app's file.
        response = self.get(f"{url}{'&' if '?' in url else '?'}{secrets.token_hex(4)}", _Probe)
        return None if "x-sitemaps-app" in response.headers else response

    def _send(self, request_class: type[WSGIRequest], environ: dict[str, Any]) -> PageResponse:
        set_script_prefix(self._script_name)
        response: Any
        if not self._is_in_server:
            request_started.send(sender=WSGIHandler, environ=environ)
            with closing(loaded_handler()(request_class(environ))) as response:
                return _read(response, response)
        # In a server, the request signals would close the waiting request's database connections,
        # and an endless stream would hold that request up.
        response = loaded_handler()(request_class(environ))
        if file := getattr(response, "file_to_stream", None):
            file.close()
        return _read(response, () if response.streaming else response)


class _Probe(WSGIRequest):
    """A request that gets an empty, marked response if its URL resolves to a view of this app."""

    def __setattr__(self, name: str, value: Any) -> None:
        # Django's handler sets this attribute, and then calls its `func`.
        if name == "resolver_match" and value and value.app_name == "sitemaps_app":
            headers = {"Cache-Control": "private, no-store", "X-Sitemaps-App": "probe"}
            # wraps() keeps the view's attributes, such as that of login_not_required().
            value.func = wraps(value.func)(lambda *_, **__: HttpResponse(headers=headers))
        super().__setattr__(name, value)


@contextmanager
def page_client(root: SiteRoot) -> Iterator[PageClient]:
    """Yield a client for a command or a test. This changes settings for the whole process."""
    # Closing the connections around each request would end the transaction of a test.
    paused = [s for s in (request_started, request_finished) if s.disconnect(close_old_connections)]
    try:
        with allow_host(root.origin):
            yield PageClient(root)
    finally:
        for signal in paused:
            signal.connect(close_old_connections)


def allow_host(origin: Origin) -> modify_settings:
    """Add the origin to ALLOWED_HOSTS, which in CI need not include the live site."""
    return modify_settings(ALLOWED_HOSTS={"append": host_name(origin)})


def page_key(url: str) -> str:
    """Normalize a cleaned URL or path for comparison, since tools percent-encode differently."""
    if "%" not in url and "?" not in url and "#" not in url and url.count("/") != 2:
        return url
    path, _, query = url.partition("#")[0].partition("?")
    if not path.startswith("/") and path.count("/") == 2:  # An origin alone.
        path += "/"
    if "%" in path:
        path = quote(unquote_to_bytes(path), safe=PATH_PUNCTUATION + "[]")
    pairs = parse_qsl(query, keep_blank_values=True, encoding="latin-1") if query else None
    return f"{path}?{urlencode(pairs, encoding='latin-1')}" if pairs else path


def _read(response: Any, chunks: Iterable[bytes]) -> PageResponse:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) >= MAX_BYTES:
            break
    headers = {name.lower(): value for name, value in response.items()}
    if response.cookies:
        headers["set-cookie"] = ", ".join(response.cookies)  # Their names are enough.
    text = body[:MAX_BYTES].decode(response.charset, errors="replace")
    return PageResponse(response.status_code, headers, text.removeprefix("\ufeff"))
