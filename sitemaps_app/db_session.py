"""Track what the site changes in a database session, so that a build can start without it.

Middleware tells the database who is asking with statements such as `SET app.user_id` or `USE acme`.
No database can list such changes, so they are read from the SQL that Django sends.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from traceback import walk_stack
from typing import Any

from django.core.signals import request_started
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

_FROM_THE_ORM = re.compile(r"""INSERT |UPDATE |DELETE |SELECT .*? FROM ["`]""")
# Comments and the quotes around names, unless they are within a string.
_NOISE = re.compile(r"""('[^']*')|/\*.*?\*/|--[^\n]*|["`]""", re.DOTALL)
# One group matches, with the name of what is changed.
_CHANGE = re.compile(
    r"""
    (?:^|;) [\s(]* (?:
        (?:re)?set \s+ (?:local\s+|session\s+)? ([@\w.]+)
        # A stored function may set anything.
        | (?:call|select(?:\s+\*\s+from)?) \s+ (?!(?:pg_catalog\.)?set_config\b)
          ([\w.]+ \s* \() (?![^;]*\bfrom\b)
        # So may a statement of any kind but these.
        | (?!(?:select|with|insert|update|delete|show|begin|commit|savepoint|release|rollback)\b)
          (\w+)
    )
    | \b set_config \s* \( \s* '([\w.]+)'
    | \b (set_config) \b
    | (@\w+) \s* :?= | \b into \s+ (@\w+)
    """,
    re.VERBOSE,
)
_READ = "SELECT name, current_setting(name, true) FROM unnest(%s::text[]) AS name"
_WRITE = "SELECT set_config(name, value, %s) FROM unnest(%s::text[], %s::text[]) AS t (name, value)"


def changes(connection: Any) -> Counter[str]:
    """Return the names of what was changed in the session, and how often in this request."""
    if not hasattr(connection, "_sitemaps_changes"):
        connection._sitemaps_changes = Counter()
    return connection._sitemaps_changes  # type: ignore[no-any-return]


def changed_by(connection: Any, sql: str, params: Any, cursor: Any) -> list[str]:
    """Return the names of what these statements may have changed in the session."""
    if "set_config" in sql.lower():
        if params and cursor:  # The name may be a parameter.
            sql = connection.ops.last_executed_query(cursor.cursor, sql, params)
    elif _FROM_THE_ORM.match(sql) and ";" not in sql:
        return []
    names = ["".join(groups) for groups in _CHANGE.findall(_NOISE.sub(r"\1", sql.lower()))]
    names = ["search_path" if name == "schema" else name for name in names]
    # Backends such as django-tenants' set the path for each cursor, and remember what it is.
    if connection.__class__._cursor is not BaseDatabaseWrapper._cursor:  # type: ignore[attr-defined]
        names = [name for name in names if name != "search_path"]
    return [] if names and _is_connecting() else names


def is_reset(name: str) -> bool:
    """Check whether `fresh_settings()` undoes the change."""
    # Not the role, as the default one may see more than the one that was set.
    return name in ("search_path", "use") or ("." in name and not name.endswith("("))


@contextmanager
def fresh_settings(connection: Any) -> Iterator[None]:
    """Reset the settings that the site has changed, and put their values back afterwards."""
    names = [*filter(is_reset, changes(connection))]
    before = {}
    if connection.vendor == "postgresql":
        before = dict(_query(connection, _READ, [*names, "role", "search_path"]))
    elif connection.vendor == "mysql":
        before = dict(_query(connection, "SELECT 'use', DATABASE()"))
    _set(connection, dict.fromkeys(names))
    try:
        yield
    finally:
        names = [name for name in changes(connection) if is_reset(name) or name == "role"]
        _set(connection, {name: before.get(name) for name in names})


def release_connections() -> bool:
    """Return connections to their pools. False if this thread still holds what pages wait for."""
    is_free = True
    connection: Any
    for connection in connections.all(initialized_only=True):
        if connection.connection is None or any(b._from_testcase for b in connection.atomic_blocks):
            continue
        if not connection.autocommit:
            is_free = False
        elif getattr(connection, "pool", None):
            if changes(connection):  # The next connection would lack them.
                is_free = False
            else:
                connection.close()
    return is_free


@receiver(connection_created)
def _forget_changes(connection: Any, **_: Any) -> None:
    changes(connection).clear()


@receiver(request_started)
def _restart_counts(**_: Any) -> None:
    for connection in connections.all(initialized_only=True):
        names = [*filter(is_reset, changes(connection))]
        connection._sitemaps_changes = Counter(dict.fromkeys(names, 0))  # type: ignore[attr-defined]


def _is_connecting() -> bool:
    """Check for a `connection_created` receiver, whose settings are for every request."""
    name = BaseDatabaseWrapper.connect.__qualname__
    return any(frame.f_code.co_qualname == name for frame, _ in walk_stack(None))


def _set(connection: Any, values: Mapping[str, str | None]) -> None:
    """Change the session's settings. None stands for the default."""
    if connection.vendor == "postgresql" and values:
        _query(connection, _WRITE, connection.in_atomic_block, [*values], [*values.values()])
    elif connection.vendor == "mysql" and "use" in values:
        name = values["use"] or connection.settings_dict["NAME"]
        _query(connection, f"USE {connection.ops.quote_name(name)}")


def _query(connection: Any, sql: str, *params: Any) -> list[Any]:
    # If the database is down, the last good copy must still be served.
    if connection.connection is not None:
        with suppress(connection.Database.Error), connection.connection.cursor() as cursor:
            cursor.execute(sql, params or None)
            return list(cursor.fetchall())
    return []
