"""What `items()` gave, where a fresh query or a plain loop would not see what Django sees."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Model, QuerySet


def as_django_reads(items: Any, sitemap: Any) -> Any:
    if isinstance(items, QuerySet):
        return list(items) if _has_marked_rows(items) else items
    is_sliced = hasattr(items, "count") and hasattr(items, "__getitem__")
    if is_sliced and not isinstance(items, Sequence | Mapping) and not sitemap.i18n:
        # A search engine's results may give only their first few in a loop.
        return [item for page in Paginator(items, sitemap.limit) for item in page]
    return items


def _has_marked_rows(queryset: QuerySet[Any]) -> bool:
    """Whether items() ran the query and set attributes of its own on the rows."""
    query = queryset.query
    loaded = {field.attname for field in queryset.model._meta.concrete_fields}
    loaded.update(query.annotations, query.extra, ["_state", "_prefetched_objects_cache"])
    rows = queryset._result_cache or ()
    return any(isinstance(row, Model) and vars(row).keys() - loaded for row in rows)
