"""Who is registered."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from django.db.models import Model

from ..conf.origins import Origin, is_allowed
from ..conf.settings import setting
from ..protocol import limits
from .base import NewsSource, Source

NEWS_TIMEOUT = 300

Finding = tuple[str, str, str]  # A system check's id, the fault and the fix.


@dataclass(eq=False)
class Registration:
    name: str
    source_class: type[Source]
    model: type[Model] | None
    label: str  # How messages refer to it.
    keywords: tuple[str, ...] = ()
    fault: str | None = None  # Why it cannot work at all; a system check reports it.
    rivals: list[Registration] = field(default_factory=list)  # Later ones with the same name.
    check: Callable[[Registration], Iterator[Finding]] | None = None  # An adapter's own.
    has_old_name: bool = False  # One that search engines know already, so it need only work.

    @property
    def is_news(self) -> bool:
        return issubclass(self.source_class, NewsSource)

    @property
    def most_entries(self) -> int:
        return limits.MAX_NEWS_ENTRIES if self.is_news else limits.MAX_ENTRIES

    @property
    def limit(self) -> int:
        # Servers run no system checks, and a bad limit must not make bad files or fail a save.
        limit = self.source_class.limit
        return limit if type(limit) is int and 0 < limit < self.most_entries else self.most_entries

    @property
    def block_size(self) -> int:
        """How many keys a numbered part covers."""
        return self.source_class._block_size or self.limit

    @property
    def timeout(self) -> float:
        if isinstance(self.source_class.timeout, int | float):
            return self.source_class.timeout
        default: float = setting("SITEMAPS_TIMEOUT")
        return min(default, NEWS_TIMEOUT) if self.is_news else default

    def is_on(self, origin: Origin) -> bool:
        return is_allowed(origin, self.source_class.only_on)

    def create(self, origin: Origin) -> Source:
        """A source for one build, so that no state is shared between threads or origins."""
        source = self.source_class()
        source.origin = origin
        return source


sources: dict[str, Registration] = {}


def add(registration: Registration) -> None:
    first = sources.setdefault(registration.name, registration)
    if first is not registration:
        first.rivals.append(registration)


def remove(registration: Registration) -> None:
    first = sources[registration.name]
    if first is registration:
        del sources[registration.name]
        for rival in first.rivals:
            add(rival)
    else:
        first.rivals.remove(registration)


def sources_on(origin: Origin) -> list[Registration]:
    return [source for source in sources.values() if source.is_on(origin)]


def named(name: str) -> Registration:
    """The source that a person means by `name`."""
    found = sources.get(name) or sources.get(name.strip().lower())
    if found is None:
        known = ", ".join(sources) or "none"
        raise LookupError(f"No sitemap source is named {name!r}. The known ones: {known}.")
    return found
