"""Cache a source's plan: the sections that the index lists for it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from ..building.files import BuiltFile
from ..building.groups import has_private_name, lists_first_row
from ..building.plan import (
    Plan,
    PlannedRange,
    PlannedSection,
    SectionWalk,
    built_section,
    choose_ranges,
    estimate_capacity,
    in_runs,
    is_small,
    newest_date,
    small_capacity,
)
from ..rows.ranges import KeyRange
from ..sources.registry import Registration
from . import records, version_keys
from .dependencies import Dependencies
from .records import CachedFile, current_release
from .sections import OpenSource, Section
from .source_file import SourceFile
from .store import (
    RETRY_SECONDS,
    SHORTEST_SECONDS,
    Busy,
    File,
    NoRows,
    Store,
    Unavailable,
    Unfinished,
)

_only_ranges: WeakKeyDictionary[Registration, KeyRange] = WeakKeyDictionary()


@dataclass(frozen=True)
class SourcePlan(SourceFile[Plan]):
    """The sections that the index lists for a source, with their dates. Cached, but not served."""

    content_type = Plan
    name = "plan"

    def build(self, store: Store, dependencies: Dependencies) -> Plan:
        return Planner(self, store, dependencies).plan()


class Planner:
    """Make one plan. It builds a section where that is cheap, or where nothing less will do."""

    def __init__(self, file: SourcePlan, store: Store, dependencies: Dependencies) -> None:
        self._registration, self._store, self._dependencies = file.registration, store, dependencies
        self._partial = PartialPlan(file, store, dependencies)
        self._builder = builder = file.open(store, dependencies)
        self._opened = OpenSource(builder, dependencies)
        note_replan_key(store, dependencies)
        file.expire_on_schedule(builder, dependencies)
        self._read_ahead()
        self._is_small = is_small(builder)
        if not self._is_small:
            builder.reader.verify(builder.rows.space)
        self._has_built_section = False

    def plan(self) -> Plan:
        builder = self._builder
        earlier = self._partial.resume(self._still_good() if builder.has_pk_ranges else None)
        kept = self._kept_ranges(earlier)
        # The sample of a one-file table says too little about what it may have grown into.
        capacity = earlier.capacity if earlier and kept else self._new_capacity()
        plan = Plan(capacity, {})
        size = self._registration.section_size
        for run in in_runs(builder, choose_ranges(builder.rows, size, capacity, list(kept)), kept):
            self._store.locks.renew()
            if run[0] in kept:
                plan.ranges.update({key_range: kept[key_range] for key_range in run})
            else:
                self._partial.checkpoint(plan)
                self._add_run(plan, run)
        self._partial.discard()
        if self._is_small and self._has_built_section and len(plan.ranges) == 1:
            _only_ranges[self._registration] = next(iter(plan.ranges))
        return plan

    def _new_capacity(self) -> int:
        if self._is_small:
            return small_capacity(self._builder)
        return estimate_capacity(self._builder)

    def _add_run(self, plan: Plan, run: list[KeyRange]) -> None:
        # Every version is noted before the run's first query reads any of its dates.
        versions = [self._version_of(key_range) for key_range in run]
        for key_range, version in zip(run, versions, strict=True):
            self._store.locks.renew()
            plan.ranges[key_range] = PlannedRange(version, tuple(self._sections_of(key_range)))

    def _read_ahead(self) -> None:
        """Save a query on a source that was one small file when this process last planned it."""
        key_range, budget = _only_ranges.pop(self._registration, None), self._store.budget
        if key_range and self._store.cache.usable and budget.allows(self._registration):
            with budget.spending():
                self._builder.read_ahead(key_range)

    def _kept_ranges(self, earlier: Plan | None) -> dict[KeyRange, PlannedRange]:
        if earlier is None or not earlier.ranges:
            return {}
        self._has_built_section = any(section.is_built for section in earlier.sections)
        if self._may_be_named():
            return earlier.ranges
        return {key_range: each for key_range, each in earlier.ranges.items() if not each.sections}

    def _may_be_named(self) -> bool:
        """Return False for a group, until one of its rows is known to give an entry."""
        if self._has_built_section or not has_private_name(self._builder):
            return True
        return self._lists_first_row

    @cached_property
    def _lists_first_row(self) -> bool:
        return lists_first_row(self._builder)

    def _version_of(self, key_range: KeyRange) -> str | None:
        return self._dependencies.range_version(key_range) if self._builder.has_pk_ranges else None

    def _sections_of(self, whole: KeyRange) -> Iterator[PlannedSection]:
        builder = self._builder
        walk = SectionWalk([whole], builder.rows.has)
        for key_range in walk:
            section = Section(self._registration, key_range, opened=self._opened)
            last_key, built = section.known_overflow(self._store), None
            if last_key is None:
                try:
                    built = self._build(section)
                except NoRows:
                    continue
                last_key = built.overflow_after if built else None
            if last_key is not None:
                walk.overflowed(key_range, last_key, again=True)
            elif built is None:
                yield PlannedSection(key_range, *newest_date(builder, key_range))
            elif built.entries:
                self._has_built_section = True
                yield built_section(builder, key_range, built)

    def _build(self, section: Section) -> BuiltFile | None:
        """Return the section's file, or None if it is to be planned. Raises NoRows."""
        store, is_unpredictable = self._store, self._builder.reader.is_unpredictable
        if self._is_small and not is_unpredictable:
            self._opened.offer()
            if cached := section.get_if_cheap(store):
                self._dependencies.share_reads(cached)
                self._dependencies.expire_by(cached.expires)
                return cached.content
        if is_unpredictable or section.was_empty(store) or not self._may_be_named():
            return self._build_whatever_it_costs(section)
        return None

    def _build_whatever_it_costs(self, section: Section) -> BuiltFile | None:
        store, builder = self._store, self._builder
        # A Sitemap's own page counts as full until it is read.
        if not builder.rows.has(section.key_range):
            raise NoRows
        self._opened.offer()
        try:
            with store.budget.spending():
                cached = store.get(section)
        except Unavailable as error:
            self._dependencies.expire_by(time.time() + RETRY_SECONDS)
            if self._may_be_named():
                return None  # The index still lists it, and its own URL gives the 503.
            if isinstance(error, Busy):
                return builder.write(section.key_range)
            raise NoRows from error
        self._dependencies.share_reads(cached)
        if not cached.is_fresh:
            self._dependencies.expire_by(time.time() + SHORTEST_SECONDS)
        return cached.content

    def _still_good(self) -> Plan | None:
        """Return the previous plan's unchanged key ranges, unless that plan has expired."""
        dependencies = self._dependencies
        name, previous = self._registration.root.name, dependencies.previous
        if previous is None or not self._is_stale_only_in_parts(previous):
            return None
        plan: Plan = previous.content
        valid = dependencies.cache.get_many(
            version_keys.key_range(name, key_range) for key_range in plan.ranges
        )
        kept = {
            key_range: planned
            for key_range, planned in plan.ranges.items()
            if planned.version
            and valid.get(version_keys.key_range(name, key_range)) == planned.version
        }
        if kept:  # The new plan expires when the old one would have.
            dependencies.share_reads(previous)
            dependencies.built, dependencies.expires_early_if_quick = previous.built, False
            dependencies.expire_by(previous.expires)
        return Plan(plan.capacity, kept)

    def _is_stale_only_in_parts(self, previous: CachedFile[Plan]) -> bool:
        """Return False if a plan has expired, or anything but its single rows has changed."""
        name = self._registration.root.name
        if previous.expires <= self._dependencies.built:
            return False
        if current_release(self._registration).supersedes(previous.release):
            return False
        prefix = version_keys.reads(name)
        shared = {
            key: value
            for key, value in previous.versions.items()
            if key.startswith(prefix)
            or key in (version_keys.whole_source(name), version_keys.replan(name))
        }
        return self._store.versions_valid(shared)


