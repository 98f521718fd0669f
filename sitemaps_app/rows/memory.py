"""Remember what building a file found out about its rows, so that the next build need not."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

_MOST_FILES = 4_096  # Anyone can ask for any key range.


@dataclass
class Memory:
    """Hold what this process knows of one file. It holds no value from any row."""

    is_verified: bool = False  # Whether formulas and lazy instances agreed with Django's rows.
    paths: tuple[str, ...] = ()  # The columns that its methods read, as for values_list().
    batch_size: int | None = None  # How many rows with those columns to fetch at first.


@lru_cache(maxsize=_MOST_FILES)
def memory_of(file: tuple[Any, ...]) -> Memory:
    """Return the memory of the file that these facts identify, which is empty at first."""
    return Memory()
