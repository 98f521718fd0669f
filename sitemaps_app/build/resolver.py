"""Speed up the `reverse()` calls that a source's methods make, in the building thread alone.

`reverse()` asks for the resolver of the thread's URLconf. While methods are called, that URLconf is
an equal name with a copy of the resolver, which remembers each view's pattern. The site's own
resolvers are not changed. This uses Django's private API, so each pattern's first result is checked
against Django's, and Django decides every case in doubt.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import partial
from typing import Any

from django.urls import get_resolver, get_urlconf, set_urlconf
from django.urls.resolvers import get_ns_resolver
from django.utils.translation import get_language

from ..rows.orm import setting_to
from .reverse import UrlTemplate, make_template

# For each way that `reverse()` has been called in this block, its template or None.
_templates: ContextVar[dict[tuple[Any, ...], UrlTemplate | None]] = ContextVar("templates")


class _Urlconf(str):
    """Equal a URLconf's name, but have an entry of its own in Django's cache of resolvers."""

    __slots__ = ()


@contextmanager
def quick_reverse() -> Iterator[None]:
    """Have `reverse()` look up each view's pattern only once within a `with` block."""
    name = get_urlconf()
    urlconf = _Urlconf(name) if type(name) is str else name
    if urlconf is not name:
        _prepare(get_resolver(urlconf), get_resolver(name))
    set_urlconf(urlconf)
    try:
        with setting_to(_templates, {}):
            yield
    finally:
        if get_urlconf() is urlconf:  # Unless a method has set another.
            set_urlconf(name)


def _prepare(twin: Any, real: Any) -> None:
    """Make `twin` stand in for `real` in the active language, until Django clears its caches."""
    copied = vars(twin).get("sitemaps_copied", {})
    if twin is not real and copied.get(get_language()) is not real.namespace_dict:
        if not copied:
            _stand_in(twin, real)
        _copy_namespaces(twin, real, "", {})
        twin.sitemaps_copied = {**copied, get_language(): real.namespace_dict}


def _stand_in(twin: Any, real: Any) -> None:
    vars(twin).update(vars(real), _reverse_with_prefix=partial(_reverse, real))


def _copy_namespaces(twin: Any, real: Any, prefix: str, converters: dict[str, Any]) -> None:
    """Give `twin` copies of the namespaces, since `reverse()` keeps a resolver for each of them."""
    namespaces = {}
    for name, (pattern, inner) in real.namespace_dict.items():
        inner_twin, inner_prefix = copy(inner), prefix + pattern
        inner_converters = {**converters, **inner.pattern.converters}
        pairs: Any = tuple(inner_converters.items())
        both = [inner_twin, inner]
        _stand_in(*(get_ns_resolver(inner_prefix, r, pairs) if inner_prefix else r for r in both))
        _copy_namespaces(inner_twin, inner, inner_prefix, inner_converters)
        namespaces[name] = pattern, inner_twin
    twin._namespace_dict = {**twin._namespace_dict, get_language(): namespaces}


def _reverse(real: Any, view: Any, prefix: str, /, *args: Any, **kwargs: Any) -> str:
    """Do what `real._reverse_with_prefix()` does."""
    templates = _templates.get({})
    key = real, view, prefix, get_language(), len(args), *kwargs
    values = args or tuple(kwargs.values())
    if (template := templates.get(key)) and (path := template.fill_one(values)):
        return path
    result: str = real._reverse_with_prefix(view, prefix, *args, **kwargs)
    if key not in templates:
        template = make_template(real.reverse_dict.getlist(view), prefix, len(args), list(kwargs))
        templates[key] = template if template and template.fill_one(values) == result else None
    return result
