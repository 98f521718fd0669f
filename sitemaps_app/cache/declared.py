"""Find the tables that a source declares: its model's, and those of its `depends_on`."""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from django.apps import apps
from django.db.models import Model

from ..formats.values import several
from ..sources import registry
from ..sources.registry import Registration
from .tables import table_of


class DeclaredTables(NamedTuple):
    """The tables whose writes count for a source even if no build is known to have read them."""

    own: frozenset[str]
    depends_on: frozenset[str]


_declared: WeakKeyDictionary[Registration, DeclaredTables] = WeakKeyDictionary()


def declared_tables(registration: Registration) -> DeclaredTables:
    found = _declared.get(registration)
    if found is None:
        own = tables_of(registration.model) if registration.model else frozenset()
        depends_on = frozenset(map(table_of, _models_depended_on(registration)))
        found = _declared[registration] = DeclaredTables(own, depends_on)
    return found


def is_declared(table: str) -> bool:
    return any(table in names for each in registry.watching() for names in declared_tables(each))


def tables_of(model: type[Model]) -> frozenset[str]:
    return frozenset(map(table_of, [model, *model._meta.get_parent_list()]))


def as_model(value: Any) -> type[Model] | None:
    if isinstance(value, str):
        try:
            return apps.get_model(value.strip())
        except (LookupError, ValueError):
            return None
    is_model = isinstance(value, type) and issubclass(value, Model) and not value._meta.abstract
    return value if is_model else None


def _models_depended_on(registration: Registration) -> list[type[Model]]:
    models = []
    for named in (*registration.kind.depends_on, *several(registration.source_class.depends_on)):
        if model := as_model(named):
            models += _related(model)
    # django-parler serves translations from its own cache, so a build may never query them.
    if parler := getattr(registration.model, "_parler_meta", None):
        models += parler.get_all_models()
    return models


def _related(model: type[Model]) -> list[type[Model]]:
    """Return the model with its parents, its subclasses and its many-to-many tables."""
    concrete = model._meta.concrete_model or model
    relations: Any = model._meta.get_fields(include_hidden=True)
    links = [each if each.auto_created else each.remote_field for each in relations]
    return [
        *concrete._meta.get_parent_list(),
        *(other for other in {model, *apps.get_models()} if issubclass(other, concrete)),
        *(each.through for each in links if isinstance(getattr(each, "through", None), type)),
    ]
