"""Hear of the SQL that a build runs, and say which of it reads only the entries' own rows."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from django.db import connections
from django.db.models import Model

T = TypeVar("T")

# Given each statement before it runs, while a file is being built for the cache.
read_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
# The model whose listed rows the next query reads. A write to one of those changes only its own
# section, where a write to any other row that was read may change them all.
own_rows_of: ContextVar[type[Model] | None] = ContextVar("own_rows_of", default=None)
# A model whose table the file does not depend on, though the present queries read it.
ignored_model: ContextVar[type[Model] | None] = ContextVar("ignored_model", default=None)


@contextmanager
def setting_to(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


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
