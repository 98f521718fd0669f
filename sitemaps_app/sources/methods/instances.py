"""Whether a model instance would hold just what its columns do."""

from __future__ import annotations

import inspect
from typing import Any

from django.db import router
from django.db.models import Model, Prefetch, QuerySet
from django.db.models.query import ModelIterable
from django.db.models.signals import post_init, pre_init

from ...rows.querysets import can_annotate
from .formulas import NotPlain

_MODEL_HOOKS = ("__new__", "__init__", "from_db", "__getattribute__", "__setattr__")
_QUERYSET_HOOKS = ("_fetch_all", "__iter__", "__getitem__", "iterator")


def require_plain_rows(queryset: Any) -> None:
    if not isinstance(queryset, QuerySet):
        raise NotPlain("items() gives no queryset")
    model, name = queryset.model, queryset.model._meta.label
    if queryset._iterable_class is not ModelIterable or not can_annotate(queryset):
        raise NotPlain(f"the queryset is combined, or gives other things than {name} instances")
    for kind, base, hooks in (
        (type(queryset), QuerySet, _QUERYSET_HOOKS),
        (model, Model, _MODEL_HOOKS),
    ):
        for hook in hooks:
            if inspect.getattr_static(kind, hook) is not inspect.getattr_static(base, hook):
                raise NotPlain(f"{kind.__name__} has a {hook}() of its own")
    if pre_init.has_listeners(model) or post_init.has_listeners(model):
        raise NotPlain(f"{name} has a pre_init or post_init receiver")


def require_plain_relation(field: Any) -> None:
    """A join must find the very row that the descriptor would fetch."""
    related = field.related_model._base_manager.all()
    models = field.model, field.related_model
    if not all(m._meta.managed for m in models) or len(set(map(router.db_for_write, models))) > 1:
        raise NotPlain(f"{field.name} joins an unmanaged table, or one in another database")
    if not field.db_constraint or related.query.where or names_set_by(related):
        raise NotPlain(f"{field.name} has no database constraint, or a base manager that does more")
    require_plain_rows(related)


def names_set_by(queryset: Any) -> set[str]:
    """The attributes that a queryset itself puts on its instances, or on their related rows."""
    prefetches = (each for each in queryset._prefetch_related_lookups if isinstance(each, Prefetch))
    return {
        *queryset.query.annotation_select,
        *queryset.query.extra_select,
        *(field.name for field in queryset._known_related_objects),
        *(prefetch.prefetch_to for prefetch in prefetches),
    }
