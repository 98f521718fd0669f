"""The examples of the README and of the core pages, run as they stand."""

import re
from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import Group
from django.core import checks
from django.urls import reverse

import sitemaps_app
from sitemaps_app import register
from sitemaps_app.conf.settings import DEFAULTS
from sitemaps_app.signals import sitemap_changed
from sitemaps_app.sources import registry
from tests.crawler import ORIGIN, crawl, get, listed, parts
from tests.declare import register_list
from tests.examples import ROOT, blocks, run
from tests.soak.servers import free_port
from tests.testapp.models import Page, ProxyPage, Tag

NOON = datetime(2026, 1, 8, 12, tzinfo=UTC)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _every_example_passes_the_checks(site):
    yield
    expected = [] if registry.sources else ["sitemaps_app.W007"]
    assert [message.id for message in checks.run_checks(tags=["sitemaps_app"])] == expected


def test_the_readme(settings):
    namespace = {"INSTALLED_APPS": [], "urlpatterns": []}
    for code in blocks("README.md", "Start"):
        exec(code, namespace)
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": namespace["urlpatterns"]})
    group = Group.objects.create(name="Editors")
    assert namespace["INSTALLED_APPS"] == ["sitemaps_app"]
    assert f"Sitemap: {ORIGIN}/sitemap.xml" in get("/robots.txt").text
    assert listed() == [f"{ORIGIN}/groups/{group.pk}/", f"{ORIGIN}/", f"{ORIGIN}/about/"]


def test_model_sources():
    Tag.objects.create(pk=9)
    Page.objects.create(pk=1, updated_at=NOON, image="a.jpg")
    Page.objects.create(pk=2, live=False)
    run("docs/sources.md", "Models", Brand=Tag, Category=ProxyPage, Product=Page)
    assert parts() == ["tag-1", "proxypage-1", "products-1"]
    assert [(item.loc, item.instant, item.priority) for item in crawl()] == [
        (f"{ORIGIN}/p/9/", None, None),
        (f"{ORIGIN}/p/1/", NOON, None),
        (f"{ORIGIN}/p/2/", None, None),
        (f"{ORIGIN}/p/1/", NOON, "0.8"),
    ]


def test_other_pages():
    run("docs/sources.md", "Other pages")
    assert [(item.loc, item.lastmod, item.changefreq) for item in crawl()] == [
        (f"{ORIGIN}/", None, "monthly"),
        (f"{ORIGIN}/legal/", None, "monthly"),
        (f"{ORIGIN}/prices/", "2026-01-08", "monthly"),
    ]


def test_several_urls_for_one_row():
    Page.objects.create(pk=1)
    run("docs/sources.md", "Several URLs for one row", Product=Page)
    assert listed() == [f"{ORIGIN}/p/1/reviews/", f"{ORIGIN}/p/1/manual/"]


def test_the_name_of_a_route():
    assert reverse("sitemaps_app:file", args=["products"]) == "/sitemap-products.xml"


def test_robots_rules(settings):
    settings.SITEMAPS_ROBOTS = run("docs/robots.md", "Rules")["SITEMAPS_ROBOTS"]
    assert "User-agent: Bingbot\nDisallow: /admin/\nCrawl-delay: 5\n" in get("/robots.txt").text


def test_keeping_your_own_robots_txt(settings, tmp_path):
    (tmp_path / "robots.txt").write_text("Mine")
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]
    patterns = run("docs/robots.md", "Keeping your own robots.txt")["urlpatterns"]
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": patterns})
    assert get("/robots.txt").text == "Mine"
    assert get("/sitemap.xml").status_code == 200


def test_depending_on_other_models(commit):
    page = Page.objects.create(pk=1)
    run("docs/freshness.md", "Other models", Tag=Tag, Product=Page)
    assert listed() == []
    with commit():
        page.tags.create(pk=1)
    assert listed() == [f"{ORIGIN}/p/1/"]


def test_invalidating_and_purging(commit):
    Page.objects.bulk_create([Page(pk=1), Page(pk=2)])
    register(Page, items=lambda: Page.objects.filter(live=True))
    assert len(listed()) == 2
    purged = []
    receiver = run("docs/freshness.md", "Purging a CDN", purge=purged.append)["purge_sitemaps"]
    with commit():
        run("docs/freshness.md", "Writes that send no signal", Product=Page)["withdraw"]([1])
    sitemap_changed.disconnect(receiver)
    assert listed() == [f"{ORIGIN}/p/2/"]
    assert purged == [["/sitemap.xml", "/sitemap-page*"]]


def test_the_production_settings_with_no_redis_running(settings, log):
    pytest.importorskip("redis")
    namespace = {}
    [code] = blocks("docs/production.md", "Production")
    exec(code.replace("6379", str(free_port())), namespace)
    for name in filter(str.isupper, namespace):
        setattr(settings, name, namespace[name])
    register_list("/a/")
    assert listed("https://www.example.org/sitemap.xml") == ["https://www.example.org/a/"]
    assert "ConnectionError" in log.errors[0]


def test_the_fast_path():
    Page.objects.create(pk=1, slug="mug", updated_at=NOON)
    run("docs/performance.md", "Route", Product=Page)
    assert [(item.loc, item.instant) for item in crawl()] == [(f"{ORIGIN}/products/mug/", NOON)]


def test_every_setting_and_public_name_is_in_the_manual():
    table = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `(SITEMAPS_\w+)`", table, re.MULTILINE)) == set(DEFAULTS)
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    attributes = [name for name in dir(sitemaps_app.NewsSource) if not name.startswith("_")]
    assert [name for name in (*sitemaps_app.__all__, *attributes) if name not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text("utf-8")
