"""Run the site's middleware apart from the caller, so that neither sees the other's state.

Middleware keeps the tenant, the user and the language in thread-locals and in context variables,
where no one can list them. Only a new thread starts without the caller's, and leaves them as they
were. It uses the caller's database connections, cache clients and event loop: with a second
connection, it would wait for the row locks and the pool slot that the waiting caller holds.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import Context, ContextVar
from threading import RLock, Thread
from typing import Any, Literal, NoReturn, TypeVar

from asgiref.sync import SyncToAsync
from django.conf import settings
from django.core.cache import caches
from django.db import DEFAULT_DB_ALIAS, Error, InterfaceError, connections
from django.utils.functional import SimpleLazyObject, empty

from .db_session import changed_by, changes, fresh_settings, is_reset

# Locks and limits, which a site may skip for a build, change no query's result.
_HARMLESS = re.compile(r"^(lock|transaction)$|^pg_.*advisory|^get_lock|timeout$")
_ADDRESS = ("NAME", "HOST", "PORT", "USER", "PASSWORD")
current_loan: ContextVar[Loan | None] = ContextVar("borrowed", default=None)

T = TypeVar("T")
Caller = Literal["command", "visitor", "staff"]

REQUEST_SECONDS = 30  # For a command's request, or for one of the site's pages.
STALLED_SECONDS = 60  # For a view that runs no query, while a visitor waits.
_CLEAN_UP_SECONDS = 10


class TimedOut(Exception):  # noqa: N818
    """The thread took too long. A `TimeoutError` could also be a worker's own time limit."""


class Abandoned(BaseException):
    """Ends a view that no one waits for. An `Exception` would be taken for a bad row."""


def in_new_thread(
    request: Callable[[], T],
    caller: Caller = "command",
    seconds: float | None = None,
    view: Future[Any] | None = None,
) -> T:
    """Run a request and wait for it. Raises TimedOut once `seconds` have passed.

    While `view` is running its time does not count. It is cancelled if it has not started in time.
    A command's schema carries over. What staff build is stored, so it must not use their session
    in the database.
    """
    seconds = seconds or REQUEST_SECONDS
    loan = Loan(keeps_schema=caller == "command", has_own_connections=caller == "staff")
    clients = _cache_clients()
    # By these async_to_sync() finds the server's loop, to which the site's async clients are bound.
    loop = {k: v for k, v in vars(SyncToAsync.threadlocal).items() if k.startswith("main_event")}
    outcome: Future[T] = Future()

    def run() -> None:
        vars(SyncToAsync.threadlocal).update(loop)
        for alias, client in clients.items():
            caches[alias] = client
        try:
            with loan.borrow():
                result = request()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    def has_ended() -> bool:
        if not wait([outcome], seconds).done and view and not view.cancel():
            while not wait([view], 1).done:
                if caller != "command" and time.monotonic() > loan.idle_since + STALLED_SECONDS:
                    return False
            wait([outcome], seconds)
        return outcome.done()

    def abandon(error: BaseException) -> None:
        loan.take_back(error)
        for alias in clients:  # The thread keeps them, as some are not safe for two to use.
            del caches[alias]

    with loan.lend():
        try:
            Thread(target=Context().run, args=[run], name="sitemaps", daemon=True).start()
            is_late = not has_ended()
        except BaseException:  # Ctrl-C, or a worker's time limit.
            abandon(Abandoned())
            wait([outcome], _CLEAN_UP_SECONDS)
            raise
        if is_late:
            # Middleware counts on get_response() to return, which Django ensures for an Exception.
            abandon(Abandoned() if view and view.running() else InterfaceError("It timed out."))
            raise TimedOut(f"No response came within {seconds:g} seconds.")
    return outcome.result()


def current_schema() -> str | None:
    """Return the django-tenants schema; None for the public one, which all tenants share."""
    public = getattr(settings, "PUBLIC_SCHEMA_NAME", "public")
    names = (connection.schema_name for connection in tenant_connections())
    return next((name for name in names if name != public), None)


def note_changes(connection: Any, sql: str, params: Any, cursor: Any) -> None:
    """Count what a statement has changed in the database session."""
    for name in changed_by(connection, sql, params, cursor):
        loan = current_loan.get()
        changes(connection)[name] += 0 if loan else 1
        if loan and connection.alias in loan.callers_changes:
            loan.callers_changes[connection.alias][name] -= 1


def callers_own_changes() -> list[str]:
    """Return what middleware changed in the session for the caller, but not for this request."""
    loan = current_loan.get()
    counts = loan.callers_changes.values() if loan else ()
    return [name for each in counts for name in +each if not _HARMLESS.search(name)]


def sees_callers_rows() -> bool:
    """Check whether the session is still set up for the caller, as after its own `SET ROLE`."""
    return not all(map(is_reset, callers_own_changes()))


def _cache_clients() -> dict[str, Any]:
    clients = {}
    for alias in caches:
        with suppress(Exception):  # An alias that is never used may lack its library.
            clients[alias] = caches[alias]
    return clients


