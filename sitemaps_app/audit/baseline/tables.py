"""Parse a text file of the baseline: a URL on each line, or a CSV with a column of URLs."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import mode

from ...formats.values import quoted
from .errors import UnreadableError
from .parsed import ParsedURL

MAX_LINES = 2_000_000
_SAMPLE_LINES = 1000
_URL = re.compile(r"https?://|/", re.IGNORECASE)
_HEADING = re.compile(r"(page |full )?urls?|address|loc|link|(top )?pages?", re.IGNORECASE)
_MISTYPED_URL = re.compile(r"\S*[a-z]\S*/\S*", re.IGNORECASE)
_ROW_IN_CELL = re.compile(r"[\r\n](.{0,200}[\t,;|])?https?://")
# Text that often starts a CSV column, and hardly ever follows a comma inside a URL.
_OWN_CELL = re.compile(r"$|\d{1,4}[-./]\d\d?[-./]\d{1,4}$|https?://|.*[\s:]")


def parse_table(lines: Iterator[str], *, may_be_csv: bool) -> Iterator[ParsedURL]:
    """Yield each row's URL. Raise UnreadableError if the file could be read in several ways."""
    try:
        yield from _parse(lines, may_be_csv)
    except csv.Error as error:
        raise UnreadableError(f"a line is too long, or a quote is left open ({error})") from None
    except ValueError as error:
        raise UnreadableError(str(error)) from None


def _parse(lines: Iterator[str], may_be_csv: bool) -> Iterator[ParsedURL]:
    sample = list(islice(lines, _SAMPLE_LINES))
    # csv.Sniffer takes a comma inside a URL for a separator, and fails on a title above the table.
    layout = max((_TableLayout(sample, each) for each in "\t,;|"), key=_TableLayout.fit)
    is_csv = may_be_csv and layout.is_csv()
    if not is_csv:
        layout = _TableLayout(sample, "\t")  # No URL holds a tab.
    column = layout.url_column()

    has_seen_url = False
    for number, cells in _rows(chain(sample, lines), layout.separator):
        url = cells[column] if column < len(cells) else ""
        _check_row(number, cells, url, layout)
        if _URL.match(url) and (is_csv or len(url.split()) == 1):
            has_seen_url = True
            yield ParsedURL("page", url)
        elif not layout.is_heading(cells, is_above_urls=not has_seen_url):
            line = quoted(layout.separator.join(cells))
            yield ParsedURL("invalid", f"line {number:,}, {line}, is not one whole URL")


def _check_row(number: int, cells: list[str], url: str, layout: _TableLayout) -> None:
    """Raise ValueError for a row whose quotes or separators may have swallowed part of the file."""
    if any(map(_ROW_IN_CELL.search, cells)):
        raise ValueError(f"a quote on line {number:,} hides the URLs after it. Close the quote")
    if any(cells[layout.width :]) and _URL.match(url):
        raise ValueError(
            f"line {number:,} has more columns than the others, so {quoted(url)} may be cut "
            f"short. Put quotes round each cell that holds {layout.separator!r}"
        )


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row that is not blank or a comment, with the line it starts on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    last_line = 0
    for row in reader:
        first_line = last_line + 1  # A quoted cell may span several lines.
        last_line = reader.line_num
        if last_line > MAX_LINES:
            raise ValueError(f"it has over {MAX_LINES:,} lines. Split it, and give each part")
        cells = [cell.strip() for cell in row]
        is_blank_or_comment = not any(cells) or cells[0].startswith("#")
        if _has_url(cells) or not is_blank_or_comment:
            yield first_line, cells


def _has_url(cells: list[str]) -> bool:
    return any(map(_URL.match, cells))


def _may_mean_a_url(cell: str) -> bool:
    return bool(_URL.match(cell) or _MISTYPED_URL.fullmatch(cell[:200]))


class _TableLayout:
    """The first lines of a file, split into columns by one candidate separator."""

    def __init__(self, lines: list[str], separator: str) -> None:
        self.separator = separator
        self.header: list[str] = []
        self._rows: list[list[str]] = []  # Those that hold a URL.
        for _, cells in _rows(lines, separator):
            if _has_url(cells):
                self._rows.append(cells)
            elif not self._rows and not any(map(_may_mean_a_url, cells)):
                self.header = cells
        self._split = [cells for cells in self._rows if len(cells) > 1]
        self._clearly_split = sum(self._is_clearly_split(cells) for cells in self._split)
        usual_width = mode(len(cells) for cells in self._split) if self._split else 1
        self.width = max(usual_width, len(self.header))

    def fit(self) -> tuple[int, int, int]:
        """Return a score that is highest for the separator that the file most likely uses."""
        return len(self._split), len(self.header) > 1, self._clearly_split

    def is_csv(self) -> bool:
        """Return True if the separator divides columns, and False if it is part of the URLs."""
        if not self._split:
            return False
        are_all_split = len(self._split) == len(self._rows)
        are_all_splits_clear = self._clearly_split == len(self._split)
        has_url_heading = any(map(_HEADING.fullmatch, self.header))

        if are_all_splits_clear:
            return True
        if are_all_split and (len(self.header) > 1 or self._clearly_split):
            return True
        if has_url_heading and len(self.header) == 1:
            return False
        if not (has_url_heading or self._clearly_split or are_all_split):
            return False
        raise ValueError(
            f"the {self.separator!r} in {quoted(self.separator.join(self._split[0]))} may start a "
            "column or be part of the URL. If there are no columns, put the line 'URL' above the "
            "URLs. Otherwise add a line of headings, and give each row all of the columns"
        )

    def is_heading(self, cells: list[str], *, is_above_urls: bool) -> bool:
        """Return True for the header, which may be repeated, and for titles above the first URL."""
        return cells == self.header or (is_above_urls and not any(map(_may_mean_a_url, cells)))

    def url_column(self) -> int:
        """Return the column with a heading such as "URL", or else the one with the most URLs."""
        url_counts = self._url_counts_by_column()
        if not url_counts:
            return 0
        named = [column for column, name in enumerate(self.header) if _HEADING.fullmatch(name)]
        columns = [column for column in named if column in url_counts]
        if not columns:
            most = max(url_counts.values())
            columns = [column for column, count in url_counts.items() if count == most]
        if len(columns) > 1:
            raise ValueError(
                f"columns {columns[0] + 1} and {columns[1] + 1} both hold URLs. Give the heading "
                "'URL' to the one with the pages, and to no other"
            )
        return columns[0]

    def _url_counts_by_column(self) -> Counter[int]:
        return Counter(
            column for cells in self._rows for column, cell in enumerate(cells) if _URL.match(cell)
        )

    def _is_clearly_split(self, cells: list[str]) -> bool:
        """Return False if the row could also be one URL that holds the separator."""
        may_be_cut_url = _URL.match(cells[0]) and not cells[0].endswith("/")
        return self.separator == "\t" or not may_be_cut_url or bool(_OWN_CELL.match(cells[1]))
