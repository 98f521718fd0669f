"""Record what a build reads, which decides for how long its file is valid."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from ..rows.orm import ignored_model, own_rows_of
from ..rows.ranges import KeyRange
from ..sources.registry import Registration
from . import invalidation, read_records, version_keys
from .backend import Cache
from .declared import is_declared
from .read_records import CREATED
from .reads import TableReads, parse_read
from .records import CachedFile
from .tables import table_of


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
        # With no expiry, which would look like a change and cost a rebuild.
        return self.cache.get_or_add(key, version_keys.new_value(), None)

    def range_version(self, key_range: KeyRange) -> str:
        """Return the version of a range of keys, and tell commits to delete ranges of its size."""
        assert self.registration
        assert self.registration.model
        reads = TableReads(range_sizes=frozenset({key_range.size}))
        self._record(table_of(self.registration.model), reads)
        return self.version(version_keys.key_range(self.registration.root.name, key_range))

    def narrow_to(self, key_range: KeyRange) -> None:
        """Depend on the rows in this range of keys, in place of any row of the source."""
        assert self.registration
        name = self.registration.root.name
        del self.versions[version_keys.any_row(name)]
        version = self.range_version(key_range)
        self.versions[version_keys.key_range(name, key_range)] = version

    def expire_by(self, moment: float) -> None:
        self.expires = min(self.expires, moment)

    def rely_on(self, other: CachedFile[Any]) -> None:
        """Go stale whenever another cached file does."""
        self._merge(other.versions)
        self.built = min(self.built, other.built)
        self.expire_by(other.expires if other.is_fresh else 0)

    def share_reads(self, other: CachedFile[Any] | Dependencies) -> None:
        """Depend on the columns that another file of the source has read."""
        assert self.registration
        prefix = version_keys.reads(self.registration.root.name)
        self._merge({key: value for key, value in other.versions.items() if key.startswith(prefix)})

    def take_over_reads(self, other: Dependencies) -> None:
        """Depend on what a build that is still running has read, and share its doubts."""
        self.share_reads(other)
        self.unsure_until = max(self.unsure_until, other.unsure_until)
        self._tables_watched = max(self._tables_watched, other._tables_watched)

    def note_read(self, sql: str) -> None:
        """Record in the cache what a statement reads, before it runs."""
        assert self.registration
        own, ignored = own_rows_of.get(), ignored_model.get()
        by_table = parse_read(sql, table_of(own) if own else None)
        if by_table:
            own_rows_of.set(None)  # The queries that follow fetch related rows.
        for table, reads in by_table.items():
            if ignored is None or table != table_of(ignored):
                self._record(table, reads.without(self.registration.kind.ignored_columns))

    def _record(self, table: str, reads: TableReads) -> None:
        assert self.registration
        key = version_keys.reads(self.registration.root.name, table)
        facts = [CREATED, *read_records.facts_of(reads)]
        if read_records.words_in(self.versions.get(key)).keys() >= set(facts):
            return
        words = self._add_to_record(key, facts)
        if key not in self.versions:
            invalidation.forget_unread_tables()
        self._merge({key: " ".join(words[fact] for fact in facts)})
        if not is_declared(table):
            self._allow_for_missed_writes(first_read=version_keys.made_at(words[CREATED]))

    def _allow_for_missed_writes(self, first_read: float) -> None:
        """Note that other processes take a table for unread until soon after its first read."""
        end = first_read + version_keys.UNREAD_SECONDS
        self._tables_watched = max(self._tables_watched, end)
        if self.built < end:
            self.unsure_until = max(self.unsure_until, end)

    def _add_to_record(self, key: str, facts: list[str]) -> dict[str, str]:
        """Add the facts that a record lacks, and return all its words by their facts."""
        stamp = version_keys.new_value()
        # With no expiry: without a record, every write to a listed table counts as a change.
        words = read_records.words_in(self.cache.get_or_add(key, f"{CREATED}={stamp}", None))
        missing = {fact: f"{fact}={stamp}" for fact in facts if fact not in words}
        if missing:
            # If another build's addition is overwritten, its file lacks a word and so is stale.
            words |= missing
            self.cache.set(key, " ".join(words.values()), None)
        return words

    def _merge(self, noted: dict[str, str]) -> None:
        for key, value in noted.items():
            words = f"{self.versions.get(key, '')} {value}".split()
            self.versions[key] = " ".join(dict.fromkeys(words))


def are_valid(cache: Cache, noted: dict[str, str]) -> bool:
    """Check that the cache still has each word that a build noted, and lacks each empty key."""
    found = cache.get_many(noted)
    for key, value in noted.items():
        if not value and key in found:
            return False
        if not set(value.split()) <= set(str(found.get(key)).split()):
            return False
    return True
