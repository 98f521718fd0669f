"""Fetch related rows as the model's own attributes would give them.

A join reads past managers. `item.photos.all()` does not: it goes through the photos' default
manager, or through a `Prefetch` in the queryset that gave the item.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

from django.db.models import Case, F, Model, Prefetch, Q, When, prefetch_related_objects
from django.db.models.constants import LOOKUP_SEP

from .batch import MOST_VALUES, limit_values
from .orm import among, as_key, key_names, path_fields

if TYPE_CHECKING:
    from .orm import AnyQuerySet


def only_visible(queryset: AnyQuerySet, expression: Any) -> Any:
    """Make an expression such as Max("comments__at") ignore the rows that a manager hides."""
    if not hasattr(expression, "flatten"):
        return expression
    replacements = {}
    for part in expression.flatten():
        conditions = {
            f"{relation.path}__pk__in": relation.visible.values("pk")
            for relation in relation_steps(queryset, part)
            if relation.visible is not None and relation.visible.query.where
        }
        if conditions:
            replacements[part] = Case(When(**conditions, then=part))
    return deepcopy(expression).replace_expressions(replacements) if replacements else expression


def fetch_visible(queryset: AnyQuerySet, keys: Sequence[Any], expression: Any) -> list[list[Any]]:
    """Return each key's values along a path, with one query for each relation."""
    *leading, last = relation_steps(queryset, expression)
    rest = expression.name.removeprefix(last.path).removeprefix(LOOKUP_SEP)
    reached: list[list[Any]] = [[key] for key in keys]
    owners: Any = set(keys)
    for relation in [*leading, last]:
        rows, owner, own = _rows_of(relation, owners, queryset.db)
        if relation is last and rest:
            wanted = [own + rest]
        else:
            wanted = key_names(relation.field.related_model, own)
        by_owner = _fetch_by_owner(rows, owner, wanted, keys)
        reached = [[found for key in each for found in by_owner[str(key)]] for each in reached]
        owners = [rows.order_by().values(name) for name in wanted] if relation is not last else None
    return reached


def _fetch_by_owner(
    rows: AnyQuerySet, owner: list[str], wanted: list[str], keys: Sequence[Any]
) -> dict[str, list[Any]]:
    """Return the wanted columns by their owner's key, as text: a generic relation may hold it so.

    `keys` are those of the batch. If it has several rows, they may not have too many values.
    """
    values = {f"sitemaps_value{n}": F(name) for n, name in enumerate(wanted)}
    pairs: Any = rows.annotate(**values).values_list(*owner, *values)
    pairs = list(pairs[: MOST_VALUES + 1] if keys[0] != keys[-1] else pairs)
    limit_values(len(pairs), keys)
    by_owner, width = defaultdict(list), len(owner)
    for pair in pairs:
        by_owner[str(as_key(pair[:width]))].append(as_key(pair[width:]))
    return by_owner


def read_visible(items: Sequence[Model], expression: Any) -> list[list[Any]]:
    """Return each instance's values along a path, using any rows that are prefetched."""
    reached: list[list[Any]] = [[item] for item in items]
    for field in path_fields(type(items[0]), expression):
        step = _accessor(field)
        rows = [row for each in reached for row in each] if field.is_relation else []
        # Django 5.2 joins composite keys with OR, and SQLite refuses a thousand of those.
        size = 500 if len(key_names(field.model)) > 1 else max(len(rows), 1)
        for start in range(0, len(rows), size):
            prefetch_related_objects(rows[start : start + size], step)
        reached = [list(_values(each, step, is_many=_is_many(field))) for each in reached]
    return reached


class RelationStep(NamedTuple):
    """Describe one relation in a path such as "photos__file"."""

    field: Any
    path: str  # From the source's model.
    visible: AnyQuerySet | None  # None for a single row that nothing hides.


def relation_steps(queryset: AnyQuerySet, expression: object) -> list[RelationStep]:
    """Return the relations that a path follows, up to the last that can hide a row."""
    found: list[RelationStep] = []
    names: list[str] = []
    prefetches = _prefetches(queryset)
    for field in path_fields(queryset.model, expression):
        if field.related_model is None:
            break
        names.append(field.name)
        step = _accessor(field)
        visible = prefetches.get(step)
        if visible is None:
            visible = _shown_by_manager(field)
        found.append(RelationStep(field, LOOKUP_SEP.join(names), visible))
        below = f"{step}{LOOKUP_SEP}"
        prefetches = {
            path.removeprefix(below): rows
            for path, rows in prefetches.items()
            if path.startswith(below)
        } | (_prefetches(visible) if visible is not None else {})
    while found and found[-1].visible is None:
        found.pop()
    return found


def _shown_by_manager(field: Any) -> AnyQuerySet | None:
    """Return the rows that a relation's manager shows, or None for one row that nothing hides."""
    model: type[Model] = field.related_model
    if _is_many(field):
        return model._default_manager.all()
    rows = model._base_manager.all()
    return rows if rows.query.where else None


def _values(rows: Iterable[Model], step: str, *, is_many: bool) -> Iterator[Any]:
    for row in rows:
        if is_many:
            related = getattr(row, step).all()
            yield from related if related.ordered else sorted(related, key=lambda each: each.pk)
        elif (value := getattr(row, step, None)) is not None:
            yield value


def _rows_of(
    relation: RelationStep, owners: Any, database: str
) -> tuple[AnyQuerySet, list[str], str]:
    """Return a queryset, its columns with the owner's key, and the prefix of the related columns.

    `owners` is a set of keys, or a list with a subquery for each of the key's columns.
    """
    field, visible = relation.field, relation.visible
    if visible is None or not _is_many(field):
        names = key_names(field.model)
        rows = field.model._base_manager.using(database).filter(_owned(names, owners))
        if visible is not None:
            rows = rows.filter(**{f"{field.name}__pk__in": visible.values("pk")})
        return rows, names, f"{field.name}{LOOKUP_SEP}"

    rows = visible.using(database).prefetch_related(None)
    if hasattr(field, "object_id_field_name"):  # A GenericRelation.
        rows = rows.filter(**{field.content_type_field_name: field.get_content_type()})
        names, owners = [field.object_id_field_name], _flat(owners)
    else:
        names = key_names(field.model, f"{field.remote_field.name}{LOOKUP_SEP}")
    # F() shares a join that the queryset has already, as a filter on the link table needs.
    owner = {f"sitemaps_owner{n}": F(name) for n, name in enumerate(names)}
    rows = rows.annotate(**owner).filter(_owned(list(owner), owners))
    order = rows.query.order_by or (rows.model._meta.ordering if rows.ordered else ())
    return rows.order_by(*order, "pk"), list(owner), ""


def _owned(names: list[str], owners: Any) -> Q:
    if isinstance(owners, set):
        return among(names, owners)
    return Q(**{f"{name}__in": column for name, column in zip(names, owners, strict=True)})


def _flat(owners: Any) -> set[Any]:
    return owners if isinstance(owners, set) else {key for row in owners[0] for key in row.values()}


def _prefetches(queryset: AnyQuerySet) -> dict[str, AnyQuerySet]:
    return {
        lookup.prefetch_to: lookup.queryset
        for lookup in queryset._prefetch_related_lookups  # type: ignore[attr-defined]
        if isinstance(lookup, Prefetch) and lookup.queryset is not None
    }


def _accessor(field: Any) -> str:
    return str(field.get_accessor_name() if hasattr(field, "get_accessor_name") else field.name)


def _is_many(field: Any) -> bool:
    return bool(field.one_to_many or field.many_to_many)
