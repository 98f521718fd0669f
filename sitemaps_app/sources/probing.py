"""Call a user's code at start-up or in a system check, where no database may be touched."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from django.db import connections
from django.urls import get_urlconf, set_urlconf

_WAYS_IN = ("connect", "cursor", "chunked_cursor", "temporary_connection")


@contextmanager
def without_database() -> Iterator[list[None]]:
    """Yields a list that grows with each refusal, since the code may swallow the exception."""
    refusals: list[None] = []

    def refuse(*_: Any) -> NoReturn:
        refusals.append(None)
        raise RuntimeError("The database is closed to sitemaps during start-up and system checks.")

    # An execute_wrapper() would come too late to keep a connection from being opened.
    states = []
    for alias in connections:
        with suppress(Exception):  # An alias that is never used may lack its driver.
            states.append(vars(connections[alias]))
    before = [{name: state[name] for name in _WAYS_IN if name in state} for state in states]
    for state in states:
        state.update(dict.fromkeys(_WAYS_IN, refuse))
    try:
        yield refusals
    finally:
        for state, own in zip(states, before, strict=True):
            for name in _WAYS_IN:
                del state[name]
            state.update(own)


class _NoUrls:
    urlpatterns: list[Any] = []


def probe(read: Callable[[], Any], fallback: Any = None) -> Any:
    """Run the user's code at start-up. A system check or a build reports why it fails."""
    urlconf = get_urlconf()
    # A reverse() would load the site's URLs before the admin has found its models.
    set_urlconf(_NoUrls)  # type: ignore[arg-type]
    try:
        with without_database():
            return read()
    except Exception:
        return fallback
    finally:
        set_urlconf(urlconf)
