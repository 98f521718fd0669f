"""List sections with their dates, after rebuilding those that a write may have changed."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from ..build.files import Address, BuiltFile
from ..build.plan import PlannedSection
from ..sources.registry import Registration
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

    def may_have_date(self, dates: DatesBySource) -> bool:
        return bool(self.planned.lastmod) or self.registration.root.name in dates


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
    rebuilds.run({section: copy for section, copy in copies.items() if copy.is_changed})
    if rebuilds.has_replanned:
        lines = find_lines()
    if rebuilds.done:
        copies = dated_copies()
    if rebuilds.resume_at:
        dependencies.expire_by(rebuilds.resume_at)
    return _date_lines(store, lines, dates, copies, rebuilds.done)


def _date_lines(
    store: Store, lines: list[Line], dates: DatesBySource, copies: Copies, compared: set[Section]
) -> list[tuple[str, str | None]]:
    """Return each line's URL and date, and store the dates for the next index."""
    listed = []
    new_dates: DatesBySource = {}
    for line in lines:
        source, section = line.registration.root.name, line.section
        last = dates[source].get(line.name) if source in dates else SectionDate.first(line.planned)
        date = next_date(line.planned, last, copies.get(section), is_compared=section in compared)
        new_dates.setdefault(source, {})[line.name] = date
        listed.append((Address(line.registration, section.key_range).url(store.root), date.lastmod))
    save_dates(store, dates | new_dates)
    return listed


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
