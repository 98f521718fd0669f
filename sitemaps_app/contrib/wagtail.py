"""List a Wagtail site's pages. No other module imports Wagtail."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from inspect import getattr_static
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.db import Error as DatabaseError
from django.db.models import F, Q, QuerySet, TextField
from django.db.models.functions import Cast, Coalesce, Left
from django.db.models.lookups import In
from django.http import HttpRequest
from wagtail.models import Locale, PageViewRestriction, Site, get_page_models

from ..anonymous import request_for
from ..conf import Origin
from ..formats.entries import Entry
from ..rows.batch import ENTRY, Batch
from ..rows.orm import ignored_model, own_rows_of, setting_to
from ..rows.readers import RowReader
from ..sources.base import ModelSource
from ..sources.discovery import signature
from ..sources.kinds import KINDS, CheckResult, SourceKind
from .sitemaps import entry_from, repair_url

Page: Any = Site._meta.get_field("root_page").related_model  # A site may have swapped it.

_PROBE = "Sitemaps_probe-1"
_are_slugs = re.compile(r"(?:[\w-]++/)++").fullmatch

_URL_METHODS = (
    "get_sitemap_urls",
    "get_full_url",
    "get_url_parts",
    "_get_relevant_site_root_paths",
    "_get_site_root_paths",
)
# Not loaded, so that a draft or a lock, which writes them, makes no file stale.
DRAFT_FIELDS = (
    "draft_title",
    "has_unpublished_changes",
    "latest_revision",
    "locked",
    "locked_at",
    "locked_by",
)
_URL_COLUMNS = {"page_path": F("url_path"), "page_type": F("content_type")}
_COLUMNS = {
    **_URL_COLUMNS,
    "page_locale": F("locale"),
    "page_group": Cast("translation_key", TextField()),  # Quicker than a UUID.
}

# The entries of a page that makes its own, or the exception that it raised.
OwnEntries = list[Entry] | Exception

_SET_BY_PAGES = (
    "location",
    "entries",
    "alternate_urls",
    "i18n",
    "languages",
    "language",
    "translation_key",
)

# What a draft, a lock and the like write to the row of a live page.
_EDITOR_FIELDS = {*DRAFT_FIELDS, "latest_revision_created_at", "numchild", "live_revision"}


class PageSource(ModelSource[Any]):
    """List the live, public pages of the origin's Wagtail site, in every locale."""

    model = Page
    title: Any = "title"
    lastmod: Any = Coalesce("last_published_at", "latest_revision_created_at")

    def items(self) -> QuerySet[Any]:
        # These load the roots and the restricted pages. A change to one of those that bears on
        # other pages writes the rows of those too.
        with setting_to(ignored_model, Page):
            pages: Any = Page.objects.live().public().defer_streamfields().specific()
            site = Site.find_for_request(request_for(self.origin))
            site = site or Site.objects.filter(is_default_site=True).first()
            roots = [site.root_page] if site else []
            if site and getattr(settings, "WAGTAIL_I18N_ENABLED", False):
                roots += site.root_page.get_translations()
            Site.get_site_root_paths()  # Wagtail caches these, for each page's URL.
        pages = pages.exclude(private_aliases())
        trees = [pages.descendant_of_q(root, inclusive=True) for root in roots]
        found: QuerySet[Any] = pages.filter(Q(*trees, _connector=Q.OR)) if roots else pages.none()
        return found


class PageKind(SourceKind):
    """Build a `PageSource`, whose pages give their own URLs and hreflang links."""

    provided = ("location", "alternate_urls")
    depends_on = (Locale, PageViewRestriction, Site)  # Wagtail caches what it reads of these.
    # Each draft writes it, and it dates only a page that has never been published.
    ignored_columns = ("latest_revision_created_at",)

    def is_draft_save(self, update_fields: frozenset[str] | None) -> bool:
        return update_fields is not None and update_fields <= _EDITOR_FIELDS

    def attribute_provider(self, source: Any, items: Any) -> PageEntries:
        return PageEntries(source.origin, items.all())

    def extensions(self, source: Any, rows: RowReader) -> set[str]:
        return {"xhtml", *super().extensions(source, rows)}

    def check(self, registration: Any) -> Iterator[CheckResult]:
        if registration.model is not Page:
            hint = "Narrow items() instead, as in super().items().type(BlogPage)."
            yield "E210", "The model of a PageSource is always Page.", hint
        for name in _SET_BY_PAGES:
            if getattr_static(registration.source_class, name):
                text = f"{name} does not apply to a PageSource, as the pages give their own URLs."
                yield "E210", text, "Override get_sitemap_urls() on the page type instead."


