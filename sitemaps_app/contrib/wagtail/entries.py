"""Give a batch of pages their URLs, and link their translations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.db import Error as DatabaseError
from django.db.models import F, TextField
from django.db.models.functions import Cast
from wagtail.models import Locale, get_page_models

from ...conf.origins import Origin
from ...hosts.strangers import request_for
from ...protocol.entries.values import Entry
from ...rows.batch import ENTRY, Batch
from ...rows.statements import own_rows_of, setting_to
from ..locations import mended
from ..url_info import entry_from
from .models import Page
from .urls import PageUrls, on_origin

_URL_METHODS = (
    *("get_sitemap_urls", "get_full_url", "get_url_parts"),
    *("_get_relevant_site_root_paths", "_get_site_root_paths"),
)
# Not loaded, so that a draft or a lock, which writes them, makes no file stale.
DRAFT_FIELDS = (
    *("draft_title", "has_unpublished_changes", "latest_revision"),
    *("locked", "locked_at", "locked_by"),
)
_URL_COLUMNS = {"page_path": F("url_path"), "page_type": F("content_type")}
_COLUMNS = {
    **_URL_COLUMNS,
    "page_locale": F("locale"),
    "page_group": Cast("translation_key", TextField()),  # Quicker than a UUID.
}

# For a page that makes its own entries: those, or what it raised.
Own = list[Entry] | Exception


class PageEntries:
    def __init__(self, origin: Origin, listed: Any) -> None:
        self._origin, self._listed, self._request = origin, listed, request_for(origin)
        self._is_translated = getattr(settings, "WAGTAIL_I18N_ENABLED", False)
        self.expressions = dict(_COLUMNS if self._is_translated else _URL_COLUMNS)
        self.is_unpredictable = any(_has_own(m, "get_sitemap_urls") for m in get_page_models())
        self._own_model = cache(_model_with_own_urls)

    def supply(self, batch: Batch, raised: Callable[[int, Exception], None]) -> Batch:
        urls, own = self._read(batch.pks, batch.columns["page_path"], batch.columns["page_type"])
        links = self._links(batch, urls)
        if not own:
            batch.columns["location"] = urls
            if any(links):
                batch.columns["alternate_urls"] = links
            return batch

        rows: list[tuple[int, Any, Entry | None, Any]] = []
        for at, pk in enumerate(batch.pks):
            if (entries := own.get(pk)) is None:
                rows.append((at, urls[at], None, links[at]))
            elif isinstance(entries, Exception):
                raised(at, entries)
            else:  # The page's translations are those of its first URL.
                rows += [
                    (at, entry.location, entry, entry.alternate_urls or (None if n else links[at]))
                    for n, entry in enumerate(entries)
                ]
        expanded = batch.take([row[0] for row in rows])
        for place, name in enumerate(("location", ENTRY, "alternate_urls"), 1):
            expanded.columns[name] = [row[place] for row in rows]
        return expanded

    @cached_property
    def _urls(self) -> PageUrls:
        return PageUrls(self._request, self._origin)

    @cached_property
    def _locales(self) -> dict[int, Any]:
        return dict(Locale.all_objects.using(self._listed.db).in_bulk())

    def _read(
        self, pks: Sequence[int], paths: Sequence[str], types: Sequence[int]
    ) -> tuple[list[Any], dict[int, Own]]:
        """Each page's first URL, and by key what those give that make their own."""
        # `_urls` asks about a made-up page, which a site's own methods may not be able to answer.
        are_all_own = all(map(self._own_model, set(types)))
        urls: list[Any] = [None] * len(paths) if are_all_own else self._urls.of(paths)
        own: dict[int, Own] = {}
        for kind in set(types):
            if model := self._own_model(kind):
                wanted = [pk for pk, other in zip(pks, types, strict=True) if other == kind]
                pages = model.objects.using(self._listed.db).filter(pk__in=wanted)
                with setting_to(own_rows_of, model):
                    pages = list(pages.defer_streamfields().defer(*DRAFT_FIELDS))
                for page in pages:
                    page.locale = self._locales.get(page.locale_id) or page.locale
                    own[page.pk] = self._ask(page)
        for at, pk in enumerate(pks if own else ()):
            if (entries := own.get(pk)) is not None:
                urls[at] = entries[0].location if entries and isinstance(entries, list) else None
        return urls, own

    def _ask(self, page: Any) -> Own:
        try:
            if not _has_own(type(page), "get_sitemap_urls"):  # So its date is the source's.
                return [Entry(on_origin(mended(page.get_full_url(self._request)), self._origin))]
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
        """Only what the source lists is linked to."""
        if not self._is_translated or len(self._locales) < 2:
            return [None] * len(batch)
        keys = Page.objects.filter(pk__in=batch.pks).values("translation_key")
        others = self._listed.filter(translation_key__in=keys).exclude(pk__in=batch.pks)
        rows = list(
            zip(batch.columns["page_group"], batch.columns["page_locale"], urls, strict=True)
        )
        if found := list(others.prefetch_related(None).values_list("pk", *_COLUMNS.values())):
            pks, paths, types, locales, groups = zip(*found, strict=True)
            rows += zip(groups, locales, self._read(pks, paths, types)[0], strict=True)
        links: dict[str, dict[str, str]] = defaultdict(dict)
        for group, locale, url in sorted(rows, key=lambda row: row[1]):
            if url:
                links[group][self._locales[locale].language_code] = url
        return [each if len(each := links[g]) > 1 else None for g in batch.columns["page_group"]]


def _model_with_own_urls(content_type: int) -> Any:
    model = ContentType.objects.get_for_id(content_type).model_class() or Page
    return model if any(_has_own(model, name) for name in _URL_METHODS) else None


def _has_own(model: Any, name: str) -> bool:
    """By where it was written, as a site may have patched `Page` itself."""
    module = getattr(getattr(model, name), "__globals__", {}).get("__name__", "")
    return not module.startswith("wagtail.models")
