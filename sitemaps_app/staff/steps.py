"""Work that may outlast a server's time-out is done in steps, one to a request."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile

from django import forms

from ..cache.files import SourcePlan
from ..cache.store import Store, Unavailable
from ..cache.warm import Run
from ..rows.ranges import KeyRange
from ..sources import registry
from ..sources.registry import Registration


@dataclass(frozen=True)
class Place:
    """Where the next step starts. It travels in the URL, so any server process can take it."""

    source: str | None = None
    key: int | None = None

    def onward(self, registrations: Sequence[Registration]) -> list[Registration]:
        return list(dropwhile(lambda each: self.source not in (None, each.name), registrations))

    def is_past(self, registration: Registration, key_range: KeyRange) -> bool:
        return (
            registration.name == self.source and self.key is not None and key_range.high < self.key
        )


def source_field() -> forms.ChoiceField:
    return forms.ChoiceField(
        choices=lambda: [(name, name) for name in registry.sources],
        required=False,
        error_messages={"invalid_choice": "There is no source named “%(value)s”. Start again."},
    )


class StepForm(forms.Form):
    source = source_field()
    key = forms.IntegerField(required=False)

    @property
    def start(self) -> Place:
        return Place(self.cleaned_data["source"] or None, self.cleaned_data["key"])


# -- Build the files that are missing or stale, a few in each request.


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
                key_range = address.key_range
                if (
                    key_range
                    and address not in run.outcomes
                    and not start.is_past(registration, key_range)
                ):
                    place, may_have_new_plan = Place(name, key_range.low), True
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
