"""Store what a source's builds have read of a table, as the value of a version key.

The value is a list of words, `fact=random`, one for each thing that was read. A file notes only the
words that it needs, so another build may add more without making it stale. These are the facts:

    @            The record itself. Its random value tells when it was made
    slug         The column `slug` of an entry's own row
    *            That an entry's own row exists
    +            That it matters whether new rows have been added
    ~slug ~* ~+  The same three, for any row of the table
    #50000       That key ranges of this size have version keys

Two releases share these records during a deploy, so the notation must not change.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache

from .reads import RowReads, TableReads

CREATED = "@"
_EXISTS, _INSERTS, _ANY_ROW, _RANGE_SIZE = "*", "+", "~", "#"


def facts_of(reads: TableReads) -> set[str]:
    return {
        *_row_facts(reads.own_row),
        *(_ANY_ROW + fact for fact in _row_facts(reads.any_row)),
        *(f"{_RANGE_SIZE}{size}" for size in reads.range_sizes),
    }


def words_in(value: object) -> dict[str, str]:
    """Return a record's words, by their facts."""
    if not isinstance(value, str):
        return {}
    return {word.partition("=")[0]: word for word in value.split()}


def load(value: object) -> TableReads | None:
    """Return what a value from the cache records, or None if there is no record."""
    return _load(value) if value and isinstance(value, str) else None


@lru_cache(maxsize=256)  # Each commit loads the same few values.
def _load(value: str) -> TableReads:
    own_row, any_row, sizes = set(), set(), set()
    for fact in words_in(value):
        if fact.startswith(_ANY_ROW):
            any_row.add(fact.removeprefix(_ANY_ROW))
        elif fact.startswith(_RANGE_SIZE):
            sizes.add(int(fact.removeprefix(_RANGE_SIZE)))
        elif fact != CREATED:
            own_row.add(fact)
    return TableReads(_row_reads(own_row), _row_reads(any_row), frozenset(sizes))


def _row_facts(reads: RowReads | None) -> set[str]:
    if reads is None:
        return set()
    facts = {_EXISTS, *reads.columns}
    if reads.sees_inserts:
        facts.add(_INSERTS)
    return facts


def _row_reads(facts: Collection[str]) -> RowReads | None:
    if not facts:
        return None
    return RowReads(frozenset(facts) - {_EXISTS, _INSERTS}, sees_inserts=_INSERTS in facts)
