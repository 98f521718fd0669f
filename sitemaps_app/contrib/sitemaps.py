"""Run a django.contrib.sitemaps class as a source: by its items, or by its own pages."""

from __future__ import annotations

import inspect
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

from django.conf import settings
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.contrib.sites.requests import RequestSite
from django.contrib.sites.shortcuts import get_current_site
from django.core.exceptions import ObjectDoesNotExist
from django.core.paginator import Paginator
from django.db import Error as DatabaseError
from django.db.models import DateField, F, Model, QuerySet
from django.http import HttpRequest

from ..anonymous import request_for
from ..building.languages import LanguageDomains
from ..conf import Origin
from ..formats import limits
from ..formats.entries import Entry
from ..formats.values import X_DEFAULT, one_line, several
from ..rows.batch import BATCH_SIZE, Batch
from ..rows.ranges import KeyRange
from ..rows.readers import PositionReader
from ..sources.base import Source

logger = logging.getLogger("sitemaps_app")

# As django-hosts gives it. With no dot or port, as in "//about/", it is a path with a stray slash.
_OWN_HOST = r"//(?:localhost|[^/?#]+[.:][^/?#]+)/"
_HAS_OWN_HOST = re.compile(_OWN_HOST)
_DOUBLED = re.compile(rf"(https?:)//[^/?#]*?((?:https?://|{_OWN_HOST}).*)", re.DOTALL)
_AFTER_NONE = re.compile(r"https?://[^/]*None")

_MISSING = object()

# The keywords of register() that become attributes of the source around a Sitemap.
SOURCE_KEYWORDS = (
    "only_on",
    "depends_on",
    "watch",
    "timeout",
    "limit",
    "feed_title",
    "feed_limit",
    "advertise_feed",
)

# Page n is section n. It has more keys than a file has entries, since nothing binds get_urls() to a
# limit: a page that gives too many is split like any other section that overflows.
KEYS_PER_PAGE = 32 * limits.MAX_ENTRIES


class SitemapSource(Source):
    """Wrap a `Sitemap`, giving each build an instance of its own."""

    declared: Any  # What was registered.
    make: Callable[[HttpRequest], Any]  # Returns a new instance of it.
    page_size: int | None = None  # The `limit` keyword, for a sitemap that makes its own pages.

    @cached_property
    def sitemap(self) -> Any:
        return self.new_sitemap()

    def new_sitemap(self) -> Any:
        sitemap = self.make(request_for(self.origin))
        if self.page_size is not None:
            sitemap.limit = self.page_size
        return sitemap

    @property
    def has_own_latest(self) -> bool:
        bases = (Sitemap, GenericSitemap, object)
        return all(overrides(self.sitemap, "get_latest_lastmod", base=base) for base in bases)

    @cached_property
    def own_latest(self) -> list[Any] | None:
        """Return a list with what an overridden get_latest_lastmod() gives, or None."""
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
    """List the `items()` of a `Sitemap` that leaves its paging to Django."""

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
            if sitemap.date_field is None:
                return None
            if sitemap.date_field in dates:
                return F(sitemap.date_field)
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
        if not self.i18n:
            return None
        if overrides(self.sitemap, "get_languages_for_item"):
            return self.sitemap.get_languages_for_item
        return self.sitemap._languages()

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
    """List what `get_urls()` gives, for a `Sitemap` that makes its own pages."""

    @cached_property
    def _domains(self) -> LanguageDomains:
        return LanguageDomains(self)

    @cached_property
    def _is_translated(self) -> bool:
        return bool(getattr(self.sitemap, "i18n", False))

    def items(self) -> Any:
        site = site_for(self.sitemap.request)

        read_ahead: dict[int, list[Any]] = {}

        def read(sitemap: Any, number: int) -> list[Any]:
            return list(sitemap.get_urls(page=number, site=site, protocol=sitemap.request.scheme))

        def count_pages() -> int:
            sitemap = self.sitemap
            if hasattr(sitemap, "site") and sitemap.site is None:
                sitemap.site = site  # django-cms would count its pages before it is told the site.
            count = _count_pages(sitemap)
            if count is None:
                # Only Django's index needs a paginator. It may lack what get_urls() sets up.
                sitemap = self.new_sitemap()
                read_ahead[1] = read(sitemap, 1)
                count = _count_pages(sitemap)
            return 1 if count is None else count

        def read_page(number: int) -> list[Any]:
            if number in read_ahead:
                return read_ahead.pop(number)
            return read(self.new_sitemap(), number)  # As in Django's view, one instance a page.

        return PageReader(count_pages, read_page)

    def entries(self, url: Any) -> Iterator[Entry]:
        item = template_value(url, "item") if self._is_translated else None
        # With i18n, Django pairs each item with a language.
        if isinstance(item, tuple) and item and not self._domains.is_here(item[-1]):
            return
        entry = entry_from(url)
        links = {
            code: self._on_language_domain(at, code)
            for code, at in (entry.alternate_urls or {}).items()
        }
        yield replace(entry, images=self._images_of(url), alternate_urls=links or None)

    def _images_of(self, url: Any) -> Iterator[Any]:
        """Yield the entry's images lazily, so that an exception costs only them."""
        images, method = template_value(url, "images"), getattr(self.sitemap, "images", None)
        if images is None and callable(method):
            item = template_value(url, "item")
            if item is not None:
                has_language = self._is_translated and isinstance(item, tuple)
                images = method(item[0] if has_language else item)
        yield from image_urls(images)

    def _on_language_domain(self, url: Any, code: Any) -> Any:
        here = f"{self.origin.url}/"
        if not (self._is_translated and code and url and url.startswith(here)):
            return url
        origin = self._domains.of(settings.LANGUAGE_CODE if code == X_DEFAULT else code)
        return f"{origin.url}/{url.removeprefix(here)}"


