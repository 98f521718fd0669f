"""Check rendered pages for redirects, noindex and canonical links, and find unlisted pages."""

from __future__ import annotations

import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import lru_cache
from html.parser import HTMLParser
from http.client import responses
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from django.apps import apps
from django.db import connections, router, transaction
from django.db.models import Model

from ..conf import Origin, is_blocked
from ..formats.urls import clean_location, clean_url
from ..formats.values import one_line, quoted
from ..sources import registry
from .client import PageClient, PageResponse, page_key
from .entries import EntryTable
from .report import Finding, Kind, Progress, Report
from .robots import ServedRobotsTxt

# The path's first segment, after any language prefix, if more follows it.
_FOLDER = re.compile(r"[^/]*//[^/]*((?:/[a-z]{2}(?:-\w+)?)?/[^/?]+(?=/[^?]))?")
_SUSPECTS = ""
_IN_TURNS = """
    SELECT url, note FROM (
        SELECT *, row_number() OVER (PARTITION BY folder ORDER BY hash, url) AS turn FROM urls
    ) JOIN (SELECT folder, count(*) AS size FROM urls GROUP BY folder) USING (folder)
    WHERE :most < 0 OR turn <= :most
    ORDER BY turn, folder != '', size DESC, hash, url LIMIT :most
"""

_CRAWLERS = {"robots", "googlebot", "bingbot"}
# These take a value, and "max-image-preview: none" forbids nothing.
_WITH_VALUE = re.compile(r"(max-[\w-]+|unavailable_after)\s*:\s*[^\s,;]*")
_WORD = re.compile(r"([a-z][\w-]*)(\s*:)?")
_HEADER_LINK = re.compile(r'<([^>]*)>((?:[^<"]|"[^"]*")*)')
_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*("[^"]*"|[^;,]*)')
_REFRESH = re.compile(r"\s*[\d.]+[\s;,]+(?:url\s*=\s*)?['\"]?([^'\"\s;,][^'\"]*)", re.IGNORECASE)
_INERT_TAGS = ("template", "textarea", "title")

MAX_REDIRECTS = 10  # As Googlebot follows.
MAX_LINKS = 100  # For each origin.
ROWS_FROM_EACH_END = 3


def page_problems(
    url: str, response: PageResponse, crawlers: Iterable[str] = ()
) -> Iterator[tuple[Kind, str]]:
    """Yield each reason why a search engine would not index the page under this URL."""
    status = f"{response.status} {responses.get(response.status, '')}".strip()
    if response.error:
        yield Kind.PAGE_ERROR, response.error
    elif 300 <= response.status < 400 and "location" in response.headers:
        yield Kind.REDIRECT, f"{status} to {one_line(response.headers['location'])}"
    elif response.status != 200:
        yield Kind.BAD_STATUS, status
    else:
        page, base = _read(url, response)
        yield from _refreshes(url, base, response, page)
        yield from _directives(response, page, {*_CRAWLERS, *crawlers})
        yield from _canonicals(url, base, response, page)


def live_site_problems(
    url: str, response: PageResponse, crawlers: Iterable[str] = ()
) -> Iterator[tuple[Kind, str]]:
    """Yield those of the page's problems that it would have on the live site too.

    Every page on a host in SITEMAPS_BLOCK_CRAWLERS may say noindex, so there it proves nothing.
    """
    is_staging = is_blocked(urlsplit(url).netloc)
    for kind, cause in page_problems(url, response, crawlers):
        if not (is_staging and kind is Kind.NOINDEX):
            yield kind, cause


def redirect_target(url: str, response: PageResponse) -> str | None:
    """Return the web address in the response's Location header, if it has one."""
    try:
        return clean_url(urljoin(url, response.headers["location"]), url)
    except (KeyError, ValueError):
        return None


def _refreshes(
    url: str, base: str, response: PageResponse, page: _PageParser
) -> Iterator[tuple[Kind, str]]:
    for name, content in [("refresh", response.headers.get("refresh", "")), *page.metas]:
        match = _REFRESH.match(content) if name == "refresh" else None
        if match and not _is_same(target := _absolute(match[1], base), url):
            yield Kind.REDIRECT, f"a refresh leads to {one_line(target)}"


