"""Run the site's middleware apart from the caller, so that neither sees the other's state.

Middleware keeps the tenant, the user and the language in thread-locals, in context variables and in
the database session, where no one can list them. Only a new thread, with connections of its own,
starts without the caller's and leaves them as they were.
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


def in_new_thread(work: Callable[[], T], *, for_visitor: bool = False) -> T:
    """Wait for the work. A command's schema and transaction carry over, but not a visitor's."""
    connections[DEFAULT_DB_ALIAS]  # Made now, so that it is among them.
    callers = connections.all(initialized_only=True)
    given = [each if _must_share(each, for_visitor) else _another(each) for each in callers]
    outcome: Future[T] = Future()

    def run() -> None:
        for connection in given:
            connections[connection.alias] = connection
        for connection in tenant_connections() if for_visitor else ():
            connection.set_schema_to_public()
        try:
            with ExitStack() as stack:
                stack.callback(_close_connections, but=callers)
                result = work()
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    with ExitStack() as stack:
        stack.enter_context(restoring_tenant())
        for connection in given:
            connection.inc_thread_sharing()
            stack.callback(connection.dec_thread_sharing)
        thread = Thread(target=Context().run, args=[run], name="sitemaps", daemon=True)
        try:
            thread.start()
            wait([outcome])
        except BaseException:  # Ctrl-C, or a worker's time limit: the work ends at its next query.
            for connection in given:
                connection.execute_wrappers.insert(0, _interrupt)
                stack.callback(connection.execute_wrappers.remove, _interrupt)
            wait([outcome] if thread.ident else [])
            raise
        return outcome.result()


def _must_share(connection: Any, for_visitor: bool) -> bool:
    """Whether another connection would miss rows that the work is meant to see."""
    if connection.vendor == "sqlite" and connection.is_in_memory_db():
        return True
    return any(not for_visitor or block._from_testcase for block in connection.atomic_blocks)


def _another(connection: Any) -> Any:
    # Callers that each hold one of a pool's connections would wait for each other.
    options = {**connection.settings_dict["OPTIONS"]}
    options.pop("pool", None)
    other = type(connection)({**connection.settings_dict, "OPTIONS": options}, connection.alias)
    if hasattr(connection, "set_tenant"):
        other.set_tenant(connection.tenant, connection.include_public_schema)
    return other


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


def current_schema() -> str | None:
    """The current tenant's, under django-tenants; None for the public one, which all share."""
    public = getattr(settings, "PUBLIC_SCHEMA_NAME", "public")
    names = (connection.schema_name for connection in tenant_connections())
    return next((name for name in names if name != public), None)


def _close_connections(but: Sequence[Any]) -> None:
    caches.close_all()
    for connection in connections.all(initialized_only=True):
        if connection not in but:
            connection.close()


def _interrupt(*_: Any) -> NoReturn:
    raise KeyboardInterrupt
