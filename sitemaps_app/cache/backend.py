"""Call Django's cache, with its faults turned into misses."""

from __future__ import annotations

import logging
import time
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import nullcontext
from pickle import UnpicklingError
from typing import Any

from django.core.cache import BaseCache

from .client import borrow_client, is_silent
from .transactions import WritesAtCommit

logger = logging.getLogger("sitemaps_app")


_READS = ("get", "get_many")
# What pickle and the JSON serializers raise for a value that they cannot read. It is no outage.
_UNREADABLE = (
    UnpicklingError,
    AttributeError,
    EOFError,
    ImportError,
    LookupError,
    TypeError,
    ValueError,
)


class Cache:
    """Django's cache for one request or command. After a fault, every call is a miss."""

    def __init__(
        self, backend: BaseCache | None = None, *, may_write: bool = True, is_quiet: bool = False
    ) -> None:
        """Use SITEMAPS_CACHE, unless a backend is given, as the export gives a private one."""
        self.is_up = backend is not None or not is_silent()
        self.may_write = may_write
        self.error: Exception | None = None
        self.opened = time.time()
        self._backend, self._is_quiet = backend, is_quiet
        self._at_commit: WritesAtCommit | None = None

    @property
    def usable(self) -> bool:
        return self.is_up and self.may_write

    @property
    def is_shared(self) -> bool:
        """Check whether this is the site's own cache, in which writes make files stale."""
        return self._backend is None

    @property
    def writes_at_commit(self) -> bool:
        return self._at_commit is not None and self._at_commit.is_open

    def get(self, key: str) -> Any:
        try:
            return self._call("get", key, passing=_UNREADABLE)
        except _UNREADABLE:
            self.delete_many([key])  # Or add() could never replace it.
            return None

    def get_many(self, keys: Iterable[str]) -> dict[str, Any]:
        keys = list(keys)
        if not keys:
            return {}
        try:
            return self._call("get_many", keys, passing=_UNREADABLE) or {}
        except _UNREADABLE:
            values = {key: self.get(key) for key in keys}
            return {key: value for key, value in values.items() if value is not None}

    def set(self, key: str, value: Any, seconds: float | None) -> None:
        self._call("set", key, value, _whole(seconds))

    def set_with_bytes(self, key: str, record: dict[str, Any], seconds: float) -> None:
        """Store a record with bytes under "body", in base64 if the serializer is JSON."""
        try:
            self._call("set", key, record, _whole(seconds), passing=TypeError)
        except TypeError:
            self.set(key, {**record, "body": b64encode(record["body"]).decode()}, seconds)

    def add(self, key: str, value: Any, seconds: float | None) -> bool:
        return bool(self._call("add", key, value, _whole(seconds)))

    def get_or_add(self, key: str, value: str, seconds: float | None) -> str:
        found = self.get(key)
        if found is None:
            if self.add(key, value, seconds):
                return value
            found = self.get(key)  # Another was quicker.
        if isinstance(found, str):
            return found
        self.set(key, value, seconds)  # pymemcache gives None for a value that it cannot read.
        return value

    def touch(self, key: str, seconds: float) -> None:
        self._call("touch", key, _whole(seconds))

    def delete_many(self, keys: Iterable[str]) -> None:
        if keys := list(keys):
            self._call("delete_many", keys)

    def delete_despite_outage(self, keys: Iterable[str]) -> None:
        self.is_up = True
        self.delete_many(keys)
        self.is_up = False

    def _call(self, method: str, *arguments: Any, passing: Any = ()) -> Any:
        """Call the backend. Any error but those in `passing` counts as an outage."""
        if not self.is_up or not (self.may_write or method in _READS):
            return None
        backend = None
        try:
            with nullcontext(self._backend) if self._backend else borrow_client() as backend:
                if not self.writes_at_commit:
                    self._at_commit = WritesAtCommit.if_needed(backend)
                return getattr(self._at_commit or backend, method)(*arguments)
        except Exception as error:
            if backend and isinstance(error, passing):
                raise
            self.is_up = False  # Each further call might wait for its own time-out.
            self.error = error
            if not self._is_quiet:
                logger.exception("The sitemaps' cache failed, so this work goes on without it.")
            return None


def body_of(record: dict[str, Any]) -> bytes:
    return record["body"] if isinstance(record["body"], bytes) else b64decode(record["body"])


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else max(int(seconds), 1)