class PageEntries:
    """Give a batch of pages their URLs, and link their translations."""

    def __init__(self, origin: Origin, listed: Any) -> None:
        self._origin, self._listed, self._request = origin, listed, request_for(origin)
        self._is_translated = getattr(settings, "WAGTAIL_I18N_ENABLED", False)
        self.expressions = dict(_COLUMNS if self._is_translated else _URL_COLUMNS)
        self.is_unpredictable = any(_has_own(m, "get_sitemap_urls") for m in get_page_models())
        self._own_model = cache(_model_with_own_urls)

    def provide(self, batch: Batch, raised: Callable[[int, Exception], None]) -> Batch:
        urls, own = self._read(batch.pks, batch.columns["page_path"], batch.columns["page_type"])
        links = self._links(batch, urls)
        if own:
            return _with_own_entries(batch, urls, links, own, raised)
        batch.columns["location"] = urls
        if any(links):
            batch.columns["alternate_urls"] = links
        return batch

    @cached_property
    def _urls(self) -> PageUrls:
        return PageUrls(self._request, self._origin)

    @cached_property
    def _locales(self) -> dict[int, Any]:
        return dict(Locale.all_objects.using(self._listed.db).in_bulk())

    def _read(
        self, pks: Sequence[int], paths: Sequence[str], types: Sequence[int]
    ) -> tuple[list[Any], dict[int, OwnEntries]]:
        """Return each page's first URL, and by key the entries that pages make themselves."""
        # `_urls` asks about a made-up page, which a site's own methods may not be able to answer.
        are_all_own = all(map(self._own_model, set(types)))
        urls: list[Any] = [None] * len(paths) if are_all_own else self._urls.of(paths)
        own: dict[int, OwnEntries] = {}
        for kind in set(types):
            model = self._own_model(kind)
            if model:
                wanted = [pk for pk, other in zip(pks, types, strict=True) if other == kind]
                own.update(self._ask_each(model, wanted))
        if own:
            urls = [
                _first_url(own[pk]) if pk in own else url for pk, url in zip(pks, urls, strict=True)
            ]
        return urls, own

    def _ask_each(self, model: Any, pks: list[int]) -> Iterator[tuple[int, OwnEntries]]:
        pages = model.objects.using(self._listed.db).filter(pk__in=pks)
        with setting_to(own_rows_of, model):
            pages = list(pages.defer_streamfields().defer(*DRAFT_FIELDS))
        for page in pages:
            page.locale = self._locales.get(page.locale_id) or page.locale
            yield page.pk, self._ask(page)

    def _ask(self, page: Any) -> OwnEntries:
        try:
            if not _has_own(type(page), "get_sitemap_urls"):  # So its date is the source's.
                return [
                    Entry(on_origin(repair_url(page.get_full_url(self._request)), self._origin))
                ]
            return [
                self._on_origin(entry_from(url)) for url in page.get_sitemap_urls(self._request)
            ]
        except DatabaseError:
            raise
        except Exception as error:
            return error

    def _on_origin(self, entry: Entry) -> Entry:
        links = {
            code: on_origin(url, self._origin) for code, url in (entry.alternate_urls or {}).items()
        }
        return replace(
            entry, location=on_origin(entry.location, self._origin), alternate_urls=links or None
        )

    def _links(self, batch: Batch, urls: list[Any]) -> list[dict[str, str] | None]:
        """Return each page's hreflang links, to the translations that the source lists."""
        if not self._is_translated or len(self._locales) < 2:
            return [None] * len(batch)
        keys = Page.objects.filter(pk__in=batch.pks).values("translation_key")
        others = self._listed.filter(translation_key__in=keys).exclude(pk__in=batch.pks)
        rows = list(
            zip(batch.columns["page_group"], batch.columns["page_locale"], urls, strict=True)
        )
        found = list(others.prefetch_related(None).values_list("pk", *_COLUMNS.values()))
        if found:
            pks, paths, types, locales, groups = zip(*found, strict=True)
            rows += zip(groups, locales, self._read(pks, paths, types)[0], strict=True)
        links: dict[str, dict[str, str]] = defaultdict(dict)
        for group, locale, url in sorted(rows, key=lambda row: row[1]):
            if url:
                links[group][self._locales[locale].language_code] = url
        each_pages = [links[group] for group in batch.columns["page_group"]]
        return [each if len(each) > 1 else None for each in each_pages]


