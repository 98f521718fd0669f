"""Lend the caller's database connections to another thread, and take them back at any moment.

With a second connection, the thread would wait for the row locks and the place in a pool that the
caller holds, while the caller waits for the thread.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from threading import RLock
from typing import Any, NoReturn

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, Error, connections
from django.db.backends.signals import connection_created
from django.dispatch import receiver
from django.utils.functional import SimpleLazyObject, empty

from .session_settings import fresh_settings

_ADDRESS = ("NAME", "HOST", "PORT", "USER", "PASSWORD")
_borrowed: ContextVar[Loan | None] = ContextVar("borrowed", default=None)


class Loan:
    """Use `lend()` in the caller's thread, and `borrow()` in the other."""

    def __init__(self, *, keeps_schema: bool, has_own_connections: bool) -> None:
        connections[DEFAULT_DB_ALIAS]  # Made now, so that it is among them.
        callers: list[Any] = [*connections.all(initialized_only=True)]
        self.idle_since = time.monotonic()  # When the borrower's last statement ended.
        self._lent = [each for each in callers if _must_lend(each, has_own_connections)]
        self._unpooled = [
            each for each in callers if has_own_connections and each not in self._lent
        ]
        self._tenants = _tenants()
        self._keeps_schema = keeps_schema
        self._before = [(each, _address(each), len(each.atomic_blocks)) for each in self._lent]
        self._proxies: list[Any] = [SimpleLazyObject(self._refuse) for _ in self._lent]
        self._executing = RLock()
        self._error: BaseException | None = None

    @contextmanager
    def lend(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(restoring_tenant())
            for connection, proxy in zip(self._lent, self._proxies, strict=True):
                stack.enter_context(fresh_settings(connection))
                connection.inc_thread_sharing()
                stack.callback(connection.dec_thread_sharing)
                _add_guard(connection)
                proxy._wrapped = connection
            yield

    @contextmanager
    def borrow(self) -> Iterator[None]:
        """Use the lent connections in this thread. Any other is its own, and is closed after."""
        _borrowed.set(self)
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
            with self._executing:  # A running statement is the database's to limit, as any page's.
                for block in reversed(connection.atomic_blocks[depth:]):
                    with suppress(Error):
                        block.__exit__(type(error), error, None)

    def _refuse(self) -> NoReturn:
        assert self._error
        raise self._error

    @staticmethod
    def follow_middleware() -> None:
        """Reconnect, if middleware has picked another database by changing a connection's NAME."""
        loan = _borrowed.get()
        for connection, address, _ in loan._before if loan else ():
            if _address(connection) != address:
                connection.close()

    @staticmethod
    def guard(execute: Callable[..., Any], *arguments: Any) -> Any:
        """Wrap each statement, since a cursor that is already open does not go through a proxy."""
        if (loan := _borrowed.get()) is None:
            return execute(*arguments)
        with loan._executing:
            if loan._error:
                loan._refuse()
            loan.idle_since = math.inf
            try:
                return execute(*arguments)
            finally:
                loan.idle_since = time.monotonic()


def _must_lend(connection: Any, has_own_connections: bool) -> bool:
    # SQLite has one writer at a time, and no user in its session. A test's rows are uncommitted.
    if connection.vendor == "sqlite" or any(b._from_testcase for b in connection.atomic_blocks):
        return True
    # One that is not open holds nothing, and could not be taken back while it waits for a pool.
    return connection.connection is not None and not has_own_connections


def _add_guard(connection: Any) -> None:
    """It stays, since a borrower that was given up on may run at any later time."""
    if Loan.guard not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, Loan.guard)  # execute_wrapper() removes the last.


@receiver(connection_created)
def _guard_own_connection(connection: Any, **_: Any) -> None:
    if _borrowed.get():
        _add_guard(connection)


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
    """Return those of django-tenants, which holds the current schema on the connection."""
    return [each for each in connections.all(initialized_only=True) if hasattr(each, "set_tenant")]


def _tenants() -> list[tuple[Any, Any, bool]]:
    return [(each, each.tenant, each.include_public_schema) for each in tenant_connections()]


def _address(connection: Any) -> dict[str, Any]:
    return {name: connection.settings_dict.get(name) for name in _ADDRESS}
