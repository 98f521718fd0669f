"""Checks of the attributes that are read for each item."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from django.conf import global_settings, settings
from django.db.models import CharField, DateField, FileField, GeneratedField, QuerySet
from django.urls import NoReverseMatch

from ..conf.origins import Origin, site_locale
from ..listing.reversing import template_for
from ..protocol.entries.dates import TOO_EARLY
from ..protocol.entries.languages import clean_hreflang, closest_link, code_of, normalize_code
from ..protocol.entries.text import one_line, quoted
from ..protocol.entries.urls import ANY_ORIGIN
from ..rows.paths import field_name, is_expression, leads_to_many, related_model, resolve
from ..rows.schedule import can_schedule, holds_present_time
from ..sources.attributes import ATTRIBUTES, bound_of, declared, operands
from ..sources.base import ModelSource, Route
from ..sources.kinds import CheckResult
from ..sources.methods.formulas import Column, NotPlain
from ..sources.methods.reader import read_method
from ..sources.probing import without_database
from ..sources.registry import Registration
from ..sources.signatures import signature
from .messages import suggest


def check_attributes(registration: Registration) -> Iterator[CheckResult]:
    try:
        source = registration.create(Origin(ANY_ORIGIN))
    except Exception as error:
        text = f"It cannot be made: {one_line(error)}."
        yield "E112", text, "A source's __init__() takes no arguments."
        return
    with site_locale():
        yield from list(_Inspection(registration, source).findings())


class _Inspection:
    def __init__(self, registration: Registration, source: Any) -> None:
        self.registration = registration
        self.model = registration.model
        self.source = source
        requested = {"title", *registration.kind.required}
        self.bounds = ["listed_from", "listed_until"] if isinstance(source, ModelSource) else []
        names = {name for name, each in ATTRIBUTES.items() if not each.is_on_request} | requested
        # A property may run a query, so it is left unread.
        self.unread = {
            name
            for name in names
            if isinstance(inspect.getattr_static(source, name), property | cached_property)
        }
        self.values = {name: declared(source, name) for name in sorted(names - self.unread)}

    def findings(self) -> Iterator[CheckResult]:
        yield from self._signature("items", self.source.items, 0)
        yield from self._signature("entries", self.source.entries, 1)
        if self.source.entries is not None and not callable(self.source.entries):
            yield "E113", "entries is not a method.", "Write def entries(self, item)."
        for name, value in self.values.items():
            yield from self._signature(name, value, 1)
            if isinstance(value, Route) and (faults := list(self._route(name, value))):
                yield from faults
                continue
            for operand in operands(value):
                if is_expression(operand):
                    yield from self._expression(name, operand)
                elif operand is not None and not callable(value) and not isinstance(value, Route):
                    yield from self._constant(name, operand)
        yield from self._required()
        yield from self._schedule()
        yield from self._frozen_time()
        yield from self._translation_cost()
        yield from self._languages()

    def _has(self, name: str) -> bool:
        is_supplied = name in self.registration.kind.supplied
        return is_supplied or name in self.unread or self.values.get(name) is not None

    def _signature(self, name: str, function: Any, count: int) -> Iterator[CheckResult]:
        try:
            if callable(function):
                signature(function).bind(*[None] * count)
        except TypeError:
            item = ", item" * count
            hint = f"Write def {name}(self{item}), or give register() a lambda{item[1:]}: ..."
            yield "E113", f"{name} takes the wrong arguments.", hint
        except ValueError:  # Some built-in functions have no signature to read.
            return

    def _route(self, name: str, route: Route) -> Iterator[CheckResult]:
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
        # Beside an expression, such a word may well be meant as a constant.
        if self.model is None or any(map(is_expression, arguments)):
            return None
        words = (word for word in arguments if isinstance(word, str))
        return next((word for word in words if hasattr(self.model, word.split("__")[0])), None)

    def _expression(self, name: str, expression: Any) -> Iterator[CheckResult]:
        if self.model is None or not isinstance(self.source, ModelSource):
            text = f"{name} is an ORM expression, which only a ModelSource can have."
            yield "E114", text, "Subclass ModelSource, or use a method."
            return
        field = _output_field(self.model._default_manager.all(), expression)
        if isinstance(field, Exception):
            # It may be an annotation. If items() cannot be read here, there is no telling.
            if not isinstance(queryset := self._items, QuerySet) or queryset.query.combinator:
                return
            field = _output_field(queryset, expression)
        fits: Any = ATTRIBUTES[name].field_type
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
                hint = suggest(word, [each.name for each in self.model._meta.get_fields()])
                yield "E115", f"{text}.", f"{hint} Here a string names a field."
        elif wants_text and (other := related_model(self.model, expression)):
            fitting = (each.name for each in other._meta.fields if isinstance(each, fits))
            path = f"{expression.name}__{next(fitting, '...')}"
            text = f"{name} is {shown}, which is a relation to {other._meta.label}."
            yield "E115", text, f"Name one of its fields, as in {path!r}."
        elif not ATTRIBUTES[name].has_many and leads_to_many(self.model, expression):
            hint = f"Wrap it in an aggregate, such as Max({shown})."
            yield "E115", f"{name} is {shown}, of which a row may have several.", hint
        elif fits is DateField and not isinstance(field, DateField):
            text = f"{name} is {shown}, a {type(field).__name__}."
            yield "E115", text, "Name a DateField or a DateTimeField."

    @cached_property
    def _items(self) -> Any:
        with without_database():
            try:
                return self.source.items() if callable(self.source.items) else self.source.items
            except Exception:
                return None

    def _constant(self, name: str, value: Any) -> Iterator[CheckResult]:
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

    def _schedule(self) -> Iterator[CheckResult]:
        for name in self.bounds:
            if isinstance(inspect.getattr_static(self.source, name), property | cached_property):
                continue
            hint = "Name a date field, or give an expression."
            if callable(getattr(self.source, name)):
                # In a class, it may be a helper that was there before the attribute was.
                code = "E128" if name in self.registration.keywords else "W103"
                yield code, f"{name} is a function, so it has no effect.", hint
            elif (bound := bound_of(self.source, name)) is None:
                continue
            elif not is_expression(bound):
                yield "E128", f"{name} is {quoted(bound)}.", hint
            elif faults := list(self._expression(name, bound)):
                yield from faults
            elif self._items is not None and not can_schedule(self._items):
                text = f"{name} needs items() to give a queryset that is not sliced or combined."
                yield "E128", text, "Filter by the date in items() instead."

    def _frozen_time(self) -> Iterator[CheckResult]:
        if isinstance(items := self.source.items, QuerySet) and holds_present_time(items):
            text = "Its items are filtered by a time that was taken once, at start-up."
            hint = "Use listed_from or listed_until, or give items as a function."
            yield "W104", text, hint

    def _translation_cost(self) -> Iterator[CheckResult]:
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

    def _required(self) -> Iterator[CheckResult]:
        has_way = self._has("location") or self.source.entries is not None
        model = self.model if isinstance(self.source, ModelSource) else None
        if model and not has_way and not hasattr(model, "get_absolute_url"):
            text = f"It has no location, and {model._meta.label} has no get_absolute_url()."
            yield "E118", text, "Add either one."
        for name in self.registration.kind.required:
            if not self._has(name) and not (name == "title" and self.source.entries):
                yield "E119", f"News needs a {name}.", f"Set {name} on the source."

    def _languages(self) -> Iterator[CheckResult]:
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
        if source.entries is not None and (source.i18n or has("translation_key")):
            hint = "Yield an Entry for each language, with alternate_urls."
            yield "E121", "entries() cannot be combined with i18n or translation_key.", hint
        if not source.i18n:
            return

        languages = self.values.get("languages")
        if not has("languages"):
            if list(settings.LANGUAGES) == global_settings.LANGUAGES:
                text = "i18n = True would list every language that Django knows."
                yield "E122", text, "Set LANGUAGES in the settings, or languages on the source."
                return
            yield from self._constant("languages", languages := settings.LANGUAGES)
        if isinstance(languages, list | tuple):
            if not 0 < len(languages) <= self.registration.limit:
                text = f"languages has {len(languages)} codes, and a row's entries share one file."
                yield "E123", text, "List at least one, and no more than limit."
            yield from self._served(languages)

    def _served(self, languages: Any) -> Iterator[CheckResult]:
        """x_default must find one of the source's languages."""
        choice = self.values.get("x_default")
        if choice is True or isinstance(choice, str):
            code = normalize_code(settings.LANGUAGE_CODE if choice is True else choice)
            codes = {normalize_code(code_of(language)): "/" for language in languages}
            if not closest_link(code, codes):
                text = f"x_default stands for {code!r}, which is not among its languages."
                yield "E124", text, f"Choose from: {', '.join(codes)}."


def _output_field(queryset: QuerySet[Any, Any], expression: Any) -> Any:
    """The field that the expression gives, or the exception that says why there is none."""
    try:
        field = resolve(queryset, expression).output_field
        return field.output_field if isinstance(field, GeneratedField) else field
    except Exception as error:
        return error
