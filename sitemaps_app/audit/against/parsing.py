"""Read the URLs in one baseline file, which any tool may have written."""

from __future__ import annotations

import csv
import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import TextIOWrapper
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, Any, Literal, NamedTuple
from urllib.parse import urljoin
from xml.sax import ContentHandler, SAXParseException
from zipfile import is_zipfile

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from ...protocol import limits
from ...protocol.entries.text import quoted
from ...protocol.robots.reading import RobotsTxt
from .tables import urls_in

CHUNK = 1024 * 1024
_DEEPEST = 100
_ROBOTS = re.compile(r"^[ \t]*(user-agent|sitemap)[ \t]*:", re.IGNORECASE | re.MULTILINE)
_HTML = re.compile(r"<(!doctype\s+)?html", re.IGNORECASE)
_NOT_A_SITEMAP = "Give the index, robots.txt or a sitemap; perhaps a login or an error page came"
# For each root element, the elements that lead from it to a URL. Feeds count as sitemaps too.
_PATHS = {
    "urlset": ["url", "loc"],
    "sitemapindex": ["sitemap", "loc"],
    "rss": ["channel", "item", "link"],
    "RDF": ["item", "link"],
    "feed": ["entry", "link"],
}


class Listed(NamedTuple):
    """A page, the target of an hreflang link, a further file, or an entry that is invalid."""

    role: Literal["page", "link", "file", "invalid"]
    text: str  # The URL as it is written. For an invalid entry, what is wrong with it.
    extras: frozenset[str] = frozenset()  # Which of "images", "videos" and "hreflang links".


class UnreadableError(Exception):
    """Its text gives the cause, to follow the file's name."""


def listed_in(chunks: Iterable[bytes], *, may_be_csv: bool) -> Iterator[Listed]:
    """Read a file by its content, since its name and its media type are often wrong."""
    with _unpacked(chunks) as file:
        if is_zipfile(file):
            raise UnreadableError("it is a zip file or a workbook. Unpack it, or save it as CSV")
        file.seek(0)
        encoding = json.detect_encoding(file.read(4))  # UTF-8, 16 or 32, with or without a BOM.
        file.seek(0)
        # Only the URLs need to be readable, and not the titles beside them.
        with TextIOWrapper(file, encoding, errors="replace") as text:
            for listed in _in_text(text, may_be_csv):
                if "\ufffd" in listed.text:
                    raise UnreadableError(f"{quoted(listed.text)} is not UTF-8. Save it as UTF-8")
                yield listed


