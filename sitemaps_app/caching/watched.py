"""Which models' changes bear on a source."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Any
from weakref import WeakKeyDictionary

from django.apps import apps
from django.db.models import (
    SET_DEFAULT,
    SET_NULL,
    F,
    ForeignKey,
    Manager,
    ManyToOneRel,
    Model,
    QuerySet,
)
from django.db.models.expressions import Col
from django.db.models.sql import Query
from django.dispatch import Signal

from ..conf.origins import trial_origin
from ..protocol.entries.text import several
from ..rows.paths import is_expression, is_plain_column, parts_of, path_fields
from ..sources.attributes import ATTRIBUTES, declared, method_for, operands
from ..sources.methods.formulas import NotPlain
from ..sources.methods.reader import read_method
from ..sources.probing import probe
from ..sources.registry import Registration


@dataclass
class Watched:
    # Any write counts. With each, its attribute that holds the changed key; None for any row.
    models: dict[type[Model], str | None] = field(default_factory=dict)
    # Those that a foreign key leads to, with the columns read from each. Only a save that may
    # change one counts: no listed row refers to a new row, and a delete takes those rows too.
    parents: dict[type[Model], set[str]] = field(default_factory=dict)
    # Those whose delete sets the foreign key instead, which sends no signal.
    outlived: set[type[Model]] = field(default_factory=set)
    # Those that point straight at a listed row, with the attribute that holds its key.
    children: dict[type[Model], str] = field(default_factory=dict)
    # With each, the senders that count; None for any.
    signals: dict[Signal, list[type[Model]] | None] = field(default_factory=dict)


_known: WeakKeyDictionary[Registration, Watched] = WeakKeyDictionary()


def watched(registration: Registration, *, afresh: bool = False) -> Watched:
    if afresh or registration not in _known:
        found = Watched()
        if model := registration.model:
            found.models = {other: _key_name(model, other) for other in _family(model)}
            if registration.source_class.watch:
                probe(lambda: _add_what_is_read(registration, model, found))
        kind = registration.kind
        for dependency in (*kind.depends_on, *several(registration.source_class.depends_on)):
            if isinstance(dependency, Signal):
                found.signals[dependency] = None
            elif other := as_model(dependency):
                found.models.update(dict.fromkeys([*_family(other), *_link_tables(other)]))
                for signal in () if kind.hears(other) else _tree_signals(other):
                    if (senders := found.signals.setdefault(signal, [])) is not None:
                        senders += _family(other)
        _known[registration] = found
    return _known[registration]


def _add_what_is_read(registration: Registration, model: type[Model], found: Watched) -> None:
    source = registration.create(trial_origin())
    items = probe(lambda: source.items() if callable(source.items) else source.items)
    queryset = items.all() if isinstance(items, Manager | QuerySet) else QuerySet(model)
    for name in ATTRIBUTES:
        value = probe(partial(declared, source, name))
        expressions = list(filter(is_expression, operands(value)))
        if method := method_for(name, value, model):
            with suppress(NotPlain):
                expressions += map(F, read_method(method, model, None).paths)
        for expression in expressions:
            if fields := list(path_fields(model, expression)):
                _add_relations(fields, found)
            else:  # An annotation's name, or anything larger.
                probe(partial(_add_joins, queryset, expression, found))


def _add_joins(queryset: Any, expression: Any, found: Watched) -> None:
    query = queryset.annotate(sitemaps_probe=deepcopy(expression)).query
    for part in parts_of(query.annotations["sitemaps_probe"]):
        if isinstance(part, Query) and part.model:
            found.models.update(dict.fromkeys(_family(part.model)))
        elif isinstance(part, Col):
            fields, join = [part.target], query.alias_map[part.alias]
            while join.parent_alias:
                fields.insert(0, join.join_field)
                join = query.alias_map[join.parent_alias]
            # A parent's table is the row's own.
            _add_relations([each for each in fields if not _is_parent_link(each)], found)


def _is_parent_link(field: Any) -> bool:
    return bool(field.concrete and field.remote_field and field.remote_field.parent_link)


def _add_relations(fields: list[Any], found: Watched) -> None:
    for relation, read in zip_longest(fields, fields[1:]):
        if (model := relation.related_model) is None:
            break
        if relation.concrete and relation.remote_field.on_delete in (SET_NULL, SET_DEFAULT):
            found.outlived.update(_family(model))
        if relation is fields[0] and (key := _child_key(relation)):
            for other in _family(model):
                if not issubclass(other, relation.field.model) or (
                    found.children.setdefault(other, key) != key
                ):
                    found.models[other] = None
        elif not (relation.concrete and (relation.many_to_one or relation.one_to_one)):
            found.models.update(dict.fromkeys([*_family(model), *_through(relation)]))
        elif (
            read is not None
            and read.concrete
            and not read.many_to_many
            and read != relation.target_field
        ):
            # A generated or a translated column follows others, so then each one counts.
            columns = (
                [read]
                if is_plain_column(read, model) and not read.generated
                else model._meta.concrete_fields
            )
            for other in _family(model):
                found.parents.setdefault(other, set()).update(
                    *({c.name, c.attname} for c in columns)
                )


def _child_key(relation: Any) -> str | None:
    is_child = isinstance(relation, ManyToOneRel) and isinstance(relation.field, ForeignKey)
    return relation.field.attname if is_child and relation.field.target_field.primary_key else None


def as_model(value: Any) -> type[Model] | None:
    if isinstance(value, str):
        try:
            return apps.get_model(value.strip())
        except (LookupError, ValueError):
            return None
    is_model = isinstance(value, type) and issubclass(value, Model) and not value._meta.abstract
    return value if is_model else None


def _family(model: type[Model]) -> list[type[Model]]:
    """The classes through which the model's rows are saved. Django names only the one used."""
    table = model._meta.concrete_model or model
    parents = table._meta.get_parent_list()
    return [
        other
        for other in {model, *apps.get_models()}
        if issubclass(other, table) or other._meta.concrete_model in parents
    ]


def _key_name(model: type[Model], saved: type[Model]) -> str | None:
    field: Any = model._meta.pk
    while not issubclass(saved, field.model):
        if not (field.remote_field and field.remote_field.parent_link):
            return None
        field = field.target_field
    return str(field.attname)


def _tree_signals(model: type[Model]) -> list[Signal]:
    """treebeard moves nodes with `update()`. The module of each kind of tree has signals for it."""
    modules = {
        base.__module__ for base in model.__mro__ if base.__module__.startswith("treebeard.")
    }
    values = (value for name in modules for value in vars(sys.modules[name]).values())
    return [value for value in values if type(value) is Signal]


def _link_tables(model: type[Model]) -> Iterator[type[Model]]:
    for relation in model._meta.get_fields(include_hidden=True):
        yield from _through(relation)


def _through(relation: Any) -> list[type[Model]]:
    if not relation.many_to_many:
        return []
    through = getattr(relation if relation.auto_created else relation.remote_field, "through", None)
    return [through] if isinstance(through, type) else []
