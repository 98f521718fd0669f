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

from . import registry
from .conf import setting
from .files import Files
from .invalidation import invalidate
from .origins import listed_origins, origin_of
from .staff.forms import LookupForm
from .staff.lookup import find
from .staff.overview import SourceState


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
        if request.method == "POST":
            return self._mark_stale(request)
        origins = {origin.url: origin for origin in listed_origins()}
        files = Files(origins.get(request.GET.get("origin", "")) or origin_of(request))
        form = LookupForm(request.GET, files.origin) if "url" in request.GET else None
        search = (
            find(files, form.cleaned_data["url"], form.start) if form and form.is_valid() else None
        )
        context = {
            **self.admin_site.each_context(request),
            "title": "Sitemaps",
            "subtitle": None,
            "opts": self.opts,
            "origin": files.origin.url,
            "origins": list(origins) if len(origins) > 1 else [],
            "index_url": files.index_url,
            "typed": request.GET.get("url", ""),
            "form": form,
            "search": search,
            "sources": [SourceState(files, source) for source in registry.sources.values()],
            "has_cache": files.store.cache.usable,
            "is_cache_private": isinstance(caches[setting("SITEMAPS_CACHE")], LocMemCache),
        }
        request.current_app = self.admin_site.name
        return TemplateResponse(request, "sitemaps_app/admin/sitemaps.html", context)

    def _mark_stale(self, request: HttpRequest) -> HttpResponse:
        name = request.POST.get("stale", "")
        try:
            invalidate(name)
        except LookupError as error:
            self.message_user(request, str(error), messages.ERROR)
        else:
            text = f"The source “{name}” is marked stale. Each file is rebuilt when next fetched."
            self.message_user(request, text, messages.SUCCESS)
        return HttpResponseRedirect(request.get_full_path())