class Loan:
    """Lend the caller's database connections to another thread, and take them back at any time.

    Use `lend()` in the caller's thread, and `borrow()` in the other.
    """

    def __init__(self, *, keeps_schema: bool, has_own_connections: bool) -> None:
        connections[DEFAULT_DB_ALIAS]  # Made now, so that it is among them.
        callers: list[Any] = [*connections.all(initialized_only=True)]
        self.idle_since = time.monotonic()  # When the borrower's last statement ended.
        self._lent = [each for each in callers if _must_lend(each, has_own_connections)]
        # What the caller has changed in each session, less what the borrower has changed again.
        self.callers_changes = {each.alias: changes(each).copy() for each in self._lent}
        self._unpooled = [
            each for each in callers if has_own_connections and each not in self._lent
        ]
        self._tenants = _tenants()
        self._keeps_schema = keeps_schema
        self._before = [(each, _address(each), len(each.atomic_blocks)) for each in self._lent]
        self._proxies: list[Any] = [SimpleLazyObject(self._refuse) for _ in self._lent]
        self._executing = {each.alias: RLock() for each in self._lent}
        self._error: BaseException | None = None

    @contextmanager
    def lend(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(restoring_tenant())
            for connection, proxy in zip(self._lent, self._proxies, strict=True):
                stack.enter_context(fresh_settings(connection))
                connection.inc_thread_sharing()
                stack.callback(connection.dec_thread_sharing)
                proxy._wrapped = connection
            yield

    @contextmanager
    def borrow(self) -> Iterator[None]:
        """Use the lent connections in this thread. Any other is its own, and is closed after."""
        current_loan.set(self)
        for connection, proxy in zip(self._lent, self._proxies, strict=True):
            connections[connection.alias] = proxy
        for connection in self._unpooled:
            options = dict(connection.settings_dict["OPTIONS"])
            if options.pop("pool", None):  # The caller may hold the pool's last connection.
                own = {**connection.settings_dict, "OPTIONS": options}
                connections[connection.alias] = connection.__class__(own, connection.alias)
        for caller, tenant, include_public in self._tenants:
            borrower: Any = connections[caller.alias]
            if self._keeps_schema:
                borrower.set_tenant(tenant, include_public)
            else:
                borrower.set_schema_to_public()
        try:
            yield
        finally:
            for connection in connections.all(initialized_only=True):
                if not any(connection is proxy for proxy in self._proxies):
                    connection.close()

    def take_back(self, error: BaseException) -> None:
        """Roll back what the borrower has begun. Its next use of a database raises the error."""
        self._error = error
        for proxy in self._proxies:
            proxy._wrapped = empty
        for connection, _, depth in self._before:
            # A running statement is the database's to limit, as any page's.
            with self._executing[connection.alias]:
                for block in reversed(connection.atomic_blocks[depth:]):
                    with suppress(Error):
                        block.__exit__(type(error), error, None)

    def _refuse(self) -> NoReturn:
        assert self._error
        raise self._error

    @staticmethod
    def follow_middleware() -> None:
        """Reconnect, if middleware has picked another database by changing a connection's NAME."""
        loan = current_loan.get()
        for connection, address, _ in loan._before if loan else ():
            if _address(connection) != address:
                connection.close()

    def guard(self, alias: str, execute: Callable[..., Any], *arguments: Any) -> Any:
        """Run a borrower's statement, unless the connections have been taken back."""
        # On a connection of its own, it may be waiting for a row that the caller has locked.
        with self._executing.get(alias, nullcontext()):
            if self._error:
                self._refuse()
            self.idle_since = math.inf
            try:
                return execute(*arguments)
            finally:
                self.idle_since = time.monotonic()


def _must_lend(connection: Any, has_own_connections: bool) -> bool:
    # SQLite has one writer at a time, and no user in its session. A test's rows are uncommitted.
    if connection.vendor == "sqlite" or any(b._from_testcase for b in connection.atomic_blocks):
        return True
    # One that is not open holds nothing, and could not be taken back while it waits for a pool.
    return connection.connection is not None and not has_own_connections


@contextmanager
def restoring_tenant() -> Iterator[None]:
    """Undo what middleware chooses outside its thread: the database, the schema and SITE_ID."""
    site_id, tenants = getattr(settings, "SITE_ID", None), _tenants()
    addresses = [(each, _address(each)) for each in connections.all(initialized_only=True)]
    try:
        yield
    finally:
        for connection, address in addresses:
            if _address(connection) != address:
                connection.close()
                connection.settings_dict.update(address)
        for each, tenant, include_public in tenants:
            if each.tenant is not tenant:
                each.set_tenant(tenant, include_public)
        if getattr(settings, "SITE_ID", None) is not site_id:
            settings.SITE_ID = site_id


def tenant_connections() -> list[Any]:
    """Return the connections of django-tenants, each of which holds its current schema."""
    return [each for each in connections.all(initialized_only=True) if hasattr(each, "set_tenant")]


def _tenants() -> list[tuple[Any, Any, bool]]:
    return [(each, each.tenant, each.include_public_schema) for each in tenant_connections()]


def _address(connection: Any) -> dict[str, Any]:
    return {name: connection.settings_dict.get(name) for name in _ADDRESS}
