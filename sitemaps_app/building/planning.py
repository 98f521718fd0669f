"""A source's plan: the blocks that an index lists, chosen without loading a row."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple, Self

from ..protocol import limits
from ..protocol.entries.dates import clean_date, moment_of
from ..rows.blocks import Span, blocks_holding
from ..rows.cutting import Rows

# The spare tenth takes the rows that arrive before the next index.
_FULLEST = 0.9


class PlannedSection(NamedTuple):
    span: Span
    lastmod: str | None  # What the index shows.
    newest: str | None = None  # The latest date of its rows.
    count_of_rows: int = 0


class Block(NamedTuple):
    token: str | None  # While it is valid, no row of the block has changed.
    sections: tuple[PlannedSection, ...]  # The block itself, or what overflows have cut it into.

    def dated(self, last: Plan, *, is_stale: bool) -> Block:
        """Date each section now if it has changed since the last plan, and otherwise as it was.

        The rows' own dates would stand still when a URL is renamed, and go back on a delete.
        """
        now, sections = clean_date(datetime.now(UTC)), []
        for section in self.sections:
            if section.newest:
                old = last.by_span.get(section.span)
                dates = [old.lastmod] if old and old.lastmod else []
                if is_stale or not old or old[2:] != section[2:]:
                    dates += [now, section.newest]
                section = section._replace(lastmod=max(dates, key=moment_of))
            sections.append(section)
        return self._replace(sections=tuple(sections))


@dataclass(frozen=True)
class Plan:
    capacity: int
    blocks: dict[Span, Block]

    digest = ""  # It is never served, so nothing compares two.

    @property
    def sections(self) -> list[PlannedSection]:
        return [section for block in self.blocks.values() for section in block.sections]

    @cached_property
    def by_span(self) -> dict[Span, PlannedSection]:
        """For a finished plan."""
        return {section.span: section for section in self.sections}

    def lists(self, span: Span) -> bool:
        return span in self.by_span

    def dump(self) -> tuple[dict[str, Any], bytes]:
        return {"capacity": self.capacity}, json.dumps(list(self.blocks.items())).encode()

    @classmethod
    def load(cls, facts: dict[str, Any], body: bytes) -> Self:
        blocks = {
            Span(*block): Block(
                token, tuple(PlannedSection(Span(*s), *rest) for s, *rest in sections)
            )
            for block, (token, sections) in json.loads(body or "[]")
        }
        return cls(facts["capacity"], blocks)


class TooManySections(Exception):  # noqa: N818
    def __init__(self) -> None:
        super().__init__(
            f"The index would list more than {limits.MAX_ENTRIES:,} files. Raise `limit` on the "
            "largest source, so that each file holds more."
        )


def choose_blocks(rows: Rows, limit: int, capacity: int, kept: Sequence[Span]) -> Iterator[Span]:
    """The largest non-empty blocks that span `capacity` keys at most, or are not full.

    Blocks in `kept`, from an earlier plan and unchanged since, are taken without a query.
    """
    if not capacity:  # The source has nothing to list.
        return
    upcoming = sorted(kept, reverse=True)
    start: int | None = None  # Every key before it is covered.
    is_rest_small = False
    for _ in range(limits.MAX_ENTRIES + 1):
        while upcoming and start is not None and upcoming[-1].low < start:
            upcoming.pop()
        if not upcoming or upcoming[-1].low != start:
            first = rows.key_from(rows.space.low if start is None else start)
            if first is None:
                return
            if not upcoming or first < upcoming[-1].low:
                chain = blocks_holding(first, limit, uuid=rows.space.uuid)
                blocks = [block for block in chain if start is None or block.low >= start]
                if blocks[0].size > capacity and not is_rest_small:
                    # A probe that finds nothing may have scanned the table, so it is the last.
                    too_far = rows.key_from(first, skip=int(capacity * _FULLEST))
                    is_rest_small = too_far is None
                    if too_far is not None:
                        blocks = [b for b in blocks if b.high < too_far or b.size <= capacity]
                yield _shrunk(rows, blocks, limit)
                start = blocks[0].high + 1
                continue
        yield upcoming[-1]
        start = upcoming.pop().high + 1
    raise TooManySections


def _shrunk(rows: Rows, nested: list[Span], limit: int) -> Span:
    """Down to a base block, while one half holds all the rows: a small table is part 1."""
    widest = nested[0]
    if widest.uuid or widest.size <= limit or (last := rows.last_key(widest)) is None:
        return widest
    return list(takewhile(lambda block: block.size >= limit and block.high >= last, nested))[-1]
