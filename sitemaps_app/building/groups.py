"""Find the groups of a source: the values of its `split_by`, or the keys of its mapping."""

from __future__ import annotations

import hashlib
import json
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from uuid import UUID

from django.db import connections
from django.db.models import Count, Func, Max, Min, TextField
from django.db.models.functions import Cast
from django.utils.text import slugify

from ..conf import Origin
from ..formats.values import clean_date, quoted
from ..private_api import Col
from ..rows.batch import UNREADABLE, Batch
from ..rows.orm import can_narrow, own_rows_of, resolve, setting_to
from ..rows.ranges import KeyRange, enclosing_range
from ..rows.readers import KeyRangeReader
from ..sources import registry
from ..sources.base import split_expression
from ..sources.registry import Group, Registration, group_expression
from .files import Builder
from .plan import MAX_FILL, Plan, PlannedSection, estimate_capacity

logger = logging.getLogger("sitemaps_app")

MOST_GROUPS = 1_000

_is_slug = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}").fullmatch


class GroupInfo(NamedTuple):
    """Hold what the cache keeps of one group."""

    value: str | None
    limit: int
    section_size: int
    has_large_parent: bool = False
    plan: Plan | None = None  # Only if the group fits in one section.


class GroupRows(NamedTuple):
    """Hold what one scan of the whole source has shown of a group."""

    section: PlannedSection | None = None  # Only if the group fits in one.
    first_pk: Any = None


@dataclass(frozen=True)
class Groups:
    """Hold a source's groups by name. With none, a split source is listed ungrouped."""

    by_name: dict[str, GroupInfo]

    digest = ""  # The cache asks for one, but this is never served.

    def dump(self) -> tuple[dict[str, Any], bytes]:
        rows = [
            [name, *facts, plan and [plan.capacity, list(plan.ranges.items())]]
            for name, (*facts, plan) in self.by_name.items()
        ]
        return {}, json.dumps(rows).encode()

    @classmethod
    def load(cls, facts: dict[str, Any], body: bytes) -> Self:
        return cls(
            {
                name: GroupInfo(value, limit, size, is_large, plan and Plan.from_json(*plan))
                for name, value, limit, size, is_large, plan in json.loads(body or "[]")
            }
        )

    def registrations(self, parent: Registration) -> list[Registration]:
        """Return the sources whose sections the index lists for `parent`."""
        groups: list[Registration] = [self.group(parent, name) for name in self.by_name]
        return groups if groups or parent.read_mapping else [parent]

    def group(self, parent: Registration, name: str) -> Group:
        info = self.by_name[name]
        sizes = info.limit, info.section_size
        group = Group.of(parent, name, info.value, sizes, self.by_name.keys())
        group.has_large_parent = info.has_large_parent
        return group


def expand(registration: Registration, origin: Origin) -> list[Registration]:
    """Return a source's groups, read from the database, or the source itself if it has none."""
    if registration.read_mapping:
        return mapping_groups(registration, origin).registrations(registration)
    if not registration.has_groups:
        return [registration]
    values = find_values(Builder(registration, origin))
    by_name = {group_name(registration, v): group_info(registration, v) for v in values}
    return Groups(by_name).registrations(registration)


def mapping_groups(registration: Registration, origin: Origin) -> Groups:
    assert registration.read_mapping
    found = {}
    for name, describe in registration.read_mapping().items():
        taken = registry.sources.get(name)
        if not registry.is_file_name(name) or (taken and not taken.read_mapping):
            logger.error(
                "%s has the key %s, which is left out: another source has that name, or it cannot "
                "stand in a file's name.",
                registration.label,
                quoted(name),
            )
            continue
        member = describe()
        if member.is_on(origin):
            found[name] = GroupInfo(name, member.limit, member.section_size)
    return Groups(found)


def group_name(registration: Registration, value: str | None) -> str:
    """Return a name that depends on the value alone, that no other value has, and with one dot."""
    if value is None:
        slug = "~none"
    elif _is_slug(value):
        slug = value
    else:
        digest = hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()[:12]
        slug = f"{slugify(value, allow_unicode=True)[:30]}~{digest}"
    return f"{registration.name}.{slug}"


def group_info(registration: Registration, value: str | None) -> GroupInfo:
    return GroupInfo(value, registration.limit, registration.section_size)


def find_values(builder: Builder) -> dict[str | None, GroupRows]:
    """Return each value of `split_by` as text, with what is known of its rows."""
    rows, expression = builder.rows, split_expression(builder.source)
    if expression is None:
        return dict.fromkeys(builder.reader.listed_languages(), GroupRows())
    problem = "needs items() to give a queryset that is not sliced or combined"
    if rows.queryset is not None and can_narrow(rows.queryset):
        found = dict(_scan(builder, expression))
        if len(found) <= MOST_GROUPS:
            return found
        problem = f"is too fine, with over {MOST_GROUPS:,} values. Choose a coarser one"
    elif not rows.has(rows.space):
        return {}
    name = builder.registration.name
    logger.error("Sitemap source %r is listed ungrouped, as its split_by %s.", name, problem)
    return {}


