"""Run builds inside an anonymous request that has passed the site's own middleware.

Sites choose their tenant, schema, `Site` and URLconf in middleware. Work that skipped it, or
borrowed the request of another host or of an editor, would list the wrong rows.
"""

from __future__ import annotations

import logging
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from functools import cache
from http.client import responses
from io import BytesIO
from threading import Lock
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from django.apps import apps
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import DisallowedHost
from django.core.handlers.base import BaseHandler
from django.core.handlers.wsgi import WSGIRequest
from django.core.signals import got_request_exception, setting_changed
from django.db.transaction import non_atomic_requests
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.urls import (
    NoReverseMatch,
    ResolverMatch,
    get_script_prefix,
    get_urlconf,
    set_script_prefix,
    set_urlconf,
)
from django.utils.encoding import escape_uri_path
from django.utils.translation import get_language

from .conf import INDEX, Origin, SiteRoot, current_root, host_name, root_of, site_locale
from .formats.values import one_line
from .isolation import (
    REQUEST_SECONDS,
    Caller,
    Loan,
    TimedOut,
    current_schema,
    in_new_thread,
    restoring_tenant,
    tenant_connections,
)

logger = logging.getLogger("sitemaps_app")


USER_AGENT = "Mozilla/5.0 (compatible; django-sitemaps-app)"
ADDRESS = "192.0.2.1"  # Reserved for examples, so it is in nobody's INTERNAL_IPS.

# The request that the work runs in, with all that middleware has put on it.
current_request: ContextVar[HttpRequest | None] = ContextVar("current_request", default=None)


T = TypeVar("T")

# For the way to the view, and again for the way back, while a visitor waits.
MIDDLEWARE_SECONDS = 3
# How long a process sends no further request after one was held up. While a visitor waits for it,
# the site's pages may be waiting for the visitor.
HELD_UP_SECONDS = 60

_held_up_until: dict[Caller, float] = {}
_loading = Lock()


class NoSuchSite(ValueError):  # noqa: N818
    """The host has no tenant, or no URLconf with the sitemaps."""


class Refused(Exception):  # noqa: N818
    """Middleware answered before the view: a refused host, a login wall, a redirect."""

    def __init__(self, request: _Request, status: int | None) -> None:
        """The status is None if middleware neither answered nor let the request through in time."""
        root = request.root
        self.request, self.status, self.is_not_found = request, status, False
        if status is None:
            fix = (
                "Look for middleware that waits for a lock, or that limits concurrent requests, "
                "and let through those with django-sitemaps-app in their User-Agent."
            )
        elif not request.is_allowed:
            fix = f"Put {host_name(root.origin)} in ALLOWED_HOSTS."
        elif request.error:
            fix = f"Mend the middleware, which raised {one_line(request.error)}."
        elif status == 404:
            fix = (
                "Check that this host has a tenant, and a URLconf that includes sitemaps_app.urls."
            )
            self.is_not_found = True
        else:
            fix = "Let that URL through any login wall or redirect, or correct SITEMAPS_BASE_URL."
        asked = f"an anonymous request for {root.index_url}"
        if status is None:
            self.text = f"The site's middleware holds up {asked}. {fix}"
        else:
            answer = f"{status} {responses.get(status, '')}".strip()
            self.text = f"The site answers {asked} with {answer}. {fix}"
        super().__init__(f"{self.text} Meanwhile the sitemaps are built without that request.")


def as_origin(
    root: SiteRoot, work: Callable[[SiteRoot], T], warn: Callable[[str], object] = logger.warning
) -> T:
    """Run a command's or a task's work. Raises NoSuchSite, and warns of any other refusal."""
    try:
        return through_middleware(root, work)
    except Refused as refusal:
        # With `tenant_command`, the caller has said which site is meant.
        # After a timeout, there is no telling which tenant the middleware would have picked.
        if refusal.status is None or (refusal.is_not_found and not current_schema()):
            raise NoSuchSite(refusal.text) from None
        warn(str(refusal))
        request = refusal.request
    with _as_far_as_it_got(request):
        return _run(request, work)


