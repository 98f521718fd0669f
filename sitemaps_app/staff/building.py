"""Build the files that are missing or stale, a few in each request."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..caching.records import T
from ..caching.sections import Section, SourcePlan
from ..caching.store import Dependencies, File, Store
from ..caching.warming import Run, RunStore
from ..sources.registry import Registration
from .steps import Place, StepForm, source_field

SECONDS = 2  # After this long, no further file is started.


class BuildForm(StepForm):
    only = source_field()


@dataclass(frozen=True)
class Progress:
    place: Place
    sources_done: int
    source_count: int
    files_done: int = 0  # Of the source at that place.
    file_count: int = 0  # 0 until it is planned.

    @property
    def percent(self) -> int:
        done = self.sources_done + self.files_done / (self.file_count or 1)
        return int(100 * done / self.source_count)


class _OutOfTime(BaseException):
    """Not an Exception, which the store would take for a failure of the source."""


class _TimedStore(RunStore):
    """Some plans build every section. Those built so far are kept, so the next step gets further."""

    deadline: float
    _is_planning = _has_built = False

    def build(self, file: File[T], dependencies: Dependencies) -> T:
        if isinstance(file, Section) and self._is_planning:
            if self._has_built and time.monotonic() >= self.deadline:
                raise _OutOfTime
            content = super().build(file, dependencies)
            self._has_built = True
            return content
        self._is_planning = isinstance(file, SourcePlan)
        try:
            return super().build(file, dependencies)
        finally:
            self._is_planning = False


def build_some(
    store: Store, registrations: Sequence[Registration], start: Place
) -> Progress | None:
    """At least one plan or file. None once all is done. Raises CacheUnusable."""
    run = Run(store.root, cache=store.cache)
    run.store = timed = _TimedStore(store.root, store.cache, ())
    timed.deadline = time.monotonic() + SECONDS
    progress = Progress(start, 0, len(registrations))
    with suppress(_OutOfTime):
        for number, progress in enumerate(_work(run, registrations, start)):
            if number and time.monotonic() >= timed.deadline:
                return progress
        return None
    return progress


def _work(run: Run, registrations: Sequence[Registration], start: Place) -> Iterator[Progress]:
    """Pauses before each piece of work."""
    for registration in start.onward(registrations):
        name, sources = registration.name, (registrations.index(registration), len(registrations))
        if name != start.source or start.key is None:
            yield Progress(Place(name), *sources)
        has_new_plan = True
        while has_new_plan:
            has_new_plan, sections = False, run.sections(registration)
            for done, address in enumerate(sections):
                span = address.span
                if span and address not in run.outcomes and not start.is_past(registration, span):
                    yield Progress(Place(name, span.low), *sources, done, len(sections))
                    if has_new_plan := run.build(address):
                        break
        run.sections(registration)  # It drops a section that was found empty.
