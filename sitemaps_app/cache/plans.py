"""Cache a source's plan: the sections that the index lists for it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..build.files import (
    Builder,
)
from ..build.plan import (
    Plan,
    PlannedRange,
    PlannedSection,
    SectionWalk,
    choose_ranges,
    estimate_capacity,
    in_runs,
    newest_date,
)
from ..rows.ranges import KeyRange
from ..sources.registry import Registration
from . import records, version_keys
from .dependencies import WEEK, Dependencies, are_valid
from .records import CachedFile, url_patterns
from .sections import Section
from .source_file import SourceFile
from .store import RETRY_SECONDS, File, NoRows, Store, Unavailable, Unfinished


@dataclass(frozen=True)
class SourcePlan(SourceFile[Plan]):
    """The sections that the index lists for a source, with their dates. Cached, but not served."""

    content_type = Plan
    name = "plan"

    @property
    def storage_seconds(self) -> float:
        return max(self.lifetime, WEEK)  # The next plan takes its dates from this one.

    def build(self, store: Store, dependencies: Dependencies) -> Plan:
        section_size = self.registration.section_size
        note_replan_key(store, dependencies)
        builder = self.open(store, dependencies)
        builder.reader.verify(builder.rows.space)
        self.expire_on_schedule(builder, dependencies)
        last = store.stored(self)
        partial_plan = PartialPlan(self, store, dependencies)
        earlier = partial_plan.resume(
            self._still_good(dependencies) if builder.has_pk_ranges else None
        )
        # The sample of a one-file table says too little about what it may have grown into.
        capacity = earlier.capacity if earlier and earlier.ranges else estimate_capacity(builder)
        kept, plan = earlier.ranges if earlier else {}, Plan(capacity, {})
        key_ranges = choose_ranges(builder.rows, section_size, capacity, list(kept))
        for run in in_runs(builder, key_ranges, kept):
            store.locks.renew()
            if run[0] in kept:
                plan.ranges.update({key_range: kept[key_range] for key_range in run})
                continue
            partial_plan.checkpoint(plan)
            # Every version is noted before the run's first query reads any of its dates.
            versions = [
                dependencies.range_version(r) if builder.has_pk_ranges else None for r in run
            ]
            for key_range, version in zip(run, versions, strict=True):
                store.locks.renew()
                sections = self._sections_of(key_range, store, builder, dependencies)
                plan.ranges[key_range] = PlannedRange(version, tuple(sections))
                if last:
                    plan.ranges[key_range] = dated(plan, key_range, last, dependencies)
        partial_plan.discard()
        return plan

    def _sections_of(
        self, whole: KeyRange, store: Store, builder: Builder, dependencies: Dependencies
    ) -> Iterator[PlannedSection]:
        walk = SectionWalk([whole], builder.rows.has)
        for key_range in walk:
            section, built = Section(self.registration, key_range), None
            last_key = section.known_overflow(store)
            if last_key is None and (builder.reader.is_unpredictable or section.was_empty(store)):
                try:
                    dependencies.share_reads(cached := store.get(section))
                    built, last_key = cached.content, cached.content.overflow_after
                except NoRows:
                    continue
                except Unavailable:
                    pass  # The index still lists it, and its own URL gives the 503.
            if last_key is not None:
                walk.overflowed(key_range, last_key, again=True)
            elif built is None or built.entries:
                newest, count = newest_date(builder, key_range, built)
                yield PlannedSection(key_range, newest, newest, count)

    def _still_good(self, dependencies: Dependencies) -> Plan | None:
        """Return the previous plan's unchanged key ranges, unless that plan has expired."""
        name, previous = self.registration.root.name, dependencies.previous
        if previous is None or previous.expires <= dependencies.built:
            return None
        if url_patterns().supersede(previous.patterns):
            return None
        prefix = version_keys.reads(name)
        shared = {
            key: value
            for key, value in previous.versions.items()
            if key.startswith(prefix)
            or key in (version_keys.whole_source(name), version_keys.replan(name))
        }
        if not are_valid(dependencies.cache, shared):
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


def get_plan(store: Store, registration: Registration) -> CachedFile[Plan]:
    return getattr(registration, "cached_plan", None) or store.get(SourcePlan(registration))


def stored_plan(store: Store, registration: Registration) -> CachedFile[Plan] | None:
    return getattr(registration, "cached_plan", None) or store.load(SourcePlan(registration))


def note_replan_key(store: Store, dependencies: Dependencies) -> None:
    assert dependencies.registration
    key = version_keys.replan(dependencies.registration.root.name)
    dependencies.versions[key] = store.cache.get(key) or ""


def dated(
    plan: Plan, key_range: KeyRange, last: CachedFile[Any], dependencies: Dependencies
) -> PlannedRange:
    """Date a key range's sections now if they were marked stale since the last plan."""
    assert dependencies.registration
    source, planned = dependencies.registration.root, plan.ranges[key_range]
    earlier, keys = last.content.ranges.get(key_range), [version_keys.whole_source(source.name)]
    if planned.version is None or source.source_class.translation_key is not None:
        keys.append(version_keys.any_row(source.name))
    is_stale = (
        any(last.versions.get(key) != dependencies.versions.get(key) for key in keys)
        or (earlier is not None and earlier.version != planned.version)
        or url_patterns().supersede(last.patterns)
    )
    return planned.dated(last.content, is_stale=is_stale)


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
        deadline, noted = self._store.deadline, self._dependencies
        if deadline is None or not self._store.cache.usable:
            return
        is_late = self._unsaved > 0 and time.monotonic() >= deadline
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
