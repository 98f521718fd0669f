"""Run the site's middleware apart from the caller, so that neither sees the other's state.

Middleware keeps the tenant, the user and the language in thread-locals and in context variables,
where no one can list them. Only a new thread starts without the caller's, and leaves them as they
were. It uses the caller's database connections, cache clients and event loop.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import Context
from threading import Thread
from typing import Any, Literal, TypeVar

from asgiref.sync import SyncToAsync
from django.conf import settings
from django.core.cache import caches
from django.db import InterfaceError

from .lending import Loan, tenant_connections

T = TypeVar("T")
Caller = Literal["command", "visitor", "staff"]

REQUEST_SECONDS = 30  # For a command's request, or for one of the site's pages.
STALLED_SECONDS = 60  # For a view that runs no query, while a visitor waits.
_CLEAN_UP_SECONDS = 10


class TimedOut(Exception):  # noqa: N818
    """Not a `TimeoutError`, which a worker's own time limit may raise in the same place."""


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
    """The current tenant's, under django-tenants; None for the public one, which all share."""
    public = getattr(settings, "PUBLIC_SCHEMA_NAME", "public")
    names = (connection.schema_name for connection in tenant_connections())
    return next((name for name in names if name != public), None)


def _cache_clients() -> dict[str, Any]:
    clients = {}
    for alias in caches:
        with suppress(Exception):  # An alias that is never used may lack its library.
            clients[alias] = caches[alias]
    return clients
