"""Run every check, for the command and for users' tests alike."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import Any

from ..conf.robots import RulesUnavailable, rules_for
from ..conf.roots import SiteRoot
from ..hosts.as_origin import NoSuchSite, as_origin
from ..protocol.entries.columns import EntryColumns
from ..protocol.entries.text import quoted
from ..sources import registry
from ..sources.registry import Registration
from .entries import EntryCheck
from .entry_table import EntryTable
from .kinds import Kind
from .pages import page_faults
from .report import Finding, Report, SourceStats
from .robots import ServedRules, check_cookies, read_robots
from .sources import SourceCheck
from .visitor import Visitor, visiting

DEFAULT_PAGES = 20

# Is told what is being counted, and how many more of it are done.
Progress = Callable[[str, int], object]
# Stands for `as_origin`.
Enter = Callable[..., Any]


def parse_pages(value: object) -> int | None:
    """How many pages of each source to render; None for all."""
    text = str(value).strip().lower()
    if text == "all":
        return None
    if not text.isdecimal() or len(text) > 12:
        raise ValueError(f'{quoted(value)} is not a number of pages; give digits, or "all"')
    return int(text)


@contextmanager
def audit(
    registrations: Sequence[Registration],
    roots: Sequence[SiteRoot],
    pages: int | None,
    progress: Progress = lambda what, count: None,
    enter: Enter = as_origin,
) -> Iterator[Report]:
    with closing(Report()) as report:
        with closing(EntryTable(report)) as entry_table, _without_logging():
            run = _Run(report, entry_table, progress, enter)
            for root in roots:
                with visiting(root) as visitor:
                    run.check_origin(root, visitor, registrations, pages)
            broken = {finding.origin for finding in report.findings(Kind.FAILING_SOURCE)}
            whole = {
                root.origin.url
                for root in roots
                if set(registry.sources_on(root.origin)) <= set(registrations)
            }
            entry_table.judge(whole - broken)
        yield report


class _Run:
    def __init__(
        self, report: Report, entry_table: EntryTable, progress: Progress, enter: Enter
    ) -> None:
        self._report, self._entry_table, self._progress, self._enter = (
            report,
            entry_table,
            progress,
            enter,
        )

    def check_origin(
        self,
        root: SiteRoot,
        visitor: Visitor,
        registrations: Sequence[Registration],
        pages: int | None,
    ) -> None:
        def note(kind: Kind, cause: object) -> None:
            self._report.add(kind, Finding(root.origin.url, None, None, root.index_url, str(cause)))

        def check_files(root: SiteRoot) -> list[SourceStats]:
            rules = rules_for(root.origin)
            robots = read_robots(visitor, root.index_url, rules, self._report)
            check_cookies(visitor, root.index_url, self._report)
            return [self._check_source(registration, root, robots) for registration in own]

        own = [registration for registration in registrations if registration.is_on(root.origin)]
        try:
            stats_by_source = self._enter(
                root, check_files, partial(note, Kind.MIDDLEWARE_ANSWERED)
            )
        except (NoSuchSite, RulesUnavailable) as error:
            note(Kind.FAILING_SOURCE, error)
            return
        for registration, stats in zip(own, stats_by_source, strict=True) if pages != 0 else ():
            ours = (pair for pair in self._entry_table.urls(stats) if visitor.serves(pair[1]))
            for row, url in islice(ours, pages):
                for kind, cause in page_faults(url, visitor.get(url), registration.kind.crawlers):
                    self._report.note(kind, stats, cause, row, url)
                stats.pages += 1
                self._progress("pages", 1)

    def _check_source(
        self, registration: Registration, root: SiteRoot, robots: ServedRules
    ) -> SourceStats:
        stats = SourceStats(root.origin.url, registration.name)
        self._report.stats_by_source.append(stats)
        entries = EntryCheck(root.index_url, robots, self._report, stats)

        def seen(pages: EntryColumns) -> None:
            entries.see(pages)
            self._entry_table.add(stats, pages)
            self._progress("entries", len(pages))

        SourceCheck(registration, root, robots, self._report, stats).run(seen)
        entries.finish()
        return stats


@contextmanager
def _without_logging() -> Iterator[None]:
    """The report says it all, and Django would mail the admins about each failing page."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
