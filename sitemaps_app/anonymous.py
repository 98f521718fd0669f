"""Run work, such as a build, as the view of an anonymous request to the site itself.

Sites choose their tenant, schema, `Site` and URLconf in middleware. Work that skipped it, or
borrowed the request of another host or of an editor, would list the wrong rows. This request has
its own thread and database connections, so it holds nothing of the caller's.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import copy
from dataclasses import replace
from enum import Enum, auto
from http.client import responses
from threading import Event, Lock
from typing import Any, Generic, TypeVar

from django.apps import apps
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.handlers.wsgi import WSGIRequest
from django.core.signals import setting_changed
from django.db import Error, connections
from django.db.transaction import non_atomic_requests
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import NoReverseMatch, get_script_prefix, set_script_prefix, set_urlconf
from django.utils.encoding import escape_uri_path
from django.utils.translation import get_language

from . import private_api
from .conf import INDEX, Origin, SiteRoot, current_root, is_allowed_host, root_of, site_locale
from .formats.values import one_line
from .handler import AnonymousRequest, environ_for, loaded_handler
from .isolation import REQUEST_SECONDS, RequestThread, TimedOut, checkpoint
from .tenants import Schemas, current_schema, is_in_request, tenant_connections

logger = logging.getLogger("sitemaps_app")

T = TypeVar("T")

# For the way to the view, and again for the way back, while a visitor waits.
MIDDLEWARE_SECONDS = 3
# How long a process sends no further request after one was held up. While a visitor waits for it,
# the site's pages may be waiting for the visitor.
HELD_UP_SECONDS = 60
STALLED_SECONDS = 60  # Between two checkpoints, if the caller may be holding what the work needs.

# The request that the work runs in, with all that middleware has put on it.
current_request: ContextVar[HttpRequest | None] = ContextVar("current_request", default=None)
_is_inside: ContextVar[bool] = ContextVar("is_inside_anonymous_request", default=False)
_held_up_until = 0.0


class NoSuchSite(ValueError):  # noqa: N818
    """The host has no tenant, or no URLconf with the sitemaps."""


class Refused(Exception):  # noqa: N818
    """The request did not reach its view, as behind a login wall."""

    def __init__(self, text: str, status: int | None = None) -> None:
        super().__init__(text)
        self.status = status  # None if there was no answer.

    @property
    def warning(self) -> str:
        return f"{self} Meanwhile the sitemaps are built without that request."


class HeldUp(Refused):
    """Middleware neither answered the request nor let it through in time."""

    def __init__(self, root: SiteRoot) -> None:
        super().__init__(
            f"The site's middleware holds up an anonymous request for {root.index_url}. Look for "
            "middleware that waits for a lock, or that limits concurrent requests, and let through "
            "those with django-sitemaps-app in their User-Agent."
        )


def for_visitor(root: SiteRoot, work: Callable[[SiteRoot], T]) -> T:
    """Run the work while a visitor waits, and give it the root as the site itself has it.

    Raises Refused, or TimedOut if the work has stopped making progress.
    """
    global _held_up_until
    if time.monotonic() < _held_up_until:
        raise HeldUp(root)
    try:
        return _Visit(root, work).send(MIDDLEWARE_SECONDS, STALLED_SECONDS)
    except HeldUp:
        _held_up_until = time.monotonic() + HELD_UP_SECONDS
        raise


def as_origin(
    root: SiteRoot, work: Callable[[SiteRoot], T], warn: Callable[[str], object] = logger.warning
) -> T:
    """Run a command's or a task's work. Raises NoSuchSite or TimedOut; warns of a login wall."""
    return _CommandVisit(root, work, warn, publishes=True).send_or_fail()


def check_as_origin(
    root: SiteRoot, work: Callable[[SiteRoot], T], warn: Callable[[str], object] = logger.warning
) -> T:
    """Do the same for work that publishes nothing. It also sees the caller's uncommitted rows."""
    return _CommandVisit(root, work, warn, publishes=False).send_or_fail()


