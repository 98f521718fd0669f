"""Hear of the SQL that this thread runs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from django.db import connections


@contextmanager
def on_each_statement(hear: Callable[[str], None]) -> Iterator[None]:
    def wrapper(execute: Any, sql: Any, *rest: Any) -> Any:
        hear(str(sql))
        return execute(sql, *rest)

    with ExitStack() as stack:
        for alias in connections:
            with suppress(Exception):  # An alias that is never used may lack its driver.
                # execute_wrapper() ends by removing the last wrapper, which may be one that the
                # site has added meanwhile, on connection_created.
                wrappers = connections[alias].execute_wrappers
                wrappers.insert(0, wrapper)
                stack.callback(wrappers.remove, wrapper)
        yield
