"""The guide's example on real Wagtail."""

import pytest

from tests import examples
from tests.contrib.stories.notes import run_story
from tests.crawler import ORIGIN

pytest.importorskip("wagtail", reason="needs the cms dependency group")

URLCONF = """
    from django.conf.urls.i18n import i18n_patterns
    from django.urls import include, path

    urlpatterns = [
        path("", include("sitemaps_app.urls")),
        *i18n_patterns(path("", include("wagtail.urls"))),
    ]
"""
MODELS = """
    from django.db import models
    from wagtail.models import Page

    class Post(Page):
        extra = models.CharField(max_length=20, blank=True)

        def get_sitemap_urls(self, request=None):
            urls = super().get_sitemap_urls(request)
            if self.extra:
                urls.append({"location": urls[0]["location"] + self.extra, "priority": 0.2})
            return urls
"""
LANGUAGES = [("en", "English"), ("de", "German")]
START = ["/de/", "/de/live/", "/en/", "/en/gallery/", "/en/gallery/photos/", "/en/live/"]


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    [example] = examples.blocks("docs/migrating.md", "Wagtail")
    django_apps = ["django.contrib.auth", "django.contrib.contenttypes"]
    return run_story(
        "wagtail_pages",
        tmp_path_factory.mktemp("wagtail"),
        {"config/urls.py": URLCONF, "config/sitemaps.py": example, "blog/models.py": MODELS},
        apps=["blog", "wagtail", *django_apps],
        SITEMAPS_BASE_URL=[ORIGIN, "https://second.test"],
        STATIC_URL="/static/",
        LANGUAGE_CODE="en",
        LANGUAGES=LANGUAGES,
        WAGTAIL_CONTENT_LANGUAGES=LANGUAGES,
        WAGTAIL_I18N_ENABLED=True,
    )


@pytest.mark.parametrize("which", ["first", "second"])
def test_the_entries_are_wagtails(notes, which):
    assert notes[which]["ours"] == notes[which]["wagtails"]


def test_only_the_live_public_pages_of_each_site_are_listed(notes):
    assert notes["parts"] == ["wagtail-1"]
    assert notes["start"] == START
    second = [entry["loc"] for entry in notes["second"]["ours"]]
    assert second == ["https://second.test/en/", "https://second.test/en/elsewhere/"]


def test_translations_link_to_each_other(notes):
    links = {entry["loc"]: entry["alternates"] for entry in notes["first"]["ours"]}
    pair = {"en": f"{ORIGIN}/en/live/", "de": f"{ORIGIN}/de/live/"}
    assert links[pair["en"]] == links[pair["de"]] == pair


def test_editing_refreshes_the_sitemap(notes):
    assert notes["published"] == sorted([*START, "/en/draft/"])
    assert notes["unpublished"] == notes["opened"] == START
    assert notes["restricted"] == [path for path in START if path != "/en/live/"]


def test_urls_follow_the_wagtail_site(notes):
    assert notes["site changed"][0] == "http://second.test:8080/en/"


@pytest.mark.parametrize(
    ("name", "has_links"), [("on", True), ("only", False), ("instance", False)]
)
def test_subclasses_and_instances_get_the_origins_site(notes, name, has_links):
    assert notes[name] == ["http://second.test:8080/en/", has_links]


def test_the_check_names_the_models_to_depend_on(notes):
    [message] = notes["checks"]
    assert "W201" in message
    assert "depends_on=[Page, PageViewRestriction, Site]" in message
