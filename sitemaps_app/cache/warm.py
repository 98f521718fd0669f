"""Put files into a cache before anyone asks for them."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

from ..building.files import Address, BuiltFile
from ..conf import SiteRoot
from ..formats.values import one_line
from ..rows.ranges import KeyRange
from ..sources.registry import Registration
from . import version_keys
from .backend import Cache
from .budget import Budget
from .dependencies import Dependencies
from .files import file_at
from .groups import SourceGroups, groups_of
from .index import Index
from .plans import SourcePlan, get_plan
from .quota import site_cache
from .records import CachedFile, Failure, T
from .sections import replan
from .store import File, NoRows, Store, Unavailable

Outcome = Literal["built", "fresh", "failed"]


class CacheUnusable(Exception):  # noqa: N818
    def __init__(self, root: SiteRoot) -> None:
        super().__init__(
            f"The cache takes no files for {root.origin.url}. Either it is failing, and the log "
            "says why, or it has no room for a further origin: list this one in SITEMAPS_BASE_URL."
        )


class RunStore(Store):
    """A store for commands and tasks, which builds each file itself, and at most once."""

    expires_early_if_quick = False

    def __init__(
        self, root: SiteRoot, cache: Cache, forced: Collection[Registration | None]
    ) -> None:
        super().__init__(root, cache)
        self.deadline = None
        # The index belongs to no source, and follows any that is forced.
        self.forced: set[Registration | None] = {*forced, None} if forced else set()
        self.built: set[File[Any]] = set()
        self.failures: dict[File[Any], str] = {}

    def build(self, file: File[T], dependencies: Dependencies) -> T:
        try:
            content = super().build(file, dependencies)
            if dependencies.unsure_until and self.cache.is_shared:
                # Such a file would expire at once, and a run is there to leave lasting ones.
                wait = max(dependencies.unsure_until - time.time(), 0)
                time.sleep(min(wait, version_keys.UNREAD_SECONDS))
                dependencies.restart(file.timeout)
                content = super().build(file, dependencies)
            dependencies.unsure_until = 0
        except (Unavailable, NoRows):
            raise  # The file that caused the first has been noted, and the second is no fault.
        except Exception as error:
            self.failures[file] = f"{file.label} failed: {one_line(error)}"
            raise
        self.built.add(file)
        return content

    def load(self, file: File[T], *, with_body: bool = True) -> CachedFile[T] | None:
        cached = super().load(file, with_body=with_body)
        if cached and file in self.built:  # A run may last longer than the file's timeout.
            return replace(cached, is_fresh=not cached.is_changed)
        source = file.registration.root if file.registration else None
        if cached and source in self.forced:  # For the views it stays fresh meanwhile.
            return replace(cached, is_fresh=False, expires=0)
        return cached

    def failure(self, file: File[Any], **options: float) -> Failure | None:
        # An earlier failure may have been mended since.
        failure = super().failure(file, **options)  # It is noted, for the build to clear it.
        return failure if file in self.failures else None

    @contextmanager
    def lock(self, file: File[Any]) -> Iterator[bool]:
        # The lock may be a dead worker's, and building twice does no harm.
        with super().lock(file):
            yield True


class Run:
    """Build many files within `as_origin()`. One that fails is noted, and stops no other."""

    def __init__(
        self,
        root: SiteRoot,
        *,
        forced: Collection[Registration | None] = (),
        cache: Cache | None = None,
        budget: float | None = None,
        on_file: Callable[[str, Outcome], object] = lambda url, outcome: None,
    ) -> None:
        """`budget` is how long the index may build sections itself; a visitor's by default."""
        self.root, self.index = root, Index(root.origin)
        self.store = RunStore(root, cache or site_cache(root), forced)
        self.store.budget = Budget(budget)
        self.outcomes: dict[Address, Outcome] = {}
        self._on_file = on_file
        self._check_cache()

    def groups(self, registration: Registration) -> list[Registration]:
        with suppress(Unavailable):
            return groups_of(self.store, registration)
        return []

    def sections(self, registration: Registration) -> list[Address]:
        """Return the sections that the index lists, less those of a group that fails."""
        found = []
        for group in self.groups(registration):
            with suppress(Unavailable):
                plan = get_plan(self.store, group).content
                found += [Address(group, section.key_range) for section in plan.sections]
        return found

    def main_files(self, registration: Registration) -> list[Address]:
        """Return the source's main file, or that of each key of a mapping."""
        sources = self.groups(registration) if registration.read_mapping else [registration]
        return list(map(Address, sources))

    def addresses(self, registration: Registration) -> list[Address]:
        return [*self.sections(registration), *self.main_files(registration)]

    def stored(self, address: Address) -> CachedFile[BuiltFile] | None:
        return self.store.load(file_at(address))

    def failures(self, registration: Registration) -> list[str]:
        failures = self.store.failures.items()
        root = registration.root
        return [
            text for file, text in failures if file.registration and file.registration.root is root
        ]

    def build_source(self, registration: Registration, around: KeyRange | None = None) -> None:
        """Build the source's sections, or those that overlap a key range, and its main file."""

        def is_due(address: Address) -> bool:
            key_range = address.key_range
            if (
                around
                and key_range
                and (key_range.high < around.low or around.high < key_range.low)
            ):
                return False
            return address not in self.outcomes

        # Building a section may change the plan.
        while due := list(filter(is_due, self.sections(registration))):
            for address in due:
                self.build(address)
        for address in self.main_files(registration):
            self.build(address)

    def build(self, address: Address) -> bool:
        """Build one file. Returns True if the section has overflowed, or has no rows left."""
        url, file = address.url(self.root), file_at(address, is_planned=True)
        try:
            self.outcomes[address], built = self._get(file, url)
        except NoRows:
            self.outcomes[address] = "built"
            self._on_file(url, "built")
            replan(self.store, address.registration)
            return True
        return built is not None and built.overflow_after is not None

    def build_index(self) -> BuiltFile | None:
        """Build and return the index; None if that failed."""
        if any(isinstance(file, SourcePlan | SourceGroups) for file in self.store.built):
            self.store.forced.add(None)  # A fresh index may yet lack a source that had failed.
        return self._get(self.index, self.root.index_url)[1]

    def _get(self, file: File[BuiltFile], url: str) -> tuple[Outcome, BuiltFile | None]:
        built = None
        with suppress(Unavailable):
            cached = self.store.get(file)
            built = cached.content if cached.is_fresh else None
        self._check_cache()
        outcome: Outcome = "failed"
        if built:
            outcome = "built" if file in self.store.built else "fresh"
        self._on_file(url, outcome)
        return outcome, built

    def _check_cache(self) -> None:
        if not self.store.cache.usable:
            raise CacheUnusable(self.root)
