"""Show the staff page, and handle its buttons."""

from __future__ import annotations

import secrets
import time
from contextlib import suppress
from copy import copy
from typing import Any

from django.contrib import messages
from django.contrib.admin import ModelAdmin
from django.contrib.admin.views.main import ChangeList
from django.core.cache import caches
from django.core.cache.backends.dummy import DummyCache
from django.core.cache.backends.locmem import LocMemCache
from django.http import (
    HttpRequest,
    HttpResponse,
    HttpResponseNotAllowed,
    HttpResponseRedirect,
    QueryDict,
)
from django.template.response import TemplateResponse
from django.utils.encoding import escape_uri_path
from django.utils.http import urlencode

from ..cache import budget, version_keys
from ..cache.explicit import invalidate
from ..cache.listing import refresh
from ..cache.store import Store, Unavailable
from ..cache.warm import CacheUnusable
from ..conf import Origin, listed_origins, setting
from ..robots import RulesUnavailable
from ..sitemap_request import SitemapRequest
from ..sources import registry
from ..tenants import current_schema
from .lookup import LookupForm, look_up
from .states import SourceState, source_state
from .steps import BuildForm, build_some

_METHODS = ["GET", "HEAD", "POST"]


def staff_page(
    admin: ModelAdmin[Any], request: HttpRequest, extra_context: dict[str, Any] | None
) -> HttpResponse:
    """Show the sources and any look-up, or handle "Rebuild" or a step of "Build and count all"."""
    if request.method not in _METHODS:
        return HttpResponseNotAllowed(_METHODS)
    sitemap_request = SitemapRequest(request, _origins().get(request.GET.get("origin", "")))
    if request.method == "POST" and "stale" in request.POST:
        return _mark_stale(admin, sitemap_request)
    try:
        if "build" in request.GET:
            found = _build_step(admin, sitemap_request)
        else:
            found = _overview_context(sitemap_request)
    except (RulesUnavailable, CacheUnusable, Unavailable) as error:
        found = _error_context(admin, sitemap_request, error)
    if found is None:
        return HttpResponseRedirect(_page_url(request))
    context = {**_page_context(admin, sitemap_request), **found, **(extra_context or {})}
    request.current_app = admin.admin_site.name
    response = TemplateResponse(request, "sitemaps_app/admin/sitemaps.html", context)
    if "next_step" in found:
        response["Refresh"] = f"0; url={found['next_step']}"
    return response


def _origins() -> dict[str, Origin]:
    """Return the origins to choose from. One tenant's staff must not see another's files."""
    return {} if current_schema() else {origin.url: origin for origin in listed_origins()}


def _page_context(admin: ModelAdmin[Any], sitemap_request: SitemapRequest) -> dict[str, Any]:
    request, origins = sitemap_request.request, _origins()
    return {
        **admin.admin_site.each_context(request),
        "title": "Sitemaps",
        "subtitle": None,
        "opts": admin.opts,
        "cl": _empty_changelist(admin, request),
        "origin": sitemap_request.origin.url,
        "origins": list(origins) if len(origins) > 1 else [],
        "page_url": _page_url(request),
        "typed": request.GET.get("url", ""),
        "uncached": secrets.token_hex(4),  # Added to links, to bypass the browser's cache.
        "is_cache_private": isinstance(caches[setting("SITEMAPS_CACHE")], LocMemCache),
    }


def _error_context(
    admin: ModelAdmin[Any], sitemap_request: SitemapRequest, error: Exception
) -> dict[str, Any]:
    text = str(error)
    if isinstance(error, CacheUnusable) and sitemap_request.refusal:
        text = f"{sitemap_request.refusal} Or build the files with manage.py sitemap_build."
    admin.message_user(sitemap_request.request, text, messages.ERROR)
    return {"index_url": sitemap_request.root.index_url, "has_cache": True, "is_unknown": True}


def _overview_context(sitemap_request: SitemapRequest) -> dict[str, Any]:
    query = sitemap_request.request.GET
    form = LookupForm(query, sitemap_request.origin) if "url" in query else None
    typed = (form.cleaned_data["url"], form.start) if form and form.is_valid() else None

    def look(store: Store) -> dict[str, Any]:
        started = time.time()
        if _has_cache(store) and store.cache.usable:
            store.deadline = time.monotonic() + budget.SECONDS  # For the plans of large tables.
            refresh(store, registry.sources_on(store.root.origin))
        search = look_up(store, *typed) if typed else None
        return {"form": form, "search": search, **_sources_context(store, started)}

    return sitemap_request.build(look)


