"""Check the attributes that are read for each item of a source, such as `location`."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from django.conf import global_settings, settings
from django.db.models import (
    BinaryField,
    CharField,
    DateField,
    FileField,
    GeneratedField,
    JSONField,
    QuerySet,
)
from django.urls import NoReverseMatch

from ..building.formulas import Column, NotPlain
from ..building.methods import read_method
from ..building.reverse import template_for
from ..conf import Origin, site_locale
from ..formats.urls import ANY_ORIGIN
from ..formats.values import (
    TOO_EARLY,
    clean_hreflang,
    closest_link,
    code_of,
    normalize_code,
    one_line,
    quoted,
)
from ..rows.orm import field_name, is_expression, leads_to_many, related_model, resolve
from ..rows.schedule import can_schedule, holds_present_time
from ..sources.base import (
    ATTRIBUTES,
    Attribute,
    ModelSource,
    Route,
    bound_of,
    declared,
    operands,
    split_expression,
)
from ..sources.discovery import signature, without_database
from ..sources.kinds import CheckResult
from ..sources.registry import Registration
from .messages import did_you_mean

# These filter the query, so they cannot be methods.
_READ_BY_THE_DATABASE = ("split_by", "listed_from", "listed_until")
_FIELD_OR_EXPRESSION = "Name a field, or give an ORM expression."


def check_attributes(registration: Registration) -> Iterator[CheckResult]:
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
        names = {name for name, each in ATTRIBUTES.items() if not each.is_opt_in} | requested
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
            yield from self._check_value(name, value)
        yield from self._check_required()
        if isinstance(self.source, ModelSource):
            yield from self._check_bound("listed_from")
            yield from self._check_bound("listed_until")
        yield from self._check_split_by()
        yield from self._check_frozen_time()
        yield from self._check_translation_key()
        yield from self._check_needless_language_attributes()
        yield from self._check_language_conflicts()
        if self.source.i18n:
            yield from self._check_languages()

    def _check_value(self, name: str, value: Any) -> Iterator[CheckResult]:
        yield from self._check_signature(name, value, 1)
        is_route = isinstance(value, Route)
        errors = list(self._check_route(name, value)) if is_route else []
        if errors:
            yield from errors
            return
        for operand in operands(value):
            if is_expression(operand):
                yield from self._check_expression(name, operand)
            elif operand is not None and not callable(value) and not is_route:
                yield from self._check_constant(name, operand)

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
        else:
            yield from self._check_route_arguments(route, hint)

    def _check_route_arguments(self, route: Route, hint: str) -> Iterator[CheckResult]:
        word = self._field_without_f(operands(route))
        if word:
            text = f"location has a Route that gives every row the text {word!r}."
            yield "E117", text, f"To read the field, write F({word!r})."
            return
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
            other_way = "register a source for each group" if name == "split_by" else "use a method"
            yield "E114", text, f"Subclass ModelSource, or {other_way}."
            return
        field = _output_field(self.model._default_manager.all(), expression)
        if isinstance(field, Exception):
            # It may name an annotation, which can be checked only if items() runs no query.
            if not isinstance(self._items, QuerySet) or self._items.query.combinator:
                return
            field = _output_field(self._items, expression)
        subject = f"{name} is {field_name(expression) or expression!r}"
        if isinstance(field, Exception):
            yield self._cannot_give(name, expression, field, subject)
        else:
            yield from self._check_output(name, expression, field, subject)

    def _cannot_give(
        self, name: str, expression: Any, error: Exception, subject: str
    ) -> CheckResult:
        """Describe an expression that the model's rows do not have."""
        assert self.model is not None
        text, word = (
            f"{subject}, which {self.model._meta.label} cannot give",
            field_name(expression),
        )
        if word is None or "__" in word:
            return "E115", f"{text}: {one_line(error)}", "Name fields, or annotations of items()."
        if not hasattr(self.model, word):
            hint = did_you_mean(word, [each.name for each in self.model._meta.get_fields()])
            return "E115", f"{text}.", f"{hint} Here a string names a field."
        if name in _READ_BY_THE_DATABASE:
            return "E115", f"{text}: it is no field.", _FIELD_OR_EXPRESSION
        return "E115", f"{text}: it is no field.", f"Use a method that reads item.{word}."

    def _check_output(
        self, name: str, expression: Any, field: Any, subject: str
    ) -> Iterator[CheckResult]:
        """Check that an expression gives what the attribute takes."""
        assert self.model is not None
        attribute = ATTRIBUTES.get(name) or Attribute(name)
        fits: Any = attribute.field_type
        wants_text = fits in (CharField, FileField) and not isinstance(self.values.get(name), Route)
        other = related_model(self.model, expression) if wants_text else None
        if other:
            path = f"{expression.name}__{_example_field(other, fits)}"
            text = f"{subject}, which is a relation to {other._meta.label}."
            yield "E115", text, f"Name one of its fields, as in {path!r}."
        elif not attribute.has_many and leads_to_many(self.model, expression):
            shown = field_name(expression) or expression
            hint = f"Wrap it in an aggregate, such as Max({shown!r})."
            yield "E115", f"{subject}, of which a row may have several.", hint
        elif fits is DateField and not isinstance(field, DateField):
            text = f"{subject}, a {type(field).__name__}."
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
        expression = split_expression(self.source)
        if expression is None:
            return
        if not is_expression(expression):
            hint = _FIELD_OR_EXPRESSION
            if not isinstance(self.source, ModelSource):
                hint = "Register a source for each group instead."
            yield "E129", f"split_by is {quoted(self.source.split_by)}.", hint
            return
        faults = list(self._check_expression("split_by", expression))
        for code, text, hint in faults:
            is_language = field_name(expression) == "language"
            yield code, text, self._how_to_split_by_language(hint) if is_language else hint
        if not faults and self._items is not None:
            yield from self._check_groups(expression)

    def _how_to_split_by_language(self, general_hint: str) -> str:
        if not self._has("language"):
            return "To split by language, set i18n."
        # Such a source may not have i18n.
        if isinstance(self.source, ModelSource):
            return "Name the field that holds a row's language, or give an ORM expression."
        return general_hint

    def _check_groups(self, expression: Any) -> Iterator[CheckResult]:
        """Check that the items can be filtered by a value of `split_by`."""
        if not can_schedule(self._items):
            text = "split_by needs items() to give a queryset that is not sliced or combined."
            yield "E129", text, "Register a source for each group instead."
            return
        field = _output_field(self._items.all(), expression)
        if isinstance(field, JSONField | BinaryField):
            text = f"split_by gives a {type(field).__name__}, which cannot name a file."
            yield "E129", text, "Cast it to text, or use KT() for a key."
        elif getattr(resolve(self._items.all(), expression), "contains_over_clause", False):
            text = "split_by is a window function, which cannot be filtered by."
            yield "E129", text, _FIELD_OR_EXPRESSION

    def _check_bound(self, name: str) -> Iterator[CheckResult]:
        """Check `listed_from` or `listed_until`."""
        if isinstance(inspect.getattr_static(self.source, name), property | cached_property):
            return
        hint = "Name a date field, or give an expression."
        if callable(getattr(self.source, name)):
            # In a class, it may be the user's own helper method, so that is only a warning.
            code = "E128" if name in self.registration.keywords else "W103"
            yield code, f"{name} is a function, so it has no effect.", hint
        bound = bound_of(self.source, name)
        if bound is None:
            return
        if not is_expression(bound):
            yield "E128", f"{name} is {quoted(bound)}.", hint
            return
        errors = list(self._check_expression(name, bound))
        yield from errors
        if not errors and self._items is not None and not can_schedule(self._items):
            text = f"{name} needs items() to give a queryset that is not sliced or combined."
            yield "E128", text, "Filter by the date in items() instead."

    def _check_frozen_time(self) -> Iterator[CheckResult]:
        """Warn of a queryset that was filtered by now() once, at import."""
        items = self.source.items
        if isinstance(items, QuerySet) and holds_present_time(items):
            text = "items is filtered by a time that was taken once, at start-up."
            hint = "Use listed_from or listed_until, or give items as a function."
            yield "W104", text, hint

    def _check_translation_key(self) -> Iterator[CheckResult]:
        method = self.values.get("translation_key")
        if not callable(method) or not isinstance(self._items, QuerySet):
            return
        queryset = self._items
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

    def _check_needless_language_attributes(self) -> Iterator[CheckResult]:
        lacking = {}
        if not self.source.i18n:
            lacking["languages"] = "i18n = True"
        if not self._has("language"):
            lacking["translation_key"] = "language"
        if not self._may_have_links() and self.values.get("x_default") is not False:
            lacking["x_default"] = "i18n, translation_key or alternate_urls"
        for name, needs in lacking.items():
            if self._has(name):
                text = f"{name} has no effect without {needs}."
                yield "E120", text, f"Add {needs}, or remove it."

    def _may_have_links(self) -> bool:
        if self.source.i18n or self._has("translation_key") or self._has("alternate_urls"):
            return True
        # An Entry, from entries() or in a plain source's items, may bring its own.
        return bool(self.source.entries) or not isinstance(self.source, ModelSource)

    def _check_language_conflicts(self) -> Iterator[CheckResult]:
        source, has = self.source, self._has
        if source.i18n and (has("language") or has("translation_key")):
            hint = "Use i18n for one row in several languages, or language for one row in each."
            yield "E121", "i18n cannot be combined with language or translation_key.", hint
        if source.entries is not None and has("translation_key"):
            hint = "Give each Entry its alternate_urls."
            yield "E121", "entries() cannot be combined with translation_key.", hint

    def _check_languages(self) -> Iterator[CheckResult]:
        """Check the languages that an `i18n` source is listed in."""
        languages = self.values.get("languages")
        if not self._has("languages"):
            if list(settings.LANGUAGES) == global_settings.LANGUAGES:
                text = "i18n = True would list every language that Django knows."
                yield "E122", text, "Set LANGUAGES in the settings, or languages on the source."
                return
            languages = settings.LANGUAGES
            yield from self._check_constant("languages", languages)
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


def _example_field(model: Any, field_type: Any) -> str:
    """Return the name of the model's first field of that type, or "..." if it has none."""
    return next((each.name for each in model._meta.fields if isinstance(each, field_type)), "...")
