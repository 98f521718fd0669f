"""Save and load cached files and failures.

Records are plain data. No class of ours is pickled, so renaming one cannot spoil an entry, and
whatever cannot be read is a miss. Raise FORMAT when the shape of a record changes.
"""

from __future__ import annotations

import hashlib
import json
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar
from weakref import WeakKeyDictionary

from django.conf import global_settings, settings
from django.urls import URLResolver, get_resolver, get_urlconf
from django.utils import translation

from ..sources import registry
from ..sources.discovery import STARTED
from ..sources.registry import Registration
from .backend import Cache, body_of
from .code import code_digest

FORMAT = 4
PIECE_SIZE = 900_000  # memcached refuses values over 1 MB.
_LARGEST_INLINE = 30_000  # A smaller body lies in the record itself, to save a key.
_MALFORMED = (LookupError, TypeError, ValueError)

_LOADED = STARTED
_hashes: WeakKeyDictionary[URLResolver, str] = WeakKeyDictionary()
_patterns: dict[tuple[str, str], Release] = {}


class Storable(Protocol):
    @property
    def digest(self) -> str: ...

    def dump(self) -> tuple[dict[str, Any], bytes]:
        """Return a small dict of plain values, and a body of any size."""

    @classmethod
    def load(cls, facts: dict[str, Any], body: bytes) -> Self: ...


T = TypeVar("T", bound=Storable)


class Release(NamedTuple):
    """Identify the URL patterns and the code that a file was built with."""

    urlconf: str = ""
    digest: str = ""
    loaded: float = 0  # When the process loaded them.

    def supersedes(self, other: Release) -> bool:
        """Check whether this release differs from the other, and was loaded later.

        Without the second test, two releases that overlap would rebuild in turns.
        """
        is_changed = self.urlconf == other.urlconf and self.digest != other.digest
        return is_changed and self.loaded > other.loaded


class ContentChange(NamedTuple):
    """Tell when a build last gave other bytes than the build before it."""

    at: float
    after: float  # When the data of that earlier build was read.


@dataclass(frozen=True)
class CachedFile(Generic[T]):
    content: T
    built: float  # When its oldest data was read.
    expires: float
    modified: int  # When its bytes last changed.
    seconds: float  # How long the build took.
    versions: dict[str, str]
    release: Release = field(default_factory=Release)
    change: ContentChange | None = None
    is_fresh: bool = True
    is_changed: bool = False  # Stale because of a write or a deploy, and not just its age.
    is_first: bool = False  # Just built, with no earlier copy to date it against.


class Failure(NamedTuple):
    reason: str
    at: float
    versions: dict[str, str]


def save_file(
    cache: Cache, key: str, file: CachedFile[Any], seconds: float, record_seconds: float = 0
) -> None:
    """Store a file, in pieces if it is large. A stamp tells the pieces of two writes apart.

    With `record_seconds`, what is known of the file outlasts its pieces.
    """
    facts, body = file.content.dump()
    is_inline = len(body) <= _LARGEST_INLINE
    stamp, starts = secrets.token_hex(8), range(0, 0 if is_inline else len(body), PIECE_SIZE)
    for number, start in enumerate(starts):
        piece = {"stamp": stamp, "body": body[start : start + PIECE_SIZE]}
        cache.set_with_bytes(f"{key}:{number}", piece, seconds)
    record = {
        "format": FORMAT,
        "times": [file.built, file.expires, file.modified, file.seconds],
        "versions": file.versions,
        "release": list(file.release),
        "change": list(file.change or ()),
        "facts": json.dumps(facts),  # msgpack holds no number as large as a UUID.
        "pieces": [stamp, len(starts)],
        "body": body if is_inline else b"",
    }
    cache.set_with_bytes(key, record, max(seconds, record_seconds))


def load_file(
    cache: Cache, keys: Iterable[str], content_type: type[T], *, with_body: bool
) -> CachedFile[T] | None:
    """Return the newest file under the keys; None if a piece is lost, or from another write."""
    records = _records(cache, keys)
    with suppress(*_MALFORMED):
        key = max(records, key=lambda key: records[key]["times"][0])
        record = records[key]
        stamp, count = record["pieces"]
        piece_keys = [f"{key}:{number}" for number in range(count if with_body else 0)]
        found = cache.get_many(piece_keys)
        pieces = [found[each] for each in piece_keys if found[each]["stamp"] == stamp]
        if len(pieces) == len(piece_keys):
            body = b"".join(map(body_of, pieces or [record]))
            built, expires, modified, seconds = map(float, record["times"])
            return CachedFile(
                content_type.load(json.loads(record["facts"]), body),
                built,
                expires,
                int(modified),
                seconds,
                dict(record["versions"]),
                Release(*record["release"]),
                ContentChange(*map(float, record["change"])) if record["change"] else None,
            )
    return None


def save_failure(cache: Cache, key: str, failure: Failure, seconds: float) -> None:
    cache.set(f"{key}:failure", {"format": FORMAT, **failure._asdict()}, seconds)


def clear_failures(cache: Cache, keys: Iterable[str]) -> None:
    cache.delete_many(f"{key}:failure" for key in keys)


def load_failures(cache: Cache, keys: Iterable[str]) -> dict[str, Failure]:
    failures = {}
    for key, record in _records(cache, (f"{key}:failure" for key in keys)).items():
        with suppress(*_MALFORMED):
            failure = Failure(record["reason"], float(record["at"]), dict(record["versions"]))
            failures[key.removesuffix(":failure")] = failure
    return failures


def _records(cache: Cache, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {
        key: value
        for key, value in cache.get_many(keys).items()
        if isinstance(value, dict) and value.get("format") == FORMAT
    }


def current_release(source: Registration | None) -> Release:
    """Describe the request's URLconf and a source's code or, for the index, that of all sources."""
    urlconf = get_urlconf() or settings.ROOT_URLCONF
    name = str(getattr(urlconf, "__name__", urlconf))
    sources = [source.root] if source else list(registry.sources.values())
    code = sorted({code_digest(each) for each in sources})
    digest = _joined(_patterns_digest(get_resolver(urlconf)), *code)
    key = name, source.root.name if source else ""
    known = _patterns.setdefault(key, Release(name, digest, _LOADED))
    if known.digest != digest:  # Reloaded, as django CMS does when an apphook moves.
        known = _patterns[key] = Release(name, digest, time.time())
    return known


@lru_cache(maxsize=1_000)
def _joined(*digests: str) -> str:
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:16]


def _patterns_digest(resolver: URLResolver) -> str:
    if resolver not in _hashes:
        is_set = list(settings.LANGUAGES) != global_settings.LANGUAGES
        codes = list(dict(settings.LANGUAGES)) if is_set else [settings.LANGUAGE_CODE]
        lines: list[str] = []
        for code in codes:
            with translation.override(code):
                lines += _describe(resolver.url_patterns)
        _hashes[resolver] = hashlib.sha256(repr(lines).encode()).hexdigest()[:16]
    return _hashes[resolver]


def _describe(patterns: Iterable[Any]) -> Iterator[str]:
    for each in patterns:
        yield f"{each.pattern} {getattr(each, 'name', '')} {getattr(each, 'namespace', '')}"
        if isinstance(each, URLResolver):
            yield from _describe(each.url_patterns)
            yield ""
