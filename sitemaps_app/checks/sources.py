"""Checks of what was registered: names, keywords, and the settings of a whole source."""

import re
from collections.abc import Iterator
from inspect import getattr_static
from typing import Any
from urllib.parse import quote

from django.core.checks import CheckMessage
from django.dispatch import Signal
from django.utils.functional import Promise

from ..building.addresses import parse_part
from ..caching.invalidation import as_model
from ..conf.origins import Origin, is_named_by, valid_origins
from ..conf.settings import setting
from ..protocol import limits
from ..protocol.entries.text import quoted, several
from ..protocol.entries.urls import ANY_ORIGIN
from ..sources import registry
from ..sources.base import ModelSource, NewsSource, Source
from ..sources.kinds import CheckResult
from ..sources.registry import Registration
from .attributes import check_attributes
from .cache import check_cache_size
from .messages import closest, is_seconds, message, suggest

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,99}")
# What people bring from django.contrib.sitemaps, or guess.
_ELSEWHERE = {
    "name": "Pass name= to register().",
    "queryset": "Return it from items().",
    "get_queryset": "Call it items().",
    "date_field": "Call it lastmod.",
    "protocol": "The scheme comes from SITEMAPS_BASE_URL.",
    "alternates": "i18n = True writes the hreflang links; for other URLs use alternate_urls.",
    "get_languages_for_item": "Call it languages.",
    "get_latest_lastmod": "Give lastmod as a field or an expression, and the index has dates.",
    "get_urls": "Yield Entry values from entries(item).",
    "listed_from": "Only a ModelSource has it.",
    "listed_until": "Only a ModelSource has it.",
    "publication_name": "Subclass NewsSource.",
    "publication_date": "Subclass NewsSource.",
}


def check_sources(**_: Any) -> list[CheckMessage]:
    if not registry.sources and not setting("SITEMAPS_EXTRA"):
        hint = "Call register() in a sitemaps.py, beside urls.py or in an installed app."
        return [message("W007", "No sitemap source is registered, so the index is empty.", hint)]
    return [*check_cache_size()] + [
        message(code, text, hint, registration.label)
        for first in registry.sources.values()
        for registration in (first, *first.rivals)
        for code, text, hint in _check(registration, first)
    ]


def _check(registration: Registration, first: Registration) -> Iterator[CheckResult]:
    if registration.fault:
        hint = "Register a model class, a subclass of Source, or a Sitemap."
        yield "E101", f"It {registration.fault}.", hint
        return
    yield from _name(registration, first)
    yield from _options(registration)
    yield from _only_on(registration.source_class.only_on)
    yield from registration.kind.check(registration)
    if not registration.kind.has_attributes:
        return
    yield from _spelling(registration)
    if issubclass(registration.source_class, ModelSource) and registration.model is None:
        yield "E106", "It has no model.", "Write @register(YourModel) above the class."
    elif registration.source_class.items is Source.items:
        hint = "Add an items() method, or subclass ModelSource to list a model's rows."
        yield "E107", "It has no items().", hint
    else:
        yield from check_attributes(registration)


def _name(registration: Registration, first: Registration) -> Iterator[CheckResult]:
    name, hint = registration.name, "Pass another name= to register()."
    if registration.has_old_name:
        if not name.isprintable() or {*name} & {*"/\\"} or not 0 < len(quote(name)) <= 100:
            hint = "Use a key with no slash, of up to 100 characters once it is percent-encoded."
            yield "E102", f"The name {quoted(name)} cannot stand in a file's name.", hint
    elif not _NAME.fullmatch(name):
        hint = "Pass a name= of up to 100 ASCII letters, digits, - and _, starting with a letter."
        yield "E102", f"The name {quoted(name)} cannot stand in a URL.", hint
    if registration is not first:
        yield "E103", f"The name {name!r} is already used by {first.label}.", hint
    if not registration.has_old_name and (address := parse_part(name)):
        yield "E104", f"The name {name!r} reads as a part of {address.registration.name!r}.", hint


def _spelling(registration: Registration) -> Iterator[CheckResult]:
    source_class = registration.source_class
    base = next(b for b in (NewsSource, ModelSource, Source) if issubclass(source_class, b))
    known = {name for name in dir(base) if not name.startswith("_")} | {"model"}
    unset = [
        name
        for name in known
        if getattr_static(source_class, name, 0) is getattr_static(base, name, 0)
    ]
    new = ("only_on", "listed_from", "listed_until")
    for name in dir(source_class):
        if name in known or name.startswith("_"):
            continue
        if name in registration.keywords:
            hint = _ELSEWHERE.get(name) or suggest(name, known)
            yield "E105", f"The keyword {name!r} is not an attribute of a source.", hint
        # A class may have helpers of its own, so only what looks like a slip counts.
        elif guess := closest(name.removeprefix("get_"), unset, 0.8) or name in _ELSEWHERE:
            hint = _ELSEWHERE.get(name) or f"Did you mean {guess!r}?"
            hint += " If it is a helper of yours, start its name with an underscore."
            # A helper with a name like this one has been accepted before.
            yield (
                "W101" if guess in new or name in new else "E105",
                f"The attribute {name!r} has no effect.",
                hint,
            )


def _options(registration: Registration) -> Iterator[CheckResult]:
    declared = registration.source_class
    for name, most in (
        ("limit", registration.kind.most_entries),
        ("feed_limit", limits.MAX_FEED_ENTRIES),
    ):
        if type(value := getattr(declared, name)) is not int or not 1 <= value <= most:
            yield "E108", f"{name} is {quoted(value)}.", f"Give a whole number from 1 to {most:,}."
    if not isinstance(declared.feed_title, str | Promise | property | None):
        yield "E125", f"feed_title is {quoted(declared.feed_title)}.", "Give a string."
    has_dates = registration.kind.may_have_dates(declared)
    if declared.advertise_feed is True and issubclass(declared, ModelSource) and not has_dates:
        yield "E126", "advertise_feed names a feed that it cannot have.", "Give it a lastmod."
    if declared.timeout is not None and not is_seconds(declared.timeout):
        yield "E109", f"timeout is {quoted(declared.timeout)}.", "Give a number of seconds."
    for name in ["i18n"] * registration.kind.has_attributes + ["watch", "advertise_feed"]:
        if (value := getattr(declared, name)) not in (True, False):
            yield "E110", f"{name} is {quoted(value)}.", "Give True or False."
    for value in several(declared.depends_on):
        if as_model(value) is None and not isinstance(value, Signal):
            hint = "List model classes, labels like 'shop.Brand', or signals."
            yield "E111", f"depends_on has {quoted(value)}, which is not a model.", hint


def _only_on(declared: Any) -> Iterator[CheckResult]:
    hint = 'List hosts or origins, as in ["docs.example.org"].'
    if declared is not None and not isinstance(declared, str | list | tuple | set | frozenset):
        yield "E127", f"only_on is {quoted(declared)}.", hint
        return
    if declared is not None and not declared:
        yield "W102", "only_on is empty, so the source is on no site.", f"{hint} Or remove it."
    listed = valid_origins()
    for value in several(declared):
        try:
            is_named_by(Origin(ANY_ORIGIN), value)
        except ValueError as error:
            yield "E127", f"only_on: {error}.", hint
            continue
        # Only a warning, as the settings for development list other origins.
        if listed and not any(is_named_by(origin, value) for origin in listed):
            known = [origin.url if "://" in value else origin.host for origin in listed]
            text = f"only_on has {quoted(value)}, which is not in SITEMAPS_BASE_URL."
            yield "W102", text, suggest(value.strip(), known)
