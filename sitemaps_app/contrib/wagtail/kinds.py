"""What the rest of the app needs to know of `PageSource`, and of Wagtail's own `Sitemap`."""

from __future__ import annotations

from collections.abc import Iterator
from inspect import getattr_static
from typing import Any

from wagtail.models import Locale, PageViewRestriction, Site

from ...rows.cutting import Rows
from ...sources.kinds import CheckResult, SourceKind
from .entries import DRAFT_FIELDS, PageEntries
from .models import Page

_FROM_THE_PAGES = (
    *("location", "entries", "alternate_urls"),
    *("i18n", "languages", "language", "translation_key"),
)


# What a draft, a lock and the like write to the row of a live page.
_EDITORS_ONLY = {*DRAFT_FIELDS, "latest_revision_created_at", "numchild", "live_revision"}


class PageKind(SourceKind):
    supplied = ("location", "alternate_urls")
    depends_on = (Locale, PageViewRestriction, Site)  # Wagtail caches what it reads of these.
    # Each draft writes it, and it dates only a page that has never been published.
    ignored_columns = ("latest_revision_created_at",)

    def is_unseen(self, update_fields: frozenset[str] | None) -> bool:
        return update_fields is not None and update_fields <= _EDITORS_ONLY

    def supplier(self, source: Any, items: Any) -> PageEntries:
        return PageEntries(source.origin, items.all())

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
