"""Describe what the cache knows of a source. Nothing here builds a file or runs its queries."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from ..building.files import Address, BuiltFile
from ..building.labels import group_label
from ..cache.files import file_at
from ..cache.groups import SourceGroups, stored_groups
from ..cache.plans import SourcePlan, stored_plan
from ..cache.records import CachedFile, Failure
from ..cache.store import DAY, File, Store
from ..rows.ranges import KeyRange
from ..sources.registry import Group, Registration
from .lookup import Row

# Each section that is shown costs a few calls to the cache.
MAX_SECTIONS = 1_000
MAX_GUESSED = 20  # Sections to look for in the cache when no plan lists them.
MAX_PROBLEMS = 10

_PROBLEM = re.compile(r"row '?(?P<row>.+?)'?: (?:(?P<loss>\w+) left out: )?(?P<reason>.*)")


@dataclass(frozen=True)
class FileState:
    """One file, with its cached copy and its latest failure."""

    registration: Registration  # The source, or one of its groups.
    url: str
    cached: CachedFile[BuiltFile] | None
    failure: Failure | None
    is_current: bool  # Whether it has a copy that a crawler would get without a new build.

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def built(self) -> float:
        return self.cached.built if self.cached else 0

    @property
    def state(self) -> str:
        if self.is_current:
            return "Up to date"
        if self.failure:
            return "Failing"
        return "Out of date" if self.cached else "Not built yet"


@dataclass(frozen=True)
class Files:
    """Some of a source's files, and the figures that their cached copies add up to."""

    files: list[FileState]
    file_count: int | None  # How many the index lists, if that is known.
    is_list_current: bool  # False if the index may by now list other files.

    @property
    def copies(self) -> list[BuiltFile]:
        return [file.cached.content for file in self.files if file.cached]

    @property
    def built_count(self) -> int:
        return len(self.copies)

    @property
    def entries(self) -> int:
        return sum(copy.entries for copy in self.copies)

    @property
    def problem_count(self) -> int:
        return sum(copy.problem_count for copy in self.copies)

    @property
    def built(self) -> datetime | None:
        times = [file.built for file in self.files if file.cached]
        return datetime.fromtimestamp(min(times), UTC) if times else None

    @property
    def is_counted(self) -> bool:
        return bool(self.copies) or (self.file_count == 0 and self.is_list_current)

    @property
    def is_partial(self) -> bool:
        return bool(self.copies) and self.built_count != self.file_count

    @property
    def is_whole(self) -> bool:
        return self.is_counted and not self.is_partial

    @property
    def is_old(self) -> bool:
        """Return True if the figures come from a copy that is due to be built again."""
        if self.file_count is not None and not self.is_list_current:
            return self.is_counted
        return any(file.cached and not file.is_current for file in self.files)


@dataclass(frozen=True)
class GroupState(Files):
    label: str | None  # None for a source that has no groups.
    rows: int  # As a current plan has counted them, or else 0.


@dataclass(frozen=True)
class SourceState(Files):
    registration: Registration
    url: str
    groups: list[GroupState]
    failure: Failure | None

    @property
    def name(self) -> str:
        return self.registration.name

    @property
    def state(self) -> str:
        if self.failure:
            return "Failing"
        if self.is_partial:
            return "Partly built"
        if not self.copies and self.file_count != 0:
            return "Not built yet"
        if self.is_old or not self.is_list_current:
            return "Out of date"
        return "Up to date" if self.entries else "Empty"

    @property
    def lacks_files(self) -> bool:
        return self.file_count is None or self.built_count < len(self.files)

    @property
    def unshown(self) -> int:
        return self.file_count - len(self.files) if self.file_count else 0

    @property
    def failed(self) -> datetime | None:
        return datetime.fromtimestamp(self.failure.at, UTC) if self.failure else None

    @property
    def problems(self) -> list[RowProblem]:
        found = (_parse_problem(text, self.registration) for text in self._problem_texts)
        return list(dict.fromkeys(found))

    @property
    def has_more_problems(self) -> bool:
        return self.problem_count > len(self._problem_texts)

    @property
    def _problem_texts(self) -> list[str]:
        return [text for copy in self.copies for text in copy.first_problems][:MAX_PROBLEMS]


class RowProblem(NamedTuple):
    row: Row | str
    loss: str | None
    reason: str

    @property
    def has_no_address(self) -> bool:
        return self.reason.startswith("location:")


def source_state(store: Store, registration: Registration, since: float) -> SourceState:
    """Return a source's state. What was built after the time `since` is never too old."""
    reader = _CacheReader(store, registration, since)
    main_file, shown = reader.file(Address(registration)), reader.sections()
    failures = [*reader.plan_failures(), main_file.failure, *(file.failure for file in shown.files)]
    if _says_more(main_file, shown):
        shown = Files([main_file], 1, is_list_current=True)
    return SourceState(
        **vars(shown),
        registration=registration,
        url=store.root.index_url if registration.read_mapping else main_file.url,
        groups=reader.by_group(shown),
        failure=_latest_failure(failures, shown, reader.emptied_at),
    )


