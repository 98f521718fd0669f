"""Keep the registered sources, by name."""

from __future__ import annotations

from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.db.models import BooleanField, IntegerField, Model, TextField
from django.db.models.functions import Cast

from ..conf import Origin, is_allowed, setting
from ..private_api import Col
from ..rows.orm import resolve
from .base import Source, split_expression
from .kinds import SourceKind


@dataclass(eq=False)
class Registration:
    """Hold one registered source: its name, its class and what is known of it at start-up."""

    name: str
    source_class: type[Source]
    model: type[Model] | None
    label: str  # How messages refer to it.
    keywords: tuple[str, ...] = ()
    kind: SourceKind = field(default_factory=SourceKind)
    sender: type | None = None  # The sender of its signals: the site's own class, if there is one.
    fault: str | None = None  # Why it cannot work at all; a system check reports it.
    duplicates: list[Registration] = field(default_factory=list)  # Later ones with the same name.
    has_old_name: bool = False  # Named by a key of Django's mapping, so the name rules are waived.
    # For a mapping: reads its keys, and returns for each a function that describes its source.
    read_mapping: Callable[[], dict[str, Callable[[], Registration]]] | None = None

    @property
    def root(self) -> Registration:
        """Return what was registered: this source, or the one that it is a group of."""
        return self

    @property
    def has_groups(self) -> bool:
        return self.read_mapping is not None or self.source_class.split_by is not None

    @property
    def limit(self) -> int:
        # Servers run no system checks, and a bad limit must not make bad files or fail a save.
        limit, most = self.source_class.limit, self.kind.most_entries
        return limit if type(limit) is int and 0 < limit < most else most

    @property
    def section_size(self) -> int:
        """Return how many keys a numbered section covers."""
        return self.kind.section_size or self.limit

    @property
    def timeout(self) -> float:
        if isinstance(self.source_class.timeout, int | float):
            return self.source_class.timeout
        return float(min(setting("SITEMAPS_TIMEOUT"), self.kind.longest_default_timeout))

    @property
    def has_timeout(self) -> bool:
        """Return True if the site has set a timeout, for this source or for all."""
        return self.source_class.timeout is not None or hasattr(settings, "SITEMAPS_TIMEOUT")

    def is_on(self, origin: Origin) -> bool:
        return is_allowed(origin, self.source_class.only_on)

    def create(self, origin: Origin) -> Source:
        """Return a new source for one build, so that threads and origins share no state."""
        source = self.source_class()
        source.origin = origin
        return source


@dataclass(eq=False, kw_only=True)
class Group(Registration):
    """Act as a source for one value of a `split_by`, or for one key of a mapping.

    Groups are found when the index is built, and are not in the registry. They share their
    parent's version keys.
    """

    parent: Registration
    value: str | None
    sizes: tuple[int, int]  # Known from the cache, so that serving a file needs no query.
    siblings: Collection[str]
    cached_plan: Any = None
    has_large_parent: bool = False  # Then the index plans it, however few rows it has itself.

    @classmethod
    def of(
        cls,
        parent: Registration,
        name: str,
        value: str | None,
        sizes: tuple[int, int],
        siblings: Collection[str],
    ) -> Group:
        inherited: dict[str, Any] = {**vars(parent), "name": name, "read_mapping": None}
        return cls(**inherited, parent=parent, value=value, sizes=sizes, siblings=siblings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and (self.parent, self.name) == (other.parent, other.name)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def root(self) -> Registration:
        return self.parent

    @property
    def has_groups(self) -> bool:
        return False

    @property
    def limit(self) -> int:
        return self.sizes[0]

    @property
    def section_size(self) -> int:
        return self.sizes[1]

    def load(self) -> None:
        """Look up the source that a mapping's key stands for, which may run a query."""
        if self.parent.read_mapping:
            describe = self.parent.read_mapping().get(self.name)
            if describe is None:
                raise LookupError(f"{self.parent.label} no longer has the key {self.name!r}.")
            member = describe()
            self.source_class, self.model = member.source_class, member.model
            self.kind, self.sender = member.kind, member.sender

    def language(self, source: Source) -> str | None:
        """Return the one language that the group lists, if the source is split by language."""
        is_language = not self.parent.read_mapping and split_expression(source) is None
        return self.value if is_language else None

    def filter(self, source: Source, items: Any) -> Any:
        """Return the items that have the group's value."""
        expression = None if self.parent.read_mapping else split_expression(source)
        if expression is None or items == []:
            return items
        expression = group_expression(items.all(), expression)
        rows = items.all().alias(sitemaps_group=deepcopy(expression))
        if self.value is None:
            return rows.filter(sitemaps_group__isnull=True)
        output = resolve(items.all(), expression).output_field
        text = self.value.capitalize() if isinstance(output, BooleanField) else self.value
        return rows.filter(sitemaps_group=output.to_python(text))


def group_expression(queryset: Any, split_by: Any) -> Any:
    """Return the expression to group and filter by, so that each value finds its rows again.

    Django converts some values as it reads them, such as a truncated date or a JSON key, and a
    filter does not convert them back. So the database turns those into text.
    """
    resolved = resolve(queryset, split_by)
    field = resolved.output_field
    is_exact = isinstance(resolved, Col) or isinstance(field, IntegerField)
    is_converted = hasattr(field, "from_db_value")
    return split_by if is_exact and not is_converted else Cast(split_by, TextField())


sources: dict[str, Registration] = {}


def add(registration: Registration) -> None:
    first = sources.setdefault(registration.name, registration)
    if first is not registration:
        first.duplicates.append(registration)


def remove(registration: Registration) -> None:
    first = sources[registration.name]
    if first is registration:
        del sources[registration.name]
        for duplicate in first.duplicates:
            add(duplicate)
    else:
        first.duplicates.remove(registration)


def is_file_name(name: str) -> bool:
    return name.isprintable() and not {*name} & {*"/\\"} and 0 < len(quote(name)) <= 100


def mappings() -> list[Registration]:
    return [source for source in sources.values() if source.read_mapping]


def sources_on(origin: Origin) -> list[Registration]:
    return [source for source in sources.values() if source.is_on(origin)]


def watching() -> list[Registration]:
    """Return the sources whose files are refreshed by database writes."""
    return [source for source in list(sources.values()) if source.source_class.watch]


def all_named(name: str) -> list[Registration]:
    """Return the named source or, for any other name, the mappings that may have it as a key."""
    return mappings() if mappings() and not _find(name) else [named(name)]


def named(name: str) -> Registration:
    """Return the source for a name that a person typed, or raise LookupError."""
    found = _find(name)
    if found is None:
        known = ", ".join(sources) or "none"
        raise LookupError(f"No sitemap source is named {name!r}. The known ones: {known}.")
    return found


def _find(name: str) -> Registration | None:
    typed = name.strip().lower()
    parent = sources.get(typed.partition(".")[0])  # A group's name stands for its whole source.
    is_split = parent and parent.source_class.split_by is not None
    return sources.get(name) or sources.get(typed) or (parent if is_split else None)
