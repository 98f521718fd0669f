"""What the `<name>[-<part>]` in a file's name stands for."""

from typing import NamedTuple
from urllib.parse import quote

from ..conf.roots import SiteRoot
from ..rows.blocks import Span
from ..sources import registry
from ..sources.registry import Registration


class Address(NamedTuple):
    registration: Registration
    span: Span | None = None  # None for the whole source.

    @property
    def name(self) -> str:
        registration, span = self
        if span is None:
            return registration.name
        name = f"{registration.name}-{span.name(registration.block_size)}"
        # A source of that very name would win, so the range is spelled out.
        return f"{registration.name}-{span.low}to{span.high}" if name in registry.sources else name

    def url(self, root: SiteRoot, suffix: str = ".xml") -> str:
        return f"{root.index_url.removesuffix('.xml')}-{quote(self.name)}{suffix}"


def parse_address(text: str) -> Address | None:
    """A source's exact name wins over another source's part."""
    if text in registry.sources:
        return Address(registry.sources[text], None)
    return parse_part(text)


def parse_part(text: str) -> Address | None:
    name, _, part = text.rpartition("-")
    registration = registry.sources.get(name)
    span = Span.parse(part, registration.block_size) if registration else None
    return Address(registration, span) if registration and span else None
