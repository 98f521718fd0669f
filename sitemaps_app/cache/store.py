"""Get a site's files from the cache, building each once, or serve the last good copy."""

from __future__ import annotations

import hashlib
import logging
import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Generic
from weakref import WeakKeyDictionary

from django.conf import settings

from .._version import VERSION
from ..building.login import is_login_required
from ..conf import SiteRoot, origin_languages
from ..formats.values import one_line
from ..robots import Rules, rules_for
from ..rows.orm import read_listener, setting_to
from ..signals import sitemap_built
from ..sources.registry import Registration
from . import records, version_keys
from .backend import Cache
from .backlog import backlog
from .budget import Budget
from .dependencies import Dependencies, are_valid
from .locks import Locks
from .query_caches import without_query_caches
from .records import CachedFile, ContentChange, Failure, T, current_release
from .testcases import catch_up_with_test
from .transactions import savepoints, snapshot_time
from .version_keys import PREFIX

logger = logging.getLogger("sitemaps_app")


DAY = 86_400
BACKOFF_SECONDS = 30
PLANNING_SECONDS = 20  # Many servers end a request after 30.
RETRY_SECONDS = 60  # How long a file is kept that is known to lack something.
# With no timeout set, a file is kept for so many times what its build took, but not too briefly.
COST_FACTOR, SHORTEST_SECONDS = 1_000, 10
WARM_UP_SECONDS = 0.2  # What a process's first build of a file spends on imports and parsing.

_warmed_up: WeakKeyDictionary[Registration, set[type]] = WeakKeyDictionary()


class Unavailable(Exception):  # noqa: N818
    """There is no copy to serve, and none can be built now."""


class Busy(Unavailable):
    """Another process is building the first copy."""

    def __init__(self, label: str, file_key: str) -> None:
        super().__init__(f"{label} is being built.")
        self.file_key = file_key  # For the caller to wait for its lock.


class Unfinished(Unavailable):
    """The request ran out of time. Its work is cached, and the next request goes on from there."""


class NoRows(Exception):  # noqa: N818
    """The section that was asked for does not exist."""


class Miss(Exception):  # noqa: N818
    """A `ReadOnlyStore` was asked for a file that has to be built."""


class File(ABC, Generic[T]):
    """The base class of everything that `Store` builds and caches."""

    content_type: type[T]
    registration: Registration | None

    @property
    @abstractmethod
    def key(self) -> tuple[object, ...]:
        """Return what tells this file from the site's other files."""

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    @abstractmethod
    def timeout(self) -> float: ...

    @property
    def lifetime(self) -> float:
        """Return for how many seconds a copy may still be served when a rebuild fails."""
        return DAY if self.timeout < DAY else self.timeout + DAY

    @property
    def storage_seconds(self) -> float:
        """Return for how many seconds its digest is kept, to compare the next build with."""
        return self.lifetime

    def xml_url(self, root: SiteRoot) -> str | None:
        """Return the file's URL if it is an XML sitemap or index."""
        return None

    def should_cache(self, store: Store) -> bool:
        return True

    def on_change(self, store: Store) -> None:
        """Act on a build that gave other bytes than the one before, once it is stored."""

    @abstractmethod
    def build(self, store: Store, dependencies: Dependencies) -> T: ...


