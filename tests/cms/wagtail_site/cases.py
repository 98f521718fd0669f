"""Wagtail's pages, and a treebeard tree. `test_sites.py` runs these."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from io import StringIO
from random import Random
from types import SimpleNamespace

import django
import pytest
from django.core import checks
from django.core.management import call_command
from django.utils import timezone
from wagtail.contrib.sitemaps import Sitemap, views
from wagtail.images.models import Image
from wagtail.models import Collection, Locale, Page, PageViewRestriction, Site

from sitemaps_app import register
from sitemaps_app.contrib.wagtail import PageSource
from tests import examples
from tests.cms.settings import SECOND
from tests.cms.tools import SEEDS, afresh, entries, paths  # noqa: F401
from tests.contrib.reference import djangos
from tests.crawler import ORIGIN, crawl, get, listed, parts, section
from tests.spies import queries

from .editor import Editor, draft, plant, publish
from .models import BlogPage, Category, EventPage, GalleryPage, NumberedPage, SecretPage

LISTS_EVERY_LOCALE = hasattr(Sitemap, "get_translations")


@pytest.fixture
def home():
    return plant()[0]


def german():
    return Locale.objects.get(language_code="de")


class PublicSitemap(Sitemap):
    """Wagtail's, less the pages for which Wagtail asks a visitor to log in."""

    def public(self, pages):
        if pages is None or not PageViewRestriction.objects.exists():
            return pages
        private = [page.pk for page in pages if page.get_view_restrictions()]
        return pages.exclude(pk__in=private)

    def items(self):
        return self.public(super().items())

    def get_translations(self, pages):
        return self.public(super().get_translations(pages))


def in_every_locale(origin):
    if LISTS_EVERY_LOCALE:
        return djangos(PublicSitemap, origin, views.sitemap)
    found = []
    site = Site.objects.get(hostname=origin.removeprefix("https://"))
    for root in site.root_page.get_translations(inclusive=True):

        class OneLocale(PublicSitemap):
            def get_wagtail_site(self, root=root):
                return SimpleNamespace(root_page=root)

        found += djangos(OneLocale, origin, views.sitemap)
    return sorted(found, key=lambda entry: entry["loc"])


def without_links(found):
    return [{**entry, "alternates": None} for entry in found]


def rebuilt(parts):
    """Those of the sections whose request reads pages."""
    found = []
    for part in parts:
        with queries() as seen:
            get(f"/sitemap-{part}.xml")
        found += [part] * any("wagtailcore_page" in sql for sql in seen)
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_after_each_action_the_entries_are_wagtails(home, seed):
    register(PageSource, limit=16)
    register(Sitemap)
    rng, states = Random(seed), set()
    editor = Editor(rng)
    for _ in range(12):
        editor.add()
    for action in rng.sample(Editor.ACTIONS * 2, 2 * len(Editor.ACTIONS)):
        with suppress(IndexError):  # No page to do it to.
            action(editor)
        for origin in (ORIGIN, SECOND):
            assert entries("wagtail", origin) == djangos(PublicSitemap, origin, views.sitemap), (
                action
            )
            ours = entries("page", origin)
            assert without_links(ours) == without_links(in_every_locale(origin)), action
            links = {entry["loc"]: entry["alternates"] for entry in ours}
            for url, own in links.items():
                others = [links.get(other) for other in own.values() if other.startswith(url[:15])]
                assert others == [own] * len(others), action
        states.add(tuple(listed() + listed(f"{SECOND}/sitemap.xml")))
    assert len(states) > 15


def test_a_base_page_whose_urls_read_its_locale(home, monkeypatch):
    wagtails = Page.get_url_parts

    def get_url_parts(page, request=None):
        site, root, path = wagtails(page, request)
        return site, root, f"{path}in-{page.locale.language_code}/"

    publish(publish(draft(home, "live")).copy_for_translation(german()))
    monkeypatch.setattr(Page, "get_url_parts", get_url_parts)
    register(PageSource)
    assert "/de/live/in-de/" in paths("page")
    assert without_links(entries("page")) == without_links(in_every_locale(ORIGIN))


