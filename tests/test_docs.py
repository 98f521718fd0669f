"""The examples of the README and of the core pages, run as they stand."""

import inspect
import re
import sys
from dataclasses import fields
from datetime import UTC, datetime
from types import ModuleType

import pytest
from django.core import checks
from django.core.management import get_commands
from django.test.utils import isolate_apps
from django.urls import reverse

import sitemaps_app
from sitemaps_app import (
    Entry,
    ModelSource,
    NewsSource,
    Route,
    Source,
    Video,
    middleware,
    register,
    signals,
    tasks,
    testing,
)
from sitemaps_app.conf import DEFAULTS
from sitemaps_app.signals import sitemap_changed
from sitemaps_app.sources import registry
from tests.crawler import ORIGIN, crawl, get, listed, parts
from tests.declare import register_list
from tests.examples import ROOT, blocks, run
from tests.soak.servers import free_port
from tests.testapp.models import Page, ProxyPage, Tag
from tests.testapp.rows import unseen

NOON = datetime(2026, 1, 8, 12, tzinfo=UTC)
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _every_example_passes_the_checks(site):
    yield
    expected = [] if registry.sources else ["sitemaps_app.W007"]
    assert [message.id for message in checks.run_checks(tags=["sitemaps_app"])] == expected


def test_the_readme(settings, monkeypatch):
    models_py, sitemaps_py, settings_py, urls_py = blocks("README.md", "Start")
    blog = "tests.testapp.blog"
    models = ModuleType(f"{blog}.models")
    monkeypatch.setitem(sys.modules, models.__name__, models)
    with isolate_apps("tests.testapp"):
        exec(models_py, vars(models))
    # Page's table has the same columns, and not every database can make one inside a transaction.
    models.Post._meta.db_table = Page._meta.db_table
    Page.objects.create(pk=1, slug="hello", updated_at=NOON)
    Page.objects.create(pk=2, slug="draft", updated_at=NOON, live=False)

    exec(sitemaps_py, {"__name__": f"{blog}.sitemaps", "__package__": blog})
    project = {"INSTALLED_APPS": [], "urlpatterns": []}
    exec(settings_py + urls_py, project)
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": project["urlpatterns"]})
    assert project["INSTALLED_APPS"] == ["sitemaps_app"]
    assert f"Sitemap: {ORIGIN}/sitemap.xml" in get("/robots.txt").text
    assert parts() == ["post-1"]
    assert [(item.loc, item.instant) for item in crawl()] == [(f"{ORIGIN}/posts/hello/", NOON)]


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
    assert "Disallow: /admin/\nDisallow: /*?sort=\nCrawl-delay: 5\n" in get("/robots.txt").text


def test_keeping_your_own_robots_txt(settings, tmp_path):
    (tmp_path / "robots.txt").write_text("Mine")
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]
    patterns = run("docs/robots.md", "Keeping your own robots.txt")["urlpatterns"]
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": patterns})
    assert get("/robots.txt").text == "Mine"
    assert get("/sitemap.xml").status_code == 200


def test_invalidating_and_purging(commit):
    Page.objects.bulk_create([Page(pk=1), Page(pk=2)])
    register(Page, items=lambda: Page.objects.filter(live=True))
    assert len(listed()) == 2
    purged = []
    receiver = run("docs/production.md", "Purging a CDN", purge=purged.append)["purge_sitemaps"]
    with unseen():
        Page.objects.filter(pk=1).update(live=False)
    assert len(listed()) == 2
    with commit():
        run("docs/production.md", "What the app cannot see", Product=Page)["after_import"]([1])
    sitemap_changed.disconnect(receiver)
    assert listed() == [f"{ORIGIN}/p/2/"]
    assert purged == [["/sitemap.xml", "/sitemap-page*"]]


def test_the_production_settings_with_no_redis_running(settings, log):
    pytest.importorskip("redis")
    namespace = {}
    [code] = blocks("docs/production.md", "Going live")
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


def names_in_tables(page):
    """For each `##` heading, the sorted names that its tables have in their first column."""
    found = {}
    for section in (ROOT / page).read_text(encoding="utf-8").split("\n## "):
        cells = " ".join(re.findall(r"^\| ([^|]+) \|", section, re.MULTILINE))
        if names := re.findall(r"`([\w.]+)(?:\([^`]*\))?`", cells):
            found[section.partition("\n")[0].lstrip("# ")] = sorted(names)
    return found


def attributes(source_class):
    annotated = (name for base in source_class.__mro__ for name in inspect.get_annotations(base))
    return {name for name in (*dir(source_class), *annotated) if not name.startswith("_")}


def test_every_setting_and_public_name_is_in_the_manual():
    modules = {"middleware": middleware, "signals": signals, "tasks": tasks, "testing": testing}
    public = {
        "Settings": DEFAULTS,
        "Exports": sitemaps_app.__all__,
        "Source": attributes(Source),
        "ModelSource": attributes(ModelSource) - attributes(Source),
        "NewsSource": attributes(NewsSource) - attributes(ModelSource),
        **{cls.__name__: [field.name for field in fields(cls)] for cls in (Entry, Video, Route)},
        "Other modules": [f"{key}.{name}" for key in modules for name in modules[key].__all__],
        "Commands": [name for name, app in get_commands().items() if app == "sitemaps_app"],
    }
    assert names_in_tables("docs/reference.md") == {key: sorted(public[key]) for key in public}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
    assert page.parent == ROOT or f"docs/{page.name}" in PAGES[0].read_text("utf-8")
