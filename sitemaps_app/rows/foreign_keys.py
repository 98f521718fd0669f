"""Fetch for a whole batch the related rows that a method has fetched for one instance."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import islice
from typing import Any

from django.db.models import Model

from .instances import MAX_DEPTH, is_lazy
from .orm import is_plain_relation

_END = object()


def following_relations(items: Sequence[Any]) -> Iterator[Any]:
    """Yield each item. Foreign keys that the caller follows are then loaded for the rest.

    This serves the instances that Django made, and the foreign keys that cannot be joined.
    """
    loaded: set[tuple[Any, ...]] = set()
    rest, skip = iter(items), 0
    # The 1st, 2nd, 4th, 8th...: to look at each would cost more than a quick method does.
    while (item := next(rest, _END)) is not _END:
        before = set(_followed(item))
        yield item
        for path in _followed(item):
            if path not in before and path not in loaded:
                loaded.add(path)
                waiting = list(rest)  # They must last until their turn, with the rows they get.
                _load_whole_rows(waiting, path)
                rest = iter(waiting)
        yield from islice(rest, skip)
        skip = 2 * skip + 1


def _followed(item: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """Yield the path of foreign keys to each whole row that the instance has cached."""
    if not isinstance(item, Model) or len(path) == MAX_DEPTH or not item._state.fields_cache:
        return
    for field in item._meta.concrete_fields:
        related = item._state.fields_cache.get(field.name)
        if related is not None and is_plain_relation(field, type(item)):
            if not is_lazy(related):
                yield (*path, field)
            yield from _followed(related, (*path, field))


def _waiting_for(items: Sequence[Any], path: tuple[Any, ...]) -> list[tuple[Model, Any]]:
    """Return the instances that have yet to follow a path's last foreign key, with its value."""
    *leading, field = path
    for step in leading:
        items = [step.get_cached_value(i, None) for i in items if isinstance(i, step.model)]
    rows = [item for item in items if isinstance(item, field.model) and not field.is_cached(item)]
    pairs = [(row, vars(row).get(field.attname)) for row in rows]
    return [
        (row, key) for row, key in pairs if key is not None and row._state.db == rows[0]._state.db
    ]


def _load_whole_rows(items: Sequence[Any], path: tuple[Any, ...]) -> None:
    """Fetch in one query the rows that the last foreign key of a path leads to."""
    field, waiting = path[-1], _waiting_for(items, path)
    if not waiting:
        return
    manager = field.related_model._base_manager.db_manager(hints={"instance": waiting[0][0]})
    target = field.target_field.attname
    fetched = manager.filter(**{f"{target}__in": {key for _, key in waiting}}).order_by()
    found = {getattr(row, target): row for row in fetched}
    for item, key in waiting:
        # Each gets a copy, as a method may alter it. Failing that, the descriptor fetches the row.
        with suppress(Exception):
            related = deepcopy(found[key])
            field.set_cached_value(item, related)
            if field.one_to_one:
                field.remote_field.set_cached_value(related, item)
