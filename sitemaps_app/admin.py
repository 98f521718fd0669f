"""Add the staff page to the admin, which discovers this module."""

from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse

from .hosts.as_origin import never_atomic
from .staff.stand_in import Sitemap, StandInAdmin


@admin.register(Sitemap)
class SitemapAdmin(StandInAdmin):
    # A build on another connection would wait for this request's transaction.
    @never_atomic
    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        from .staff.page import staff_page  # Only now, as it would double the app's start-up time.

        return staff_page(self, request, extra_context)
