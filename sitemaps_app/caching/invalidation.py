"""Make files stale once a change is committed."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple
from uuid import UUID

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

from ..protocol.entries.text import quoted, several
from ..rows.blocks import Span, blocks_holding
from ..rows.querysets import key_field
from ..signals import sitemap_changed
from ..sources import registry
from ..sources.discovery import discover
from ..sources.registry import Registration
from . import tokens
from .cache import Cache
from .commits import CommitQueue
from .watched import watched

# Some cache clients delete key by key. Past this many, one token for the whole source is dropped.
MOST_TOKENS = 2_500


class Change(NamedTuple):
    registration: Registration
    keys: set[Any] | None = None  # Of the changed rows; None where any row may have changed.
    fields: frozenset[str] | None = None  # Those written, if the save named them.


def invalidate(model_or_name: type[Model] | str, pks: Iterable[Any] | None = None) -> None:
    """Mark a model's sources, or the named source, stale: all rows, or those with these keys.

    For writes that send no signal, such as `update()` and `bulk_create()`. Inside a transaction it
    takes effect at the commit.
    """
    if not apps.ready:  # Called from another app's ready().
        discover()
    keys = None if pks is None else list(several(pks))
    if isinstance(model_or_name, str):
        exact = {registry.named(model_or_name): True}
    else:
        exact = {}
        for registration in registry.sources.values():
            found = watched(registration)
            if model_or_name in found.parents or model_or_name in found.children:
                exact[registration] = False
            elif model_or_name in found.models:
                has_key = found.models[model_or_name] is not None
                exact[registration] = has_key and _shares_keys(model_or_name, registration)
    if not exact:
        raise LookupError(
            f"No sitemap source lists or depends on {quoted(model_or_name)}. Pass a registered "
            f"model class, or one of these names: {', '.join(registry.sources) or 'none'}."
        )
    if keys == []:
        return
    after_any_commit(
        [
            Change(registration, {clean_key(registration.model, key) for key in keys})
            if keys and is_exact and registration.model
            else Change(registration)
            for registration, is_exact in exact.items()
        ]
    )


def after_any_commit(changes: list[Change]) -> None:
    """Where there is no telling which database the write went to."""
    waiting = [each for each in connections.all(initialized_only=True) if each.in_atomic_block]
    for connection in waiting:
        after_commit(changes, connection)
    if not waiting:
        _apply([changes])


def clean_key(model: type[Model], key: Any) -> Any:
    try:
        return (key_field(model) or model._meta.pk).to_python(getattr(key, "pk", key))
    except ValidationError as error:
        raise ValueError(f"{quoted(key)} is not a primary key of {model._meta.label}.") from error


def _apply(all_changes: list[list[Change]]) -> None:
    cache, changes = Cache(), list(chain.from_iterable(all_changes))
    told = cache.get_many({tokens.unread(c.registration.name) for c in changes if c.fields})
    unread = {key: set(str(value).split()[1:]) for key, value in told.items()}
    merged: dict[Registration, set[Any] | None] = {}
    for registration, keys, fields in changes:
        if fields and fields <= unread.get(tokens.unread(registration.name), set()):
            continue
        known = merged.setdefault(registration, set())
        if keys is None:
            merged[registration] = None
        elif known is not None:
            known |= keys
    if merged:
        cache.delete_many(token for pair in merged.items() for token in _tokens(*pair))
    for registration, keys in merged.items():
        pks = None if keys is None else frozenset(keys)
        sender = registration.sender or registration.source_class
        sitemap_changed.send_robust(sender, name=registration.name, pks=pks)


_queue = CommitQueue(_apply)  # So that a transaction costs two calls to the cache at most.


def after_commit(changes: list[Change], connection: BaseDatabaseWrapper) -> None:
    _queue.add(connection, {object(): changes})


def _tokens(registration: Registration, keys: set[Any] | None) -> list[str]:
    if keys is None or registration.model is None:
        return [tokens.whole_source(registration.name)]
    blocks: set[Span] = set()
    for key in keys if key_field(registration.model) else ():
        blocks.update(blocks_holding(int(key), registration.block_size, uuid=isinstance(key, UUID)))
        if len(blocks) > MOST_TOKENS:
            return [tokens.whole_source(registration.name)]
    # The blocks go first: a plan made between two deletes must not outlive the second.
    return [
        *(tokens.block(registration.name, block) for block in blocks),
        tokens.any_row(registration.name),
    ]


def _shares_keys(model: type[Model], registration: Registration) -> bool:
    return registration.model is not None and key_field(model) is key_field(registration.model)