@contextmanager
def _unpacked(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """All of it comes first, so that a file that is too large costs no parsing."""
    with ExitStack() as stack:
        file = stack.enter_context(_saved(chunks))
        for _ in range(2):  # A server may pack a .gz file once more.
            is_packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            if is_packed:
                file = stack.enter_context(_saved(_gunzip(file)))
        yield file


@contextmanager
def _saved(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    with TemporaryFile() as file:
        for chunk in chunks:
            file.write(chunk)
            if file.tell() > limits.MAX_BYTES:
                raise UnreadableError("it is over 50 MB unpacked, the most that a sitemap may hold")
        file.seek(0)
        yield file


def _gunzip(file: IO[bytes]) -> Iterator[bytes]:
    try:
        with gzip.open(file) as packed:
            yield from iter(partial(packed.read, CHUNK), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UnreadableError(f"its gzip data is damaged or cut short ({error})") from None


def _in_text(text: IO[str], may_be_csv: bool) -> Iterator[Listed]:
    start = text.read(CHUNK)
    if not (head := start.lstrip()):
        raise UnreadableError("it is empty")
    if _HTML.match(head):
        raise UnreadableError(f"it is a web page. {_NOT_A_SITEMAP}")
    if "\0" in head:
        raise UnreadableError("it holds NUL bytes, so it is neither XML nor text. Save it as CSV")
    if head.startswith("<"):
        yield from _in_xml(chain([head], iter(partial(text.read, CHUNK), "")))
    elif _ROBOTS.search(head):
        if not (sitemaps := RobotsTxt(head).sitemaps):
            raise UnreadableError("it is a robots.txt with no Sitemap line. Give the index")
        yield from (Listed("file", url) for url in sitemaps)
    else:
        text.seek(0)
        try:
            for line, entry, is_url in urls_in(text, may_be_csv=may_be_csv):
                if is_url:
                    yield Listed("page", entry)
                else:
                    yield Listed("invalid", f"line {line:,}, {quoted(entry)}, is not one whole URL")
        except csv.Error as error:
            raise UnreadableError(
                f"a line is too long, or a quote is left open ({error})"
            ) from None
        except ValueError as error:
            raise UnreadableError(str(error)) from None


def _in_xml(chunks: Iterable[str]) -> Iterator[Listed]:
    parser: Any = create_parser()
    parser.setContentHandler(handler := _Entries())
    position = None
    try:
        for chunk in chunks:
            parser.feed(chunk)
            before, position = position, (parser.getLineNumber(), parser.getColumnNumber())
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


class _Entries(ContentHandler):
    """Collect entries without building a tree. Namespaces are ignored, as they are often wrong."""

    def __init__(self) -> None:
        super().__init__()
        self._found: list[Listed] = []
        self._open: list[str] = []
        self._bases = [""]  # The xml:base in force, for each open element.
        self._path: list[str] = []  # The open elements where a URL belongs.
        self._entry_path: list[str] = []
        self._root = ""
        self._seen_links: set[str] = set()
        self._text: list[str] | None = None
        self._url = self._guid = ""
        self._extras: set[str] = set()

    def take(self) -> list[Listed]:
        found, self._found = self._found, []
        return found

    def startElement(self, name: str, attrs: Any) -> None:  # noqa: N802
        self._open.append(name)
        self._bases.append(self._resolved(attrs.get("xml:base", "")) or self._bases[-1])
        tag = name.rpartition(":")[2]
        if not self._path:
            self._start_root(name, tag)
        elif len(self._open) > _DEEPEST:
            raise UnreadableError(f"its elements lie over {_DEEPEST} deep, as no sitemap's do")
        elif self._text is not None:
            raise UnreadableError(f"it has {quoted(name)} inside {quoted(self._open[-2])}")
        elif self._open == self._path:
            if attrs.get("rel", "alternate") == "alternate":
                self._text = [attrs.get("href", "")]
        elif tag in ("url", "sitemap") and len(self._open) == 2 and name != self._path[1]:
            raise UnreadableError(f"it has {quoted(name)} where {quoted(self._path[1])} belongs")
        elif self._open[:-1] == self._entry_path:
            self._start_detail(tag, attrs)
        elif tag.lower() == "loc" and not self._open[-2].endswith("image"):
            self._text = []

    def characters(self, content: str) -> None:
        if self._text is not None:
            self._text.append(content)

    def endElement(self, name: str) -> None:  # noqa: N802
        if self._text is not None:
            url, self._text = self._resolved("".join(self._text).strip()), None
            if name == "guid":
                self._guid = url
            elif self._open == self._path and not self._url:
                self._url = url
            elif self._open != self._path:
                self._reject(f"{quoted(url)} is misplaced, in <{'><'.join(self._open[-4:])}>")
            elif name.endswith("loc"):  # An entry of a feed may well have several links.
                self._reject(f"{quoted(url)} is a second <{name}> in one entry")
        elif self._open == self._entry_path:
            if url := self._url or self._guid:
                role: Any = "file" if self._root == "sitemapindex" else "page"
                self._found.append(Listed(role, url, frozenset(self._extras)))
            else:
                self._reject(f"one of its entries has no <{self._path[-1]}>")
            self._url = self._guid = ""
            self._extras.clear()
        self._open.pop()
        self._bases.pop()

    def _start_root(self, name: str, tag: str) -> None:
        if tag not in _PATHS:
            raise UnreadableError(f"its root element is {quoted(name)}. {_NOT_A_SITEMAP}")
        prefix = "" if tag == "RDF" else name.removesuffix(tag)
        self._root, self._path = tag, [name, *(prefix + step for step in _PATHS[tag])]
        self._entry_path = self._path[:-1]

    def _start_detail(self, tag: str, attrs: Any) -> None:
        if self._root != "urlset":
            if self._open[-1] == "guid" and attrs.get("isPermaLink", "").lower() != "false":
                self._text = []
        elif tag in ("image", "video"):
            self._extras.add(f"{tag}s")
        elif tag == "link" and "hreflang" in attrs:
            self._extras.add("hreflang links")
            if (url := self._resolved(attrs.get("href", "").strip())) not in self._seen_links:
                self._seen_links.add(url)
                self._found.append(Listed("link", url))

    def _resolved(self, url: str) -> str:
        if len(self._bases[-1]) > limits.MAX_URL_LENGTH:
            raise UnreadableError("its xml:base is longer than a URL may be")
        if url and self._bases[-1]:
            with suppress(ValueError):  # It is then counted as an invalid URL.
                return urljoin(self._bases[-1], url)
        return url

    def _reject(self, fault: str) -> None:
        if self._root == "sitemapindex":  # A whole file would go unread.
            raise UnreadableError(fault)
        self._found.append(Listed("invalid", fault))
