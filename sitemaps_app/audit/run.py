"""Run every check, for the command and for users' tests alike."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice

from django.core.cache.backends.dummy import DummyCache

from .. import registry
from ..build import as_nobody
from ..cache import Cache
from ..entries.page import Pages
from ..entries.text import quoted
from ..files import Files
from ..origins import Origin
from ..registry import Registration
from .entries import EntryCheck
from .kinds import Kind
from .ledger import Ledger
from .pages import page_faults
from .report import Report, Tally
from .robots import ServedRules, read_robots
from .sources import SourceCheck
from .visitor import Visitor, visiting

DEFAULT_PAGES = 20

# Is told what is being counted, and how many more of it are done.
Progress = Callable[[str, int], object]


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
    sources: Sequence[Registration],
    origins: Sequence[Origin],
    pages: int | None,
    progress: Progress = lambda what, count: None,
) -> Iterator[Report]:
    with closing(Report()) as report:
        with closing(Ledger(report)) as ledger, _without_logging():
            run = _Run(report, ledger, progress)
            for origin in origins:
                with visiting(origin) as visitor:
                    run.check_origin(visitor, sources, pages)
            has_all = set(sources) == set(registry.sources.values())
            broken = {finding.origin for finding in report.findings(Kind.FAILING_SOURCE)}
            ledger.judge({origin.url for origin in origins if has_all} - broken)
        yield report


class _Run:
    def __init__(self, report: Report, ledger: Ledger, progress: Progress) -> None:
        self._report, self._ledger, self._progress = report, ledger, progress

    def check_origin(
        self, visitor: Visitor, sources: Sequence[Registration], pages: int | None
    ) -> None:
        files = Files(visitor.origin, Cache(DummyCache("", {})))
        robots = read_robots(visitor, files.index_url, self._report)
        tallies = [self._check_source(source, files, robots) for source in sources]
        for source, tally in zip(sources, tallies, strict=True) if pages != 0 else ():
            ours = (pair for pair in self._ledger.urls(tally) if visitor.serves(pair[1]))
            for row, url in islice(ours, pages):
                for kind, cause in page_faults(url, visitor.get(url), is_news=source.is_news):
                    self._report.note(kind, tally, cause, row, url)
                tally.pages += 1
                self._progress("pages", 1)

    def _check_source(self, source: Registration, files: Files, robots: ServedRules) -> Tally:
        tally = Tally(files.origin.url, source.name)
        self._report.tallies.append(tally)
        entries = EntryCheck(files.index_url, robots, self._report, tally)

        def seen(pages: Pages) -> None:
            entries.see(pages)
            self._ledger.add(tally, pages)
            self._progress("entries", len(pages))

        with as_nobody():
            SourceCheck(source, files, self._report, tally).run(seen)
        entries.finish()
        return tally


@contextmanager
def _without_logging() -> Iterator[None]:
    """The report says it all, and Django would mail the admins about each failing page."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