class _CacheReader:
    """Read one source's plans and files as the cache has them."""

    def __init__(self, store: Store, registration: Registration, since: float) -> None:
        self._store, self._registration, self._since = store, registration, since
        self._plans = {
            group: stored_plan(store, group) for group in stored_groups(store, registration)
        }
        self._lists: list[CachedFile[Any] | None] = list(self._plans.values())
        if registration.has_groups:
            self._lists.append(store.load(SourceGroups(registration)))
        self._addresses = [
            Address(group, section.key_range)
            for group, plan in self._plans.items()
            if plan
            for section in plan.content.sections
        ]

    @property
    def emptied_at(self) -> float:
        """Return when the source was found to have no rows, or 0."""
        first = self._lists[0]
        return first.built if first and all(self._lists) and not self._addresses else 0

    def sections(self) -> Files:
        is_current = all(map(self._is_current, self._lists))
        # An old plan says nothing of whether a source is still empty.
        if not self._addresses and not is_current:
            guessed = self._guess_sections()
            if guessed:
                return Files(guessed, None, is_list_current=False)
        files = [self.file(address) for address in self._addresses[:MAX_SECTIONS]]
        return Files(files, len(self._addresses) if all(self._lists) else None, is_current)

    def file(self, address: Address) -> FileState:
        cached = self._load(address)
        failure = self._store.failure(file_at(address), within=DAY)
        if cached and failure and cached.built > failure.at:
            failure = None
        url = address.url(self._store.root)
        return FileState(address.registration, url, cached, failure, self._is_current(cached))

    def plan_failures(self) -> list[Failure | None]:
        plans = map(SourcePlan, list(self._plans)[:MAX_SECTIONS])
        files: list[File[Any]] = [SourceGroups(self._registration), *plans]
        return [self._store.failure(file, within=DAY) for file in files]

    def by_group(self, shown: Files) -> list[GroupState]:
        groups = []
        for group, consecutive in groupby(shown.files, attrgetter("registration")):
            plan = self._plans.get(group)
            sections = plan.content.sections if plan else []
            is_current = self._is_current(plan)
            rows = sum(section.count_of_rows for section in sections) if is_current else 0
            files = Files(list(consecutive), len(sections) or None, is_current)
            groups.append(GroupState(**vars(files), label=self._label(group), rows=rows))
        return groups

    def _label(self, group: Registration) -> str | None:
        if not isinstance(group, Group):
            return None
        if self._registration.read_mapping:
            return group.name
        return group_label(self._registration.create(self._store.root.origin), group) or "Other"

    def _is_current(self, cached: CachedFile[Any] | None) -> bool:
        if cached is None or cached.is_changed:
            return False
        return cached.is_fresh or cached.built >= self._since

    def _load(self, address: Address) -> CachedFile[BuiltFile] | None:
        """Return the cached file, unless it was built before the source became empty."""
        cached = self._store.load(file_at(address), with_body=False)
        return cached if cached and cached.built >= self.emptied_at else None

    def _guess_sections(self) -> list[FileState]:
        """Find cached sections without a plan, as a crawler may fetch one before the index."""
        size = self._registration.section_size
        key_ranges = (KeyRange(n * size + 1, (n + 1) * size) for n in range(MAX_GUESSED))
        addresses = (Address(self._registration, key_range) for key_range in key_ranges)
        return [self.file(address) for address in addresses if self._load(address)]


def _says_more(main_file: FileState, sections: Files) -> bool:
    """Return True if the main file's cached copy says more than those of the sections.

    A source that fits one file may be cached twice: as its main file, and as its only section.
    """
    if not main_file.cached or main_file.cached.content.is_index:
        return False
    if sections.is_list_current and all(file.is_current for file in sections.files):
        return False
    if main_file.is_current:
        return True
    if sections.is_list_current and len(sections.files) > 1:
        return False
    return all(file.built < main_file.built for file in sections.files)


def _latest_failure(
    failures: list[Failure | None], shown: Files, emptied_at: float
) -> Failure | None:
    """The main file and the sections record failures separately. A later build clears both."""
    last_built = min((file.built for file in shown.files), default=0)
    current = [each for each in failures if each and each.at >= max(last_built, emptied_at)]
    return max(current, key=attrgetter("at"), default=None)


def _parse_problem(text: str, registration: Registration) -> RowProblem:
    match = _PROBLEM.fullmatch(text)
    if not match:
        return RowProblem("", None, text)
    row = Row(registration.model, match["row"]) if registration.model else match["row"]
    return RowProblem(row, match["loss"], match["reason"])
