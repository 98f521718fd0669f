"""Work that may outlast a server's time-out is done in steps, one to a request."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile

from django import forms

from ..rows.blocks import Span
from ..sources import registry
from ..sources.registry import Registration


@dataclass(frozen=True)
class Place:
    """Where the next step starts. It travels in the URL, so any server process can take it."""

    source: str | None = None
    key: int | None = None

    def onward(self, registrations: Sequence[Registration]) -> list[Registration]:
        return list(dropwhile(lambda each: self.source not in (None, each.name), registrations))

    def is_past(self, registration: Registration, span: Span) -> bool:
        return registration.name == self.source and self.key is not None and span.high < self.key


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
