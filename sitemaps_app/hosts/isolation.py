"""Run the site's middleware apart from the caller, so that neither sees the other's state.

Middleware keeps the tenant, the user and the language in thread-locals and context variables that
no one can list. Only a new thread starts without the caller's, and leaves them as they were.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from contextvars import Context
from threading import Thread
from typing import Any, NoReturn, TypeVar

from django.conf import settings
from django.core.cache import caches
from django.db import DEFAULT_DB_ALIAS, connections

T = TypeVar("T")


def in_new_thread(work: Callable[[], T]) -> T:
    """Wait for the work. It borrows the caller's connections, and so sees its transaction."""
    connections[DEFAULT_DB_ALIAS]  # Made now, so that it is among them, and lasts as the caller's.
    lent = connections.all(initialized_only=True)
    outcome: Future[T] = Future()

    def run() -> None:
        for connection in lent:
            connections[connection.alias] = connection
        try:
            with ExitStack() as stack:
                stack.callback(_close_connections, but=lent)
                result = work()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    with ExitStack() as stack:
        stack.enter_context(restoring_tenant())
        for connection in lent:
            connection.inc_thread_sharing()
            stack.callback(connection.dec_thread_sharing)
        thread = Thread(target=Context().run, args=[run], name="sitemaps", daemon=True)
        try:
            thread.start()
            wait([outcome])
        except BaseException:  # Ctrl-C, or a worker's time limit: the work ends at its next query.
            for connection in lent:
                connection.execute_wrappers.insert(0, _interrupt)
                stack.callback(connection.execute_wrappers.remove, _interrupt)
            wait([outcome] if thread.ident else [])
            raise
        return outcome.result()


@contextmanager
def restoring_tenant() -> Iterator[None]:
    """Undo the two choices that middleware makes outside its thread: the schema and SITE_ID."""
    site_id = getattr(settings, "SITE_ID", None)
    before = [(each, each.tenant, each.include_public_schema) for each in tenant_connections()]
    try:
        yield
    finally:
        for connection, tenant, include_public in before:
            if connection.tenant is not tenant:
                connection.set_tenant(tenant, include_public)
        if getattr(settings, "SITE_ID", None) is not site_id:
            settings.SITE_ID = site_id


def tenant_connections() -> list[Any]:
    """Those of django-tenants, which holds the current schema on the connection."""
    return [each for each in connections.all(initialized_only=True) if hasattr(each, "set_tenant")]


def _close_connections(but: Sequence[Any]) -> None:
    caches.close_all()
    for connection in connections.all(initialized_only=True):
        if connection not in but:
            connection.close()


def _interrupt(*_: Any) -> NoReturn:
    raise KeyboardInterrupt