def _directives(
    response: PageResponse, page: _PageParser, crawlers: set[str], directive: str = "noindex"
) -> Iterator[tuple[Kind, str]]:
    """Yield each header or meta tag that gives one of these crawlers the directive."""
    if _forbids(header := response.headers.get("x-robots-tag", ""), crawlers, directive):
        yield Kind.NOINDEX, f"the X-Robots-Tag header says {quoted(header)}"
    for name, content in page.metas:
        if name in (*crawlers, "x-robots-tag") and _forbids(content, crawlers, directive):
            yield Kind.NOINDEX, f"the {name} meta tag says {quoted(content)}"


def _forbids(text: str, crawlers: set[str], directive: str) -> bool:
    """Parse a robots header or tag, in which "googlebot:" limits what follows to that crawler."""
    crawler = "robots"
    for word, colon in _WORD.findall(_WITH_VALUE.sub("", text.lower())):
        if colon:
            crawler = word
        elif word in (directive, "none") and crawler in crawlers:
            return True
    return False


def _canonicals(
    url: str, base: str, response: PageResponse, page: _PageParser
) -> Iterator[tuple[Kind, str]]:
    named = [("the canonical link", _absolute(href, base)) for href in page.canonicals]
    for target, parameters in _HEADER_LINK.findall(response.headers.get("link", "")):
        for name, value in _PARAMETER.findall(parameters):
            if name.lower() == "rel" and _is_canonical(value.strip("\"' ")):
                named.append(("the Link header", _absolute(target, url)))
    for where, target in dict.fromkeys(named):
        if not _is_same(target, url):
            yield Kind.OTHER_CANONICAL, f"{where} names {one_line(target)}"


def _links_in(url: str, response: PageResponse) -> list[str]:
    """Return the URLs that a crawler may follow from this page."""
    if response.status != 200:
        return []
    page, base = _read(url, response)
    if any(_directives(response, page, _CRAWLERS, "nofollow")):
        return []
    links = set()
    for reference in {href.partition("#")[0] for href in page.links}:
        with suppress(ValueError):  # Such as mailto:.
            links.add(clean_url(urljoin(base, reference), base))
    return sorted(links)


def _read(url: str, response: PageResponse) -> tuple[_PageParser, str]:
    """Return the parsed page, and the URL that its links are relative to."""
    page = _parse(response.text if _is_html(response) else "")
    return page, _absolute(page.bases[0], url) if page.bases else url


