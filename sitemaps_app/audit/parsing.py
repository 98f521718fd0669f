"""Parse one baseline file, which any tool may have written: XML, a feed, robots.txt or CSV."""

from __future__ import annotations

import csv
import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import TextIOWrapper
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO, Any, Literal, NamedTuple
from urllib.parse import urljoin
from xml.sax import ContentHandler, SAXParseException
from zipfile import is_zipfile

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from ..formats import limits
from ..formats.robots_txt import RobotsTxt
from ..formats.values import quoted

NEWS_TAGS = "Google News tags"

MAX_LINES = 2_000_000
_SAMPLE_LINES = 1000
_URL = re.compile(r"https?://|/", re.IGNORECASE)
_HEADING = re.compile(r"(page |full )?urls?|address|loc|link|(top )?pages?", re.IGNORECASE)
_MISTYPED_URL = re.compile(r"\S*[a-z]\S*/\S*", re.IGNORECASE)
_ROW_IN_CELL = re.compile(r"[\r\n](.{0,200}[\t,;|])?https?://")
# Text that often starts a CSV column, and hardly ever follows a comma inside a URL.
_OWN_CELL = re.compile(r"$|\d{1,4}[-./]\d\d?[-./]\d{1,4}$|https?://|.*[\s:]")

CHUNK = 1024 * 1024
_MAX_DEPTH = 100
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


class ParsedURL(NamedTuple):
    """A page, the target of an hreflang link, a further file, or an entry that is invalid."""

    # An index lists a "file", and a Sitemap line in robots.txt names an "entry point".
    role: Literal["page", "link", "file", "entry point", "invalid"]
    text: str  # The URL as it is written. For an invalid entry, what is wrong with it.
    extras: frozenset[str] = frozenset()  # Of "images", "videos", "hreflang links", NEWS_TAGS.
    lastmod: str = ""  # As it is written.


class UnreadableError(Exception):
    """A file cannot be read. The message gives the cause, to follow the file's name."""


def parse_file(chunks: Iterable[bytes], *, may_be_csv: bool) -> Iterator[ParsedURL]:
    """Yield a file's URLs. The content decides the format, as names and types are often wrong."""
    with _unpacked(chunks) as file:
        if is_zipfile(file):
            raise UnreadableError("it is a zip file or a workbook. Unpack it, or save it as CSV")
        file.seek(0)
        encoding = json.detect_encoding(file.read(4))  # UTF-8, 16 or 32, with or without a BOM.
        file.seek(0)
        # Only the URLs need to be readable, and not the titles beside them.
        with TextIOWrapper(file, encoding, errors="replace") as text:
            for parsed in _parse_text(text, may_be_csv):
                if "\ufffd" in parsed.text:
                    raise UnreadableError(f"{quoted(parsed.text)} is not UTF-8. Save it as UTF-8")
                yield parsed


def is_web_page(text: str) -> bool:
    return bool(_HTML.match(text.lstrip()))


