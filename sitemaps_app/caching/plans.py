"""A source's plan: the sections that the index lists, and their dates."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..building import estimates
from ..building.builder import Builder, BuiltFile
from ..building.planning import choose_blocks
from ..rows.blocks import Span
from ..rows.cutting import KeyedRows
from . import tokens
from .store import CachedFile, Dependencies


class Part(NamedTuple):
    span: Span
    lastmod: str | None


class Block(NamedTuple):
    token: str | None  # While it stands, no row of the block has changed.
    parts: tuple[Part, ...]  # The block itself, or the ranges that overflows have cut it into.


@dataclass(frozen=True)
class Plan:
    capacity: int
    blocks: dict[Span, Block]

    @classmethod
    def of(cls, copy: CachedFile) -> Plan:
        plan: Plan = pickle.loads(copy.content.body)
        return plan

    @property
    def parts(self) -> list[Part]:
        return [part for block in self.blocks.values() for part in block.parts]

    def lists(self, span: Span) -> bool:
        return any(part.span == span for part in self.parts)


def is_cut_by_pk(build: Builder) -> bool:
    """Whether the keys of saved rows are the keys that the source is cut by."""
    model, rows = build.registration.model, build.rows
    return (
        model is not None
        and isinstance(rows, KeyedRows)
        and rows.queryset.model._meta.concrete_model is model._meta.concrete_model
    )


def make_plan(
    build: Builder,
    attempt: Dependencies,
    known_cut: Callable[[Span], int | None],
    settle: Callable[[Span], BuiltFile | None] | None,
) -> BuiltFile:
    """`settle` builds a section, for sources of which no sample can tell how much will fit."""
    name, block_size = build.registration.name, build.registration.block_size

    def parts_of(block: Span) -> Iterator[Part]:
        spans = [block]
        while spans:
            span = spans.pop()
            cut = known_cut(span)
            content = settle(span) if settle and cut is None else None
            cut = content.cut if content else cut
            if cut is not None:
                spans += [half for half in reversed(span.split_after(cut)) if build.rows.has(half)]
            elif content is None or content.entries:
                yield Part(span, estimates.newest(build, span, content))

    earlier = _still_good(attempt, name) if is_cut_by_pk(build) else None
    # The sample of a one-file table says too little about what it may have grown into.
    capacity = earlier.capacity if earlier and earlier.blocks else estimates.capacity(build)
    kept = earlier.blocks if earlier else {}
    blocks = {}
    for span in choose_blocks(build.rows, block_size, capacity, list(kept)) if capacity else ():
        build.on_batch()
        if span in kept:
            blocks[span] = kept[span]
        else:
            token = attempt.token(tokens.block(name, span)) if is_cut_by_pk(build) else None
            blocks[span] = Block(token, tuple(parts_of(span)))
    return BuiltFile(pickle.dumps(Plan(capacity, blocks)))


def _still_good(attempt: Dependencies, name: str) -> Plan | None:
    """The previous plan's blocks in which nothing has changed, if its time has not run out."""
    previous = attempt.previous
    if previous is None or previous.expires <= attempt.built:
        return None
    if any(
        previous.tokens[key] != attempt.tokens[key]
        for key in (tokens.whole_source(name), tokens.cuts(name))
    ):
        return None
    plan = Plan.of(previous)
    standing = attempt.cache.get_many(tokens.block(name, span) for span in plan.blocks)
    kept = {
        span: block
        for span, block in plan.blocks.items()
        if block.token and standing.get(tokens.block(name, span)) == block.token
    }
    if kept:  # What is carried over does not get younger.
        attempt.built, attempt.expires = previous.built, previous.expires
    return Plan(plan.capacity, kept)
