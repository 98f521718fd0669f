"""Run every check, for the command and for users' tests alike."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager

from ..anonymous import as_origin
from ..conf import SiteRoot
from ..formats.values import quoted
from ..sources import registry
from ..sources.registry import Registration
from .against import BaselineChecks
from .baseline import Baseline
from .client import page_client
from .entries import EntryTable
from .lost_pages import MAX_LOST_PAGES
from .origins import BuiltOrigin, Enter, OriginChecks
from .report import Kind, Progress, Report

DEFAULT_PAGES = 20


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
            checks = OriginChecks(report, entry_table, progress, enter)
            # A page can be called unlisted only on an origin whose sources were all read.
            complete = _origins_covered_by(registrations, roots)

            built_origins: dict[str, BuiltOrigin] = {}
            for root in roots:
                seek_models = seek_unlisted and root.origin.url in complete
                if built := checks.check_files(root, registrations, seek_models=seek_models):
                    built_origins[root.origin.url] = built
            complete -= {finding.origin for finding in report.findings(Kind.FAILING_SOURCE)}
            entry_table.check(complete)

            if baseline:
                against = BaselineChecks(baseline, roots, built_origins, entry_table, report)
                against.run(lost_pages, progress)

            # Pages come last, since a link may lead to any origin's entry, or to a lost page.
            for root in roots:
                if root.origin.url not in built_origins:
                    continue
                built = built_origins[root.origin.url]
                is_complete = root.origin.url in complete
                with page_client(root) as client:
                    checks.check_pages(
                        built, client, pages, seek_unlisted=seek_unlisted and is_complete
                    )
                    if is_complete:
                        checks.check_languages(built, client, render=pages != 0)
        yield report


def parse_pages(value: object) -> int | None:
    """Parse `--pages`: how many pages of each source to render, or None for all."""
    text = str(value).strip().lower()
    if text == "all":
        return None
    if not text.isdecimal() or len(text) > 12:
        raise ValueError(f'{quoted(value)} is not a number of pages; give digits, or "all"')
    return int(text)


def _origins_covered_by(
    registrations: Sequence[Registration], roots: Sequence[SiteRoot]
) -> set[str]:
    """Return the origins that have no source besides these."""
    chosen = set(registrations)
    return {
        root.origin.url for root in roots if chosen.issuperset(registry.sources_on(root.origin))
    }


@contextmanager
def _without_logging() -> Iterator[None]:
    """Turn logging off, or Django would mail the admins about each failing page."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
