"""The URLs in one file, which any tool may have written."""

from __future__ import annotations

import gzip
import re
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import TextIOWrapper
from tempfile import TemporaryFile
from typing import IO, Any
from xml.sax import ContentHandler, SAXParseException

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from ...protocol import limits
from ...protocol.entries.text import quoted
from ...protocol.robots import reading

CHUNK = 64 * 1024
_DEEPEST = 100
_ROBOTS = re.compile(rb"^[ \t]*(user-agent|sitemap)[ \t]*:", re.IGNORECASE | re.MULTILINE)
_HTML = re.compile(rb"<(!doctype\s+)?html", re.IGNORECASE)
_URL = re.compile(r"(https?://|/)[^\t]*", re.IGNORECASE)
_NOT_A_SITEMAP = "Give the index, robots.txt or a sitemap; perhaps a login or an error page came"
# By the root element: the way from it to each URL. Feeds count as sitemaps too.
_WAYS = {
    "urlset": ["url", "loc"],
    "sitemapindex": ["sitemap", "loc"],
    "rss": ["channel", "item", "link"],
    "feed": ["entry", "link"],
}

# Whether it is that of a further file and not of a page, and the URL as it is written.
Listed = tuple[bool, str]


class UnreadableError(Exception):
    """Its text gives the cause, to follow the file's name."""


def listed_in(chunks: Iterable[bytes]) -> Iterator[Listed]:
    """Goes by the file's content, since its name and its media type are often wrong."""
    with _unpacked(chunks) as file:
        start = file.read(CHUNK)
        head = start.removeprefix(BOM_UTF8).lstrip()
        file.seek(len(start) - len(head))
        if not head:
            raise UnreadableError("it is empty")
        if _HTML.match(head):
            raise UnreadableError(f"it is a web page. {_NOT_A_SITEMAP}")
        if head.startswith((b"<", BOM_UTF16_BE + b"\0<", BOM_UTF16_LE + b"<")):
            yield from _in_xml(file)
        elif _ROBOTS.search(head):
            text = file.read(reading.MAX_BYTES).decode(errors="replace")
            if not (sitemaps := reading.RobotsTxt(text).sitemaps):
                raise UnreadableError("it is a robots.txt with no Sitemap line. Give the index")
            yield from ((True, url) for url in sitemaps)
        else:
            yield from _in_text(file)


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


def _in_text(file: IO[bytes]) -> Iterator[Listed]:
    try:
        with TextIOWrapper(file, "utf-8") as text:
            for line in filter(None, map(str.strip, text)):
                if _URL.fullmatch(line):
                    yield False, line
                elif not line.startswith("#"):
                    raise UnreadableError(
                        f"it is not XML, and its line {quoted(line)} is not a URL. A text "
                        "sitemap has one whole URL on each line"
                    )
    except UnicodeDecodeError:
        raise UnreadableError("it is neither XML nor UTF-8 text. Save it as UTF-8") from None


def _in_xml(file: IO[bytes]) -> Iterator[Listed]:
    parser: Any = create_parser()
    parser.setContentHandler(handler := _Locations())
    try:
        for chunk in iter(partial(file.read, CHUNK), b""):
            parser.feed(chunk)
            yield from handler.take()
        parser.close()
    except DefusedXmlException:
        raise UnreadableError(
            "it declares an entity or an outside DTD, as no sitemap needs to"
        ) from None
    except (SAXParseException, LookupError, ValueError) as error:  # The last two, for an encoding.
        cause = str(error).replace("<unknown>:", "line ")
        raise UnreadableError(
            f"it is cut short, or is not well-formed UTF-8 XML ({cause})"
        ) from None
    yield from handler.take()


class _Locations(ContentHandler):
    """Pays no heed to namespaces, which are often missing or wrong, and builds no tree."""

    def __init__(self) -> None:
        super().__init__()
        self._found: list[Listed] = []
        self._open: list[str] = []
        self._way: list[str] = []
        self._entry: list[str] = []
        self._is_index = False
        self._text: list[str] | None = None
        self._url = ""

    def take(self) -> list[Listed]:
        found, self._found = self._found, []
        return found

    def startElement(self, name: str, attrs: Any) -> None:  # noqa: N802
        self._open.append(name)
        if self._open == self._way:
            if attrs.get("rel", "alternate") == "alternate":
                self._text = [attrs.get("href", "")]
        elif not self._way:
            root = name.rpartition(":")[2]
            if root not in _WAYS:
                raise UnreadableError(f"its root element is {quoted(name)}. {_NOT_A_SITEMAP}")
            self._way = [name, *(name.removesuffix(root) + step for step in _WAYS[root])]
            self._entry, self._is_index = self._way[:-1], root == "sitemapindex"
        elif name.rpartition(":")[2] in ("url", "sitemap") and self._is_misplaced():
            raise UnreadableError(f"it has {quoted(name)} where {quoted(self._way[1])} belongs")
        elif len(self._open) > _DEEPEST:
            raise UnreadableError(f"its elements lie over {_DEEPEST} deep, as no sitemap's do")

    def _is_misplaced(self) -> bool:
        return len(self._open) == 2 and self._open != self._way[:2]

    def characters(self, content: str) -> None:
        if self._text is not None:
            self._text.append(content)

    def endElement(self, name: str) -> None:  # noqa: N802
        if self._text is not None:
            self._url, self._text = self._url or "".join(self._text).strip(), None
        elif self._open == self._entry:
            self._found.append((self._is_index, self._url))
            self._url = ""
        self._open.pop()
