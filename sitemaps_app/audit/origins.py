"""Check one origin: first build its files, and later render a sample of its pages."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from ..anonymous import NoSuchSite
from ..building.groups import expand
from ..conf import SiteRoot
from ..formats.entries import EntryColumns
from ..robots import Rules, RulesUnavailable, rules_for
from ..sources import registry
from ..sources.base import undated_rows
from ..sources.discovery import SourcesMissing, require_every_source
from ..sources.registry import Registration
from .client import PageClient, page_client
from .entries import EntryChecks
from .entry_table import EntryTable
from .kinds import Kind
from .pages import live_site_problems
from .report import Finding, Progress, Report, SourceStats, describe
from .robots import ServedRobotsTxt, check_cookies, check_index_is_served, read_robots
from .sources import SourceChecks
from .translations import check_translations
from .unlisted import UnlistedPages, model_examples

# Runs work in an anonymous request for an origin, as `check_as_origin` does. Tests give their own.
Enter = Callable[..., Any]


@dataclass
class BuiltOrigin:
    """What the later checks need to know of an origin once its files are built."""

    rules: Rules
    robots: ServedRobotsTxt
    sources: list[tuple[Registration, SourceStats]]
    model_examples: dict[str, list[str]]  # A few URLs of each model that has no source.


class OriginChecks:
    """Run the checks that take one origin at a time."""

    def __init__(
        self,
        report: Report,
        entry_table: EntryTable,
        progress: Progress,
        enter: Enter,
        *,
        seek_unlisted: bool,
    ) -> None:
        self._report, self._entry_table = report, entry_table
        self._progress, self._enter = progress, enter
        self._seek_unlisted = seek_unlisted
        self.built: dict[str, BuiltOrigin] = {}  # By the origin's URL.
        self._with_all_sources: set[str] = set()

    def check_files(self, root: SiteRoot, registrations: Sequence[Registration]) -> None:
        """Build and check those of these sources that are on the origin."""
        origin = root.origin.url
        if set(registrations).issuperset(registry.sources_on(root.origin)):
            self._with_all_sources.add(origin)

        def note(kind: Kind, cause: object) -> None:
            self._report.add(kind, Finding(origin, None, None, root.index_url, str(cause)))

        with page_client(root) as client:
            build = partial(self._build, client=client, registrations=registrations)
            on_refusal = partial(note, Kind.MIDDLEWARE_ANSWERED)
            try:
                self.built[origin] = self._enter(root, build, on_refusal)
            except (NoSuchSite, RulesUnavailable, SourcesMissing) as error:
                note(Kind.FAILING_SOURCE, error)

    def complete_origins(self) -> set[str]:
        """Return the origins whose sources were all read. Only there is a page surely unlisted."""
        failing = {finding.origin for finding in self._report.findings(Kind.FAILING_SOURCE)}
        return self._with_all_sources - failing

    def check_pages(self, root: SiteRoot, pages: int | None) -> None:
        """Render up to `pages` of each source's pages, and look for those that are not listed."""
        built = self.built.get(root.origin.url)
        if built is None:
            return
        is_complete = root.origin.url in self.complete_origins()
        render = pages != 0
        with page_client(root) as client:
            if is_complete and self._seek_unlisted:
                unlisted = UnlistedPages(
                    client, built.robots, self._entry_table, self._report, self._progress
                )
                with closing(unlisted):
                    self._render_samples(built, client, pages, unlisted)
                    unlisted.check_links()
                    unlisted.check_models(built.model_examples, render=render)
            else:
                self._render_samples(built, client, pages)
            if is_complete:
                for source, stats in built.sources:
                    check_translations(
                        source, stats, client, self._entry_table, self._report, render=render
                    )

    def _render_samples(
        self,
        built: BuiltOrigin,
        client: PageClient,
        pages: int | None,
        unlisted: UnlistedPages | None = None,
    ) -> None:
        for source, stats in built.sources:
            for row, url in self._sample(stats, client, pages):
                response = client.get(url)
                for kind, cause in live_site_problems(url, response, source.kind.crawlers):
                    self._report.note(kind, stats, cause, row, url)
                if unlisted:
                    unlisted.add_links(url, response)
                stats.pages += 1
                self._progress("pages", 1)

    def _build(
        self, root: SiteRoot, client: PageClient, registrations: Sequence[Registration]
    ) -> BuiltOrigin:
        """Do the part of `check_files` that runs inside the origin's anonymous request."""
        require_every_source()
        rules = rules_for(root.origin)
        robots = read_robots(client, root.index_url, rules, self._report)
        check_index_is_served(client, self._report)
        check_cookies(client, root.index_url, self._report)
        sources = []
        for registration in registrations:
            if not registration.is_on(root.origin):
                continue
            groups = self._groups(registration, root)
            for group in groups:
                sources.append((group, self._check_source(group, root, robots)))
            # The groups of a split source share its rows, but a mapping's members do not.
            with_own_rows = groups if registration.read_mapping else [registration]
            for source in with_own_rows:
                self._count_undated_rows(source, root)
        seek_models = self._seek_unlisted and root.origin.url in self._with_all_sources
        examples = model_examples(root.origin) if seek_models else {}
        return BuiltOrigin(rules, robots, sources, examples)

    def _groups(self, source: Registration, root: SiteRoot) -> list[Registration]:
        """Return the source's groups, or the source itself if it is not split."""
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
        entry_checks = EntryChecks(root.index_url, robots, self._report, stats)
        checks = SourceChecks(registration, root, robots, self._report, stats, self._entry_table)

        def on_entries(pages: EntryColumns) -> None:
            entry_checks.add(pages)
            self._progress("entries", len(pages))

        checks.run(on_entries)
        entry_checks.finish()
        if registration.has_groups and stats.entries:  # `_groups` gave it back whole.
            self._report.note(Kind.NOT_SPLIT, stats, "its rows are listed ungrouped")
        return stats

    def _count_undated_rows(self, source: Registration, root: SiteRoot) -> None:
        count = 0
        with suppress(Exception):  # The source's build has failed too, and is reported.
            rows = undated_rows(source.create(root.origin))
            count = 0 if rows is None else rows.count()
        if count:
            cause = f"rows whose listed_from is null: {count:,}"
            finding = Finding(root.origin.url, source.name, None, None, cause)
            self._report.add(Kind.UNDATED_ROWS, finding)

    def _sample(
        self, stats: SourceStats, client: PageClient, size: int | None
    ) -> Iterator[tuple[str, str]]:
        """Yield the row and the URL of up to `size` of the source's pages that Django serves."""
        if size == 0:  # Spare the sorting of every URL.
            return iter(())

        def served(entries: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
            return ((row, url) for row, url in entries if client.serves(url))

        shuffled = served(self._entry_table.urls(stats))
        if size is None:
            return shuffled
        # A folder is often one kind of page, and chance alone would miss a small one.
        examples = list(islice(served(self._entry_table.one_url_of_each_folder(stats)), size))
        taken = {url for _, url in examples}
        others = ((row, url) for row, url in shuffled if url not in taken)
        return islice(chain(examples, others), size)
