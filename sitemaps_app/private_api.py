"""Every use of a name that is not in the public API of Django or asgiref.

This is the file to read when a new version of either comes out. If a name is gone, each function
gives the answer that costs a rebuild or a query, never the one that risks a wrong file.
"""

from __future__ import annotations

from typing import Any

from asgiref.sync import SyncToAsync
from django.db.backends.base.base import BaseDatabaseWrapper

# Transactions


def is_in_test_case(connection: BaseDatabaseWrapper) -> bool:
    """Check whether a `TestCase` holds the connection in a transaction that it will roll back."""
    return _test_case_blocks(connection) > 0


def is_in_own_transaction(connection: BaseDatabaseWrapper) -> bool:
    """Check whether an `atomic()` block is open, other than those of a `TestCase`."""
    if not is_in_test_case(connection):
        return connection.in_atomic_block
    return len(connection.atomic_blocks) > _test_case_blocks(connection)


def _test_case_blocks(connection: BaseDatabaseWrapper) -> int:
    blocks = getattr(connection, "atomic_blocks", ())
    return sum(getattr(block, "_from_testcase", False) for block in blocks)


# Event loops


def get_server_loop() -> dict[str, Any]:
    """Return what `async_to_sync()` finds the server's event loop by, in this thread."""
    return {name: value for name, value in _thread_state().items() if name.startswith("main_event")}


def set_server_loop(loop: dict[str, Any]) -> None:
    """Make `async_to_sync()` in this thread use the loop from another's `get_server_loop()`."""
    _thread_state().update(loop)


def _thread_state() -> dict[str, Any]:
    return vars(SyncToAsync.threadlocal) if hasattr(SyncToAsync, "threadlocal") else {}
