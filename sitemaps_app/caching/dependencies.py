"""Record what decides whether a file is fresh: version keys, the columns read, URL patterns."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from django.conf import global_settings, settings
from django.urls import URLResolver, get_resolver, get_urlconf
from django.utils import translation

from ..rows import statements
from ..rows.blocks import Span
from ..sources.registry import Registration
from . import invalidation, tokens
from .cache import Cache
from .records import CachedFile, UrlPatterns
from .sql import name_of, parse_read, table_of

WEEK = 7 * 86_400
_SINCE = "@"  # The "column" that holds when a table's first read was recorded.

_LOADED = time.time()
_hashes: WeakKeyDictionary[URLResolver, str] = WeakKeyDictionary()
_patterns: dict[str, UrlPatterns] = {}


@dataclass
class Dependencies:
    """The cache values and the expiry time of the file being built, noted before it reads a row."""

    cache: Cache
    registration: Registration | None
    is_kept: bool
    previous: CachedFile[Any] | None
    built: float
    expires: float
    # Whether the file is kept for less than its timeout if it is quick to build.
    follows_cost: bool = False
    tokens: dict[str, str] = field(default_factory=dict)  # An empty one must stay absent.
    # Until then other processes may miss writes, as they take one of its tables for unread.
    unsure_until: float = 0
    # While this is set, a failure holds back all of the source's files, and not this one alone.
    is_opening_source: bool = False
    _tables_watched: float = 0

    @property
    def watched_since(self) -> float:
        """The time from which every write that changes the file also makes it stale."""
        words = " ".join(self.tokens.values()).split()
        return max([self._tables_watched, *map(tokens.made_at, words)])

    def restart(self, timeout: float) -> None:
        self.built, self.tokens, self.previous = time.time(), {}, None
        self.expires = self.built + timeout

    def watch(self, *keys: str) -> None:
        self.tokens.update({key: self.token(key) for key in keys})

    def token(self, key: str) -> str:
        # With no expiry, which would look like a change and move the index's dates.
        return self.cache.get_or_add(key, tokens.new_value(), None)

    def block_token(self, span: Span) -> str:
        """Return the version of a range of keys, and tell commits to delete ranges of its size."""
        assert self.registration
        assert self.registration.model
        self._record(table_of(self.registration.model), {tokens.size_word(span)})
        return self.token(tokens.block(self.registration.name, span))

    def expire_by(self, moment: float) -> None:
        self.expires = min(self.expires, moment)

    def rely_on(self, other: CachedFile[Any]) -> None:
        self._merge(other.tokens)
        self.built = min(self.built, other.built)
        self.expire_by(other.expires if other.is_fresh else 0)

    def share_reads(self, other: CachedFile[Any]) -> None:
        """Depend on the columns that another file of the source has read."""
        assert self.registration
        prefix = tokens.reads(self.registration.name)
        self._merge({key: value for key, value in other.tokens.items() if key.startswith(prefix)})

    def note_read(self, sql: str) -> None:
        """Record in the cache what a statement reads, before it runs."""
        assert self.registration
        own, ignored = statements.own_rows_of.get(), statements.ignored_model.get()
        if reads := parse_read(sql, own and table_of(own)):
            statements.own_rows_of.set(None)  # The queries that follow fetch related rows.
        skipped = self.registration.kind.ignored_columns
        for table, columns in reads.items():
            if ignored is None or table != table_of(ignored):
                self._record(table, {each for each in columns if name_of(each) not in skipped})

    def _record(self, table: str, columns: set[str]) -> None:
        assert self.registration
        key = tokens.reads(self.registration.name, table)
        if columns <= tokens.columns_in(self.tokens.get(key)).keys():
            return
        since = f"{_SINCE}={tokens.new_value()}"
        words = tokens.columns_in(self.cache.get_or_add(key, since, WEEK))
        if missing := {_SINCE, *columns} - words.keys():
            # If another build's addition is overwritten, its file lacks a word and so is stale.
            stamp = tokens.new_value()
            words = {**{each: f"{each}={stamp}" for each in missing}, _SINCE: since, **words}
            self.cache.set(key, " ".join(words.values()), WEEK)
        if key not in self.tokens:
            invalidation.forget_unread_tables()
        self._merge({key: " ".join(words[each] for each in (_SINCE, *columns))})
        if not invalidation.is_declared(table):
            end = tokens.made_at(words[_SINCE]) + tokens.UNREAD_SECONDS
            self._tables_watched = max(self._tables_watched, end)
            if self.built < end:
                self.unsure_until = max(self.unsure_until, end)

    def _merge(self, noted: dict[str, str]) -> None:
        for key, value in noted.items():
            words = f"{self.tokens.get(key, '')} {value}".split()
            self.tokens[key] = " ".join(dict.fromkeys(words))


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
