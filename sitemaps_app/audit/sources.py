"""Build one source without the cache, and check its files, its cost and its missing rows."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property

from ..build import login
from ..build.attributes import row_label
from ..build.files import Address, Builder, BuiltFile, EveryRowFailed
from ..build.groups import expand
from ..build.plan import plan_sections, write_sections
from ..conf import Origin, SiteRoot
from ..formats import limits
from ..formats.entries import CleanEntry, EntryColumns
from ..formats.values import TOO_EARLY, one_line
from ..robots import RobotsFilter, paths_on
from ..rows.batch import Batch
from ..rows.orm import on_each_statement
from ..rows.ranges import KeyRange
from ..sources.registry import Registration
from .entries import EntryTable
from .report import Kind, Report, SourceStats, describe
from .robots import ServedRobotsTxt

# With fewer, a repeated query may be chance.
MIN_REPEATS = 5

LARGE, FULL = 0.8, 0.9  # Shares of the byte limit and of the entry limit.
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
        self._robots, self._blocked_rows = robots, _BlockedRows(root.origin)
        self._timer = _QueryTimer(stats)
        self._row_count = 0
        self._query_per_row: str | None = None
        # These three hold the rows of one file at a time.
        self._urls: dict[int, str] = {}
        self._left_out: dict[tuple[int, str | None], object] = {}
        self._repeats: list[CleanEntry] = []

    def run(self, on_entries: Callable[[EntryColumns], None]) -> None:
        """Build every section, and pass each batch of entries to `on_entries`."""

        def add(columns: EntryColumns) -> None:
            with self._timer.paused():
                self._urls.update(zip(columns.keys[::-1], columns.locations[::-1], strict=True))
                self._entry_table.add(self._stats, columns)
                on_entries(columns)

        try:
            with self._timer.running():
                builder = Builder(self._registration, self._root.origin, log=False)
                builder.reader.problems.on_left_out = self._leave_out
                builder.reader.problems.on_cleaned = self._entry_table.note_cleaning
                builder.on_repeats = self._repeats.extend
                planned = plan_sections(builder)
                self._timer.forget_statements()  # Planning repeats queries, but not per row.
                for key_range, content in write_sections(builder, planned, add):
                    with self._timer.paused():
                        self._check_file(key_range, content)
                        last_key = (
                            content.overflow_after if isinstance(content, BuiltFile) else None
                        )
                        self._check_rows(
                            builder,
                            key_range if last_key is None else key_range._replace(high=last_key),
                        )
        except Exception as error:
            self._note(
                Kind.FAILING_SOURCE,
                describe(error),
                url=Address(self._registration).url(self._root),
            )
            return
        self._stats.reads, self._stats.obstacles = _how_rows_are_read(builder)
        if not self._row_count:
            self._check_rows(builder, builder.rows.space)  # Rows read to estimate the size.
            self._note(Kind.EMPTY_SOURCE, "it has no row to list, so the index leaves it out")
        for cause, url in self._blocked_rows.broad_rules(self._stats.entries):
            self._note(Kind.BROAD_RULE, cause, url=url)
        if self._query_per_row:
            self._note(Kind.QUERY_PER_ROW, self._query_per_row)

    def _leave_out(self, batch: Batch, position: int, url: str | None) -> None:
        self._left_out[batch.keys[position], url] = batch.pks[position]

    def _check_file(self, key_range: KeyRange, content: BuiltFile | EveryRowFailed) -> None:
        url, limit = (
            Address(self._registration, key_range).url(self._root),
            self._registration.limit,
        )
        if isinstance(content, EveryRowFailed):
            self._note(Kind.FAILING_SOURCE, "every row of this file fails", url=url)
            return
        if content.entries and (why_blocked := self._robots.why_blocked(url)):
            self._note(Kind.BLOCKED_FILE, why_blocked, url=url)
        self._stats.files += 1
        self._stats.entries += content.entries
        self._stats.bytes += content.size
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
        # Rows past an overflow belong to the next file. A duplicate's links are not written.
        repeats = [
            each._replace(alternates=None) for each in self._repeats if each.key <= key_range.high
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
            if key_range.low <= key <= key_range.high and (url or key not in keys):
                keys.add(key)
                self._note(Kind.LEFT_OUT, self._why_left_out(url), row_label(name), url)
        self._row_count += len(keys)
        self._query_per_row = self._timer.query_per_row(len(keys)) or self._query_per_row
        self._urls.clear()
        self._left_out.clear()
        self._repeats.clear()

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


class _QueryTimer:
    """Count a build's seconds and queries, and detect a query that runs for each row."""

    def __init__(self, stats: SourceStats) -> None:
        self._stats = stats
        self._statements: Counter[str] = Counter()

    @contextmanager
    def running(self) -> Iterator[None]:
        with on_each_statement(self._count), self._timing(1):
            yield

    def paused(self) -> AbstractContextManager[None]:
        """Stop the clock while the checks themselves run."""
        return self._timing(-1)

    def forget_statements(self) -> None:
        self._statements.clear()

    def query_per_row(self, rows: int) -> str | None:
        """Describe the statement, if any, that ran for most of the rows since the last call."""
        sql, times = max(self._statements.items(), key=lambda pair: pair[1], default=("", 0))
        self.forget_statements()
        if rows < MIN_REPEATS or times < max(rows / 2, MIN_REPEATS):
            return None
        _, word, tables = sql.partition(" FROM ")
        shown = f"SELECT ...{word}{tables}" if word and sql.startswith("SELECT") else sql
        return f"{times:,} times for {rows:,} rows: {one_line(shown[:200])}"

    @contextmanager
    def _timing(self, sign: int) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._stats.seconds += sign * (time.perf_counter() - started)

    def _count(self, sql: str) -> None:
        self._stats.queries += 1
        self._statements[sql] += 1


