"""Make stale the files that committed writes may have changed."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Model

from ..formats.values import quoted
from ..rows.orm import key_field
from ..rows.ranges import KeyRange, ranges_holding
from ..signals import sitemap_changed
from ..sources import registry
from ..sources.registry import Registration
from . import read_records, version_keys
from .backend import Cache
from .backlog import Deletion, backlog
from .client import full_key, lacks_its_table
from .declared import declared_tables, is_declared
from .harmless import harmless
from .reads import TableReads
from .sql import Write
from .tables import table_of

logger = logging.getLogger("sitemaps_app")

# Some cache clients delete key by key. Past this many, the whole source's one key is deleted.
MOST_VERSION_KEYS = 2_500

# The changed rows' keys for each source; None where any row may have changed.
Changes = dict[Registration, set[Any] | None]


class Invalidation(NamedTuple):
    """A change that is no SQL of ours to judge: `invalidate()`, or a signal in `depends_on`."""

    registration: Registration
    keys: tuple[Any, ...] | None = None


class _Question(NamedTuple):
    """What has a source read of a table? The answer is in the cache, under `key`."""

    key: str
    registration: Registration
    table: str


Change = Write | Invalidation

# Until when no file reads a table. By the cache's full key, which may hold the tenant.
_unread: dict[str, float] = {}


def clean_keys(model: type[Model], keys: Iterable[Any]) -> tuple[Any, ...]:
    """Turn primary keys in any form, or instances, into the values that the model's field has."""
    to_python = (key_field(model) or model._meta.pk).to_python
    cleaned = []
    for key in keys:
        try:
            cleaned.append(to_python(getattr(key, "pk", key)))
        except ValidationError as error:
            message = f"{quoted(key)} is not a primary key of {model._meta.label}."
            raise ValueError(message) from error
    return tuple(cleaned)


def forget_unread_tables() -> None:
    global _unread
    _unread = {}  # A new one, as a commit in another thread may be about to add to the old.


@harmless
def apply(items: Iterable[Change], *, send_signal: bool = True) -> None:
    """Compare writes with what builds have read, in at most two calls to the cache."""
    changes, writes = _sort(items)
    unread, now = _unread, time.monotonic()
    questions = _questions(table for table in writes if unread.get(full_key(table), 0) <= now)
    if not (questions or changes):
        return

    cache = Cache(is_quiet=True)
    if backlog:  # During an outage, each call might wait for its time-out.
        cache.is_up = False
    records = cache.get_many(_record_keys(questions, changes))
    for key, registration, table in questions:
        reads = read_records.load(records.get(key))
        for write in writes[table]:
            _judge(changes, registration, write, reads)
    cache.delete_many(_stale_keys(changes, records))

    if cache.is_up:
        for table in _never_read(questions, records):
            unread[full_key(table)] = now + 0.9 * version_keys.UNREAD_SECONDS
    else:
        _postpone(questions, changes, cache.error)
    if send_signal:
        _send_signals(changes)


def _sort(items: Iterable[Change]) -> tuple[Changes, dict[str, list[Write]]]:
    """Separate the changes that are certain from the writes to judge, which go by their tables."""
    changes: Changes = {}
    writes: dict[str, list[Write]] = {}
    for item in dict.fromkeys(items):
        if isinstance(item, Write):
            writes.setdefault(item.table, []).append(item)
        else:
            _add(changes, item.registration, item.keys)
    return changes, writes


def _questions(tables: Iterable[str]) -> list[_Question]:
    return [
        _Question(version_keys.reads(registration.name, table), registration, table)
        for table in tables
        for registration in registry.watching()
    ]


def _record_keys(questions: list[_Question], changes: Changes) -> set[str]:
    keys = {question.key for question in questions}
    # A source's own table tells the sizes of its ranges, whichever table has the changed rows.
    for registration in {*changes, *(question.registration for question in questions)}:
        if registration.model:
            keys.add(version_keys.reads(registration.name, table_of(registration.model)))
    return keys


