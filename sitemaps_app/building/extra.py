"""The files made elsewhere that the index lists: SITEMAPS_EXTRA."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ..conf.origins import Origin, valid_origins
from ..conf.roots import INDEX, root_at
from ..conf.settings import setting
from ..protocol.entries.text import several
from ..protocol.entries.urls import clean_url
from ..protocol.writers.formats import GZIP, XML
from ..sources.registry import sources_on


def extra_urls(origin: Origin) -> list[str]:
    return list(dict.fromkeys(url for _, url, reason in _judged(origin) if not reason))


def why_left_out(origin: Origin) -> dict[str, str]:
    return {str(given): reason for given, _, reason in _judged(origin) if reason}


def _judged(origin: Origin) -> Iterator[tuple[Any, str, str | None]]:
    """Each value, its URL, and why the index may not list it."""
    values = list(several(setting("SITEMAPS_EXTRA")))
    own = _own_files(origin) if values else {}
    for given in values:
        try:
            url = clean_url(given, origin.url)
        except ValueError as error:
            yield given, "", str(error)
        else:
            yield given, url, own.get(url.partition("://")[2].partition("?")[0])


def _own_files(origin: Origin) -> dict[str, str]:
    """The app's files that are indexes or may become one, by host and path."""
    folder = root_at(origin).index_url.removeprefix(origin.url).removesuffix(INDEX)
    stems = {
        f"{each.host}{folder}sitemap": "it is the app's own index, and no index may list an index"
        for each in (origin, *valid_origins())
    } | {
        f"{origin.host}{folder}sitemap-{quote(each.name)}": "its sections are listed already"
        for each in sources_on(origin)
    }
    return {stem + form.suffix: why for stem, why in stems.items() for form in (XML, GZIP)}
