"""Reverse a URL for a whole batch of rows, looking up its pattern only once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import quote

from django.urls import NoReverseMatch, get_resolver, get_script_prefix, get_urlconf, reverse

from ..formats.urls import PATH_PUNCTUATION, count_outside_path
from ..formats.values import join_columns
from ..private_api import DEFAULT_CONVERTERS, get_ns_resolver, warn_once
from ..sources.base import Route

_PLACEHOLDER = re.compile(r"%\((\w+)\)s")
_NEEDS_NO_QUOTING = rf"(?=[A-Za-z0-9{re.escape(PATH_PUNCTUATION)}]*\Z)"
_CHARACTER_CLASS = re.compile(r"\(\?P<(\w+)>(\[[^][\\]+\]\+)\)")  # As in (?P<pk>[0-9]+).


def reverse_one(route: Route, values: Sequence[Any]) -> str:
    """Call `reverse()` with `values` as the route's arguments, the positional ones first."""
    count = len(route.args)
    kwargs = dict(zip(route.kwargs or (), values[count:], strict=True))
    return reverse(route.viewname, args=values[:count], kwargs=kwargs)


def refuse_nulls(route: Route, values: Sequence[Any]) -> None:
    """Raise ValueError for a null argument, which `reverse()` would write as the word "None"."""
    positions, keywords = range(1, len(route.args) + 1), route.kwargs or ()
    for name, value in zip([*positions, *keywords], values, strict=True):
        if value is None:
            raise ValueError(
                f"the Route's argument {name!r} is null; set it, or leave the row out of items()"
            )


@dataclass(frozen=True)
class UrlTemplate:
    """Hold the first pattern that `reverse()` would try, in the language active at the time."""

    literals: list[str]  # The text around the placeholders.
    slots: list[int]  # Which argument goes into each placeholder.
    to_url: Sequence[Callable[[Any], Any] | None]
    pattern: str  # The regular expression that a path must start with.
    # Where the pattern is only text and character classes: a test for each argument.
    class_tests: Sequence[Callable[[str], Any]] | None

    def fill(self, arguments: Sequence[Sequence[Any]], count: int) -> list[str | None]:
        """Return a path for each row, with None where `reverse()` must decide."""
        try:
            texts = [
                list(map(str, map(to_url, column) if to_url else column))
                for to_url, column in zip(self.to_url, arguments, strict=True)
            ]
            pieces: list[str | list[str]] = ["\n" + self.literals[0]]
            for slot, literal in zip(self.slots, self.literals[1:], strict=True):
                pieces += [texts[slot], literal]
            lines = join_columns(pieces, count)
            paths: list[Any] = lines.split("\n")[1:]
            if len(paths) != count:  # An argument holds a line break.
                return [None] * count
            is_clean = count_outside_path(lines) == count and "\n//" not in lines
            if is_clean and (self._pass_class_tests(texts) or all(map(self._matches, paths))):
                return paths
            return list(map(self._quoted, paths))
        except Exception:  # reverse() meets it again, for the row at fault alone.
            return [None] * count

    def fill_one(self, values: Sequence[Any]) -> str | None:
        """Return one row's path, or None where `reverse()` must decide."""
        try:
            if self._has_converters:
                values = [f(v) if f else v for f, v in zip(self.to_url, values, strict=True)]
            path = self._format(*values)
        except Exception:  # reverse() meets it again.
            return None
        return path if self._matches_unquoted(path) else self._quoted(path)

    def _quoted(self, path: str) -> str | None:
        return quote(path, safe=PATH_PUNCTUATION) if self._matches(path) else None

    @cached_property
    def _matches(self) -> Callable[[str], Any]:
        return re.compile(f"(?!//)(?:{self.pattern})").match

    @cached_property
    def _matches_unquoted(self) -> Callable[[str], Any]:
        return re.compile(f"(?!//){_NEEDS_NO_QUOTING}(?:{self.pattern})").match

    @cached_property
    def _has_converters(self) -> bool:
        return any(self.to_url)

    @cached_property
    def _format(self) -> Callable[..., str]:
        first, *rest = (text.replace("{", "{{").replace("}", "}}") for text in self.literals)
        parts = (f"{{{slot}!s}}{text}" for slot, text in zip(self.slots, rest, strict=True))
        return "".join([first, *parts]).format

    def _pass_class_tests(self, texts: list[list[str]]) -> bool:
        return self.class_tests is not None and all(
            all(column) and test("".join(column))
            for test, column in zip(self.class_tests, texts, strict=True)
        )


