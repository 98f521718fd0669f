"""Date the sections in an index, so that a date moves when its file changes.

The rows' own dates would stand still when a URL is renamed, and go back on a delete. So a section's
date is the latest of its rows' newest date, the time when a build last gave other bytes than the
one before and, where no build has told, the time when its rows' count or newest date last differed.
"""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from ..building.files import BuiltFile
from ..building.plan import PlannedSection
from ..formats.values import clean_date, moment_of
from ..sources import registry
from . import records
from .records import CachedFile
from .sections import DIGEST_SECONDS
from .store import Store


class SectionDate(NamedTuple):
    """Hold a section's date in the last index, and what the plan then said of the section."""

    lastmod: str | None
    newest: str | None
    count_of_rows: int
    is_built: bool
    # When its rows dated it ahead of its file. The build that catches up must not date it again.
    counted_at: float = 0

    @classmethod
    def first(cls, section: PlannedSection) -> SectionDate:
        return cls(section.lastmod, section.lastmod, section.count_of_rows, section.is_built)

    def differs(self, section: PlannedSection) -> bool:
        # A build counts entries, and a plan counts rows, even those that are left out.
        is_comparable = self.is_built == section.is_built
        is_same = (self.newest, self.count_of_rows) == (section.lastmod, section.count_of_rows)
        return is_comparable and not is_same


DatesBySource = dict[str, dict[str, SectionDate]]


@dataclass(frozen=True)
class Dates:
    """Hold a site's dates, as the cache stores them."""

    by_source: DatesBySource

    digest = ""  # The cache asks for one, but this is never served.

    def dump(self) -> tuple[dict[str, Any], bytes]:
        return {}, json.dumps(self.by_source).encode()

    @classmethod
    def load(cls, facts: dict[str, Any], body: bytes) -> Self:
        return cls(
            {
                source: {section: SectionDate(*date) for section, date in dates.items()}
                for source, dates in json.loads(body).items()
            }
        )


def load_dates(store: Store) -> DatesBySource:
    stored = records.load_file(store.cache, [store.key("dates")], Dates, with_body=True)
    return stored.content.by_source if stored else {}


def save_dates(store: Store, by_source: DatesBySource) -> None:
    """Store the dates, less those of the sources that have gone or that have no dates."""
    kept = {
        source: dates
        for source, dates in by_source.items()
        if source in registry.sources and any(date.lastmod for date in dates.values())
    }
    if kept:
        file = CachedFile(Dates(kept), time.time(), 0, 0, 0, {})
        records.save_file(store.cache, store.key("dates"), file, DIGEST_SECONDS)


def next_date(
    section: PlannedSection,
    last: SectionDate | None,
    copy: CachedFile[BuiltFile] | None,
    *,
    is_compared: bool,
) -> SectionDate:
    """Return a section's date, given its last date and its stored copy.

    `last` is None for a new section of a source that was listed before. With `is_compared`, the
    copy has just been built and compared with the one before, so its bytes alone decide.
    """
    date = SectionDate.first(section)
    if not (section.lastmod or _was_dated_by_a_build(last, copy)):
        return date

    counted_at = last.counted_at if last else 0
    date = date._replace(
        lastmod=_known_date(section, last, copy, counted_at), counted_at=counted_at
    )
    if last and (is_compared or not last.differs(section)):
        return date
    if last and _was_compared_before(copy):
        # An earlier request has compared it. If it found no change, a write that nothing saw may
        # have come since, so keep the old figures: the copy is then compared again once it expires.
        return last if date.lastmod == last.lastmod else date

    now = time.time()
    if copy and not copy.is_fresh:
        counted_at = now
    lastmod = _latest([date.lastmod, section.lastmod, _as_date(now)])
    return date._replace(lastmod=lastmod, counted_at=counted_at)


def _known_date(
    section: PlannedSection,
    last: SectionDate | None,
    copy: CachedFile[BuiltFile] | None,
    counted_at: float,
) -> str:
    """Return the last date, or else the rows' own, moved on by any change that a build has seen."""
    before = last.lastmod if last else None
    return _latest([before or section.lastmod, *_dates_of_change(copy, counted_at)])


def _was_compared_before(copy: CachedFile[BuiltFile] | None) -> bool:
    return copy is not None and copy.is_fresh and not copy.is_first


def _latest(dates: list[str | None]) -> str:
    return max(filter(None, dates), key=moment_of)


def _was_dated_by_a_build(last: SectionDate | None, copy: CachedFile[BuiltFile] | None) -> bool:
    """Check for a date that a plan cannot find, as when a small source is planned for once."""
    return bool(last and last.lastmod and copy and copy.content.newest)


def _dates_of_change(copy: CachedFile[BuiltFile] | None, counted_at: float) -> list[str | None]:
    """Return when the bytes last changed, and their newest date, unless the rows had told of it."""
    if copy is None or copy.change is None or copy.change.after < counted_at:
        return []
    return [_as_date(copy.change.at), copy.content.newest]


def _as_date(timestamp: float) -> str:
    return clean_date(datetime.fromtimestamp(timestamp, UTC))
