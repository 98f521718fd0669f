"""Read the URLs from a text sitemap, or from a CSV that a crawler or a spreadsheet saved."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ...protocol.entries.text import quoted

MOST_LINES = 2_000_000
_SAMPLE_LINES = 1000
_URL = re.compile(r"https?://|/", re.IGNORECASE)
_HEADING = re.compile(r"(page |full )?urls?|address|loc|link|(top )?pages?", re.IGNORECASE)
_MISTYPED_URL = re.compile(r"\S*[a-z]\S*/\S*", re.IGNORECASE)
_ROW_IN_CELL = re.compile(r"[\r\n](.{0,200}[\t,;|])?https?://")
# What follows a separator between columns, and hardly ever a comma inside a URL.
_OWN_CELL = re.compile(r"$|\d{1,4}[-./]\d\d?[-./]\d{1,4}$|https?://|.*[\s:]")


def urls_in(lines: Iterator[str], *, may_be_csv: bool) -> Iterator[tuple[int, str, bool]]:
    """Yield each entry's line number and text, and whether that text is a URL.

    Raise ValueError or csv.Error if the file could be read in more than one way.
    """
    sample = list(islice(lines, _SAMPLE_LINES))
    # csv.Sniffer takes a comma inside a URL for a separator, and fails on a title above the table.
    layout = max((_Layout(sample, each) for each in "\t,;|"), key=_Layout.fit)
    if not (is_csv := may_be_csv and layout.is_csv()):
        layout = _Layout(sample, "\t")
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
        if end > MOST_LINES:
            raise ValueError(f"it has over {MOST_LINES:,} lines. Split it, and give each part")
        cells = [cell.strip() for cell in row]
        if any(map(_URL.match, cells)) or (any(cells) and not cells[0].startswith("#")):
            yield number, cells


def _may_mean_a_url(cell: str) -> bool:
    return bool(_URL.match(cell) or _MISTYPED_URL.fullmatch(cell[:200]))


class _Layout:
    """The first lines of a file, as one separator divides them."""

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
        return len(self._split), len(self.header) > 1, self._clearly_split

    def is_csv(self) -> bool:
        """Tell columns from URLs that hold the separator."""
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
