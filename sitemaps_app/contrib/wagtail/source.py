"""The source of a Wagtail site's pages."""

from __future__ import annotations

from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from wagtail.models import Site

from ...hosts.strangers import request_for
from ...rows.statements import ignored_model, setting_to
from ...sources.base import ModelSource
from ...sources.kinds import KINDS
from .kinds import PageKind
from .models import Page
from .privacy import private_aliases


class PageSource(ModelSource[Any]):
    """Lists the live, public pages of the origin's Wagtail site, in every locale."""

    model = Page
    title: Any = "title"
    lastmod: Any = Coalesce("last_published_at", "latest_revision_created_at")

    def items(self) -> QuerySet[Any]:
        # These load the roots and the restricted pages. A change to one of those that bears on
        # other pages writes the rows of those too.
        with setting_to(ignored_model, Page):
            pages: Any = Page.objects.live().public().defer_streamfields().specific()
            site = Site.find_for_request(request_for(self.origin))
            site = site or Site.objects.filter(is_default_site=True).first()
            roots = [site.root_page] if site else []
            if site and getattr(settings, "WAGTAIL_I18N_ENABLED", False):
                roots += site.root_page.get_translations()
            Site.get_site_root_paths()  # Wagtail caches these, for each page's URL.
        pages = pages.exclude(private_aliases())
        trees = [pages.descendant_of_q(root, inclusive=True) for root in roots]
        found: QuerySet[Any] = pages.filter(Q(*trees, _connector=Q.OR)) if roots else pages.none()
        return found


KINDS[PageSource] = PageKind()
