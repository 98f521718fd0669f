"""Two Wagtail sites, the first in two locales."""

from blog.models import Post
from django.core import checks
from wagtail.contrib.sitemaps import Sitemap, views
from wagtail.models import Locale, Page, PageViewRestriction, Site

from sitemaps_app import register
from tests.contrib.reference import djangos, ours
from tests.contrib.stories.notes import keep
from tests.crawler import ORIGIN, parts, section

SECOND = "https://second.test"


def publish(page):
    page.save_revision().publish()
    page.refresh_from_db()
    return page


def draft(parent, slug, **fields):
    return parent.add_child(instance=Post(title=slug, slug=slug, live=False, **fields))


def paths():
    return [entry["loc"].removeprefix(ORIGIN) for entry in ours()]


def both(origin):
    return {"ours": ours(origin), "wagtails": djangos(Sitemap, origin, views.sitemap)}


Locale.objects.create(language_code="en")
german = Locale.objects.create(language_code="de")
root = Page.add_root(title="Root", slug="root")
home, second_home = publish(draft(root, "home")), publish(draft(root, "second"))
Site.objects.create(hostname="www.site.test", port=443, root_page=home, is_default_site=True)
second_site = Site.objects.create(hostname="second.test", port=443, root_page=second_home)

live, unready = publish(draft(home, "live")), draft(home, "draft")
private = publish(draft(home, "private"))
publish(draft(private, "below"))
PageViewRestriction.objects.create(page=private, restriction_type="login")
publish(draft(home, "gallery", extra="photos/"))
publish(draft(second_home, "elsewhere"))
publish(home.copy_for_translation(german))
publish(live.copy_for_translation(german))

notes = {"parts": parts(), "first": both(ORIGIN), "second": both(SECOND), "start": paths()}
publish(unready)
notes["published"] = paths()
unready.unpublish()
notes["unpublished"] = paths()
restriction = PageViewRestriction.objects.create(page=live, restriction_type="login")
notes["restricted"] = paths()
restriction.delete()
notes["opened"] = paths()
ours(SECOND)
second_site.port = 8080
second_site.save()
notes["site changed"] = [entry["loc"] for entry in ours(SECOND)]


class PassesOn(Sitemap):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


class TakesOnlyRequest(Sitemap):
    def __init__(self, request):
        super().__init__(request)


register({"on": PassesOn, "only": TakesOnlyRequest, "instance": Sitemap()}, watch=False)
for name in ("on", "only", "instance"):
    first = section(f"{SECOND}/sitemap-{name}.xml").locs[0]
    notes[name] = [first, any(item.alternates for item in section(f"/sitemap-{name}.xml").items)]

register(Sitemap, name="bare")
notes["checks"] = [str(message) for message in checks.run_checks(tags=["sitemaps_app"])]
keep(notes)
