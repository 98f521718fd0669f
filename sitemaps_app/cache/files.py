"""Define each kind of cached file: a section, a source's plan, the index and a feed."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from django.db.models import UUIDField

from ..build.files import (
    Address,
    Builder,
    BuiltFile,
    MostRowsFailed,
    build_feed,
    extra_urls,
    possible_parents,
    why_left_out,
    write_index,
)
from ..build.groups import Groups, find_values, group_info, group_name, mapping_groups
from ..build.plan import (
    Plan,
    PlannedRange,
    PlannedSection,
    SectionWalk,
    choose_ranges,
    estimate_capacity,
    in_runs,
    is_over_one_file,
    newest_date,
)
from ..conf import Origin, SiteRoot, setting
from ..formats import limits
from ..formats.writers import XML, FeedFormat, Format
from ..rows.orm import key_field
from ..rows.ranges import KeyRange, enclosing_range
from ..sources.discovery import require_every_source
from ..sources.registry import Group, Registration, sources_on
from . import records, version_keys
from .dependencies import WEEK, Dependencies, are_valid
from .records import CachedFile, T, url_patterns
from .store import RETRY_SECONDS, Busy, File, NoRows, Store, Unavailable, Unfinished

logger = logging.getLogger("sitemaps_app")


@dataclass(frozen=True)
class SourceFile(File[T]):
    """A cached file that is built from one source."""

    registration: Registration

    @property
    def name(self) -> str:
        """Return what tells this file from the source's other files."""
        raise NotImplementedError

    @property
    def key(self) -> tuple[object, ...]:
        return self.registration.name, self.registration.limit, self.name

    @property
    def label(self) -> str:
        return f"Sitemap source {self.registration.name!r} ({self.name})"

    @property
    def timeout(self) -> float:
        return self.registration.timeout

    def open(self, store: Store, dependencies: Dependencies, *, titles: bool = False) -> Builder:
        """Open the source. Its version keys are read first, as items() may read every row."""
        name = self.registration.root.name
        if dependencies.should_cache:
            dependencies.watch(version_keys.whole_source(name), version_keys.any_row(name))
        return Builder(self.registration, store.root.origin, store.locks.renew, titles=titles)

    @staticmethod
    def expire_on_schedule(
        builder: Builder, dependencies: Dependencies, key_range: KeyRange | None = None
    ) -> None:
        """Expire the file when the next scheduled row comes or goes."""
        if moment := builder.reader.next_change(key_range):
            dependencies.expire_by(moment.timestamp())

    @staticmethod
    def reject_if_most_rows_failed(built: BuiltFile, dependencies: Dependencies) -> BuiltFile:
        """Keep the last good copy if far more rows raise than before, which suggests an outage."""
        if built.most_rows_failed:
            previous = dependencies.previous
            if previous and built.raised > 2 * previous.content.raised:
                raise MostRowsFailed(built)
            dependencies.expire_by(dependencies.built + RETRY_SECONDS)
        return built


