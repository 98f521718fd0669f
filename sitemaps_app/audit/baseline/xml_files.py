"""Parse an XML file of the baseline: a sitemap, an index or a feed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin
from xml.sax import ContentHandler, SAXParseException

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from ...formats import limits
from ...formats.values import quoted
from .errors import NOT_A_SITEMAP, UnreadableError
from .parsed import NEWS_TAGS, ParsedURL, Role

CHUNK = 1024 * 1024
_MAX_DEPTH = 100
# For each root element, the elements that lead from it to a URL. Feeds count as sitemaps too.
_PATHS = {
    "urlset": ["url", "loc"],
    "sitemapindex": ["sitemap", "loc"],
    "rss": ["channel", "item", "link"],
    "RDF": ["item", "link"],
    "feed": ["entry", "link"],
}
_EXTRA_BY_TAG = {"image": "images", "video": "videos", "news": NEWS_TAGS}


def parse_xml(chunks: Iterable[str]) -> Iterator[ParsedURL]:
    parser: Any = create_parser()
    handler = _EntryHandler()
    parser.setContentHandler(handler)
    position = None
    try:
        for chunk in chunks:
            parser.feed(chunk)
            before = position
            position = parser.getLineNumber(), parser.getColumnNumber()
            # Expat would scan an unfinished tag again with each chunk.
            if position == before and len(chunk) == CHUNK:
                raise UnreadableError("it has a tag or a comment of over 1 MB, as no sitemap does")
            yield from handler.take()
        parser.close()
    except DefusedXmlException:
        raise UnreadableError(
            "it declares an entity or an outside DTD, as no sitemap needs to"
        ) from None
    except SAXParseException as error:
        cause = str(error).replace("<unknown>:", "line ")
        raise UnreadableError(f"it is cut short, or is not well-formed XML ({cause})") from None
    yield from handler.take()


class _EntryHandler(ContentHandler):
    """Collect entries without building a tree. Namespaces are ignored, as they are often wrong."""

    def __init__(self) -> None:
        super().__init__()
        self._found: list[ParsedURL] = []
        self._seen_links: set[str] = set()
        # What the root element decides.
        self._root = ""
        self._entry_path: list[str] = []  # Such as ["urlset", "url"].
        self._url_path: list[str] = []  # Such as ["urlset", "url", "loc"].
        # Where the parser is.
        self._open: list[str] = []  # The open elements, from the root on.
        self._bases = [""]  # The xml:base in force, for each open element.
        self._text: list[str] | None = None  # The pieces of a URL, while its element is open.
        # The entry so far.
        self._url = self._guid = ""
        self._extras: set[str] = set()
        self._lastmod: list[str] = []

    def take(self) -> list[ParsedURL]:
        found, self._found = self._found, []
        return found

    def startElement(self, name: str, attrs: Any) -> None:  # noqa: N802
        self._open.append(name)
        self._bases.append(self._resolved(attrs.get("xml:base", "")) or self._bases[-1])
        tag = name.rpartition(":")[2]
        if not self._root:
            self._start_root(name, tag)
            return
        self._check_nesting(name, tag)
        if self._open == self._url_path:
            if attrs.get("rel", "alternate") == "alternate":  # Atom has other links too.
                self._text = [attrs.get("href", "")]
        elif self._is_child_of_entry():
            self._start_detail(tag, attrs)
        elif tag.lower() == "loc" and not self._open[-2].endswith("image"):
            self._text = []  # It is misplaced, and is read only to be reported.

    def characters(self, content: str) -> None:
        if self._text is not None:
            self._text.append(content)
        elif self._open[-1].endswith("lastmod") and self._is_child_of_entry():
            self._lastmod.append(content)

    def endElement(self, name: str) -> None:  # noqa: N802
        if self._text is not None:
            url = self._resolved("".join(self._text).strip())
            self._text = None
            self._end_url(name, url)
        elif self._open == self._entry_path:
            self._end_entry()
        self._open.pop()
        self._bases.pop()

    def _is_child_of_entry(self) -> bool:
        return self._open[:-1] == self._entry_path

    def _check_nesting(self, name: str, tag: str) -> None:
        if len(self._open) > _MAX_DEPTH:
            raise UnreadableError(f"its elements lie over {_MAX_DEPTH} deep, as no sitemap's do")
        if self._text is not None:
            raise UnreadableError(f"it has {quoted(name)} inside {quoted(self._open[-2])}")
        expected, is_child_of_root = self._url_path[1], len(self._open) == 2
        if is_child_of_root and tag in ("url", "sitemap") and name != expected:
            raise UnreadableError(f"it has {quoted(name)} where {quoted(expected)} belongs")

    def _end_url(self, name: str, url: str) -> None:
        if name == "guid":
            self._guid = url
        elif self._open != self._url_path:
            self._reject(f"{quoted(url)} is misplaced, in <{'><'.join(self._open[-4:])}>")
        elif not self._url:
            self._url = url
        elif name.endswith("loc"):  # An entry of a feed may well have several links.
            self._reject(f"{quoted(url)} is a second <{name}> in one entry")

    def _end_entry(self) -> None:
        url = self._url or self._guid
        if url:
            role: Role = "file" if self._root == "sitemapindex" else "page"
            lastmod = "".join(self._lastmod).strip()
            self._found.append(ParsedURL(role, url, frozenset(self._extras), lastmod))
        else:
            self._reject(f"one of its entries has no <{self._url_path[-1]}>")
        self._url = self._guid = ""
        self._extras.clear()
        self._lastmod.clear()

    def _start_root(self, name: str, tag: str) -> None:
        if tag not in _PATHS:
            raise UnreadableError(f"its root element is {quoted(name)}. {NOT_A_SITEMAP}")
        prefix = "" if tag == "RDF" else name.removesuffix(tag)
        self._root = tag
        self._url_path = [name] + [prefix + step for step in _PATHS[tag]]
        self._entry_path = self._url_path[:-1]

    def _start_detail(self, tag: str, attrs: Any) -> None:
        if self._root != "urlset":
            if self._open[-1] == "guid" and attrs.get("isPermaLink", "").lower() != "false":
                self._text = []
        elif tag in _EXTRA_BY_TAG:
            self._extras.add(_EXTRA_BY_TAG[tag])
        elif tag == "link" and "hreflang" in attrs:
            self._extras.add("hreflang links")
            url = self._resolved(attrs.get("href", "").strip())
            if url not in self._seen_links:
                self._seen_links.add(url)
                self._found.append(ParsedURL("link", url))

    def _resolved(self, url: str) -> str:
        if len(self._bases[-1]) > limits.MAX_URL_LENGTH:
            raise UnreadableError("its xml:base is longer than a URL may be")
        if url and self._bases[-1]:
            with suppress(ValueError):  # It is then counted as an invalid URL.
                return urljoin(self._bases[-1], url)
        return url

    def _reject(self, problem: str) -> None:
        if self._root == "sitemapindex":  # A whole file would go unread.
            raise UnreadableError(problem)
        self._found.append(ParsedURL("invalid", problem))
