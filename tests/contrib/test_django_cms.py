"""The guide's example on real django CMS."""

import pytest

from tests import examples
from tests.contrib.stories.notes import run_story
from tests.crawler import ORIGIN

pytest.importorskip("cms", reason="needs the cms dependency group")

URLCONF = """
    from django.conf.urls.i18n import i18n_patterns
    from django.urls import include, path

    urlpatterns = [
        path("", include("sitemaps_app.urls")),
        *i18n_patterns(path("", include("cms.urls"))),
    ]
"""
TEMPLATES = {
    "BACKEND": "django.template.backends.django.DjangoTemplates",
    "DIRS": ["templates"],
    "OPTIONS": {"context_processors": ["django.template.context_processors.request"]},
}
START = [f"{ORIGIN}/de/info/", f"{ORIGIN}/en/about/"]


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    [example] = examples.blocks("docs/migrating.md", "django CMS")
    contrib = [f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes", "sites")]
    return run_story(
        "cms_pages",
        tmp_path_factory.mktemp("cms"),
        {"config/urls.py": URLCONF, "config/sitemaps.py": example, "templates/page.html": ""},
        apps=[*contrib, "cms", "menus", "sekizai", "treebeard"],
        SITE_ID=1,
        LANGUAGE_CODE="en",
        LANGUAGES=[("en", "English"), ("de", "German")],
        TEMPLATES=[TEMPLATES],
        CMS_TEMPLATES=[("page.html", "Page")],
        SILENCED_SYSTEM_CHECKS=["treebeard.E001", *(f"admin.E{n}" for n in range(400, 411))],
    )


def test_the_entries_are_those_of_djangos_view(notes):
    assert notes["parts"] == ["cms-1"]
    assert [entry["loc"] for entry in notes["ours"]] == START
    assert notes["ours"] == notes["djangos"]


def test_editing_refreshes_the_sitemap(notes):
    assert sorted(notes["added"]) == [*START, f"{ORIGIN}/en/new/"]
    assert sorted(notes["deleted"]) == START


def test_without_site_id_the_origin_picks_the_site(notes):
    assert notes["site by host"] == ["https://second.test/en/elsewhere/"]
