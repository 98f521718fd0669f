"""A source's sections, and the plan that lists them. Each needs the other."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from django.db.models import UUIDField

from ..building import estimates
from ..building.addresses import Address
from ..building.builder import Builder, BuiltFile, MostRowsFailed
from ..building.planning import Block, Plan, PlannedSection, choose_blocks
from ..building.walking import SectionWalk
from ..protocol import limits
from ..protocol.writers.formats import XML, Format
from ..rows.blocks import Span, block_around
from ..rows.querysets import key_field
from ..sources.registry import Registration
from . import tokens
from .dependencies import WEEK, Dependencies, are_valid, url_patterns
from .drafts import Draft
from .records import CachedFile, T
from .store import RETRY_SECONDS, File, NoRows, Store, Unavailable

logger = logging.getLogger("sitemaps_app")


@dataclass(frozen=True)
class SourceFile(File[T]):
    registration: Registration

    @property
    def name(self) -> str:
        """Among the source's files."""
        raise NotImplementedError

    @property
    def key(self) -> tuple[object, ...]:
        return self.registration.name, self.registration.limit, self.name

    @property
    def label(self) -> str:
        return f"Sitemap source {self.registration.name!r} ({self.name})"

    @property
    def timeout(self) -> float:
        return self.registration.timeout

    def open(self, store: Store, dependencies: Dependencies, *, titles: bool = False) -> Builder:
        """The tokens come first, as items() may read every row at once."""
        name = self.registration.name
        if dependencies.is_kept:
            dependencies.watch(tokens.whole_source(name), tokens.any_row(name))
        return Builder(self.registration, store.root.origin, store.leases.renew, titles=titles)

    @staticmethod
    def follow_schedule(
        builder: Builder, dependencies: Dependencies, span: Span | None = None
    ) -> None:
        if moment := builder.lister.next_change(span):
            dependencies.expire_by(moment.timestamp())

    @staticmethod
    def unless_gutted(built: BuiltFile, dependencies: Dependencies) -> BuiltFile:
        """An outage looks like many bad rows, and must not cost the last good copy."""
        if built.is_gutted:
            previous = dependencies.previous
            if previous and built.raised > 2 * previous.content.raised:
                raise MostRowsFailed(built)
            dependencies.expire_by(dependencies.built + RETRY_SECONDS)
        return built


