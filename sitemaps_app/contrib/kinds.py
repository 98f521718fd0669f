"""What the rest of the app needs to know of the two sources that stand for a `Sitemap`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ..rows.blocks import Span
from ..rows.cutting import Rows
from ..sources.kinds import CheckResult, SourceKind
from .checks import check_sitemap
from .pages import KEYS_PER_PAGE
from .sources import ItemSource, SitemapSource


class SitemapKind(SourceKind):
    has_attributes = False

    def index_dates(self, source: SitemapSource, rows: Rows, span: Span) -> Iterable[Any] | None:
        return source.index_dates(rows, span)

    def check(self, registration: Any) -> Iterator[CheckResult]:
        return check_sitemap(registration)


class ItemKind(SitemapKind):
    def entries_per_item(self, source: ItemSource) -> int | None:
        return source.languages_here()

    def extensions(self, source: ItemSource, rows: Rows) -> set[str]:
        return {"xhtml"} if source.sitemap.i18n and source.sitemap.alternates else set()


class PagedKind(SitemapKind):
    block_size = KEYS_PER_PAGE

    def extensions(self, source: SitemapSource, rows: Rows) -> set[str]:
        return {"xhtml"}
