"""Parse one baseline file, which any tool may have written: XML, a feed, robots.txt or CSV."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import TextIOWrapper
from itertools import chain
from tempfile import TemporaryFile
from typing import IO
from zipfile import is_zipfile

from ...formats import limits
from ...formats.robots_txt import RobotsTxt
from ...formats.values import quoted
from .errors import NOT_A_SITEMAP, UnreadableError
from .parsed import ParsedURL
from .tables import parse_table
from .xml_files import CHUNK, parse_xml

_ROBOTS = re.compile(r"^[ \t]*(user-agent|sitemap)[ \t]*:", re.IGNORECASE | re.MULTILINE)
_HTML = re.compile(r"<(!doctype\s+)?html", re.IGNORECASE)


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
    head = text.read(CHUNK).lstrip()
    if not head:
        raise UnreadableError("it is empty")
    if is_web_page(head):
        raise UnreadableError(f"it is a web page. {NOT_A_SITEMAP}")
    if "\0" in head:
        raise UnreadableError("it holds NUL bytes, so it is neither XML nor text. Save it as CSV")

    if head.startswith("<"):
        rest = iter(partial(text.read, CHUNK), "")
        return parse_xml(chain([head], rest))
    if _ROBOTS.search(head):
        return _parse_robots_txt(head)
    text.seek(0)
    return parse_table(text, may_be_csv=may_be_csv)


def _parse_robots_txt(text: str) -> Iterator[ParsedURL]:
    sitemaps = RobotsTxt(text).sitemaps
    if not sitemaps:
        raise UnreadableError("it is a robots.txt with no Sitemap line. Give the index")
    for url in sitemaps:
        yield ParsedURL("entry point", url)
