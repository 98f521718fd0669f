"""Django's cache, for one request or command, with its faults turned into misses."""

import logging
import secrets
from collections.abc import Iterable
from typing import Any

from django.core.cache import BaseCache, caches

from ..conf.settings import setting

logger = logging.getLogger("sitemaps_app")

PIECE_SIZE = 900_000  # memcached refuses values over 1 MB.


class Cache:
    def __init__(self, backend: BaseCache | None = None) -> None:
        """By default the site's own. A tool gives another to build afresh."""
        self.is_up = True
        self.may_write = True
        self._backend = backend

    @property
    def usable(self) -> bool:
        return self.is_up and self.may_write

    def get(self, key: str) -> Any:
        return self._call("get", key)

    def get_many(self, keys: Iterable[str]) -> dict[str, Any]:
        keys = list(keys)
        return (keys and self._call("get_many", keys)) or {}

    def set(self, key: str, value: Any, seconds: float | None) -> None:
        self._call("set", key, value, _whole(seconds))

    def add(self, key: str, value: Any, seconds: float | None) -> bool:
        return bool(self._call("add", key, value, _whole(seconds)))

    def get_or_add(self, key: str, value: Any, seconds: float) -> Any:
        return self._call("get_or_set", key, value, _whole(seconds)) or value

    def touch(self, key: str, seconds: float) -> None:
        self._call("touch", key, _whole(seconds))

    def delete_many(self, keys: Iterable[str]) -> None:
        self._call("delete_many", list(keys))

    def save_pieces(self, key: str, data: bytes, seconds: float) -> tuple[str, int]:
        """Returns what `load_pieces` needs. New pieces overwrite the old, so none pile up."""
        stamp = secrets.token_hex(8)
        starts = range(0, len(data), PIECE_SIZE)
        for number, start in enumerate(starts):
            self.set(f"{key}:{number}", (stamp, data[start : start + PIECE_SIZE]), seconds)
        return stamp, len(starts)

    def load_pieces(self, key: str, stamp: str, count: int) -> bytes | None:
        """None if a piece is lost, or belongs to another write."""
        keys = [f"{key}:{number}" for number in range(count)]
        found = self.get_many(keys)
        pieces = [found[key][1] for key in keys if key in found and found[key][0] == stamp]
        return b"".join(pieces) if len(pieces) == count else None

    def _call(self, method: str, *arguments: Any) -> Any:
        if self.is_up and (self.may_write or method in ("get", "get_many")):
            try:
                backend = self._backend or caches[setting("SITEMAPS_CACHE")]
                return getattr(backend, method)(*arguments)
            except Exception:
                # Each further call might wait for its own time-out.
                self.is_up = False
                logger.exception("The sitemaps' cache failed, so this work goes on without it.")
        return None


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else max(int(seconds), 1)
