"""Call a user's code at start-up or in a system check, where no database may be touched."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from django.db import connections

_WAYS_IN = ("connect", "cursor", "chunked_cursor", "temporary_connection")


@contextmanager
def without_database() -> Iterator[list[None]]:
    """Yields a list that grows with each refusal, since the code may swallow the exception."""
    refusals: list[None] = []

    def refuse(*_: Any) -> NoReturn:
        refusals.append(None)
        raise RuntimeError("The database is closed to sitemaps during start-up and system checks.")

    # An execute_wrapper() would come too late to keep a connection from being opened.
    states = [vars(connection) for connection in connections.all()]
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
