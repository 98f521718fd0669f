"""A report as lines of text or of JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import groupby, islice
from textwrap import wrap
from typing import get_args

from ..protocol.entries.text import one_line
from .kinds import Kind, Level
from .report import Comparison, Finding, Report, SourceStats

EXAMPLES = 3
_COLUMNS = ("Source", "Files", "Entries", "Bytes", "Seconds", "Queries", "Pages")


def text_lines(
    report: Report,
    examples: int = EXAMPLES,
    paint: Callable[[Level, str], str] = lambda level, text: text,
) -> Iterator[str]:
    for origin, stats_by_source in groupby(report.stats_by_source, key=lambda stats: stats.origin):
        yield from (origin, *_table(list(stats_by_source)), "")
    if report.comparison:
        yield from (*_comparison(report.comparison), "")
    has_several_origins = len({stats.origin for stats in report.stats_by_source}) > 1
    for kind in Kind:
        if count := report.counts[kind]:
            yield paint(kind.level, f"{kind.level.upper()} {kind.code} ({count:,}): {kind.heading}")
            for finding in islice(report.findings(kind), examples):
                yield f"  {_place(finding, has_several_origins)}"
                yield f"    {finding.cause}"
            if count > examples:
                yield f"  ... and {count - examples:,} more"
            yield from wrap(kind.fix, 96, initial_indent="  Fix: ", subsequent_indent=" " * 7)
            yield ""


def summary(report: Report) -> str:
    entries = sum(stats.entries for stats in report.stats_by_source)
    pages = sum(stats.pages for stats in report.stats_by_source)
    found = ", ".join(_counted(report.count(level), level) for level in get_args(Level))
    return (
        f"Checked {_counted(entries, 'entry', 'entries')} and {_counted(pages, 'page')}: {found}."
    )


def json_lines(report: Report, *, strict: bool) -> Iterator[str]:
    """One object, written a finding at a time."""
    head = {
        "ok": report.passes(strict=strict),
        "counts": {level: report.count(level) for level in get_args(Level)},
        "sources": [asdict(t) | {"seconds": round(t.seconds, 3)} for t in report.stats_by_source],
    }
    if report.comparison:
        head["against"] = asdict(report.comparison)
    yield json.dumps(head).removesuffix("}") + ', "findings": ['
    left = report.counts.total()
    for kind in Kind:
        for finding in report.findings(kind):
            left -= 1
            fields = {"level": kind.level, "kind": kind.code, **finding._asdict(), "fix": kind.fix}
            yield json.dumps(fields) + ("," if left else "")
    yield "]}"


def _table(stats_by_source: list[SourceStats]) -> Iterator[str]:
    rows = [_COLUMNS, *map(_cells, stats_by_source)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *figures in rows:
        yield "  ".join(["", name.ljust(first), *map(str.rjust, figures, widths)])
    for stats in stats_by_source:
        if stats.reads:
            yield f"  {stats.source} is built from {stats.reads}."
        for name, why in stats.obstacles.items():
            yield f"    {name} is called for each row: {one_line(why)}"


def _comparison(totals: Comparison) -> Iterator[str]:
    baseline = f"{_counted(totals.baseline, 'URL')} in {_counted(totals.files, 'file')}"
    yield f"Against {baseline}: {totals.lost:,} lost, {totals.added:,} added."
    if rendered := sum(totals.rendered.values()):
        outcomes = ", ".join(f"{count:,} {name}" for name, count in sorted(totals.rendered.items()))
        yield f"  Rendered {rendered:,} of the lost: {outcomes}."
    for old, new in totals.by_path.items():
        yield f"  The paths on {old} are compared with those on {new}."
    for url in totals.passed_over:
        yield f"  {url} is not compared, since the site still names it and does not build it."
    if totals.invalid:
        entries = _counted(totals.invalid, "entry", "entries")
        yield f"  Not compared, for lack of a valid URL: {entries}."


def _cells(stats: SourceStats) -> list[str]:
    sizes = (f"{count:,}" for count in (stats.files, stats.entries, stats.bytes))
    return [stats.source, *sizes, f"{stats.seconds:.2f}", f"{stats.queries:,}", f"{stats.pages:,}"]


def _place(finding: Finding, with_origin: bool) -> str:
    origin, source, row, url, _ = finding
    is_origin_needed = with_origin and not (url or "").startswith(f"{origin}/")
    parts = [origin if is_origin_needed else None, source, row and f"row {row}", url]
    return ", ".join(filter(None, parts)) or origin


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"
