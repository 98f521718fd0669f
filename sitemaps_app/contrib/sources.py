"""The two sources that stand for a `Sitemap`: by its items, or by its own pages."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

from django.conf import settings
from django.contrib.sitemaps import GenericSitemap
from django.db import Error as DatabaseError
from django.db.models import DateField, F, QuerySet
from django.utils import translation

from ..conf.origins import Origin
from ..hosts.strangers import request_for
from ..listing.homes import Homes
from ..protocol import limits
from ..protocol.entries.languages import X_DEFAULT, clean_hreflang
from ..protocol.entries.text import one_line
from ..protocol.entries.values import Entry
from ..rows.blocks import Span
from ..rows.cutting import Rows
from ..sources.base import Source
from .instances import make_sitemap, overrides, site_for
from .pages import PagedRows

logger = logging.getLogger("sitemaps_app")


class SitemapSource(Source):
    declared: Any  # What was registered.
    page_size: int | None = None  # The `limit` keyword, for a sitemap that makes its own pages.

    @cached_property
    def sitemap(self) -> Any:
        sitemap = make_sitemap(self.declared, request_for(self.origin))
        if self.page_size is not None:
            sitemap.limit = self.page_size
        return sitemap

    @cached_property
    def _homes(self) -> Homes:
        return Homes(self)

    @cached_property
    def _has_own_latest(self) -> bool:
        name = "get_latest_lastmod"
        return overrides(self.sitemap, name) and overrides(self.sitemap, name, base=GenericSitemap)

    @cached_property
    def _latest(self) -> Any:
        try:
            return self.sitemap.get_latest_lastmod()
        except DatabaseError:
            raise
        except Exception as error:  # A date is not worth the source's place in the index.
            name = type(self.sitemap).__qualname__
            logger.warning("%s.get_latest_lastmod() failed: %s", name, one_line(error))
            return None

    def index_dates(self, rows: Rows, span: Span) -> Iterable[Any] | None:
        return [self._latest] if self._has_own_latest else None


class ItemSource(SitemapSource):
    """For a class that leaves the paging to Django, and so to us."""

    _is_small: bool | None = None

    def items(self) -> Any:
        return self._items

    @cached_property
    def _items(self) -> Any:
        sitemap = self.sitemap
        if sitemap.i18n and not self._is_sparse and not self.languages_here():
            return []  # Each of its languages lives at another origin.
        return sitemap.items()

    @cached_property
    def _is_sparse(self) -> bool:
        varies = self.sitemap.i18n and overrides(self.sitemap, "get_languages_for_item")
        return bool(varies and self._homes.are_several)

    @cached_property
    def location(self) -> Any:
        locate = self._reader("location")
        return lambda item: self._absolute(locate(item), self.origin)

    @cached_property
    def lastmod(self) -> Any:
        sitemap = self.sitemap
        is_generic = not overrides(sitemap, "lastmod", base=GenericSitemap)
        if is_generic and isinstance(self._items, QuerySet):
            # As a column, it dates the index from one aggregate.
            fields = self._items.model._meta.concrete_fields
            dates = [field.name for field in fields if isinstance(field, DateField)]
            if sitemap.date_field is None or sitemap.date_field in dates:
                return sitemap.date_field and F(sitemap.date_field)
        return getattr(sitemap, "lastmod", None)

    @cached_property
    def changefreq(self) -> Any:
        return getattr(self.sitemap, "changefreq", None)

    @cached_property
    def priority(self) -> Any:
        return getattr(self.sitemap, "priority", None)

    @cached_property
    def entries(self) -> Any:
        return self._in_each_language if self.sitemap.i18n else None

    def languages_here(self) -> int | None:
        """The most entries that an item gives on this origin; None if it may give none."""
        if not (self.sitemap.i18n and self._homes.are_several):
            return most_languages(self.sitemap)
        return None if self._is_sparse else sum(map(self._homes.is_here, self.sitemap._languages()))

    def index_dates(self, rows: Rows, span: Span) -> Iterable[Any] | None:
        if self._has_own_latest or not callable(self.lastmod):
            return super().index_dates(rows, span)
        # Django reads every row for this date. We do so up to one file's worth.
        if self._is_small is None:
            self._is_small = rows.key_from(rows.space.low, skip=limits.MAX_ENTRIES) is None
        batches = rows.batches(span) if self._is_small else ()
        return (self._date_of(item) for batch in batches for item in batch.items)

    def _date_of(self, item: Any) -> Any:
        try:
            return self.lastmod(item)
        except DatabaseError:
            raise
        except Exception:  # The section that holds the row reports it.
            return None

    def _in_each_language(self, item: Any) -> Iterator[Entry]:
        sitemap, locate = self.sitemap, self._reader("location")
        urls = {}
        for code in sitemap.get_languages_for_item(item):
            with translation.override(code):
                urls[code] = self._absolute(locate(item), self._homes.of(code))
        links = dict(urls) if sitemap.alternates else {}
        if links and sitemap.x_default and (home := urls.get(settings.LANGUAGE_CODE)):
            links[X_DEFAULT] = home.replace(f"/{settings.LANGUAGE_CODE}/", "/", 1)
        # A URL that is the same in several languages is listed once.
        first_codes: dict[Any, str] = {}
        for code, url in urls.items():
            if self._homes.is_here(code):
                first_codes.setdefault(url, code)
        for url, code in first_codes.items():
            yield Entry(url, alternate_urls=links if links and _can_be_linked(code) else None)

    def _reader(self, name: str) -> Any:
        value = getattr(self.sitemap, name)
        return value if callable(value) else lambda item: value

    @cached_property
    def _root_of(self) -> Callable[[Origin], str]:
        @cache
        def root_of(origin: Origin) -> str:
            sitemap, (scheme, _, host) = self.sitemap, origin.url.partition("://")
            if overrides(sitemap, "get_domain"):
                host = sitemap.get_domain(site_for(request_for(origin)))
            return f"{sitemap.get_protocol(scheme)}://{host}"

        return root_of

    def _absolute(self, location: Any, origin: Origin) -> str | None:
        if location is None:
            return None
        path, root = str(location), self._root_of(origin)
        if path[:1] == "/" and path[:2] != "//" and root == self.origin.url:
            return path  # The builder checks plain paths a batch at a time.
        # Anything else is a whole URL, or a slip that the builder reports.
        is_relative = path[:1] in "/?" or (root.endswith("://") and "://" not in path)
        return root + path if is_relative else path


class PagedSource(SitemapSource):
    """For a class that makes its own pages."""

    def items(self) -> Any:
        sitemap = self.sitemap
        site = site_for(sitemap.request)
        if hasattr(sitemap, "site") and sitemap.site is None:
            sitemap.site = site  # django-cms would count its pages before it is told the site.
        return PagedRows(
            lambda: sitemap.paginator.num_pages,
            lambda number: sitemap.get_urls(
                page=number, site=site, protocol=sitemap.request.scheme
            ),
        )

    def entries(self, url: Any) -> Iterator[Entry]:
        item = _part(url, "item") if self.sitemap.i18n else None
        # With i18n, Django pairs each item with a language.
        if isinstance(item, tuple) and item and not self._homes.is_here(item[-1]):
            return
        links = {
            (code := _part(link, "lang_code")): self._at_home(_part(link, "location"), code)
            for link in _part(url, "alternates") or ()
        }
        yield Entry(
            _part(url, "location"),
            lastmod=_part(url, "lastmod"),
            changefreq=_part(url, "changefreq"),
            priority=_part(url, "priority"),
            alternate_urls=links or None,
        )

    def _at_home(self, url: Any, code: Any) -> Any:
        here = f"{self.origin.url}/"
        if not (self.sitemap.i18n and isinstance(url, str) and url.startswith(here)):
            return url
        home = self._homes.of(settings.LANGUAGE_CODE if code == X_DEFAULT else code)
        return f"{home.url}/{url.removeprefix(here)}"


def most_languages(sitemap: Any) -> int:
    """The most entries that one item is expected to give."""
    if not sitemap.i18n:
        return 1
    varies = overrides(sitemap, "get_languages_for_item")
    return max(len(sitemap._languages()), len(settings.LANGUAGES) if varies else 1)


def _part(holder: Any, name: str) -> Any:
    """What Django's template would read as `holder.name`."""
    if isinstance(holder, Mapping):
        value = holder[name] if name == "location" else holder.get(name)
    else:
        value = holder.location if name == "location" else getattr(holder, name, None)
    return value() if callable(value) else value


def _can_be_linked(code: str) -> bool:
    try:
        return bool(clean_hreflang(code))
    except ValueError:  # Its siblings report the link that they cannot have.
        return False
