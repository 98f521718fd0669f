"""What `manage.py check` says of a `Sitemap`."""

import re

import pytest
from django.contrib.sitemaps import GenericSitemap, Sitemap, views
from django.core import checks
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import include, path, reverse

from sitemaps_app import register
from tests.contrib.classes import EagerSitemap, PageSitemap, ReviewsSitemap, StaticSitemap, variant
from tests.contrib.reference import DJANGOS_TEMPLATES
from tests.examples import ROOT
from tests.testapp import urls as site_urls
from tests.testapp.models import Page


def findings():
    with CaptureQueriesContext(connection) as queries:
        messages = checks.run_checks(tags=["sitemaps_app"])
    assert list(queries) == []
    return [(each.id.removeprefix("sitemaps_app."), str(each)) for each in messages]


def forgiving_items(self):
    try:
        return list(Page.objects.all())
    except Exception:
        return []


def rows_as_urls(self, **_):
    return [{"location": page.get_absolute_url()} for page in Page.objects.all()]


QUERIES_WHEN_MADE = variant(PageSitemap, __init__=lambda self: Page.objects.first())
FAULTS = [
    ("E201", "'priority'", PageSitemap, {"priority": 0.5}),
    ("E201", "Set it on the Sitemap class", PageSitemap, {"alternates": True}),
    ("E201", "register(YourModel, split_by=", PageSitemap, {"split_by": "number"}),
    ("E201", "register(YourModel, listed_from=", PageSitemap, {"listed_from": "day"}),
    ("E201", "The keywords here: name, only_on", PageSitemap, {"timout": 5}),
    ("E203", "register(YourModel, split_by=", variant(PageSitemap, split_by="number"), {}),
    ("W204", "Pass only_on= to register()", variant(PageSitemap, only_on=["a.test"]), {}),
    ("E116", "True or False", PageSitemap, {"i18n": "False"}),
    ("E202", "'section'", variant(PageSitemap, __init__=lambda self, section: None), {}),
    ("E202", "not a Sitemap", {"old": lambda: "text"}, {}),
    ("E116", "priority", variant(PageSitemap, priority=5), {}),
    ("E116", "priority", GenericSitemap({"queryset": Page.objects.all()}, priority=5), {}),
    ("E116", "changefreq", variant(PageSitemap, changefreq="often"), {}),
    ("E116", "lastmod", variant(PageSitemap, lastmod="updated_at"), {}),
    ("E116", "protocol", variant(PageSitemap, protocol="https://"), {}),
    ("E116", "limit", variant(PageSitemap, limit=0), {}),
    ("E116", "limit", variant(PageSitemap, limit=None), {}),
    ("E116", "limit", PageSitemap, {"limit": "many"}),
    ("W203", "template_name", variant(PageSitemap, template_name="news.xml"), {}),
    ("W203", "images", variant(PageSitemap, images="image"), {}),
    ("W203", "videos", variant(PageSitemap, videos=lambda self, item: []), {}),
    ("E101", "'text'", {"old": "text"}, {}),
    ("E102", "'a/b'", {"a/b": PageSitemap}, {}),
    ("E109", "timeout", PageSitemap, {"timeout": "1h"}),
    ("E111", "depends_on", EagerSitemap, {"depends_on": ["no.Model"]}),
]


@pytest.mark.parametrize(("code", "words", "declared", "keywords"), FAULTS)
def test_a_fault_is_named(code, words, declared, keywords):
    register(declared, **keywords)
    [(found, text)] = findings()
    assert found == code
    assert words in text


@pytest.mark.parametrize(
    ("declared", "keywords"),
    [
        (StaticSitemap, {}),
        (variant(StaticSitemap, items=lambda self: [reverse("home")]), {}),
        (variant(StaticSitemap, _urls=lambda self, *given: Sitemap._urls(self, *given)), {}),
        (variant(PageSitemap, limit=100_000, protocol="HTTPS", priority="0.5"), {}),
        (variant(PageSitemap, listed_from=lambda self, item: None), {}),
        (ReviewsSitemap, {}),
        (EagerSitemap, {}),
        (variant(Sitemap, items=forgiving_items), {}),
        (variant(Sitemap, get_urls=rows_as_urls), {}),
        (EagerSitemap, {"watch": False}),
        (QUERIES_WHEN_MADE, {}),
    ],
)
def test_a_sound_class_passes(declared, keywords):
    register(declared, **keywords)
    assert findings() == []


def test_a_message_names_the_class():
    register({"old": EagerSitemap()}, timeout="soon")
    assert findings()[0][1].startswith("tests.contrib.classes.EagerSitemap:")


@pytest.mark.parametrize("name", ["sitemap.xml", "sitemap_index.xml"])
def test_a_template_in_the_place_of_djangos(name, settings, tmp_path):
    folders = [tmp_path, *DJANGOS_TEMPLATES["DIRS"]]
    settings.TEMPLATES = [{**DJANGOS_TEMPLATES, "DIRS": folders}]
    register(PageSitemap)
    assert findings() == []
    (tmp_path / name).write_text("<mine/>")
    settings.TEMPLATES = [*settings.TEMPLATES]  # Empties the loader's cache.
    [(code, text)] = findings()
    assert code == "W202"
    assert str(tmp_path / name) in text


def test_a_template_given_to_djangos_view(settings):
    old = path(
        "news.xml", views.sitemap, {"sitemaps": {"a": PageSitemap}, "template_name": "n.xml"}
    )
    patterns = [*site_urls.urlpatterns, path("old/", include([old]))]
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": patterns})
    register({"a": PageSitemap, "b": StaticSitemap})
    [(code, text)] = findings()
    assert code == "W202"
    assert "n.xml" in text


def test_the_guide_lists_every_id():
    code = "".join(
        path.read_text(encoding="utf-8") for path in ROOT.glob("sitemaps_app/contrib/*.py")
    )
    guide = (ROOT / "docs/migrating.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| ([EW]\d{3}) ", guide, re.MULTILINE)
    assert set(listed) == set(re.findall(r'"([EW]\d{3})"', code))
