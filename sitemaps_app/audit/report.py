"""What a check has found."""

from __future__ import annotations

import sqlite3
import traceback
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import django

from ..protocol.entries.text import one_line
from .kinds import Kind, Level

_NOT_THE_SITES = (Path(django.__file__).parent, Path(__file__).parent.parent)


@dataclass
class SourceStats:
    """What one source came to, for one origin."""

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
    by_path: dict[str, str] = field(default_factory=dict)  # From an origin of then to one of now.
    passed_over: list[str] = field(default_factory=list)  # Others' files that the site still names.


class Finding(NamedTuple):
    origin: str
    source: str | None
    row: str | None
    url: str | None
    cause: str


class Report:
    """Every entry may be at fault, so the findings wait in a temporary file."""

    def __init__(self) -> None:
        self.stats_by_source: list[SourceStats] = []
        self.comparison: Comparison | None = None
        self.counts: Counter[Kind] = Counter()
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE findings (kind, origin, source, row, url, cause)")
        self._db.execute("CREATE INDEX by_kind ON findings (kind)")

    def close(self) -> None:
        self._db.close()

    def add(self, kind: Kind, finding: Finding) -> None:
        self.counts[kind] += 1
        self._db.execute("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?)", (kind.name, *finding))

    def note(
        self,
        kind: Kind,
        stats: SourceStats,
        cause: str,
        row: str | None = None,
        url: str | None = None,
    ) -> None:
        self.add(kind, Finding(stats.origin, stats.source, row, url, cause))

    def findings(self, kind: Kind) -> Iterator[Finding]:
        query = "SELECT origin, source, row, url, cause FROM findings WHERE kind = ? ORDER BY rowid"
        return map(Finding._make, self._db.execute(query, [kind.name]))

    def count(self, level: Level) -> int:
        return sum(count for kind, count in self.counts.items() if kind.level == level)

    def passes(self, *, strict: bool) -> bool:
        return not self.count("error") and not (strict and self.count("warning"))


def describe(error: BaseException) -> str:
    """The error, and the last line of the site's own code that it passed through."""
    own = [
        f", at {frame.filename}:{frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
        if not any(map(Path(frame.filename).is_relative_to, _NOT_THE_SITES))
    ]
    return one_line(error) + "".join(own[-1:])
