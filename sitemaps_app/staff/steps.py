"""Split long work, such as building every file, into steps of one request each.

A single request could outlast the web server's timeout.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile

from django import forms

from ..building.files import Address
from ..cache.plans import SourcePlan, get_plan
from ..cache.store import Store, Unavailable
from ..cache.warm import Run
from ..sources import registry
from ..sources.registry import Registration

SECONDS = 2  # After this long, a request starts no further file.


@dataclass(frozen=True)
class Cursor:
    """The source and key at which the next step starts.

    It travels in the URL, so that any server process can continue.
    """

    source: str | None = None
    key: int | None = None

    def remaining(self, registrations: Sequence[Registration]) -> list[Registration]:
        """Return the sources from the cursor's own onward."""
        return list(dropwhile(lambda each: self.source not in (None, each.name), registrations))

    @classmethod
    def at(cls, address: Address, position: int) -> Cursor:
        """Point at a section by its first key or, as groups share their keys, by its position."""
        source, key_range = address.registration.root, address.key_range
        return cls(source.name, position if source.has_groups or not key_range else key_range.low)

    def skips(self, address: Address, position: int) -> bool:
        """Return True if an earlier step has already handled this section."""
        source, key_range = address.registration.root, address.key_range
        last = position if source.has_groups or not key_range else key_range.high
        return source.name == self.source and self.key is not None and last < self.key


@dataclass(frozen=True)
class Progress:
    cursor: Cursor
    sources_done: int
    source_count: int
    files_done: int = 0  # Of the cursor's source.
    file_count: int = 0  # 0 until the source's sections are planned.

    @property
    def percent(self) -> int:
        done = self.sources_done + self.files_done / (self.file_count or 1)
        return int(100 * done / self.source_count)


def source_field() -> forms.ChoiceField:
    return forms.ChoiceField(
        choices=lambda: [(name, name) for name in registry.sources],
        required=False,
        error_messages={"invalid_choice": "There is no source named “%(value)s”. Start again."},
    )


class StepForm(forms.Form):
    """Read a Cursor from the query string."""

    source = source_field()
    key = forms.IntegerField(required=False)

    @property
    def start(self) -> Cursor:
        return Cursor(self.cleaned_data["source"] or None, self.cleaned_data["key"])


class BuildForm(StepForm):
    only = source_field()


def build_some(
    store: Store, registrations: Sequence[Registration], start: Cursor
) -> Progress | None:
    """Build missing and stale files for about SECONDS, and return None once all are done.

    Each call builds at least one file, or extends a plan. Raises CacheUnusable.
    """
    run = Run(store.root, cache=store.cache)
    run.store.deadline = deadline = time.monotonic() + SECONDS
    steps = _build_steps(run, registrations, start)
    next(steps, None)
    return next((progress for progress in steps if time.monotonic() >= deadline), None)


def _build_steps(
    run: Run, registrations: Sequence[Registration], start: Cursor
) -> Iterator[Progress]:
    """Plan and build each source, and yield the progress before each piece of work."""
    for registration in start.remaining(registrations):
        name, sources = registration.name, (registrations.index(registration), len(registrations))
        cursor = start if name == start.source else Cursor(name)
        if cursor.key is None:
            yield Progress(cursor, *sources)
        may_have_new_plan = True
        while may_have_new_plan:
            while not _finish_plan(run, registration):
                yield Progress(cursor, *sources)
            may_have_new_plan, sections = False, run.sections(registration)
            for done, address in enumerate(sections):
                if address not in run.outcomes and not start.skips(address, done):
                    cursor, may_have_new_plan = Cursor.at(address, done), True
                    yield Progress(cursor, *sources, done, len(sections))
                    if run.build(address):
                        break


def _finish_plan(run: Run, registration: Registration) -> bool:
    """Work on the source's plans. Return True once each is complete or has failed."""

    def is_done(group: Registration) -> bool:
        with suppress(Unavailable):
            if get_plan(run.store, group).is_fresh:
                return True
        return SourcePlan(group) in run.store.failures

    return all(map(is_done, run.groups(registration)))