class Store:
    """Load and build the files of one site root, within an anonymous request."""

    expires_early_if_quick = True

    def __init__(self, root: SiteRoot, cache: Cache, rules: Rules | None = None) -> None:
        self.root, self.cache, self.locks = root, cache, Locks(cache)
        # When a visitor's request should stop planning and answer; a command takes its time.
        self.deadline: float | None = time.monotonic() + PLANNING_SECONDS
        self.budget = Budget()
        # The sources of files that are kept only briefly, as a write may have been missed.
        self.unconfirmed: set[Registration | None] = set()
        roots = [root]
        if root.visitor_host:  # Commands build under the origin's own host.
            roots.append(replace(root, visitor_host=None))
        # All that a file's bytes depend on, besides its root and its source.
        robots = (rules or rules_for(root.origin)).text()
        site_settings = (
            VERSION,
            records.FORMAT,
            settings.ROOT_URLCONF,
            robots,
            is_login_required(),
            origin_languages(),
            catch_up_with_test(),
        )
        self._sites = [repr((site_settings, each)) for each in roots]
        self._keys: dict[str, list[str]] = {}
        self._failed: set[str] = set()  # The keys under which a failure was found, of any age.
        if backlog:
            cache.get(version_keys.PREFIX)
            if cache.is_up:
                backlog.retry()

    def get(self, file: File[T]) -> CachedFile[T]:
        """Return a fresh copy, or else the last good one. Raises Unavailable or NoRows.

        It never waits: if another is building the first copy, it raises Busy.
        """
        cached = self.load(file)
        if cached and cached.is_fresh:
            return cached
        if failure := self.failure(file):
            return _last_good_copy(file, cached, failure)
        if not file.should_cache(self):
            return self._rebuild(file, cached, should_cache=False)
        with self.lock(file) as is_ours:
            cached = self.load(file)  # Another may have just finished.
            if is_ours and not (cached and cached.is_fresh):
                return self._rebuild(file, cached, should_cache=True)
        if cached:
            return cached
        raise Busy(file.label, self.key(file.key))

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def load(self, file: File[T], *, with_body: bool = True) -> CachedFile[T] | None:
        """Return the stored copy, fresh or stale, without building it."""
        cached = self.stored(file, with_body=with_body)
        if cached is None or time.time() >= cached.built + file.lifetime:
            return None
        return self.judge(file, cached)

    def judge(self, file: File[T], cached: CachedFile[T]) -> CachedFile[T]:
        """Return the copy, with whether it is fresh."""
        # A deploy may have shortened the timeout.
        expires = min(cached.expires, cached.built + file.timeout)
        is_redeployed = current_release(file.registration).supersedes(cached.release)
        is_changed = is_redeployed or not self.versions_valid(cached.versions)
        is_fresh = time.time() < expires and not is_changed
        return replace(cached, expires=expires, is_fresh=is_fresh, is_changed=is_changed)

    def stored(self, file: File[T], *, with_body: bool = True) -> CachedFile[T] | None:
        """Return the stored copy unjudged, even one that is too old to be served."""
        keys = self._keys_of(file.key)
        return records.load_file(self.cache, keys, file.content_type, with_body=with_body)

    def failure(self, file: File[Any], *, within: float = BACKOFF_SECONDS) -> Failure | None:
        """Return the latest failure of the file or its source, unless invalidated since."""
        found = records.load_failures(self.cache, self._failure_keys(file))
        self._failed.update(found)
        recent = [
            failure
            for failure in found.values()
            if time.time() < failure.at + within and self.versions_valid(failure.versions)
        ]
        return max(recent, key=lambda failure: failure.at, default=None)

    def versions_valid(self, dependencies: dict[str, str]) -> bool:
        return are_valid(self.cache, dependencies)

    def key(self, what: object) -> str:
        return self._keys_of(what)[0]

    def _keys_of(self, what: object) -> list[str]:
        """Return the key to write under, and then any other to read from."""
        name = repr(what)
        if name not in self._keys:
            self._keys[name] = [_hashed_key(f"{site} {name}") for site in self._sites]
        return self._keys[name]

    def lock(self, file: File[Any]) -> AbstractContextManager[bool]:
        return self.locks.take(self.key(file.key))

    def build(self, file: File[T], dependencies: Dependencies) -> T:
        source = file.registration and file.registration.root.source_class
        is_watched = source and source.watch and dependencies.should_cache and self.cache.usable
        with (
            savepoints(),
            without_query_caches(),
            setting_to(read_listener, dependencies.note_read if is_watched else None),
        ):
            return file.build(self, dependencies)

    def _rebuild(
        self, file: File[T], previous: CachedFile[T] | None, *, should_cache: bool
    ) -> CachedFile[T]:
        started, now = time.monotonic(), time.time()
        dependencies = Dependencies(
            self.cache, file.registration, should_cache, previous, now, now + file.timeout
        )
        dependencies.expires_early_if_quick = self.expires_early_if_quick
        snapshot = snapshot_time(self.cache.opened) if should_cache and self.cache.usable else None
        try:
            content = self.build(file, dependencies)
        except NoRows:
            if previous:
                self.cache.delete_many([self.key(file.key)])
            raise
        except Unavailable as error:  # The file that caused it has logged it, and backs off.
            if not isinstance(error, Busy):
                self._report(file, None, time.monotonic() - started, error)
            if previous:
                return previous
            raise
        except Exception as error:
            logger.exception("%s could not be built: %s", file.label, one_line(error))
            self._back_off(file, dependencies, error)
            self._report(file, None, time.monotonic() - started, error)
            if previous:
                return previous
            raise Unavailable(f"{file.label} failed: {one_line(error)}") from error

        seconds = time.monotonic() - started
        _expire_early_if_quick(file, dependencies, seconds)
        self._expire_early_if_unsure(file, dependencies, snapshot)
        cached = self._keep(file, content, dependencies, seconds)
        self._report(file, content, seconds, None)
        return cached

    def _keep(
        self, file: File[T], content: T, dependencies: Dependencies, seconds: float
    ) -> CachedFile[T]:
        """Date a new file against the copy that it replaces, and store it if it is to be kept."""
        key, now = self.key(file.key), time.time()
        replaced = self.stored(file, with_body=False)
        modified, change = int(now), None
        if replaced and replaced.content.digest == content.digest:
            modified, change = replaced.modified, replaced.change
        elif replaced:
            # HTTP dates count seconds, and a change must never look like none.
            modified, change = (
                max(modified, replaced.modified + 1),
                ContentChange(now, replaced.built),
            )
        cached = CachedFile(
            content,
            dependencies.built,
            dependencies.expires,
            modified,
            seconds,
            dependencies.versions,
            current_release(file.registration),
            change,
            is_first=replaced is None,
        )
        if dependencies.should_cache:
            records.save_file(self.cache, key, cached, file.lifetime, file.storage_seconds)
            records.clear_failures(self.cache, self._failed.intersection(self._failure_keys(file)))
            if replaced and replaced.content.digest != content.digest:
                file.on_change(self)
        elif replaced:
            self.cache.delete_many([key])
        return cached

    def _report(self, file: File[Any], built: Any, seconds: float, error: Exception | None) -> None:
        """Log the build of an XML file, and send `sitemap_built`."""
        url = file.xml_url(self.root)
        if url is None:
            return
        entries, size = (built.entries, built.size) if built else (0, 0)
        if built:
            logger.info("Built %s: %d entries in %.2f s.", url, entries, seconds)
        source = file.registration and file.registration.root
        # This may be within another file's build, which must not depend on a receiver's queries.
        with setting_to(read_listener, None):
            sitemap_built.send_robust(
                source and (source.sender or source.source_class),
                name=source and source.name,
                url=url,
                entries=entries,
                size=size,
                seconds=seconds,
                error=error,
            )

    def _expire_early_if_unsure(
        self, file: File[Any], dependencies: Dependencies, snapshot: float | None
    ) -> None:
        """Shorten the life of a new file that may have missed a write."""
        if dependencies.unsure_until:
            dependencies.expire_by(dependencies.unsure_until)
        # Both cases are of a transaction that began before the version keys were in place.
        watched_since = dependencies.watched_since
        if snapshot and snapshot <= watched_since:
            dependencies.expire_by(0)  # Its rows may be older than those keys.
        elif not snapshot and self.cache.writes_at_commit and self.cache.opened <= watched_since:
            dependencies.expire_by(time.time() + SHORTEST_SECONDS)  # No writer sees the keys yet.
        else:
            return
        self.unconfirmed.add(file.registration and file.registration.root)

    def _failure_keys(self, file: File[Any]) -> list[str]:
        names = [file.key, file.registration.name] if file.registration else [file.key]
        return list(map(self.key, names))

    def _back_off(self, file: File[Any], dependencies: Dependencies, error: Exception) -> None:
        source = file.registration
        # Anyone can ask for any section, so only a file that is kept gets a key of its own.
        if dependencies.is_opening_source or dependencies.should_cache:
            keys = [version_keys.whole_source(source.root.name)] if source else []
            reset = {key: dependencies.version(key) for key in keys}
            key = self.key(source.name if source and dependencies.is_opening_source else file.key)
            records.save_failure(self.cache, key, Failure(one_line(error), time.time(), reset), DAY)