class _PageParser(HTMLParser):
    """Collect a page's meta tags, canonical links and links to other pages."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.metas: list[tuple[str, str]] = []
        self.canonicals: list[str] = []
        self.bases: list[str] = []
        self.links: list[str] = []  # Without rel="nofollow".
        self._inert_depth = 0
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: (value or "").strip() for name, value in reversed(attrs)}  # The first wins.
        self._inert_depth += tag in _INERT_TAGS
        if self._inert_depth:
            return
        if tag == "meta":
            name = values.get("name") or values.get("http-equiv", "")
            self.metas.append((name.lower(), values.get("content", "")))
        elif tag in ("a", "area") and "href" in values:
            if "nofollow" not in re.split(r"[\s,]", values.get("rel", "").lower()):
                self.links.append(values["href"])
        elif tag == "base" and "href" in values:
            self.bases.append(values["href"])
        elif tag == "link" and "href" in values and _is_canonical(values.get("rel", "")):
            self.canonicals.append(values["href"])

    def handle_endtag(self, tag: str) -> None:
        if tag in _INERT_TAGS and self._inert_depth:
            self._inert_depth -= 1

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        # Older Pythons raise on a stray "<![", which to a browser starts a comment.
        return self.parse_bogus_comment(i)


_parse = lru_cache(maxsize=1)(_PageParser)  # Several checks in a row read the same page.


def _is_html(response: PageResponse) -> bool:
    return "html" in response.headers.get("content-type", "html").lower()


def _is_canonical(rel: str) -> bool:
    return "canonical" in rel.lower().split()


def _absolute(reference: str, base: str) -> str:
    try:
        return clean_url(urljoin(base, reference.strip()), base)
    except ValueError:  # It is no URL, so it is shown as it stands.
        return reference


def _is_same(one: str, other: str) -> bool:
    def normalize(url: str) -> tuple[str, ...]:
        scheme, host, path, query, _ = urlsplit(url)
        return scheme, host, unquote(path, "latin-1") or "/", unquote(query, "latin-1")

    try:
        return normalize(one) == normalize(other)
    except ValueError:
        return False


class Sample:
    """Choose a few of very many URLs to render.

    The site's top folders take turns, so that one odd page is not missed among a thousand products.
    """

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE urls (url PRIMARY KEY, note, folder, hash) WITHOUT ROWID")

    def close(self) -> None:
        self._db.close()

    def add(self, url: str, note: str, *, is_suspect: bool = False) -> None:
        """Add a URL. Suspect ones form a folder of their own, which has the first turn."""
        row = url, note, _SUSPECTS if is_suspect else folder_of(url), zlib.crc32(url.encode())
        self._db.execute("INSERT OR IGNORE INTO urls VALUES (?, ?, ?, ?)", row)

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM urls").fetchone()[0])

    def take(self, count: int | None) -> Iterator[tuple[str, str]]:
        """Yield each URL with its note, in the same order on each run."""
        return self._db.execute(_IN_TURNS, {"most": -1 if count is None else count})


def folder_of(url: str) -> str:
    found = _FOLDER.match(url)
    return (found and found[1]) or "/"


class UnlistedPages:
    """Find indexable pages that are in no source, on an origin whose sources were all read."""

    def __init__(
        self,
        client: PageClient,
        robots: ServedRobotsTxt,
        entries: EntryTable,
        report: Report,
        progress: Progress,
    ) -> None:
        self._client, self._robots, self._entries = client, robots, entries
        self._report, self._progress = report, progress
        self._links = Sample()
        # This app's own URLs belong in no source, and requesting them would fill the cache.
        self._own = re.compile(re.escape(client.index_url.removesuffix(".xml")) + r"(-[^/]+)?\.\w+")

    def close(self) -> None:
        self._links.close()

    def add_links(self, url: str, response: PageResponse) -> None:
        for link in _links_in(url, response):
            if self._may_request(link) and not self._entries.lists(page_key(link)):
                self._links.add(page_key(link), url)

    def check_links(self) -> None:
        """Report the unlisted pages that listed pages link to."""
        links = dict(self._links.take(MAX_LINKS))
        for finding in self._report.findings(Kind.LOST_PAGE):
            links.pop(page_key(finding.url or ""), None)
        for url, page in links.items():
            if self._is_indexable(url):
                self._note(Kind.UNLISTED_PAGE, url, f"{page} links to it")

    def check_models(self, examples: dict[str, list[str]], *, render: bool) -> None:
        """Report each model that has an indexable page, and none of whose examples is listed."""
        for label, urls in examples.items():
            # A source of plain items, or of a related model, may list them.
            if not any(self._entries.lists(page_key(url)) for url in urls):
                pages = (url for url in urls if self._may_request(url.partition("?")[0]))
                if url := next(filter(self._is_indexable, pages) if render else pages, None):
                    cause = f"{label} has get_absolute_url() and rows, and no source lists them"
                    self._note(Kind.UNLISTED_MODEL, url, cause)

    def _may_request(self, url: str) -> bool:
        if "?" in url or self._own.match(url):
            return False
        return self._client.serves(url) and not self._robots.why_blocked(url)

    def _is_indexable(self, url: str) -> bool:
        response = self._client.get(url)
        self._progress("unlisted pages", 1)
        return _is_html(response) and not any(live_site_problems(url, response))

    def _note(self, kind: Kind, url: str, cause: str) -> None:
        self._report.add(kind, Finding(self._client.origin.url, None, None, url, cause))


def model_examples(origin: Origin) -> dict[str, list[str]]:
    """Return a few URLs of each model that has no source. Call it in the origin's request."""
    seen = {_identity(each.model) for each in registry.sources.values() if each.model}
    examples = {}
    for model in apps.get_models():
        if hasattr(model, "get_absolute_url") and (pages := _identity(model)) not in seen:
            seen.add(pages)
            with suppress(Exception):  # Its table may be missing, or be another tenant's.
                examples[model._meta.label] = list(dict.fromkeys(_urls(model, origin)))
    return examples


def _identity(model: type[Model]) -> tuple[object, object]:
    """Return a value that a model shares with its proxies and children that have the same URLs."""
    table = model._meta.concrete_model or model
    return [table, *table._meta.get_parent_list()][-1], getattr(model, "get_absolute_url", None)


def _urls(model: type[Model], origin: Origin) -> Iterator[str]:
    rows: Any = model._default_manager.all()
    alias = router.db_for_read(model)
    # On PostgreSQL, a failing query would spoil the caller's transaction.
    with transaction.atomic(alias) if connections[alias].in_atomic_block else nullcontext():
        for order in ("-pk", "pk"):
            for row in rows.order_by(order)[:ROWS_FROM_EACH_END]:
                with suppress(Exception):  # A draft may have no URL yet.
                    yield clean_location(row.get_absolute_url(), origin.url).partition("#")[0]
