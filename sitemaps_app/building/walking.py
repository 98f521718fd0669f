"""Go through a source's sections in order, and on past any that overflows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ..protocol.entries.columns import EntryColumns
from ..rows.blocks import Span
from . import estimates
from .builder import Builder, BuiltFile, EveryRowFailed
from .planning import choose_blocks


class SectionWalk:
    def __init__(self, spans: Sequence[Span], has_rows: Callable[[Span], bool] = bool) -> None:
        self._spans, self._has_rows = list(reversed(spans)), has_rows

    def __iter__(self) -> Iterator[Span]:
        while self._spans:
            yield self._spans.pop()

    def overflowed(self, span: Span, cut: int, *, again: bool = False) -> None:
        """Go on with the rest of the span. With `again`, what did fit comes once more before it."""
        fitting, rest = span.split_after(cut)
        self._spans += filter(self._has_rows, [rest, fitting] if again else [rest])


def plan_sections(builder: Builder) -> list[Span]:
    """Those that a new index would list."""
    block_size = builder.registration.block_size
    return list(choose_blocks(builder.rows, block_size, estimates.capacity(builder), ()))


def write_sections(
    builder: Builder, planned: list[Span], seen: Callable[[EntryColumns], None]
) -> Iterator[tuple[Span, BuiltFile | EveryRowFailed]]:
    """With no cache, so that nothing old is seen and nothing is stored."""
    walk = SectionWalk(planned, builder.rows.has)
    for span in walk:
        try:
            built = builder.write(span, seen=seen)
        except EveryRowFailed as error:
            yield span, error
            continue
        if builder.source.entries is None:
            estimates.newest(builder, span)  # The index leaves out a source for which this fails.
        yield span, built
        if built.cut is not None:
            walk.overflowed(span, built.cut)
