"""What the cache knows of a source. Nothing here builds a file or runs one of its queries."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime

from ..building.addresses import Address
from ..building.builder import BuiltFile
from ..caching.files import file_at
from ..caching.records import CachedFile, Failure
from ..caching.sections import SourcePlan
from ..caching.store import DAY, Store
from ..rows.blocks import Span
from ..sources.registry import Registration

# Each costs a few calls to the cache.
MOST_SECTIONS = 200


@dataclass(frozen=True)
class FileState:
    url: str
    cached: CachedFile[BuiltFile] | None
    failure: Failure | None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def built(self) -> datetime | None:
        return datetime.fromtimestamp(self.cached.built, UTC) if self.cached else None


class SourceState:
    def __init__(self, store: Store, registration: Registration) -> None:
        def state(span: Span | None) -> FileState:
            file = file_at(address := Address(registration, span))
            cached = store.load(file, with_body=False)
            return FileState(address.url(store.root), cached, store.failure(file, within=DAY))

        plan = store.load(SourcePlan(registration))
        parts = plan.content.sections if plan else []
        whole = state(None)
        self.name, self.url = registration.name, whole.url
        self.section_count = len(parts) if plan else None
        self.files = [state(part.span) for part in parts[:MOST_SECTIONS]]
        self.unshown = len(parts) - len(self.files)
        # A small source may have been fetched under its own name alone.
        is_whole_only = not any(file.cached for file in self.files) and len(parts) <= 1
        if is_whole_only and whole.cached and not whole.cached.content.is_index:
            self.files, self.section_count = [whole], 1

        cached_files = [file.cached for file in self.files if file.cached]
        self.built_count = len(cached_files)
        self.entries = sum(cached.content.entries for cached in cached_files)
        self.size = sum(cached.content.size for cached in cached_files)
        self.seconds = sum(cached.seconds for cached in cached_files)
        self.problem_count = sum(cached.content.problem_count for cached in cached_files)
        self.is_stale = not all(cached.is_fresh for cached in cached_files)
        self.built = min((file.built for file in self.files if file.built), default=None)

        failures = [file.failure for file in (whole, *self.files)]
        failures.append(store.failure(SourcePlan(registration), within=DAY))
        self.failure = max(filter(None, failures), key=lambda failure: failure.at, default=None)
        self.failed = datetime.fromtimestamp(self.failure.at, UTC) if self.failure else None
