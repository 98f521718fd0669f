"""The files of one origin. Views, commands and tasks all get theirs here."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterable

from django.conf import settings
from django.db.models import UUIDField

from .._version import VERSION
from ..building.addresses import Address
from ..building.builder import Builder, BuiltFile, write_index
from ..building.feeds import make_feed
from ..conf.origins import origin_languages
from ..conf.robots import Rules, rules_for
from ..conf.roots import SiteRoot
from ..conf.settings import setting
from ..protocol import limits
from ..protocol.entries.text import several
from ..protocol.entries.urls import clean_url
from ..protocol.writers.formats import XML, Format
from ..rows.blocks import Span, block_around
from ..rows.querysets import key_field
from ..sources import registry
from ..sources.registry import Registration
from . import tokens
from .cache import Cache
from .origin_quota import is_within_quota
from .plans import Part, Plan, is_cut_by_pk, make_plan
from .store import Busy, CachedFile, Dependencies, Slot, Store, Unavailable

logger = logging.getLogger("sitemaps_app")

INCOMPLETE_INDEX_SECONDS = 60


class Files:
    """Each method gives a fresh copy, or the last good one, or raises Unavailable."""

    def __init__(
        self, root: SiteRoot, store: Store, rules: Rules, *, also: SiteRoot | None = None
    ) -> None:
        """What is stored for the root `also` is read too."""
        self.origin, self.index_url = root.origin, root.index_url
        self.sources = registry.sources_on(root.origin)
        self.store = store
        self._root, self._also = root, also
        # All that a file's bytes depend on, besides its root and its source.
        self._site = (VERSION, settings.ROOT_URLCONF, rules.text(), origin_languages())

    @classmethod
    def open(cls, root: SiteRoot, cache: Cache, *, also: SiteRoot | None = None) -> Files:
        """To build into the site's cache. Call it within `as_origin()`."""
        cache.may_write = cache.may_write and is_within_quota(root, cache)
        return cls(root, Store(cache), rules_for(root.origin), also=also)

    def url(self, source: Registration, span: Span | None = None, suffix: str = ".xml") -> str:
        return Address(source, span).url(self.index_url, suffix)

    def index(self) -> CachedFile:
        sources = self.sources
        extra = [clean_url(url, self.origin.url) for url in several(setting("SITEMAPS_EXTRA"))]

        def make(attempt: Dependencies) -> BuiltFile:
            files: list[tuple[str, str | None]] = []
            failure = None
            for source in sources:
                try:
                    copy = self.plan(source)
                except Busy:
                    raise  # An index without the source would say that its pages are gone.
                except Unavailable as error:
                    logger.error("The index leaves out the source %r. %s", source.name, error)
                    attempt.expires = min(attempt.expires, attempt.built + INCOMPLETE_INDEX_SECONDS)
                    attempt.watch(tokens.whole_source(source.name))
                    failure = error
                else:
                    attempt.rely_on(copy)
                    files += self._listed(source, Plan.of(copy).parts)
            if failure and not files:
                raise failure
            attempt.watch(f"{tokens.PREFIX}:token")  # So that an index of no sources is kept too.
            return write_index([*files, *((url, None) for url in dict.fromkeys(extra))])

        key, other_key = self._keys("index", [(each.name, each.limit) for each in sources], extra)
        timeout = min((source.timeout for source in sources), default=setting("SITEMAPS_TIMEOUT"))
        slot = Slot(key, "The sitemap index", timeout, other_key=other_key)
        return _found(self.store.fetch(slot, make))

    def whole(self, source: Registration, form: Format = XML) -> CachedFile:
        """All of a source's entries where they fit one file, and otherwise an XML index."""

        def make(attempt: Dependencies) -> BuiltFile:
            attempt.watch(tokens.whole_source(source.name), tokens.any_row(source.name))
            build = self._build(source, titles=form.has_titles)
            overflow = None
            if build.rows.key_from(build.rows.space.low, skip=source.block_size) is None:
                overflow = build.write(build.rows.space, form)
                if overflow.cut is None:
                    return overflow
            copy = self.plan(source)
            attempt.rely_on(copy)
            parts = Plan.of(copy).parts
            if overflow and overflow.cut is not None and len(parts) == 1:
                span, cut = parts[0].span, overflow.cut
                if span.low <= cut < span.high:
                    self._remember_cut(source, span, overflow)
                    parts = [Part(half, None) for half in span.split_after(cut)]
            return write_index(self._listed(source, parts))

        return _found(self.store.fetch(self.slot(source, "whole", form), make))

    def section(
        self, source: Registration, span: Span, form: Format = XML, *, listed: bool = False
    ) -> CachedFile | None:
        """None if the span has no rows. `listed` says that it comes from the plan."""
        is_kept = listed or span.is_base(source.block_size)

        def keep() -> bool:
            nonlocal is_kept
            is_kept = is_kept or (self.store.cache.usable and self._is_planned(source, span))
            return is_kept

        def make(attempt: Dependencies) -> BuiltFile | None:
            whole_source, any_row = tokens.whole_source(source.name), tokens.any_row(source.name)
            # items() may read every row at once, before the part is known to exist.
            early = {key: attempt.token(key) for key in (whole_source, any_row) if is_kept}
            build = self._build(source, titles=form.has_titles)
            if not build.rows.has(span):
                return None
            attempt.has_source = True
            for key in (whole_source, _token_for(build, span)) if is_kept else ():
                attempt.tokens[key] = early.get(key) or attempt.token(key)
            content = build.write(span, form)
            if content.cut is not None and is_kept:
                # Nothing is lost where a stray request for a block that no index lists is cut.
                plan = None if listed else self.stored_plan(source)
                if plan is None or plan.lists(span):
                    self._remember_cut(source, span, content)
            return content

        return self.store.fetch(self.slot(source, span, form), make, keep=keep)

    def feed(self, source: Registration, kind: str) -> CachedFile:
        def make(attempt: Dependencies) -> BuiltFile:
            attempt.watch(tokens.whole_source(source.name), tokens.any_row(source.name))
            url = self.url(source, suffix=f".{kind}")
            return make_feed(self._build(source, titles=True), kind, url)

        return _found(self.store.fetch(self.slot(source, kind), make))

    def parts(self, source: Registration) -> list[Part]:
        return Plan.of(self.plan(source)).parts

    def plan(self, source: Registration) -> CachedFile:
        def settle(span: Span) -> BuiltFile | None:
            try:
                copy = self.section(source, span, listed=True)
            except Unavailable:  # It stays listed, and answers for itself.
                return None
            return copy.content if copy else BuiltFile(b"")

        def known_cut(span: Span) -> int | None:
            cut: int | None = self.store.cache.get(self._cut_key(source, span))
            return cut

        def make(attempt: Dependencies) -> BuiltFile:
            name = source.name
            attempt.watch(tokens.whole_source(name), tokens.any_row(name), tokens.cuts(name))
            build = self._build(source)
            is_unbounded = build.source.entries and not build.source._most_entries()
            must_settle = is_unbounded or build.lister.is_sparse
            return make_plan(build, attempt, known_cut, settle if must_settle else None)

        return _found(self.store.fetch(self.slot(source, "plan"), make))

    def stored_plan(self, source: Registration) -> Plan | None:
        """The plan that the cache has, even a stale one."""
        copy = self.store.load(self.slot(source, "plan"))
        return Plan.of(copy) if copy else None

    def slot(self, source: Registration, file: Span | str, form: Format = XML) -> Slot:
        what = f"part {file.name(source.block_size)}" if isinstance(file, Span) else file
        key, other_key = self._keys(source.name, source.limit, what, form.name)
        return Slot(
            key=key,
            other_key=other_key,
            label=f"Sitemap source {source.name!r} ({what})",
            timeout=source.timeout,
            source=source.name,
            source_key=self._key(self._root, source.name),
        )

    def _build(self, source: Registration, *, titles: bool = False) -> Builder:
        return Builder(source, self.origin, self.store.renew_leases, titles=titles)

    def _listed(self, source: Registration, parts: Iterable[Part]) -> list[tuple[str, str | None]]:
        return [(self.url(source, part.span), part.lastmod) for part in parts]

    def _is_planned(self, source: Registration, span: Span) -> bool:
        if span.uuid and source.model and not isinstance(key_field(source.model), UUIDField):
            return False
        try:
            return (self.stored_plan(source) or Plan.of(self.plan(source))).lists(span)
        except Unavailable:
            return False

    def _remember_cut(self, source: Registration, span: Span, content: BuiltFile) -> None:
        # It never expires, or each expiry would cost a crawl the rows past the cut.
        if self.store.cache.add(self._cut_key(source, span), content.cut, None):
            self.store.drop([tokens.cuts(source.name)])
        logger.error(
            "%s overflowed after %d entries and %d bytes, of at most %d and %d. The index lists "
            "the rest as a further file from now on. To avoid this, set limit = %d.",
            self.slot(source, span).label,
            *(content.entries, content.size, source.limit, limits.MAX_BYTES),
            max(content.entries // 2, 1),
        )

    def _cut_key(self, source: Registration, span: Span) -> str:
        return f"{self.slot(source, span).key}:cut"

    def _keys(self, *parts: object) -> tuple[str, str | None]:
        return self._key(self._root, *parts), self._key(self._also, *parts) if self._also else None

    def _key(self, root: SiteRoot, *parts: object) -> str:
        digest = hashlib.sha256(
            repr((self._site, root, parts)).encode(errors="replace")
        ).hexdigest()
        return f"{tokens.PREFIX}:file:{digest[:32]}"


def _token_for(build: Builder, span: Span) -> str:
    """The token that a change to any row that bears on the section deletes."""
    source = build.registration
    block = block_around(span, source.block_size)
    if block is None or not is_cut_by_pk(build) or build.source.translation_key is not None:
        return tokens.any_row(source.name)
    return tokens.block(source.name, block)


def _found(copy: CachedFile | None) -> CachedFile:
    assert copy is not None  # Only a section can be missing.
    return copy
