"""A django CMS site in two languages."""

from cms.api import create_page, create_page_content
from cms.sitemaps import CMSSitemap
from django.contrib.sites.models import Site
from django.test import override_settings

from tests.contrib.reference import djangos, ours
from tests.contrib.stories.notes import keep
from tests.crawler import ORIGIN, listed, parts

Site.objects.update_or_create(pk=1, defaults={"domain": "www.site.test"})
about = create_page("About", "page.html", "en")
create_page_content("de", "Info", about)
create_page("Members", "page.html", "en", login_required=True)
create_page("Moved", "page.html", "en", redirect="/en/about/")
notes = {"parts": parts(), "ours": ours(), "djangos": djangos(CMSSitemap)}

new = create_page("New", "page.html", "en")
notes["added"] = listed()
new.delete()
notes["deleted"] = listed()

second = Site.objects.create(domain="second.test")
create_page("Elsewhere", "page.html", "en", site=second)
with override_settings(SITE_ID=None, SITEMAPS_BASE_URL=[ORIGIN, "https://second.test"]):
    notes["site by host"] = listed("https://second.test/sitemap.xml")
keep(notes)
