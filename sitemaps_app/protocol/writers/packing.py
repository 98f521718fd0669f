"""Fill one file up to its limits, compressing as it goes."""

import hashlib
import sys
import zlib

from .. import limits

# The default level takes three times as long, to save about a tenth.
_LEVEL = 1
GZIP_BITS = 16 + zlib.MAX_WBITS  # A gzip header with no time stamp, so equal input packs alike.


class Packer:
    def __init__(self, head: str, tail: str, limit: int, *, has_byte_limit: bool = True) -> None:
        self.entries = 0
        self.size = 0
        self.reserved = 0  # Bytes that `add` must leave free for later entries.
        self._limit = limit
        self._most_bytes = limits.MAX_BYTES if has_byte_limit else sys.maxsize
        self._tail = tail.encode()
        self._hash = hashlib.sha256()
        self._gzip = zlib.compressobj(_LEVEL, wbits=GZIP_BITS)
        self._packed: list[bytes] = []
        self._write(head.encode())
        self._room_when_empty = self._room

    def add(self, text: str, entries: int) -> bool:
        """Add the text of so many entries, or nothing if they do not fit."""
        data = text.encode()
        if self.entries + entries > self._limit or len(data) > self._room - self.reserved:
            return False
        self._write(data)
        self.entries += entries
        return True

    def fits_alone(self, text: str, entries: int) -> bool:
        return entries <= self._limit and len(text.encode()) <= self._room_when_empty

    def finish(self) -> tuple[bytes, str]:
        """The gzip bytes, and a digest of the plain ones."""
        self._write(self._tail)
        return b"".join([*self._packed, self._gzip.flush()]), self._hash.hexdigest()[:32]

    @property
    def _room(self) -> int:
        return self._most_bytes - self.size - len(self._tail)

    def _write(self, data: bytes) -> None:
        self.size += len(data)
        self._hash.update(data)
        self._packed.append(self._gzip.compress(data))
