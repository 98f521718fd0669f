"""The staff page. The admin discovers this module, and nothing else imports it."""

from __future__ import annotations

from typing import Any

from django.apps.registry import Apps
from django.contrib import admin, messages
from django.core.cache import caches
from django.core.cache.backends.locmem import LocMemCache
from django.db import models
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.views.decorators.http import require_http_methods

from .caching import tokens
from .caching.cache import Cache
from .caching.invalidation import invalidate
from .caching.store import Store
from .conf.origins import listed_origins
from .conf.robots import RulesUnavailable
from .conf.settings import setting
from .hosts.isolation import current_schema
from .sources import registry
from .staff.lookup import LookupForm, find
from .staff.overview import SourceState
from .web.visits import Visit


class Sitemap(models.Model):  # noqa: DJ008
    """The admin's front page links only to models. This stand-in has a registry to itself, so
    migrations, content types and permissions never hear of it."""

    class Meta:
        apps = Apps()
        app_label = "sitemaps_app"
        managed = False


@admin.register(Sitemap)
class SitemapAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        view = require_http_methods(["GET", "HEAD", "POST"])(self.changelist_view)
        return [path("", self.admin_site.admin_view(view), name="sitemaps_app_sitemap_changelist")]

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.admin_site.has_permission(request)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": True, "add": False, "change": False, "delete": False}

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        # One tenant's staff have no business with another's files.
        origins = {} if current_schema() else {origin.url: origin for origin in listed_origins()}
        visit = Visit(request, origins.get(request.GET.get("origin", "")))
        if request.method == "POST":
            return self._mark_stale(visit)
        form = LookupForm(request.GET, visit.origin) if "url" in request.GET else None
        typed = (form.cleaned_data["url"], form.start) if form and form.is_valid() else None

        def look(store: Store) -> dict[str, Any]:
            return {
                "index_url": store.root.index_url,
                "search": typed and find(store, *typed),
                "sources": [SourceState(store, each) for each in registry.sources_on(visit.origin)],
                "has_cache": store.cache.is_up,
            }

        try:
            found = visit.build(look)
        except RulesUnavailable as error:
            self.message_user(request, str(error), messages.ERROR)
            found = {"index_url": visit.root.index_url, "has_cache": True}
        context = {
            **self.admin_site.each_context(request),
            **found,
            "title": "Sitemaps",
            "subtitle": None,
            "opts": self.opts,
            "origin": visit.origin.url,
            "origins": list(origins) if len(origins) > 1 else [],
            "typed": request.GET.get("url", ""),
            "form": form,
            "is_cache_private": isinstance(caches[setting("SITEMAPS_CACHE")], LocMemCache),
        }
        request.current_app = self.admin_site.name
        return TemplateResponse(request, "sitemaps_app/admin/sitemaps.html", context)

    def _mark_stale(self, visit: Visit) -> HttpResponse:
        request = visit.request
        try:
            name = registry.named(request.POST.get("stale", "")).name
        except LookupError as error:
            self.message_user(request, str(error), messages.ERROR)
        else:
            invalidate(name)
            # A cache's key function may give the origin other keys than this request has.
            visit.as_origin(lambda root: Cache().delete_many([tokens.whole_source(name)]))
            text = f"The source “{name}” is marked stale. Each file is rebuilt when next fetched."
            self.message_user(request, text, messages.SUCCESS)
        return HttpResponseRedirect(request.get_full_path())
