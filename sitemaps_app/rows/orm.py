"""Inspect querysets and expressions, and listen to the SQL that a build runs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from copy import deepcopy
from inspect import getattr_static
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from django.core.exceptions import EmptyResultSet, FieldDoesNotExist
from django.db import connections, router
from django.db.models import (
    F,
    Field,
    ForeignKey,
    IntegerField,
    Model,
    Prefetch,
    Q,
    QuerySet,
    UUIDField,
)
from django.db.models.constants import LOOKUP_SEP
from django.db.models.signals import post_init, pre_init

from .. import private_api
from ..private_api import (
    DeferredAttribute,
    FileDescriptor,
    ForeignKeyDeferredAttribute,
    ForwardManyToOneDescriptor,
    ForwardOneToOneDescriptor,
    ImageFileDescriptor,
    ModelIterable,
)
from .ranges import UUIDS, KeyRange

if TYPE_CHECKING:
    AnyQuerySet: TypeAlias = QuerySet[Any, Any]

T = TypeVar("T")

# The methods by which a model or a queryset can alter instances as they are made.
_MODEL_HOOKS = ("__new__", "__init__", "from_db", "__getattribute__", "__setattr__")
_QUERYSET_HOOKS = ("_fetch_all", "__iter__", "__getitem__", "iterator")
_FILE_DESCRIPTORS = (FileDescriptor, ImageFileDescriptor)

# Called with each statement before it runs, while a file is being built for the cache.
read_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
# The model whose listed rows the next query reads. A write to one of those changes only its own
# section, where a write to any other row that was read may change them all.
own_rows_of: ContextVar[type[Model] | None] = ContextVar("own_rows_of", default=None)
# A model whose table the file does not depend on, though the present queries read it.
ignored_model: ContextVar[type[Model] | None] = ContextVar("ignored_model", default=None)


def is_expression(value: object) -> bool:
    return hasattr(value, "resolve_expression") and not isinstance(value, QuerySet)


def resolve(queryset: Any, expression: Any) -> Any:
    """Return the expression as the queryset resolves it. Some managers rewrite it, so copy it."""
    probe = queryset.annotate(sitemaps_probe=deepcopy(expression))
    return probe.query.annotations["sitemaps_probe"]


def parts_of(expression: Any) -> Iterator[Any]:
    """Yield a resolved expression or condition and all its parts, except those of subqueries."""
    yield expression
    for part in filter(None, getattr(expression, "get_source_expressions", list)()):
        yield from parts_of(part)


def field_name(expression: object) -> str | None:
    """Return the name in a plain `F`, or None for anything else."""
    return expression.name if type(expression) is F else None  # type: ignore[attr-defined,unused-ignore]


def leads_to_many(model: type[Model], expression: object) -> bool:
    """Return True if the expression is a path to a field with several values for one row."""
    return any(field.one_to_many or field.many_to_many for field in path_fields(model, expression))


def related_model(model: type[Model], expression: object) -> type[Model] | None:
    """Return the model that a path ends at, if it ends at a relation and not at a column."""
    fields = list(path_fields(model, expression))
    is_whole = LOOKUP_SEP.join(field.name for field in fields) == field_name(expression)
    return fields[-1].related_model if fields and is_whole else None


def path_fields(model: type[Model], expression: object) -> Iterator[Any]:
    """Yield the fields along a path such as F("photos__file"), up to the first that is none."""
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
    """Return True if the attribute gives the column's value unchanged, by Django's descriptor."""
    descriptor = getattr_static(model, field.attname, None)
    return type(descriptor) in (DeferredAttribute, ForeignKeyDeferredAttribute)


def is_plain_relation(field: Any, model: type[Model]) -> bool:
    """Return True if the field is a foreign key that Django's own descriptor follows."""
    descriptor = getattr_static(model, field.name, None)
    is_djangos = type(descriptor) in (ForwardManyToOneDescriptor, ForwardOneToOneDescriptor)
    return is_djangos and isinstance(field, ForeignKey) and is_plain_column(field, model)


def is_stored_as_fetched(field: Any, model: type[Model]) -> bool:
    """Return True if making an instance only puts the column's value in its `__dict__`."""
    descriptor = getattr_static(model, field.attname, None)
    return is_plain_column(field, model) or type(descriptor) in _FILE_DESCRIPTORS


def is_exact(field: Any) -> bool:
    """Return True if values that the database finds equal are also written the same."""
    while field.is_relation:
        field = field.target_field
    return isinstance(field, IntegerField | UUIDField)


def why_not_plain_rows(queryset: Any) -> str | None:
    """Return a reason that the queryset's instances may hold more than their columns, if any."""
    if not isinstance(queryset, QuerySet):
        return "items() gives no queryset"
    model, name = queryset.model, queryset.model._meta.label
    if queryset._iterable_class is not ModelIterable or not can_annotate(queryset):
        return f"the queryset is combined, or gives other things than {name} instances"
    for kind, base, hooks in (
        (type(queryset), QuerySet, _QUERYSET_HOOKS),
        (model, Model, _MODEL_HOOKS),
    ):
        own_classes = set(kind.__mro__) - set(base.__mro__)
        own_names = {attribute for each in own_classes for attribute in vars(each)}
        for hook in hooks:
            if hook in own_names and getattr_static(kind, hook) is not getattr_static(base, hook):
                return f"{kind.__name__} has a {hook}() of its own"
    if pre_init.has_listeners(model) or post_init.has_listeners(model):
        return f"{name} has a pre_init or post_init receiver"
    return None


