"""Read a rendered page as a crawler does: its redirects, noindex, canonical and other links."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from html.parser import HTMLParser
from http.client import responses
from urllib.parse import unquote, urljoin, urlsplit

from ..blocking import is_blocked
from ..formats.urls import clean_url
from ..formats.values import one_line, quoted
from .client import PageResponse
from .kinds import Kind

_CRAWLERS = {"robots", "googlebot", "bingbot"}
# These take a value, and "max-image-preview: none" forbids nothing.
_WITH_VALUE = re.compile(r"(max-[\w-]+|unavailable_after)\s*:\s*[^\s,;]*")
_WORD = re.compile(r"([a-z][\w-]*)(\s*:)?")
# As in '<https://example.org/a/>; rel="canonical"'.
_HEADER_LINK = re.compile(r'<([^>]*)>((?:[^<"]|"[^"]*")*)')
_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*("[^"]*"|[^;,]*)')
# As in "0; url=/new/". A refresh that names no URL only reloads the page.
_REFRESH = re.compile(r"\s*[\d.]+[\s;,]+(?:url\s*=\s*)?['\"]?([^'\"\s;,][^'\"]*)", re.IGNORECASE)
_INERT_TAGS = ("template", "textarea", "title")  # Tags inside these have no effect.

MAX_REDIRECTS = 10  # As Googlebot follows.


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
        if not match:
            continue
        target = _absolute(match[1], base)
        if not _is_same(target, url):
            yield Kind.REDIRECT, f"a refresh leads to {one_line(target)}"


def _directives(
    response: PageResponse, page: _PageParser, crawlers: set[str], directive: str = "noindex"
) -> Iterator[tuple[Kind, str]]:
    """Yield each header or meta tag that gives one of these crawlers the directive."""
    header = response.headers.get("x-robots-tag", "")
    if _forbids(header, crawlers, directive):
        yield Kind.NOINDEX, f"the X-Robots-Tag header says {quoted(header)}"
    for name, content in page.metas:
        is_for_crawlers = name in crawlers or name == "x-robots-tag"
        if is_for_crawlers and _forbids(content, crawlers, directive):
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


def links_in(url: str, response: PageResponse) -> list[str]:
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
    page = _parse(response.text if is_html(response) else "")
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
        if tag in _INERT_TAGS:
            self._inert_depth += 1
        if self._inert_depth:
            return
        # Of two attributes with one name, the first wins.
        values = {name: (value or "").strip() for name, value in reversed(attrs)}
        if tag == "meta":
            name = values.get("name") or values.get("http-equiv", "")
            self.metas.append((name.lower(), values.get("content", "")))
        elif "href" in values:
            self._add_reference(tag, values["href"], values.get("rel", ""))

    def _add_reference(self, tag: str, href: str, rel: str) -> None:
        if tag in ("a", "area") and "nofollow" not in re.split(r"[\s,]", rel.lower()):
            self.links.append(href)
        elif tag == "base":
            self.bases.append(href)
        elif tag == "link" and _is_canonical(rel):
            self.canonicals.append(href)

    def handle_endtag(self, tag: str) -> None:
        if tag in _INERT_TAGS and self._inert_depth:
            self._inert_depth -= 1

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        # Older Pythons raise on a stray "<![", which to a browser starts a comment.
        return self.parse_bogus_comment(i)


_parse = lru_cache(maxsize=1)(_PageParser)  # Several checks in a row read the same page.


def is_html(response: PageResponse) -> bool:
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
