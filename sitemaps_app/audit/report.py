"""Collect the findings and the figures of one run of sitemap_check."""

from __future__ import annotations

import sqlite3
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, get_args

import django

from ..formats.values import one_line
from .kinds import Kind, Level

# Called with a unit, such as "pages", and how many more of them are done.
Progress = Callable[[str, int], object]

_LIBRARY_FOLDERS = (Path(django.__file__).parent, Path(__file__).parent.parent)


@dataclass
class SourceStats:
    """The totals of one source on one origin."""

    origin: str
    source: str
    files: int = 0
    entries: int = 0
    bytes: int = 0
    seconds: float = 0
    queries: int = 0
    pages: int = 0
    reads: str = ""  # "columns", "instances" or "items".
    obstacles: dict[str, str] = field(default_factory=dict)  # Why each method is called.


@dataclass
class Comparison:
    """The totals of `--against`."""

    files: int = 0
    baseline: int = 0
    lost: int = 0
    added: int = 0
    invalid: int = 0  # Entries of the baseline that hold no URL.
    rendered: dict[str, int] = field(default_factory=dict)  # Lost pages, by what they answer.
    by_path: dict[str, str] = field(default_factory=dict)  # From an old origin to the new one.
    passed_over: list[str] = field(default_factory=list)  # Other tools' files, still in use.


class Finding(NamedTuple):
    origin: str
    source: str | None
    row: str | None
    url: str | None
    cause: str
    code: str | None = None  # A line of Python that completes the kind's fix.


class Report:
    """The findings of one run. They are kept in a temporary file, as every entry may have one."""

    def __init__(self, ignored: Collection[Kind] = ()) -> None:
        self._ignored = ignored
        self.stats_by_source: list[SourceStats] = []
        self.comparison: Comparison | None = None
        self.counts: Counter[Kind] = Counter()  # The findings that are shown.
        self._ignored_count = 0
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE findings (kind, origin, source, row, url, cause, code)")
        self._db.execute("CREATE INDEX by_kind ON findings (kind)")

    def close(self) -> None:
        self._db.close()

    def add(self, kind: Kind, finding: Finding) -> None:
        if kind in self._ignored:
            self._ignored_count += 1
        else:
            self.counts[kind] += 1
        # An ignored finding is stored too, since it may explain another.
        self._db.execute("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)", (kind.name, *finding))

    def note(
        self,
        kind: Kind,
        stats: SourceStats,
        cause: str,
        row: str | None = None,
        url: str | None = None,
    ) -> None:
        """Add a finding about the source that `stats` belongs to."""
        self.add(kind, Finding(stats.origin, stats.source, row, url, cause))

    def findings(self, kind: Kind) -> Iterator[Finding]:
        query = """
            SELECT origin, source, row, url, cause, code FROM findings WHERE kind = ? ORDER BY rowid
        """
        return map(Finding._make, self._db.execute(query, [kind.name]))

    def count(self, level: Level) -> int:
        return sum(count for kind, count in self.counts.items() if kind.level == level)

    def totals(self) -> dict[str, int]:
        """Count the findings by level, and under "ignored" if any kind is ignored."""
        totals = {level: self.count(level) for level in get_args(Level)}
        if self._ignored:
            totals["ignored"] = self._ignored_count
        return totals

    def passes(self, *, strict: bool) -> bool:
        if strict and self.count("warning"):
            return False
        return not self.count("error")


def describe(error: BaseException) -> str:
    """Return the error on one line, with the last line of the site's own code in its traceback."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if not any(path.is_relative_to(folder) for folder in _LIBRARY_FOLDERS):
            return f"{one_line(error)}, at {frame.filename}:{frame.lineno}"
    return one_line(error)
