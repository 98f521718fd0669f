"""The files above the sections: the index, a whole source, and a feed."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..building import estimates
from ..building.addresses import Address
from ..building.builder import BuiltFile, write_index
from ..building.extra import extra_urls, why_left_out
from ..building.feeds import build_feed
from ..building.planning import PlannedSection
from ..conf.origins import Origin
from ..conf.settings import setting
from ..protocol.writers.feeds import FeedFormat
from ..protocol.writers.formats import XML, Format
from ..sources.mishaps import require_every_source
from ..sources.registry import Registration, sources_on
from . import tokens
from .dependencies import Dependencies
from .sections import Section, SourceFile, SourcePlan
from .store import RETRY_SECONDS, Busy, File, Store, Unavailable, Unfinished

logger = logging.getLogger("sitemaps_app")


@dataclass(frozen=True)
class Index(File[BuiltFile]):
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

    def build(self, store: Store, dependencies: Dependencies) -> BuiltFile:
        require_every_source()
        listed: list[tuple[str, str | None]] = []
        failure = None
        for registration in self.registrations:
            try:
                plan = store.get(SourcePlan(registration))
            except Busy:
                raise  # An index without the source would say that its pages are gone.
            except Unavailable as error:
                is_unfinished = isinstance(error, Unfinished)
                if is_unfinished and dependencies.previous:
                    raise
                logger.error("The index leaves out the source %r. %s", registration.name, error)
                dependencies.expire_by(0 if is_unfinished else dependencies.built + RETRY_SECONDS)
                dependencies.watch(tokens.whole_source(registration.name))
                failure = error
            else:
                dependencies.rely_on(plan)
                listed += _with_dates(store, registration, plan.content.sections)
        if failure and not listed:
            raise failure
        for url, reason in why_left_out(self.origin).items():
            logger.warning("SITEMAPS_EXTRA has %r, which is left out: %s.", url, reason)
        return write_index([*listed, *((url, None) for url in self.extra_urls)])


@dataclass(frozen=True)
class WholeSource(SourceFile[BuiltFile]):
    """All of a source's entries where they fit one file, and otherwise an XML index."""

    form: Format = XML

    content_type = BuiltFile
    name = "whole"

    @property
    def key(self) -> tuple[object, ...]:
        return *super().key, self.form.name

    def build(self, store: Store, dependencies: Dependencies) -> BuiltFile:
        registration = self.registration
        builder = self.open(store, dependencies, titles=self.form.has_titles)
        overflow = None
        if not estimates.is_over_one_file(builder):
            self.follow_schedule(builder, dependencies)
            overflow = builder.write(builder.rows.space, self.form)
            if overflow.cut is None:
                return self.unless_gutted(overflow, dependencies)
        plan = store.get(SourcePlan(registration))
        dependencies.rely_on(plan)
        sections = plan.content.sections
        if overflow and overflow.cut is not None and len(sections) == 1:
            span = sections[0].span
            if span.low <= overflow.cut < span.high:
                Section(registration, span).remember_cut(store, overflow)
                sections = [PlannedSection(half, None) for half in span.split_after(overflow.cut)]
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
        self.follow_schedule(builder, dependencies)
        return self.unless_gutted(build_feed(builder, self.form, url), dependencies)


def file_at(address: Address, form: Format = XML, *, is_planned: bool = False) -> File[BuiltFile]:
    registration, span = address
    return (
        Section(registration, span, form, is_planned) if span else WholeSource(registration, form)
    )


def _with_dates(
    store: Store, registration: Registration, sections: Iterable[PlannedSection]
) -> list[tuple[str, str | None]]:
    return [(Address(registration, each.span).url(store.root), each.lastmod) for each in sections]