def test_the_manuals_first_example(home):
    examples.run("docs/migrating.md", "Wagtail")
    live, private = publish(draft(home, "live")), publish(draft(home, "private"))
    draft(home, "draft")
    publish(draft(private, "below"))
    PageViewRestriction.objects.create(page=private, restriction_type="login")
    publish(live.copy_for_translation(german()))
    live.create_alias(update_slug="alias")
    publish(draft(home, "gallery", GalleryPage))
    publish(draft(home, "secret", SecretPage))
    numbered = publish(draft(home, "n", NumberedPage))

    assert parts() == ["page-1"]
    assert paths("page") == [
        *("/de/", "/de/live/", "/en/", "/en/alias/", "/en/gallery/", "/en/gallery/photos/"),
        *("/en/live/", f"/en/n/{numbered.pk}/"),
    ]
    assert paths("page", SECOND) == ["/de/", "/en/"]
    links = {item.loc: item.alternates for item in crawl()}
    pair = {"en": f"{ORIGIN}/en/live/", "de": f"{ORIGIN}/de/live/"}
    assert links[pair["en"]] == links[pair["de"]] == pair
    assert ">gallery</a>" in get("/sitemap-page.html").text
    assert checks.run_checks(tags=["sitemaps_app"]) == []


def test_an_alias_is_listed_only_if_a_visitor_may_open_it(home):
    register(PageSource)
    register(Sitemap)
    private, public = publish(draft(home, "private")), publish(draft(home, "public"))
    alias = private.create_alias(update_slug="alias")
    alias.create_alias(update_slug="alias-of-alias", parent=public)
    publish(draft(alias, "below"))
    private.copy_for_translation(german(), alias=True)
    public.create_alias(update_slug="open")
    assert len(paths("page")) == 9

    PageViewRestriction.objects.create(page=private, restriction_type="login")
    assert paths("page") == ["/de/", "/en/", "/en/open/", "/en/public/"]
    assert "private" not in get("/sitemap-page.html").text
    assert set(paths("page")) - {"/de/"} == set(paths("wagtail")) - {"/de/"}
    pages = Page.objects.filter(url_path__startswith="/www")
    assert sorted(page.full_url for page in pages if not page.get_view_restrictions()) == [
        ORIGIN + path for path in paths("page")
    ]


@pytest.mark.parametrize("hostname", ["localhost", "www.site.test"])
def test_a_site_with_the_default_port_is_listed_on_the_origin(home, hostname):
    register(PageSource)
    for model in (BlogPage, GalleryPage, NumberedPage):
        page = publish(draft(home, model.__name__.lower(), model))
        publish(page.copy_for_translation(german()))
    expected = entries("page")
    site = Site.objects.get(is_default_site=True)
    site.hostname, site.port = hostname, 80
    site.save()
    assert Page.objects.get(pk=home.pk).full_url == f"http://{hostname}/en/"
    assert entries("page") == expected


def test_one_language(home, settings):
    settings.WAGTAIL_I18N_ENABLED = False
    Site.clear_site_root_paths_cache()
    register(PageSource)
    publish(draft(publish(draft(home, "größe")), "below"))
    assert entries("page") == djangos(Sitemap, ORIGIN, views.sitemap)
    assert paths("page") == ["/en/", "/en/gr%C3%B6%C3%9Fe/", "/en/gr%C3%B6%C3%9Fe/below/"]


def test_a_site_within_another(home):
    register(PageSource)
    inner = publish(draft(home, "inner"))
    publish(draft(inner, "below"))
    Site.objects.filter(hostname="second.test").delete()
    Site.objects.create(hostname="second.test", port=443, root_page=inner)
    for origin in (ORIGIN, SECOND):
        assert without_links(entries("page", origin)) == without_links(in_every_locale(origin))
    assert paths("page", SECOND) == ["/en/", "/en/below/"]


