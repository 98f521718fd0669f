"""Build one source without the cache, and check its files, its cost and its missing rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..building import login
from ..building.attributes import row_label
from ..building.files import Address, Builder, BuiltFile, EveryRowFailed
from ..building.groups import expand
from ..building.plan import plan_sections, write_sections
from ..conf import Origin, SiteRoot
from ..formats import limits
from ..formats.entries import CleanEntry, EntryColumns
from ..formats.values import TOO_EARLY
from ..rows.batch import Batch
from ..rows.ranges import KeyRange
from ..sources.registry import Registration
from .blocked_rows import BlockedRows
from .entry_table import EntryTable
from .kinds import Kind
from .query_timer import QueryTimer
from .report import Report, SourceStats, describe
from .robots import ServedRobotsTxt

LARGE = 0.8  # Of the byte limit.
FULL = 0.9  # Of the entry limit.
_SKIPPED = {
    "row": Kind.SKIPPED_ROW,
    "image": Kind.SKIPPED_IMAGE,
    "video": Kind.SKIPPED_VIDEO,
    "link": Kind.SKIPPED_LINK,
    "value": Kind.SKIPPED_VALUE,
}


class SourceChecks:
    """Build one source's files, and report on them."""

    def __init__(
        self,
        registration: Registration,
        root: SiteRoot,
        robots: ServedRobotsTxt,
        report: Report,
        stats: SourceStats,
        entry_table: EntryTable,
    ) -> None:
        self._registration, self._root = registration, root
        self._report, self._stats, self._entry_table = report, stats, entry_table
        self._robots, self._blocked_rows = robots, BlockedRows(root.origin)
        self._timer = QueryTimer(stats)
        self._row_count = 0
        self._query_per_row: str | None = None
        # These three hold the rows of one file at a time.
        self._urls: dict[int, str] = {}  # Each row's first URL, by its key.
        self._left_out: dict[tuple[int, str | None], object] = {}  # From key and URL to the row.
        self._repeats: list[CleanEntry] = []  # Dropped, as the file has their URLs already.

    def run(self, on_entries: Callable[[EntryColumns], None]) -> None:
        """Build every section, and pass each batch of entries to `on_entries`."""
        try:
            with self._timer.running():
                builder = self._build(on_entries)
        except Exception as error:
            source_url = Address(self._registration).url(self._root)
            self._note(Kind.FAILING_SOURCE, describe(error), url=source_url)
            return
        self._stats.reads, self._stats.obstacles = _how_rows_are_read(builder)
        if not self._row_count:
            self._check_rows(builder, builder.rows.space)  # Rows read to estimate the size.
            self._note(Kind.EMPTY_SOURCE, "it has no row to list, so the index leaves it out")
        for cause, url in self._blocked_rows.broad_rules(self._stats.entries):
            self._note(Kind.BROAD_RULE, cause, url=url)
        if self._query_per_row:
            self._note(Kind.QUERY_PER_ROW, self._query_per_row)

    def _build(self, on_entries: Callable[[EntryColumns], None]) -> Builder:
        builder = Builder(self._registration, self._root.origin, log=False)
        builder.reader.problems.on_left_out = self._leave_out
        builder.reader.problems.on_cleaned = self._entry_table.note_cleaning
        builder.on_repeats = self._repeats.extend

        def add(columns: EntryColumns) -> None:
            with self._timer.paused():
                # Backwards, so that the first of a row's URLs is the one that stays.
                self._urls.update(zip(columns.keys[::-1], columns.locations[::-1], strict=True))
                self._entry_table.add(self._stats, columns)
                on_entries(columns)

        planned = plan_sections(builder)
        self._timer.forget_statements()  # Planning repeats queries, but not per row.
        for key_range, content in write_sections(builder, planned, add):
            with self._timer.paused():
                self._check_file(key_range, content)
                self._check_rows(builder, _keys_written(key_range, content))
        return builder

    def _leave_out(self, batch: Batch, position: int, url: str | None) -> None:
        self._left_out[batch.keys[position], url] = batch.pks[position]

    def _check_file(self, key_range: KeyRange, content: BuiltFile | EveryRowFailed) -> None:
        url = Address(self._registration, key_range).url(self._root)
        if isinstance(content, EveryRowFailed):
            self._note(Kind.FAILING_SOURCE, "every row of this file fails", url=url)
            return
        why_blocked = self._robots.why_blocked(url)
        if why_blocked and content.entries:
            self._note(Kind.BLOCKED_FILE, why_blocked, url=url)
        self._stats.files += 1
        self._stats.entries += content.entries
        self._stats.bytes += content.size

        limit = self._registration.limit
        entries = f"{content.entries:,} of {limit:,} entries"
        size = f"{content.size:,} of {limits.MAX_BYTES:,} bytes"
        if content.overflow_after is not None:
            advice = f"try limit = {max(content.entries // 2, 1)}"
            self._note(Kind.OVERFLOW, f"it ends after {entries} and {size}; {advice}", url=url)
        elif content.size >= limits.MAX_BYTES * LARGE:
            self._note(Kind.LARGE_FILE, f"{size}, in {content.entries:,} entries", url=url)
        elif content.entries >= limit * FULL:
            self._note(Kind.FULL_FILE, entries, url=url)

    def _check_rows(self, builder: Builder, key_range: KeyRange) -> None:
        """Report the rows of one section that were left out, in whole or in part."""
        keys = set(self._urls)
        keys |= self._add_repeats(key_range)
        keys |= self._note_problems(builder)
        keys |= self._note_left_out(key_range, keys)
        self._row_count += len(keys)
        self._query_per_row = self._timer.query_per_row(len(keys)) or self._query_per_row
        self._urls.clear()
        self._left_out.clear()
        self._repeats.clear()

    def _add_repeats(self, key_range: KeyRange) -> set[int]:
        """Give the dropped duplicates to the table, which reports them. Return their keys."""
        # Rows past an overflow belong to the next file. A duplicate's links are not written.
        repeats = [
            each._replace(alternates=None) for each in self._repeats if each.key <= key_range.high
        ]
        self._entry_table.add(self._stats, repeats)
        return {each.key for each in repeats}

    def _note_problems(self, builder: Builder) -> set[int]:
        """Report the bad rows, images and other values. Return their rows' keys."""
        keys = set()
        # A row in several languages has each of its problems once for each.
        for part, key, row, reason in dict.fromkeys(builder.problems):
            keys.add(key)
            if part == "value" and TOO_EARLY in reason:
                self._note(Kind.EARLY_DATE, reason, row, self._urls.get(key))
            elif part in _SKIPPED:
                self._note(_SKIPPED[part], reason, row, self._urls.get(key))
        return keys

    def _note_left_out(self, key_range: KeyRange, accounted_for: set[int]) -> set[int]:
        """Report the rows with no URL, or with one that crawlers may not see. Return their keys."""
        keys = set()
        for (key, url), row in self._left_out.items():
            # The size sample and the search for translations read other files' rows too.
            if not key_range.low <= key <= key_range.high:
                continue
            # A row may lack a URL in only some languages, or for a fault that is reported already.
            if not url and (key in accounted_for or key in keys):
                continue
            keys.add(key)
            self._note(Kind.LEFT_OUT, self._why_left_out(url), row_label(row), url)
        return keys

    def _why_left_out(self, url: str | None) -> str:
        if not url:
            return "its location is None"
        if login.needs_login(self._root.origin, url):
            return login.REASON
        return self._blocked_rows.explain(url)

    def _note(self, kind: Kind, cause: str, row: str | None = None, url: str | None = None) -> None:
        self._report.note(kind, self._stats, cause, row, url)


def build_sections(
    registration: Registration, origin: Origin, on_entries: Callable[[EntryColumns], None]
) -> Iterator[BuiltFile]:
    """Build a source's sections, and pass their entries to `on_entries`. Raise if one fails."""
    for group in expand(registration, origin):
        builder = Builder(group, origin)
        for _, content in write_sections(builder, plan_sections(builder), on_entries):
            if isinstance(content, EveryRowFailed):
                raise content
            yield content


def _keys_written(key_range: KeyRange, content: BuiltFile | EveryRowFailed) -> KeyRange:
    """Return the part of a section's key range that fitted into its file."""
    if isinstance(content, BuiltFile) and content.overflow_after is not None:
        return key_range._replace(high=content.overflow_after)
    return key_range


def _how_rows_are_read(builder: Builder) -> tuple[str, dict[str, str]]:
    """Return "columns", "instances" or "items", and why each method has to be called."""
    reader = builder.reader
    if builder.rows.queryset is None:
        return "items", {}
    obstacles = dict(reader.attributes.obstacles)
    if builder.source.entries is not None:
        obstacles = {"entries": "it is never replaced by columns"}
    reads = "instances" if reader.selection.items else "columns"
    return reads, obstacles
