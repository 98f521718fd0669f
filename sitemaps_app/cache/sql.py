"""Find what an SQL statement writes, from its words and with no grammar.

Django's own INSERT, UPDATE and DELETE are understood down to their columns and keys. In any other
statement that may write, every word that names a model's table counts. So a doubtful statement
names too much, which costs a rebuild, and never too little.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple

from .tables import WORD, Table, name_of, on_new_model, plain, tables, with_cascades

_LONGEST_REMEMBERED = 5_000  # Characters. A longer statement has many rows, and seldom recurs.

# These patterns are for statements in lower case, with no quotes around names.

# insert into shop_product (slug) values (%s)
_INSERT = re.compile(r"\s*insert(?: or ignore| ignore)? into (?P<table>\w+) ?\(")
# update shop_product set slug = %s where ...
_UPDATE = re.compile(r"\s*update (?P<table>\w+)\s+set\s+\w+\s*=")
# delete from shop_product where ...
_DELETE = re.compile(r"\s*delete from (?P<table>\w+)(?:\s+where\b|\s*$)")
# ... where shop_product.id in (%s, %s) returning shop_product.total
_BY_KEY = re.compile(
    r"\swhere (?:(?P<table>\w+)\.)?(?P<column>\w+) (?:= %s|in \(%s(?:, %s)*+\))"
    r"(?: returning [\w., ]+)?\s*$"
)
# `a` and `t.b` in: set a = t.c, t.b = 1. Django qualifies only the columns that it reads.
_MAYBE_SET = re.compile(r"(?<![\w$.])[\w$]+|(?<=,)\s*\w+\.\w+(?=\s*=)")

# These are for statements in lower case, with their quotes.

# 'text', "name", `name`, /* comment */ and -- comment
_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|/\*.*?\*/|--[^\n]*""", re.DOTALL)
# Each database has its own idea of what these hide.
_UNCLEAR_QUOTING = re.compile(
    r"""
      \\['"] | \$\w*\$          # 'it\'s' and $$it's$$
    | \# | --\S | \r(?!\n)      # MySQL's comments differ, and PostgreSQL ends one at a lone CR
    | /\*m?!                    # /*! update ... */, which MySQL runs
    | /\*(?:(?!\*/).)*?/\*      # /* a /* nested */ comment */
    """,
    re.DOTALL | re.VERBOSE,
)
# (select ...) union ..., but not a word in a comment that could not be removed
_FIRST_WORD = re.compile(r"[\s(]*(\w+)")
# with gone as (delete from ...) select ..., but not: select ... for update
_NESTED_WRITE = re.compile(
    r"\b(?:insert|(?<!for )(?<!for no key )update|delete|(?:merge|replace)\s+into)\b"
)
# explain (analyze true) update ..., which runs the statement
_ANALYZE = re.compile(r"\banaly[sz]e\b")
# truncate shop_product, but not the function replace(slug, ...)
_CHANGES_ROWS = re.compile(
    r"\b(?:insert|(?<!for )update|delete|merge|truncate|copy|load|refresh|replace(?!\s*\())\b"
)
# alter table shop_product ..., or: call archive('shop_product')
_CHANGES_TABLES = re.compile(r"\b(?:alter|drop|rename|call|exec|execute)\b")
# begin immediate, or: start transaction
_BEGIN = re.compile(r"(?:^|;)\s*(?:begin|start\s+transaction)\b")
# commit, rollback or end, but neither `rollback to` nor the `end` of a trigger's body
_END = re.compile(r"(?:^|;)\s*(?:commit|rollback(?![\w\s]*\bto\b))\b|^\s*end\b")


class Write(NamedTuple):
    """A change to one table. With no further detail, anything in it may have changed."""

    table: str
    columns: frozenset[str] | None = None  # Those that an UPDATE sets.
    is_insert: bool = False  # It adds rows, and leaves the others alone.
    keys: tuple[Any, ...] | None = None  # Of the rows written; None if they are not known.
    is_certain: bool = True  # False for a change of the schema, which may leave the rows alone.


