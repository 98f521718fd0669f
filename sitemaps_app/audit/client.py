"""Request the site's pages in this process, as an anonymous visitor."""

from __future__ import annotations

import secrets
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlencode

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.core.signals import got_request_exception, request_finished, request_started
from django.db import close_old_connections
from django.http import HttpRequest, HttpResponse
from django.test.utils import modify_settings
from django.urls import ResolverMatch, set_script_prefix
from django.utils.encoding import iri_to_uri

from ..anonymous import environ_for, loaded_handler
from ..conf import Origin, SiteRoot, host_name
from ..formats.urls import PATH_PUNCTUATION, clean_url
from ..isolation import in_new_thread
from .report import describe

# -- Tools differ in which characters of a URL they encode, though the page is the same.


def page_key(url: str) -> str:
    """One spelling for all of a clean URL's, or a path's. Most are their own."""
    if "%" not in url and "?" not in url and "#" not in url and url.count("/") != 2:
        return url
    path, _, query = url.partition("#")[0].partition("?")
    if not path.startswith("/") and path.count("/") == 2:  # An origin alone.
        path += "/"
    if "%" in path:
        path = quote(unquote_to_bytes(path), safe=PATH_PUNCTUATION + "[]")
    pairs = parse_qsl(query, keep_blank_values=True, encoding="latin-1") if query else None
    return f"{path}?{urlencode(pairs, encoding='latin-1')}" if pairs else path


# -- Request the site's pages in this process, as a stranger with no cookies would.


MOST_BYTES = 2 * 1024 * 1024  # Google reads no more of a page.
USER_AGENT = "Mozilla/5.0 (compatible; django-sitemaps-app; sitemap_check)"
_PROBE = "sitemaps_app.probe"  # A key of the WSGI environ.


@dataclass
class Answer:
    status: int
    headers: dict[str, str] = field(default_factory=dict)  # By lower-case name.
    text: str = ""
    error: str | None = None


class _Handler(WSGIHandler):
    def resolve_request(self, request: HttpRequest) -> ResolverMatch:
        match = super().resolve_request(request)
        if _PROBE in request.META and match.app_name == "sitemaps_app":
            headers = {"Cache-Control": "private, no-store", "X-Sitemaps-App": "probe"}
            # The stand-in keeps the view's attributes, such as that of login_not_required().
            match.func = wraps(match.func)(lambda *_, **__: HttpResponse(headers=headers))
        return match


class PageClient:
    """Django's test client would keep some memory for each request, and pass CSRF checks."""

    def __init__(self, root: SiteRoot) -> None:
        self.origin = origin = root.origin
        self.index_url = root.index_url
        self._handler = _Handler()
        self._script_name = root.script_name
        self._root = f"{origin.url}{iri_to_uri(root.script_name)}/"
        folders = (settings.MEDIA_URL, settings.STATIC_URL)
        self._folders = tuple({clean_url(url, origin.url) for url in folders if url} - {self._root})

    def serves(self, url: str) -> bool:
        """Whether the URL is Django's to answer, not another host's or the web server's."""
        return f"{url}/".startswith(self._root) and not url.startswith(self._folders)

    def other_answer(self, url: str) -> Answer | None:
        """Return what answers a sitemap's URL, or None if that is the app. No file is built."""
        # The query keeps Django's cache middleware from answering with its copy of the app's file.
        answer = self.get(f"{url}{'&' if '?' in url else '?'}{secrets.token_hex(4)}", probe=True)
        return None if "x-sitemaps-app" in answer.headers else answer

    def get(self, url: str, *, probe: bool = False) -> Answer:
        errors: list[str] = []

        def note_error(**_: Any) -> None:
            if error := sys.exception():
                errors.append(describe(error))

        got_request_exception.connect(note_error)
        try:
            answer = in_new_thread(lambda: self._request(url, probe))
        except Exception:  # From a streamed body, or from the page for errors.
            note_error()
        finally:
            got_request_exception.disconnect(note_error)
        return Answer(500, error=errors[0]) if errors else answer

    def _request(self, url: str, probe: bool) -> Answer:
        environ = environ_for(url, self._script_name)
        environ["HTTP_USER_AGENT"] = USER_AGENT
        if probe:
            environ[_PROBE] = True
        response: Any
        with closing(self._handler(environ, lambda *_: None)) as response:  # type: ignore[arg-type]
            body = bytearray()
            for chunk in response:
                body += chunk
                if len(body) >= MOST_BYTES:
                    break
        headers = {name.lower(): value for name, value in response.items()}
        if response.cookies:
            headers["set-cookie"] = ", ".join(response.cookies)  # Their names are enough.
        text = body[:MOST_BYTES].decode(response.charset, errors="replace")
        return Answer(response.status_code, headers, text.removeprefix("\ufeff"))


@contextmanager
def page_client(root: SiteRoot) -> Iterator[PageClient]:
    # Closing the connections around each request would end the transaction of a test.
    paused = [s for s in (request_started, request_finished) if s.disconnect(close_old_connections)]
    try:
        with allowing(root.origin):
            yield PageClient(root)
    finally:
        for signal in paused:
            signal.connect(close_old_connections)


def allowing(origin: Origin) -> modify_settings:
    """A check in CI names the real site, which the settings there need not allow."""
    return modify_settings(ALLOWED_HOSTS={"append": host_name(origin)})


# -- What one of the site's pages answers a stranger, asked in this process.


def ask(root: SiteRoot, url: str) -> Answer | None:
    """None if the URL is not Django's to answer.

    The audit's `Visitor` is made for a command: it changes settings and signals for the whole
    process, which a server's other threads would notice.
    """
    top = f"{root.origin.url}{iri_to_uri(root.script_name)}/"
    folders = (settings.MEDIA_URL, settings.STATIC_URL)
    files = tuple({clean_url(folder, root.origin.url) for folder in folders if folder} - {top})
    if not f"{url}/".startswith(top) or url.startswith(files):
        return None

    def send() -> Answer:
        set_script_prefix(root.script_name)
        response: Any = loaded_handler()(WSGIRequest(environ_for(url, root.script_name)))
        if file := getattr(response, "file_to_stream", None):
            file.close()
        body = b"" if response.streaming else response.content[:MOST_BYTES]
        headers = {name.lower(): value for name, value in response.items()}
        return Answer(response.status_code, headers, body.decode(response.charset, "replace"))

    try:
        return in_new_thread(send, "visitor")
    except Exception:  # It timed out, or the site's page for errors failed too.
        return Answer(500)
