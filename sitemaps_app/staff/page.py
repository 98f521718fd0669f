"""Show the staff page, and answer its buttons."""

from __future__ import annotations

import secrets
from typing import Any

from django.contrib import messages
from django.core.cache import caches
from django.core.cache.backends.dummy import DummyCache
from django.core.cache.backends.locmem import LocMemCache
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.encoding import escape_uri_path
from django.utils.http import urlencode

from ..caching import tokens
from ..caching.cache import Cache
from ..caching.store import Store, Unavailable
from ..caching.warming import CacheUnusable
from ..caching.writes import invalidate
from ..conf.origins import listed_origins
from ..conf.robots import RulesUnavailable
from ..conf.settings import setting
from ..hosts.isolation import current_schema
from ..sources import registry
from ..web.visits import Visit
from .building import BuildForm, build_some
from .lookup import LookupForm, find
from .overview import SourceState
from .stand_in import StandInAdmin

_METHODS = ["GET", "HEAD", "POST"]


def staff_page(
    admin: StandInAdmin, request: HttpRequest, extra_context: dict[str, Any] | None
) -> HttpResponse:
    if request.method not in _METHODS:
        return HttpResponseNotAllowed(_METHODS)
    # One tenant's staff have no business with another's files.
    origins = {} if current_schema() else {origin.url: origin for origin in listed_origins()}
    visit = Visit(request, origins.get(request.GET.get("origin", "")), "staff")
    if request.method == "POST" and "stale" in request.POST:
        return _mark_stale(admin, visit)
    try:
        found = _build(admin, visit) if "build" in request.GET else _look(visit)
    except (RulesUnavailable, CacheUnusable, Unavailable) as error:
        reason = visit.refusal if isinstance(error, CacheUnusable) else None
        admin.message_user(request, reason or str(error), messages.ERROR)
        found = {"index_url": visit.root.index_url, "has_cache": True, "is_unknown": True}
    if found is None:
        return HttpResponseRedirect(_page_url(request))
    context = {
        **admin.admin_site.each_context(request),
        "title": "Sitemaps",
        "subtitle": None,
        "opts": admin.opts,
        "cl": admin.empty_changelist(request),
        "origin": visit.origin.url,
        "origins": list(origins) if len(origins) > 1 else [],
        "page_url": _page_url(request),
        "typed": request.GET.get("url", ""),
        "uncached": secrets.token_hex(4),  # In links, or the browser shows its own old copy.
        "is_cache_private": isinstance(caches[setting("SITEMAPS_CACHE")], LocMemCache),
        **found,
        **(extra_context or {}),
    }
    request.current_app = admin.admin_site.name
    response = TemplateResponse(request, "sitemaps_app/admin/sitemaps.html", context)
    if "next_step" in found:
        response["Refresh"] = f"0; url={found['next_step']}"
    return response


def _look(visit: Visit) -> dict[str, Any]:
    query = visit.request.GET
    form = LookupForm(query, visit.origin) if "url" in query else None
    typed = (form.cleaned_data["url"], form.start) if form and form.is_valid() else None
    return visit.build(
        lambda store: {"form": form, "search": typed and find(store, *typed), **_state(store)}
    )


def _build(admin: StandInAdmin, visit: Visit) -> dict[str, Any] | None:
    """One step. None after the last."""
    request, form = visit.request, BuildForm(visit.request.GET)
    if not form.is_valid():
        for errors in form.errors.values():
            admin.message_user(request, " ".join(map(str, errors)), messages.ERROR)
        return None
    only = form.cleaned_data["only"]
    chosen = [each for each in registry.sources_on(visit.origin) if only in ("", each.name)]
    found: dict[str, Any] = visit.build(
        lambda store: {"progress": build_some(store, chosen, form.start), **_state(store)}
    )
    if progress := found["progress"]:
        step = {"build": 1, "only": only or None, **vars(progress.place)}
        return {**found, "next_step": _page_url(request, **step)}
    if failing := [name for name in found["failing"] if only in ("", name)]:
        text = f"Finished, but this could not be built: {', '.join(failing)}."
        admin.message_user(request, text, messages.WARNING)
    else:
        admin.message_user(request, f"Finished building {only or 'all'}.", messages.SUCCESS)
    return None


def _mark_stale(admin: StandInAdmin, visit: Visit) -> HttpResponse:
    """Any build comes after the redirect, as `invalidate()` waits for a commit."""
    request = visit.request
    try:
        name = registry.named(request.POST["stale"]).name
    except LookupError as error:
        admin.message_user(request, str(error), messages.ERROR)
        return HttpResponseRedirect(_page_url(request))
    invalidate(name)
    # A cache's key function may give the origin other keys than this request has.
    visit.as_origin(lambda root: Cache().delete_many([tokens.whole_source(name)]))
    # Not in the form's action: after an expired login, the admin opens that URL with a GET.
    if "build" in request.POST:
        return HttpResponseRedirect(_page_url(request, build=1, only=name))
    text = f"Each file of {name} will be rebuilt when it is next asked for."
    admin.message_user(request, text, messages.SUCCESS)
    return HttpResponseRedirect(_page_url(request))


def _state(store: Store) -> dict[str, Any]:
    sources = [SourceState(store, each) for each in registry.sources_on(store.root.origin)]
    has_cache = store.cache.is_up and not isinstance(caches[setting("SITEMAPS_CACHE")], DummyCache)
    return {
        "index_url": store.root.index_url,
        "sources": sorted(sources, key=lambda source: (not source.failure, not source.problems)),
        "entries": sum(source.entries for source in sources),
        "problem_count": sum(source.problem_count for source in sources),
        "is_partial": any(source.is_partial or not source.is_counted for source in sources),
        "failing": [source.name for source in sources if source.failure],
        "has_cache": has_cache,
        "can_build": has_cache and store.cache.usable,
    }


def _page_url(request: HttpRequest, **query: Any) -> str:
    query = {"origin": request.GET.get("origin") or None, **query}
    text = urlencode({name: value for name, value in query.items() if value is not None})
    return escape_uri_path(request.path) + (f"?{text}" if text else "")