def get_plan(store: Store, registration: Registration) -> CachedFile[Plan]:
    return getattr(registration, "cached_plan", None) or store.get(SourcePlan(registration))


def stored_plan(store: Store, registration: Registration) -> CachedFile[Plan] | None:
    return getattr(registration, "cached_plan", None) or store.load(SourcePlan(registration))


def note_replan_key(store: Store, dependencies: Dependencies) -> None:
    assert dependencies.registration
    key = version_keys.replan(dependencies.registration.root.name)
    dependencies.versions[key] = store.cache.get(key) or ""


class PartialPlan:
    """Cache the finished part of a plan, so that one too slow for a request is made by several."""

    def __init__(self, file: File[Plan], store: Store, dependencies: Dependencies) -> None:
        self._file, self._store, self._dependencies = file, store, dependencies
        self._key = f"{store.key(file.key)}:partial"
        self._is_stored = False
        self._unsaved = 0  # Key ranges planned since the last save.

    def resume(self, still_good: Plan | None) -> Plan | None:
        """Return the key ranges that need no planning.

        A partial plan counts even if rows have changed since, or a busy table would never get a
        plan. It brings its old versions, so the next request brings the finished plan up to date.
        """
        store, dependencies = self._store, self._dependencies
        if store.deadline is None:
            return still_good
        saved = records.load_file(store.cache, [self._key], Plan, with_body=True)
        self._is_stored = saved is not None
        oldest = dependencies.previous.built if dependencies.previous else 0
        if saved is None or saved.built < max(oldest, time.time() - self._file.lifetime):
            return still_good
        dependencies.rely_on(saved)
        dependencies.expires_early_if_quick = False  # This request does only the last of the work.
        if not store.versions_valid(saved.versions):
            dependencies.expire_by(time.time() + RETRY_SECONDS)
        end = max(key_range.high for key_range in saved.content.ranges)
        rest = still_good.ranges.items() if still_good else ()
        later = {key_range: planned for key_range, planned in rest if key_range.low > end}
        return Plan(saved.content.capacity, saved.content.ranges | later)

    def checkpoint(self, plan: Plan) -> None:
        """Save the plan so far. Raises Unfinished once the request has run out of time."""
        noted = self._dependencies
        if self._store.deadline is None or not self._store.cache.usable:
            return
        is_late = self._unsaved > 0 and self._store.is_late
        # Each save writes all the ranges, so a long plan is saved less often.
        if is_late or self._unsaved > len(plan.ranges) // 50:
            expires = min(noted.expires, noted.unsure_until or noted.expires)
            file = CachedFile(plan, noted.built, expires, 0, 0, noted.versions)
            records.save_file(self._store.cache, self._key, file, self._file.lifetime)
            self._is_stored, self._unsaved = True, 0
        # With a cache that keeps nothing, the next request would get no further.
        if is_late and self._store.cache.get(self._key):
            raise Unfinished(f"{self._file.label} is not finished. The next request goes on.")
        self._unsaved += 1

    def discard(self) -> None:
        if self._is_stored:
            self._store.cache.delete_many([self._key])