@dataclass(frozen=True)
class Section(SourceFile[BuiltFile]):
    span: Span
    form: Format = XML
    is_planned: bool = field(default=False, compare=False)  # Known to come from the plan.

    content_type = BuiltFile

    @property
    def name(self) -> str:
        return f"part {self.span.name(self.registration.block_size)}"

    @property
    def key(self) -> tuple[object, ...]:
        return *super().key, self.form.name

    def is_kept(self, store: Store) -> bool:
        """Anyone can ask for any range, so only numbered parts and those of the plan are."""
        registration, span = self.registration, self.span
        if self.is_planned or span.is_base(registration.block_size):
            return True
        model = registration.model
        if not store.cache.usable or (
            span.uuid and model and not isinstance(key_field(model), UUIDField)
        ):
            return False
        with suppress(Unavailable):
            plan = SourcePlan(registration)
            return (store.load(plan) or store.get(plan)).content.lists(span)
        return False

    def build(self, store: Store, dependencies: Dependencies) -> BuiltFile:
        registration, span = self.registration, self.span
        dependencies.is_opening_source = True
        builder = self.open(store, dependencies, titles=self.form.has_titles)
        if not builder.rows.has(span):
            raise NoRows
        dependencies.is_opening_source = False

        block = block_around(span, registration.block_size)
        is_apart = builder.is_cut_by_pk and builder.source.translation_key is None
        if dependencies.is_kept and block and is_apart:  # Only its own rows bear on it.
            del dependencies.tokens[tokens.any_row(registration.name)]
            version = dependencies.block_token(block)
            dependencies.tokens[tokens.block(registration.name, block)] = version
        self.follow_schedule(builder, dependencies, span if is_apart else None)
        built = self.unless_gutted(builder.write(span, self.form), dependencies)
        if dependencies.is_kept and not self._may_be_listed(store, builder, built):
            dependencies.is_kept = False
            store.cache.delete_many([tokens.block(registration.name, span)])
        if dependencies.is_kept and built.cut is not None:
            # Nothing is lost where a stray request for a block that no index lists is cut.
            plan = None if self.is_planned else store.load(SourcePlan(registration))
            if plan is None or plan.content.lists(span):
                self.remember_cut(store, built)
        elif dependencies.is_kept and not built.entries and self.form.name == XML.name:
            plan = store.load(SourcePlan(registration))
            if plan and plan.content.lists(span):
                replan(store, registration)
        if built.cut is not None and self.form.name == XML.name:
            return builder.with_every_page(span, built)
        return built

    def _may_be_listed(self, store: Store, builder: Builder, built: BuiltFile) -> bool:
        """Where keys lie far apart, each row has a numbered part that no index lists."""
        span, size = self.span, self.registration.block_size
        if self.is_planned or span.low == 1 or not span.is_base(size) or built.rows > size / 2:
            return True
        plan = store.load(SourcePlan(self.registration))
        if plan and (plan.content.lists(span) or plan.is_fresh):
            return plan.content.lists(span) or span in plan.content.blocks
        # With the part before it, so that a full table's last part counts.
        key = builder.rows.key_from(span.low - size, skip=size // 2)
        return key is not None and key <= span.high

    def was_empty(self, store: Store) -> bool:
        cached = store.load(self, with_body=False)
        return cached is not None and not cached.content.entries

    def known_cut(self, store: Store) -> int | None:
        cut = store.cache.get(self._cut_key(store))
        return int(cut) if isinstance(cut, str) and cut.lstrip("-").isdecimal() else None

    def remember_cut(self, store: Store, built: BuiltFile) -> None:
        if self.known_cut(store) is None:
            # It never expires, or each expiry would cost a crawl the rows past the cut.
            store.cache.set(self._cut_key(store), str(built.cut), None)
            replan(store, self.registration)
        logger.error(
            "%s overflowed after %d entries and %d bytes, of at most %d and %d. The index lists "
            "the rest as a further file from now on. To avoid this, set limit = %d.",
            self.label,
            *(built.entries, built.size, self.registration.limit, limits.MAX_BYTES),
            max(built.entries // 2, 1),
        )

    def _cut_key(self, store: Store) -> str:
        return f"{store.key(Section(self.registration, self.span).key)}:cut"  # For all formats.


@dataclass(frozen=True)
class SourcePlan(SourceFile[Plan]):
    """Not served, but cached as files are: which sections the index lists, and their dates."""

    content_type = Plan
    name = "plan"

    @property
    def storage_seconds(self) -> float:
        return max(self.lifetime, WEEK)  # The next plan takes its dates from this one.

    def build(self, store: Store, dependencies: Dependencies) -> Plan:
        name, block_size = self.registration.name, self.registration.block_size
        dependencies.tokens[tokens.replan(name)] = store.cache.get(tokens.replan(name)) or ""
        builder = self.open(store, dependencies)
        builder.lister.verify(builder.rows.space)
        self.follow_schedule(builder, dependencies)
        last = store.stored(self)
        draft = Draft(self, store, dependencies)
        earlier = draft.resume(self._still_good(dependencies) if builder.is_cut_by_pk else None)
        # The sample of a one-file table says too little about what it may have grown into.
        capacity = earlier.capacity if earlier and earlier.blocks else estimates.capacity(builder)
        kept, plan = earlier.blocks if earlier else {}, Plan(capacity, {})
        for span in choose_blocks(builder.rows, block_size, capacity, list(kept)):
            store.leases.renew()
            if span in kept:
                plan.blocks[span] = kept[span]
                continue
            draft.checkpoint(plan)
            token = dependencies.block_token(span) if builder.is_cut_by_pk else None
            sections = self._sections_of(span, store, builder, dependencies)
            plan.blocks[span] = Block(token, tuple(sections))
            if last:
                is_stale = self._was_marked_stale(last, dependencies, span, token)
                plan.blocks[span] = plan.blocks[span].dated(last.content, is_stale=is_stale)
        draft.discard()
        return plan

    def _was_marked_stale(
        self, last: CachedFile[Plan], dependencies: Dependencies, span: Span, token: str | None
    ) -> bool:
        name, earlier = self.registration.name, last.content.blocks.get(span)
        keys = [tokens.whole_source(name)]
        if token is None or self.registration.source_class.translation_key is not None:
            keys.append(tokens.any_row(name))
        return (
            any(last.tokens.get(key) != dependencies.tokens.get(key) for key in keys)
            or (earlier is not None and earlier.token != token)
            or url_patterns().replace(last.patterns)
        )

    def _sections_of(
        self, block: Span, store: Store, builder: Builder, dependencies: Dependencies
    ) -> Iterator[PlannedSection]:
        walk = SectionWalk([block], builder.rows.has)
        for span in walk:
            section, built = Section(self.registration, span, is_planned=True), None
            cut = section.known_cut(store)
            if cut is None and (builder.lister.is_unpredictable or section.was_empty(store)):
                try:
                    dependencies.share_reads(cached := store.get(section))
                    built, cut = cached.content, cached.content.cut
                except NoRows:
                    continue
                except Unavailable:
                    pass  # It stays listed, and answers for itself.
            if cut is not None:
                walk.overflowed(span, cut, again=True)
            elif built is None or built.entries:
                newest, count = estimates.newest(builder, span, built)
                yield PlannedSection(span, newest, newest, count)

    def _still_good(self, dependencies: Dependencies) -> Plan | None:
        """The previous plan's blocks in which nothing has changed, if its time has not run out."""
        name, previous = self.registration.name, dependencies.previous
        if previous is None or previous.expires <= dependencies.built:
            return None
        if url_patterns().replace(previous.patterns):
            return None
        prefix = tokens.reads(name)
        shared = {
            key: value
            for key, value in previous.tokens.items()
            if key.startswith(prefix) or key in (tokens.whole_source(name), tokens.replan(name))
        }
        if not are_valid(dependencies.cache, shared):
            return None
        plan: Plan = previous.content
        valid = dependencies.cache.get_many(tokens.block(name, span) for span in plan.blocks)
        kept = {
            span: block
            for span, block in plan.blocks.items()
            if block.token and valid.get(tokens.block(name, span)) == block.token
        }
        if kept:  # What is carried over does not get younger.
            dependencies.share_reads(previous)
            dependencies.built, dependencies.follows_cost = previous.built, False
            dependencies.expire_by(previous.expires)
        return Plan(plan.capacity, kept)


def replan(store: Store, registration: Registration) -> None:
    """For when a section's build finds out what its plan could not know."""
    store.cache.set(tokens.replan(registration.name), secrets.token_hex(8), None)


def sections_of(store: Store, registration: Registration) -> list[Address]:
    """Those that the index lists."""
    plan = store.get(SourcePlan(registration)).content
    return [Address(registration, section.span) for section in plan.sections]
