"""Django's cache, for one request or command, with its faults turned into misses."""

import logging
import time
from base64 import b64decode, b64encode
from collections.abc import Iterable
from copy import copy
from pickle import UnpicklingError
from typing import Any

from django.core.cache import BaseCache, caches

from ..conf.settings import setting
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
    def __init__(self, backend: BaseCache | None = None, *, is_quiet: bool = False) -> None:
        """By default the site's own. A tool gives another to build afresh."""
        self.is_up = True
        self.may_write = True
        self.error: Exception | None = None
        self.opened = time.time()
        self._backend, self._is_quiet = backend, is_quiet
        self._at_commit: WritesAtCommit | None = None

    @property
    def usable(self) -> bool:
        return self.is_up and self.may_write

    @property
    def is_shared(self) -> bool:
        """Whether it is the site's own, in which writes make files stale."""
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
        try:
            return (keys and self._call("get_many", keys, passing=_UNREADABLE)) or {}
        except _UNREADABLE:
            return {key: value for key in keys if (value := self.get(key)) is not None}

    def set(self, key: str, value: Any, seconds: float | None) -> None:
        self._call("set", key, value, _whole(seconds))

    def set_with_bytes(self, key: str, record: dict[str, Any], seconds: float) -> None:
        """For a record with bytes under "body", which JSON cannot hold. `body_of` reads them."""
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
        if not self.is_up or not (self.may_write or method in _READS):
            return None
        backend = None
        try:
            backend = self._backend or caches[setting("SITEMAPS_CACHE")]
            if getattr(backend, "_ignore_exceptions", False):
                # django-redis would hide an outage, and each call would wait for its time-out.
                backend = copy(backend)
                vars(backend)["_ignore_exceptions"] = False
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