class Statement(NamedTuple):
    writes: tuple[Write, ...] = ()
    key_count: int = 0  # So many of the last parameters are the keys of the first write.
    is_counted: bool = False  # Whether a `rowcount` of 0 proves that nothing was written.
    is_returning: bool = False
    begins: bool = False  # Whether it opens a transaction.
    ends: bool = False  # Whether it ends one.


def parse_write(sql: str) -> Statement:
    if len(sql) < _LONGEST_REMEMBERED:
        return _parse_and_remember(sql)
    return _parse(sql)


def _parse(sql: str) -> Statement:
    text = plain(sql).rstrip("; \n")
    statement = _parse_simple(sql, text) or _parse_other(sql, text)
    if "returning" in text:
        # SQLite counts the rows that it returns only as they are fetched.
        return statement._replace(is_returning=True, is_counted=False)
    return statement


_parse_and_remember = lru_cache(maxsize=512)(_parse)
on_new_model.append(_parse_and_remember.cache_clear)


def _parse_simple(sql: str, text: str) -> Statement | None:
    """Understand a single INSERT, UPDATE or DELETE of one table. Return None for anything else."""
    match = _INSERT.match(text) or _UPDATE.match(text) or _DELETE.match(text)
    if match is None or ";" in text:
        return None
    name = match["table"]
    table = tables().get(name)
    if table is None:
        return Statement()
    if match.re is _UPDATE:
        return _parse_update(text, name, table)
    if match.re is _DELETE:
        return _parse_delete(text, name, table)
    is_upsert = len(_NESTED_WRITE.findall(_keywords(sql))) > 1
    return None if is_upsert else Statement((Write(name, is_insert=True),))


def _parse_delete(text: str, name: str, table: Table) -> Statement:
    _, key_count = _split_off_keys(text, name, table)
    writes = (Write(name), *map(Write, with_cascades(table.cascades)))
    # A trigger that turns a row's DELETE into an UPDATE leaves the count at 0.
    return Statement(writes, key_count, is_counted=not key_count)


def _parse_update(text: str, name: str, table: Table) -> Statement:
    text, key_count = _split_off_keys(text, name, table)
    columns = {name_of(word) for word in _MAYBE_SET.findall(text)} & table.columns
    if table.key_column in columns:  # The rows move to keys that the statement does not name.
        key_count = 0
    write = Write(name, frozenset(columns | table.generated) if columns else None)
    return Statement((write,), key_count, is_counted=True)


def _split_off_keys(text: str, name: str, table: Table) -> tuple[str, int]:
    """Remove a WHERE clause that only lists primary keys, and count those."""
    where = _BY_KEY.search(text)
    if where and where["table"] in (name, None) and where["column"] == table.key_column:
        return text[: where.start()], where[0].count("%s")
    return text, 0


def _parse_other(sql: str, text: str) -> Statement:
    keywords = _keywords(sql)
    statement = Statement(begins=bool(_BEGIN.search(keywords)), ends=bool(_END.search(keywords)))
    if _only_reads(keywords):
        return statement
    # Quoted text counts from here on, as it may be code: DO 'BEGIN DELETE FROM ...; END'.
    is_certain = bool(_CHANGES_ROWS.search(text)) and not text.startswith(("create", "alter"))
    if not is_certain and not _CHANGES_TABLES.search(text):
        return statement
    named = with_cascades(set(WORD.findall(text)) & tables().keys())
    return statement._replace(writes=tuple(Write(name, is_certain=is_certain) for name in named))


def _keywords(sql: str) -> str:
    """Return SQL in lower case, without comments and quoted text if it is clear where they end."""
    sql = sql.lower()
    return sql if _UNCLEAR_QUOTING.search(sql) else _QUOTED_OR_COMMENT.sub(" ", sql)


def _only_reads(keywords: str) -> bool:
    """Check for a single statement that writes nothing."""
    start = _FIRST_WORD.match(keywords)
    if start is None or ";" in keywords.rstrip().removesuffix(";"):
        return False
    first = start[1]
    if first == "select" or (first == "explain" and not _ANALYZE.search(keywords)):
        return True
    return first in ("with", "explain") and not _NESTED_WRITE.search(keywords)
