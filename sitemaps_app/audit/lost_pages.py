"""Render the baseline's pages that are no longer listed, and judge each by what it answers."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing
from typing import Literal

from django.conf import settings

from ..conf import INDEX, SiteRoot
from ..robots import Rules
from .baseline import OldPage
from .client import PageClient, PageResponse, page_client, page_key
from .entry_table import EntryTable
from .kinds import Kind
from .large_losses import LargeLosses
from .loss_reasons import LossReasons
from .pages import MAX_REDIRECTS, live_site_problems, page_problems, redirect_target
from .report import Comparison, Finding, Progress, Report
from .sample import Sample

MAX_LOST_PAGES = 5_000  # For each origin, unless --pages is given.
_EXAMPLES = 20  # Rendered when there are too many to render all.

# What a page answers. The report counts lost pages by these words, except "listed", which is only
# where a redirect may end.
Outcome = Literal[
    "indexable",
    "redirect",
    "temporary-redirect",
    "gone",
    "noindex",
    "other-canonical",
    "failing",
    "listed",
]
# Where a page has several problems, the first of these decides.
_OUTCOME_BY_PROBLEM: dict[Kind, Outcome] = {
    Kind.REDIRECT: "redirect",
    Kind.BAD_STATUS: "gone",
    Kind.NOINDEX: "noindex",
    Kind.OTHER_CANONICAL: "other-canonical",
}


class LostPages:
    """Report the lost pages that may still be indexed, or that cannot be judged."""

    def __init__(
        self,
        entries: EntryTable,
        report: Report,
        totals: Comparison,
        large_losses: LargeLosses,
        most_pages: int | None,
        progress: Progress,
    ) -> None:
        self._entries, self._report, self._totals = entries, report, totals
        self._large_losses, self._most_pages, self._progress = large_losses, most_pages, progress
        self._outcome_by_target: dict[str, Outcome] = {}  # Many pages may redirect to one.

    def check(self, pages: Iterable[OldPage], root: SiteRoot, rules: Rules) -> None:
        """Judge the lost pages of one origin. `rules` may explain why a page is lost."""
        reasons = LossReasons(root.origin, rules, self._report, self._entries)
        with page_client(root) as client, closing(Sample()) as sample:
            for page in pages:
                url = page.new_url
                if self._most_pages != 0 and client.serves(url):
                    sample.add(url, page.old_url, is_suspect=bool(reasons.known(url)))
                else:
                    self._note_unrequested(page, "it is not Django's to serve", reasons)
            count = self._count_to_render(sample, root.origin.url)
            for url, old_url in sample.take(count):
                self._render(url, old_url, client, reasons)

    def check_other_host(self, pages: Iterable[OldPage]) -> None:
        for page in pages:
            self._note_unrequested(page, "it is on a host that is not being checked")

    def _note_unrequested(
        self, page: OldPage, why: str, reasons: LossReasons | None = None
    ) -> None:
        if self._most_pages == 0:
            kind, cause = Kind.LOST_PAGE, "with --pages 0, any loss counts"
        else:
            kind, cause = Kind.LOST_UNCHECKED, f"{why}, so it was not requested"
            self._large_losses.add(page.new_origin, page.new_url)
        self._note(kind, page.new_origin, page.new_url, cause, reasons)

    def _count_to_render(self, sample: Sample, origin: str) -> int:
        """Return how many pages to render. Too many are an error, and then a few will do."""
        count, most = sample.count(), self._most_pages
        if most is None or count <= most:
            return count
        cause = (
            f"{count:,} URLs are lost, and at most {most:,} are rendered. To check them all, "
            "add --pages all"
        )
        self._report.add(Kind.LOST_UNCHECKED, Finding(origin, None, None, None, cause))
        return min(most, _EXAMPLES)

    def _render(self, url: str, old_url: str, client: PageClient, reasons: LossReasons) -> None:
        origin, response = client.origin.url, client.get(url)
        outcome = _outcome(url, old_url, response)
        if outcome == "indexable":
            cause = "it still answers 200 and may be indexed"
            self._note(Kind.LOST_PAGE, origin, url, cause, reasons)
        elif outcome == "failing":
            cause = f"it fails: {response.error or response.status}"
            self._note(Kind.LOST_UNCHECKED, origin, url, cause, reasons)
        elif outcome == "redirect":
            outcome = self._follow(url, response, client)
            if outcome == "listed":
                outcome = "redirect"
            elif outcome == "failing":
                cause = "it redirects to a page that fails, or in a loop"
                self._note(Kind.LOST_UNCHECKED, origin, url, cause, reasons)

        if outcome != "redirect":
            self._large_losses.add(origin, url)
        self._totals.rendered[outcome] = self._totals.rendered.get(outcome, 0) + 1
        self._progress("lost pages", 1)

    def _follow(
        self, url: str, response: PageResponse, client: PageClient, hops: int = 0
    ) -> Outcome:
        """Return "listed", "gone", "noindex" or "failing" if that is where the redirects end.

        Otherwise return "redirect", or "temporary-redirect" if any is one, as to a login page.
        """
        is_temporary = response.status in (302, 303, 307)
        this_redirect: Outcome = "temporary-redirect" if is_temporary else "redirect"
        target = redirect_target(url, response)
        if target is None:
            return this_redirect
        if _is_home_page(target, client):  # To a search engine, such a redirect is a "soft 404".
            return "gone"
        if self._entries.lists(page_key(target)):
            return "listed"
        if not client.serves(target):
            return this_redirect

        if target not in self._outcome_by_target and hops < MAX_REDIRECTS:
            target_response = client.get(target)
            outcome = _outcome(target, target, target_response)
            if outcome == "redirect":
                outcome = self._follow(target, target_response, client, hops + 1)
            elif outcome == "indexable" and not is_temporary:
                self._note(Kind.UNLISTED_PAGE, client.origin.url, target, f"{url} redirects to it")
            self._outcome_by_target[target] = outcome
        end = self._outcome_by_target.get(target, "failing")
        return this_redirect if end in ("indexable", "redirect", "other-canonical") else end

    def _note(
        self, kind: Kind, origin: str, url: str, cause: str, reasons: LossReasons | None = None
    ) -> None:
        reason = reasons.explain(url) if reasons else None
        if reason:
            cause = f"{cause}; {reason}"
        self._report.add(kind, Finding(origin, None, None, url, cause))


def _is_home_page(url: str, client: PageClient) -> bool:
    """Return True for the site's root, with or without a language prefix."""
    home = client.index_url.removesuffix(INDEX)
    if not url.startswith(home):
        return False
    rest = url.removeprefix(home).removesuffix("/")
    return not rest or rest.lower() in {code.lower() for code, _ in settings.LANGUAGES}


def _outcome(url: str, old_url: str, response: PageResponse) -> Outcome:
    if response.status >= 500 or response.status == 429:
        return "failing"
    problems = {kind for kind, _ in live_site_problems(url, response)}
    # On staging, a page's canonical link may well name its old URL on the live site.
    problems &= {kind for kind, _ in page_problems(old_url, response)}
    for kind, outcome in _OUTCOME_BY_PROBLEM.items():
        if kind in problems:
            return outcome
    return "indexable"
