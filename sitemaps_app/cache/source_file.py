"""Define what all the cached files of a source have in common."""

from __future__ import annotations

from dataclasses import dataclass

from ..building.files import Builder, BuiltFile, MostRowsFailed
from ..rows.ranges import KeyRange
from ..sources.registry import Registration
from . import version_keys
from .dependencies import Dependencies
from .records import T
from .store import RETRY_SECONDS, File, Store


@dataclass(frozen=True)
class SourceFile(File[T]):
    """A cached file that is built from one source."""

    registration: Registration

    @property
    def name(self) -> str:
        """Return what tells this file from the source's other files."""
        raise NotImplementedError

    @property
    def key(self) -> tuple[object, ...]:
        return self.registration.name, self.registration.limit, self.name

    @property
    def label(self) -> str:
        return f"Sitemap source {self.registration.name!r} ({self.name})"

    @property
    def timeout(self) -> float:
        return self.registration.timeout

    def open(self, store: Store, dependencies: Dependencies, *, titles: bool = False) -> Builder:
        """Open the source. Its version keys are read first, as items() may read every row."""
        name = self.registration.root.name
        if dependencies.should_cache:
            dependencies.watch(version_keys.whole_source(name), version_keys.any_row(name))
        return Builder(self.registration, store.root.origin, store.locks.renew, titles=titles)

    @staticmethod
    def expire_on_schedule(
        builder: Builder, dependencies: Dependencies, key_range: KeyRange | None = None
    ) -> None:
        """Expire the file when the next scheduled row comes or goes."""
        if moment := builder.reader.next_change(key_range):
            dependencies.expire_by(moment.timestamp())

    @staticmethod
    def reject_if_most_rows_failed(built: BuiltFile, dependencies: Dependencies) -> BuiltFile:
        """Keep the last good copy if far more rows raise than before, which suggests an outage."""
        if built.most_rows_failed:
            previous = dependencies.previous
            if previous and built.raised > 2 * previous.content.raised:
                raise MostRowsFailed(built)
            dependencies.expire_by(dependencies.built + RETRY_SECONDS)
        return built