def _first_url(entries: OwnEntries) -> Any:
    return entries[0].location if entries and isinstance(entries, list) else None


def _with_own_entries(
    batch: Batch,
    urls: list[Any],
    links: list[dict[str, str] | None],
    own: dict[int, OwnEntries],
    raised: Callable[[int, Exception], None],
) -> Batch:
    """Return a batch in which a page that makes its own entries has a row for each."""
    rows: list[tuple[int, Any, Entry | None, Any]] = []
    for position, pk in enumerate(batch.pks):
        entries = own.get(pk)
        if entries is None:
            rows.append((position, urls[position], None, links[position]))
        elif isinstance(entries, Exception):
            raised(position, entries)
        else:
            for number, entry in enumerate(entries):
                # The page's translations are those of its first URL.
                translations = links[position] if number == 0 else None
                rows.append((position, entry.location, entry, entry.alternate_urls or translations))
    expanded = batch.take([row[0] for row in rows])
    for index, name in enumerate(("location", ENTRY, "alternate_urls"), 1):
        expanded.columns[name] = [row[index] for row in rows]
    return expanded


class PageUrls:
    """Compute the URLs of pages from their `url_path` alone, as Wagtail does.

    Wagtail is asked about one made-up page below each site's root, and the rest follow that
    pattern.
    """

    def __init__(self, request: HttpRequest, origin: Origin) -> None:
        self._request, self._origin = request, origin
        self._patterns: list[tuple[str, str | None, int | None]] = []
        for root in sorted({each.root_path for each in Site.get_site_root_paths()}, reverse=True):
            start, probe, end = (self._ask(f"{root}{_PROBE}/") or "").rpartition(_PROBE)
            follows = probe and end in ("", "/")  # WAGTAIL_APPEND_SLASH decides.
            self._patterns.append((root, start if follows else None, None if end else -1))

    def of(self, url_paths: Iterable[str]) -> list[str | None]:
        return list(map(self._url, url_paths))

    def _url(self, url_path: str) -> str | None:
        for root, start, end in self._patterns:  # A root goes before those above it.
            if url_path.startswith(root):
                slugs = url_path[len(root) :]
                if start and _are_slugs(slugs):
                    return start + (slugs if slugs.isascii() else quote(slugs))[:end]
                break
        return self._ask(url_path)

    def _ask(self, url_path: str) -> str | None:
        return on_origin(Page(pk=1, url_path=url_path).get_full_url(self._request), self._origin)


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


def sitemap_arguments(sitemap_class: Any, request: HttpRequest) -> dict[str, Any]:
    """Return the arguments that Wagtail's view gives its `Sitemap`, if the class takes them."""
    offers = {"request": request, "alternates": getattr(settings, "WAGTAIL_I18N_ENABLED", False)}
    parameters = signature(sitemap_class).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        # They are passed on to Wagtail's own class, which in older releases takes no `alternates`.
        bases = reversed(sitemap_class.__mro__)
        wagtails = next(base for base in bases if hasattr(base, "get_wagtail_site"))
        parameters = signature(wagtails).parameters
    return {name: value for name, value in offers.items() if name in parameters}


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


def on_origin(url: Any, origin: Origin) -> str | None:
    """Move a URL to the origin if its Wagtail `Site` still has the default host name or port."""
    text = None if url is None else str(url)
    for root in ("http://localhost", f"http://{origin.host}"):
        if text and text.startswith(f"{root}/"):
            return origin.url + text.removeprefix(root)
    return text


def _model_with_own_urls(content_type: int) -> Any:
    model = ContentType.objects.get_for_id(content_type).model_class() or Page
    return model if any(_has_own(model, name) for name in _URL_METHODS) else None


def _has_own(model: Any, name: str) -> bool:
    """Return True if a method was written outside Wagtail, even if patched onto `Page`."""
    module = getattr(getattr(model, name), "__globals__", {}).get("__name__", "")
    return not module.startswith("wagtail.models")


KINDS[PageSource] = PageKind()
