"""Find what an SQL statement reads or writes, from its words and with no grammar.

Any word that is the name of a model's table or column counts. So a doubtful statement names too
much, which costs a rebuild, and never too little.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

from django.apps import apps
from django.db.models import Model
from django.db.models.signals import class_prepared
from django.dispatch import receiver

# Besides columns, a statement reads or writes these.
ALL = "*"  # Every read has it, so a write that has it always counts.
INSERTS = "+"  # Which rows there are. A join along a foreign key does not depend on new rows.
# The prefix for what an entry may take from any row of the table, and not just from its own row.
ANY_ROW = "~"

_WORD = re.compile(r"[\w$]+")
_UNQUALIFYING = re.compile(r"[\w$]++(?!\s*\.)")  # Not the `t` in `t.column`.
_UNQUALIFIED = re.compile(r"(?<![\w$.])[\w$]+|(?<=,)\s*\w+\.\w+(?=\s*=)")
_QUOTES = str.maketrans("", "", '"`')
_STAR = re.compile(r"(?:select|distinct|all|[,.])\s*\*")
_JOIN = re.compile(r"\bjoin (\w+)(?: (?!on )\w+)? on \((\w+)\.(\w+) = \w+\.(\w+)(?:\)| and )")
_FAMILIAR = re.compile(
    r"\s*(?:(?P<insert>insert(?: or ignore| ignore)? into) (\w+) ?\("
    r"|(?P<update>update) (\w+)\s+set\s+\w+\s*=|delete from (\w+)(?:\s+where\b|\s*$))"
)
_BY_KEY = re.compile(
    r"\swhere (?:(\w+)\.)?(\w+) (?:= %s|in \(%s(?:, %s)*+\))(?: returning [\w., ]+)?\s*$"
)
_CHANGES_ROWS = re.compile(
    r"\b(?:insert|(?<!for )update|delete|merge|truncate|copy|load|refresh|replace(?!\s*\())\b"
)
_CHANGES_TABLES = re.compile(r"\b(?:alter|drop|rename|call|exec|execute)\b")


@dataclass(eq=False)
class Table:
    columns: set[str] = field(default_factory=set)
    generated: set[str] = field(default_factory=set)
    key: Any = None  # The primary key's field, unless the key is composite.
    key_column: str | None = None
    # For each foreign key to this table, by its two columns: whether the database enforces it.
    is_enforced: dict[tuple[str, str], bool] = field(default_factory=dict)
    cascades: set[str] = field(default_factory=set)  # Tables that the database changes on a delete.


class Write(NamedTuple):
    table: str
    columns: frozenset[str] = frozenset({ALL})
    keys: tuple[Any, ...] | None = None  # Of the rows written; None if they are not known.
    is_certain: bool = True  # False for a change of the schema, which may leave the rows alone.


class Statement(NamedTuple):
    writes: tuple[Write, ...] = ()
    key_count: int = 0  # So many of the last parameters are the keys of the first write.
    is_insert: bool = False
    is_counted: bool = False  # Whether a `rowcount` of 0 proves that nothing was written.
    is_returning: bool = False


def name_of(name: str) -> str:
    """Return the word that a table or a column is known by here: the longest in its name."""
    words: list[str] = _WORD.findall(name.rpartition(".")[2].lower())
    return max(words, key=len, default=name)


def table_of(model: type[Model]) -> str:
    return name_of(model._meta.db_table)


@cache
def tables() -> dict[str, Table]:
    found: dict[str, Table] = defaultdict(Table)
    for model in [model for app in list(apps.all_models.values()) for model in app.values()]:
        table = found[table_of(model)]
        fields: Any = model._meta.local_concrete_fields
        for each in fields:
            column = name_of(each.column)
            table.columns.add(column)
            if each.generated:
                table.generated.add(column)
            if each.primary_key:
                table.key, table.key_column = each, column
            if each.remote_field and isinstance(each.remote_field.model, type):
                target, link = each.target_field, each.remote_field
                other, pair = found[table_of(target.model)], (column, name_of(target.column))
                is_enforced = each.db_constraint and model._meta.managed
                other.is_enforced[pair] = is_enforced and other.is_enforced.get(pair, True)
                if type(link.on_delete).__name__ == "DatabaseOnDelete":  # Django 6.1's DB_CASCADE.
                    other.cascades.add(table_of(model))
    return dict(found)


@receiver(class_prepared)
def _forget_tables(sender: type[Model], **_: Any) -> None:
    if sender._meta.apps is apps:  # Not a migration's model.
        for function in (tables, parse_read, _parse_short_write):
            function.cache_clear()


@lru_cache(maxsize=64)
def parse_read(sql: str, own_table: str | None = None) -> dict[str, set[str]]:
    """Return what the statement reads of each table. `own_table` has a row for each entry."""
    text, known = sql.lower().translate(_QUOTES), tables()
    words = Counter(_UNQUALIFYING.findall(text))
    own, followed = {own_table}, Counter[str]()
    for name, left, left_column, column in _JOIN.findall(text):
        if name not in known:
            continue
        is_same_key = left in own and known[left].key_column == left_column
        if is_same_key and known[name].key_column == column and name not in own:
            own.add(name)  # A parent's or a subclass's table.
        elif known[name].is_enforced.get((left_column, column)):
            followed[name] += 1
    reads = {}
    for name in words.keys() & known.keys():
        columns = known[name].columns
        columns = {ALL, *(columns if _STAR.search(text) else columns & words.keys())}
        reads[name] = {*columns, INSERTS} if name in own else set()
        if others := words[name] - (name in own):
            columns |= {INSERTS} if others > followed[name] else set()
            reads[name] |= {ANY_ROW + column for column in columns}
    return reads


def parse_write(sql: str) -> Statement:
    return _parse_short_write(sql) if len(sql) < 5_000 else _parse_write(sql)


def _parse_write(sql: str) -> Statement:
    text, known = sql.lower().translate(_QUOTES).rstrip("; \n"), tables()
    is_returning = "returning" in text
    match = None if ";" in text else _FAMILIAR.match(text)
    if match is None or (match["insert"] and _CHANGES_ROWS.search(text, match.end())):
        is_certain = bool(_CHANGES_ROWS.search(text)) and not text.startswith(("create", "alter"))
        if not is_certain and not _CHANGES_TABLES.search(text):
            return Statement()
        named = _with_cascades(set(_WORD.findall(text)) & known.keys())
        writes = tuple(Write(name, is_certain=is_certain) for name in named)
        return Statement(writes, is_returning=is_returning)

    name = match[2] or match[4] or match[5]
    if (table := known.get(name)) is None:
        return Statement()
    if match["insert"]:
        writes = (Write(name, frozenset({INSERTS})),)
        return Statement(writes, is_insert=True, is_returning=is_returning)
    key_count = 0
    if (where := _BY_KEY.search(text)) and where.groups(name) == (name, table.key_column):
        key_count, text = where[0].count("%s"), text[: where.start()]
    if match["update"]:
        # Django qualifies the columns that it reads, and never those that it sets.
        columns = set(map(name_of, _UNQUALIFIED.findall(text))) & table.columns or {ALL}
        key_count *= table.key_column not in columns
        writes = (Write(name, frozenset(columns | table.generated)),)
    else:
        writes = (Write(name), *map(Write, _with_cascades(table.cascades)))
    # SQLite counts the rows that it returns only as they are fetched.
    return Statement(writes, key_count, is_counted=not is_returning, is_returning=is_returning)


_parse_short_write = lru_cache(maxsize=512)(_parse_write)


def _with_cascades(names: set[str]) -> set[str]:
    more = names.union(*(tables()[name].cascades for name in names))
    return names if more == names else _with_cascades(more)
