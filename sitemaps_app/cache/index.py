"""Build an origin's index from the plans of its sources."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from ..building.extra import extra_urls, why_left_out
from ..building.files import BuiltFile, write_index
from ..conf import Origin, SiteRoot, setting
from ..sources.discovery import require_every_source
from ..sources.registry import Registration, sources_on
from . import version_keys
from .dependencies import Dependencies
from .groups import groups_of
from .listing import Line, list_with_dates, planned_lines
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
        listed = list_with_dates(store, dependencies, lambda: self._lines(store, dependencies))
        for url, reason in why_left_out(self.origin).items():
            logger.warning("SITEMAPS_EXTRA has %r, which is left out: %s.", url, reason)
        return write_index([*listed, *((url, None) for url in self.extra_urls)])

    def _lines(self, store: Store, dependencies: Dependencies) -> list[Line]:
        lines: list[Line] = []
        failures: list[Unavailable] = []
        for registration in self.registrations:
            with self._left_out_on_failure(registration, dependencies, failures):
                for group in groups_of(store, registration, dependencies):
                    with self._left_out_on_failure(group, dependencies, failures):
                        lines += planned_lines(store, group, dependencies)
        if failures and not lines:
            raise failures[-1]
        return lines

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
