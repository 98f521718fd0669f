"""Decide which of the URLs in SITEMAPS_EXTRA the index lists."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ..conf import INDEX, Origin, root_at, served_formats, setting, valid_origins
from ..formats.urls import clean_url
from ..formats.values import several
from ..formats.writers import GZIP, XML
from ..sources.registry import sources_on


def extra_urls(origin: Origin) -> list[str]:
    """Return the URLs in SITEMAPS_EXTRA that the index lists."""
    return list(dict.fromkeys(url for _, url, reason in _check_extra_urls(origin) if not reason))


def why_left_out(origin: Origin) -> dict[str, str]:
    """Return the reason for each value in SITEMAPS_EXTRA that the index leaves out."""
    return {str(given): reason for given, _, reason in _check_extra_urls(origin) if reason}


def _check_extra_urls(origin: Origin) -> Iterator[tuple[Any, str, str | None]]:
    """Yield each value in SITEMAPS_EXTRA, its URL, and any reason that the index cannot list it."""
    values = list(several(setting("SITEMAPS_EXTRA")))
    own = _own_index_urls(origin) if values else {}
    for given in values:
        try:
            url = clean_url(given, origin.url)
        except ValueError as error:
            yield given, "", str(error)
        else:
            yield given, url, own.get(url.partition("://")[2].partition("?")[0])


def _own_index_urls(origin: Origin) -> dict[str, str]:
    """Map the host and path of the app's own indexes to the reason that no index may list them."""
    folder = root_at(origin).index_url.removeprefix(origin.url).removesuffix(INDEX)
    stems = {
        f"{each.host}{folder}sitemap": "it is the app's own index, and no index may list an index"
        for each in (origin, *valid_origins())
    } | {
        f"{origin.host}{folder}sitemap-{quote(each.name)}": "its sections are listed already"
        for each in sources_on(origin)
    }
    suffixes = [XML.suffix, GZIP.suffix] if "gz" in served_formats() else [XML.suffix]
    return {stem + suffix: why for stem, why in stems.items() for suffix in suffixes}
