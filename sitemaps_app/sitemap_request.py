"""Get files for a visitor: from the cache, or else by having them built.

Only what an anonymous request builds is stored. The visitor's own thread has a cache that refuses
writes, so nothing that middleware has done for this visitor can reach anyone else.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Semaphore
from typing import Any, TypeVar

from django.core.exceptions import DisallowedHost
from django.db import connections
from django.http import Http404, HttpRequest
from django.urls import NoReverseMatch

from . import private_api
from .anonymous import Refused, for_visitor, working_for
from .building.files import Address, parse_address
from .cache.backend import Cache
from .cache.groups import find_listed_group
from .cache.locks import Locks
from .cache.quota import site_cache
from .cache.records import CachedFile, Storable
from .cache.store import Busy, File, Miss, ReadOnlyStore, Store, Unavailable
from .conf import Origin, SiteRoot, is_allowed_host, origin_of, root_at, root_of, site_locale
from .isolation import TimedOut
from .robots import known_rules

logger = logging.getLogger("sitemaps_app")

T = TypeVar("T")
C = TypeVar("C", bound=Storable)
Work = Callable[[SiteRoot, Cache], T]

# How long a visitor waits for others' builds, and how long if pages may be waiting for it in turn.
WAIT_SECONDS, SHORT_WAIT_SECONDS = 10, 2
# Each anonymous request takes a database connection, so a process runs only so many at once.
MOST_AT_ONCE = 4

_places = Semaphore(MOST_AT_ONCE)


class TooManyBuilds(Unavailable):
    """This process is already running all the anonymous requests that it may."""


class Stalled(Unavailable):
    """The build made no progress, and was given up."""


class SitemapRequest:
    """A visitor's request. It reads the cache itself, and builds in an anonymous request."""

    def __init__(self, request: HttpRequest, origin: Origin | None = None) -> None:
        self.request = request
        self.origin = origin or origin_of(request)
        self.root = _root_of(request, self.origin)
        self.is_private = False  # Whether what was built may hold what only this visitor sees.
        self.refusal: str | None = None  # Why the anonymous request did not reach its view.
        self.may_wait = True  # For others' builds.
        self._waited = 0.0
        self._read_only_cache = Cache(may_write=False)

    def find(self, name: str) -> Address:
        """Return the address in a file's name, or raise Http404."""
        address = parse_address(name) or self.read(lambda store: find_listed_group(store, name))
        if address is None or not address.registration.is_on(self.origin):
            raise Http404("This site has no such sitemap.")
        return address

    def require_listed(self, address: Address) -> None:
        """Raise Http404 if an empty section's group has gone, as `find()` goes by stale lists."""
        self.find(address.registration.name)

    def get(self, file: File[C]) -> CachedFile[C]:
        return self.read(lambda store: store.get(file))

    def read(self, ask: Callable[[Store], T]) -> T:
        """Call `ask` with a read-only store, and again with one that builds if a file is missing.

        Raises Unavailable.
        """

        def read_or_build() -> T:
            with suppress(Miss):
                return self._read_cache(ask, accepts_stale=False)
            return self.run(_with_store(ask))

        try:
            return self._retry_while_locked(read_or_build)
        except (TooManyBuilds, Stalled):
            with suppress(Miss):
                return self._read_cache(ask, accepts_stale=True)
            raise

    def build(self, ask: Callable[[Store], T]) -> T:
        """Call `ask` with a store that builds. Raises Unavailable."""
        return self._retry_while_locked(lambda: self.run(_with_store(ask)))

    def run(self, work: Work[T]) -> T:
        """Run the work in an anonymous request, or else privately. Raises Unavailable."""
        if self.refusal:
            return self.run_privately(work)
        writable_cache = Cache()
        writable_cache.is_up = self._read_only_cache.is_up  # One failed call is enough.
        try:
            with self._place():
                return for_visitor(self.root, lambda root: work(root, writable_cache))
        except Refused as refusal:
            logger.warning("%s", refusal.warning)
            self.refusal = str(refusal)
        except TimedOut as error:
            text = f"A build for {self.request.path} was given up. {error}"
            logger.error("%s Look for a source's query or method that hangs.", text)
            raise Stalled(text) from None
        return self.run_privately(work)

    def run_privately(self, work: Work[T]) -> T:
        """Run the work in the visitor's own request, from which nothing is stored."""
        self.is_private = True
        with working_for(None), site_locale(self.origin):
            return work(self.root, self._read_only_cache)

    def _read_cache(self, ask: Callable[[Store], T], *, accepts_stale: bool) -> T:
        rules = known_rules(self.root)
        if rules is None:
            raise Miss
        return ask(
            ReadOnlyStore(self.root, self._read_only_cache, rules, accepts_stale=accepts_stale)
        )

    @contextmanager
    def _place(self) -> Iterator[None]:
        """Hold one of the process's places for an anonymous request."""
        with self._waiting() as seconds:
            if not _places.acquire(timeout=seconds):
                raise TooManyBuilds("The server is busy with other sitemaps. Try again.")
        try:
            yield
        finally:
            _places.release()

    def _retry_while_locked(self, attempt: Callable[[], T]) -> T:
        """Wait for another's build here, where that holds no place, thread or new connection."""
        while True:
            try:
                return attempt()
            except Busy as busy:
                if not self._wait_for_lock(busy.file_key):
                    raise

    def _wait_for_lock(self, file_key: str) -> bool:
        """Return True once the file's lock is free, or False if the visitor's time is up."""
        while True:
            with self._waiting() as seconds:
                if not seconds:
                    return False
                time.sleep(min(0.02 + self._waited / 2, 0.25))
                if not Locks(self._read_only_cache).is_taken(file_key):
                    return True

    @contextmanager
    def _waiting(self) -> Iterator[float]:
        """Yield for how many more seconds this visitor may wait, and count the block's time."""
        limit = SHORT_WAIT_SECONDS if _may_hold_up_pages() else WAIT_SECONDS
        started = time.monotonic()
        try:
            yield max(limit - self._waited, 0) if self.may_wait else 0
        finally:
            self._waited += time.monotonic() - started


def _with_store(ask: Callable[[Store], T]) -> Work[T]:
    return lambda root, cache: ask(Store(root, site_cache(root, cache)))


def _root_of(request: HttpRequest, origin: Origin) -> SiteRoot:
    try:
        root = root_of(request, origin)
    except NoReverseMatch:  # The admin may have a host, and a URLconf, of its own.
        root = root_at(origin)
    if not is_allowed_host(origin.host):  # A proxy rewrites the host.
        with suppress(DisallowedHost):
            return replace(root, visitor_host=request.get_host().lower())
    return root


def _may_hold_up_pages() -> bool:
    """Check whether this thread has a transaction open, or a connection from a pool."""
    connection: Any
    for connection in connections.all(initialized_only=True):
        if connection.connection is None or private_api.is_in_test_case(connection):
            continue
        if not connection.get_autocommit() or getattr(connection, "pool", None):
            return True
    return False