class ReadOnlyStore(Store):
    """A store for the visitor's own request, which raises Miss where it would have to build."""

    def __init__(self, root: SiteRoot, cache: Cache, rules: Rules, *, accepts_stale: bool) -> None:
        super().__init__(root, cache, rules)
        self._accepts_stale = accepts_stale

    def get(self, file: File[T]) -> CachedFile[T]:
        cached = self.load(file)
        if cached and (cached.is_fresh or self._accepts_stale):
            return cached
        if self.locks.is_taken(self.key(file.key)):
            if cached:
                return cached
            raise Busy(file.label, self.key(file.key))
        if failure := self.failure(file):
            return _last_good_copy(file, cached, failure)
        raise Miss


def _last_good_copy(file: File[T], cached: CachedFile[T] | None, failure: Failure) -> CachedFile[T]:
    """Return the copy of a file whose build has lately failed, or raise Unavailable."""
    if cached:
        return cached
    raise Unavailable(f"{file.label} failed: {failure.reason}")


def _expire_early_if_quick(file: File[Any], dependencies: Dependencies, seconds: float) -> None:
    """Keep a file that is cheap to rebuild only briefly, unless its source sets a timeout."""
    registration = file.registration
    if dependencies.expires_early_if_quick and registration and not registration.has_timeout:
        cost = seconds - _warm_up_seconds(file, registration)
        dependencies.expire_by(time.time() + max(COST_FACTOR * cost, SHORTEST_SECONDS))


def _warm_up_seconds(file: File[Any], registration: Registration) -> float:
    """Return how much of a build's time to put down to its being the process's first."""
    kinds = _warmed_up.setdefault(registration.root, set())
    if type(file) in kinds:
        return 0
    kinds.add(type(file))
    return WARM_UP_SECONDS


def _hashed_key(facts: str) -> str:
    return f"{PREFIX}:file:{hashlib.sha256(facts.encode(errors='replace')).hexdigest()[:32]}"
