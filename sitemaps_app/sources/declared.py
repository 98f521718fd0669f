"""What the value of a source's attribute means."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import FieldDoesNotExist
from django.db.models import F, Model, QuerySet
from django.db.models.constants import LOOKUP_SEP

from .base import ModelSource, Source
from .route import Route

NAMING_FIELDS = ("location", "title", "images", "lastmod", "publication_date", "translation_key")


def declared(source: Source | type[Source], name: str) -> Any:
    """The attribute, with each string that names a field turned into an `F`."""
    value = getattr(source, name, None)
    source_class = source if isinstance(source, type) else type(source)
    if name not in NAMING_FIELDS or not issubclass(source_class, ModelSource):
        return value
    if name == "images" and isinstance(value, str | list | tuple):
        images = [value] if isinstance(value, str) else value
        return [F(i.strip()) if isinstance(i, str) and "/" not in i else i for i in images]
    return F(value.strip()) if isinstance(value, str) else value


def operands(value: Any) -> list[Any]:
    """The values within a declared one, any of which may be an expression."""
    if isinstance(value, Route):
        return [*value.args, *(value.kwargs or {}).values()]
    if isinstance(value, list | tuple) and any(map(is_expression, value)):
        return list(value)
    return [value]


def is_expression(value: object) -> bool:
    return hasattr(value, "resolve_expression") and not isinstance(value, QuerySet)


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
