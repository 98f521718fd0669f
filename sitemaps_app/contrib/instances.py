"""Give each build a `Sitemap` of its own, with the request and the site that a view would bring."""

from __future__ import annotations

import inspect
from contextlib import suppress
from copy import copy
from typing import Any

from django.conf import settings
from django.contrib.sitemaps import Sitemap
from django.contrib.sites.requests import RequestSite
from django.contrib.sites.shortcuts import get_current_site
from django.core.exceptions import ObjectDoesNotExist
from django.http import HttpRequest

from ..sources.base import Source
from ..sources.signatures import signature


def is_a_sitemap(value: Any) -> bool:
    """Of a class or an instance. All that Django's view asks of one is get_urls()."""
    kind = value if isinstance(value, type) else type(value)
    return hasattr(kind, "get_urls") and not issubclass(kind, Source)


def make_sitemap(declared: Any, request: HttpRequest) -> Any:
    """`declared` is what Django's view takes: an instance, or whatever makes one when called."""
    if callable(declared):
        offers: dict[str, Any] = {"request": request}
        if is_wagtails(declared):  # As Wagtail's view makes it.
            offers["alternates"] = getattr(settings, "WAGTAIL_I18N_ENABLED", False)
        parameters = signature(declared).parameters
        passes_on = is_wagtails(declared) and any(
            each.kind is each.VAR_KEYWORD for each in parameters.values()
        )
        if passes_on:  # Older Wagtails take no `alternates`.
            root = next(base for base in reversed(declared.__mro__) if is_wagtails(base))
            parameters = signature(root).parameters
        declared = declared(**{name: offers[name] for name in offers if name in parameters})
    if isinstance(declared, type) or not is_a_sitemap(declared):
        raise TypeError(f"it gives a {type(declared).__name__}, not a Sitemap")
    sitemap: Any = copy(declared)
    own = vars(sitemap)
    own.update({name: copy(v) for name, v in own.items() if isinstance(v, dict | list | set)})
    own["request"] = request
    return sitemap


def site_for(request: HttpRequest) -> Any:
    """The site that Django's view would pass, under our origin's host."""
    with suppress(ObjectDoesNotExist):
        site = copy(get_current_site(request))  # Django keeps the row for the whole process.
        site.domain = request.get_host()
        return site
    return RequestSite(request)


def is_wagtails(sitemap: Any) -> bool:
    return hasattr(sitemap, "get_wagtail_site")


def overrides(sitemap: Any, *names: str, base: type = Sitemap) -> bool:
    """Whether a class or an instance has its own version of any of these."""
    return any(
        inspect.getattr_static(sitemap, name, None) is not inspect.getattr_static(base, name, None)
        for name in names
    )
