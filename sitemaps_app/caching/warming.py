"""Put files into a cache before anyone asks for them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Literal

from ..building.addresses import Address
from ..building.builder import BuiltFile
from ..conf.origins import Origin
from ..conf.robots import rules_for
from ..conf.roots import SiteRoot
from ..protocol.entries.text import one_line
from ..rows.blocks import Span
from ..sources.registry import Registration
from . import tokens
from .cache import Cache
from .files import Files
from .store import CachedFile, Dependencies, Failure, Make, Slot, Store, Unavailable

Outcome = Literal["built", "fresh", "failed"]


class CacheUnusable(Exception):  # noqa: N818
    def __init__(self, origin: Origin) -> None:
        super().__init__(
            f"The cache takes no files for {origin.url}. Either it is failing, and the log says "
            "why, or it has no room for a further origin: list this one in SITEMAPS_BASE_URL."
        )


class RunStore(Store):
    """The store as one run sees it. A run tries each file itself, and only once."""

    def __init__(self, cache: Cache, forced: Collection[str]) -> None:
        super().__init__(cache)
        # The index belongs to no source, and follows any that is forced.
        self.forced: set[str | None] = {*forced, None} if forced else set()
        self.built: set[Slot] = set()
        self.failures: dict[Slot, str] = {}

    def fetch(
        self, slot: Slot, make: Make, *, keep: Callable[[], bool] = lambda: True
    ) -> CachedFile | None:
        def make_and_note(attempt: Dependencies) -> BuiltFile | None:
            try:
                content = make(attempt)
            except Unavailable:
                raise  # The file that caused it has been noted.
            except Exception as error:
                self.failures[slot] = f"{slot.label} failed: {one_line(error)}"
                raise
            self.built.add(slot)
            return content

        return super().fetch(slot, make_and_note, keep=keep)

    def load(self, slot: Slot, *, body: bool = True) -> CachedFile | None:
        copy = super().load(slot, body=body)
        if copy and slot in self.built:  # A run may last longer than the file's timeout.
            return replace(copy, is_fresh=self.stand(copy.tokens))
        if copy and slot.source in self.forced:  # For the views it stays fresh meanwhile.
            return replace(copy, is_fresh=False, expires=0)
        return copy

    def failure(self, slot: Slot, **options: float) -> Failure | None:
        # An earlier failure may have been mended since.
        return super().failure(slot, **options) if slot in self.failures else None

    @contextmanager
    def _lease(self, slot: Slot, *, needed: bool) -> Iterator[bool]:
        # Another's lease may be a dead worker's, and building twice does no harm.
        with super()._lease(slot, needed=needed):
            yield True


class Run:
    """Builds files within `as_origin()`. A file that fails is noted, and stops no other."""

    def __init__(
        self,
        root: SiteRoot,
        *,
        forced: Collection[Registration] = (),
        cache: Cache | None = None,
        on_file: Callable[[str, Outcome], object] = lambda url, outcome: None,
    ) -> None:
        self.files = (
            Files(root, Store(cache), rules_for(root.origin))
            if cache
            else Files.open(root, Cache())
        )
        self.store = RunStore(self.files.store.cache, [source.name for source in forced])
        self.files.store = self.store
        self.outcomes: dict[Address, Outcome] = {}
        self._on_file = on_file
        self._check_cache()

    def sections(self, source: Registration) -> list[Address]:
        """Those that the index lists."""
        try:
            return [Address(source, part.span) for part in self.files.parts(source)]
        except Unavailable:
            return []

    def addresses(self, source: Registration) -> list[Address]:
        return [*self.sections(source), Address(source, None)]

    def stored(self, address: Address) -> CachedFile | None:
        return self.store.load(self._slot(address))

    def failures(self, source: Registration) -> list[str]:
        return [text for slot, text in self.store.failures.items() if slot.source == source.name]

    def build_source(self, source: Registration, around: Span | None = None) -> None:
        """Its sections, or those that overlap a span, and then its own address."""

        def is_due(address: Address) -> bool:
            span = address.span
            is_near = not (around and span) or (span.low <= around.high and around.low <= span.high)
            return is_near and address not in self.outcomes

        # Building a section may change the plan.
        while due := list(filter(is_due, self.sections(source))):
            for address in due:
                self.build(address)
        self.build(Address(source, None))

    def build(self, address: Address) -> bool:
        """Returns whether the plan no longer holds: the section overflowed, or has no rows left."""
        source, span = address
        try:
            copy = (
                self.files.section(source, span, listed=True) if span else self.files.whole(source)
            )
        except Unavailable:
            self._note(address, "failed")
            return False
        if copy and not copy.is_fresh:
            self._note(address, "failed")
            return False
        self._note(address, "built" if self._slot(address) in self.store.built else "fresh")
        if copy is None:
            self.store.drop([tokens.cuts(source.name)])
        return copy is None or copy.content.cut is not None

    def build_index(self) -> CachedFile | None:
        """None if it failed."""
        if any(self.files.slot(each, "plan") in self.store.built for each in self.files.sources):
            self.store.forced.add(None)  # A fresh index may yet lack a source that had failed.
        copy = None
        with suppress(Unavailable):
            copy = self.files.index()
        self._check_cache()
        if copy is None or not copy.is_fresh:
            self._on_file(self.files.index_url, "failed")
            return None
        is_built = any(slot.source is None for slot in self.store.built)
        self._on_file(self.files.index_url, "built" if is_built else "fresh")
        return copy

    def _note(self, address: Address, outcome: Outcome) -> None:
        self._check_cache()
        self.outcomes[address] = outcome
        self._on_file(self.files.url(*address), outcome)

    def _slot(self, address: Address) -> Slot:
        return self.files.slot(address.source, address.span or "whole")

    def _check_cache(self) -> None:
        if not self.store.cache.usable:
            raise CacheUnusable(self.files.origin)
