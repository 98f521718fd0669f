"""What the cache knows of a source. Nothing here builds a file or runs one of its queries."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from ..building.addresses import Address
from ..building.builder import BuiltFile
from ..caching.files import file_at
from ..caching.records import CachedFile, Failure
from ..caching.sections import SourcePlan
from ..caching.store import DAY, Store
from ..rows.blocks import Span
from ..sources.registry import Registration
from .rows import Row

# Each costs a few calls to the cache.
MOST_SECTIONS = 1_000
MOST_GUESSED = 20  # Numbered parts that are looked for where no plan lists them.
MOST_PROBLEMS = 10

_PROBLEM = re.compile(r"row '?(?P<row>.+?)'?: (?:(?P<loss>\w+) left out: )?(?P<reason>.*)")


class RowProblem(NamedTuple):
    row: Row | str
    loss: str | None
    reason: str

    @property
    def has_no_address(self) -> bool:
        return self.reason.startswith("location:")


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

    @property
    def state(self) -> str:
        if self.cached and not self.cached.is_changed:
            return "Up to date"
        return "Failing" if self.failure else "Out of date" if self.cached else "Not built yet"


class SourceState:
    def __init__(self, store: Store, registration: Registration) -> None:
        self._store, self._registration = store, registration
        plan = store.load(SourcePlan(registration))
        spans = [section.span for section in plan.content.sections] if plan else []
        self._emptied = plan.built if plan and not spans else 0
        whole = self._file(None)
        self.name, self.url = registration.name, whole.url
        self.files = [self._file(span) for span in spans[:MOST_SECTIONS]]
        self.unshown = len(spans) - len(self.files)
        self.file_count = len(spans) if plan else None
        # An old plan may lack a file, and says nothing of whether a source is still empty.
        is_list_fresh = bool(plan and not plan.is_changed)
        if not spans and not is_list_fresh and (guessed := self._guess_parts()):
            self.files, self.file_count = guessed, None
        failures = [file.failure for file in (whole, *self.files)]
        failures.append(store.failure(SourcePlan(registration), within=DAY))
        if self._tells_more(whole, is_list_fresh):
            self.files, self.file_count, self.unshown, is_list_fresh = [whole], 1, 0, True

        copies = [file.cached for file in self.files if file.cached]
        self.built_count = len(copies)
        self.is_partial = bool(copies) and len(copies) != self.file_count
        self.entries = sum(cached.content.entries for cached in copies)
        self.problem_count = sum(cached.content.problem_count for cached in copies)
        texts = [text for cached in copies for text in cached.content.first_problems]
        self.problems = list(dict.fromkeys(map(self._problem, texts[:MOST_PROBLEMS])))
        self.has_more_problems = self.problem_count > len(texts[:MOST_PROBLEMS])
        self.built = min((file.built for file in self.files if file.built), default=None)

        # The source's own file and its numbered one fail apart, but a mended source mends both.
        mended = min((file.cached.built if file.cached else 0 for file in self.files), default=0)
        standing = [each for each in failures if each and each.at >= max(mended, self._emptied)]
        self.failure = max(standing, key=lambda failure: failure.at, default=None)
        self.failed = datetime.fromtimestamp(self.failure.at, UTC) if self.failure else None

        is_fresh = is_list_fresh and not any(cached.is_changed for cached in copies)
        if self.failure:
            self.state = "Failing"
        elif self.is_partial:
            self.state = "Partly built"
        elif not copies and self.file_count != 0:
            self.state = "Not built yet"
        elif not is_fresh:
            self.state = "Out of date"
        else:
            self.state = "Up to date" if self.entries else "Empty"
        self.is_counted = bool(copies) or self.state == "Empty"

    def _load(self, span: Span | None) -> CachedFile[BuiltFile] | None:
        """Not a copy from before the source was found empty."""
        cached = self._store.load(file_at(Address(self._registration, span)), with_body=False)
        return cached if cached and cached.built >= self._emptied else None

    def _file(self, span: Span | None) -> FileState:
        store, address = self._store, Address(self._registration, span)
        cached, failure = self._load(span), store.failure(file_at(address), within=DAY)
        if cached and failure and cached.built > failure.at:
            failure = None
        return FileState(address.url(store.root), cached, failure)

    def _guess_parts(self) -> list[FileState]:
        """A crawler that knows a part's URL need not fetch the index first."""
        size = self._registration.block_size
        spans = (Span(n * size + 1, (n + 1) * size) for n in range(MOST_GUESSED))
        return [self._file(span) for span in spans if self._load(span)]

    def _tells_more(self, whole: FileState, is_list_fresh: bool) -> bool:
        """A source that fits one file is cached twice: under its name, and as a numbered part."""
        if not whole.cached or whole.cached.content.is_index:
            return False
        copies = [file.cached for file in self.files if file.cached]
        if (
            is_list_fresh
            and len(copies) == len(self.files)
            and not any(c.is_changed for c in copies)
        ):
            return False
        if is_list_fresh and len(self.files) > 1 and whole.cached.is_changed:
            return False
        return not whole.cached.is_changed or all(
            each.built < whole.cached.built for each in copies
        )

    def _problem(self, text: str) -> RowProblem:
        if not (match := _PROBLEM.fullmatch(text)):
            return RowProblem("", None, text)
        model = self._registration.model
        row = Row(model, match["row"]) if model else match["row"]
        return RowProblem(row, match["loss"], match["reason"])