def _build_step(admin: ModelAdmin[Any], sitemap_request: SitemapRequest) -> dict[str, Any] | None:
    """Run one step of a build. Return the template's context, or None after the last step."""
    request, form = sitemap_request.request, BuildForm(sitemap_request.request.GET)
    if not form.is_valid():
        for errors in form.errors.values():
            admin.message_user(request, " ".join(map(str, errors)), messages.ERROR)
        return None
    only = form.cleaned_data["only"]
    chosen = [
        each for each in registry.sources_on(sitemap_request.origin) if only in ("", each.name)
    ]

    def step(store: Store) -> dict[str, Any]:
        started = time.time()
        progress = build_some(store, chosen, form.start)
        return {"progress": progress, **_sources_context(store, started)}

    found = sitemap_request.build(step)
    if found["progress"]:
        cursor = vars(found["progress"].cursor)
        return {**found, "next_step": _page_url(request, build=1, only=only or None, **cursor)}
    built = [source for source in found["sources"] if source.registration in chosen]
    _report_build(admin, request, built, only or "all")
    return None


def _report_build(
    admin: ModelAdmin[Any], request: HttpRequest, built: list[SourceState], what: str
) -> None:
    warnings = _warnings_after_build(built)
    for text in warnings:
        admin.message_user(request, text, messages.WARNING)
    if not warnings:
        admin.message_user(request, f"Finished building {what}.", messages.SUCCESS)


def _warnings_after_build(sources: list[SourceState]) -> list[str]:
    failing = [source.name for source in sources if source.failure]
    lost = [source.name for source in sources if source.lacks_files and not source.failure]
    warnings = []
    if failing:
        warnings.append(f"Finished, but this could not be built: {', '.join(failing)}.")
    if lost:
        warnings.append(
            f"Finished, but the cache did not keep all the files of: {', '.join(lost)}. Search "
            "engines still get them. For a developer: the cache is too small. Raise its memory, "
            "or its MAX_ENTRIES option, which is 300 by default."
        )
    return warnings


def _mark_stale(admin: ModelAdmin[Any], sitemap_request: SitemapRequest) -> HttpResponse:
    """Handle "Rebuild". The build follows a redirect, since `invalidate()` waits for a commit."""
    request = sitemap_request.request
    try:
        name = registry.named(request.POST["stale"]).name
    except LookupError as error:
        admin.message_user(request, str(error), messages.ERROR)
        return HttpResponseRedirect(_page_url(request))
    invalidate(name)
    # A cache's key function may give the origin other keys than this request has.
    with suppress(Unavailable):
        key = version_keys.whole_source(name)
        sitemap_request.run(lambda root, cache: cache.delete_many([key]))
    # Not in the form's action: after an expired login, the admin opens that URL with a GET.
    if "build" in request.POST:
        return HttpResponseRedirect(_page_url(request, build=1, only=name))
    text = f"Each file of {name} will be rebuilt when it is next asked for."
    admin.message_user(request, text, messages.SUCCESS)
    return HttpResponseRedirect(_page_url(request))


def _has_cache(store: Store) -> bool:
    return store.cache.is_up and not isinstance(caches[setting("SITEMAPS_CACHE")], DummyCache)


def _sources_context(store: Store, started: float) -> dict[str, Any]:
    """Describe each source and their totals. `started` is when this request began to build."""
    registrations = registry.sources_on(store.root.origin)
    sources = [source_state(store, each, started) for each in registrations]
    return {
        "index_url": store.root.index_url,
        "sources": sorted(sources, key=lambda source: (not source.failure, not source.problems)),
        "entries": sum(source.entries for source in sources),
        "problem_count": sum(source.problem_count for source in sources),
        "is_partial": not all(source.is_whole for source in sources),
        "is_old": any(source.is_old for source in sources),
        "failing": [source.name for source in sources if source.failure],
        "has_cache": _has_cache(store),
        "can_build": _has_cache(store) and store.cache.usable,
    }


def _page_url(request: HttpRequest, **query: Any) -> str:
    query = {"origin": request.GET.get("origin") or None, **query}
    text = urlencode({name: value for name, value in query.items() if value is not None})
    return escape_uri_path(request.path) + (f"?{text}" if text else "")


def _empty_changelist(admin: ModelAdmin[Any], request: HttpRequest) -> ChangeList:
    """Return a ChangeList for the admin's templates and for themes that expect one."""
    request = copy(request)
    request.GET = QueryDict()  # ChangeList would take the page's parameters for filters.
    return admin.get_changelist_instance(request)
