"""Build the files that are missing or stale, a few in each request."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..caching.store import Store
from ..caching.warming import Run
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


def build_some(
    store: Store, registrations: Sequence[Registration], start: Place
) -> Progress | None:
    """At least one plan or file. None once all is done. Raises CacheUnusable."""
    deadline = time.monotonic() + SECONDS
    work = _work(Run(store.root, cache=store.cache), registrations, start)
    next(work, None)
    return next((progress for progress in work if time.monotonic() >= deadline), None)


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
