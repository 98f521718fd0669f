"""Save and load cached files, with the versions and columns that each depends on.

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
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar
from weakref import WeakKeyDictionary

from django.conf import global_settings, settings
from django.urls import URLResolver, get_resolver, get_urlconf
from django.utils import translation

from ..rows.orm import ignored_model, own_rows_of
from ..rows.ranges import KeyRange
from ..sources.registry import Registration
from . import invalidation, version_keys
from .backend import Cache, body_of
from .sql import name_of, parse_read, table_of

FORMAT = 3
PIECE_SIZE = 900_000  # memcached refuses values over 1 MB.
_LARGEST_INLINE = 30_000  # A smaller body lies in the record itself, to save a key.
_MALFORMED = (LookupError, TypeError, ValueError)


WEEK = 7 * 86_400
_SINCE = "@"  # The "column" that holds when a table's first read was recorded.

_LOADED = time.time()
_hashes: WeakKeyDictionary[URLResolver, str] = WeakKeyDictionary()
_patterns: dict[str, UrlPatterns] = {}


class Storable(Protocol):
    @property
    def digest(self) -> str: ...

    def dump(self) -> tuple[dict[str, Any], bytes]:
        """Return a small dict of plain values, and a body of any size."""

    @classmethod
    def load(cls, facts: dict[str, Any], body: bytes) -> Self: ...


T = TypeVar("T", bound=Storable)


class UrlPatterns(NamedTuple):
    urlconf: str = ""
    digest: str = ""
    loaded: float = 0  # When the process loaded them.

    def supersede(self, other: UrlPatterns) -> bool:
        """Check whether these patterns differ from the others, and were loaded later.

        Without the second test, two releases that overlap would rebuild in turns.
        """
        is_changed = self.urlconf == other.urlconf and self.digest != other.digest
        return is_changed and self.loaded > other.loaded


@dataclass(frozen=True)
class CachedFile(Generic[T]):
    content: T
    built: float  # When its oldest data was read.
    expires: float
    modified: int  # When its bytes last changed.
    seconds: float  # How long the build took.
    versions: dict[str, str]
    patterns: UrlPatterns = field(default_factory=UrlPatterns)
    is_fresh: bool = True
    is_changed: bool = False  # Stale because of a write or a deploy, and not just its age.
    is_first: bool = False  # Just built, with no earlier copy to date it against.


class Failure(NamedTuple):
    reason: str
    at: float
    versions: dict[str, str]


def save_file(cache: Cache, key: str, file: CachedFile[Any], seconds: float) -> None:
    """Store a file, in pieces if it is large. A stamp tells the pieces of two writes apart."""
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
        "patterns": list(file.patterns),
        "facts": json.dumps(facts),  # msgpack holds no number as large as a UUID.
        "pieces": [stamp, len(starts)],
        "body": body if is_inline else b"",
    }
    cache.set_with_bytes(key, record, seconds)


def load_file(
    cache: Cache, keys: Iterable[str], content_type: type[T], *, with_body: bool
) -> CachedFile[T] | None:
    """Return the newest file under the keys; None if a piece is lost, or from another write."""
    records = _records(cache, keys)
    with suppress(*_MALFORMED):
        key = max(records, key=lambda key: records[key]["times"][0])
        stamp, count = records[key]["pieces"]
        piece_keys = [f"{key}:{number}" for number in range(count if with_body else 0)]
        found = cache.get_many(piece_keys)
        pieces = [found[each] for each in piece_keys if found[each]["stamp"] == stamp]
        if len(pieces) == len(piece_keys):
            body = b"".join(map(body_of, pieces or [records[key]]))
            content = content_type.load(json.loads(records[key]["facts"]), body)
            built, expires, modified, seconds = map(float, records[key]["times"])
            versions, patterns = (
                dict(records[key]["versions"]),
                UrlPatterns(*records[key]["patterns"]),
            )
            return CachedFile(content, built, expires, int(modified), seconds, versions, patterns)
    return None


def save_failure(cache: Cache, key: str, failure: Failure, seconds: float) -> None:
    cache.set(f"{key}:failure", {"format": FORMAT, **failure._asdict()}, seconds)


def clear_failures(cache: Cache, keys: Iterable[str]) -> None:
    cache.delete_many(f"{key}:failure" for key in keys)


def load_failures(cache: Cache, keys: Iterable[str]) -> list[Failure]:
    failures = []
    for record in _records(cache, (f"{key}:failure" for key in keys)).values():
        with suppress(*_MALFORMED):
            failures.append(
                Failure(record["reason"], float(record["at"]), dict(record["versions"]))
            )
    return failures


def _records(cache: Cache, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {
        key: value
        for key, value in cache.get_many(keys).items()
        if isinstance(value, dict) and value.get("format") == FORMAT
    }


@dataclass
class Dependencies:
    """The version keys, columns and expiry time that will decide whether a new file is valid."""

    cache: Cache
    registration: Registration | None
    should_cache: bool
    previous: CachedFile[Any] | None
    built: float
    expires: float
    expires_early_if_quick: bool = False
    versions: dict[str, str] = field(default_factory=dict)  # An empty one must stay absent.
    # Until then other processes may miss writes, as they take one of its tables for unread.
    unsure_until: float = 0
    # While this is set, a failure holds back all of the source's files, and not this one alone.
    is_opening_source: bool = False
    _tables_watched: float = 0

    @property
    def watched_since(self) -> float:
        """Return the time from which every write that changes the file also makes it stale."""
        words = " ".join(self.versions.values()).split()
        return max([self._tables_watched, *map(version_keys.made_at, words)])

    def restart(self, timeout: float) -> None:
        """Forget everything, before the file is built a second time."""
        self.built, self.versions, self.previous = time.time(), {}, None
        self.expires = self.built + timeout

    def watch(self, *keys: str) -> None:
        self.versions.update({key: self.version(key) for key in keys})

    def version(self, key: str) -> str:
        # With no expiry, which would look like a change and move the index's dates.
        return self.cache.get_or_add(key, version_keys.new_value(), None)

    def range_version(self, key_range: KeyRange) -> str:
        """Return the version of a range of keys, and tell commits to delete ranges of its size."""
        assert self.registration
        assert self.registration.model
        self._record(table_of(self.registration.model), {version_keys.size_word(key_range)})
        return self.version(version_keys.key_range(self.registration.root.name, key_range))

    def expire_by(self, moment: float) -> None:
        self.expires = min(self.expires, moment)

    def rely_on(self, other: CachedFile[Any]) -> None:
        """Go stale whenever another cached file does."""
        self._merge(other.versions)
        self.built = min(self.built, other.built)
        self.expire_by(other.expires if other.is_fresh else 0)

    def share_reads(self, other: CachedFile[Any]) -> None:
        """Depend on the columns that another file of the source has read."""
        assert self.registration
        prefix = version_keys.reads(self.registration.root.name)
        self._merge({key: value for key, value in other.versions.items() if key.startswith(prefix)})

    def note_read(self, sql: str) -> None:
        """Record in the cache what a statement reads, before it runs."""
        assert self.registration
        own, ignored = own_rows_of.get(), ignored_model.get()
        if reads := parse_read(sql, own and table_of(own)):
            own_rows_of.set(None)  # The queries that follow fetch related rows.
        skipped = self.registration.kind.ignored_columns
        for table, columns in reads.items():
            if ignored is None or table != table_of(ignored):
                self._record(table, {each for each in columns if name_of(each) not in skipped})

    def _record(self, table: str, columns: set[str]) -> None:
        assert self.registration
        key = version_keys.reads(self.registration.root.name, table)
        if columns <= version_keys.columns_in(self.versions.get(key)).keys():
            return
        since = f"{_SINCE}={version_keys.new_value()}"
        words = version_keys.columns_in(self.cache.get_or_add(key, since, WEEK))
        if missing := {_SINCE, *columns} - words.keys():
            # If another build's addition is overwritten, its file lacks a word and so is stale.
            stamp = version_keys.new_value()
            words = {**{each: f"{each}={stamp}" for each in missing}, _SINCE: since, **words}
            self.cache.set(key, " ".join(words.values()), WEEK)
        if key not in self.versions:
            invalidation.forget_unread_tables()
        self._merge({key: " ".join(words[each] for each in (_SINCE, *columns))})
        if not invalidation.is_declared(table):
            end = version_keys.made_at(words[_SINCE]) + version_keys.UNREAD_SECONDS
            self._tables_watched = max(self._tables_watched, end)
            if self.built < end:
                self.unsure_until = max(self.unsure_until, end)

    def _merge(self, noted: dict[str, str]) -> None:
        for key, value in noted.items():
            words = f"{self.versions.get(key, '')} {value}".split()
            self.versions[key] = " ".join(dict.fromkeys(words))


def are_valid(cache: Cache, noted: dict[str, str]) -> bool:
    """Check that the cache still has each word that a build noted, and lacks each empty key."""
    found = cache.get_many(noted)
    return all(
        set(value.split()) <= set(str(found.get(key)).split()) if value else key not in found
        for key, value in noted.items()
    )


def url_patterns() -> UrlPatterns:
    """Describe the current request's URLconf, so that a deploy which changes it is noticed."""
    urlconf = get_urlconf() or settings.ROOT_URLCONF
    name, resolver = str(getattr(urlconf, "__name__", urlconf)), get_resolver(urlconf)
    if resolver not in _hashes:
        is_set = list(settings.LANGUAGES) != global_settings.LANGUAGES
        lines: list[str] = []
        for code in dict(settings.LANGUAGES) if is_set else [settings.LANGUAGE_CODE]:
            with translation.override(code):
                lines += _describe(resolver.url_patterns)
        _hashes[resolver] = hashlib.sha256(repr(lines).encode()).hexdigest()[:16]
    known = _patterns.setdefault(name, UrlPatterns(name, _hashes[resolver], _LOADED))
    if known.digest != _hashes[resolver]:  # Reloaded, as django CMS does when an apphook moves.
        known = _patterns[name] = UrlPatterns(name, _hashes[resolver], time.time())
    return known


def _describe(patterns: Iterable[Any]) -> Iterator[str]:
    for each in patterns:
        yield f"{each.pattern} {getattr(each, 'name', '')} {getattr(each, 'namespace', '')}"
        if isinstance(each, URLResolver):
            yield from _describe(each.url_patterns)
            yield ""