@contextmanager
def _unpacked(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """Save and decompress the whole file first, so that one that is too large is never parsed."""
    with ExitStack() as stack:
        file = stack.enter_context(_temporary_copy(chunks))
        for _ in range(2):  # A server may pack a .gz file once more.
            is_packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            if is_packed:
                file = stack.enter_context(_temporary_copy(_gunzip(file)))
        yield file


@contextmanager
def _temporary_copy(chunks: Iterable[bytes]) -> Iterator[IO[bytes]]:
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


def _parse_text(text: IO[str], may_be_csv: bool) -> Iterator[ParsedURL]:
    start = text.read(CHUNK)
    if not (head := start.lstrip()):
        raise UnreadableError("it is empty")
    if is_web_page(head):
        raise UnreadableError(f"it is a web page. {_NOT_A_SITEMAP}")
    if "\0" in head:
        raise UnreadableError("it holds NUL bytes, so it is neither XML nor text. Save it as CSV")
    if head.startswith("<"):
        yield from _parse_xml(chain([head], iter(partial(text.read, CHUNK), "")))
    elif _ROBOTS.search(head):
        if not (sitemaps := RobotsTxt(head).sitemaps):
            raise UnreadableError("it is a robots.txt with no Sitemap line. Give the index")
        yield from (ParsedURL("entry point", url) for url in sitemaps)
    else:
        text.seek(0)
        try:
            for line, entry, is_url in _parse_table(text, may_be_csv=may_be_csv):
                if is_url:
                    yield ParsedURL("page", entry)
                else:
                    yield ParsedURL(
                        "invalid", f"line {line:,}, {quoted(entry)}, is not one whole URL"
                    )
        except csv.Error as error:
            raise UnreadableError(
                f"a line is too long, or a quote is left open ({error})"
            ) from None
        except ValueError as error:
            raise UnreadableError(str(error)) from None


def _parse_xml(chunks: Iterable[str]) -> Iterator[ParsedURL]:
    parser: Any = create_parser()
    parser.setContentHandler(handler := _EntryHandler())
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


class _EntryHandler(ContentHandler):
    """Collect entries without building a tree. Namespaces are ignored, as they are often wrong."""

    def __init__(self) -> None:
        super().__init__()
        self._found: list[ParsedURL] = []
        self._open: list[str] = []
        self._bases = [""]  # The xml:base in force, for each open element.
        self._path: list[str] = []  # The open elements where a URL belongs.
        self._entry_path: list[str] = []
        self._root = ""
        self._seen_links: set[str] = set()
        self._text: list[str] | None = None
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
        if not self._path:
            self._start_root(name, tag)
        elif len(self._open) > _MAX_DEPTH:
            raise UnreadableError(f"its elements lie over {_MAX_DEPTH} deep, as no sitemap's do")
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
        elif self._open[-1].endswith("lastmod") and self._open[:-1] == self._entry_path:
            self._lastmod.append(content)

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
                lastmod = "".join(self._lastmod).strip()
                self._found.append(ParsedURL(role, url, frozenset(self._extras), lastmod))
            else:
                self._reject(f"one of its entries has no <{self._path[-1]}>")
            self._url = self._guid = ""
            self._extras.clear()
            self._lastmod.clear()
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
        elif tag == "news":
            self._extras.add(NEWS_TAGS)
        elif tag == "link" and "hreflang" in attrs:
            self._extras.add("hreflang links")
            if (url := self._resolved(attrs.get("href", "").strip())) not in self._seen_links:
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


def _parse_table(lines: Iterator[str], *, may_be_csv: bool) -> Iterator[tuple[int, str, bool]]:
    """Yield each entry's line number and text, and whether that text is a URL.

    Raise ValueError or csv.Error if the file could be read in more than one way.
    """
    sample = list(islice(lines, _SAMPLE_LINES))
    # csv.Sniffer takes a comma inside a URL for a separator, and fails on a title above the table.
    layout = max((_TableLayout(sample, each) for each in "\t,;|"), key=_TableLayout.fit)
    if not (is_csv := may_be_csv and layout.is_csv()):
        layout = _TableLayout(sample, "\t")
    column, has_begun = layout.url_column(), False
    for number, cells in _rows(chain(sample, lines), layout.separator):
        url = cells[column] if column < len(cells) else ""
        if any(map(_ROW_IN_CELL.search, cells)):
            raise ValueError(f"a quote on line {number:,} hides the URLs after it. Close the quote")
        if any(cells[layout.width :]) and _URL.match(url):
            raise ValueError(
                f"line {number:,} has more columns than the others, so {quoted(url)} may be cut "
                f"short. Put quotes round each cell that holds {layout.separator!r}"
            )
        if _URL.match(url) and (is_csv or len(url.split()) == 1):
            has_begun = True
            yield number, url, True
        # Titles and headings come before the first URL, and may be repeated.
        elif cells != layout.header and (has_begun or any(map(_may_mean_a_url, cells))):
            yield number, layout.separator.join(cells), False


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row that is not blank or a comment, with the line it starts on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    end = 0
    for row in reader:
        number, end = end + 1, reader.line_num
        if end > MAX_LINES:
            raise ValueError(f"it has over {MAX_LINES:,} lines. Split it, and give each part")
        cells = [cell.strip() for cell in row]
        if any(map(_URL.match, cells)) or (any(cells) and not cells[0].startswith("#")):
            yield number, cells


def _may_mean_a_url(cell: str) -> bool:
    return bool(_URL.match(cell) or _MISTYPED_URL.fullmatch(cell[:200]))


class _TableLayout:
    """The first lines of a file, split into columns by one candidate separator."""

    def __init__(self, lines: list[str], separator: str) -> None:
        self.separator = separator
        self.header: list[str] = []
        self._rows: list[list[str]] = []
        for _, cells in _rows(lines, separator):
            if any(map(_URL.match, cells)):
                self._rows.append(cells)
            elif not self._rows and not any(map(_may_mean_a_url, cells)):
                self.header = cells
        self._split = [cells for cells in self._rows if len(cells) > 1]
        self._clearly_split = sum(map(self._is_clearly_split, self._split))
        [(usual, _)] = Counter(map(len, self._split)).most_common(1) or [(1, 0)]
        self.width = max(usual, len(self.header))

    def fit(self) -> tuple[int, int, int]:
        """Return a score that is highest for the separator that the file most likely uses."""
        return len(self._split), len(self.header) > 1, self._clearly_split

    def is_csv(self) -> bool:
        """Return True if the separator divides columns, and False if it is part of the URLs."""
        is_named = any(map(_HEADING.fullmatch, self.header))
        are_all_split = len(self._split) == len(self._rows)
        if not self._split:
            return False
        if len(self.header) > 1 and are_all_split:
            return True
        if self._clearly_split and (are_all_split or self._clearly_split == len(self._split)):
            return True
        if is_named and len(self.header) == 1:
            return False
        if not (is_named or self._clearly_split or are_all_split):
            return False
        raise ValueError(
            f"the {self.separator!r} in {quoted(self.separator.join(self._split[0]))} may start a "
            "column or be part of the URL. If there are no columns, put the line 'URL' above the "
            "URLs. Otherwise add a line of headings, and give each row all of the columns"
        )

    def url_column(self) -> int:
        counts = Counter(
            column for cells in self._rows for column, cell in enumerate(cells) if _URL.match(cell)
        )
        named = [at for at, name in enumerate(self.header) if _HEADING.fullmatch(name)]
        fullest = [at for at, count in counts.items() if count == max(counts.values())]
        columns = [at for at in named if at in counts] or fullest or [0]
        if len(columns) > 1:
            raise ValueError(
                f"columns {columns[0] + 1} and {columns[1] + 1} both hold URLs. Give the heading "
                "'URL' to the one with the pages, and to no other"
            )
        return columns[0]

    def _is_clearly_split(self, cells: list[str]) -> bool:
        is_url_first = _URL.match(cells[0]) and not cells[0].endswith("/")
        return self.separator == "\t" or not is_url_first or bool(_OWN_CELL.match(cells[1]))
