"""Find the row behind a URL that is not listed, and what its source makes of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from django.core.exceptions import ValidationError
from django.db.models import CharField, Model, Q, SlugField
from django.utils import translation
from django.utils.text import capfirst

from ..conf.origins import Origin
from ..listing.lister import Lister
from ..protocol.entries.urls import clean_url
from ..sources.registry import Registration, sources_on

_MOST_WORDS = 12
_MOST_ROWS = 20

Fate = Literal["new", "error", "moved", "unwanted"]
_MOST_TELLING_FIRST = ["new", "error", "moved", "unwanted"]


class Row(NamedTuple):
    """Known by its key alone, as the reader may have no permission to see more of it."""

    model: type[Model]
    pk: Any

    @property
    def opts(self) -> Any:
        return self.model._meta

    @property
    def key(self) -> str:
        return str(self.pk)

    @property
    def label(self) -> str:
        return f"{capfirst(self.model._meta.verbose_name)} {self.pk}"


class RowFate(NamedTuple):
    fate: Fate
    row: Row
    source: str
    detail: str = ""  # The error, or the URL that it is listed under.
    is_sure: bool = True  # Otherwise the row only has a key or a slug that is in the URL.


def row_behind(spellings: list[str], origin: Origin) -> RowFate | None:
    """Find the row that has one of these URLs. The first is the one that was asked for."""
    found: list[RowFate] = []
    for registration in sources_on(origin):
        if registration.model:
            with suppress(Exception):  # A failing source is reported by its own files.
                found += _fates(registration, registration.model, spellings, origin)
    return min(
        found,
        key=lambda each: (not each.is_sure, _MOST_TELLING_FIRST.index(each.fate)),
        default=None,
    )


def _fates(
    registration: Registration, model: type[Model], spellings: list[str], origin: Origin
) -> Iterator[RowFate]:
    url = spellings[0]
    for item in model._default_manager.filter(_named_in(url, model))[:_MOST_ROWS]:
        own_url = _own_url(item, url, origin)
        lister = Lister(registration, origin, extras=False, call_methods=True)
        if (batch := lister.rows.where(pk=item.pk)) is None:
            return
        urls = [entry.location for entry in lister.each_entry([batch])]
        errors = [problem.reason for problem in lister.problems if problem.loss == "row"]
        row, name = Row(model, item.pk), registration.name
        if set(urls) & set(spellings):
            yield RowFate("new", row, name)
        elif errors and own_url in (*spellings, None):
            yield RowFate("error", row, name, errors[0], is_sure=own_url is not None)
        elif own_url in spellings:
            yield RowFate("moved", row, name, urls[0]) if urls else RowFate("unwanted", row, name)


def _named_in(url: str, model: type[Model]) -> Q:
    """Rows whose key or slug is a piece of the URL. Only indexed columns are asked."""
    parts = urlsplit(url)
    pieces = [*reversed(unquote(parts.path).split("/")), *dict(parse_qsl(parts.query)).values()]
    words = dict.fromkeys(
        word
        for piece in pieces
        for word in (piece, piece.rpartition(".")[0], *re.findall(r"^[0-9]+|[0-9]+$", piece))
        if word and word.isprintable()
    )
    named = Q(pk__in=[])
    for field in model._meta.concrete_fields:
        is_slug = isinstance(field, SlugField) and getattr(field, "db_index", False)
        if field.primary_key or is_slug or (field.unique and isinstance(field, CharField)):
            for word in list(words)[:_MOST_WORDS]:
                with suppress(ValidationError):
                    named |= Q(**{field.attname: field.to_python(word)})
    return named


def _own_url(item: Any, asked: str, origin: Origin) -> str | None:
    """What the row says that its URL is, in the language of the one that was asked for."""
    language = translation.get_language_from_path(urlsplit(asked).path)
    with suppress(Exception), translation.override(language or translation.get_language()):
        return clean_url(item.get_absolute_url(), origin.url)
    return None
