"""Ranges of keys, their names, and the tree of blocks that sections are chosen from.

Part n is the base block of keys (n-1)*limit + 1 to n*limit. Base blocks pair up into parents, on
both sides of zero, and any block splits at its middle. UUIDs have one root, the 128-bit space.
Where rows have no such key, their positions, from 1, stand in for keys.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_NUMBER = r"0|n?[1-9][0-9]{0,20}"
_HEX = r"[0-9a-f]{1,32}"
_NAME = re.compile(rf"([1-9][0-9]{{0,19}})|({_NUMBER})to({_NUMBER})|x({_HEX})tox({_HEX})")


class KeyRange(NamedTuple):
    """The keys from `low` to `high`, both included."""

    low: int
    high: int
    uuid: bool = False

    @classmethod
    def parse(cls, name: str, limit: int) -> KeyRange | None:
        match = _NAME.fullmatch(name)
        if match is None:
            return None
        part, low, high, low_hex, high_hex = match.groups()
        if part:
            return cls((int(part) - 1) * limit + 1, int(part) * limit)
        if low:
            key_range = cls(int(low.replace("n", "-")), int(high.replace("n", "-")))
        else:
            key_range = cls(int(low_hex.ljust(32, "0"), 16), int(high_hex.ljust(32, "f"), 16), True)
        return key_range if key_range.size > 0 else None

    def name(self, limit: int) -> str:
        if self.uuid:
            low, high = f"{self.low:032x}", f"{self.high:032x}"
            digits = max(len(low.rstrip("0")), len(high.rstrip("f")), 1)
            digits += digits % 2
            return f"x{low[:digits]}tox{high[:digits]}"
        if self.is_base(limit):
            return str(self.high // limit)
        return f"{self.low}to{self.high}".replace("-", "n")

    @property
    def size(self) -> int:
        return self.high - self.low + 1

    def is_base(self, limit: int) -> bool:
        return not self.uuid and self.low > 0 and self.size == limit and self.high % limit == 0

    def split_after(self, key: int) -> tuple[KeyRange, KeyRange]:
        return KeyRange(self.low, key, self.uuid), KeyRange(key + 1, self.high, self.uuid)


UUIDS = KeyRange(0, 2**128 - 1, uuid=True)


def ranges_holding(key: int, limit: int, *, uuid: bool) -> Iterator[KeyRange]:
    """The blocks that hold the key, from the root down to the key alone."""
    reach = limit << (2**64 // limit).bit_length()  # Past any integer column.
    block = UUIDS if uuid else KeyRange(1, reach) if key > 0 else KeyRange(1 - reach, 0)
    yield block
    while block.size > 1:
        lower, upper = block.split_after((block.low + block.high) // 2)
        block = lower if key <= lower.high else upper
        yield block


def enclosing_range(key_range: KeyRange, limit: int) -> KeyRange | None:
    """The smallest block that holds the whole span; None if no root does."""
    around = None
    for block in ranges_holding(key_range.low, limit, uuid=key_range.uuid):
        if block.low <= key_range.low and key_range.high <= block.high:
            around = block
    return around
