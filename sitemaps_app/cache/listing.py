"""List sections with their dates, after rebuilding those that a write may have changed."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from ..building.files import Address, BuiltFile
from ..building.plan import PlannedSection
from ..conf import SiteRoot
from ..sources.registry import Group, Registration
from .dates import DatesBySource, SectionDate, load_dates, next_date, save_dates
from .dependencies import Dependencies
from .groups import groups_of
from .plans import get_plan
from .records import CachedFile
from .sections import Section, note_changes_key, replan
from .store import RETRY_SECONDS, NoRows, Store, Unavailable

RESUME_SECONDS = 3  # How long an index is kept while some sections are yet to be rebuilt.
SLOWEST_SECONDS = 10  # A section that took longer would cost the request its answer.

Copies = dict[Section, CachedFile[BuiltFile]]


class Line(NamedTuple):
    """One line of an index."""

    registration: Registration
    planned: PlannedSection

    @property
    def section(self) -> Section:
        return Section(self.registration, self.planned.key_range)

    @property
    def name(self) -> str:
        key_range = self.planned.key_range
        return f"{self.registration.name} {key_range.low} {key_range.high}"

    @property
    def source(self) -> str:
        return self.registration.root.name

    def url(self, root: SiteRoot) -> str:
        return Address(self.registration, self.planned.key_range).url(root)

    def may_have_date(self, dates: DatesBySource) -> bool:
        return bool(self.planned.lastmod) or self.source in dates

    def last_date(self, dates: DatesBySource) -> SectionDate | None:
        """Return its date in the last index, or None if its source was listed without it."""
        if self.source in dates:
            return dates[self.source].get(self.name)
        return SectionDate.first(self.planned)


def planned_lines(
    store: Store, registration: Registration, dependencies: Dependencies
) -> list[Line]:
    """Return the lines of a group, or of a source that has none. Raises Unavailable."""
    plan = get_plan(store, registration)
    if not getattr(registration, "cached_plan", None):  # That comes with the source's groups.
        dependencies.rely_on(plan)
    return [Line(registration, section) for section in plan.content.sections]


def list_with_dates(
    store: Store, dependencies: Dependencies, find_lines: Callable[[], list[Line]]
) -> list[tuple[str, str | None]]:
    """Return the URL and date of each line. They are found again if a rebuild changes a plan."""
    lines, dates = find_lines(), load_dates(store)

    def dated_copies() -> Copies:
        note_changes_key(store, dependencies)  # Before the copies are read, or one could be missed.
        return _stored_copies(store, [line for line in lines if line.may_have_date(dates)])

    copies = dated_copies()
    rebuilds = Rebuilds(store)
    rebuilds.run(_possibly_changed(lines, dates, copies))
    if rebuilds.has_replanned:
        lines = find_lines()
    if rebuilds.done:
        copies = dated_copies()
    if rebuilds.resume_at:
        dependencies.expire_by(rebuilds.resume_at)
    new_dates = _next_dates(lines, dates, copies, rebuilds.done)
    save_dates(store, _merged(dates, new_dates, dependencies.registration))
    return [(line.url(store.root), new_dates[line.source][line.name].lastmod) for line in lines]


def _possibly_changed(lines: list[Line], dates: DatesBySource, copies: Copies) -> Copies:
    """Return the stale copies that a write or a deploy has marked, or whose rows now differ."""
    found = {}
    for line in lines:
        copy, last = copies.get(line.section), line.last_date(dates)
        if copy is None or copy.is_fresh:
            continue
        if copy.is_changed or (last and last.differs(line.planned)):
            found[line.section] = copy
    return found


def _next_dates(
    lines: list[Line], dates: DatesBySource, copies: Copies, compared: set[Section]
) -> DatesBySource:
    new_dates: DatesBySource = {}
    for line in lines:
        section, last = line.section, line.last_date(dates)
        date = next_date(line.planned, last, copies.get(section), is_compared=section in compared)
        new_dates.setdefault(line.source, {})[line.name] = date
    return new_dates


def _merged(
    dates: DatesBySource, new_dates: DatesBySource, listed: Registration | None
) -> DatesBySource:
    """Return the dates to store after an index of the whole site, of a source or of a group."""
    if not isinstance(listed, Group):
        return dates | new_dates
    # The next index would take the other groups' sections for new, if their dates were missing.
    return {source: last | new_dates.get(source, {}) for source, last in dates.items()}


def refresh(store: Store, registrations: Iterable[Registration]) -> None:
    """Bring the sources' plans up to date, and the sections that were built before.

    It stops once the store's budget is spent, and passes over whatever is locked or fails.
    """
    lines: list[Line] = []
    for registration in registrations:
        if store.budget.is_spent:
            break
        with suppress(Unavailable):
            for group in groups_of(store, registration):
                with suppress(Unavailable):
                    lines += [Line(group, each) for each in get_plan(store, group).content.sections]
    copies = _stored_copies(store, lines)
    Rebuilds(store).run({section: copy for section, copy in copies.items() if not copy.is_fresh})


class Rebuilds:
    """Rebuild stale sections, the oldest first, for as long as the store's budget lasts."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.done: set[Section] = set()
        self.has_replanned = False  # Whether a section overflowed, or proved empty.
        self.resume_at: float | None = None  # When to go on with those that are left.

    def run(self, copies: Copies) -> None:
        store = self._store
        if not store.cache.usable:
            return
        for section in sorted(copies, key=lambda section: copies[section].built):
            if store.deadline is not None and copies[section].seconds > SLOWEST_SECONDS:
                continue
            if store.budget.is_spent or store.is_late:
                self._resume_in(RESUME_SECONDS)
                return
            if self._rebuild(section):
                self.done.add(section)
            else:
                self._resume_in(RETRY_SECONDS if store.failure(section) else RESUME_SECONDS)

    def _rebuild(self, section: Section) -> bool:
        try:
            with self._store.budget.spending():
                cached = self._store.get(section)
        except Unavailable:
            return False
        except NoRows:
            self._replan(section)
            return True
        is_as_planned = cached.content.entries and cached.content.overflow_after is None
        if cached.is_fresh and not is_as_planned:
            self._replan(section)
        return cached.is_fresh

    def _replan(self, section: Section) -> None:
        replan(self._store, section.registration)
        self.has_replanned = True

    def _resume_in(self, seconds: float) -> None:
        moment = time.time() + seconds
        self.resume_at = min(moment, self.resume_at or moment)


def _stored_copies(store: Store, lines: Iterable[Line]) -> Copies:
    """Return what is known of each section's last build, however long ago that was."""
    copies = {}
    for line in lines:
        section = line.section
        if stored := store.stored(section, with_body=False):
            copies[section] = store.judge(section, stored)
    return copies
