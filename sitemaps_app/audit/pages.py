"""Render a sample of the listed pages, and judge the answers."""

from __future__ import annotations

import re
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import lru_cache
from html.parser import HTMLParser
from http.client import responses
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from django.apps import apps
from django.db import connections, router, transaction
from django.db.models import Model

from ..conf import Origin
from ..formats.urls import clean_location, clean_url
from ..formats.values import one_line, quoted
from ..sources import registry
from .client import PageClient, PageResponse, page_key
from .entries import EntryTable
from .report import Finding, Kind, Report
from .robots import ServedRules

# -- Choose a few of very many URLs to render, from every part of the site.


# The path's first step, after any language, if more follows it.
_FOLDER = re.compile(r"[^/]*//[^/]*((?:/[a-z]{2}(?:-\w+)?)?/[^/?]+(?=/[^?]))?")
_SUSPECTS = ""
_IN_TURNS = """
    SELECT url, note FROM (
        SELECT *, row_number() OVER (PARTITION BY folder ORDER BY lot, url) AS turn FROM urls
    ) JOIN (SELECT folder, count(*) AS size FROM urls GROUP BY folder) USING (folder)
    WHERE :most < 0 OR turn <= :most
    ORDER BY turn, folder != '', size DESC, lot, url LIMIT :most
"""


def folder_of(url: str) -> str:
    found = _FOLDER.match(url)
    return (found and found[1]) or "/"


class Sample:
    """Folders take turns, so that one odd page is not missed among a thousand products."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE urls (url PRIMARY KEY, note, folder, lot) WITHOUT ROWID")

    def close(self) -> None:
        self._db.close()

    def add(self, url: str, note: str, *, is_suspect: bool = False) -> None:
        """Suspects count as a folder of their own, which has the first turn."""
        row = url, note, _SUSPECTS if is_suspect else folder_of(url), zlib.crc32(url.encode())
        self._db.execute("INSERT OR IGNORE INTO urls VALUES (?, ?, ?, ?)", row)

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM urls").fetchone()[0])

    def take(self, count: int | None) -> Iterator[tuple[str, str]]:
        """Yield each URL with its note, in the same order on each run."""
        return self._db.execute(_IN_TURNS, {"most": -1 if count is None else count})


# -- Judge what a page answered: may it be indexed, and under this URL?


_ADDRESSEES = {"robots", "googlebot", "bingbot"}
# These take a value, and "max-image-preview: none" forbids nothing.
_WITH_VALUE = re.compile(r"(max-[\w-]+|unavailable_after)\s*:\s*[^\s,;]*")
_WORD = re.compile(r"([a-z][\w-]*)(\s*:)?")
_HEADER_LINK = re.compile(r'<([^>]*)>((?:[^<"]|"[^"]*")*)')
_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*("[^"]*"|[^;,]*)')
_REFRESH = re.compile(r"\s*[\d.]+[\s;,]+(?:url\s*=\s*)?['\"]?([^'\"\s;,][^'\"]*)", re.IGNORECASE)
_INERT = ("template", "textarea", "title")


class Markup(HTMLParser):
    """The tags that speak to crawlers."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.metas: list[tuple[str, str]] = []
        self.canonicals: list[str] = []
        self.bases: list[str] = []
        self.links: list[str] = []  # Those that crawlers may follow.
        self._inert_depth = 0
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: (value or "").strip() for name, value in reversed(attrs)}  # The first wins.
        self._inert_depth += tag in _INERT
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
        if tag in _INERT and self._inert_depth:
            self._inert_depth -= 1

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        # Older Pythons raise on a stray "<![", which to a browser starts a comment.
        return self.parse_bogus_comment(i)


def page_faults(
    url: str, response: PageResponse, crawlers: Iterable[str]
) -> Iterator[tuple[Kind, str]]:
    status = f"{response.status} {responses.get(response.status, '')}".strip()
    if response.error:
        yield Kind.PAGE_ERROR, response.error
    elif 300 <= response.status < 400 and "location" in response.headers:
        yield Kind.REDIRECT, f"{status} to {one_line(response.headers['location'])}"
    elif response.status != 200:
        yield Kind.BAD_STATUS, status
    else:
        markup, base = _read(url, response)
        yield from _refreshes(url, base, response, markup)
        yield from _bans(response, markup, {*_ADDRESSEES, *crawlers})
        yield from _canonicals(url, base, response, markup)


def is_html(response: PageResponse) -> bool:
    return "html" in response.headers.get("content-type", "html").lower()


def links_in(url: str, response: PageResponse) -> list[str]:
    """Where a crawler may go on to from this page."""
    if response.status != 200:
        return []
    markup, base = _read(url, response)
    if any(_bans(response, markup, _ADDRESSEES, "nofollow")):
        return []
    links = set()
    for reference in {href.partition("#")[0] for href in markup.links}:
        with suppress(ValueError):  # Such as mailto:.
            links.add(clean_url(urljoin(base, reference), base))
    return sorted(links)


_parse = lru_cache(maxsize=1)(Markup)  # A page is asked several things in a row.


def _read(url: str, response: PageResponse) -> tuple[Markup, str]:
    """The page's tags, and the URL that its links are relative to."""
    markup = _parse(response.text if is_html(response) else "")
    return markup, _absolute(markup.bases[0], url) if markup.bases else url


