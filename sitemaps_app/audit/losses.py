"""Find the baseline's pages that are no longer listed, and check what each answers now."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple
from urllib.parse import unquote, urljoin

from ..conf import Origin, SiteRoot, setting
from ..formats.urls import clean_origin, clean_url
from ..robots import RobotsFilter, Rules
from .baseline import Baseline, OldPage
from .client import PageClient, PageResponse, page_client, page_key
from .entries import EntryTable
from .pages import Sample, folder_of, page_problems
from .report import Comparison, Finding, Kind, Report
from .robots import ServedRobotsTxt

_MAX_ROWS = 10_000
_URLS_FOR_FOLDERS = 200

# A loss with no redirects is an error once it passes both the share and the count of a pair.
LARGE_LOSSES = [(0.1, 100), (0.5, 4)]
MAX_LOST_PAGES = 5_000  # For each origin, unless --pages is given.
_EXAMPLES = 20  # Rendered when there are too many to render all.
_MAX_REDIRECTS = 10  # As Googlebot follows.


class _LostPage(NamedTuple):
    new_origin: str  # The origin that would list it now.
    url: str
    old_url: str


class LostPages:
    """Compare the baseline with the entries just built, and report what is missing."""

    def __init__(
        self,
        baseline: Baseline,
        report: Report,
        entries: EntryTable,
        pages: int | None,
        progress: Callable[[str, int], object],
    ) -> None:
        self._baseline, self._report, self._entries = baseline, report, entries
        self._pages, self._progress = pages, progress
        self._totals = report.comparison = Comparison(
            files=baseline.file_count,
            invalid=baseline.invalid_count,
            by_path={old: new for old, new in baseline.new_origins.items() if old != new},
            passed_over=baseline.passed_over,
        )
        self._targets: dict[str, str] = {}  # What each unlisted redirect target answers.
        self._unrendered = 0  # Lost pages beyond the limit.
        # By origin, source, and "images" or the like: how many pages had them, and one of those.
        self._lost_extras: dict[tuple[str, str | None, str], tuple[int, str]] = {}

    def check(self, roots: Sequence[SiteRoot], rules: Mapping[str, Rules]) -> None:
        """Report the lost pages. `rules` has the robots rules of each origin that was built."""
        checked = {root.origin.url: root for root in roots}
        for new_origin, lost in groupby(self._lost(), key=attrgetter("new_origin")):
            if new_origin not in checked:
                for page in lost:
                    self._note_unrequested(page, "it is on a host that is not being checked")
                continue
            root = checked[new_origin]
            reasons = _Reasons(
                root.origin, rules.get(new_origin) or Rules({}), self._report, self._entries
            )
            with page_client(root) as client, closing(Sample()) as sample:
                for page in lost:
                    if self._pages != 0 and client.serves(url := page.url):
                        sample.add(url, page.old_url, is_suspect=bool(reasons.known(url)))
                    else:
                        self._note_unrequested(page, "it is not Django's to serve", reasons)
                self._render(sample, client, reasons)
        new_origins, kept = (
            set(self._baseline.new_origins.values()),
            self._totals.baseline - self._totals.lost,
        )
        self._totals.added = max(self._entries.page_count(new_origins) - kept, 0)
        self._check_size(min(new_origins))
        self._check_uncompared(checked, min(new_origins))
        for (new_origin, source, extra), (count, url) in self._lost_extras.items():
            cause = f"pages with {extra} in the baseline: {count:,}, and now there is none"
            self._report.add(Kind.LOST_EXTRAS, Finding(new_origin, source, None, url, cause))

    def check_robots(self, new_origin: str, robots: ServedRobotsTxt) -> None:
        """Fail a deploy that closes the live site to crawlers. A staging site may be closed."""
        if not self._baseline.is_from(new_origin):
            return
        paths = (page.path for page in self._baseline.pages() if page.new_origin == new_origin)
        if setting("SITEMAPS_BLOCK_CRAWLERS"):
            cause = "SITEMAPS_BLOCK_CRAWLERS is on, and the baseline is of this very site"
        elif robots.closes("/") and all(map(robots.closes, paths)):
            cause = "it closes every page of the baseline to Googlebot and Bingbot"
        else:
            return
        self._note(Kind.BLOCKED_SITE, new_origin, f"{new_origin}/robots.txt", cause)

    def _check_uncompared(self, checked: Mapping[str, SiteRoot], new_origin: str) -> None:
        """Report invalid baseline entries, and other tools' files that no longer answer."""
        if count := self._totals.invalid:
            cause = f"invalid entries: {count:,}. The first is in {self._baseline.first_invalid}"
            self._report.add(Kind.LOST_UNCHECKED, Finding(new_origin, None, None, None, cause))
        for url in self._totals.passed_over:
            old = clean_origin(url)
            if root := checked.get(self._baseline.new_origins.get(old, "")):
                with page_client(root) as client:
                    file = root.origin.url + url.removeprefix(old)
                    if client.serves(file) and (status := client.get(file).status) >= 400:
                        cause = f"the site still names this file, but Django answers {status}"
                        self._note(Kind.LOST_UNCHECKED, root.origin.url, file, cause)

    def _lost(self) -> Iterator[_LostPage]:
        for page in self._baseline.pages():
            self._totals.baseline += 1
            sources = next(filter(None, map(self._entries.sources_of, page.keys)), [])
            if page.extras:
                self._compare_extras(page, [each for each in sources if each is not None])
            if not sources:
                self._totals.lost += 1
                yield _LostPage(
                    page.new_origin, page.new_origin + page.path, page.origin + page.path
                )

    def _compare_extras(self, page: OldPage, sources: list[int]) -> None:
        """Note the page's images, videos or links, if its whole source now has none.

        One page may lose its picture to an editor. A page that has moved may be in any source.
        """
        now = set().union(*(self._entries.extras[each] for each in sources or self._entries.extras))
        name = self._report.stats_by_source[sources[0]].source if sources else None
        for extra in sorted(set((page.extras or "").split(",")) - now):
            count, url = self._lost_extras.get(
                (page.new_origin, name, extra), (0, page.new_origin + page.path)
            )
            self._lost_extras[page.new_origin, name, extra] = count + 1, url

    def _note_unrequested(self, page: _LostPage, why: str, reasons: _Reasons | None = None) -> None:
        if self._pages == 0:
            kind, cause = Kind.LOST_PAGE, "with --pages 0, any loss counts"
        else:
            kind, cause = Kind.LOST_UNCHECKED, f"{why}, so it was not requested"
        self._note(kind, page.new_origin, page.url, cause, reasons)

    def _render(self, sample: Sample, client: PageClient, reasons: _Reasons) -> None:
        """Request the lost pages, and report those that may still be indexed or that fail."""
        new_origin, most = client.origin.url, self._pages
        if most is not None and (count := sample.count()) > most:
            cause = (
                f"{count:,} URLs are lost, and at most {most:,} are rendered. To check them all, "
                "add --pages all"
            )
            self._report.add(Kind.LOST_UNCHECKED, Finding(new_origin, None, None, None, cause))
            most = min(most, _EXAMPLES)
            self._unrendered += count - most
        for url, old_url in sample.take(most):
            response = client.get(url)
            outcome = _outcome(url, old_url, response)
            cause = f"it fails: {response.error or response.status}"
            if outcome == "redirect":
                outcome = self._follow(url, response, client)
                outcome = "redirect" if outcome == "listed" else outcome
                cause = "it redirects to a page that fails, or in a loop"
            if outcome == "indexable":
                cause = "it still answers 200 and may be indexed"
                self._note(Kind.LOST_PAGE, new_origin, url, cause, reasons)
            elif outcome == "failing":
                self._note(Kind.LOST_UNCHECKED, new_origin, url, cause, reasons)
            self._totals.rendered[outcome] = self._totals.rendered.get(outcome, 0) + 1
            self._progress("lost pages", 1)

    def _follow(self, url: str, response: PageResponse, client: PageClient, hops: int = 0) -> str:
        """Return "listed", "gone" or "failing" if that is where the redirects end.

        Otherwise return "redirect", or "temporary-redirect" if any is one, as to a login page.
        """
        is_temporary = response.status in (302, 303, 307)
        kind = "temporary-redirect" if is_temporary else "redirect"
        try:
            target = clean_url(urljoin(url, response.headers["location"]), client.origin.url)
        except (KeyError, ValueError):  # A refresh, or no web address.
            return kind
        if self._entries.lists(page_key(target)):
            return "listed"
        if not client.serves(target):
            return kind
        if target not in self._targets and hops < _MAX_REDIRECTS:
            outcome = _outcome(target, target, response := client.get(target))
            if outcome == "indexable" and not is_temporary:
                self._note(Kind.UNLISTED_PAGE, client.origin.url, target, f"{url} redirects to it")
            elif outcome == "redirect":
                outcome = self._follow(target, response, client, hops + 1)
            self._targets[target] = outcome
        end = self._targets.get(target, "failing")
        return end if end in ("listed", "gone", "failing", "temporary-redirect") else kind

    def _check_size(self, new_origin: str) -> None:
        """Report the loss of a large share of the site, even if its pages now answer 404."""
        totals = self._totals
        count = totals.lost - totals.rendered.get("redirect", 0) - self._unrendered
        limit = min(max(share * totals.baseline, floor) for share, floor in LARGE_LOSSES)
        if self._pages != 0 and count > limit:
            cause = f"{count:,} of {totals.baseline:,} URLs are lost with no permanent redirect"
            self._report.add(Kind.LARGE_LOSS, Finding(new_origin, None, None, None, cause))

    def _note(
        self, kind: Kind, new_origin: str, url: str, cause: str, reasons: _Reasons | None = None
    ) -> None:
        if why := reasons and (reasons.known(url) or reasons.likely(url)):
            cause = f"{cause}; {why}"
        self._report.add(kind, Finding(new_origin, None, None, url, cause))