def test_hiding_pages_and_adding_images(home):
    examples.run("docs/migrating.md", "Hiding pages and adding images")
    Collection.add_root(name="Root")
    hero, poster = (
        Image.objects.create(file=f"original_images/{name}.jpg", width=1, height=1)
        for name in ("hero", "poster")
    )
    post = publish(draft(home, "post", hero=hero))
    publish(draft(home, "event", EventPage, poster=poster))
    publish(draft(home, "gallery", GalleryPage))
    translation = publish(post.copy_for_translation(german()))

    def found():
        return {item.loc.removeprefix(ORIGIN): item for item in crawl()}

    media = f"{ORIGIN}/media/original_images"
    assert {path: item.images for path, item in found().items() if item.images} == {
        "/en/post/": [f"{media}/hero.jpg"],
        "/de/post/": [f"{media}/hero.jpg"],
        "/en/event/": [f"{media}/poster.jpg"],
    }
    poster.file.name = "original_images/new.jpg"
    poster.save()
    assert found()["/en/event/"].images == [f"{media}/new.jpg"]

    Image.objects.filter(pk=poster.pk).delete()
    assert found()["/en/event/"].images == []

    translation.hide_from_search = True
    translation.save_revision().publish()
    assert "/de/post/" not in found()
    assert found()["/en/post/"].alternates == {}


def test_a_method_is_given_the_specific_page(home):
    register(PageSource, images=lambda page: f"/{type(page).__name__}.jpg")
    publish(draft(home, "event", EventPage))
    assert crawl()[-1].images == [f"{ORIGIN}/EventPage.jpg"]


def test_a_draft_costs_nothing(home):
    register(PageSource)
    pages = [publish(draft(home, "live")), publish(draft(home, "own", GalleryPage))]
    before, editor = listed(), Editor(Random())
    for page in pages:
        editor.edit(page, f"{page.slug}-2")
        editor.post("lock", page.pk)
        page.refresh_from_db()
        assert page.locked
        assert page.get_latest_revision_as_object().slug.endswith("-2")
    with queries() as seen:
        assert listed() == before
    assert seen == []


@pytest.mark.skipif(django.VERSION < (6, 0), reason="needs Django's own tasks")
def test_nor_does_indexnow_hear_of_a_draft(home, settings, monkeypatch):
    from tests.submit.backend import Backend, Queue

    page, editor = publish(draft(home, "live")), Editor(Random())
    settings.SITEMAPS_INDEXNOW_KEY = "0123456789abcdef"
    settings.TASKS = {"default": {"BACKEND": "tests.submit.backend.Backend"}}
    monkeypatch.setattr(Backend, "queue", queue := Queue())
    register(PageSource)

    def is_queued():
        return any("send_rows" in task for task in queue)

    editor.edit(page, "live")
    editor.post("lock", page.pk)
    assert not is_queued()
    publish(page)
    assert is_queued()


def test_in_one_language_publishing_refreshes_one_section(home, settings):
    settings.WAGTAIL_I18N_ENABLED = False
    Site.clear_site_root_paths_cache()
    register(PageSource, limit=8)
    pages = [publish(draft(home, f"p{n}")) for n in range(24)]
    holding = {part: section(f"/sitemap-{part}.xml").locs for part in parts()}
    assert len(holding) > 3

    publish(pages[8])
    expected = [part for part, urls in holding.items() if any("/p8/" in url for url in urls)]
    assert len(expected) == 1
    assert rebuilt(holding) == expected


def test_with_a_page_type_in_depends_on_publishing_refreshes_all(home):
    register(PageSource, limit=8, depends_on=[BlogPage])
    pages = [publish(draft(home, f"p{n}")) for n in range(12)]
    listed()
    before = parts()
    publish(pages[0])
    assert rebuilt(before) == before


def test_the_queries_do_not_follow_the_pages(home):
    register(PageSource)
    counts = []
    for more in (16, 24):
        for model in (BlogPage, GalleryPage, NumberedPage) * more:
            home.add_child(instance=model(title="Page", slug=f"p{home.numchild}"))
        with queries() as seen:
            listed()
        counts.append(len(seen))
    assert counts[1] <= counts[0] + 4  # The sample that sizes the sections may meet other types.