class State(Enum):
    """Where an anonymous request is, in the order in which it gets there."""

    ON_THE_WAY_IN = auto()  # In the site's middleware, or connecting to the database.
    LATE = auto()  # The caller has gone on without it, so it will do no work.
    WORKING = auto()
    GIVEN_UP = auto()  # The work has stalled, and the caller has gone on without it.
    DONE = auto()  # The work has its outcome. The response may still be in the middleware.


class _Visit(Generic[T]):
    """One anonymous request. `send()` runs in the caller's thread, and the rest in a new one."""

    keeps_schema = False
    publishes = True

    def __init__(self, root: SiteRoot, work: Callable[[SiteRoot], T]) -> None:
        self.root, self._work = root, work
        self._state, self._state_lock = State.ON_THE_WAY_IN, Lock()
        self._is_done = Event()
        self._callers_aliases = [
            each.alias for each in connections.all(initialized_only=True) if each.connection
        ]
        self._error: BaseException | None = None
        self._result: T

        @never_atomic
        @login_not_required
        def view(_: HttpRequest) -> HttpResponse:
            self._connect()
            self._finish_with(self._run_work)
            # No page cache may keep this for the index.
            return HttpResponse(status=204, headers={"Cache-Control": "private, no-store"})

        self.request = AnonymousRequest(root, view)

    def send(self, middleware_seconds: float, stalled_seconds: float | None) -> T:
        if _is_inside.get():
            raise Refused(f"The request for {self.root.index_url} would be sent from another one.")
        # Some middleware cannot be loaded outside a web server. The request then fails for that.
        with suppress(Exception):
            loaded_handler()  # Here, so that loading does not count as the request's time.
        thread = RequestThread(
            self._pass_middleware,
            keeps_schema=self.keeps_schema,
            joins_transaction=not self.publishes,
        )
        with thread.running():
            if not self._is_done.wait(middleware_seconds):
                self._move_if_still(State.ON_THE_WAY_IN, State.LATE)
            while self._state is State.WORKING and not self._is_done.wait(1):
                if stalled_seconds and time.monotonic() > thread.last_checkpoint + stalled_seconds:
                    thread.is_given_up = self._move_if_still(State.WORKING, State.GIVEN_UP)
            if self._state is State.DONE:
                thread.wait(middleware_seconds)
        if self._state is State.LATE:
            raise HeldUp(self.root)
        if self._state is State.GIVEN_UP:
            raise TimedOut(f"It made no progress for {stalled_seconds} seconds.")
        if self._error:
            raise self._error
        return self._result

    def _move_if_still(self, before: State, after: State) -> bool:
        """Change the state, unless the other thread has changed it first."""
        with self._state_lock:
            if self._state is not before:
                return False
            self._state = after
            return True

    def _pass_middleware(self) -> None:
        _is_inside.set(True)
        set_script_prefix(self.root.script_name)
        try:
            status = loaded_handler()(self.request).status_code
        except Exception as error:
            self.request.sitemaps_error, status = error, 500
        # This does nothing if the view has run.
        self._finish_with(lambda: self.if_refused(self._refusal(status)))

    def _connect(self) -> None:
        """Connect before the work begins, as the caller may hold the last free connection."""
        for alias in self._callers_aliases:
            if self._state is State.ON_THE_WAY_IN:
                with suppress(Error):  # The work may not need it, or have a last good copy.
                    connections[alias].ensure_connection()

    def _finish_with(self, step: Callable[[], T]) -> None:
        """Run the step and keep its outcome, unless the request is late or already has one."""
        if not self._move_if_still(State.ON_THE_WAY_IN, State.WORKING):
            return
        try:
            checkpoint()
            self._result = step()
        except BaseException as error:  # The caller's to handle; middleware would mail it.
            self._error = error
        self._move_if_still(State.WORKING, State.DONE)
        self._is_done.set()

    def _run_work(self) -> T:
        asked = self.root
        try:
            root = replace(root_of(self.request, asked.origin), visitor_host=asked.visitor_host)
        except NoReverseMatch:
            text = f"The URLconf of {asked.origin.url} does not include sitemaps_app.urls."
            raise Refused(text, 404) from None
        if asked.is_given and root.path != asked.path:
            raise NoSuchSite(
                f"The site has no index at {asked.index_url}, but one at {root.index_url}. For a "
                "site that lies under a path, set FORCE_SCRIPT_NAME."
            )
        with working_for(root if self.publishes else None, self.request), site_locale(root.origin):
            return self._work(root)

    def if_refused(self, refusal: Refused) -> T:
        raise refusal

    def _refusal(self, status: int) -> Refused:
        if error := self.request.sitemaps_error:
            fix = f"Mend the middleware, which raised {one_line(error)}."
        elif status == 404:
            fix = "Check that this host has a tenant, and a URLconf with sitemaps_app.urls."
        else:
            fix = "Let that URL through any login wall or redirect, or correct SITEMAPS_BASE_URL."
        answer = f"{status} {responses.get(status, '')}".strip()
        asked = f"an anonymous request for {self.root.index_url}"
        return Refused(f"The site answers {asked} with {answer}. {fix}", status)


