"""The made-up request of a stranger: no cookies, no login, no preferred language."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from copy import copy
from io import BytesIO
from typing import Any
from urllib.parse import unquote, urlsplit

from django.apps import apps
from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest, QueryDict
from django.urls import get_script_prefix
from django.utils.encoding import escape_uri_path
from django.utils.translation import get_language

from ..conf.origins import Origin
from ..conf.roots import INDEX

USER_AGENT = "Mozilla/5.0 (compatible; django-sitemaps-app)"
ADDRESS = "192.0.2.1"  # Reserved for examples, so it is in nobody's INTERNAL_IPS.

# The request that the work runs in, with all that middleware has put on it.
current_request: ContextVar[HttpRequest | None] = ContextVar("current_request", default=None)


def environ_for(url: str, script_name: str) -> dict[str, Any]:
    """What a WSGI server would make of a stranger's GET."""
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


def request_for(origin: Origin) -> HttpRequest:
    """For a user's code. Outside work for an origin, as in a check, it has passed no middleware."""
    request: Any = copy(current_request.get())
    if request is None:
        prefix = get_script_prefix()
        url = origin.url + escape_uri_path(prefix) + INDEX
        request = WSGIRequest(environ_for(url, prefix.rstrip("/")))
    request.GET, request.META = QueryDict(), {**request.META, "QUERY_STRING": ""}
    request.get_host = lambda: origin.host  # SITEMAPS_BASE_URL need not be in ALLOWED_HOSTS.
    request.LANGUAGE_CODE = get_language() or settings.LANGUAGE_CODE
    if not hasattr(request, "user") and apps.is_installed("django.contrib.auth"):
        from django.contrib.auth.models import AnonymousUser

        request.user = AnonymousUser()
    return request  # type: ignore[no-any-return]
