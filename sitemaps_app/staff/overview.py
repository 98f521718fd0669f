"""What the cache knows of a source. Nothing here builds a file or runs one of its queries."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime

from ..caching.files import Files
from ..caching.store import DAY, CachedFile, Failure
from ..rows.blocks import Span
from ..sources.registry import Registration

# Each costs a few calls to the cache.
MOST_SECTIONS = 200


@dataclass(frozen=True)
class FileState:
    url: str
    copy: CachedFile | None
    failure: Failure | None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def built(self) -> datetime | None:
        return datetime.fromtimestamp(self.copy.built, UTC) if self.copy else None


class SourceState:
    def __init__(self, files: Files, source: Registration) -> None:
        def state(span: Span | None) -> FileState:
            slot = files.slot(source, span or "whole")
            copy = files.store.load(slot, body=False)
            return FileState(files.url(source, span), copy, files.store.failure(slot, within=DAY))

        plan = files.stored_plan(source)
        parts = plan.parts if plan else []
        whole = state(None)
        self.name, self.url = source.name, whole.url
        self.section_count = len(parts) if plan else None
        self.files = [state(part.span) for part in parts[:MOST_SECTIONS]]
        self.unshown = len(parts) - len(self.files)
        # A small source may have been fetched under its own name alone.
        is_whole_only = not any(file.copy for file in self.files) and len(parts) <= 1
        if is_whole_only and whole.copy and not whole.copy.content.is_index:
            self.files, self.section_count = [whole], 1

        copies = [file.copy for file in self.files if file.copy]
        self.built_count = len(copies)
        self.entries = sum(copy.content.entries for copy in copies)
        self.size = sum(copy.content.size for copy in copies)
        self.seconds = sum(copy.seconds for copy in copies)
        self.problem_count = sum(copy.content.problem_count for copy in copies)
        self.is_stale = not all(copy.is_fresh for copy in copies)
        self.built = min((file.built for file in self.files if file.built), default=None)

        failures = [file.failure for file in (whole, *self.files)]
        failures.append(files.store.failure(files.slot(source, "plan"), within=DAY))
        self.failure = max(filter(None, failures), key=lambda failure: failure.at, default=None)
        self.failed = datetime.fromtimestamp(self.failure.at, UTC) if self.failure else None
