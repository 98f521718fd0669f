"""Find a `Sitemap` class that lists its pages in only one of their languages.

Inside i18n_patterns(), Django's view serves one sitemap for each language. This app serves one for
all, so a class whose view stood there needs `i18n`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from django.conf import settings
from django.urls import translate_url

from ..conf import origin_languages, site_locale
from ..contrib.sitemaps import PagedSource, SitemapSource, overrides
from ..sources.registry import Registration
from .client import PageClient, page_key
from .entry_table import EntryTable
from .kinds import Kind
from .pages import live_site_problems
from .report import Report, SourceStats

URLS_TRIED = 3
LANGUAGES_TRIED = 3


def check_translations(
    registration: Registration,
    stats: SourceStats,
    client: PageClient,
    entries: EntryTable,
    report: Report,
    *,
    render: bool,
) -> None:
    """Report one of the class's pages whose translation may be indexed, but is not listed."""
    origin = client.origin
    has_one_language = origin in origin_languages()
    if has_one_language or not issubclass(registration.source_class, SitemapSource):
        return
    with suppress(Exception), site_locale(origin):  # The class may need its tenant.
        suspicion = _why_languages_may_be_missing(registration.create(origin))
        if not suspicion:
            return
        for url, translated in _unlisted_translations(stats, client, entries):
            if not render or _is_indexable(translated, client):
                cause = f"{suspicion}, so {translated} is not listed"
                report.note(Kind.ONE_LANGUAGE, stats, cause, url=url)
                return


def _why_languages_may_be_missing(source: Any) -> str | None:
    sitemap = source.sitemap
    if not getattr(sitemap, "i18n", False):
        return "the class has no i18n"
    # `i18n` does nothing for a get_urls() that never calls Django's.
    has_chosen_languages = overrides(sitemap, "languages", "get_languages_for_item")
    if isinstance(source, PagedSource) and not has_chosen_languages:
        return "the class's own get_urls() does not give every language"
    return None


def _unlisted_translations(
    stats: SourceStats, client: PageClient, entries: EntryTable
) -> Iterator[tuple[str, str]]:
    """Yield a few of the source's URLs, each with an address in another language."""
    urls = (url for _, url in entries.urls(stats) if client.serves(url))
    for url in islice(urls, URLS_TRIED):
        for code, _ in settings.LANGUAGES[:LANGUAGES_TRIED]:
            translated = translate_url(url, code)
            if not entries.lists(page_key(translated)):
                yield url, translated


def _is_indexable(url: str, client: PageClient) -> bool:
    return not any(live_site_problems(url, client.get(url)))