class PageReader(PositionReader):
    """Read the dicts that a `Sitemap`'s `get_urls()` gives, a page at a time.

    Every page counts as full, so that a plan neither joins two pages nor has to read one.
    """

    def __init__(self, count_pages: Callable[[], int], read: Callable[[int], Any]) -> None:
        self._count_pages = count_pages

        @lru_cache(maxsize=1)
        def page(number: int) -> Sequence[Any]:
            urls = list(read(number))
            if len(urls) > KEYS_PER_PAGE:
                raise ValueError(f"get_urls() gave over {KEYS_PER_PAGE:,} URLs. Split it in pages.")
            return urls

        self._page = page

    @cached_property
    def count(self) -> int:
        return self._count_pages() * KEYS_PER_PAGE

    def has(self, key_range: KeyRange) -> bool:
        if not super().has(key_range):
            return False
        try:
            return next(self.batches(key_range, 1), None) is not None
        except DatabaseError:
            raise
        except Exception:  # Raised here, one bad page would hold up the source's other pages.
            return True

    def batches(self, key_range: KeyRange, size: int | None = None) -> Iterator[Batch]:
        size = size or BATCH_SIZE
        key, high, _ = self._clip(key_range)
        while key <= high:
            index, offset = divmod(key - 1, KEYS_PER_PAGE)
            urls = self._page(index + 1)[offset : offset + min(size, high - key + 1)]
            if urls:
                yield Batch(range(key, key + len(urls)), list(map(_row_name, urls)), urls, {})
            key += len(urls) or KEYS_PER_PAGE - offset


def is_a_sitemap(value: Any) -> bool:
    """Return True for a class or an instance with get_urls(), which is all Django's view needs."""
    kind = value if isinstance(value, type) else type(value)
    return hasattr(kind, "get_urls") and not issubclass(kind, Source)


def site_for(request: HttpRequest) -> Any:
    """Return the site that Django's view would pass, with the request's host as its domain."""
    with suppress(ObjectDoesNotExist):
        site = copy(get_current_site(request))  # Django keeps the row for the whole process.
        site.domain = request.get_host()
        return site
    return RequestSite(request)


def overrides(sitemap: Any, *names: str, base: type = Sitemap) -> bool:
    """Return True if a class or an instance has its own version of any of these attributes."""
    return any(
        inspect.getattr_static(sitemap, name, None) is not inspect.getattr_static(base, name, None)
        for name in names
    )


