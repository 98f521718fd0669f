"""Add the staff page to the admin, which discovers this module."""

from __future__ import annotations

from typing import Any

from django.apps import apps
from django.apps.registry import Apps
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import models
from django.http import HttpRequest, HttpResponse

from .anonymous import never_atomic

# The admin's front page links only to models, so the staff page has one that stands in.
#
# Sites and packages loop over the admin's models. To them it behaves like a model with no rows.


class NoRowsManager(models.Manager["Sitemap"]):
    def get_queryset(self) -> models.QuerySet[Sitemap]:
        return super().get_queryset().none()  # There is no table to ask.


class Sitemap(models.Model):  # noqa: DJ008
    objects = NoRowsManager()

    class Meta:
        apps = Apps()  # So migrations, content types and permissions never hear of it.
        app_label = "sitemaps_app"
        base_manager_name = "objects"
        managed = False


Sitemap._meta.apps = apps  # Only now, so that it finds its app without being registered there.


@admin.register(Sitemap)
class SitemapAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    actions = None

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.admin_site.has_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.admin_site.has_permission(request)

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": True, "add": False, "change": False, "delete": False}

    @never_atomic
    def add_view(
        self, request: HttpRequest, form_url: str = "", extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        """Nothing links here, but a superuser expects every add page to answer."""
        if not self.has_add_permission(request):
            raise PermissionDenied
        return self.changelist_view(request, extra_context)

    # A build on another connection would wait for this request's transaction.
    @never_atomic
    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        from .staff.page import staff_page  # Only now, as it would double the app's start-up time.

        return staff_page(self, request, extra_context)