def _refreshes(
    url: str, base: str, response: PageResponse, markup: Markup
) -> Iterator[tuple[Kind, str]]:
    for name, content in [("refresh", response.headers.get("refresh", "")), *markup.metas]:
        match = _REFRESH.match(content) if name == "refresh" else None
        if match and not _is_same(target := _absolute(match[1], base), url):
            yield Kind.REDIRECT, f"a refresh leads to {one_line(target)}"


def _bans(
    response: PageResponse, markup: Markup, addressees: set[str], ban: str = "noindex"
) -> Iterator[tuple[Kind, str]]:
    if _forbids(header := response.headers.get("x-robots-tag", ""), addressees, ban):
        yield Kind.NOINDEX, f"the X-Robots-Tag header says {quoted(header)}"
    for name, content in markup.metas:
        if name in (*addressees, "x-robots-tag") and _forbids(content, addressees, ban):
            yield Kind.NOINDEX, f"the {name} meta tag says {quoted(content)}"


def _forbids(directives: str, addressees: set[str], ban: str) -> bool:
    """Directives are for every crawler, until a name and a colon say for which."""
    addressee = "robots"
    for word, colon in _WORD.findall(_WITH_VALUE.sub("", directives.lower())):
        if colon:
            addressee = word
        elif word in (ban, "none") and addressee in addressees:
            return True
    return False


def _canonicals(
    url: str, base: str, response: PageResponse, markup: Markup
) -> Iterator[tuple[Kind, str]]:
    named = [("the canonical link", _absolute(href, base)) for href in markup.canonicals]
    for target, parameters in _HEADER_LINK.findall(response.headers.get("link", "")):
        for name, value in _PARAMETER.findall(parameters):
            if name.lower() == "rel" and _is_canonical(value.strip("\"' ")):
                named.append(("the Link header", _absolute(target, url)))
    for where, target in dict.fromkeys(named):
        if not _is_same(target, url):
            yield Kind.OTHER_CANONICAL, f"{where} names {one_line(target)}"


def _is_canonical(rel: str) -> bool:
    return "canonical" in rel.lower().split()


def _absolute(reference: str, base: str) -> str:
    try:
        return clean_url(urljoin(base, reference.strip()), base)
    except ValueError:  # It is no URL, so it is shown as it stands.
        return reference


def _is_same(one: str, other: str) -> bool:
    def essence(url: str) -> tuple[str, ...]:
        scheme, host, path, query, _ = urlsplit(url)
        return scheme, host, unquote(path, "latin-1") or "/", unquote(query, "latin-1")

    try:
        return essence(one) == essence(other)
    except ValueError:
        return False


# -- Pages that exist and are in no source: those that listed pages link to, and whole models'.


MOST_LINKS = 100  # For each origin.
ROWS_FROM_EACH_END = 3


class Unlisted:
    """For one origin, of which every source has been read."""

    def __init__(
        self,
        client: PageClient,
        robots: ServedRules,
        entries: EntryTable,
        report: Report,
        progress: Callable[[str, int], object],
    ) -> None:
        self._client, self._robots, self._entries = client, robots, entries
        self._report, self._progress = report, progress
        self._links = Sample()
        # The app's own files and pages belong in no source, and a request would fill the cache.
        self._own = re.compile(re.escape(client.index_url.removesuffix(".xml")) + r"(-[^/]+)?\.\w+")

    def close(self) -> None:
        self._links.close()

    def see(self, url: str, response: PageResponse) -> None:
        for link in links_in(url, response):
            if self._may_request(link) and not self._entries.lists(page_key(link)):
                self._links.add(page_key(link), url)

    def judge_links(self) -> None:
        links = dict(self._links.take(MOST_LINKS))
        for finding in self._report.findings(Kind.LOST_PAGE):
            links.pop(page_key(finding.url or ""), None)
        for url, page in links.items():
            if self._is_indexable(url):
                self._note(Kind.UNLISTED_PAGE, url, f"{page} links to it")

    def judge_models(self, examples: dict[str, list[str]], *, render: bool) -> None:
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
        return self._client.serves(url) and not self._robots.objection(url)

    def _is_indexable(self, url: str) -> bool:
        response = self._client.get(url)
        self._progress("unlisted pages", 1)
        return is_html(response) and not any(page_faults(url, response, ()))

    def _note(self, kind: Kind, url: str, cause: str) -> None:
        self._report.add(kind, Finding(self._client.origin.url, None, None, url, cause))


def model_examples(origin: Origin) -> dict[str, list[str]]:
    """A few URLs of each model that has no source. To be called as the origin."""
    seen = {_pages_of(each.model) for each in registry.sources.values() if each.model}
    examples = {}
    for model in apps.get_models():
        if hasattr(model, "get_absolute_url") and (pages := _pages_of(model)) not in seen:
            seen.add(pages)
            with suppress(Exception):  # Its table may be missing, or be another tenant's.
                examples[model._meta.label] = list(dict.fromkeys(_urls(model, origin)))
    return examples


def _pages_of(model: type[Model]) -> tuple[object, object]:
    """The same for a proxy or a child that gives its rows no other URLs."""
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
