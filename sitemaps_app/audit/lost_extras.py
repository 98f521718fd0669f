"""Report images, videos, hreflang links and news tags that the baseline had, and are all gone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from .baseline import OldPage
from .baseline.parsed import NEWS_TAGS
from .entry_table import EntryTable
from .kinds import Kind
from .report import Finding, Report


class _Loss(NamedTuple):
    origin: str
    source: str | None  # None if no source lists the pages, or any source could make up for it.
    extra: str  # As in `ParsedURL.extras`, such as "images".


class LostExtras:
    """Compare what the baseline's pages had besides their URLs with what their sources have now.

    One page may lose its picture to an editor, so only the loss by a whole source counts.
    """

    def __init__(self, entries: EntryTable, news_origins: Collection[str], report: Report) -> None:
        self._entries, self._news_origins, self._report = entries, news_origins, report
        self._page_counts: Counter[_Loss] = Counter()
        self._examples: dict[_Loss, str] = {}

    def compare(self, page: OldPage, source_numbers: list[int]) -> None:
        """Note what the page has lost. `source_numbers` are those of the sources that list it."""
        if not page.extras:
            return
        before = set(page.extras.split(","))
        # News lasts two days, so a news source may well be empty. It only has to exist.
        if NEWS_TAGS in before and page.new_origin not in self._news_origins:
            self._count(page, None, NEWS_TAGS)
        before.discard(NEWS_TAGS)

        if source_numbers:
            source = self._report.stats_by_source[source_numbers[0]].source
        else:  # A page that has moved may be in any source.
            source, source_numbers = None, list(self._entries.extras)
        now = {extra for number in source_numbers for extra in self._entries.extras[number]}
        for extra in sorted(before - now):
            self._count(page, source, extra)

    def check(self) -> None:
        for loss, count in self._page_counts.items():
            lacking = "no news source" if loss.extra == NEWS_TAGS else "none"
            cause = (
                f"pages with {loss.extra} in the baseline: {count:,}, and now there is {lacking}"
            )
            finding = Finding(loss.origin, loss.source, None, self._examples[loss], cause)
            self._report.add(Kind.LOST_EXTRAS, finding)

    def _count(self, page: OldPage, source: str | None, extra: str) -> None:
        loss = _Loss(page.new_origin, source, extra)
        self._page_counts[loss] += 1
        self._examples.setdefault(loss, page.new_url)
