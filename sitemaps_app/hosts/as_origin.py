"""Do work for an origin inside a stranger's request that has passed the site's own middleware.

Sites choose their tenant, schema, `Site` and URLconf in middleware. Work that skipped it, or
borrowed the request of another host or of an editor, would list the wrong rows.
"""

from __future__ import annotations

import logging
import secrets
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from http.client import responses
from typing import Any, TypeVar

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import DisallowedHost
from django.core.handlers.base import BaseHandler
from django.core.handlers.wsgi import WSGIRequest
from django.core.signals import got_request_exception, setting_changed
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.urls import (
    NoReverseMatch,
    ResolverMatch,
    get_script_prefix,
    get_urlconf,
    set_script_prefix,
    set_urlconf,
)
from django.utils.encoding import escape_uri_path

from ..conf.origins import host_name, site_locale
from ..conf.roots import INDEX, SiteRoot, current_root, root_of
from ..protocol.entries.text import one_line
from .isolation import current_schema, in_new_thread, restoring_tenant, tenant_connections
from .strangers import current_request, environ_for

logger = logging.getLogger("sitemaps_app")

T = TypeVar("T")


class NoSuchSite(ValueError):  # noqa: N818
    pass


class Refused(Exception):  # noqa: N818
    """Middleware answered in the work's place: a refused host, a login wall, a redirect."""

    def __init__(self, request: _Request, status: int) -> None:
        root = request.root
        self.request, self.is_not_found = request, False
        if not request.is_allowed:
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
        answer = f"{status} {responses.get(status, '')}".strip()
        self.text = (
            f"The site answers an anonymous request for {root.index_url} with {answer}. {fix}"
        )
        super().__init__(f"{self.text} Meanwhile the sitemaps are built without that request.")


def as_origin(
    root: SiteRoot, work: Callable[[SiteRoot], T], warn: Callable[[str], object] = logger.warning
) -> T:
    """For commands and tasks. Raises NoSuchSite; any other refusal costs only a warning."""
    try:
        return through_middleware(root, work)
    except Refused as refusal:
        # With `tenant_command`, the caller has said which site is meant.
        if refusal.is_not_found and not current_schema():
            raise NoSuchSite(refusal.text) from None
        warn(str(refusal))
        request = refusal.request
    with _as_far_as_it_got(request):
        return _run(request, work)


def through_middleware(
    root: SiteRoot, work: Callable[[SiteRoot], T], *, for_visitor: bool = False
) -> T:
    """The work is given the root as the site itself has it. Raises Refused."""
    outcome: Future[T] = Future()

    @login_not_required
    def view(_: HttpRequest) -> HttpResponse:
        try:
            outcome.set_result(_run(request, work))
        except BaseException as error:  # The caller's to handle; middleware would mail it.
            outcome.set_exception(error)
        # No page cache may keep this for the index.
        return HttpResponse(status=204, headers={"Cache-Control": "private, no-store"})

    def send() -> T:
        set_script_prefix(root.script_name)
        try:
            status = _handler().get_response(request).status_code
        except Exception as error:  # Some middleware cannot be loaded outside a web server.
            request.error, status = error, 500
        if not outcome.done():
            raise Refused(request, status)
        if isinstance(outcome.exception(), NoSuchSite) and not root.is_given:
            raise Refused(request, 404)
        return outcome.result()

    request = _Request(root, view)
    return in_new_thread(send, for_visitor=for_visitor)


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
    """The site's middleware, around the request's own view."""

    def resolve_request(self, request: Any) -> ResolverMatch:
        set_urlconf(getattr(request, "urlconf", settings.ROOT_URLCONF))
        app = ["sitemaps_app"]
        match = ResolverMatch(request.view, (), {}, "index", app, app, INDEX)  # type: ignore[arg-type]
        request.resolver_match = match
        return match

    def make_view_atomic(self, view: Any) -> Any:
        return view


@cache
def _handler() -> _Handler:
    handler = _Handler()
    handler.load_middleware()
    return handler


@receiver(setting_changed)
def _forget_handler(**_: Any) -> None:
    _handler.cache_clear()


@receiver(got_request_exception)
def _note_error(request: object, **_: Any) -> None:
    if isinstance(request, _Request):
        request.error = sys.exception()


# Django would mail the admins at each build. The warning of the refusal says it better.
for _name in ("django.request", "django.security.DisallowedHost"):
    logging.getLogger(_name).addFilter(
        lambda record: not isinstance(getattr(record, "request", None), _Request)
    )
