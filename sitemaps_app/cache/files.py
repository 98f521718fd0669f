"""Define the files at a source's addresses: its main file, its sections and its feeds."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from django.db.models import UUIDField

from ..building.files import Address, Builder, BuiltFile, build_feed, write_index
from ..building.plan import PlannedSection, is_over_one_file
from ..conf import SiteRoot
from ..formats.writers import XML, FeedFormat, Format
from ..rows.orm import key_field
from . import version_keys
from .dependencies import Dependencies
from .groups import groups_of
from .listing import Line, list_with_dates, planned_lines
from .plans import get_plan, stored_plan
from .sections import Section, replan
from .source_file import SourceFile
from .store import File, Store, Unavailable


def file_at(address: Address, form: Format = XML, *, is_planned: bool = False) -> File[BuiltFile]:
    registration, key_range = address
    return (
        RequestedSection(registration, key_range, form, is_planned)
        if key_range
        else MainFile(registration, form)
    )


@dataclass(frozen=True, eq=False)
class RequestedSection(Section):
    """A section that was asked for by its address, so that the plan may not list it."""

    is_planned: bool = False  # Known to come from the plan.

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

    def reconcile_with_plan(
        self, store: Store, dependencies: Dependencies, builder: Builder, built: BuiltFile
    ) -> None:
        registration, key_range = self.registration, self.key_range
        if not self._may_be_listed(store, builder, built):
            dependencies.should_cache = False
            store.cache.delete_many([version_keys.key_range(registration.root.name, key_range)])
        elif built.overflow_after is not None:
            # A key range that no index lists may overflow without losing a page.
            plan = None if self.is_planned else stored_plan(store, registration)
            if plan is None or plan.content.lists(key_range):
                self.remember_overflow(store, built)
        elif not built.entries and self.form.name == XML.name:
            plan = stored_plan(store, registration)
            if plan and plan.content.lists(key_range):
                replan(store, registration)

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
            find_lines = partial(self._lines_of_groups, store, dependencies)
            if listed := list_with_dates(store, dependencies, find_lines):
                return write_index(listed)
        if only_section := self._only_section(store, dependencies):
            return only_section
        builder = self.open(store, dependencies, titles=self.form.has_titles)
        overflowed = None
        if not is_over_one_file(builder):
            self.expire_on_schedule(builder, dependencies)
            built = builder.write(builder.rows.space, self.form)
            if built.overflow_after is None:
                return self.reject_if_most_rows_failed(built, dependencies)
            overflowed = built
        find_lines = partial(self._own_lines, store, dependencies, overflowed)
        return write_index(list_with_dates(store, dependencies, find_lines))

    def _lines_of_groups(self, store: Store, dependencies: Dependencies) -> list[Line]:
        groups = groups_of(store, self.registration, dependencies)
        if groups == [self.registration]:
            return []
        return [line for group in groups for line in planned_lines(store, group, dependencies)]

    def _only_section(self, store: Store, dependencies: Dependencies) -> BuiltFile | None:
        """Return the source's one section if the cache has it, as that is the same file."""
        plan = stored_plan(store, self.registration)
        if not (plan and plan.is_fresh and len(plan.content.ranges) == 1):
            return None
        [key_range] = plan.content.ranges
        cached = store.load(Section(self.registration, key_range, self.form))
        if not (cached and cached.is_fresh and cached.content.overflow_after is None):
            return None
        dependencies.rely_on(plan)
        dependencies.rely_on(cached)
        dependencies.expires_early_if_quick = False
        return cached.content

    def _own_lines(
        self, store: Store, dependencies: Dependencies, overflowed: BuiltFile | None
    ) -> list[Line]:
        """Return the plan's lines. If it has one, split it where the whole source overflowed."""
        lines = planned_lines(store, self.registration, dependencies)
        if overflowed is None or overflowed.overflow_after is None or len(lines) != 1:
            return lines
        section, last_key = lines[0].section, overflowed.overflow_after
        if not section.key_range.low <= last_key < section.key_range.high:
            return lines
        section.remember_overflow(store, overflowed)
        halves = section.key_range.split_after(last_key)
        return [Line(self.registration, PlannedSection(half, None)) for half in halves]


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