def _outcome(url: str, old_url: str, response: PageResponse) -> str:
    """Classify a lost page's response, as in the report's `rendered` counts."""
    if response.status >= 500 or response.status == 429:
        return "failing"
    # On staging, a page's canonical link may well name the live site.
    here, there = (
        {kind for kind, _ in page_problems(each, response, ())} for each in (url, old_url)
    )
    for kind, outcome in (
        (Kind.REDIRECT, "redirect"),
        (Kind.BAD_STATUS, "gone"),
        (Kind.NOINDEX, "noindex"),
        (Kind.OTHER_CANONICAL, "other-canonical"),
    ):
        if kind in here & there:
            return outcome
    return "indexable"


class _Reasons:
    """Explain why a page is no longer listed, from the check's other findings."""

    def __init__(self, origin: Origin, rules: Rules, report: Report, entries: EntryTable) -> None:
        self._origin, self._robots = origin.url, RobotsFilter(origin, rules)
        own = (each for each in report.findings(Kind.SKIPPED_ROW) if each.origin == origin.url)
        self._rows: dict[str | None, dict[str, Finding]] = defaultdict(dict)
        for finding in islice(own, _MAX_ROWS):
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
        """Return the robots rule that blocks the URL, or the bad row whose key is in it."""
        if rule := self._robots.closing_rule(url):
            return f"SITEMAPS_ROBOTS disallows it with the rule {rule}"
        path = unquote(url.removeprefix(self._origin))
        for rows in self._bad_rows_in_same_folder(url):
            for name in (path, *path.split("/")):
                if row := rows.get(name):
                    return f"{row.source}, row {row.row}, is left out by a fault: {row.cause}"
        return None

    def likely(self, url: str) -> str | None:
        """Guess at a bad row or a failing source. A row that fails has no URL to compare."""
        for rows in self._bad_rows_in_same_folder(url):
            row = next(iter(rows.values()))
            others = f", or another of its {len(rows):,} bad rows" if len(rows) > 1 else ""
            return f"it may be {row.source}, row {row.row}{others}: {row.cause}"
        if self._failing:
            return f"it may belong to {self._failing.source or 'a source'}, which cannot be built"
        return None

    def _bad_rows_in_same_folder(self, url: str) -> list[dict[str, Finding]]:
        return [
            self._rows[source]
            for source, folders in self._folders.items()
            if not folders or folder_of(url) in folders
        ]