def _how_rows_are_read(builder: Builder) -> tuple[str, dict[str, str]]:
    """Return "columns", "instances" or "items", and why each method has to be called."""
    reader = builder.reader
    if builder.rows.queryset is None:
        return "items", {}
    obstacles = dict(reader.attributes.obstacles)
    if builder.source.entries is not None:
        obstacles = {"entries": "it is never replaced by columns"}
    return "instances" if reader.selection.items else "columns", obstacles


class _BlockedRows:
    """Explain which robots rule leaves a row out, and find rules that look too broad."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._by_rule: Counter[str] = Counter()
        self._inside_words: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    @cached_property
    def _filter(self) -> RobotsFilter:
        return RobotsFilter(self._origin)

    def explain(self, url: str) -> str:
        if not (rule := self._filter.closing_rule(url)):  # A function gave other rules this time.
            return "SITEMAPS_ROBOTS disallows it"
        self._by_rule[rule] += 1
        cause = f"SITEMAPS_ROBOTS disallows it with the rule {rule}"
        if _ends_inside_word(rule, paths_on(self._origin, [url])[0]):
            self._inside_words[rule] += 1
            self._examples.setdefault(rule, url)
            return f"{cause}, which ends inside a word"
        return cause

    def broad_rules(self, listed: int) -> Iterator[tuple[str, str | None]]:
        """Yield each cause with an example URL. `listed` is the number of entries that remain."""
        if self._by_rule and not listed:
            rules = " and ".join(rule for rule, _ in self._by_rule.most_common(3))
            more = " and others" if len(self._by_rule) > 3 else ""
            yield f"the whole source is closed by {rules}{more}", None
        for rule, count in self._inside_words.items():
            cause = f"{rule} ends inside a word, and so closes {count:,} of the source's URLs"
            yield cause, self._examples[rule]


def _ends_inside_word(rule: str, path: str) -> bool:
    """Return True for a rule such as "/cart" that matches "/cartridges/" or "/cart-covers/"."""
    if not rule[-1].isalnum():
        return False
    end = 0
    for part in rule.split("*"):
        if (start := path.find(part, end)) < 0:
            return False
        end = start + len(part)
    return re.match(r"[\w%-]", path[end:]) is not None
