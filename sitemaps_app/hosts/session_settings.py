"""Keep apart the PostgreSQL settings of two requests that use one connection.

Row-level security reads its user or tenant from a setting such as `app.user_id`. PostgreSQL cannot
list those, so their names are taken from the site's `SET` and `set_config()` statements.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from traceback import walk_stack
from typing import Any
from weakref import WeakKeyDictionary

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

_NAME = re.compile(
    r"""(?:\bset\s+(?:local\s+|session\s+)?"?|\bset_config\s*\(\s*')"""
    r"(\w+\.[\w.]+|role\b|search_path\b)"
)
_READ = "SELECT name, current_setting(name, true) FROM unnest(%s::text[]) AS name"
_WRITE = "SELECT set_config(name, value, %s) FROM unnest(%s::text[], %s::text[]) AS t (name, value)"
_names: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()


@receiver(connection_created)
def _watch(connection: Any, **_: Any) -> None:
    if connection.vendor == "postgresql":
        _names[connection] = set()
        if _note_names not in connection.execute_wrappers:
            connection.execute_wrappers.insert(0, _note_names)


@contextmanager
def fresh_settings(connection: Any) -> Iterator[None]:
    """Reset the settings that the site has changed, and put their values back afterwards."""
    if connection not in _names:
        yield
        return
    before = dict(_query(connection, _READ, [*_names[connection], "role", "search_path"]))
    # The default role may see more than the one that was set.
    _set(connection, dict.fromkeys(_names[connection] - {"role"}))
    try:
        yield
    finally:
        _set(connection, {name: before.get(name) for name in _names[connection]})


def _set(connection: Any, values: Mapping[str, str | None]) -> None:
    """Change the session's settings. None stands for the default."""
    if values:
        _query(connection, _WRITE, connection.in_atomic_block, [*values], [*values.values()])


def _query(connection: Any, sql: str, *params: Any) -> list[Any]:
    # If the database is down, the last good copy must still be served.
    if connection.connection is not None:
        with suppress(connection.Database.Error), connection.connection.cursor() as cursor:
            cursor.execute(sql, params)
            return list(cursor.fetchall())
    return []


def _note_names(
    execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any
) -> Any:
    result = execute(sql, params, many, context)
    text = str(sql)
    if text.lstrip()[:3].lower() == "set" or "set_config" in text or "SET_CONFIG" in text:
        connection = context["connection"]
        if params and not many:  # The name may be a parameter.
            text = connection.ops.last_executed_query(context["cursor"].cursor, text, params)
        found = set(_NAME.findall(text.lower()))
        # Backends such as django-tenants' set the path for each cursor, and remember what it is.
        if connection.__class__._cursor is not BaseDatabaseWrapper._cursor:  # type: ignore[attr-defined]
            found.discard("search_path")
        if not found <= _names[connection] and not _is_connecting():
            _names[connection] |= found
    return result


def _is_connecting() -> bool:
    """What the site sets on `connection_created` is for every request, and must stay."""
    name = BaseDatabaseWrapper.connect.__qualname__
    return any(frame.f_code.co_qualname == name for frame, _ in walk_stack(None))
