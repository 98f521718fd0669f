"""Which models' changes bear on a source."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from django.apps import apps
from django.db.models import Model

from ..protocol.entries.text import several
from ..sources.registry import Registration

_known: WeakKeyDictionary[Registration, dict[type[Model], str | None]] = WeakKeyDictionary()


def watched_models(registration: Registration) -> dict[type[Model], str | None]:
    """Each model, with its attribute that holds the changed key; None if any row may change."""
    if registration not in _known:
        bearing = {}
        if registration.model:
            bearing = {
                model: _key_name(registration.model, model) for model in _family(registration.model)
            }
        for dependency in dependencies(registration):
            bearing.update(dict.fromkeys([*_family(dependency), *_link_tables(dependency)]))
        _known[registration] = bearing
    return _known[registration]


def dependencies(registration: Registration) -> list[type[Model]]:
    """The models in `depends_on`. A system check reports whatever else is there."""
    return list(filter(None, map(as_model, several(registration.source_class.depends_on))))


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


def _link_tables(model: type[Model]) -> Iterator[type[Model]]:
    for field in model._meta.get_fields(include_hidden=True):
        if field.many_to_many:
            relation: Any = field if field.auto_created else field.remote_field
            if isinstance(through := getattr(relation, "through", None), type):
                yield through