class _CommandVisit(_Visit[T]):
    """A request whose work runs even if it is refused, so that a login wall stops no command."""

    def __init__(
        self,
        root: SiteRoot,
        work: Callable[[SiteRoot], T],
        warn: Callable[[str], object],
        *,
        publishes: bool,
    ) -> None:
        super().__init__(root, work)
        self._warn, self.publishes = warn, publishes
        # `tenant_command` has chosen its schema on purpose, but a view's is its visitor's.
        self.keeps_schema = not is_in_request()
        self._chosen_schemas = Schemas() if self.keeps_schema and current_schema() else None
        if not (self._chosen_schemas or is_allowed_host(root.origin.host)):
            # As behind a proxy. A 400 would skip the middleware that hides private rows.
            self.request.get_host = lambda: root.origin.host  # type: ignore[method-assign]

    def send_or_fail(self) -> T:
        # The database cannot tell that the caller waits for work which waits for the caller's lock.
        may_deadlock = self.publishes and any(
            map(private_api.is_in_own_transaction, connections.all(initialized_only=True))
        )
        try:
            return self.send(REQUEST_SECONDS, STALLED_SECONDS if may_deadlock else None)
        except Refused as refusal:  # There is no telling which tenant middleware would have picked.
            raise NoSuchSite(str(refusal)) from None
        except TimedOut as error:
            raise TimedOut(
                f"The build was given up. {error} It may be waiting for a lock of the caller's "
                "transaction, so start it from transaction.on_commit()."
            ) from None

    def if_refused(self, refusal: Refused) -> T:
        """Work with the schema and the URLconf that were chosen before middleware answered."""
        if refusal.status == 404 and not self._chosen_schemas:
            raise refusal
        # A fault or a rate limit is no login wall: it may have skipped what hides private rows.
        if self.publishes and refusal.status in (429, *range(500, 600)):
            raise refusal
        self._warn(refusal.warning)
        set_urlconf(getattr(self.request, "urlconf", None))
        set_script_prefix(self.root.script_name)
        if tenant := getattr(self.request, "tenant", None):
            for connection in tenant_connections():
                connection.set_tenant(tenant)
        elif self._chosen_schemas:
            self._chosen_schemas.restore()
        return self._run_work()


@receiver(setting_changed)
def _forget_hold_up(**_: Any) -> None:
    global _held_up_until
    _held_up_until = 0


def never_atomic(view: T) -> T:
    """Exempt a view from ATOMIC_REQUESTS on every database."""
    for alias in settings.DATABASES:
        non_atomic_requests(alias)(view)  # type: ignore[type-var]
    return view


@contextmanager
def working_for(root: SiteRoot | None, request: HttpRequest | None = None) -> Iterator[None]:
    """Set the current root and request. Without a root, robots rules are not remembered."""
    root_token, request_token = current_root.set(root), current_request.set(request)
    try:
        yield
    finally:
        current_root.reset(root_token)
        current_request.reset(request_token)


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