def has_private_name(builder: Builder) -> bool:
    """Return True for a group that is named after a value in its rows, which may be private."""
    group = builder.registration
    if not isinstance(group, Group) or group.parent.read_mapping:
        return False
    return split_expression(builder.source) is not None


def lists_first_row(builder: Builder) -> bool:
    builder.reader.verify(builder.rows.space)
    return bool(_listed_pks(builder, next(builder.rows.batches(builder.rows.space, 1), None)))


def listed_first_rows(builder: Builder, groups: Iterable[GroupRows]) -> set[Any]:
    """Return the primary keys of the groups' first rows that give an entry, with one query."""
    pks = {group.first_pk for group in groups if group.section} - {None}
    return _listed_pks(builder, builder.rows.where(pk__in=pks) if pks else None)


def _listed_pks(builder: Builder, batch: Batch | None) -> set[Any]:
    if not batch:
        return set()
    with builder.reader.problems.ignored():  # The rows' own files report them.
        return {pk for columns in builder.reader.entries(batch) for pk in columns.pks}


def _scan(builder: Builder, expression: Any) -> Iterator[tuple[str | None, GroupRows]]:
    """Plan all groups in one query where that is possible, since each query may scan the table."""
    values = _values(builder.rows.queryset, expression)
    if totals := _totals(builder, values):
        try:
            found, capacity = _fetch(values.annotate(**totals)), estimate_capacity(builder)
        except UNREADABLE:  # One odd date spoils this, but not each group's own plan.
            pass
        else:
            for row in found:
                fits = row["sitemaps_count"] <= capacity * MAX_FILL
                section = _only_section(builder, row) if fits else None
                yield _as_text(row), GroupRows(section, _first_pk(builder, row))
            return
    for row in _fetch(values.distinct()):
        yield _as_text(row), GroupRows()


def _values(queryset: Any, split_by: Any) -> Any:
    """Return a queryset of each row's group, in their order."""
    expression = group_expression(queryset, split_by)
    column = resolve(queryset, expression)
    if isinstance(column, Col) and connections[queryset.db].vendor == "sqlite":
        # With the + it reads the table in order. Going by an index is several times slower.
        expression = Func(expression, template="+%(expressions)s", output_field=column.output_field)
    values = queryset.prefetch_related(None).annotate(sitemaps_group=deepcopy(expression))
    return values.order_by("sitemaps_group").values("sitemaps_group")


def _totals(builder: Builder, values: Any) -> dict[str, Any] | None:
    """Return the aggregates that plan a group, or None if each needs a plan of its own."""
    rows, reader = builder.rows, builder.reader
    if values.query.group_by is not None or reader.is_unpredictable:
        return None
    totals: dict[str, Any] = {"sitemaps_count": Count("*")}
    date = reader.date_expression()
    if date is not None and not resolve(rows.queryset, date).contains_aggregate:
        totals["sitemaps_date"] = Max(deepcopy(date))
    elif date is not None or reader.source.lastmod is not None:
        return None
    if rows.space.uuid:  # PostgreSQL has no min() for UUIDs.
        totals["sitemaps_first"] = Min(Cast("pk", TextField()))
    elif isinstance(rows, KeyRangeReader):
        totals |= {"sitemaps_low": Min("pk"), "sitemaps_high": Max("pk")}
    elif not values.model._meta.is_composite_pk:
        totals["sitemaps_first"] = Min("pk")
    return totals


def _fetch(values: Any) -> list[dict[str, Any]]:
    with setting_to(own_rows_of, values.model):
        return list(values[: MOST_GROUPS + 1])


def _as_text(row: dict[str, Any]) -> str | None:
    value = row["sitemaps_group"]
    if value is None:
        return None
    return str(value).lower() if isinstance(value, bool) else str(value)


def _first_pk(builder: Builder, row: dict[str, Any]) -> Any:
    if builder.rows.space.uuid:
        return UUID(row["sitemaps_first"])
    return row.get("sitemaps_low", row.get("sitemaps_first"))


def _only_section(builder: Builder, row: dict[str, Any]) -> PlannedSection | None:
    size, key_range = builder.registration.section_size, None
    if builder.rows.space.uuid:
        key_range = builder.rows.space
    else:  # The range takes in whole numbered sections, so that its name seldom changes.
        low, high = row.get("sitemaps_low", 1), row.get("sitemaps_high", 1)
        ends = KeyRange((low - 1) // size * size + 1, -(-high // size) * size)
        key_range = enclosing_range(ends, size)
    newest = None
    with suppress(ValueError):  # The section reports a bad date.
        newest = clean_date(row["sitemaps_date"]) if row.get("sitemaps_date") else None
    return key_range and PlannedSection(key_range, newest, row["sitemaps_count"])
