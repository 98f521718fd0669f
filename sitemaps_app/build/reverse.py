"""`reverse()` for a batch of rows, with the URL pattern looked up once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any
from urllib.parse import quote

from django.urls import NoReverseMatch, get_resolver, get_script_prefix, get_urlconf, reverse
from django.urls.converters import DEFAULT_CONVERTERS
from django.urls.resolvers import get_ns_resolver

from ..formats.urls import PATH_PUNCTUATION, count_outside_path
from ..sources.base import Route

_PLACEHOLDER = re.compile(r"%\((\w+)\)s")
_RUN = re.compile(r"\(\?P<(\w+)>(\[[^][\\]+\]\+)\)")  # As in (?P<pk>[0-9]+).


def reverse_one(route: Route, values: Sequence[Any]) -> str:
    """`values` stand for the route's arguments, the positional ones first."""
    count = len(route.args)
    kwargs = dict(zip(route.kwargs or (), values[count:], strict=True))
    return reverse(route.viewname, args=values[:count], kwargs=kwargs)


def refuse_nulls(route: Route, values: Sequence[Any]) -> None:
    """Raise ValueError for a null argument, which `reverse()` would write as the word "None"."""
    for name, value in zip(
        [*range(1, len(route.args) + 1), *(route.kwargs or ())], values, strict=True
    ):
        if value is None:
            raise ValueError(
                f"the Route's argument {name!r} is null; set it, or leave the row out of items()"
            )


@dataclass(frozen=True)
class Template:
    """The first pattern that `reverse()` would try, under the language active at the time."""

    literals: list[str]  # The text around the placeholders.
    slots: list[int]  # Which argument goes into each placeholder.
    to_url: list[Callable[[Any], Any] | None]
    matches: Callable[[str], Any]
    # Where the pattern is only text and runs of characters: a test of each argument's characters.
    runs: list[Callable[[str], Any]] | None

    def fill(self, arguments: Sequence[Sequence[Any]], count: int) -> list[str | None]:
        """A path for each row; None where `reverse()` must decide."""
        try:
            texts = [
                list(map(str, map(to_url, column) if to_url else column))
                for to_url, column in zip(self.to_url, arguments, strict=True)
            ]
            pieces: list[Iterable[str]] = [repeat(self.literals[0], count)]
            for slot, literal in zip(self.slots, self.literals[1:], strict=True):
                pieces += [texts[slot], repeat(literal)]
            paths: list[Any] = list(map("".join, zip(*pieces, strict=False)))
            lines = "\n" + "\n".join(paths)
            is_clean = count_outside_path(lines) == count and "\n//" not in lines
            if is_clean and (self._are_runs(texts) or all(map(self.matches, paths))):
                return paths
            return [
                quote(path, safe=PATH_PUNCTUATION)
                if self.matches(path) and not path.startswith("//")
                else None
                for path in paths
            ]
        except Exception:  # reverse() meets it again, for the row at fault alone.
            return [None] * count

    def _are_runs(self, texts: list[list[str]]) -> bool:
        return self.runs is not None and all(
            all(column) and is_run("".join(column))
            for is_run, column in zip(self.runs, texts, strict=True)
        )


def template_for(route: Route) -> Template | None:
    """None where no template is sure to agree with `reverse()`. Raises if no pattern can fit."""
    names = list(route.kwargs or ())
    for shapes, pattern, defaults, converters in _patterns(route.viewname):
        for text, parameters in shapes:
            if route.args:
                if len(parameters) != len(route.args):
                    continue
            elif not set(names).symmetric_difference(parameters) <= set(defaults):
                continue
            order = parameters if route.args else names
            literals, placeholders = _PLACEHOLDER.split(text)[::2], _PLACEHOLDER.findall(text)
            if (route.args and names) or set(order) != set(parameters) or "%" in "".join(literals):
                return None
            prefix = get_script_prefix()
            # Django's own converters do what str() does.
            custom = {k: c for k, c in converters.items() if c not in DEFAULT_CONVERTERS.values()}
            return Template(
                [prefix + literals[0], *literals[1:]],
                [order.index(name) for name in placeholders],
                [custom[name].to_url if name in custom else None for name in order],
                re.compile(f"^{re.escape(prefix)}{pattern}").search,
                _runs(pattern, literals, placeholders, order),
            )
    given = f"{len(route.args)} positional arguments" if route.args else f"the keywords {names}"
    raise NoReverseMatch(f"No URL pattern named {route.viewname!r} takes {given}.")


def _runs(
    pattern: str, literals: list[str], placeholders: list[str], order: list[str]
) -> list[Callable[[str], Any]] | None:
    runs = dict(_RUN.findall(pattern))
    if list(runs) != placeholders or _RUN.split(pattern)[::3] != [
        *map(re.escape, literals[:-1]),
        re.escape(literals[-1]) + r"\Z",
    ]:
        return None
    return [re.compile(runs[name]).fullmatch for name in order]


def _patterns(viewname: Any) -> list[Any]:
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
        resolver = get_ns_resolver(prefix, resolver, tuple(converters.items()))  # type: ignore[arg-type,unused-ignore]
    return list(resolver.reverse_dict.getlist(view))
