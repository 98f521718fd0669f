"""Run a request in a new thread, with its own database connections.

Middleware keeps the tenant, the user and the language in thread-locals, in context variables and
in the database session, where no one can list them. Only a new thread with a new connection starts
without the caller's, and leaves them as they were.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import Context, ContextVar
from threading import Event, Thread
from typing import Any, Generic, TypeVar

from django.conf import settings
from django.core.cache import caches
from django.db import DEFAULT_DB_ALIAS, connections

from . import private_api
from .tenants import Schemas, settings_before_middleware, tenant_connections

T = TypeVar("T")

REQUEST_SECONDS = 30  # For a command's request, or for one of the site's pages.
CLEAN_UP_SECONDS = 10

_current_thread: ContextVar[RequestThread[Any] | None] = ContextVar("request_thread", default=None)


class TimedOut(Exception):  # noqa: N818
    """The thread took too long. A `TimeoutError` could also be a worker's own time limit."""


class Abandoned(BaseException):
    """Ends work that no one waits for. An `Exception` would be taken for a bad row."""


class RequestThread(Generic[T]):
    """A thread that starts as a server's new one does, and runs one request.

    `keeps_schema` starts it in the caller's django-tenants schema, as `tenant_command` needs.
    `joins_transaction` lets it see the caller's uncommitted rows. It then shares the caller's
    database session too, so that is only for work which publishes nothing.
    """

    def __init__(
        self, request: Callable[[], T], *, keeps_schema: bool, joins_transaction: bool
    ) -> None:
        self.is_given_up = False
        self.last_checkpoint = time.monotonic()
        self._request, self._keeps_schema = request, keeps_schema
        self._shared = _connections_to_share(joins_transaction=joins_transaction)
        self._callers_schemas = Schemas()
        # The site's async clients are bound to the server's event loop.
        self._server_loop = private_api.get_server_loop()
        self._has_ended = Event()
        self._error: BaseException | None = None
        self._result: T

    @contextmanager
    def running(self) -> Iterator[None]:
        """Start the thread, for the block to wait for. If the block is interrupted, end it."""
        with ExitStack() as stack:
            stack.enter_context(settings_before_middleware())
            stack.callback(self._callers_schemas.restore)
            for connection in self._shared:
                connection.inc_thread_sharing()
                stack.callback(connection.dec_thread_sharing)
            try:
                Thread(target=Context().run, args=[self._run], name="sitemaps", daemon=True).start()
                yield
            except BaseException:  # Ctrl-C, or a worker's time limit.
                self.is_given_up = True
                self.wait(CLEAN_UP_SECONDS)
                raise

    def wait(self, seconds: float) -> bool:
        """Return True once the thread has ended, or False after so many seconds."""
        return self._has_ended.wait(seconds)

    def result(self) -> T:
        """Return what the request returned, or raise what it raised."""
        if not self._has_ended.is_set():
            raise TimedOut(f"No response came within {REQUEST_SECONDS:g} seconds.")
        if self._error:
            raise self._error
        return self._result

    def _run(self) -> None:
        _current_thread.set(self)
        try:
            private_api.set_server_loop(self._server_loop)
            with self._own_connections():
                self._result = self._request()
        except BaseException as error:
            self._error = error
        finally:
            self._has_ended.set()

    @contextmanager
    def _own_connections(self) -> Iterator[None]:
        _bypass_pools()
        for connection in self._shared:
            connections[connection.alias] = connection
        if self._keeps_schema:
            self._callers_schemas.restore()
        else:
            for connection in tenant_connections():
                connection.set_schema_to_public()
        try:
            yield
        finally:
            for connection in connections.all(initialized_only=True):
                if connection not in self._shared:
                    connection.close()
            caches.close_all()


def in_new_thread(request: Callable[[], T], *, keeps_schema: bool) -> T:
    """Run a request that publishes nothing, and wait for it. Raises TimedOut."""
    thread = RequestThread(request, keeps_schema=keeps_schema, joins_transaction=True)
    with thread.running():
        thread.wait(REQUEST_SECONDS)
    return thread.result()


def checkpoint() -> None:
    """Call between two batches of work: note the progress, and stop if no one waits any more."""
    if thread := _current_thread.get():
        if thread.is_given_up:
            raise Abandoned
        thread.last_checkpoint = time.monotonic()


def _connections_to_share(*, joins_transaction: bool) -> list[Any]:
    """Return those of the caller's connections whose rows no other connection could see."""
    connections[DEFAULT_DB_ALIAS]  # Made now, so that it is among them.
    shared = []
    connection: Any
    for connection in connections.all(initialized_only=True):
        is_in_memory = connection.vendor == "sqlite" and connection.is_in_memory_db()
        is_joined = joins_transaction and private_api.is_in_atomic_block(connection)
        if is_in_memory or is_joined or private_api.is_in_test_case(connection):
            shared.append(connection)
    return shared


def _bypass_pools() -> None:
    """Make this thread connect outside Django's pools.

    The caller may hold a pool's last connection, and a pooled one keeps what others have set on it.
    """
    for alias, entry in list(settings.DATABASES.items()):
        options: Any = entry.get("OPTIONS", {})
        if options.get("pool"):
            unpooled = {name: value for name, value in options.items() if name != "pool"}
            connections[alias].settings_dict = {**entry, "OPTIONS": unpooled}
