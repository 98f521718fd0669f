"""Build an origin's index from the plans of its sources."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from ..build.files import (
    Address,
    BuiltFile,
    extra_urls,
    why_left_out,
    write_index,
)
from ..build.plan import (
    PlannedSection,
)
from ..conf import Origin, SiteRoot, setting
from ..sources.discovery import require_every_source
from ..sources.registry import Registration, sources_on
from . import version_keys
from .dependencies import Dependencies
from .groups import groups_of
from .plans import get_plan
from .store import RETRY_SECONDS, Busy, File, Store, Unavailable, Unfinished

logger = logging.getLogger("sitemaps_app")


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
                        listed += index_entries(store, group, dependencies)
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


def index_entries(
    store: Store, registration: Registration, dependencies: Dependencies
) -> list[tuple[str, str | None]]:
    plan = get_plan(store, registration)
    if not getattr(registration, "cached_plan", None):  # That comes with the source's groups.
        dependencies.rely_on(plan)
    return with_dates(store, registration, plan.content.sections)


def with_dates(
    store: Store, registration: Registration, sections: Iterable[PlannedSection]
) -> list[tuple[str, str | None]]:
    return [
        (Address(registration, each.key_range).url(store.root), each.lastmod) for each in sections
    ]
