"""Keep files in the cache: build each once, and stand the last good copy in when that fails."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ..building.builder import BuiltFile
from ..protocol.entries.text import one_line
from . import tokens
from .cache import Cache

logger = logging.getLogger("sitemaps_app")

DAY = 86_400
BACKOFF_SECONDS = 30
LEASE_SECONDS = 15  # A builder renews it as it goes, so this is how long a dead one blocks a file.
WAIT_SECONDS = 10


class Unavailable(Exception):  # noqa: N818
    """There is no copy to serve, and none can be built now."""


class Busy(Unavailable):
    """Another process is building the first copy."""


class Miss(Exception):  # noqa: N818
    """A `Reader` was asked for a file that has to be built."""


@dataclass(frozen=True)
class Slot:
    """Where a file is kept, and for how long."""

    key: str
    label: str  # For logs.
    timeout: float
    source: str | None = None
    source_key: str | None = None  # Stands for all of the source's files, when none can be built.
    other_key: str | None = None  # A copy there will do as well, but none is put there.

    @property
    def lifetime(self) -> float:
        """How long after its build a copy may stand in."""
        return DAY if self.timeout < DAY else self.timeout + DAY


@dataclass(frozen=True)
class CachedFile:
    content: BuiltFile
    built: float  # When its oldest data was read.
    expires: float
    modified: int  # When its bytes last changed.
    seconds: float  # How long the build took.
    tokens: dict[str, str]
    is_fresh: bool = True
    is_first: bool = False  # Just built, with no earlier copy to date it against.


@dataclass(frozen=True)
class Failure:
    reason: str
    at: float
    tokens: dict[str, str]


@dataclass
class Dependencies:
    """What a build says of the file that it makes."""

    cache: Cache
    slot: Slot
    previous: CachedFile | None
    built: float
    expires: float
    tokens: dict[str, str] = field(default_factory=dict)
    has_source: bool = False  # Once the source has answered, a failure is this file's alone.

    def watch(self, *keys: str) -> None:
        """Call before reading rows. A file that watches nothing is not stored."""
        self.tokens.update({key: self.token(key) for key in keys})

    def token(self, key: str) -> str:
        return str(self.cache.get_or_add(key, secrets.token_hex(8), self.slot.lifetime))

    def rely_on(self, copy: CachedFile) -> None:
        self.tokens = {**self.tokens, **copy.tokens}
        self.built = min(self.built, copy.built)
        self.expires = min(self.expires, copy.expires if copy.is_fresh else 0)


Make = Callable[[Dependencies], BuiltFile | None]


class Store:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self._leases: dict[str, float] = {}  # Those held, and when each was last renewed.

    def fetch(
        self, slot: Slot, make: Make, *, keep: Callable[[], bool] = lambda: True
    ) -> CachedFile | None:
        """The file, built if need be; None if it does not exist. Raises Unavailable."""
        copy = self.load(slot)
        if copy and copy.is_fresh:
            return copy
        is_kept = keep()
        deadline = time.monotonic() + WAIT_SECONDS
        pause = 0.02
        while not (failure := self.failure(slot)):
            with self._lease(slot, needed=is_kept) as is_ours:
                if is_ours:
                    copy = self.load(slot)  # Another may have just finished.
                    return copy if copy and copy.is_fresh else self._build(slot, make, copy)
            if copy:
                return copy
            if time.monotonic() >= deadline:
                raise Busy(f"{slot.label} is being built.")
            time.sleep(pause)
            pause = min(pause * 2, 0.25)
            if copy := self.load(slot):
                return copy
        if copy:
            return copy
        raise Unavailable(f"{slot.label} failed: {failure.reason}")

    def load(self, slot: Slot, *, body: bool = True) -> CachedFile | None:
        """The stored copy, fresh or stale. It builds nothing."""
        heads = self.cache.get_many(filter(None, [slot.key, slot.other_key]))
        if not heads:
            return None
        key = max(heads, key=lambda key: heads[key][0].built)
        (copy, pieces), now = heads[key], time.time()
        if not isinstance(copy, CachedFile) or now >= copy.built + slot.lifetime:
            return None
        if body:
            if (data := self.cache.load_pieces(key, *pieces)) is None:
                return None
            copy = replace(copy, content=replace(copy.content, body=data))
        expires = min(copy.expires, copy.built + slot.timeout)  # A deploy may have shortened it.
        return replace(copy, expires=expires, is_fresh=now < expires and self.stand(copy.tokens))

    def failure(self, slot: Slot, *, within: float = BACKOFF_SECONDS) -> Failure | None:
        """The latest failure of the file or its source, unless the source has been reset since."""
        keys = [f"{key}:failure" for key in (slot.key, slot.source_key) if key]
        recent = [
            failure
            for failure in self.cache.get_many(keys).values()
            if time.time() < failure.at + within and self.stand(failure.tokens)
        ]
        return max(recent, key=lambda failure: failure.at, default=None)

    def stand(self, noted: dict[str, str]) -> bool:
        return self.cache.get_many(noted) == noted

    def drop(self, keys: Iterable[str]) -> None:
        self.cache.delete_many(keys)

    def renew_leases(self) -> None:
        now = time.monotonic()
        for key, renewed in self._leases.items():
            if now - renewed > LEASE_SECONDS / 3:
                self.cache.touch(key, LEASE_SECONDS)
                self._leases[key] = now

    @contextmanager
    def _lease(self, slot: Slot, *, needed: bool) -> Iterator[bool]:
        key, mark = f"{slot.key}:lease", secrets.token_hex(8)
        if not needed:
            yield True
        elif self.cache.add(key, mark, LEASE_SECONDS) or self._is_nobodys(key, mark):
            self._leases[key] = time.monotonic()
            try:
                yield True
            finally:
                self._leases.pop(key, None)
                if self.cache.get(key) == mark:
                    self.drop([key])
        else:
            yield False

    def _is_nobodys(self, key: str, mark: str) -> bool:
        """A dead cache may refuse `add` in silence; then there is no builder to wait for."""
        if self.cache.get(key) is not None:
            return False
        return self.cache.add(key, mark, LEASE_SECONDS) or self.cache.get(key) is None

    def _build(self, slot: Slot, make: Make, previous: CachedFile | None) -> CachedFile | None:
        started, now = time.monotonic(), time.time()
        attempt = Dependencies(self.cache, slot, previous, now, now + slot.timeout)
        try:
            content = make(attempt)
        except Exception as error:
            if not isinstance(error, Unavailable):  # That one has been logged, and backs off.
                logger.exception("%s could not be built: %s", slot.label, one_line(error))
                self._back_off(attempt, error)
            if previous:
                return previous
            if isinstance(error, Unavailable):
                raise
            raise Unavailable(f"{slot.label} failed: {one_line(error)}") from error

        replaced = self.load(slot, body=False)
        if replaced and (content is None or not attempt.tokens):
            self.drop([slot.key])
        if content is None:
            return None
        modified = int(time.time())
        if replaced and replaced.content.digest == content.digest:
            modified = replaced.modified
        elif replaced:
            # HTTP dates count seconds, and a change must never look like none.
            modified = max(modified, replaced.modified + 1)
        seconds = time.monotonic() - started
        copy = CachedFile(
            content, attempt.built, attempt.expires, modified, seconds, attempt.tokens
        )
        if attempt.tokens:
            pieces = self.cache.save_pieces(slot.key, content.body, slot.lifetime)
            head = replace(copy, content=replace(content, body=b""))
            self.cache.set(slot.key, (head, pieces), slot.lifetime)
        return replace(copy, is_first=replaced is None)

    def _back_off(self, attempt: Dependencies, error: Exception) -> None:
        # Anyone can ask for any part, so only a file that is known to exist gets its own key.
        slot = attempt.slot
        key = slot.key if attempt.tokens else None if attempt.has_source else slot.source_key
        if key:
            reset = [tokens.whole_source(slot.source)] if slot.source else []
            failure = Failure(one_line(error), time.time(), {k: attempt.token(k) for k in reset})
            self.cache.set(f"{key}:failure", failure, DAY)


class Reader(Store):
    """The store as a visitor's own request sees it. It builds nothing."""

    def fetch(
        self, slot: Slot, make: Make, *, keep: Callable[[], bool] = lambda: True
    ) -> CachedFile:
        copy = self.load(slot)
        if copy and (copy.is_fresh or self.cache.get(f"{slot.key}:lease")):
            return copy
        if not (failure := self.failure(slot)):
            raise Miss
        if copy:
            return copy
        raise Unavailable(f"{slot.label} failed: {failure.reason}")
