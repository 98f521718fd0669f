"""The two sources that stand for a `Sitemap`: by its items, or by its own pages."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from django.conf import settings
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.db import Error as DatabaseError
from django.db.models import DateField, F, QuerySet

from ..conf.origins import Origin
from ..hosts.strangers import request_for
from ..listing.homes import Homes
from ..protocol.entries.languages import X_DEFAULT
from ..protocol.entries.text import one_line
from ..protocol.entries.values import Entry
from ..sources.base import Source
from .instances import is_wagtails, make_sitemap, overrides, site_for
from .items import as_django_reads
from .pages import PagedRows
from .url_info import entry_from, image_urls, part_of

logger = logging.getLogger("sitemaps_app")


class SitemapSource(Source):
    declared: Any  # What was registered.
    page_size: int | None = None  # The `limit` keyword, for a sitemap that makes its own pages.

    @cached_property
    def sitemap(self) -> Any:
        return self.new_sitemap()

    def new_sitemap(self) -> Any:
        sitemap = make_sitemap(self.declared, request_for(self.origin))
        if self.page_size is not None:
            sitemap.limit = self.page_size
        if is_wagtails(sitemap):
            from .wagtail.privacy import hide_private_aliases

            hide_private_aliases(sitemap)
        return sitemap

    @property
    def has_own_latest(self) -> bool:
        bases = (object, Sitemap, GenericSitemap)
        return all(overrides(self.sitemap, "get_latest_lastmod", base=base) for base in bases)

    @cached_property
    def own_latest(self) -> list[Any] | None:
        """What its own get_latest_lastmod() gives, in a list; None if it has none."""
        sitemap, name = self.sitemap, "get_latest_lastmod"
        if not self.has_own_latest:
            return None
        try:
            return [sitemap.get_latest_lastmod()]
        except DatabaseError:
            raise
        except Exception as error:  # A date is not worth the source's place in the index.
            logger.warning("%s.%s() failed: %s", type(sitemap).__qualname__, name, one_line(error))
            return []


class ItemSource(SitemapSource):
    """For a class that leaves the paging to Django, and so to us."""

    def items(self) -> Any:
        return self._items

    @cached_property
    def _items(self) -> Any:
        return as_django_reads(self.sitemap.items(), self.sitemap)

    @cached_property
    def location(self) -> Any:
        value = self.sitemap.location
        return value if callable(value) else lambda item: value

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
    def images(self) -> Any:
        method = getattr(self.sitemap, "images", None)
        return (lambda item: list(image_urls(method(item)))) if callable(method) else None

    @cached_property
    def i18n(self) -> bool:  # type: ignore[override]
        return bool(self.sitemap.i18n)

    @cached_property
    def languages(self) -> Any:
        if overrides(self.sitemap, "get_languages_for_item"):
            return self.sitemap.get_languages_for_item if self.i18n else None
        return self.sitemap._languages() if self.i18n else None

    @cached_property
    def root_of(self) -> Callable[[Origin], str]:
        @cache
        def root_of(origin: Origin) -> str:
            sitemap, (scheme, _, host) = self.sitemap, origin.url.partition("://")
            if overrides(sitemap, "get_domain"):
                host = sitemap.get_domain(site_for(request_for(origin)))
            return f"{sitemap.get_protocol(scheme)}://{host}"

        return root_of


class PagedSource(SitemapSource):
    """For a class that makes its own pages."""

    @cached_property
    def _homes(self) -> Homes:
        return Homes(self)

    @cached_property
    def _is_translated(self) -> bool:
        return bool(getattr(self.sitemap, "i18n", False))

    def items(self) -> Any:
        site = site_for(self.sitemap.request)

        def read(sitemap: Any, number: int) -> list[Any]:
            return list(sitemap.get_urls(page=number, site=site, protocol=sitemap.request.scheme))

        def count_pages() -> int:
            sitemap = self.sitemap
            if hasattr(sitemap, "site") and sitemap.site is None:
                sitemap.site = site  # django-cms would count its pages before it is told the site.
            if (count := _count_pages(sitemap)) is None:
                # Only Django's index needs a paginator. It may lack what get_urls() sets up.
                read(sitemap := self.new_sitemap(), 1)
                count = _count_pages(sitemap)
            return 1 if count is None else count

        # As in Django's view, an instance makes one page.
        return PagedRows(count_pages, lambda number: read(self.new_sitemap(), number))

    def entries(self, url: Any) -> Iterator[Entry]:
        item = part_of(url, "item") if self._is_translated else None
        # With i18n, Django pairs each item with a language.
        if isinstance(item, tuple) and item and not self._homes.is_here(item[-1]):
            return
        entry = entry_from(url)
        links = {code: self._at_home(at, code) for code, at in (entry.alternate_urls or {}).items()}
        yield replace(entry, images=self._images_of(url), alternate_urls=links or None)

    def _images_of(self, url: Any) -> Iterator[Any]:
        """Yield the entry's images lazily, so that an exception costs only them."""
        images, method = part_of(url, "images"), getattr(self.sitemap, "images", None)
        if images is None and callable(method) and (item := part_of(url, "item")) is not None:
            images = method(item[0] if self._is_translated and isinstance(item, tuple) else item)
        yield from image_urls(images)

    def _at_home(self, url: Any, code: Any) -> Any:
        here = f"{self.origin.url}/"
        if not (self._is_translated and code and url and url.startswith(here)):
            return url
        home = self._homes.of(settings.LANGUAGE_CODE if code == X_DEFAULT else code)
        return f"{home.url}/{url.removeprefix(here)}"


def most_languages(sitemap: Any) -> int:
    """The most entries that one item is expected to give."""
    if not sitemap.i18n:
        return 1
    varies = overrides(sitemap, "get_languages_for_item")
    return max(len(sitemap._languages()), len(settings.LANGUAGES) if varies else 1)


def _count_pages(sitemap: Any) -> int | None:
    """None if the class has no paginator that fits its items."""
    with suppress(AttributeError, TypeError):
        return int(sitemap.paginator.num_pages)
    return None
