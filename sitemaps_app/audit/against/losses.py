"""Find the pages that are no longer listed, and judge each by what it answers now."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from urllib.parse import urljoin

from ...conf.robots import Rules
from ...conf.roots import SiteRoot
from ...protocol.entries.urls import clean_origin, clean_url
from ..entry_table import EntryTable
from ..kinds import Kind
from ..pages import page_faults
from ..report import Finding, Report
from ..sample import Sample
from ..spelling import page_key
from ..visitor import Answer, Visitor, visiting
from .baseline import Baseline
from .reasons import Reasons

# A loss with no redirects is an error once it passes both.
LARGE_SHARE, LARGE_COUNT = 0.1, 100


class _Lost(NamedTuple):
    home: str  # The origin that would list it now.
    url: str
    old_url: str


class Losses:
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
        self._totals = report.comparison = baseline.totals
        self._targets: set[str] = set()  # Unlisted pages that redirects have led to.
        self._redirects = 0.0  # Among all that are lost, going by the samples.

    def judge(self, roots: Sequence[SiteRoot], rules: Mapping[str, Rules]) -> None:
        """`rules` are by origin. One that could not be entered has none."""
        checked = {root.origin.url: root for root in roots}
        for home, lost in groupby(self._lost(), key=attrgetter("home")):
            if home not in checked:
                for page in lost:
                    self._note_unseen(page, "it is on a host that is not being checked")
                continue
            root = checked[home]
            reasons = Reasons(
                root.origin, rules.get(home) or Rules({}), self._report, self._entries
            )
            with visiting(root) as visitor, closing(Sample()) as sample:
                for page in lost:
                    if self._pages != 0 and visitor.serves(url := page.url):
                        sample.add(url, page.old_url, is_suspect=bool(reasons.known(url)))
                    else:
                        self._note_unseen(page, "it is not Django's to serve", reasons)
                self._render(sample, visitor, reasons)
        homes, kept = set(self._baseline.homes.values()), self._totals.baseline - self._totals.lost
        self._totals.added = max(self._entries.page_count(homes) - kept, 0)
        self._judge_size(min(homes))
        self._judge_uncompared(checked, min(homes))

    def _judge_uncompared(self, checked: Mapping[str, SiteRoot], home: str) -> None:
        if count := self._totals.invalid:
            cause = f"entries with no whole URL: {count:,}, such as {self._baseline.first_invalid}"
            self._report.add(Kind.LOST_UNCHECKED, Finding(home, None, None, None, cause))
        for url in self._totals.passed_over if self._pages != 0 else ():
            old = clean_origin(url)
            if root := checked.get(self._baseline.homes.get(old, "")):
                with visiting(root) as visitor:
                    file = root.origin.url + url.removeprefix(old)
                    if visitor.serves(file) and (status := visitor.get(file).status) >= 400:
                        cause = f"the site still names this file, but Django answers {status}"
                        self._note(Kind.LOST_UNCHECKED, root.origin.url, file, cause)

    def _lost(self) -> Iterator[_Lost]:
        for home, origin, key, path in self._baseline.pages():
            self._totals.baseline += 1
            # A source may give its URLs another scheme or host than the origin's.
            if not (
                self._entries.lists(home + key)
                or (origin != home and self._entries.lists(origin + key))
            ):
                self._totals.lost += 1
                yield _Lost(home, home + path, origin + path)

    def _note_unseen(self, page: _Lost, why: str, reasons: Reasons | None = None) -> None:
        if self._pages == 0:
            kind, cause = Kind.LOST_PAGE, "with --pages 0, any loss counts"
        else:
            kind, cause = Kind.LOST_UNCHECKED, f"{why}, so it was not requested"
        self._note(kind, page.home, page.url, cause, reasons)

    def _render(self, sample: Sample, visitor: Visitor, reasons: Reasons) -> None:
        home = visitor.origin.url
        redirects: dict[tuple[str, int], list[bool]] = defaultdict(list)
        outcomes: Counter[str] = Counter()
        for url, old_url, folder, size in sample.take(self._pages):
            answer = visitor.get(url)
            outcome = _outcome(url, old_url, answer)
            if outcome == "indexable":
                cause = "it still answers 200 and may be indexed"
                self._note(Kind.LOST_PAGE, home, url, cause, reasons)
            elif outcome == "failing":
                cause = f"it fails: {answer.error or answer.status}"
                self._note(Kind.LOST_UNCHECKED, home, url, cause, reasons)
            elif outcome == "redirect":
                self._judge_target(url, answer, visitor)
            outcomes[outcome] += 1
            self._totals.rendered[outcome] = self._totals.rendered.get(outcome, 0) + 1
            redirects[folder, size].append(outcome == "redirect")
            self._progress("lost pages", 1)
        # Each folder has as many pages in the sample, however large it is.
        for (_, size), found in redirects.items():
            self._redirects += size * sum(found) / len(found)
        if unseen := sample.count() - sum(size for _, size in redirects):
            self._redirects += unseen * outcomes["redirect"] / outcomes.total()

    def _judge_target(self, url: str, answer: Answer, visitor: Visitor) -> None:
        try:
            target = clean_url(urljoin(url, answer.headers["location"]), visitor.origin.url)
        except (KeyError, ValueError):  # A refresh, or no web address.
            return
        if target in self._targets or not visitor.serves(target):
            return
        if not self._entries.lists(page_key(target)):
            self._targets.add(target)
            if _outcome(target, target, visitor.get(target)) == "indexable":
                self._note(Kind.UNLISTED_PAGE, visitor.origin.url, target, f"{url} redirects to it")

    def _judge_size(self, home: str) -> None:
        totals = self._totals
        count = totals.lost - round(self._redirects)
        if self._pages != 0 and count > max(LARGE_COUNT, totals.baseline * LARGE_SHARE):
            cause = f"{count:,} of {totals.baseline:,} URLs are lost with no redirect"
            if (rendered := sum(totals.rendered.values())) < totals.lost:
                cause += f", going by the {rendered:,} that were rendered"
            self._report.add(Kind.LARGE_LOSS, Finding(home, None, None, None, cause))

    def _note(
        self, kind: Kind, home: str, url: str, cause: str, reasons: Reasons | None = None
    ) -> None:
        if why := reasons and (reasons.known(url) or reasons.likely(url)):
            cause = f"{cause}; {why}"
        self._report.add(kind, Finding(home, None, None, url, cause))


def _outcome(url: str, old_url: str, answer: Answer) -> str:
    if answer.status >= 500 or answer.status == 429:
        return "failing"
    # On staging, a page's canonical link may well name the live site.
    here, there = ({kind for kind, _ in page_faults(each, answer, ())} for each in (url, old_url))
    for kind, outcome in (
        (Kind.REDIRECT, "redirect"),
        (Kind.BAD_STATUS, "gone"),
        (Kind.NOINDEX, "noindex"),
        (Kind.OTHER_CANONICAL, "other-canonical"),
    ):
        if kind in here & there:
            return outcome
    return "indexable"
