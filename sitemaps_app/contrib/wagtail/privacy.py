"""Keep the aliases of private pages out of the sitemaps."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Left
from django.db.models.lookups import In
from wagtail.models import PageViewRestriction

from .models import Page


def private_aliases() -> Q:
    """Match the aliases of restricted pages, and the pages below those aliases.

    Wagtail asks for a login or password there, but its `public()` does not leave them out.
    """
    paths: dict[int, list[str]] = defaultdict(list)  # By length, for one condition per level.
    seen: set[int] = set()
    originals = set(PageViewRestriction.objects.values_list("page", flat=True))
    while originals:  # An alias may have aliases of its own.
        seen |= originals
        aliases = dict(Page.objects.filter(alias_of__in=originals).values_list("pk", "path"))
        for path in aliases.values():
            paths[len(path)].append(path)
        originals = aliases.keys() - seen
    return Q(*(In(Left("path", length), some) for length, some in paths.items()), _connector=Q.OR)


def hide_private_aliases(sitemap: Any) -> None:
    """Narrow the pages that an instance of Wagtail's `Sitemap` lists and links to."""

    def narrowed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            pages = method(*args, **kwargs)
            is_pages = isinstance(pages, QuerySet) and issubclass(pages.model, Page)
            can_filter = is_pages and not (pages.query.is_sliced or pages.query.combinator)
            return pages.exclude(private_aliases()) if can_filter else pages

        return call

    for name in ("items", "get_translations"):
        if hasattr(sitemap, name):
            setattr(sitemap, name, narrowed(getattr(sitemap, name)))
