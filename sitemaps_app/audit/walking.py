"""Write all of a source's files with no cache, so that nothing old is seen or anything stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..building import estimates
from ..building.builder import Builder, BuiltFile, EveryRowFailed
from ..building.planning import choose_blocks
from ..protocol.entries.columns import EntryColumns
from ..rows.blocks import Span


def plan_sections(build: Builder) -> list[Span]:
    """Those that a new index would list."""
    capacity, block_size = estimates.capacity(build), build.registration.block_size
    return list(choose_blocks(build.rows, block_size, capacity, ())) if capacity else []


def write_sections(
    build: Builder, planned: list[Span], seen: Callable[[EntryColumns], None]
) -> Iterator[tuple[Span, BuiltFile | EveryRowFailed]]:
    """Each planned section, and after an overflow the rest of it."""
    spans = planned[::-1]
    while spans:
        span = spans.pop()
        try:
            content = build.write(span, seen=seen)
        except EveryRowFailed as error:
            yield span, error
            continue
        if build.source.entries is None:
            estimates.newest(build, span)  # The index leaves out a source for which this fails.
        yield span, content
        if content.cut is not None and build.rows.has(rest := span.split_after(content.cut)[1]):
            spans.append(rest)
