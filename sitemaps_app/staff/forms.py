from typing import Any

from django import forms

from ..conf.origins import Origin
from ..protocol import limits
from ..sources import registry
from .lookup import clean_typed


class LookupForm(forms.Form):
    url = forms.CharField(max_length=limits.MAX_URL_LENGTH)
    # Where an earlier search ran out of time.
    source = forms.ChoiceField(choices=lambda: [(n, n) for n in registry.sources], required=False)
    key = forms.IntegerField(required=False)
    gaps = forms.BooleanField(required=False)  # Whether it met files that it could not read.

    def __init__(self, data: Any, origin: Origin) -> None:
        super().__init__(data)
        self._origin = origin

    def clean_url(self) -> str:
        try:
            return clean_typed(self.cleaned_data["url"], self._origin)
        except ValueError as error:
            raise forms.ValidationError(f"That is not a URL or a path: {error}.") from None

    @property
    def start(self) -> tuple[str, int | None] | None:
        source, key = self.cleaned_data["source"], self.cleaned_data["key"]
        return (source, key) if source else None
