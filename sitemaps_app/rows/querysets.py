"""What Django's querysets allow, read off their queries."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from django.db import connections
from django.db.models import Field, IntegerField, Model, Q, QuerySet, UUIDField

from .blocks import UUIDS, Span

if TYPE_CHECKING:
    AnyQuerySet: TypeAlias = QuerySet[Any, Any]


def key_field(model: type[Model]) -> Field[Any, Any] | None:
    """The integer or UUID field behind the primary key, which may be inherited."""
    field: Any = model._meta.pk
    while field.is_relation:
        field = field.target_field
    is_plain = isinstance(field, IntegerField | UUIDField) and not hasattr(field, "from_db_value")
    return field if is_plain else None


def key_names(model: type[Model], prefix: str = "") -> list[str]:
    """Name the primary key's columns. Django cuts a composite "pk" short in some queries."""
    fields = model._meta.pk_fields
    return [prefix + (field.attname if len(fields) > 1 else "pk") for field in fields]


def as_key(values: Sequence[Any]) -> Any:
    """Turn the values of those columns into what `instance.pk` would be."""
    return values[0] if len(values) == 1 else tuple(values)


def among(names: Sequence[str], keys: Collection[Any]) -> Q:
    """Match the rows with these keys, and with a composite key perhaps some more.

    Each column is tested alone, as a long list of tuples is too deep an expression for SQLite.
    """
    columns = zip(*keys, strict=True) if len(names) > 1 else [keys]
    return Q(**{f"{name}__in": set(values) for name, values in zip(names, columns, strict=True)})


def key_space(queryset: AnyQuerySet) -> Span | None:
    """The keys that the rows can have; None if the rows cannot be cut by key."""
    field = key_field(queryset.model)
    connection = connections[queryset.db]
    if field is None or not can_narrow(queryset):
        return None
    if isinstance(field, UUIDField):
        # MariaDB's own type sorts some UUIDs by their last group first.
        is_reordered = connection.vendor == "mysql" and connection.features.has_native_uuid_field
        return None if is_reordered else UUIDS
    return Span(*connection.ops.integer_field_range(field.get_internal_type()))


def value_names(queryset: AnyQuerySet) -> list[str] | None:
    """The names in each row of `values()` or `values_list()`; None where rows are instances."""
    query: Any = queryset.query
    if queryset._fields is None:  # type: ignore[attr-defined]
        return None
    everything = [*query.extra_select, *query.values_select, *query.annotation_select]
    return list(query.selected or everything)


def can_annotate(queryset: AnyQuerySet) -> bool:
    """Whether each row stands for one key, and stays the same row when columns are added."""
    query = queryset.query
    if query.combinator:
        return False
    names = value_names(queryset)
    is_grouped = isinstance(query.group_by, tuple) or (query.distinct and not query.distinct_fields)
    key = queryset.model._meta.pk
    return names is None or not is_grouped or not {"pk", key.name, key.attname}.isdisjoint(names)


def can_narrow(queryset: AnyQuerySet) -> bool:
    """Whether a further filter, or another order, only picks among the same rows."""
    return can_annotate(queryset) and not depends_on_order(queryset) and not _has_window(queryset)


def depends_on_order(queryset: AnyQuerySet) -> bool:
    return queryset.query.is_sliced or bool(queryset.query.distinct_fields)


def has_joins(queryset: AnyQuerySet) -> bool:
    return len(queryset.query.alias_map) > 1


def in_order(queryset: AnyQuerySet, *ordering: Any) -> AnyQuerySet:
    # The effect of reverse() outlives order_by().
    forward = queryset if queryset.query.standard_ordering else queryset.reverse()
    return forward.order_by(*ordering)


def in_unique_order(queryset: AnyQuerySet) -> AnyQuerySet:
    """Order the rows so that each has one position, keeping any order that decides the rows."""
    names = value_names(queryset)
    unique = key_names(queryset.model) if names is None or can_annotate(queryset) else names
    if not depends_on_order(queryset):
        return in_order(queryset, *unique)
    ordered = queryset.all()
    query = ordered.query
    default = queryset.model._meta.ordering if query.default_ordering and queryset.ordered else ()
    leading = query.order_by or default or query.distinct_fields
    # order_by() refuses a slice, though breaking its ties cannot harm it.
    query.order_by = (*leading, *unique)
    return ordered


def _has_window(queryset: AnyQuerySet) -> bool:
    parts: list[Any] = [queryset.query.where, *queryset.query.annotations.values()]
    return any(getattr(part, "contains_over_clause", False) for part in parts)
