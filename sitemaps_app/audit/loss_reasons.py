"""Explain why a page is no longer listed, from the robots rules and the other findings."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from ..conf import Origin
from ..robots import RobotsFilter, Rules
from .entry_table import EntryTable
from .kinds import Kind
from .report import Finding, Report
from .sample import folder_of

_MAX_BAD_ROWS = 10_000
_URLS_FOR_FOLDERS = 200

_BadRows = dict[str, Finding]  # One source's, by primary key or item.


class LossReasons:
    """The reasons that the lost pages of one origin may have."""

    def __init__(self, origin: Origin, rules: Rules, report: Report, entries: EntryTable) -> None:
        self._origin = origin.url
        self._robots = RobotsFilter(origin, rules)

        self._bad_rows: dict[str | None, _BadRows] = defaultdict(dict)
        for finding in islice(self._findings(report, Kind.SKIPPED_ROW), _MAX_BAD_ROWS):
            self._bad_rows[finding.source][str(finding.row).strip("'")] = finding

        # A bad row has no URL, but it would probably lie where its source's other URLs do.
        self._folders: dict[str, set[str]] = {}
        for stats in report.stats_by_source:
            if stats.origin == origin.url and stats.source in self._bad_rows:
                sample = islice(entries.urls(stats), _URLS_FOR_FOLDERS)
                self._folders[stats.source] = {folder_of(url) for _, url in sample}

        self._failing_source = next(self._findings(report, Kind.FAILING_SOURCE), None)

    def explain(self, url: str) -> str | None:
        return self.known(url) or self._likely(url)

    def known(self, url: str) -> str | None:
        """Return the robots rule that blocks the URL, or the bad row whose key is in it."""
        if rule := self._robots.closing_rule(url):
            return f"SITEMAPS_ROBOTS disallows it with the rule {rule}"
        path = unquote(url.removeprefix(self._origin))
        for rows in self._bad_rows_in_same_folder(url):
            for name in (path, *path.split("/")):
                if row := rows.get(name):
                    return f"{row.source}, row {row.row}, is left out by a fault: {row.cause}"
        return None

    def _likely(self, url: str) -> str | None:
        """Guess at a bad row or a failing source."""
        if candidates := self._bad_rows_in_same_folder(url):
            rows = candidates[0]
            row = next(iter(rows.values()))
            others = f", or another of its {len(rows):,} bad rows" if len(rows) > 1 else ""
            return f"it may be {row.source}, row {row.row}{others}: {row.cause}"
        if self._failing_source:
            name = self._failing_source.source or "a source"
            return f"it may belong to {name}, which cannot be built"
        return None

    def _bad_rows_in_same_folder(self, url: str) -> list[_BadRows]:
        """Return the bad rows of each source that lists URLs in this folder, or none at all."""
        return [
            self._bad_rows[source]
            for source, folders in self._folders.items()
            if not folders or folder_of(url) in folders
        ]

    def _findings(self, report: Report, kind: Kind) -> Iterator[Finding]:
        return (finding for finding in report.findings(kind) if finding.origin == self._origin)
