"""At which origin a page lives, where SITEMAPS_BASE_URL gives each origin a language."""

from __future__ import annotations

from contextlib import suppress
from copy import deepcopy
from typing import Any

from django.conf import settings
from django.db.models import Case, Manager, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Cast, Coalesce, Lower, NullIf, Replace, Trim
from django.utils.translation import get_supported_language_variant

from ..conf.origins import Origin, is_allowed, origin_languages
from ..protocol.entries.languages import normalize_code
from ..rows.querysets import can_narrow
from ..sources.base import Source


class Homes:
    def __init__(self, source: Source) -> None:
        self._here = source.origin
        languages = {
            origin: code
            for origin, code in origin_languages().items()
            if is_allowed(origin, source.only_on)
        }
        self.are_several = self._here in languages and len(languages) > 1
        self._default = next(iter(languages)) if self.are_several else self._here
        # The first origin of each language.
        first: dict[str, Origin] = {}
        for origin, code in languages.items() if self.are_several else ():
            first.setdefault(code, origin)
        # An origin for "de-de" takes "de" too, if that is what the site has and no other takes it.
        for code, origin in list(first.items()):
            with suppress(LookupError):
                first.setdefault(get_supported_language_variant(code).lower(), origin)
        # "de-at" goes before "de".
        self._by_language = dict(sorted(first.items(), key=lambda pair: (-len(pair[0]), pair[0])))

    def of(self, language: str | None) -> Origin:
        code = f"{normalize_code(language)}-"
        homes = (home for own, home in self._by_language.items() if code.startswith(f"{own}-"))
        return next(homes, self._default)

    def is_here(self, language: str | None) -> bool:
        return self.of(language) == self._here

    def rows_here(self, items: Any, language: Any) -> Any:
        """`is_here` as a filter on an expression; None unless the database can apply one."""
        if not isinstance(items, Manager | QuerySet) or not can_narrow(queryset := items.all()):
            return None

        def text(value: str) -> Value:
            return Value(value, output_field=TextField())

        code = Coalesce(
            NullIf(Trim(Cast(deepcopy(language), TextField())), text("")),
            text(settings.LANGUAGE_CODE),
        )
        cases = [
            When(
                Q(sitemaps_language=own) | Q(sitemaps_language__startswith=f"{own}-"),
                then=int(home == self._here),
            )
            for own, home in self._by_language.items()
        ]
        return (
            queryset.alias(sitemaps_language=Replace(Lower(code), text("_"), text("-")))
            .alias(sitemaps_here=Case(*cases, default=int(self._default == self._here)))
            .filter(sitemaps_here=1)
        )
