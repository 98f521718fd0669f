"""A source's sections, and the plan that lists them. Each needs the other."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from django.db.models import UUIDField

from ..building import estimates
from ..building.addresses import Address
from ..building.builder import Builder, BuiltFile
from ..building.planning import Block, Plan, PlannedSection, choose_blocks
from ..building.walking import SectionWalk
from ..protocol import limits
from ..protocol.writers.formats import XML, Format
from ..rows.blocks import Span, block_around
from ..rows.querysets import key_field
from ..sources.registry import Registration
from . import tokens
from .records import T
from .store import Dependencies, File, NoRows, Store, Unavailable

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
            dependencies.watch(tokens.block(registration.name, block))
        built = builder.write(span, self.form)
        if built.cut is not None and dependencies.is_kept:
            # Nothing is lost where a stray request for a block that no index lists is cut.
            plan = None if self.is_planned else store.load(SourcePlan(registration))
            if plan is None or plan.content.lists(span):
                self.remember_cut(store, built)
        return built

    def known_cut(self, store: Store) -> int | None:
        cut = store.cache.get(self._cut_key(store))
        return cut if type(cut) is int else None

    def remember_cut(self, store: Store, built: BuiltFile) -> None:
        if self.known_cut(store) is None:
            # It never expires, or each expiry would cost a crawl the rows past the cut.
            store.cache.set(self._cut_key(store), built.cut, None)
            store.cache.delete_many([tokens.cuts(self.registration.name)])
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

    def build(self, store: Store, dependencies: Dependencies) -> Plan:
        name, block_size = self.registration.name, self.registration.block_size
        dependencies.watch(tokens.cuts(name))
        builder = self.open(store, dependencies)
        builder.lister.verify(builder.rows.space)
        earlier = self._still_good(dependencies) if builder.is_cut_by_pk else None
        # The sample of a one-file table says too little about what it may have grown into.
        capacity = earlier.capacity if earlier and earlier.blocks else estimates.capacity(builder)
        kept = earlier.blocks if earlier else {}
        blocks = {}
        for span in choose_blocks(builder.rows, block_size, capacity, list(kept)):
            store.leases.renew()
            if span in kept:
                blocks[span] = kept[span]
                continue
            token = dependencies.token(tokens.block(name, span)) if builder.is_cut_by_pk else None
            blocks[span] = Block(token, tuple(self._sections_of(span, store, builder)))
        return Plan(capacity, blocks)

    def _sections_of(self, block: Span, store: Store, builder: Builder) -> Iterator[PlannedSection]:
        walk = SectionWalk([block], builder.rows.has)
        for span in walk:
            section, built = Section(self.registration, span, is_planned=True), None
            cut = section.known_cut(store)
            if cut is None and builder.is_unpredictable:
                try:
                    built = store.get(section).content
                    cut = built.cut
                except NoRows:
                    continue
                except Unavailable:
                    pass  # It stays listed, and answers for itself.
            if cut is not None:
                walk.overflowed(span, cut, again=True)
            elif built is None or built.entries:
                yield PlannedSection(span, estimates.newest(builder, span, built))

    def _still_good(self, dependencies: Dependencies) -> Plan | None:
        """The previous plan's blocks in which nothing has changed, if its time has not run out."""
        name, previous = self.registration.name, dependencies.previous
        if previous is None or previous.expires <= dependencies.built:
            return None
        for key in (tokens.whole_source(name), tokens.cuts(name)):
            if previous.tokens.get(key) != dependencies.tokens[key]:
                return None
        plan: Plan = previous.content
        valid = dependencies.cache.get_many(tokens.block(name, span) for span in plan.blocks)
        kept = {
            span: block
            for span, block in plan.blocks.items()
            if block.token and valid.get(tokens.block(name, span)) == block.token
        }
        if kept:  # What is carried over does not get younger.
            dependencies.built, dependencies.expires = previous.built, previous.expires
        return Plan(plan.capacity, kept)


def sections_of(store: Store, registration: Registration) -> list[Address]:
    """Those that the index lists."""
    plan = store.get(SourcePlan(registration)).content
    return [Address(registration, section.span) for section in plan.sections]
