"""Cache a source's groups, and find a group by the name of its file."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from ..build.files import (
    Address,
    possible_parents,
)
from ..build.groups import Groups, find_values, group_info, group_name, mapping_groups
from ..build.plan import (
    Plan,
    PlannedRange,
)
from ..rows.ranges import KeyRange
from ..sources.registry import Group, Registration
from . import version_keys
from .dependencies import WEEK, Dependencies
from .plans import dated, get_plan, note_replan_key
from .records import CachedFile
from .sections import Section
from .source_file import SourceFile
from .store import Store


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
        note_replan_key(store, dependencies)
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
                    plan.ranges[key_range] = dated(
                        plan, key_range, replace(last, content=earlier), dependencies
                    )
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
