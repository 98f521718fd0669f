"""Name ranges of keys, and define the tree of ranges that sections are chosen from.

Section n is the base range of keys (n-1)*limit + 1 to n*limit. Base ranges pair up into parents,
on both sides of zero, and any range splits at its middle. UUIDs have one root, the 128-bit space.
Where rows have no such key, their positions, from 1, stand in for keys.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_NUMBER = r"0|n?[1-9][0-9]{0,20}"
_HEX = r"[0-9a-f]{1,32}"
_NAME = re.compile(rf"([1-9][0-9]{{0,19}})|({_NUMBER})to({_NUMBER})|x({_HEX})tox({_HEX})")


class KeyRange(NamedTuple):
    """Hold the keys from `low` to `high`, both included."""

    low: int
    high: int
    uuid: bool = False

    @classmethod
    def parse(cls, name: str, limit: int) -> KeyRange | None:
        """Return the range that a section's name stands for, or None if the name is malformed."""
        match = _NAME.fullmatch(name)
        if match is None:
            return None
        number, low, high, low_hex, high_hex = match.groups()
        if number:
            return cls((int(number) - 1) * limit + 1, int(number) * limit)
        if low:
            key_range = cls(int(low.replace("n", "-")), int(high.replace("n", "-")))
        else:
            key_range = cls(int(low_hex.ljust(32, "0"), 16), int(high_hex.ljust(32, "f"), 16), True)
        return key_range if key_range.size > 0 else None

    def name(self, limit: int) -> str:
        """Return the range as a file's name has it: "3", "1to25000" or "x00tox7f"."""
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
        """Return True if this is the range of a numbered section."""
        return not self.uuid and self.low > 0 and self.size == limit and self.high % limit == 0

    def split_after(self, key: int) -> tuple[KeyRange, KeyRange]:
        return KeyRange(self.low, key, self.uuid), KeyRange(key + 1, self.high, self.uuid)


UUIDS = KeyRange(0, 2**128 - 1, uuid=True)


def ranges_holding(key: int, limit: int, *, uuid: bool) -> Iterator[KeyRange]:
    """Yield the tree's ranges that hold the key, from the root down to the key alone."""
    reach = limit << (2**64 // limit).bit_length()  # Past any integer column.
    if uuid:
        node = UUIDS
    elif key > 0:
        node = KeyRange(1, reach)
    else:
        node = KeyRange(1 - reach, 0)
    yield node
    while node.size > 1:
        lower, upper = node.split_after((node.low + node.high) // 2)
        node = lower if key <= lower.high else upper
        yield node


@lru_cache(maxsize=1_000)
def enclosing_range(key_range: KeyRange, limit: int) -> KeyRange | None:
    """Return the tree's smallest range that holds all of `key_range`, or None if none does."""
    around = None
    for node in ranges_holding(key_range.low, limit, uuid=key_range.uuid):
        if node.low <= key_range.low and key_range.high <= node.high:
            around = node
    return around
