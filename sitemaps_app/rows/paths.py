"""ORM expressions, and the fields along a path such as "photos__file"."""

from collections.abc import Iterator
from copy import deepcopy
from inspect import getattr_static
from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.db.models import F, ForeignKey, Model, QuerySet
from django.db.models.constants import LOOKUP_SEP
from django.db.models.fields.related_descriptors import (
    ForeignKeyDeferredAttribute,
    ForwardManyToOneDescriptor,
    ForwardOneToOneDescriptor,
)
from django.db.models.query_utils import DeferredAttribute


def is_expression(value: object) -> bool:
    return hasattr(value, "resolve_expression") and not isinstance(value, QuerySet)


def resolve(queryset: Any, expression: Any) -> Any:
    """What the queryset makes of the expression. A copy, as some managers rewrite it in place."""
    probe = queryset.annotate(sitemaps_probe=deepcopy(expression))
    return probe.query.annotations["sitemaps_probe"]


def parts_of(expression: Any) -> Iterator[Any]:
    """A resolved expression or condition, and all that is within it, but for subqueries' parts."""
    yield expression
    for part in filter(None, getattr(expression, "get_source_expressions", list)()):
        yield from parts_of(part)


def field_name(expression: object) -> str | None:
    """The name in a plain `F`."""
    return expression.name if type(expression) is F else None  # type: ignore[attr-defined,unused-ignore]


def leads_to_many(model: type[Model], expression: object) -> bool:
    """Whether the expression is a path to a field of which one row may have several values."""
    return any(field.one_to_many or field.many_to_many for field in path_fields(model, expression))


def related_model(model: type[Model], expression: object) -> type[Model] | None:
    """The model at the path's end, if it ends at a relation and not at one of its fields."""
    fields = list(path_fields(model, expression))
    is_whole = LOOKUP_SEP.join(field.name for field in fields) == field_name(expression)
    return fields[-1].related_model if fields and is_whole else None


def path_fields(model: type[Model], expression: object) -> Iterator[Any]:
    """The fields along the name in a plain `F`, as far as they are fields."""
    for step in (field_name(expression) or "").split(LOOKUP_SEP):
        try:
            field = model._meta.get_field(step)
        except FieldDoesNotExist:
            break
        yield field
        if not isinstance(field.related_model, type):
            break
        model = field.related_model


def is_plain_column(field: Any, model: type[Model]) -> bool:
    """Whether the attribute gives the column's value as it is. A package may put its own there."""
    descriptor = getattr_static(model, field.attname, None)
    return type(descriptor) in (DeferredAttribute, ForeignKeyDeferredAttribute)


def is_plain_relation(field: Any, model: type[Model]) -> bool:
    """Whether it is a foreign key that Django's own descriptor follows."""
    descriptor = getattr_static(model, field.name, None)
    is_djangos = type(descriptor) in (ForwardManyToOneDescriptor, ForwardOneToOneDescriptor)
    return is_djangos and isinstance(field, ForeignKey) and is_plain_column(field, model)
