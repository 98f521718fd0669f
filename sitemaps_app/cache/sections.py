"""Build a section into the cache, and remember where one has overflowed."""

from __future__ import annotations

import logging
import secrets
from dataclasses import dataclass, field

from ..building.deadline import OutOfTime
from ..building.files import Address, Builder, BuiltFile
from ..conf import SiteRoot
from ..formats import limits
from ..formats.writers import XML, Format
from ..rows.ranges import KeyRange, enclosing_range
from ..sources.registry import Registration
from . import version_keys
from .dependencies import Dependencies
from .records import CachedFile
from .source_file import SourceFile
from .store import DAY, NoRows, Store, Unavailable

logger = logging.getLogger("sitemaps_app")


# Crawlers come back later than the last good copy lasts, and must then be told of a change.
DIGEST_SECONDS = 28 * DAY


class OpenSource:
    """A source that a plan has opened, so that its sections need not call `items()` again."""

    def __init__(self, builder: Builder, dependencies: Dependencies) -> None:
        self.builder, self._dependencies = builder, dependencies
        self._versions = dict(dependencies.versions)
        self.is_offered = False

    def offer(self) -> None:
        """Let the next build of a section take the builder."""
        self.is_offered = True

    def take(self, dependencies: Dependencies) -> Builder:
        """Return the builder, for a file that then depends on all that it has read so far."""
        self.is_offered = False  # A file is built a second time in order to read everything again.
        self.builder.reader.problems.clear()  # Those of a section that failed.
        dependencies.versions.update(self._versions)
        dependencies.take_over_reads(self._dependencies)
        return self.builder


@dataclass(frozen=True, eq=False)
class Section(SourceFile[BuiltFile]):
    """The entries of a key range that a plan lists."""

    key_range: KeyRange
    form: Format = XML
    opened: OpenSource | None = field(default=None, kw_only=True)

    content_type = BuiltFile

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Section) and self.key == other.key  # Whoever asked for it.

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def name(self) -> str:
        return f"section {self.key_range.name(self.registration.section_size)}"

    @property
    def key(self) -> tuple[object, ...]:
        return *super().key, self.form.name

    @property
    def storage_seconds(self) -> float:
        return DIGEST_SECONDS if self.form.name == XML.name else self.lifetime

    def xml_url(self, root: SiteRoot) -> str | None:
        address = Address(self.registration, self.key_range)
        return address.url(root) if self.form.name == XML.name else None

    def build(self, store: Store, dependencies: Dependencies) -> BuiltFile:
        builder = self._open_rows(store, dependencies)
        self._watch_rows(builder, dependencies)
        built = builder.write(self.key_range, self.form)
        self.reject_if_most_rows_failed(built, dependencies)
        if dependencies.should_cache:
            self.reconcile_with_plan(store, dependencies, builder, built)
        if built.overflow_after is not None and self.form.name == XML.name:
            return builder.with_every_page(self.key_range, built)
        return built

    def on_change(self, store: Store) -> None:
        if self.form.name == XML.name:
            store.cache.set(_changes_key(store), secrets.token_hex(8), DIGEST_SECONDS)

    def get_if_cheap(self, store: Store) -> CachedFile[BuiltFile] | None:
        """Return a fresh copy, if there is one or the budget allows for it. Raises NoRows."""
        try:
            if store.cache.usable and store.budget.allows(self.registration):
                with store.budget.limiting(self.registration):
                    cached: CachedFile[BuiltFile] | None = store.get(self)
            else:
                cached = store.load(self, with_body=False)
        except (OutOfTime, Unavailable):
            return None
        return cached if cached and cached.is_fresh else None

    def _open_rows(self, store: Store, dependencies: Dependencies) -> Builder:
        if self.opened and self.opened.is_offered:
            return self.opened.take(dependencies)
        dependencies.is_opening_source = True
        builder = self.open(store, dependencies, titles=self.form.has_titles)
        if not builder.rows.has(self.key_range):
            raise NoRows
        dependencies.is_opening_source = False
        return builder

    def _watch_rows(self, builder: Builder, dependencies: Dependencies) -> None:
        """Depend on the section's own rows alone, where no other row can change it."""
        if not builder.has_pk_ranges or builder.source.translation_key is not None:
            self.expire_on_schedule(builder, dependencies)
            return
        enclosing = enclosing_range(self.key_range, self.registration.section_size)
        if dependencies.should_cache and enclosing:
            dependencies.narrow_to(enclosing)
        self.expire_on_schedule(builder, dependencies, self.key_range)

    def reconcile_with_plan(
        self, store: Store, dependencies: Dependencies, builder: Builder, built: BuiltFile
    ) -> None:
        """Act on what the build has shown, before the file is stored."""
        if built.overflow_after is not None:
            self.remember_overflow(store, built)

    def was_empty(self, store: Store) -> bool:
        cached = store.load(self, with_body=False)
        return cached is not None and not cached.content.entries

    def known_overflow(self, store: Store) -> int | None:
        last_key = store.cache.get(self._overflow_cache_key(store))
        is_number = isinstance(last_key, str) and last_key.lstrip("-").isdecimal()
        return int(last_key) if is_number else None

    def remember_overflow(self, store: Store, built: BuiltFile) -> None:
        if self.known_overflow(store) is None:
            # It never expires, or each expiry would cost a crawl the rows that did not fit.
            store.cache.set(self._overflow_cache_key(store), str(built.overflow_after), None)
            replan(store, self.registration)
        logger.error(
            "%s overflowed after %d entries and %d bytes, of at most %d and %d. The index lists "
            "the rest as a further file from now on. To avoid this, set limit = %d.",
            self.label,
            built.entries,
            built.size,
            self.registration.limit,
            limits.MAX_BYTES,
            max(built.entries // 2, 1),
        )

    def _overflow_cache_key(self, store: Store) -> str:
        return f"{store.key(Section(self.registration, self.key_range).key)}:cut"


def note_changes_key(store: Store, dependencies: Dependencies) -> None:
    """Make an index stale as soon as a build of any section gives other bytes than the last."""
    key = _changes_key(store)
    dependencies.versions[key] = store.cache.get(key) or ""


def _changes_key(store: Store) -> str:
    return store.key("changes")


def replan(store: Store, registration: Registration) -> None:
    """Make the source's plan stale, after a section has overflowed or proved empty."""
    store.cache.set(version_keys.replan(registration.root.name), secrets.token_hex(8), None)
