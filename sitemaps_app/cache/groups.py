"""Cache a source's groups, and find a group by the name of its file."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..building.files import Address, Builder, possible_parents
from ..building.groups import (
    GroupRows,
    Groups,
    find_values,
    group_info,
    group_name,
    listed_first_rows,
    mapping_groups,
)
from ..building.plan import Plan, PlannedRange, built_section, is_small
from ..rows.ranges import KeyRange
from ..sources.registry import Group, Registration
from . import version_keys
from .dependencies import Dependencies
from .plans import get_plan, note_replan_key, stored_plan
from .records import CachedFile
from .sections import Section
from .source_file import SourceFile
from .store import RETRY_SECONDS, NoRows, Store


@dataclass(frozen=True)
class SourceGroups(SourceFile[Groups]):
    """The groups of a split source or a mapping, with the plans of those that fit one section."""

    content_type = Groups
    name = "groups"

    def build(self, store: Store, dependencies: Dependencies) -> Groups:
        parent = self.registration
        if parent.read_mapping:
            dependencies.watch(version_keys.whole_source(parent.name))
            return mapping_groups(parent, store.root.origin)
        note_replan_key(store, dependencies)
        builder = self.open(store, dependencies)
        builder.reader.verify(builder.rows.space)
        self.expire_on_schedule(builder, dependencies)
        return GroupPlanner(builder, store, dependencies).groups()


class GroupPlanner:
    """Find a split source's groups, and plan those that one scan of its rows has told enough of."""

    def __init__(self, builder: Builder, store: Store, dependencies: Dependencies) -> None:
        self._builder, self._store, self._dependencies = builder, store, dependencies
        self._is_small = is_small(builder)
        self._found = find_values(builder)

    def groups(self) -> Groups:
        parent, groups = self._builder.registration, Groups({})
        for value, rows in self._found.items():
            self._store.locks.renew()
            name = group_name(parent, value)
            info = group_info(parent, value)._replace(has_large_parent=not self._is_small)
            groups.by_name[name] = info
            groups.by_name[name] = info._replace(plan=self._plan(groups.group(parent, name), rows))
        return groups

    def _plan(self, group: Group, rows: GroupRows) -> Plan | None:
        """Return the plan of a group with one section, or None if it has to be planned alone."""
        if rows.section is None:
            return None
        store, key_range = self._store, rows.section.key_range
        section = Section(group, key_range)
        if section.known_overflow(store) is not None:
            return None
        try:
            cached = section.get_if_cheap(store) if self._is_small else None
        except NoRows:
            return None
        if cached:
            if cached.content.overflow_after is not None or not cached.content.entries:
                return None
            self._dependencies.share_reads(cached)
            self._dependencies.expire_by(cached.expires)
            planned = built_section(self._builder, key_range, cached.content)
        elif rows.first_pk in self._listed_first_rows:
            planned = rows.section
        else:
            return None
        return Plan(0, {key_range: PlannedRange(None, (planned,))})

    @cached_property
    def _listed_first_rows(self) -> set[Any]:
        return listed_first_rows(self._builder, self._found.values())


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
    cached = store.load(SourceGroups(registration)) if registration.has_groups else None
    if cached:
        return [_with_plan(each, cached) for each in cached.content.registrations(registration)]
    return [registration]


def sections_of(store: Store, registration: Registration) -> list[Address]:
    """Return the addresses of the source's sections that the index lists."""
    return [
        Address(group, section.key_range)
        for group in groups_of(store, registration)
        for section in get_plan(store, group).content.sections
    ]


def find_listed_group(store: Store, name: str) -> Address | None:
    """Like `find_group()`, but None also for a group with no entry, whose name may be private."""
    address = find_group(store, name)
    if address is None or address.registration.root.read_mapping:
        return address
    group = address.registration
    # For a section a stale plan will do, as a stale list of groups does.
    stale = stored_plan(store, group) if address.key_range else None
    if stale and stale.content.sections:
        return address
    plan = get_plan(store, group).content
    if plan.sections:
        return address
    # The plan also leaves out a group whose rows all failed, which may be an outage.
    failures = (store.failure(Section(group, each), within=RETRY_SECONDS) for each in plan.ranges)
    return address if any(failures) else None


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
    if isinstance(group, Group):
        plan = cached.content.by_name[group.name].plan
        group.cached_plan = replace(cached, content=plan) if plan else None
    return group
