"""Add the staff page to Django's admin."""

from __future__ import annotations

from typing import Any

from django.apps import apps
from django.apps.registry import Apps
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import models
from django.http import HttpRequest, HttpResponse

from .anonymous import never_atomic


class NoRowsManager(models.Manager["Sitemap"]):
    def get_queryset(self) -> models.QuerySet[Sitemap]:
        return super().get_queryset().none()  # The model has no table.


class Sitemap(models.Model):  # noqa: DJ008
    """A placeholder, needed because the admin's front page links only to models.

    To code that loops over the admin's models, it behaves like a model with no rows.
    """

    objects = NoRowsManager()

    class Meta:
        apps = Apps()  # Hide the model from migrations, content types and permissions.
        app_label = "sitemaps_app"
        base_manager_name = "objects"
        managed = False


Sitemap._meta.apps = apps  # The model now finds its AppConfig, but is not registered there.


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
        """Show the staff page. Nothing links here, but smoke tests open every add page."""
        if not self.has_add_permission(request):
            raise PermissionDenied
        return self.changelist_view(request, extra_context)

    # A build on another connection would wait for this request's transaction.
    @never_atomic
    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        # Imported late, because it would double the app's start-up time.
        from .staff.page import staff_page

        return staff_page(self, request, extra_context)
