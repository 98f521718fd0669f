"""Run every check, for the command and for users' tests alike."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager

from ..anonymous import check_as_origin
from ..conf import SiteRoot
from ..formats.values import quoted
from ..sources.registry import Registration
from .against import BaselineChecks
from .baseline import Baseline
from .entry_table import EntryTable
from .kinds import Kind
from .lost_pages import MAX_LOST_PAGES
from .origins import Enter, OriginChecks
from .report import Progress, Report

DEFAULT_PAGES = 20


@contextmanager
def audit(
    registrations: Sequence[Registration],
    roots: Sequence[SiteRoot],
    pages: int | None,
    progress: Progress = lambda what, count: None,
    enter: Enter = check_as_origin,
    *,
    baseline: Baseline | None = None,
    lost_pages: int | None = MAX_LOST_PAGES,
    seek_unlisted: bool = False,
    ignored: Collection[Kind] = (),
) -> Iterator[Report]:
    """Build and check the sitemaps, and yield the report.

    A `baseline` must have been read already. `pages` is how many of each source's pages to render,
    and `lost_pages` how many of the baseline's lost ones; None means all. `seek_unlisted` also
    looks for linked pages and for models that no source lists.
    """
    with closing(Report(ignored)) as report:
        with closing(EntryTable(report)) as entry_table, _without_logging():
            checks = OriginChecks(report, entry_table, progress, enter, seek_unlisted=seek_unlisted)
            for root in roots:
                checks.check_files(root, registrations)
            entry_table.check(checks.complete_origins())
            if baseline:
                against = BaselineChecks(baseline, roots, checks.built, entry_table, report)
                against.run(lost_pages, progress)
            # Pages come last, since a link may lead to any origin's entry, or to a lost page.
            for root in roots:
                checks.check_pages(root, pages)
        yield report


def parse_pages(value: object) -> int | None:
    """Parse `--pages`: how many pages of each source to render, or None for all."""
    text = str(value).strip().lower()
    if text == "all":
        return None
    if not text.isdecimal() or len(text) > 12:
        raise ValueError(f'{quoted(value)} is not a number of pages; give digits, or "all"')
    return int(text)


@contextmanager
def _without_logging() -> Iterator[None]:
    """Turn logging off, or Django would mail the admins about each failing page."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
