"""What the rest of the app needs to know of the two sources that stand for a `Sitemap`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from django.conf import settings

from ..conf.origins import Origin
from ..protocol import limits
from ..protocol.entries.languages import X_DEFAULT
from ..rows.batch import FAILED
from ..rows.cutting import Rows
from ..sources.kinds import CheckResult, SourceKind
from .checks import check_sitemap
from .locations import joined
from .pages import KEYS_PER_PAGE
from .sources import ItemSource, SitemapSource


class SitemapKind(SourceKind):
    has_attributes = False

    def latest_date(self, source: SitemapSource) -> list[Any] | None:
        return source.own_latest

    def check(self, registration: Any) -> Iterator[CheckResult]:
        return check_sitemap(registration)


class ItemKind(SitemapKind):
    translates_all = False
    rows_dated_by_calling = limits.MAX_ENTRIES  # Django reads every row for that date.

    def language_order(self, source: ItemSource) -> Sequence[str]:
        return list(source.sitemap._languages())

    def finish_locations(
        self, source: ItemSource, values: Sequence[Any], origin: Origin
    ) -> Sequence[Any]:
        """Django puts the class's protocol and domain in front."""
        root = source.root_of(origin)
        if root == origin.url and set(map(type, values)) == {str}:
            lines = "\n" + "\n".join(values)
            if lines.count("\n") == lines.count("\n/") and "\n//" not in lines:
                return values  # Plain paths are cleaned a batch at a time.
        return [v if v is None or v is FAILED else joined(root, str(v)) for v in values]

    def finish_links(self, source: ItemSource, all_links: list[dict[str, str]]) -> None:
        sitemap, code = source.sitemap, settings.LANGUAGE_CODE
        for links in all_links if sitemap.x_default or not sitemap.alternates else ():
            if not sitemap.alternates:
                links.clear()
            elif home := next(
                (url for own, url in links.items() if own.lower() == code.lower()), ""
            ):
                links[X_DEFAULT] = home.replace(f"/{code}/", "/", 1)

    def extensions(self, source: ItemSource, rows: Rows) -> set[str]:
        has_links = source.sitemap.i18n and source.sitemap.alternates
        return ({"xhtml"} if has_links else set()) | ({"image"} if source.images else set())


class PagedKind(SitemapKind):
    block_size = KEYS_PER_PAGE

    def extensions(self, source: SitemapSource, rows: Rows) -> set[str]:
        return {"xhtml", "image"}