def why_not_joinable(field: Any) -> str | None:
    """Return a reason that a join may not find the row that a foreign key would fetch, if any."""
    related = field.related_model._base_manager.all()
    models = field.model, field.related_model
    if not all(m._meta.managed for m in models) or len(set(map(router.db_for_write, models))) > 1:
        return f"{field.name} joins an unmanaged table, or one in another database"
    if not field.db_constraint or related.query.where or names_set_by(related):
        return f"{field.name} has no database constraint, or a base manager that does more"
    return why_not_plain_rows(related)


def names_set_by(queryset: Any) -> set[str]:
    """Return the attributes that a queryset puts on its instances, or on their related rows."""
    prefetches = (each for each in queryset._prefetch_related_lookups if isinstance(each, Prefetch))
    return {
        *queryset.query.annotation_select,
        *queryset.query.extra_select,
        *(field.name for field in queryset._known_related_objects),
        *(prefetch.prefetch_to for prefetch in prefetches),
    }


def key_field(model: type[Model]) -> Field[Any, Any] | None:
    """Return the integer or UUID field behind the primary key, which may be inherited."""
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
    """Turn the values of the primary key's columns into what `instance.pk` would be."""
    return values[0] if len(values) == 1 else tuple(values)


def among(names: Sequence[str], keys: Collection[Any]) -> Q:
    """Match the rows with these keys, and with a composite key perhaps some more.

    Each column is tested alone, as a long list of tuples is too deep an expression for SQLite.
    """
    columns = zip(*keys, strict=True) if len(names) > 1 else [keys]
    return Q(**{f"{name}__in": set(values) for name, values in zip(names, columns, strict=True)})


def key_space(queryset: AnyQuerySet) -> KeyRange | None:
    """Return the range of all possible keys, or None if the rows cannot be split by key."""
    field = key_field(queryset.model)
    connection = connections[queryset.db]
    if field is None or not can_narrow(queryset):
        return None
    if isinstance(field, UUIDField):
        # MariaDB's own type sorts some UUIDs by their last group first.
        is_reordered = connection.vendor == "mysql" and connection.features.has_native_uuid_field
        return None if is_reordered else UUIDS
    return KeyRange(*connection.ops.integer_field_range(field.get_internal_type()))


def value_names(queryset: AnyQuerySet) -> list[str] | None:
    """Return the names in each row of `values()` or `values_list()`, or None for instances."""
    query: Any = queryset.query
    gives_instances = issubclass(queryset._iterable_class, ModelIterable)
    if gives_instances or queryset._fields is None:  # type: ignore[attr-defined]
        return None
    everything = [*query.extra_select, *query.values_select, *query.annotation_select]
    return list(query.selected or everything)


def can_annotate(queryset: AnyQuerySet) -> bool:
    """Return True if each row has one primary key, and stays the same when columns are added."""
    query = queryset.query
    if query.combinator:
        return False
    names = value_names(queryset)
    is_grouped = isinstance(query.group_by, tuple) or (query.distinct and not query.distinct_fields)
    key = queryset.model._meta.pk
    return names is None or not is_grouped or not {"pk", key.name, key.attname}.isdisjoint(names)


def can_narrow(queryset: AnyQuerySet) -> bool:
    """Return True if a further filter, or another order, only picks among the same rows."""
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


@contextmanager
def setting_to(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Set a context variable for the length of a `with` block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def fetch_own_rows(queryset: AnyQuerySet) -> list[Any]:
    """Run a query of the source's own rows, and mark it so for the cache."""
    with setting_to(own_rows_of, queryset.model):
        rows = list(queryset)
        listener = read_listener.get()
        if listener and own_rows_of.get():
            # The listener has heard no query, so a cache of the site's may have answered. Reads
            # must be recorded before they happen, or a write in between would be missed.
            with suppress(EmptyResultSet):
                listener(queryset.all().query.get_compiler(queryset.db).as_sql()[0])
                rows = list(queryset.all())
    return rows


@contextmanager
def on_each_statement(listener: Callable[[str], None]) -> Iterator[None]:
    """Call `listener` with the SQL of each statement, on every database, before it runs."""

    def wrapper(execute: Any, sql: Any, *rest: Any) -> Any:
        listener(str(sql))
        return execute(sql, *rest)

    with ExitStack() as stack:
        for alias in connections:
            with suppress(Exception):  # An alias that is never used may lack its driver.
                private_api.add_execute_wrapper(connections[alias], wrapper)
                stack.callback(private_api.remove_execute_wrapper, connections[alias], wrapper)
        yield
