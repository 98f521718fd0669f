"""Describe the tables of the site's models, under the names by which SQL is searched for them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from django.db.models import Model
from django.db.models.signals import class_prepared
from django.dispatch import receiver

from .. import private_api

WORD = re.compile(r"[\w$]+")
_NO_QUOTES = str.maketrans("", "", '"`')

# Functions that forget what was worked out from `tables()`. They are called for each new model.
on_new_model: list[Callable[[], None]] = []


@dataclass(eq=False)
class Table:
    columns: set[str] = field(default_factory=set)
    generated: set[str] = field(default_factory=set)
    key: Any = None  # The primary key's field, unless the key is composite.
    key_column: str | None = None
    # For each foreign key to this table, by its two columns: whether the database enforces it.
    is_enforced: dict[tuple[str, str], bool] = field(default_factory=dict)
    cascades: set[str] = field(default_factory=set)  # Tables that the database changes on a delete.


def plain(sql: str) -> str:
    """Return a statement in lower case, and with no quotes around its names."""
    return sql.lower().translate(_NO_QUOTES)


def name_of(name: str) -> str:
    """Return the word that a table or a column is known by here: the longest in its name."""
    words: list[str] = WORD.findall(name.rpartition(".")[2].lower())
    return max(words, key=len, default=name)


def table_of(model: type[Model]) -> str:
    return name_of(model._meta.db_table)


@cache
def tables() -> dict[str, Table]:
    found: dict[str, Table] = defaultdict(Table)
    for model in private_api.all_models():
        table = found[table_of(model)]
        for each in _own_fields(model):
            column = name_of(each.column)
            table.columns.add(column)
            if each.generated:
                table.generated.add(column)
            if each.primary_key:
                table.key, table.key_column = each, column
            if each.remote_field and isinstance(each.remote_field.model, type):
                _add_foreign_key(each, to=found[table_of(each.target_field.model)])
    return dict(found)


def with_cascades(names: set[str]) -> set[str]:
    """Add the tables that the database itself changes when rows of these are deleted."""
    more = names.union(*(tables()[name].cascades for name in names))
    return names if more == names else with_cascades(more)


def _own_fields(model: type[Model]) -> list[Any]:
    """Return the fields that are columns of the model's own table, and not of a parent's."""
    fields = model._meta.get_fields(include_parents=False)
    columns = [each for each in fields if each.concrete and not each.many_to_many]
    return [each for each in columns if each.model is model]


def _add_foreign_key(key: Any, to: Table) -> None:
    columns = name_of(key.column), name_of(key.target_field.column)
    is_enforced = key.db_constraint and key.model._meta.managed
    to.is_enforced[columns] = is_enforced and to.is_enforced.get(columns, True)
    if type(key.remote_field.on_delete).__name__ == "DatabaseOnDelete":  # Django 6.1's DB_CASCADE.
        to.cascades.add(table_of(key.model))


@receiver(class_prepared)
def _forget_tables(sender: type[Model], **_: Any) -> None:
    if not private_api.is_historical_model(sender):
        tables.cache_clear()
        for forget in on_new_model:
            forget()