def as_django_reads(items: Any, sitemap: Any) -> Any:
    """Return what `items()` gave, as a list where a new query or a loop would see other rows."""
    if isinstance(items, QuerySet):
        return list(items) if _has_marked_rows(items) else items
    is_sliced = hasattr(items, "count") and hasattr(items, "__getitem__")
    if is_sliced and not isinstance(items, Sequence | Mapping) and not sitemap.i18n:
        # A search engine's results may give only their first few in a loop.
        return [item for page in Paginator(items, sitemap.limit) for item in page]
    return items


def _has_marked_rows(queryset: QuerySet[Any]) -> bool:
    """Return True if items() ran the query and set attributes of its own on the rows."""
    query = queryset.query
    loaded = {field.attname for field in queryset.model._meta.concrete_fields}
    loaded.update(query.annotations, query.extra, ["_state", "_prefetched_objects_cache"])
    rows = queryset._result_cache or ()
    return any(isinstance(row, Model) and vars(row).keys() - loaded for row in rows)


def joined(root: str, location: str) -> str:
    """Return the URL for what `location` gave. `root` is the class's protocol and domain.

    Django puts those before every location, even one that has its own. Here such a location is
    kept.
    """
    if _HAS_OWN_HOST.match(location):
        return f"{root.partition('//')[0]}{location}"
    # Anything else is a whole URL, or a mistake that cleaning reports.
    is_relative = location[:1] in "/?#" or (root.endswith("/") and "://" not in location)
    return root + location if is_relative else location


def repair_url(url: object) -> str | None:
    """Remove the protocol and domain that Django put before a location which had its own."""
    text = str(url)
    if url is None or _AFTER_NONE.fullmatch(text):
        return None
    doubled = _DOUBLED.fullmatch(text)
    if doubled:
        scheme, own = doubled.groups()
        return scheme + own if own.startswith("//") else own
    return text


def entry_from(url: Any) -> Entry:
    """Make an `Entry` from a dict of Django's `get_urls()` or Wagtail's `get_sitemap_urls()`."""
    location = template_value(url, "location", _MISSING)
    if location is _MISSING:
        raise ValueError("it gave an entry with no 'location'")
    links = {
        template_value(link, "lang_code"): repair_url(template_value(link, "location"))
        for link in several(template_value(url, "alternates") or None)
    }
    # An empty text is no date, where None would ask for the source's.
    lastmod: Any = template_value(url, "lastmod") or ""
    return Entry(
        repair_url(location),
        lastmod=lastmod,
        changefreq=template_value(url, "changefreq") or None,
        priority=template_value(url, "priority"),
        alternate_urls=links or None,
    )


def image_urls(images: Any) -> Iterator[Any]:
    """Yield each image's URL or file. For a template, an image was often a dict with a caption."""
    for image in several(images):
        if isinstance(image, Mapping):
            yield next((image[key] for key in ("loc", "location", "url") if key in image), image)
        else:
            yield image


def template_value(holder: Any, name: str, default: Any = None) -> Any:
    """Return what Django's template would read as `holder.name`."""
    if isinstance(holder, Mapping):
        value = holder.get(name, default)
    else:
        value = getattr(holder, name, default)
    if callable(value):
        with suppress(TypeError):  # A method that wants an item stays, and is a bad value.
            return value()
    return value


def _row_name(url: Any) -> Any:
    if not isinstance(url, Mapping):
        return url
    item = url.get("item")
    return item.pk if isinstance(item, Model) else url.get("location")


def most_languages(sitemap: Any) -> int:
    """Return the most entries that one item is expected to give."""
    if not sitemap.i18n:
        return 1
    varies = overrides(sitemap, "get_languages_for_item")
    return max(len(sitemap._languages()), len(settings.LANGUAGES) if varies else 1)


def _count_pages(sitemap: Any) -> int | None:
    """Return the number of pages, or None if the class has no paginator that fits its items."""
    with suppress(AttributeError, TypeError):
        return int(sitemap.paginator.num_pages)
    return None