def through_middleware(
    root: SiteRoot, work: Callable[[SiteRoot], T], caller: Caller = "command"
) -> T:
    """Run the work, and give it the root as the site itself has it.

    Raises Refused, or TimedOut if a visitor's work has stopped making progress.
    """
    outcome: Future[T] = Future()

    @never_atomic
    @login_not_required
    def view(_: HttpRequest) -> HttpResponse:
        # It is done if the caller has given up, or if middleware calls the view a second time.
        if not outcome.done() and outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(_run(request, work))
            except BaseException as error:  # The caller's to handle; middleware would mail it.
                outcome.set_exception(error)
        # No page cache may keep this for the index.
        return HttpResponse(status=204, headers={"Cache-Control": "private, no-store"})

    def send() -> int:
        set_script_prefix(root.script_name)
        try:
            return get_response(request).status_code
        except Exception as error:
            request.error = error
            return 500

    request, status = _Request(root, view), None
    if time.monotonic() < _held_up_until.get(caller, 0):
        raise Refused(request, None)
    try:
        get_response = loaded_handler()
    except Exception as error:  # Some middleware cannot be loaded outside a web server.
        request.error = error
        raise Refused(request, None if isinstance(error, TimedOut) else 500) from error
    try:
        seconds = REQUEST_SECONDS if caller == "command" else MIDDLEWARE_SECONDS
        status = in_new_thread(send, caller, seconds, outcome)
    except TimedOut:
        if outcome.running():
            raise
        if caller != "command" and outcome.cancel():
            _held_up_until[caller] = time.monotonic() + HELD_UP_SECONDS
    if outcome.cancel():
        raise Refused(request, status)
    if isinstance(outcome.exception(), NoSuchSite) and not root.is_given:
        raise Refused(request, 404)
    return outcome.result()


def never_atomic(view: T) -> T:
    """Exempt a view from ATOMIC_REQUESTS on every database."""
    for alias in settings.DATABASES:
        non_atomic_requests(alias)(view)  # type: ignore[type-var]
    return view


@contextmanager
def working_for(root: SiteRoot | None, request: HttpRequest | None = None) -> Iterator[None]:
    tokens = current_root.set(root), current_request.set(request)
    try:
        yield
    finally:
        current_root.reset(tokens[0])
        current_request.reset(tokens[1])


def _run(request: _Request, work: Callable[[SiteRoot], T]) -> T:
    asked = request.root
    Loan.follow_middleware()
    try:
        root = root_of(request, asked.origin)
    except NoReverseMatch:
        raise NoSuchSite(
            f"The URLconf of {asked.origin.url} does not include sitemaps_app.urls."
        ) from None
    if asked.is_given and root.path != asked.path:
        raise NoSuchSite(
            f"The site has no index at {asked.index_url}, but one at {root.index_url}. For a "
            "site that lies under a path, set FORCE_SCRIPT_NAME."
        )
    with working_for(root, request), site_locale(root.origin):
        return work(root)


@contextmanager
def _as_far_as_it_got(request: _Request) -> Iterator[None]:
    """Keep the schema and the URLconf that were chosen before a login wall, say, answered."""
    urlconf, prefix = get_urlconf(), get_script_prefix()
    with restoring_tenant():
        try:
            set_urlconf(getattr(request, "urlconf", urlconf))
            set_script_prefix(request.root.script_name)
            if tenant := getattr(request, "tenant", None):
                for connection in tenant_connections():
                    connection.set_tenant(tenant)
            yield
        finally:
            set_urlconf(urlconf)
            set_script_prefix(prefix)


class _Request(WSGIRequest):
    def __init__(self, root: SiteRoot, view: Callable[[HttpRequest], HttpResponse]) -> None:
        # With a query of its own, no page cache has an answer for it.
        url = f"{root.origin.url}{escape_uri_path(root.path)}{INDEX}?build={secrets.token_hex(8)}"
        super().__init__(environ_for(url, root.script_name))
        self.root, self.view = root, view
        self.error: BaseException | None = None  # What a middleware raised.

    @property
    def is_allowed(self) -> bool:
        with suppress(DisallowedHost):
            return bool(self.get_host())
        return False


class _Handler(BaseHandler):
    """The site's middleware, around a `_Request`'s own view or any page of the site."""

    def resolve_request(self, request: Any) -> ResolverMatch:
        if not isinstance(request, _Request):
            return super().resolve_request(request)
        set_urlconf(getattr(request, "urlconf", settings.ROOT_URLCONF))
        app = ["sitemaps_app"]
        match = ResolverMatch(request.view, (), {}, "index", app, app, INDEX)  # type: ignore[arg-type]
        request.resolver_match = match
        return match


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


@cache
def _handler() -> _Handler:
    handler = _Handler()
    handler.load_middleware()
    return handler


@receiver(setting_changed)
def _forget_handler(**_: Any) -> None:
    _handler.cache_clear()
    _held_up_until.clear()


@receiver(got_request_exception)
def _note_error(request: object, **_: Any) -> None:
    if isinstance(request, _Request):
        request.error = sys.exception()


# Django would mail the admins at each build. The warning of the refusal says it better.
for _name in ("django.request", "django.security.DisallowedHost"):
    logging.getLogger(_name).addFilter(
        lambda record: not isinstance(getattr(record, "request", None), _Request)
    )


def request_for(origin: Origin) -> HttpRequest:
    """Return the anonymous request, for users' code. In a system check it skips middleware."""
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
