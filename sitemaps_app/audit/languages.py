"""Find `Sitemap` classes that list one language of pages that exist in several.

Inside i18n_patterns(), Django's view served one sitemap for each language. The app serves one in
all, so such a class needs `i18n`.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from django.conf import settings
from django.urls import translate_url

from ..conf.origins import origin_languages, site_locale
from ..contrib.sources import ItemSource
from ..sources.registry import Registration
from .entry_table import EntryTable
from .pages import page_faults
from .spelling import page_key
from .visitor import Visitor

URLS_TRIED, LANGUAGES_TRIED = 3, 3


def unlisted_translation(
    registration: Registration,
    urls: Iterable[str],
    visitor: Visitor,
    entries: EntryTable,
    *,
    render: bool,
) -> tuple[str, str] | None:
    """Return one of `urls` and a translation of it that may be indexed and is not listed."""
    origin = visitor.origin
    if not issubclass(registration.source_class, ItemSource) or origin in origin_languages():
        return None
    with suppress(Exception), site_locale(origin):  # The class may need its tenant.
        if registration.create(origin).i18n:
            return None
        for url in islice(filter(visitor.serves, urls), URLS_TRIED):
            for code, _ in settings.LANGUAGES[:LANGUAGES_TRIED]:
                other = translate_url(url, code)
                if not entries.lists(page_key(other)) and not (
                    render and any(page_faults(other, visitor.get(other), ()))
                ):
                    return url, other
    return None
