"""Get files for a visitor. The visitor's own request only reads the cache."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest
from django.urls import NoReverseMatch
from django.utils.functional import SimpleLazyObject

from ..caching.cache import Cache
from ..caching.origin_quota import site_cache
from ..caching.records import CachedFile, Storable
from ..caching.store import File, Miss, Reader, Store
from ..conf.origins import Origin, origin_of, site_locale
from ..conf.robots import known_rules
from ..conf.roots import SiteRoot, root_at, root_of
from ..hosts.as_origin import Refused, through_middleware, working_for

logger = logging.getLogger("sitemaps_app")

T = TypeVar("T")
C = TypeVar("C", bound=Storable)


class Visit:
    def __init__(self, request: HttpRequest, origin: Origin | None = None) -> None:
        self.request = request
        self.origin = origin or origin_of(request)
        try:
            self.root = root_of(request, self.origin)
        except NoReverseMatch:  # The admin may have a host, and a URLconf, of its own.
            self.root = root_at(self.origin)
        self.is_private = False  # Whether what was built may hold what only this visitor sees.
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
        try:
            return through_middleware(self.root, work, for_visitor=True)
        except Refused as refusal:
            logger.warning("%s", refusal)
        # No one can tell what the middleware made of this request, so the result is not the
        # origin's. A site behind a proxy that rewrites the host still keeps it, under that host.
        own = self._own_root()
        self.is_private = not own.visitor_host or _has_credentials(self.request)
        with working_for(None if self.is_private else own), site_locale(self.origin):
            return work(own)

    def _own_root(self) -> SiteRoot:
        try:
            return replace(self.root, visitor_host=self.request.get_host().lower())
        except DisallowedHost:
            return replace(self.root, visitor_host="")


def _has_credentials(request: HttpRequest) -> bool:
    # A lazy user comes from the session, and to wake it would add `Vary: Cookie`.
    user = getattr(request, "user", None)
    return bool(
        request.COOKIES
        or {"HTTP_AUTHORIZATION", "REMOTE_USER"} & request.META.keys()
        or (type(user) is not SimpleLazyObject and getattr(user, "is_authenticated", False))
    )
