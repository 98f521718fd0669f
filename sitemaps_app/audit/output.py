"""Print the report of sitemap_check, as text or as JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import groupby, islice
from textwrap import wrap

from ..formats.values import one_line
from .kinds import Kind, Level
from .report import Comparison, Finding, Report, SourceStats

EXAMPLES = 3
_COLUMNS = ("Source", "Files", "Entries", "Bytes", "Seconds", "Queries", "Pages")


def text_lines(
    report: Report,
    *,
    is_verbose: bool = False,
    paint: Callable[[Level, str], str] = lambda level, text: text,
) -> Iterator[str]:
    """Yield the report as text. `is_verbose` adds every finding, and how each source is read."""
    for origin, group in groupby(report.stats_by_source, key=lambda stats: stats.origin):
        stats_by_source = list(group)
        yield origin
        yield from _table(stats_by_source)
        if is_verbose:
            yield from _how_sources_are_read(stats_by_source)
        yield ""
    if report.comparison:
        yield from _comparison(report.comparison)
        yield ""
    for kind in Kind:
        if count := report.counts[kind]:
            yield paint(kind.level, f"{kind.level.upper()} {kind.code} ({count:,}): {kind.heading}")
            yield from _findings_with_fix(report, kind, count if is_verbose else EXAMPLES)
            yield ""


def _findings_with_fix(report: Report, kind: Kind, most: int) -> Iterator[str]:
    has_several_origins = len({stats.origin for stats in report.stats_by_source}) > 1
    code_lines = []
    for finding in islice(report.findings(kind), most):
        yield f"  {_subject(finding, has_several_origins)}"
        yield f"    {finding.cause}"
        if finding.code:
            code_lines.append(finding.code)
    if report.counts[kind] > most:
        yield f"  ... and {report.counts[kind] - most:,} more"
    indent = " " * len("  Fix: ")
    yield from wrap(kind.fix, 96, initial_indent="  Fix: ", subsequent_indent=indent)
    for line in dict.fromkeys(code_lines):
        yield indent + line


def summary_line(report: Report) -> str:
    entries = sum(stats.entries for stats in report.stats_by_source)
    pages = sum(stats.pages for stats in report.stats_by_source)
    checked = f"{_counted(entries, 'entry', 'entries')} and {_counted(pages, 'page')}"
    found = [
        f"{count:,} ignored" if name == "ignored" else _counted(count, name)
        for name, count in report.totals().items()
    ]
    return f"Checked {checked}: {', '.join(found)}."


def json_lines(report: Report, *, strict: bool) -> Iterator[str]:
    """Yield the report as one JSON object, a finding at a time."""
    head = {
        "ok": report.passes(strict=strict),
        "counts": report.totals(),
        "sources": [
            asdict(stats) | {"seconds": round(stats.seconds, 3)} for stats in report.stats_by_source
        ],
    }
    if report.comparison:
        head["against"] = asdict(report.comparison)
    yield json.dumps(head).removesuffix("}") + ', "findings": ['
    remaining = report.counts.total()
    shown_kinds = [kind for kind in Kind if report.counts[kind]]
    for kind in shown_kinds:
        for finding in report.findings(kind):
            remaining -= 1
            yield json.dumps(_json_fields(kind, finding)) + ("," if remaining else "")
    yield "]}"


def _json_fields(kind: Kind, finding: Finding) -> dict[str, str | None]:
    return {
        "level": kind.level,
        "kind": kind.code,
        "origin": finding.origin,
        "source": finding.source,
        "row": finding.row,
        "url": finding.url,
        "cause": finding.cause,
        "fix": f"{kind.fix} {finding.code}" if finding.code else kind.fix,
    }


def _table(stats_by_source: list[SourceStats]) -> Iterator[str]:
    rows = [list(_COLUMNS)] + [_cells(stats) for stats in stats_by_source]
    widths = [max(len(row[column]) for row in rows) for column in range(len(_COLUMNS))]
    for row in rows:
        name = row[0].ljust(widths[0])
        figures = [cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True)]
        yield f"  {name}  {'  '.join(figures)}"


def _how_sources_are_read(stats_by_source: list[SourceStats]) -> Iterator[str]:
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
    return [
        stats.source,
        f"{stats.files:,}",
        f"{stats.entries:,}",
        f"{stats.bytes:,}",
        f"{stats.seconds:.2f}",
        f"{stats.queries:,}",
        f"{stats.pages:,}",
    ]


def _subject(finding: Finding, with_origin: bool) -> str:
    """Return what the finding is about, such as "products, row 7, https://example.org/p/7/"."""
    parts = []
    url_shows_origin = finding.url and finding.url.startswith(f"{finding.origin}/")
    if with_origin and not url_shows_origin:
        parts.append(finding.origin)
    if finding.source:
        parts.append(finding.source)
    if finding.row:
        parts.append(f"row {finding.row}")
    if finding.url:
        parts.append(finding.url)
    return ", ".join(parts) or finding.origin


def _counted(count: int, singular: str, plural: str = "") -> str:
    if count == 1:
        return f"1 {singular}"
    return f"{count:,} {plural or singular + 's'}"