@dataclass(frozen=True)
class Section(SourceFile[BuiltFile]):
    """The entries of one key range."""

    key_range: KeyRange
    form: Format = XML
    is_planned: bool = field(default=False, compare=False)  # Known to come from the plan.

    content_type = BuiltFile

    @property
    def name(self) -> str:
        return f"section {self.key_range.name(self.registration.section_size)}"

    @property
    def key(self) -> tuple[object, ...]:
        return *super().key, self.form.name

    def xml_url(self, root: SiteRoot) -> str | None:
        address = Address(self.registration, self.key_range)
        return address.url(root) if self.form.name == XML.name else None

    def should_cache(self, store: Store) -> bool:
        """Store only numbered and planned sections, since anyone can ask for any key range."""
        registration, key_range = self.registration, self.key_range
        if self.is_planned or key_range.is_base(registration.section_size):
            return True
        model = registration.model
        if not store.cache.usable or (
            key_range.uuid and model and not isinstance(key_field(model), UUIDField)
        ):
            return False
        with suppress(Unavailable):
            plan = stored_plan(store, registration) or get_plan(store, registration)
            return plan.content.lists(key_range)
        return False

    def build(self, store: Store, dependencies: Dependencies) -> BuiltFile:
        registration, key_range = self.registration, self.key_range
        dependencies.is_opening_source = True
        builder = self.open(store, dependencies, titles=self.form.has_titles)
        if not builder.rows.has(key_range):
            raise NoRows
        dependencies.is_opening_source = False

        enclosing = enclosing_range(key_range, registration.section_size)
        has_only_own_rows = builder.has_pk_ranges and builder.source.translation_key is None
        if dependencies.should_cache and enclosing and has_only_own_rows:
            del dependencies.versions[version_keys.any_row(registration.root.name)]
            version = dependencies.range_version(enclosing)
            dependencies.versions[version_keys.key_range(registration.root.name, enclosing)] = (
                version
            )
        self.expire_on_schedule(builder, dependencies, key_range if has_only_own_rows else None)
        built = self.reject_if_most_rows_failed(builder.write(key_range, self.form), dependencies)
        if dependencies.should_cache and not self._may_be_listed(store, builder, built):
            dependencies.should_cache = False
            store.cache.delete_many([version_keys.key_range(registration.root.name, key_range)])
        if dependencies.should_cache and built.overflow_after is not None:
            # A key range that no index lists may overflow without losing a page.
            plan = None if self.is_planned else stored_plan(store, registration)
            if plan is None or plan.content.lists(key_range):
                self.remember_overflow(store, built)
        elif dependencies.should_cache and not built.entries and self.form.name == XML.name:
            plan = stored_plan(store, registration)
            if plan and plan.content.lists(key_range):
                replan(store, registration)
        if built.overflow_after is not None and self.form.name == XML.name:
            return builder.with_every_page(key_range, built)
        return built

    def _may_be_listed(self, store: Store, builder: Builder, built: BuiltFile) -> bool:
        """Rule out the numbered sections of sparse keys, which would fill the cache one per row."""
        key_range, size = self.key_range, self.registration.section_size
        if (
            self.is_planned
            or key_range.low == 1
            or not key_range.is_base(size)
            or built.rows > size / 2
        ):
            return True
        plan = stored_plan(store, self.registration)
        if plan and (plan.content.lists(key_range) or plan.is_fresh):
            return plan.content.lists(key_range) or key_range in plan.content.ranges
        # With the section before it, so that a full table's last section counts.
        key = builder.rows.key_from(key_range.low - size, skip=size // 2)
        return key is not None and key <= key_range.high

    def was_empty(self, store: Store) -> bool:
        cached = store.load(self, with_body=False)
        return cached is not None and not cached.content.entries

    def known_overflow(self, store: Store) -> int | None:
        last_key = store.cache.get(self._overflow_cache_key(store))
        return (
            int(last_key)
            if isinstance(last_key, str) and last_key.lstrip("-").isdecimal()
            else None
        )

    def remember_overflow(self, store: Store, built: BuiltFile) -> None:
        if self.known_overflow(store) is None:
            # It never expires, or each expiry would cost a crawl the rows that did not fit.
            store.cache.set(self._overflow_cache_key(store), str(built.overflow_after), None)
            replan(store, self.registration)
        logger.error(
            "%s overflowed after %d entries and %d bytes, of at most %d and %d. The index lists "
            "the rest as a further file from now on. To avoid this, set limit = %d.",
            self.label,
            *(built.entries, built.size, self.registration.limit, limits.MAX_BYTES),
            max(built.entries // 2, 1),
        )

    def _overflow_cache_key(self, store: Store) -> str:
        return f"{store.key(Section(self.registration, self.key_range).key)}:cut"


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
        _note_replan_key(store, dependencies)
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
                    plan.ranges[key_range] = _dated(plan, key_range, last, dependencies)
        partial_plan.discard()
        return plan

    def _sections_of(
        self, whole: KeyRange, store: Store, builder: Builder, dependencies: Dependencies
    ) -> Iterator[PlannedSection]:
        walk = SectionWalk([whole], builder.rows.has)
        for key_range in walk:
            section, built = Section(self.registration, key_range, is_planned=True), None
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


def replan(store: Store, registration: Registration) -> None:
    """Make the source's plan stale, after a section has overflowed or proved empty."""
    store.cache.set(version_keys.replan(registration.root.name), secrets.token_hex(8), None)


@dataclass(frozen=True)
class SourceGroups(SourceFile[Groups]):
    """The groups of a split source or a mapping, with the plans of those that fit one section."""

    content_type = Groups
    name = "groups"

    @property
    def storage_seconds(self) -> float:
        return max(self.lifetime, WEEK)  # The next plans take their dates from these.

    def build(self, store: Store, dependencies: Dependencies) -> Groups:
        parent = self.registration
        if parent.read_mapping:
            dependencies.watch(version_keys.whole_source(parent.name))
            return mapping_groups(parent, store.root.origin)
        _note_replan_key(store, dependencies)
        builder = self.open(store, dependencies)
        builder.reader.verify(builder.rows.space)
        self.expire_on_schedule(builder, dependencies)
        last: CachedFile[Any] | None = store.stored(self)
        groups = Groups({})
        # Read after the scan, which is safe: any write before then has made this file stale.
        version_of = cache(dependencies.range_version)
        for value, section in find_values(builder).items():
            name = group_name(parent, value)
            groups.by_name[name] = info = group_info(parent, value)
            if section is None:
                continue
            key_range = section.key_range
            file = Section(groups.group(parent, name), key_range)
            if file.known_overflow(store) is None and not file.was_empty(store):
                version = version_of(key_range) if builder.has_pk_ranges else None
                plan = Plan(0, {key_range: PlannedRange(version, (section,))})
                if last:
                    earlier = last.content.by_name.get(name, info).plan or Plan(0, {})
                    dated = _dated(plan, key_range, replace(last, content=earlier), dependencies)
                    plan.ranges[key_range] = dated
                groups.by_name[name] = info._replace(plan=plan)
        return groups


def groups_of(
    store: Store, registration: Registration, dependencies: Dependencies | None = None
) -> list[Registration]:
    """Return a source's groups, or the source itself if it has none. Raises Unavailable."""
    if not registration.has_groups:
        return [registration]
    cached = store.get(SourceGroups(registration))
    if dependencies:
        dependencies.rely_on(cached)
    return [_with_plan(each, cached) for each in cached.content.registrations(registration)]


def stored_groups(store: Store, registration: Registration) -> list[Registration]:
    """Return the groups as the cache has them, fresh or stale, or else the source itself."""
    if registration.has_groups and (cached := store.load(SourceGroups(registration))):
        return [_with_plan(each, cached) for each in cached.content.registrations(registration)]
    return [registration]


def get_plan(store: Store, registration: Registration) -> CachedFile[Plan]:
    return getattr(registration, "cached_plan", None) or store.get(SourcePlan(registration))


def stored_plan(store: Store, registration: Registration) -> CachedFile[Plan] | None:
    return getattr(registration, "cached_plan", None) or store.load(SourcePlan(registration))


def sections_of(store: Store, registration: Registration) -> list[Address]:
    """Return the addresses of the source's sections that the index lists."""
    return [
        Address(group, section.key_range)
        for group in groups_of(store, registration)
        for section in get_plan(store, group).content.sections
    ]


def find_group(store: Store, name: str) -> Address | None:
    """Return the address of a group's file, or None if the source has no such group."""
    for parent in possible_parents(name):
        if not parent.is_on(store.root.origin):
            continue
        # For a section a stale list will do, or on a busy site each request would scan the table.
        cached = store.load(SourceGroups(parent))
        address = cached and _group_address(parent, cached, name)
        if not (address and address.key_range):
            address = _group_address(parent, store.get(SourceGroups(parent)), name)
        if address:
            return address
    return None


def _group_address(parent: Registration, cached: CachedFile[Groups], name: str) -> Address | None:
    groups = cached.content
    if name in groups.by_name:
        return Address(_with_plan(groups.group(parent, name), cached))
    stem, _, section = name.rpartition("-" if parent.read_mapping else ".")
    if stem in groups.by_name:
        group = _with_plan(groups.group(parent, stem), cached)
        if key_range := KeyRange.parse(section, group.section_size):
            return Address(group, key_range)
    return None


def _with_plan(group: Registration, cached: CachedFile[Any]) -> Registration:
    if isinstance(group, Group) and (plan := cached.content.by_name[group.name].plan):
        group.cached_plan = replace(cached, content=plan)
    return group


def _note_replan_key(store: Store, dependencies: Dependencies) -> None:
    assert dependencies.registration
    key = version_keys.replan(dependencies.registration.root.name)
    dependencies.versions[key] = store.cache.get(key) or ""


def _dated(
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


@dataclass(frozen=True)
class Index(File[BuiltFile]):
    """An origin's /sitemap.xml."""

    origin: Origin

    content_type = BuiltFile
    registration = None
    label = "The sitemap index"

    @cached_property
    def registrations(self) -> list[Registration]:
        return sources_on(self.origin)

    @cached_property
    def extra_urls(self) -> list[str]:
        return extra_urls(self.origin)

    @property
    def key(self) -> tuple[object, ...]:
        return "index", [(each.name, each.limit) for each in self.registrations], self.extra_urls

    @property
    def timeout(self) -> float:
        timeouts = (each.timeout for each in self.registrations)
        return min(timeouts, default=setting("SITEMAPS_TIMEOUT"))

    def xml_url(self, root: SiteRoot) -> str | None:
        return root.index_url

    def build(self, store: Store, dependencies: Dependencies) -> BuiltFile:
        require_every_source()
        listed: list[tuple[str, str | None]] = []
        failures: list[Unavailable] = []
        for registration in self.registrations:
            with self._left_out_on_failure(registration, dependencies, failures):
                for group in groups_of(store, registration, dependencies):
                    with self._left_out_on_failure(group, dependencies, failures):
                        listed += _index_entries(store, group, dependencies)
        if failures and not listed:
            raise failures[-1]
        for url, reason in why_left_out(self.origin).items():
            logger.warning("SITEMAPS_EXTRA has %r, which is left out: %s.", url, reason)
        return write_index([*listed, *((url, None) for url in self.extra_urls)])

    @staticmethod
    @contextmanager
    def _left_out_on_failure(
        source: Registration, dependencies: Dependencies, failures: list[Unavailable]
    ) -> Iterator[None]:
        try:
            yield
        except Busy:
            raise  # An index without the source would say that its pages are gone.
        except Unavailable as error:
            is_unfinished = isinstance(error, Unfinished)
            if is_unfinished and dependencies.previous:
                raise
            logger.error("The index leaves out the source %r. %s", source.name, error)
            dependencies.expire_by(0 if is_unfinished else dependencies.built + RETRY_SECONDS)
            dependencies.watch(version_keys.whole_source(source.root.name))
            failures.append(error)


@dataclass(frozen=True)
class MainFile(SourceFile[BuiltFile]):
    """A source's main file: all its entries if they fit, and otherwise an index of its sections."""

    form: Format = XML

    content_type = BuiltFile
    name = "whole"

    @property
    def key(self) -> tuple[object, ...]:
        return *super().key, self.form.name

    def xml_url(self, root: SiteRoot) -> str | None:
        return Address(self.registration).url(root) if self.form.name == XML.name else None

    def build(self, store: Store, dependencies: Dependencies) -> BuiltFile:
        registration = self.registration
        if self.form.has_index and registration.has_groups:
            groups = groups_of(store, registration, dependencies)
            if groups != [registration]:
                entries = [e for g in groups for e in _index_entries(store, g, dependencies)]
                if entries:
                    return write_index(entries)
        builder = self.open(store, dependencies, titles=self.form.has_titles)
        overflow = None
        if not is_over_one_file(builder):
            self.expire_on_schedule(builder, dependencies)
            overflow = builder.write(builder.rows.space, self.form)
            if overflow.overflow_after is None:
                return self.reject_if_most_rows_failed(overflow, dependencies)
        plan = get_plan(store, registration)
        dependencies.rely_on(plan)
        sections = plan.content.sections
        if overflow and overflow.overflow_after is not None and len(sections) == 1:
            key_range = sections[0].key_range
            if key_range.low <= overflow.overflow_after < key_range.high:
                Section(registration, key_range).remember_overflow(store, overflow)
                sections = [
                    PlannedSection(half, None)
                    for half in key_range.split_after(overflow.overflow_after)
                ]
        return write_index(_with_dates(store, registration, sections))


@dataclass(frozen=True)
class Feed(SourceFile[BuiltFile]):
    form: FeedFormat

    content_type = BuiltFile

    @property
    def name(self) -> str:
        return self.form.name

    def build(self, store: Store, dependencies: Dependencies) -> BuiltFile:
        url = Address(self.registration).url(store.root, self.form.suffix)
        builder = self.open(store, dependencies, titles=True)
        self.expire_on_schedule(builder, dependencies)
        return self.reject_if_most_rows_failed(build_feed(builder, self.form, url), dependencies)


def file_at(address: Address, form: Format = XML, *, is_planned: bool = False) -> File[BuiltFile]:
    registration, key_range = address
    return (
        Section(registration, key_range, form, is_planned)
        if key_range
        else MainFile(registration, form)
    )


def _index_entries(
    store: Store, registration: Registration, dependencies: Dependencies
) -> list[tuple[str, str | None]]:
    plan = get_plan(store, registration)
    if not getattr(registration, "cached_plan", None):  # That comes with the source's groups.
        dependencies.rely_on(plan)
    return _with_dates(store, registration, plan.content.sections)


def _with_dates(
    store: Store, registration: Registration, sections: Iterable[PlannedSection]
) -> list[tuple[str, str | None]]:
    return [
        (Address(registration, each.key_range).url(store.root), each.lastmod) for each in sections
    ]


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
