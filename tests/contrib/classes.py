"""`Sitemap` classes of the kinds that sites have."""

from datetime import date

from django.contrib.sitemaps import Sitemap
from django.core.paginator import Paginator
from django.urls import reverse

from tests.testapp.models import Page


def variant(base, **attributes):
    return type(base.__name__, (base,), attributes)


class StaticSitemap(Sitemap):
    priority = 0.5
    changefreq = "daily"
    lastmod = date(2024, 3, 1)

    def items(self):
        return ["home", "contact", "about"]

    def location(self, item):
        return reverse(item)


class PageSitemap(Sitemap):
    def items(self):
        return Page.objects.filter(live=True).order_by("-pk")

    def lastmod(self, item):
        return item.updated_at


class TranslatedSitemap(PageSitemap):
    i18n = True

    def location(self, item):
        return reverse("local", args=[item.pk])


class ReviewsSitemap(PageSitemap):
    """Adds a URL for each one that Django makes."""

    def get_urls(self, page=1, site=None, protocol=None):
        urls = super().get_urls(page, site, protocol)
        return urls + [{**url, "location": f"{url['location']}reviews/"} for url in urls]


class OrphansSitemap(PageSitemap):
    @property
    def paginator(self):
        return Paginator(self.items(), 2, orphans=1)


class EagerSitemap(PageSitemap):
    """Runs its query within items()."""

    def items(self):
        return list(super().items())
