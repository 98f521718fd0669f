"""Request the site's pages in this process, as a stranger with no cookies would."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import got_request_exception, request_finished, request_started
from django.db import close_old_connections
from django.test.utils import modify_settings
from django.urls import get_script_prefix
from django.utils.encoding import iri_to_uri

from ..build import as_nobody
from ..entries.urls import spell_url
from ..origins import Origin
from .report import describe

MOST_BYTES = 2 * 1024 * 1024  # Google reads no more of a page.
USER_AGENT = "Mozilla/5.0 (compatible; django-sitemaps-app; sitemap_check)"
ADDRESS = "192.0.2.1"  # Reserved for examples, so it is in nobody's INTERNAL_IPS.


@dataclass
class Answer:
    status: int
    headers: dict[str, str] = field(default_factory=dict)  # By lower-case name.
    text: str = ""
    error: str | None = None


class Visitor:
    """Django's test client would keep some memory for each request, and pass CSRF checks."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self._handler = WSGIHandler()
        self._prefix = get_script_prefix()
        self._root = origin.url + iri_to_uri(self._prefix)
        folders = (settings.MEDIA_URL, settings.STATIC_URL)
        self._folders = tuple({spell_url(url, origin.url) for url in folders if url} - {self._root})

    def serves(self, url: str) -> bool:
        """Whether the URL is Django's to answer, not another host's or the web server's."""
        return f"{url}/".startswith(self._root) and not url.startswith(self._folders)

    def get(self, url: str) -> Answer:
        errors: list[str] = []

        def note_error(**_: Any) -> None:
            if error := sys.exception():
                errors.append(describe(error))

        got_request_exception.connect(note_error)
        try:
            with as_nobody():  # Also undoes the language that a middleware leaves active.
                answer = self._request(url)
        except Exception:  # From a streamed body, or from the page for errors.
            note_error()
        finally:
            got_request_exception.disconnect(note_error)
        return Answer(500, error=errors[0]) if errors else answer

    def _request(self, url: str) -> Answer:
        parts = urlsplit(url)
        script_name = self._prefix.rstrip("/").encode().decode("latin-1")
        environ = {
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
        response: Any
        with closing(self._handler(environ, lambda *_: None)) as response:  # type: ignore[arg-type]
            body = bytearray()
            for chunk in response:
                body += chunk
                if len(body) >= MOST_BYTES:
                    break
        headers = {name.lower(): value for name, value in response.items()}
        text = body[:MOST_BYTES].decode(response.charset, errors="replace")
        return Answer(response.status_code, headers, text.removeprefix("\ufeff"))


@contextmanager
def visiting(origin: Origin) -> Iterator[Visitor]:
    # Closing the connections around each request would end the transaction of a test.
    paused = [s for s in (request_started, request_finished) if s.disconnect(close_old_connections)]
    # A check in CI names the real site, which the settings there need not allow.
    name = urlsplit(origin.url).hostname or ""
    try:
        with modify_settings(ALLOWED_HOSTS={"append": f"[{name}]" if ":" in name else name}):
            yield Visitor(origin)
    finally:
        for signal in paused:
            signal.connect(close_old_connections)
