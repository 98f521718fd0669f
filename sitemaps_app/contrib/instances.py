"""Make a new instance of a registered `Sitemap`, as Django's view or Wagtail's would."""

from copy import copy
from typing import Any

from django.http import HttpRequest

from ..sources.discovery import signature
from .sitemaps import is_a_sitemap


def make_sitemap(declared: Any, keywords: dict[str, Any], request: HttpRequest) -> Any:
    """Return a new `Sitemap` with the request, from the registered instance or callable."""
    given = declared(**_arguments(declared, request)) if callable(declared) else declared
    if isinstance(given, type) or not is_a_sitemap(given):
        raise TypeError(f"it gives a {type(given).__name__}, not a Sitemap")
    sitemap: Any = copy(given)
    attributes = vars(sitemap)
    for name, value in attributes.items():
        if isinstance(value, dict | list | set):  # Or builds would share what they store there.
            attributes[name] = copy(value)
    attributes["request"] = request
    if "i18n" in keywords:
        sitemap.i18n = keywords["i18n"]
    return sitemap


def make_for_build(declared: Any, keywords: dict[str, Any], request: HttpRequest) -> Any:
    """Return a new `Sitemap` that lists no private page. Its `items()` may run more queries."""
    sitemap = make_sitemap(declared, keywords, request)
    if is_wagtails(sitemap):
        from .wagtail import hide_private_aliases  # Wagtail is optional.

        hide_private_aliases(sitemap)
    return sitemap


def is_wagtails(sitemap: Any) -> bool:
    """Return True for Wagtail's `Sitemap` class, a subclass, or an instance of either."""
    return hasattr(sitemap, "get_wagtail_site")


def _arguments(declared: Any, request: HttpRequest) -> dict[str, Any]:
    if is_wagtails(declared):
        from .wagtail import sitemap_arguments

        return sitemap_arguments(declared, request)
    if declared.__init__ is object.__init__ and declared.__new__ is object.__new__:
        return {}  # As most classes. Their signature is slow to work out.
    return {"request": request} if "request" in signature(declared).parameters else {}
