"""Speed up the `reverse()` calls that a source's methods make, in the building thread alone.

`reverse()` asks for the resolver of the thread's URLconf. While methods are called, that URLconf is
an equal name with a copy of the resolver, which remembers each view's pattern. The site's own
resolvers are not changed. This uses Django's private API, so each pattern's first result is checked
against Django's, and Django decides every case in doubt.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.urls import get_resolver, get_urlconf, set_urlconf
from django.utils.translation import get_language

from .. import private_api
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
    urlconf = name
    if type(name) is str:
        twin = _Urlconf(name)
        if private_api.stand_in_for_resolver(get_resolver(twin), get_resolver(name), _reverse):
            urlconf = twin
    set_urlconf(urlconf)
    try:
        with setting_to(_templates, {}):
            yield
    finally:
        if get_urlconf() is urlconf:  # Unless a method has set another.
            set_urlconf(name)


def _reverse(
    djangos_reverse: Callable[..., str],
    patterns_of: Callable[[Any], list[Any]],
    view: Any,
    prefix: str,
    /,
    *args: Any,
    **kwargs: Any,
) -> str:
    """Do what `djangos_reverse` does, by filling a template once one has agreed with it."""
    templates = _templates.get({})
    key = djangos_reverse, view, prefix, get_language(), len(args), *kwargs
    values = args or tuple(kwargs.values())
    template = templates.get(key)
    path = template.fill_one(values) if template else None
    if path:
        return path
    path = djangos_reverse(view, prefix, *args, **kwargs)
    if key not in templates:
        templates[key] = None
        try:
            template = make_template(patterns_of(view), prefix, len(args), list(kwargs))
        except Exception as error:
            private_api.warn_once("make_template", error, "methods that call reverse() are slower")
            return path
        if template and template.fill_one(values) == path:
            templates[key] = template
    return path
