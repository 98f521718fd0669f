"""Run every check, for the command and for users' tests alike."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from ..anonymous import NoSuchSite, as_origin
from ..build.groups import expand
from ..conf import SiteRoot
from ..formats.entries import EntryColumns
from ..formats.values import quoted
from ..robots import Rules, RulesUnavailable, rules_for
from ..sources import registry
from ..sources.discovery import SourcesMissing, require_every_source
from ..sources.registry import Registration
from .baseline import Baseline
from .client import PageClient, page_client
from .entries import EntryChecks, EntryTable
from .losses import MAX_LOST_PAGES, LostPages
from .pages import (
    UnlistedPages,
    model_examples,
    page_problems,
)
from .report import Finding, Kind, Report, SourceStats, describe
from .robots import ServedRobotsTxt, check_cookies, check_index_is_served, read_robots
from .sources import SourceChecks, unlisted_translation

DEFAULT_PAGES = 20

# Called with a unit, such as "pages", and how many more of them are done.
Progress = Callable[[str, int], object]
# Runs work in an anonymous request for an origin. Tests replace the default.
Enter = Callable[..., Any]


@contextmanager
def audit(
    registrations: Sequence[Registration],
    roots: Sequence[SiteRoot],
    pages: int | None,
    progress: Progress = lambda what, count: None,
    enter: Enter = as_origin,
    *,
    baseline: Baseline | None = None,
    lost_pages: int | None = MAX_LOST_PAGES,
    seek_unlisted: bool = False,
    ignored: Collection[Kind] = (),
) -> Iterator[Report]:
    """Build and check the sitemaps, and yield the report.

    A `baseline` must have been read already. For `pages` and `lost_pages`, None means all.
    """
    with closing(Report(ignored)) as report:
        with closing(EntryTable(report)) as entry_table, _without_logging():
            run = _Run(report, entry_table, progress, enter)
            complete = {
                root.origin.url
                for root in roots
                if set(registry.sources_on(root.origin)) <= set(registrations)
            }
            built = {}
            for root in roots:
                url = root.origin.url
                seek_models = seek_unlisted and url in complete
                with page_client(root) as client:
                    if files := run.check_files(root, client, registrations, seek_models):
                        built[url] = files
            complete -= {finding.origin for finding in report.findings(Kind.FAILING_SOURCE)}
            entry_table.check(complete)
            if baseline:
                rules = {url: files.rules for url, files in built.items()}
                losses = LostPages(baseline, report, entry_table, lost_pages, progress)
                losses.check(roots, rules)
                for url, files in built.items():
                    losses.check_robots(url, files.robots)
            # Last, since a link may lead to any origin's entry, or to a page that is lost.
            for root in roots:
                if (url := root.origin.url) in built:
                    with page_client(root) as client:
                        run.check_pages(
                            client, built[url], pages, seek_unlisted and url in complete
                        )
                        if url in complete:
                            run.check_languages(client, built[url], render=pages != 0)
        yield report


def parse_pages(value: object) -> int | None:
    """Parse `--pages`: how many pages of each source to render, or None for all."""
    text = str(value).strip().lower()
    if text == "all":
        return None
    if not text.isdecimal() or len(text) > 12:
        raise ValueError(f'{quoted(value)} is not a number of pages; give digits, or "all"')
    return int(text)


@dataclass
class _BuiltOrigin:
    """What the later checks need to know of an origin once its files are built."""

    rules: Rules
    robots: ServedRobotsTxt
    sources: list[tuple[Registration, SourceStats]]
    model_examples: dict[str, list[str]]


class _Run:
    def __init__(
        self, report: Report, entry_table: EntryTable, progress: Progress, enter: Enter
    ) -> None:
        self._report, self._entry_table = report, entry_table
        self._progress, self._enter = progress, enter

    def check_files(
        self,
        root: SiteRoot,
        client: PageClient,
        registrations: Sequence[Registration],
        seek_models: bool,
    ) -> _BuiltOrigin | None:
        """Build and check an origin's sources. Return None if the origin cannot be built at all."""

        def note(kind: Kind, cause: object) -> None:
            self._report.add(kind, Finding(root.origin.url, None, None, root.index_url, str(cause)))

        def check(root: SiteRoot) -> _BuiltOrigin:
            require_every_source()
            rules = rules_for(root.origin)
            robots = read_robots(client, root.index_url, rules, self._report)
            check_index_is_served(client, self._report)
            check_cookies(client, root.index_url, self._report)
            sources = []
            for source in (each for each in registrations if each.is_on(root.origin)):
                for group in self._groups(source, root):
                    sources.append((group, stats := self._check_source(group, root, robots)))
                    if group.has_groups and stats.entries:
                        self._report.note(Kind.NOT_SPLIT, stats, "its rows are listed ungrouped")
            return _BuiltOrigin(
                rules, robots, sources, model_examples(root.origin) if seek_models else {}
            )

        try:
            files: _BuiltOrigin = self._enter(root, check, partial(note, Kind.MIDDLEWARE_ANSWERED))
        except (NoSuchSite, RulesUnavailable, SourcesMissing) as error:
            note(Kind.FAILING_SOURCE, error)
            return None
        return files

    def check_pages(
        self, client: PageClient, files: _BuiltOrigin, pages: int | None, seek_unlisted: bool
    ) -> None:
        """Render and check a sample of each source's pages."""
        unlisted = UnlistedPages(
            client, files.robots, self._entry_table, self._report, self._progress
        )
        with closing(unlisted):
            for registration, stats in files.sources if pages != 0 else ():
                ours = (pair for pair in self._entry_table.urls(stats) if client.serves(pair[1]))
                for row, url in islice(ours, pages):
                    response = client.get(url)
                    for kind, cause in page_problems(url, response, registration.kind.crawlers):
                        self._report.note(kind, stats, cause, row, url)
                    if seek_unlisted:
                        unlisted.add_links(url, response)
                    stats.pages += 1
                    self._progress("pages", 1)
            if seek_unlisted:
                unlisted.check_links()
                unlisted.check_models(files.model_examples, render=pages != 0)

    def check_languages(self, client: PageClient, files: _BuiltOrigin, *, render: bool) -> None:
        for registration, stats in files.sources:
            urls = (url for _, url in self._entry_table.urls(stats))
            if found := unlisted_translation(
                registration, urls, client, self._entry_table, render=render
            ):
                cause = f"the class has no i18n, so {found[1]} is not listed"
                self._report.note(Kind.ONE_LANGUAGE, stats, cause, url=found[0])

    def _groups(self, source: Registration, root: SiteRoot) -> list[Registration]:
        try:
            return expand(source, root.origin)
        except Exception as error:
            finding = Finding(root.origin.url, source.name, None, root.index_url, describe(error))
            self._report.add(Kind.FAILING_SOURCE, finding)
            return []

    def _check_source(
        self, registration: Registration, root: SiteRoot, robots: ServedRobotsTxt
    ) -> SourceStats:
        stats = SourceStats(root.origin.url, registration.name)
        self._report.stats_by_source.append(stats)
        entries = EntryChecks(root.index_url, robots, self._report, stats)

        def on_entries(pages: EntryColumns) -> None:
            entries.add(pages)
            self._progress("entries", len(pages))

        SourceChecks(registration, root, robots, self._report, stats, self._entry_table).run(
            on_entries
        )
        entries.finish()
        return stats


@contextmanager
def _without_logging() -> Iterator[None]:
    """Turn logging off, or Django would mail the admins about each failing page."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
