"""Keep the registered sources, by name."""

from __future__ import annotations

from dataclasses import dataclass, field

from django.conf import settings
from django.db.models import Model

from ..conf import Origin, is_allowed, setting
from .base import Source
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


def sources_on(origin: Origin) -> list[Registration]:
    return [source for source in sources.values() if source.is_on(origin)]


def watching() -> list[Registration]:
    """Return the sources whose files are refreshed by database writes."""
    return [source for source in list(sources.values()) if source.source_class.watch]


def named(name: str) -> Registration:
    """Return the source for a name that a person typed, or raise LookupError."""
    found = sources.get(name) or sources.get(name.strip().lower())
    if found is None:
        known = ", ".join(sources) or "none"
        raise LookupError(f"No sitemap source is named {name!r}. The known ones: {known}.")
    return found
