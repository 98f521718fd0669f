"""Fetch, for a whole batch, the related rows that a method would fetch one at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

from django.db.models import Model

from .paths import is_plain_relation

_DEEPEST = 10


def following_relations(items: Sequence[Any]) -> Iterator[Any]:
    """Yield each item. Foreign keys that the caller follows are then loaded for the rest."""
    loaded: set[tuple[Any, ...]] = set()
    for position, item in enumerate(items):
        # The 1st, 2nd, 4th, 8th...: to look at each would cost more than a quick method does.
        if position & (position + 1) or not isinstance(item, Model):
            yield item
            continue
        before = set(_followed(item))
        yield item
        for path in _followed(item):
            if path not in before and path not in loaded:
                loaded.add(path)
                _load(items[position + 1 :], path)


def _followed(item: Model, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    for field in item._meta.concrete_fields if len(path) < _DEEPEST else ():
        related = item._state.fields_cache.get(field.name)
        if related is not None and is_plain_relation(field, type(item)):
            yield (*path, field)
            yield from _followed(related, (*path, field))


def _load(items: Sequence[Any], path: tuple[Any, ...]) -> None:
    *leading, field = path
    for step in leading:
        items = [step.get_cached_value(i, None) for i in items if isinstance(i, step.model)]
    rows = [item for item in items if isinstance(item, field.model) and not field.is_cached(item)]
    waiting = [
        (row, key)
        for row in rows
        if (key := vars(row).get(field.attname)) is not None and row._state.db == rows[0]._state.db
    ]
    if not waiting:
        return
    manager = field.related_model._base_manager.db_manager(hints={"instance": waiting[0][0]})
    target = field.target_field.attname
    fetched = manager.filter(**{f"{target}__in": {key for _, key in waiting}}).order_by()
    found = {getattr(row, target): row for row in fetched}
    for item, key in waiting:
        # A row that is not found is left to the descriptor. A copy each, as a method may alter it.
        if key in found:
            field.set_cached_value(item, related := copy(found[key]))
            if field.one_to_one:
                field.remote_field.set_cached_value(related, item)
