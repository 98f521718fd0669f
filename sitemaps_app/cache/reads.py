"""Find what a query reads of each table, and tell which writes can change its result.

Any word of the query that names a model's table or column counts, so a doubtful query names too
much, and never too little.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from .sql import Write
from .tables import on_new_model, plain, tables

# These patterns are for statements in lower case, with no quotes around names.

# `slug` and `shop_product`, but not `t`, in: select t.slug from shop_product
_NAME = re.compile(r"[\w$]++(?!\s*\.)")
# select *, or: select t.*, but not: count(*)
_STAR = re.compile(r"(?:select|distinct|all|[,.])\s*\*")
# join shop_category t3 on (shop_product.category_id = t3.id)
_JOIN = re.compile(
    r"\bjoin (?P<table>\w+)(?: (?!on )\w+)? "
    r"on \((?P<left_table>\w+)\.(?P<left_column>\w+) = \w+\.(?P<column>\w+)(?:\)| and )"
)


class RowReads(NamedTuple):
    """What has been read of some rows."""

    columns: frozenset[str]
    # False for rows that are only reached along a foreign key, as nothing points to a new row yet.
    sees_inserts: bool

    def is_changed_by(self, write: Write) -> bool:
        if write.is_insert:
            return self.sees_inserts
        return write.columns is None or not self.columns.isdisjoint(write.columns)

    def without(self, columns: Collection[str]) -> RowReads:
        return self._replace(columns=self.columns.difference(columns))


class TableReads(NamedTuple):
    """What has been read of one table."""

    # What each entry takes from its own row. A write to that changes only the row's section.
    own_row: RowReads | None = None
    # What an entry may take from any row, such as its category. A write may change every section.
    any_row: RowReads | None = None
    # The sizes of the key ranges that have version keys, for a commit to delete.
    range_sizes: frozenset[int] = frozenset()

    def without(self, columns: Collection[str]) -> TableReads:
        return self._replace(
            own_row=self.own_row and self.own_row.without(columns),
            any_row=self.any_row and self.any_row.without(columns),
        )


@lru_cache(maxsize=64)
def parse_read(sql: str, own_table: str | None = None) -> dict[str, TableReads]:
    """Return what the statement reads of each table. `own_table` has a row for each entry."""
    text = plain(sql)
    mentions = Counter(_NAME.findall(text))
    own_tables, followed = _follow_joins(text, own_table)
    reads = {}
    for name in mentions.keys() & tables().keys():
        columns = frozenset(tables()[name].columns)
        if not _STAR.search(text):
            columns = columns.intersection(mentions)
        own_row = any_row = None
        other_mentions = mentions[name]
        if name in own_tables:
            own_row = RowReads(columns, sees_inserts=True)
            other_mentions -= 1
        if other_mentions:
            any_row = RowReads(columns, sees_inserts=other_mentions > followed[name])
        reads[name] = TableReads(own_row, any_row)
    return reads


on_new_model.append(parse_read.cache_clear)


def _follow_joins(text: str, own_table: str | None) -> tuple[set[str], Counter[str]]:
    """Return the tables that hold an entry's own row, and count the joins along foreign keys."""
    own_tables = {own_table} if own_table else set()
    followed = Counter[str]()
    for join in _JOIN.finditer(text):
        name, left_table, left_column, column = join.groups()
        table = tables().get(name)
        if table is None:
            continue
        is_own_key = left_table in own_tables and tables()[left_table].key_column == left_column
        if is_own_key and table.key_column == column and name not in own_tables:
            own_tables.add(name)  # A parent's or a subclass's table.
        elif table.is_enforced.get((left_column, column)):
            followed[name] += 1
    return own_tables, followed
