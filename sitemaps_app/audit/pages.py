"""Judge what a page answered: may it be indexed, and under this URL?"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from html.parser import HTMLParser
from http.client import responses
from urllib.parse import unquote, urljoin, urlsplit

from ..protocol.entries.text import one_line, quoted
from ..protocol.entries.urls import clean_url
from .kinds import Kind
from .visitor import Answer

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


def page_faults(url: str, answer: Answer, crawlers: Iterable[str]) -> Iterator[tuple[Kind, str]]:
    status = f"{answer.status} {responses.get(answer.status, '')}".strip()
    if answer.error:
        yield Kind.PAGE_ERROR, answer.error
    elif 300 <= answer.status < 400 and "location" in answer.headers:
        yield Kind.REDIRECT, f"{status} to {one_line(answer.headers['location'])}"
    elif answer.status != 200:
        yield Kind.BAD_STATUS, status
    else:
        markup, base = _read(url, answer)
        yield from _refreshes(url, base, answer, markup)
        yield from _bans(answer, markup, {*_ADDRESSEES, *crawlers})
        yield from _canonicals(url, base, answer, markup)


def is_html(answer: Answer) -> bool:
    return "html" in answer.headers.get("content-type", "html").lower()


def links_in(url: str, answer: Answer) -> list[str]:
    """Where a crawler may go on to from this page."""
    if answer.status != 200:
        return []
    markup, base = _read(url, answer)
    if any(_bans(answer, markup, _ADDRESSEES, "nofollow")):
        return []
    links = set()
    for reference in {href.partition("#")[0] for href in markup.links}:
        with suppress(ValueError):  # Such as mailto:.
            links.add(clean_url(urljoin(base, reference), base))
    return sorted(links)


_parse = lru_cache(maxsize=1)(Markup)  # A page is asked several things in a row.


def _read(url: str, answer: Answer) -> tuple[Markup, str]:
    """The page's tags, and the URL that its links are relative to."""
    markup = _parse(answer.text if is_html(answer) else "")
    return markup, _absolute(markup.bases[0], url) if markup.bases else url


def _refreshes(url: str, base: str, answer: Answer, markup: Markup) -> Iterator[tuple[Kind, str]]:
    for name, content in [("refresh", answer.headers.get("refresh", "")), *markup.metas]:
        match = _REFRESH.match(content) if name == "refresh" else None
        if match and not _is_same(target := _absolute(match[1], base), url):
            yield Kind.REDIRECT, f"a refresh leads to {one_line(target)}"


def _bans(
    answer: Answer, markup: Markup, addressees: set[str], ban: str = "noindex"
) -> Iterator[tuple[Kind, str]]:
    if _forbids(header := answer.headers.get("x-robots-tag", ""), addressees, ban):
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


def _canonicals(url: str, base: str, answer: Answer, markup: Markup) -> Iterator[tuple[Kind, str]]:
    named = [("the canonical link", _absolute(href, base)) for href in markup.canonicals]
    for target, parameters in _HEADER_LINK.findall(answer.headers.get("link", "")):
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
