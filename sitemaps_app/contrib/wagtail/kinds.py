"""What the rest of the app needs to know of `PageSource`, and of Wagtail's own `Sitemap`."""

from __future__ import annotations

from collections.abc import Iterator
from inspect import getattr_static
from typing import Any

from django.db.models import Model
from wagtail.models import Locale, PageViewRestriction, Site

from ...rows.cutting import Rows
from ...sources.kinds import CheckResult, SourceKind
from ..kinds import PagedKind
from . import editing
from .entries import PageEntries
from .models import Page

_FROM_THE_PAGES = (
    *("location", "entries", "alternate_urls"),
    *("i18n", "languages", "language", "translation_key"),
)


class _HearsEditors(SourceKind):
    depends_on: tuple[Any, ...] = (Locale, PageViewRestriction, Site)

    def connect(self) -> None:
        editing.connect()

    def hears(self, model: type[Model]) -> bool:
        return issubclass(model, Page)

    def is_unseen(self, update_fields: frozenset[str] | None) -> bool:
        return not editing.is_public(update_fields)


class WagtailSitemapKind(_HearsEditors, PagedKind):
    depends_on = (*_HearsEditors.depends_on, Page)  # So that invalidate(Page) finds it.


class PageKind(_HearsEditors):
    supplied = ("location", "alternate_urls")

    def supplier(self, source: Any, items: Any) -> PageEntries:
        return PageEntries(source.origin, items.all())

    def calls_unseen(self, source: Any) -> bool:
        return True

    def extensions(self, source: Any, rows: Rows) -> set[str]:
        return {"xhtml", *super().extensions(source, rows)}

    def check(self, registration: Any) -> Iterator[CheckResult]:
        if registration.model is not Page:
            hint = "Narrow items() instead, as in super().items().type(BlogPage)."
            yield "E210", "The model of a PageSource is always Page.", hint
        for name in _FROM_THE_PAGES:
            if getattr_static(registration.source_class, name):
                text = f"{name} does not apply to a PageSource, as the pages give their own URLs."
                yield "E210", text, "Override get_sitemap_urls() on the page type instead."
