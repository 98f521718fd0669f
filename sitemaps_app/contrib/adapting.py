"""Turn a `Sitemap` into a registration, from what can be learnt of it at start-up."""

from __future__ import annotations

from typing import Any

from django.contrib.sitemaps import GenericSitemap
from django.db.models import Manager, Model, QuerySet

from ..conf.origins import trial_origin
from ..hosts.strangers import request_for
from ..protocol import limits
from ..protocol.entries.languages import clean_language, code_of
from ..sources.probing import probe
from ..sources.registry import Registration
from .checks import KEYWORDS
from .instances import is_a_sitemap, make_sitemap, overrides
from .kinds import ItemKind, PagedKind
from .sources import ItemSource, PagedSource, SitemapSource, most_languages

# The private ones too: a class that replaces them makes entries in a way of its own.
_PAGING = ("get_urls", "_urls", "paginator", "_items", "_location", "_get")


def default_name(declared: Any) -> str:
    kind = declared if isinstance(declared, type) else type(declared)
    if type(declared) is GenericSitemap:
        return str(declared.queryset.model.__name__)
    # Wagtail's is called just that.
    return kind.__module__.partition(".")[0] if kind.__name__ == "Sitemap" else kind.__name__


def adapt(
    declared: Any, name: str, model: type[Model] | None, keywords: dict[str, Any]
) -> Registration:
    # One that needs a query to be made is judged by its class.
    sitemap = probe(lambda: make_sitemap(declared, request_for(trial_origin())), declared)
    limit = keywords["limit"] if "limit" in keywords else probe(lambda: sitemap.limit)
    if model is None and keywords.get("watch", True):
        items = probe(lambda: sitemap.items())
        model = items.model if isinstance(items, QuerySet | Manager) else None

    is_paged = (
        not is_a_sitemap(sitemap)
        or overrides(sitemap, *_PAGING)
        or type(limit) is not int
        # Our sections keep an item's languages together, which Django's pages need not.
        or limit < probe(lambda: most_languages(sitemap), 1)
        or probe(lambda: _has_odd_language(sitemap), False)
    )
    base: type[SitemapSource] = PagedSource if is_paged else ItemSource
    own = sitemap if hasattr(sitemap, "__qualname__") else type(sitemap)
    body = {
        **{key: value for key, value in keywords.items() if key in KEYWORDS},
        "declared": staticmethod(declared),
        "page_size": keywords.get("limit") if is_paged else None,
        "limit": limits.MAX_ENTRIES if is_paged else min(limit, limits.MAX_ENTRIES),
        "__module__": own.__module__,
    }
    source_class = type(own.__name__, (base,), body)
    label = f"{own.__module__}.{own.__qualname__}"
    kind = PagedKind() if is_paged else ItemKind()
    sender = own if isinstance(own, type) else None
    return Registration(name, source_class, model, label, tuple(keywords), kind, sender)


def _has_odd_language(sitemap: Any) -> bool:
    """Django activates any word, such as "sr@latin"; our own listing takes only codes."""
    languages = list(sitemap._languages()) if sitemap.i18n else []
    try:
        for language in languages:
            clean_language(code_of(language))
    except ValueError:
        return True
    return False