def test_a_page_that_raises_costs_only_itself(home, caplog):
    register(PageSource)
    broken = publish(draft(home, "broken", GalleryPage))
    assert paths("page") == ["/de/", "/en/"]
    assert f"{broken.pk}" in caplog.text
    assert "no album" in caplog.text
    caplog.clear()


def test_an_alias_that_becomes_a_page(home):
    register(PageSource, items=lambda: Page.objects.filter(depth__gt=2, alias_of=None))
    alias = publish(draft(home, "live")).create_alias(update_slug="alias")
    assert paths("page") == ["/en/live/"]
    Editor(Random()).post("wagtailadmin_pages:convert_alias", alias.pk)
    assert paths("page") == ["/en/alias/", "/en/live/"]


def test_a_translation_that_expires_is_not_linked_to(home, time_machine):
    register(PageSource, limit=8, listed_until="expire_at")
    pages = [publish(draft(home, f"p{n}")) for n in range(12)]
    translation = publish(pages[0].copy_for_translation(german()))
    translation.expire_at = timezone.now() + timedelta(minutes=1)
    translation.save()

    def links():
        return next(set(item.alternates) for item in crawl() if item.loc.endswith("/en/p0/"))

    assert links() == {"en", "de"}
    time_machine.move_to(translation.expire_at + timedelta(seconds=1))
    assert links() == set()


def test_a_page_has_the_sources_date_unless_it_gives_its_own(home, settings, monkeypatch):
    settings.SITEMAPS_INDEXNOW_KEY = "0123456789abcdef"
    long_ago, url = datetime(2020, 1, 8, tzinfo=UTC), f"{ORIGIN}/en/own/"
    own = [{"location": url, "lastmod": timezone.now()}]
    monkeypatch.setattr(GalleryPage, "get_sitemap_urls", lambda page, request: own)
    publish(draft(home, "own", GalleryPage))
    publish(draft(home, "numbered", NumberedPage))
    Page.objects.update(first_published_at=long_ago)
    register(PageSource, lastmod="first_published_at", feed_limit=1)

    assert [item.loc for item in crawl() if item.instant != long_ago] == [url]
    assert url in get("/sitemap-page.atom").text
    arguments = ["indexnow", "--since=1h", "--dry-run", f"--base-url={ORIGIN}"]
    call_command("sitemap_submit", *arguments, stdout=(printed := StringIO()))
    assert "1 URL" in printed.getvalue()


@pytest.mark.parametrize("options", [{"location": "slug"}, {"model": BlogPage}])
def test_what_the_pages_decide_is_refused(options):
    register(type("Pages", (PageSource,), options))
    assert "sitemaps_app.E210" in [each.id for each in checks.run_checks(tags=["sitemaps_app"])]


def test_wagtails_class_and_its_subclasses_get_the_origins_site(home):
    class PassesOn(Sitemap):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)

    class TakesOnlyRequest(Sitemap):
        def __init__(self, request):
            super().__init__(request)

    examples.run("docs/migrating.md", "Keeping Wagtail's class")
    register({"on": PassesOn, "only": TakesOnlyRequest, "instance": Sitemap()})
    assert checks.run_checks(tags=["sitemaps_app"]) == []
    for name in ("wagtail", "on", "only", "instance"):
        found = entries(name, SECOND)
        assert found[-1]["loc"] == f"{SECOND}/en/"
        assert bool(found[-1]["alternates"]) == (LISTS_EVERY_LOCALE and name in ("wagtail", "on"))


def test_a_tree():
    register(Category)
    books, toys = Category.add_root(slug="books"), Category.add_root(slug="toys")
    novels = books.add_child(slug="novels")
    novels.add_child(slug="crime")
    assert paths("category") == ["/books/", "/books/novels/", "/books/novels/crime/", "/toys/"]

    novels.move(toys, "last-child")
    assert paths("category") == ["/books/", "/toys/", "/toys/novels/", "/toys/novels/crime/"]
    toys.refresh_from_db()
    toys.slug = "games"
    toys.save()
    assert paths("category")[-1] == "/games/novels/crime/"