def template_for(route: Route) -> UrlTemplate | None:
    """Return a route's template, or None if none is sure to agree with `reverse()`.

    Raise NoReverseMatch if no pattern takes the route's arguments.
    """
    try:
        return _find_template(route)
    except NoReverseMatch:
        raise
    except Exception as error:  # How a resolver holds its patterns is private to Django.
        warn_once("template_for", error, "methods that call reverse() are slower")
        return None


def _find_template(route: Route) -> UrlTemplate | None:
    patterns, names = _patterns(route.viewname), list(route.kwargs or ())
    if next(_fitting(patterns, len(route.args), names), None) is None:
        given = f"{len(route.args)} positional arguments" if route.args else f"the keywords {names}"
        raise NoReverseMatch(f"No URL pattern named {route.viewname!r} takes {given}.")
    return make_template(patterns, get_script_prefix(), len(route.args), names)


def make_template(
    patterns: list[Any], prefix: str, arg_count: int, names: list[str]
) -> UrlTemplate | None:
    """Return a template of the first of a view's patterns that takes these arguments, if any."""
    for text, parameters, pattern, converters in _fitting(patterns, arg_count, names):
        order = tuple(parameters if arg_count else names)
        if (arg_count and names) or set(order) != set(parameters):
            return None
        # Django's own converters do what str() does.
        custom = {k: c for k, c in converters.items() if c not in DEFAULT_CONVERTERS.values()}
        to_url = tuple(custom[name].to_url if name in custom else None for name in order)
        return _template(prefix, text, pattern, order, to_url)
    return None


@lru_cache(maxsize=256)
def _template(
    prefix: str, text: str, pattern: str, order: tuple[str, ...], to_url: tuple[Any, ...]
) -> UrlTemplate | None:
    """`text` is a path with placeholders, and `order` names the arguments as they are given."""
    literals, placeholders = _PLACEHOLDER.split(text)[::2], _PLACEHOLDER.findall(text)
    if "%" in "".join(literals):
        return None
    return UrlTemplate(
        [prefix + literals[0], *literals[1:]],
        [order.index(name) for name in placeholders],
        to_url,
        re.escape(prefix) + pattern,
        _class_tests(pattern, literals, placeholders, order),
    )


def _fitting(patterns: list[Any], arg_count: int, names: list[str]) -> Iterator[tuple[Any, ...]]:
    """Yield the patterns that take so many positional arguments, or else these keywords."""
    for shapes, pattern, defaults, converters in patterns:
        for text, parameters in shapes:
            takes_names = set(names).symmetric_difference(parameters) <= set(defaults)
            if len(parameters) == arg_count if arg_count else takes_names:
                yield text, parameters, pattern, converters


def _class_tests(
    pattern: str, literals: list[str], placeholders: list[str], order: Sequence[str]
) -> Sequence[Callable[[str], Any]] | None:
    classes = dict(_CHARACTER_CLASS.findall(pattern))
    around = [*map(re.escape, literals[:-1]), re.escape(literals[-1]) + r"\Z"]
    if list(classes) != placeholders or _CHARACTER_CLASS.split(pattern)[::3] != around:
        return None
    return [re.compile(classes[name]).fullmatch for name in order]


def _patterns(viewname: Any) -> list[Any]:
    """Return the URL patterns of a view name, following namespaces as `reverse()` does."""
    resolver: Any = get_resolver(get_urlconf())
    *namespaces, view = viewname.split(":") if isinstance(viewname, str) else [viewname]
    prefix, converters = "", {}
    for namespace in namespaces:
        instances = resolver.app_dict.get(namespace, [namespace])
        instance = namespace if namespace in instances else instances[0]
        if instance not in resolver.namespace_dict:
            return []
        pattern, resolver = resolver.namespace_dict[instance]
        prefix += pattern
        converters.update(resolver.pattern.converters)
    if prefix:
        resolver = get_ns_resolver(prefix, resolver, tuple(converters.items()))
    return list(resolver.reverse_dict.getlist(view))