def _never_read(questions: list[_Question], records: dict[str, Any]) -> list[str]:
    asked = {question.table for question in questions}
    read = {question.table for question in questions if question.key in records}
    return [table for table in asked - read if not is_declared(table)]


def _postpone(questions: list[_Question], changes: Changes, error: Exception | None) -> None:
    """Once the cache is back, make stale each source that these writes may have changed."""
    if changes and error and not lacks_its_table():
        logger.error("A change was saved, but the sitemaps' cache failed.", exc_info=error)
    deletions = [
        Deletion(version_keys.whole_source(question.registration.name), if_exists=question.key)
        for question in questions
    ]
    for registration in changes:
        key = version_keys.whole_source(registration.name)
        deletions.append(Deletion(key, if_exists=key))
    backlog.add(deletions)


def _send_signals(changes: Changes) -> None:
    for registration, keys in changes.items():
        pks = None if keys is None else frozenset(keys)
        sender = registration.sender or registration.source_class
        sitemap_changed.send_robust(sender, name=registration.name, pks=pks)


def _judge(
    changes: Changes, registration: Registration, write: Write, reads: TableReads | None
) -> None:
    """Add what a write changes of a source, given what its builds have read of that table."""
    own, depends_on = declared_tables(registration)
    if write.is_certain and write.table in depends_on:
        _add(changes, registration, None)
    elif reads is None:  # No file is fresh, but a CDN may hold one, and waits for the signal.
        if write.is_certain and write.table in own:
            _add(changes, registration, write.keys)
    elif reads.any_row and reads.any_row.is_changed_by(write):
        _add(changes, registration, None)
    elif reads.own_row and reads.own_row.is_changed_by(write):
        _add(changes, registration, write.keys)


def _add(changes: Changes, registration: Registration, keys: Iterable[Any] | None) -> None:
    known, model = changes.setdefault(registration, set()), registration.model
    with suppress(TypeError, ValueError):  # A database may accept what the field would not.
        if known is not None and keys is not None and model:
            known.update(clean_keys(model, keys))
            return
    changes[registration] = None


def _stale_keys(changes: Changes, records: dict[str, Any]) -> Iterator[str]:
    for registration, keys in changes.items():
        name = registration.name
        ranges = _stale_ranges(registration, keys, records)
        if ranges is None:
            yield version_keys.whole_source(name)
        else:
            # The ranges go first: a plan made between two deletes must not outlive the second.
            yield from (version_keys.key_range(name, key_range) for key_range in ranges)
            yield version_keys.any_row(name)


def _stale_ranges(
    registration: Registration, keys: set[Any] | None, records: dict[str, Any]
) -> set[KeyRange] | None:
    """Return the key ranges that hold these rows and have version keys, or None for all."""
    model = registration.model
    if keys is None or model is None:
        return None
    reads = read_records.load(records.get(version_keys.reads(registration.name, table_of(model))))
    if reads is None:
        return None
    stale: set[KeyRange] = set()
    if reads.range_sizes and key_field(model):
        for key_range in _ranges_holding_any(keys, registration.section_size, reads.range_sizes):
            stale.add(key_range)
            if len(stale) > MOST_VERSION_KEYS:
                return None
    return stale


def _ranges_holding_any(keys: set[Any], limit: int, sizes: Collection[int]) -> Iterator[KeyRange]:
    """Yield the key ranges of these sizes that hold any of the keys, some of them repeatedly."""
    is_uuid = isinstance(next(iter(keys), None), UUID)
    smallest = min(sizes)
    done_up_to = None
    for key in sorted(map(int, keys)):
        if done_up_to is not None and key <= done_up_to:
            continue
        for key_range in ranges_holding(key, limit, uuid=is_uuid):
            if key_range.size in sizes:
                yield key_range
            if key_range.size <= smallest:  # Its other keys lie in the same ranges as this one.
                done_up_to = key_range.high
                break
