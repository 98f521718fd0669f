"""Compare the sitemaps that were just built with the baseline of `--against`, step by step."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from ..blocking import blocks_every_host, is_blocked
from ..conf import Origin, SiteRoot, setting
from ..formats.urls import clean_origin
from ..robots import Rules
from ..sources import registry
from ..sources.kinds import NewsKind
from .baseline import Baseline, OldPage
from .client import page_client
from .entry_points import check_entry_point
from .entry_table import EntryTable
from .kinds import Kind
from .large_losses import LargeLosses
from .lost_extras import LostExtras
from .lost_pages import LostPages
from .origins import BuiltOrigin
from .report import Comparison, Finding, Progress, Report


class BaselineChecks:
    """Report everything that the baseline had, and that a deploy would lose."""

    def __init__(
        self,
        baseline: Baseline,
        roots: Sequence[SiteRoot],
        built: Mapping[str, BuiltOrigin],
        entries: EntryTable,
        report: Report,
    ) -> None:
        """`built` has each origin that could be built, by its URL."""
        self._baseline, self._built = baseline, built
        self._entries, self._report = entries, report
        self._roots = {root.origin.url: root for root in roots}
        # A finding about the whole baseline has to name some origin.
        self._first_origin = min(baseline.new_origins.values())
        self._totals = Comparison(
            files=baseline.file_count,
            invalid=baseline.invalid_count,
            by_path={old: new for old, new in baseline.new_origins.items() if old != new},
            passed_over=baseline.passed_over,
        )

    def run(self, most_pages: int | None, progress: Progress) -> None:
        """Run every step. `most_pages` limits the lost pages rendered for each origin."""
        self._report.comparison = self._totals
        self._check_pages(most_pages, progress)
        self._count_added_pages()
        self._check_invalid_entries()
        self._check_other_tools_files()
        self._check_entry_points()
        self._check_blocking()

    def _check_pages(self, most_pages: int | None, progress: Progress) -> None:
        extras = LostExtras(self._entries, self._origins_with_news(), self._report)
        large = LargeLosses(self._baseline, self._roots, self._report)
        lost = LostPages(self._entries, self._report, self._totals, large, most_pages, progress)
        for origin, pages in groupby(self._unlisted_pages(extras), key=attrgetter("new_origin")):
            if origin in self._roots:
                rules = self._built[origin].rules if origin in self._built else Rules({})
                lost.check(pages, self._roots[origin], rules)
            else:
                lost.check_other_host(pages)
        if most_pages != 0:  # Otherwise each lost page is an error already.
            large.check(self._first_origin, self._totals.baseline)
        extras.check()

    def _unlisted_pages(self, extras: LostExtras) -> Iterator[OldPage]:
        """Yield the pages that are no longer listed. On the way, count all and compare extras."""
        for page in self._baseline.pages():
            self._totals.baseline += 1
            sources = self._sources_of(page)
            extras.compare(page, [number for number in sources if number is not None])
            if not sources:
                self._totals.lost += 1
                yield page

    def _sources_of(self, page: OldPage) -> list[int | None]:
        for key in page.keys:
            if sources := self._entries.sources_of(key):
                return sources
        return []

    def _origins_with_news(self) -> set[str]:
        origins = set()
        for origin, root in self._roots.items():
            sources = registry.sources_on(root.origin)
            if origin in self._built:  # A mapping's members are known only once it is built.
                sources += [group for group, _ in self._built[origin].sources]
            if any(isinstance(source.kind, NewsKind) for source in sources):
                origins.add(origin)
        return origins

    def _count_added_pages(self) -> None:
        kept = self._totals.baseline - self._totals.lost
        listed = self._entries.page_count(set(self._baseline.new_origins.values()))
        self._totals.added = max(listed - kept, 0)

    def _check_invalid_entries(self) -> None:
        if count := self._totals.invalid:
            cause = f"invalid entries: {count:,}. The first is in {self._baseline.first_invalid}"
            self._note(Kind.LOST_UNCHECKED, self._first_origin, None, cause)

    def _check_other_tools_files(self) -> None:
        """Report files that were not compared because the site still names them, but are gone."""
        for root, url in self._on_checked_origins(self._baseline.passed_over):
            with page_client(root) as client:
                if not client.serves(url):
                    continue
                status = client.get(url).status
            if status >= 400:
                cause = f"the site still names this file, but Django answers {status}"
                self._note(Kind.LOST_UNCHECKED, root.origin.url, url, cause)

    def _check_entry_points(self) -> None:
        for root, url in self._on_checked_origins(self._baseline.entry_points):
            with page_client(root) as client:
                check_entry_point(url, root, client, self._report)

    def _on_checked_origins(self, old_urls: Sequence[str]) -> list[tuple[SiteRoot, str]]:
        """Return where each file of the baseline would be now, leaving out other sites' files."""
        roots_by_url = {}
        for old_url in old_urls:
            old_origin = clean_origin(old_url)
            origin = self._baseline.new_origin_of(old_origin)
            if origin in self._roots:
                roots_by_url[origin + old_url.removeprefix(old_origin)] = self._roots[origin]
        return [(root, url) for url, root in roots_by_url.items()]

    def _check_blocking(self) -> None:
        """Fail a deploy that closes the live site to crawlers. A staging site may be closed."""
        causes = {}
        for origin in self._built:
            if cause := self._why_live_site_is_closed(origin):
                causes[origin] = cause
        # True is for a staging site's own settings, but a list goes to production as well.
        is_list = isinstance(setting("SITEMAPS_BLOCK_CRAWLERS"), list | tuple | set | frozenset)
        if is_list or not blocks_every_host():
            for origin in self._baseline.origins:
                host = Origin(origin).host
                if is_blocked(host):
                    causes[origin] = f"SITEMAPS_BLOCK_CRAWLERS matches {host}, the baseline's host"
        for origin, cause in causes.items():
            self._note(Kind.BLOCKED_SITE, origin, f"{origin}/robots.txt", cause)

    def _why_live_site_is_closed(self, origin: str) -> str | None:
        if not self._baseline.is_from(origin):
            return None
        if is_blocked(Origin(origin).host):
            return "SITEMAPS_BLOCK_CRAWLERS blocks it, and the baseline is of this very site"
        robots = self._built[origin].robots
        paths = (page.path for page in self._baseline.pages() if page.new_origin == origin)
        if robots.closes("/") and all(robots.closes(path) for path in paths):
            return "it closes every page of the baseline to Googlebot and Bingbot"
        return None

    def _note(self, kind: Kind, origin: str, url: str | None, cause: str) -> None:
        self._report.add(kind, Finding(origin, None, None, url, cause))
