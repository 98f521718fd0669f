"""Build one source afresh, and judge its files and the rows that are not in them."""

from __future__ import annotations

from collections.abc import Callable

from ..building.addresses import Address
from ..building.builder import Builder, BuiltFile, EveryRowFailed
from ..building.walking import plan_sections, write_sections
from ..conf.roots import SiteRoot
from ..listing.problems import row_label
from ..protocol import limits
from ..protocol.entries.columns import CleanEntry, EntryColumns
from ..protocol.entries.dates import TOO_EARLY
from ..rows.batch import Batch
from ..rows.blocks import Span
from ..sources.registry import Registration
from .cost import Meter, route_for, way_of_building
from .entry_table import EntryTable
from .kinds import Kind
from .left_out import ClosedRows
from .report import Report, SourceStats, describe
from .robots import ServedRules

LARGE, FULL = 0.8, 0.9
_SKIPPED = {
    "row": Kind.SKIPPED_ROW,
    "image": Kind.SKIPPED_IMAGE,
    "video": Kind.SKIPPED_VIDEO,
    "link": Kind.SKIPPED_LINK,
    "value": Kind.SKIPPED_VALUE,
}


class SourceCheck:
    def __init__(
        self,
        registration: Registration,
        root: SiteRoot,
        robots: ServedRules,
        report: Report,
        stats: SourceStats,
        entry_table: EntryTable,
    ) -> None:
        self._registration, self._root = registration, root
        self._report, self._stats, self._entry_table = report, stats, entry_table
        self._robots, self._closed_rows = robots, ClosedRows(root.origin)
        self._meter = Meter(stats)
        self._row_count = 0
        self._example_url: str | None = None
        self._query_per_row: str | None = None
        # These hold one file's rows at a time.
        self._urls: dict[int, str] = {}
        self._left_out: dict[tuple[int, str | None], object] = {}
        self._repeats: list[CleanEntry] = []

    def run(self, seen: Callable[[EntryColumns], None]) -> None:
        def see(columns: EntryColumns) -> None:
            with self._meter.paused():
                self._urls.update(zip(columns.keys[::-1], columns.locations[::-1], strict=True))
                self._entry_table.add(self._stats, columns)
                seen(columns)

        try:
            with self._meter.running():
                builder = Builder(self._registration, self._root.origin, log=False)
                builder.lister.problems.on_left_out = self._leave_out
                builder.lister.problems.on_cleaned = self._entry_table.note_cleaning
                builder.on_repeats = self._repeats.extend
                planned = plan_sections(builder)
                self._meter.forget_statements()  # Planning repeats some, though not per row.
                for span, content in write_sections(builder, planned, see):
                    with self._meter.paused():
                        self._judge_file(span, content)
                        cut = content.cut if isinstance(content, BuiltFile) else None
                        self._judge_rows(builder, span if cut is None else span._replace(high=cut))
        except Exception as error:
            self._note(
                Kind.FAILING_SOURCE,
                describe(error),
                url=Address(self._registration).url(self._root),
            )
            return
        self._stats.reads, self._stats.obstacles = way_of_building(builder)
        if not self._row_count:
            self._judge_rows(builder, builder.rows.space)  # Those that the size sample has met.
            self._note(Kind.EMPTY_SOURCE, "it has no row to list, so the index leaves it out")
        for cause, url in self._closed_rows.broad_rules(self._stats.entries):
            self._note(Kind.BROAD_RULE, cause, url=url)
        if self._query_per_row:
            self._note(Kind.QUERY_PER_ROW, self._query_per_row)
        if self._example_url and (route := route_for(builder, self._example_url, self._row_count)):
            self._note(Kind.USE_ROUTE, f"a method makes {self._row_count:,} URLs that fit {route}")

    def _leave_out(self, batch: Batch, position: int, url: str | None) -> None:
        self._left_out[batch.keys[position], url] = batch.pks[position]

    def _judge_file(self, span: Span, content: BuiltFile | EveryRowFailed) -> None:
        url, limit = Address(self._registration, span).url(self._root), self._registration.limit
        if isinstance(content, EveryRowFailed):
            self._note(Kind.FAILING_SOURCE, "every row of this file fails", url=url)
            return
        if content.entries and (objection := self._robots.objection(url)):
            self._note(Kind.BLOCKED_FILE, objection, url=url)
        self._stats.files += 1
        self._stats.entries += content.entries
        self._stats.bytes += content.size
        entries = f"{content.entries:,} of {limit:,} entries"
        size = f"{content.size:,} of {limits.MAX_BYTES:,} bytes"
        if content.cut is not None:
            advice = f"try limit = {max(content.entries // 2, 1)}"
            self._note(Kind.OVERFLOW, f"it ends after {entries} and {size}; {advice}", url=url)
        elif content.size >= limits.MAX_BYTES * LARGE:
            self._note(Kind.LARGE_FILE, f"{size}, in {content.entries:,} entries", url=url)
        elif content.entries >= limit * FULL:
            self._note(Kind.FULL_FILE, entries, url=url)

    def _judge_rows(self, builder: Builder, span: Span) -> None:
        # The next file takes up those past an overflow. A repeat's links are not written.
        repeats = [
            each._replace(alternates=None) for each in self._repeats if each.key <= span.high
        ]
        self._entry_table.add(self._stats, repeats)
        keys = {*self._urls, *(each.key for each in repeats)}
        # A row in several languages has each of its problems once for each.
        for kind, key, row, reason in dict.fromkeys(builder.problems):
            keys.add(key)
            if kind in _SKIPPED:
                is_early = kind == "value" and TOO_EARLY in reason
                finding = Kind.EARLY_DATE if is_early else _SKIPPED[kind]
                self._note(finding, reason, row, self._urls.get(key))
        for (key, url), name in self._left_out.items():
            # The size sample and the search for translations read other files' rows too.
            if span.low <= key <= span.high and (url or key not in keys):
                keys.add(key)
                cause = self._closed_rows.explain(url) if url else "its location is None"
                self._note(Kind.LEFT_OUT, cause, row_label(name), url)
        self._row_count += len(keys)
        self._query_per_row = self._meter.query_per_row(len(keys)) or self._query_per_row
        self._example_url = self._example_url or next(iter(self._urls.values()), None)
        self._urls.clear()
        self._left_out.clear()
        self._repeats.clear()

    def _note(self, kind: Kind, cause: str, row: str | None = None, url: str | None = None) -> None:
        self._report.note(kind, self._stats, cause, row, url)
