"""A site with django.contrib.sites, whose row still says example.com."""

from django.conf import settings
from django.contrib.flatpages.models import FlatPage
from django.contrib.flatpages.sitemaps import FlatPageSitemap
from django.contrib.sitemaps import Sitemap
from django.contrib.sites.models import Site
from django.core.cache import cache
from django.test import override_settings
from django.urls import reverse

from sitemaps_app import register
from tests.contrib.reference import djangos, ours
from tests.contrib.stories.notes import keep
from tests.crawler import listed, section


class Named(Sitemap):
    def get_urls(self, page=1, site=None, protocol=None):
        return [{"location": f"{protocol}://{site.domain}/{site.name}/"}]


site = Site.objects.get(pk=settings.SITE_ID)
site.flatpage_set.create(url="/terms/")
site.flatpage_set.create(url="/members/", registration_required=True)
notes = {"admin": reverse("admin:flatpages_flatpage_changelist")}
notes |= {"ours": ours(), "djangos": djangos(FlatPageSitemap)}

FlatPage.objects.create(url="/new/").sites.add(site)
notes["added"] = listed()

site.name = "shop"
site.save()
register(Named)
notes["given site"] = section("/sitemap-named.xml").locs
notes["site afterwards"] = Site.objects.get_current().domain
cache.clear()
with override_settings(SITE_ID=None):
    notes["no site for the host"] = section("/sitemap-named.xml").locs
keep(notes)
