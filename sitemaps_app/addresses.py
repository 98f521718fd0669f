"""What the `<name>[-<part>]` in a file's name stands for."""

from typing import NamedTuple

from . import registry
from .registry import Registration
from .sections.blocks import Span


class Address(NamedTuple):
    source: Registration
    span: Span | None  # None for the whole source.


def parse_address(text: str) -> Address | None:
    """A source's exact name wins over another source's part."""
    if text in registry.sources:
        return Address(registry.sources[text], None)
    return parse_part(text)


def parse_part(text: str) -> Address | None:
    name, _, part = text.rpartition("-")
    source = registry.sources.get(name)
    span = Span.parse(part, source.limit) if source else None
    return Address(source, span) if source and span else None


class AddressConverter:
    regex = "[^/]{1,250}"

    def to_python(self, value: str) -> Address:
        if address := parse_address(value):
            return address
        raise ValueError(value)  # The site's later URL patterns get their turn.

    def to_url(self, value: str) -> str:
        return value
