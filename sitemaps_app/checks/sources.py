"""Check each registered source: its name, its options and its attributes."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from inspect import getattr_static
from typing import Any

from django.conf import global_settings, settings
from django.core.checks import CheckMessage
from django.db.models import (
    BinaryField,
    CharField,
    DateField,
    FileField,
    GeneratedField,
    JSONField,
    QuerySet,
)
from django.dispatch import Signal
from django.urls import NoReverseMatch
from django.utils.functional import Promise

from ..build.files import parse_section
from ..build.formulas import Column, NotPlain
from ..build.methods import read_method
from ..build.reverse import template_for
from ..cache.invalidation import as_model
from ..conf import Origin, is_named_by, served_formats, setting, site_locale, valid_origins
from ..formats import limits
from ..formats.urls import ANY_ORIGIN
from ..formats.values import (
    TOO_EARLY,
    clean_hreflang,
    closest_link,
    code_of,
    normalize_code,
    one_line,
    quoted,
    several,
)
from ..rows.orm import field_name, is_expression, leads_to_many, related_model, resolve
from ..rows.schedule import can_schedule, holds_present_time
from ..sources import registry
from ..sources.base import (
    ATTRIBUTES,
    Attribute,
    ModelSource,
    NewsSource,
    Route,
    Source,
    bound_of,
    declared,
    operands,
    split_expression,
)
from ..sources.discovery import signature, without_database
from ..sources.kinds import CheckResult
from ..sources.registry import Registration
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
        yield from _check_attributes(registration)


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
    if not registration.has_old_name and (address := parse_section(name)):
        yield (
            "E104",
            f"The name {name!r} looks like a section of {address.registration.name!r}.",
            hint,
        )


def _check_options(registration: Registration) -> Iterator[CheckResult]:
    """Check the options that apply to the whole source, such as `limit`."""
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
    if declared.advertise_feed is True and "atom" not in served_formats():
        text = "advertise_feed has no effect, as SITEMAPS_FORMATS leaves out the Atom feed."
        yield "W107", text, 'Add "atom" to SITEMAPS_FORMATS, or remove advertise_feed.'
    if declared.timeout is not None and not is_seconds(declared.timeout):
        yield "E109", f"timeout is {quoted(declared.timeout)}.", "Give a number of seconds."
    for name in ["i18n"] * registration.kind.has_attributes + ["watch", "advertise_feed"]:
        if (value := getattr(declared, name)) not in (True, False):
            yield "E110", f"{name} is {quoted(value)}.", "Give True or False."
    for value in several(declared.depends_on):
        if as_model(value) is None and not isinstance(value, Signal):
            hint = "List model classes, labels like 'shop.Brand', or signals."
            yield "E111", f"depends_on has {quoted(value)}, which is not a model.", hint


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
            continue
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
    unset = [
        name
        for name in known
        if getattr_static(source_class, name, 0) is getattr_static(base, name, 0)
    ]
    for name in dir(source_class):
        if name in known or name.startswith("_"):
            continue
        if name in registration.keywords:
            hint = _HINTS_FOR_NAMES.get(name) or did_you_mean(name, known)
            yield "E105", f"The keyword {name!r} is not an attribute of a source.", hint
        # A class may have helpers of its own, so report only what looks like a typo.
        elif (
            guess := closest_match(name.removeprefix("get_"), unset, 0.8)
            or name in _HINTS_FOR_NAMES
        ):
            hint = _HINTS_FOR_NAMES.get(name) or f"Did you mean {guess!r}?"
            hint += " If it is a helper of yours, start its name with an underscore."
            code = "W101" if {guess, name} & _LIKE_HELPERS else "E105"
            yield code, f"The attribute {name!r} has no effect.", hint


def _check_attributes(registration: Registration) -> Iterator[CheckResult]:
    try:
        source = registration.create(Origin(ANY_ORIGIN))
    except Exception as error:
        text = f"The source cannot be instantiated: {one_line(error)}."
        yield "E112", text, "A source's __init__() takes no arguments."
        return
    with site_locale():
        yield from list(_AttributeChecks(registration, source).run())


class _AttributeChecks:
    """Check the attributes that are read for each item, such as `location` and `lastmod`."""

    def __init__(self, registration: Registration, source: Any) -> None:
        self.registration = registration
        self.model = registration.model
        self.source = source
        requested = {"title", *registration.kind.required}
        self.schedule_names = (
            ["listed_from", "listed_until"] if isinstance(source, ModelSource) else []
        )
        names = {name for name, each in ATTRIBUTES.items() if not each.is_on_request} | requested
        # A property may run a query, so its value is not checked.
        self.properties = {
            name
            for name in names
            if isinstance(inspect.getattr_static(source, name), property | cached_property)
        }
        self.values = {name: declared(source, name) for name in sorted(names - self.properties)}

    def run(self) -> Iterator[CheckResult]:
        yield from self._check_signature("items", self.source.items, 0)
        yield from self._check_signature("entries", self.source.entries, 1)
        if self.source.entries is not None and not callable(self.source.entries):
            yield "E113", "entries is not a method.", "Write def entries(self, item)."
        for name, value in self.values.items():
            yield from self._check_signature(name, value, 1)
            if isinstance(value, Route) and (errors := list(self._check_route(name, value))):
                yield from errors
                continue
            for operand in operands(value):
                if is_expression(operand):
                    yield from self._check_expression(name, operand)
                elif operand is not None and not callable(value) and not isinstance(value, Route):
                    yield from self._check_constant(name, operand)
        yield from self._check_required()
        yield from self._check_schedule()
        yield from self._check_split_by()
        yield from self._check_frozen_time()
        yield from self._check_translation_key()
        yield from self._check_languages()

    def _has(self, name: str) -> bool:
        is_provided = name in self.registration.kind.provided
        return is_provided or name in self.properties or self.values.get(name) is not None

    def _check_signature(self, name: str, function: Any, count: int) -> Iterator[CheckResult]:
        """Check that a method can be called with `count` arguments."""
        try:
            if callable(function):
                signature(function).bind(*[None] * count)
        except TypeError:
            item = ", item" * count
            hint = f"Write def {name}(self{item}), or give register() a lambda{item[1:]}: ..."
            yield "E113", f"{name} takes the wrong arguments.", hint
        except ValueError:  # Some built-in functions have no signature to read.
            return

    def _check_route(self, name: str, route: Route) -> Iterator[CheckResult]:
        hint = "Spell it as you would for reverse(), with F() for the row's values."
        if name != "location":
            yield "E117", f"{name} is a Route, which only location can be.", "Use a method."
        elif not isinstance(route.args, list | tuple):
            yield "E117", "location has a Route whose args are not a list.", hint
        elif not isinstance(route.kwargs, Mapping | None):
            yield "E117", "location has a Route whose kwargs are not a dict.", hint
        elif route.args and route.kwargs:
            yield "E117", "location has a Route with both args and kwargs.", hint
        elif any(map(callable, operands(route))):
            yield "E117", "location has a Route whose arguments are not values.", hint
        elif word := self._field_without_f(operands(route)):
            text = f"location has a Route that gives every row the text {word!r}."
            yield "E117", text, f"To read the field, write F({word!r})."
        else:
            try:
                template_for(route)
            except NoReverseMatch as error:
                yield "E117", f"location: {error}", hint

    def _field_without_f(self, arguments: list[Any]) -> str | None:
        """Return a Route argument such as "slug", where F("slug") was probably meant."""
        # Beside an expression, such a word may well be meant as a constant.
        if self.model is None or any(map(is_expression, arguments)):
            return None
        words = (word for word in arguments if isinstance(word, str))
        return next((word for word in words if hasattr(self.model, word.split("__")[0])), None)

    def _check_expression(self, name: str, expression: Any) -> Iterator[CheckResult]:
        if self.model is None or not isinstance(self.source, ModelSource):
            text = f"{name} is an ORM expression, which only a ModelSource can have."
            yield "E114", text, "Subclass ModelSource, or use a method."
            return
        field = _output_field(self.model._default_manager.all(), expression)
        if isinstance(field, Exception):
            # It may name an annotation, which can be checked only if items() runs no query.
            if not isinstance(queryset := self._items, QuerySet) or queryset.query.combinator:
                return
            field = _output_field(queryset, expression)
        attribute = ATTRIBUTES.get(name) or Attribute(name)
        fits: Any = attribute.field_type
        wants_text = fits in (CharField, FileField) and not isinstance(self.values.get(name), Route)
        shown = repr(field_name(expression) or expression)
        if isinstance(field, Exception):
            text = f"{name} is {shown}, which {self.model._meta.label} cannot give"
            if (word := field_name(expression)) is None or "__" in word:
                yield (
                    "E115",
                    f"{text}: {one_line(field)}",
                    "Name fields, or annotations of items().",
                )
            elif hasattr(self.model, word):
                yield "E115", f"{text}: it is no field.", f"Use a method that reads item.{word}."
            else:
                hint = did_you_mean(word, [each.name for each in self.model._meta.get_fields()])
                yield "E115", f"{text}.", f"{hint} Here a string names a field."
        elif wants_text and (other := related_model(self.model, expression)):
            fitting = (each.name for each in other._meta.fields if isinstance(each, fits))
            path = f"{expression.name}__{next(fitting, '...')}"
            text = f"{name} is {shown}, which is a relation to {other._meta.label}."
            yield "E115", text, f"Name one of its fields, as in {path!r}."
        elif not attribute.has_many and leads_to_many(self.model, expression):
            hint = f"Wrap it in an aggregate, such as Max({shown})."
            yield "E115", f"{name} is {shown}, of which a row may have several.", hint
        elif fits is DateField and not isinstance(field, DateField):
            text = f"{name} is {shown}, a {type(field).__name__}."
            yield "E115", text, "Name a DateField or a DateTimeField."

    @cached_property
    def _items(self) -> Any:
        """Return what items() gives, or None if it fails or needs the database."""
        with without_database():
            try:
                return self.source.items() if callable(self.source.items) else self.source.items
            except Exception:
                return None

    def _check_constant(self, name: str, value: Any) -> Iterator[CheckResult]:
        is_linked = self._has("translation_key") or self._has("alternate_urls")
        clean = clean_hreflang if name == "language" and is_linked else ATTRIBUTES[name].clean
        try:
            if clean and not isinstance(value, QuerySet):
                clean(value)
        except ValueError as error:
            hint = "Correct the value, or use a method."
            if isinstance(value, str) and self.model and hasattr(self.model, value):
                hint = f"To read the field, write F({quoted(value)})."
            code = "W106" if TOO_EARLY in str(error) else "E116"
            yield code, f"{name}: {error}.".replace("?.", "?"), hint

    def _check_split_by(self) -> Iterator[CheckResult]:
        given, hint = self.source.split_by, "Name a field, or give an ORM expression."
        if given is None or (expression := split_expression(self.source)) is None:
            return
        if not is_expression(expression):
            yield "E129", f"split_by is {quoted(given)}.", hint
        elif faults := list(self._check_expression("split_by", expression)):
            if field_name(expression) == "language":
                faults = [
                    (code, text, "To split by language, set i18n.") for code, text, _ in faults
                ]
            yield from faults
        elif self._items is not None and not can_schedule(self._items):
            text = "split_by needs items() to give a queryset that is not sliced or combined."
            yield "E129", text, "Register a source for each group instead."
        elif self._items is not None:
            field = _output_field(self._items.all(), expression)
            if isinstance(field, JSONField | BinaryField):
                text = f"split_by gives a {type(field).__name__}, which cannot name a file."
                yield "E129", text, "Cast it to text, or use KT() for a key."
            elif getattr(resolve(self._items.all(), expression), "contains_over_clause", False):
                yield "E129", "split_by is a window function, which cannot be filtered by.", hint

    def _check_schedule(self) -> Iterator[CheckResult]:
        for name in self.schedule_names:
            if isinstance(inspect.getattr_static(self.source, name), property | cached_property):
                continue
            hint = "Name a date field, or give an expression."
            if callable(getattr(self.source, name)):
                # In a class, it may be the user's own helper method, so that is only a warning.
                code = "E128" if name in self.registration.keywords else "W103"
                yield code, f"{name} is a function, so it has no effect.", hint
            elif (bound := bound_of(self.source, name)) is None:
                continue
            elif not is_expression(bound):
                yield "E128", f"{name} is {quoted(bound)}.", hint
            elif errors := list(self._check_expression(name, bound)):
                yield from errors
            elif self._items is not None and not can_schedule(self._items):
                text = f"{name} needs items() to give a queryset that is not sliced or combined."
                yield "E128", text, "Filter by the date in items() instead."

    def _check_frozen_time(self) -> Iterator[CheckResult]:
        """Warn of a queryset that was filtered by now() once, at import."""
        if isinstance(items := self.source.items, QuerySet) and holds_present_time(items):
            text = "items is filtered by a time that was taken once, at start-up."
            hint = "Use listed_from or listed_until, or give items as a function."
            yield "W104", text, hint

    def _check_translation_key(self) -> Iterator[CheckResult]:
        method = self.values.get("translation_key")
        if not callable(method) or not isinstance(queryset := self._items, QuerySet):
            return
        with suppress(NotPlain):
            if isinstance(read_method(method, queryset.model, queryset).formula, Column):
                return
        yield (
            "W105",
            "translation_key is a method that gives something other than one field. So each file "
            "reads the whole table, and holds all of its links in memory.",
            "Name a field, or give an expression.",
        )

    def _check_required(self) -> Iterator[CheckResult]:
        has_location = self._has("location") or self.source.entries is not None
        model = self.model if isinstance(self.source, ModelSource) else None
        if model and not has_location and not hasattr(model, "get_absolute_url"):
            text = f"The source has no location, and {model._meta.label} has no get_absolute_url()."
            yield "E118", text, "Add either one."
        for name in self.registration.kind.required:
            if not self._has(name) and not (name == "title" and self.source.entries):
                yield "E119", f"News needs a {name}.", f"Set {name} on the source."

    def _check_languages(self) -> Iterator[CheckResult]:
        source, has = self.source, self._has
        for name, needs, is_met in [
            ("languages", "i18n = True", source.i18n),
            ("translation_key", "language", has("language")),
            (
                "x_default",
                "i18n, translation_key or alternate_urls",
                source.i18n or has("translation_key") or has("alternate_urls") or source.entries
                or not isinstance(source, ModelSource) or self.values.get("x_default") is False,
            ),
        ]:  # fmt: skip
            if has(name) and not is_met:
                yield (
                    "E120",
                    f"{name} has no effect without {needs}.",
                    f"Add {needs}, or remove it.",
                )
        if source.i18n and (has("language") or has("translation_key")):
            hint = "Use i18n for one row in several languages, or language for one row in each."
            yield "E121", "i18n cannot be combined with language or translation_key.", hint
        if source.entries is not None and has("translation_key"):
            hint = "Give each Entry its alternate_urls."
            yield "E121", "entries() cannot be combined with translation_key.", hint
        if not source.i18n:
            return

        languages = self.values.get("languages")
        if not has("languages"):
            if list(settings.LANGUAGES) == global_settings.LANGUAGES:
                text = "i18n = True would list every language that Django knows."
                yield "E122", text, "Set LANGUAGES in the settings, or languages on the source."
                return
            yield from self._check_constant("languages", languages := settings.LANGUAGES)
        if isinstance(languages, list | tuple):
            if not 0 < len(languages) <= self.registration.limit:
                text = f"languages has {len(languages)} codes, and a row's entries share one file."
                yield "E123", text, "List at least one, and no more than limit."
            yield from self._check_x_default(languages)

    def _check_x_default(self, languages: Any) -> Iterator[CheckResult]:
        """Check that x_default is one of the source's languages."""
        choice = self.values.get("x_default")
        if choice is True or isinstance(choice, str):
            code = normalize_code(settings.LANGUAGE_CODE if choice is True else choice)
            codes = {normalize_code(code_of(language)): "/" for language in languages}
            if not closest_link(code, codes):
                text = f"x_default stands for {code!r}, which is not among its languages."
                yield "E124", text, f"Choose from: {', '.join(codes)}."


def _output_field(queryset: QuerySet[Any, Any], expression: Any) -> Any:
    """Return the expression's output field, or the exception that resolving it raised."""
    try:
        field = resolve(queryset, expression).output_field
        return field.output_field if isinstance(field, GeneratedField) else field
    except Exception as error:
        return error
