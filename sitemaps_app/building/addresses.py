"""What the `<name>[-<part>]` in a file's name stands for."""

from typing import NamedTuple
from urllib.parse import quote

from ..rows.blocks import Span
from ..sources import registry
from ..sources.registry import Registration


class Address(NamedTuple):
    source: Registration
    span: Span | None  # None for the whole source.

    @property
    def name(self) -> str:
        source, span = self
        if span is None:
            return source.name
        name = f"{source.name}-{span.name(source.block_size)}"
        # A source of that very name would win, so the range is spelled out.
        return f"{source.name}-{span.low}to{span.high}" if name in registry.sources else name

    def url(self, index_url: str, suffix: str) -> str:
        return f"{index_url.removesuffix('.xml')}-{quote(self.name)}{suffix}"


def parse_address(text: str) -> Address | None:
    """A source's exact name wins over another source's part."""
    if text in registry.sources:
        return Address(registry.sources[text], None)
    return parse_part(text)


def parse_part(text: str) -> Address | None:
    name, _, part = text.rpartition("-")
    source = registry.sources.get(name)
    span = Span.parse(part, source.block_size) if source else None
    return Address(source, span) if source and span else None
