"""Build the files that are missing or stale, a few in each request."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..caching.sections import SourcePlan
from ..caching.store import Store, Unavailable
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
    """At least one file, or a piece of a plan. None once all is done. Raises CacheUnusable."""
    run = Run(store.root, cache=store.cache)
    run.store.deadline = deadline = time.monotonic() + SECONDS
    work = _work(run, registrations, start)
    next(work, None)
    return next((progress for progress in work if time.monotonic() >= deadline), None)


def _work(run: Run, registrations: Sequence[Registration], start: Place) -> Iterator[Progress]:
    """Pauses before each piece of work."""
    for registration in start.onward(registrations):
        name, sources = registration.name, (registrations.index(registration), len(registrations))
        place = start if name == start.source else Place(name)
        if place.key is None:
            yield Progress(place, *sources)
        may_have_new_plan = True
        while may_have_new_plan:
            while not _finish_plan(run, registration):
                yield Progress(place, *sources)
            may_have_new_plan, sections = False, run.sections(registration)
            for done, address in enumerate(sections):
                span = address.span
                if span and address not in run.outcomes and not start.is_past(registration, span):
                    place, may_have_new_plan = Place(name, span.low), True
                    yield Progress(place, *sources, done, len(sections))
                    if run.build(address):
                        break


def _finish_plan(run: Run, registration: Registration) -> bool:
    """False if time ran out. A plan that fails is finished too."""
    plan = SourcePlan(registration)
    with suppress(Unavailable):
        if run.store.get(plan).is_fresh:
            return True
    return plan in run.store.failures
