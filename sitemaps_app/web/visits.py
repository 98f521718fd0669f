"""Get files for a visitor. The visitor's own request only reads the cache."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any, TypeVar

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest
from django.urls import NoReverseMatch

from ..caching.cache import Cache
from ..caching.origin_quota import site_cache
from ..caching.records import CachedFile, Storable
from ..caching.store import File, Miss, Reader, Store, Unavailable
from ..conf.origins import Origin, origin_of, site_locale
from ..conf.robots import known_rules
from ..conf.roots import SiteRoot, root_at, root_of
from ..hosts.as_origin import Refused, through_middleware, working_for
from ..hosts.isolation import STALLED_SECONDS, Caller, TimedOut
from ..hosts.strangers import current_request

logger = logging.getLogger("sitemaps_app")

T = TypeVar("T")
C = TypeVar("C", bound=Storable)


class Visit:
    def __init__(
        self, request: HttpRequest, origin: Origin | None = None, caller: Caller = "visitor"
    ) -> None:
        self.request, self._caller = request, caller
        self.origin = origin or origin_of(request)
        try:
            self.root = root_of(request, self.origin)
        except NoReverseMatch:  # The admin may have a host, and a URLconf, of its own.
            self.root = root_at(self.origin)
        self.is_private = False  # Whether what was built may hold what only this visitor sees.
        self.refusal: str | None = None  # Why the anonymous request did not reach its view.
        self._cache = Cache()

    def get(self, file: File[C]) -> CachedFile[C]:
        return self.read(lambda store: store.get(file))

    def read(self, ask: Callable[[Store], T]) -> T:
        """From the cache if all that is asked for is there, and otherwise by `build`."""
        own = self._own_root()
        if rules := known_rules(self.root) or known_rules(own):
            with suppress(Miss):
                return ask(Reader(self.root, self._cache, rules, also=own))
        return self.build(ask)

    def build(self, ask: Callable[[Store], T]) -> T:
        def with_store(root: SiteRoot) -> T:
            self._cache.may_write = not self.is_private
            also = self.root if root.visitor_host is not None else None
            return ask(Store(root, site_cache(root, self._cache), also=also))

        return self.as_origin(with_store)

    def as_origin(self, work: Callable[[SiteRoot], T]) -> T:
        def for_anyone(root: SiteRoot) -> T:
            with working_for(None, current_request.get()) if self.is_private else nullcontext():
                return work(root)

        # The build uses the visitor's database session, which may know who is logged in.
        has_login = _has_login(self.request)
        if not self.refusal:
            self.is_private = has_login and self._caller == "visitor"
            try:
                return through_middleware(self.root, for_anyone, self._caller)
            except Refused as refusal:
                logger.warning("%s", refusal)
                self.refusal = refusal.text
            except TimedOut:
                text = (
                    f"A build for {self.request.path} ran no query for {STALLED_SECONDS} seconds."
                )
                logger.error("%s Look for a method of a source that hangs.", text)
                raise Unavailable(text) from None
        # No one can tell what the middleware made of this request, so the result is not the
        # origin's. A site behind a proxy that rewrites the host still keeps it, under that host.
        own = self._own_root()
        self.is_private = has_login or bool(self.request.COOKIES) or not own.visitor_host
        with working_for(None if self.is_private else own), site_locale(self.origin):
            return work(own)

    def _own_root(self) -> SiteRoot:
        try:
            return replace(self.root, visitor_host=self.request.get_host().lower())
        except DisallowedHost:
            return replace(self.root, visitor_host="")


def _has_login(request: Any) -> bool:
    if {"HTTP_AUTHORIZATION", "REMOTE_USER"} & request.META.keys():
        return True
    session: Any = getattr(request, "session", None)
    was_accessed = getattr(session, "accessed", True)
    try:
        return bool(getattr(getattr(request, "user", None), "is_authenticated", False))
    except Exception:  # The database may be down, and the last good copy must still be served.
        return True
    finally:
        if not was_accessed:  # Or the response would get `Vary: Cookie`.
            session.accessed = False
