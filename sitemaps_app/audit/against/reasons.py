"""Why a page is no longer listed, as far as the rest of the check can tell."""

from __future__ import annotations

from collections import defaultdict
from itertools import islice
from urllib.parse import unquote

from ...conf.origins import Origin
from ...conf.robots import RobotsFilter, Rules
from ..entry_table import EntryTable
from ..kinds import Kind
from ..report import Finding, Report
from ..sample import folder_of

_MOST_ROWS = 10_000
_URLS_FOR_FOLDERS = 200


class Reasons:
    def __init__(self, origin: Origin, rules: Rules, report: Report, entries: EntryTable) -> None:
        self._origin, self._robots = origin.url, RobotsFilter(origin, rules)
        own = (each for each in report.findings(Kind.SKIPPED_ROW) if each.origin == origin.url)
        self._rows: dict[str | None, dict[str, Finding]] = defaultdict(dict)
        for finding in islice(own, _MOST_ROWS):
            self._rows[finding.source][str(finding.row).strip("'")] = finding
        self._folders = {
            stats.source: {
                folder_of(url) for _, url in islice(entries.urls(stats), _URLS_FOR_FOLDERS)
            }
            for stats in report.stats_by_source
            if stats.origin == origin.url and stats.source in self._rows
        }
        failing = report.findings(Kind.FAILING_SOURCE)
        self._failing = next((each for each in failing if each.origin == origin.url), None)

    def known(self, url: str) -> str | None:
        if rule := self._robots.closing_rule(url):
            return f"SITEMAPS_ROBOTS disallows it with the rule {rule}"
        path = unquote(url.removeprefix(self._origin))
        for rows in self._rows_that_would_lie_beside(url):
            for name in (path, *path.split("/")):
                if row := rows.get(name):
                    return f"{row.source}, row {row.row}, is left out by a fault: {row.cause}"
        return None

    def likely(self, url: str) -> str | None:
        """A row that fails has no URL, so unless the URL holds its key, this is a guess."""
        for rows in self._rows_that_would_lie_beside(url):
            row = next(iter(rows.values()))
            others = f", or another of its {len(rows):,} bad rows" if len(rows) > 1 else ""
            return f"it may be {row.source}, row {row.row}{others}: {row.cause}"
        if self._failing:
            return f"it may belong to {self._failing.source or 'a source'}, which cannot be built"
        return None

    def _rows_that_would_lie_beside(self, url: str) -> list[dict[str, Finding]]:
        return [
            self._rows[source]
            for source, folders in self._folders.items()
            if not folders or folder_of(url) in folders
        ]
