"""Check each registered source: its name, its options and the spelling of its attributes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from inspect import getattr_static
from typing import Any

from django.core.checks import CheckMessage
from django.dispatch import Signal
from django.utils.functional import Promise

from ..building.files import parse_section
from ..cache.declared import as_model
from ..conf import Origin, is_named_by, served_formats, setting, valid_origins
from ..formats import limits
from ..formats.urls import ANY_ORIGIN
from ..formats.values import quoted, several
from ..sources import registry
from ..sources.base import ModelSource, NewsSource, Source
from ..sources.kinds import CheckResult
from ..sources.registry import Registration
from .attributes import check_attributes
from .messages import closest_match, did_you_mean, is_seconds, message
from .settings import check_cache_size

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,99}")
# Hints for names that people bring from django.contrib.sitemaps, or guess.
_HINTS_FOR_NAMES = {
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
# A name close to one of these may well be the user's own helper, so it gets only a warning.
_LIKE_HELPERS = {"only_on", "listed_from", "listed_until"}


def check_sources(**_: Any) -> list[CheckMessage]:
    if not registry.sources and not setting("SITEMAPS_EXTRA"):
        hint = "Call register() in a sitemaps.py, beside urls.py or in an installed app."
        return [message("W007", "No sitemap source is registered, so the index is empty.", hint)]
    return [*check_cache_size()] + [
        message(code, text, hint, registration.label)
        for first in registry.sources.values()
        for registration in (first, *first.duplicates)
        for code, text, hint in _check_registration(registration, first)
    ]


def _check_registration(registration: Registration, first: Registration) -> Iterator[CheckResult]:
    """Check one source. `first` is the earliest registration with the same name."""
    if registration.fault:
        hint = "Register a model class, a subclass of Source, or a Sitemap."
        yield "E101", f"It {registration.fault}.", hint
        return
    yield from _check_name(registration, first)
    yield from _check_options(registration)
    yield from _check_only_on(registration.source_class.only_on)
    yield from registration.kind.check(registration)
    if not registration.kind.has_attributes:
        return
    yield from _check_spelling(registration)
    if issubclass(registration.source_class, ModelSource) and registration.model is None:
        yield "E106", "The source has no model.", "Write @register(YourModel) above the class."
    elif registration.source_class.items is Source.items:
        hint = "Add an items() method, or subclass ModelSource to list a model's rows."
        yield "E107", "The source has no items().", hint
    else:
        yield from check_attributes(registration)


def _check_name(registration: Registration, first: Registration) -> Iterator[CheckResult]:
    name, hint = registration.name, "Pass another name= to register()."
    if registration.has_old_name:
        if not registry.is_file_name(name):
            hint = "Use a key with no slash, of up to 100 characters once it is percent-encoded."
            yield "E102", f"The name {quoted(name)} cannot stand in a file's name.", hint
    elif not _NAME.fullmatch(name):
        hint = "Pass a name= of up to 100 ASCII letters, digits, - and _, starting with a letter."
        yield "E102", f"The name {quoted(name)} cannot stand in a URL.", hint
    if registration is not first:
        yield "E103", f"The name {name!r} is already used by {first.label}.", hint
    address = None if registration.has_old_name else parse_section(name)
    if address:
        text = f"The name {name!r} looks like a section of {address.registration.name!r}."
        yield "E104", text, hint


def _check_options(registration: Registration) -> Iterator[CheckResult]:
    """Check the options that apply to the whole source, such as `limit`."""
    declared = registration.source_class
    yield from _check_count("limit", declared.limit, registration.kind.most_entries)
    yield from _check_feed(registration)
    if declared.timeout is not None and not is_seconds(declared.timeout):
        yield "E109", f"timeout is {quoted(declared.timeout)}.", "Give a number of seconds."
    for name, value in _switches(registration).items():
        if value not in (True, False):
            yield "E110", f"{name} is {quoted(value)}.", "Give True or False."
    for value in several(declared.depends_on):
        if as_model(value) is None and not isinstance(value, Signal):
            hint = "List model classes, labels like 'shop.Brand', or signals."
            yield "E111", f"depends_on has {quoted(value)}, which is not a model.", hint


def _check_count(name: str, value: object, most: int) -> Iterator[CheckResult]:
    if type(value) is not int or not 1 <= value <= most:
        yield "E108", f"{name} is {quoted(value)}.", f"Give a whole number from 1 to {most:,}."


def _check_feed(registration: Registration) -> Iterator[CheckResult]:
    declared = registration.source_class
    yield from _check_count("feed_limit", declared.feed_limit, limits.MAX_FEED_ENTRIES)
    if not isinstance(declared.feed_title, str | Promise | property | None):
        yield "E125", f"feed_title is {quoted(declared.feed_title)}.", "Give a string."
    if declared.advertise_feed is not True:
        return
    if issubclass(declared, ModelSource) and not registration.kind.may_have_dates(declared):
        yield "E126", "advertise_feed names a feed that it cannot have.", "Give it a lastmod."
    if "atom" not in served_formats():
        text = "advertise_feed has no effect, as SITEMAPS_FORMATS leaves out the Atom feed."
        yield "W107", text, 'Add "atom" to SITEMAPS_FORMATS, or remove advertise_feed.'


def _switches(registration: Registration) -> dict[str, Any]:
    """Return the options that are either on or off."""
    declared = registration.source_class
    switches = {"watch": declared.watch, "advertise_feed": declared.advertise_feed}
    if registration.kind.has_attributes or registration.read_mapping:
        switches["i18n"] = declared.i18n
    return switches


def _check_only_on(declared: Any) -> Iterator[CheckResult]:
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
        else:
            yield from _check_is_listed(value, listed)


def _check_is_listed(value: str, listed: list[Origin]) -> Iterator[CheckResult]:
    # Only a warning, as the settings for development list other origins.
    if listed and not any(is_named_by(origin, value) for origin in listed):
        known = [origin.url if "://" in value else origin.host for origin in listed]
        text = f"only_on has {quoted(value)}, which is not in SITEMAPS_BASE_URL."
        yield "W102", text, did_you_mean(value.strip(), known)


def _check_spelling(registration: Registration) -> Iterator[CheckResult]:
    """Report keywords and class attributes that no source has."""
    source_class = registration.source_class
    base = next(b for b in (NewsSource, ModelSource, Source) if issubclass(source_class, b))
    known = {name for name in dir(base) if not name.startswith("_")} | {"model"}
    unset = [name for name in known if _is_inherited(name, source_class, base)]
    for name in dir(source_class):
        if name in known or name.startswith("_"):
            continue
        if name in registration.keywords:
            hint = _HINTS_FOR_NAMES.get(name) or did_you_mean(name, known)
            yield "E105", f"The keyword {name!r} is not an attribute of a source.", hint
        else:
            yield from _check_for_typo(name, unset)


def _is_inherited(name: str, source_class: type, base: type) -> bool:
    return getattr_static(source_class, name, 0) is getattr_static(base, name, 0)


def _check_for_typo(name: str, unset: list[str]) -> Iterator[CheckResult]:
    """Report a class's own attribute only if it looks like a typo, as it may be a helper."""
    guess = closest_match(name.removeprefix("get_"), unset, 0.8)
    if guess or name in _HINTS_FOR_NAMES:
        hint = _HINTS_FOR_NAMES.get(name) or f"Did you mean {guess!r}?"
        hint += " If it is a helper of yours, start its name with an underscore."
        code = "W101" if {guess, name} & _LIKE_HELPERS else "E105"
        yield code, f"The attribute {name!r} has no effect.", hint
