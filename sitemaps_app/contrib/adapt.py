"""Register a django.contrib.sitemaps class or mapping, choosing how it is built."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from django.conf import settings
from django.contrib.sitemaps import GenericSitemap
from django.db.models import Manager, Model, QuerySet

from ..anonymous import request_for
from ..conf import Origin, trial_origin
from ..formats import limits
from ..formats.values import X_DEFAULT, clean_language, code_of
from ..rows.batch import FAILED
from ..rows.readers import RowReader
from ..sources.discovery import probe
from ..sources.kinds import CheckResult, SourceKind
from ..sources.registry import Registration
from .checks import check_keywords, check_sitemap
from .instances import make_for_build, make_sitemap
from .sitemaps import (
    KEYS_PER_PAGE,
    SOURCE_KEYWORDS,
    ItemSource,
    PagedSource,
    SitemapSource,
    is_a_sitemap,
    joined,
    most_languages,
    overrides,
)

# A class that overrides any of these, even a private one, makes its entries in its own way.
_PAGING_METHODS = ("get_urls", "_urls", "paginator", "_items", "_location", "_get")


def adapt(
    declared: Any, name: str, model: type[Model] | None, keywords: dict[str, Any]
) -> Registration:
    """Return the registration for a `Sitemap`, from what can be learnt of it at start-up."""
    # If making an instance takes a query, inspect the class instead.
    sitemap = probe(lambda: make_sitemap(declared, keywords, request_for(trial_origin())), declared)
    limit = keywords["limit"] if "limit" in keywords else probe(lambda: sitemap.limit)
    if model is None and keywords.get("watch", True):
        model = _model_of_items(sitemap)

    base: type[SitemapSource]
    kind: SourceKind
    if _keeps_own_pages(sitemap, limit):
        base, kind = PagedSource, PagedKind()
        page_size, limit = keywords.get("limit"), limits.MAX_ENTRIES
    else:
        base, kind = ItemSource, ItemKind()
        page_size, limit = None, min(limit, limits.MAX_ENTRIES)
    own = sitemap if hasattr(sitemap, "__qualname__") else type(sitemap)
    body = {
        **{key: value for key, value in keywords.items() if key in SOURCE_KEYWORDS},
        "declared": staticmethod(declared),
        "make": staticmethod(partial(make_for_build, declared, keywords)),
        "page_size": page_size,
        "limit": limit,
        "__module__": own.__module__,
    }
    source_class = type(own.__name__, (base,), body)
    label = f"{own.__module__}.{own.__qualname__}"
    sender = own if isinstance(own, type) else None
    return Registration(name, source_class, model, label, tuple(keywords), kind, sender)


def _model_of_items(sitemap: Any) -> type[Model] | None:
    items = probe(lambda: sitemap.items())
    return items.model if isinstance(items, QuerySet | Manager) else None


def _keeps_own_pages(sitemap: Any, limit: Any) -> bool:
    """Return True if the entries must come from its `get_urls()`, and not from its `items()`."""
    if not is_a_sitemap(sitemap) or overrides(sitemap, *_PAGING_METHODS):
        return True
    # Our sections keep an item's languages together, which Django's pages need not.
    if type(limit) is not int or limit < probe(lambda: most_languages(sitemap), 1):
        return True
    return bool(probe(lambda: _has_odd_language(sitemap), False))


def default_name(declared: Any) -> str:
    """Return the source name for a `Sitemap` that was registered without one."""
    kind = declared if isinstance(declared, type) else type(declared)
    if type(declared) is GenericSitemap:
        return str(declared.queryset.model.__name__)
    # Wagtail's class is called just "Sitemap", so use the package's name.
    return kind.__module__.partition(".")[0] if kind.__name__ == "Sitemap" else kind.__name__


class MappingKind(SourceKind):
    """Stand for a mapping whose keys are read when the index is built."""

    has_attributes = False

    def check(self, registration: Any) -> Iterator[CheckResult]:
        return check_keywords(registration)


class SitemapKind(SourceKind):
    """Define what the two kinds of source that wrap a `Sitemap` have in common."""

    has_attributes = False

    def latest_date(self, source: SitemapSource) -> list[Any] | None:
        return source.own_latest

    def check(self, registration: Any) -> Iterator[CheckResult]:
        return check_sitemap(registration)


class ItemKind(SitemapKind):
    """Build a `Sitemap` from its `items()`, like any other source."""

    translates_all = False
    max_lastmod_calls = limits.MAX_ENTRIES  # Django reads every row for that date.

    def language_order(self, source: ItemSource) -> Sequence[str]:
        return list(source.sitemap._languages())

    def finish_locations(
        self, source: ItemSource, values: Sequence[Any], origin: Origin
    ) -> Sequence[Any]:
        """Put the class's protocol and domain in front of each location, as Django does."""
        root = source.root_of(origin)
        if root == origin.url and set(map(type, values)) == {str}:
            lines = "\n" + "\n".join(values)
            if lines.count("\n") == lines.count("\n/") and "\n//" not in lines:
                return values  # Plain paths are cleaned a batch at a time.
        return [v if v is None or v is FAILED else joined(root, str(v)) for v in values]

    def finish_links(self, source: ItemSource, all_links: list[dict[str, str]]) -> None:
        sitemap, code = source.sitemap, settings.LANGUAGE_CODE
        if not sitemap.alternates:
            for links in all_links:
                links.clear()
        elif sitemap.x_default:
            for links in all_links:
                defaults = (url for own, url in links.items() if own.lower() == code.lower())
                default_url = next(defaults, None)
                if default_url:
                    links[X_DEFAULT] = default_url.replace(f"/{code}/", "/", 1)

    def extensions(self, source: ItemSource, rows: RowReader) -> set[str]:
        has_links = source.sitemap.i18n and source.sitemap.alternates
        return ({"xhtml"} if has_links else set()) | ({"image"} if source.images else set())


class PagedKind(SitemapKind):
    """Build a `Sitemap` from the pages that its `get_urls()` gives."""

    section_size = KEYS_PER_PAGE

    def extensions(self, source: SitemapSource, rows: RowReader) -> set[str]:
        return {"xhtml", "image"}


def _has_odd_language(sitemap: Any) -> bool:
    """Return True if a language is no valid code. Django activates any, such as "sr@latin"."""
    languages = list(sitemap._languages()) if sitemap.i18n else []
    try:
        for language in languages:
            clean_language(code_of(language))
    except ValueError:
        return True
    return False
