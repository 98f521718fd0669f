"""The guide's examples for plain Django, with and without django.contrib.sites."""

import pytest
from django.core import checks

from tests import examples
from tests.contrib.reference import djangos, ours
from tests.contrib.stories.notes import run_story
from tests.crawler import ORIGIN, parts
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add

URLCONF = """
    from django.contrib import admin
    from django.urls import include, path

    urlpatterns = [
        path("", include("sitemaps_app.urls")),
        path("admin/", admin.site.urls),
        path("", include("django.contrib.flatpages.urls")),
    ]
"""
# It is found before the admin has found its models, and before any table exists.
EARLY = """
    from django.contrib.sitemaps import Sitemap
    from django.db import connection
    from django.urls import reverse

    import config.sitemaps
    from sitemaps_app import register

    @register
    class Reversing(Sitemap):
        def items(self):
            reverse("admin:index")
            return []

    assert connection.connection is None, "start-up opened the database"
"""


@pytest.mark.filterwarnings("ignore:Pagination may yield")  # From Django's view.
def test_the_switch():
    add([1, 2], live=lambda key: key == 1, updated_at=NOON)
    sitemaps = examples.run("docs/migrating.md", "Switch", Article=Page)["sitemaps"]
    assert checks.run_checks(tags=["sitemaps_app"]) == []
    assert parts() == ["static-1", "articles-1"]
    assert ours() == djangos(sitemaps["static"]) + djangos(sitemaps["articles"])


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    [example] = examples.blocks("docs/migrating.md", "One class")
    contrib = ["admin", "auth", "contenttypes", "flatpages", "sites"]
    apps = ["early", "sitemaps_app", *(f"django.contrib.{name}" for name in contrib)]
    return run_story(
        "flatpages",
        tmp_path_factory.mktemp("flatpages"),
        {"config/urls.py": URLCONF, "config/sitemaps.py": example, "early/sitemaps.py": EARLY},
        apps=apps,
        INSTALLED_APPS=apps,  # Ours starts before the admin.
        SITE_ID=1,
        SILENCED_SYSTEM_CHECKS=[f"admin.E{number}" for number in range(400, 411)],
    )


def test_the_origin_replaces_the_sites_domain(notes):
    assert [entry["loc"] for entry in notes["djangos"]] == ["https://example.com/terms/"]
    assert notes["ours"] == [{**notes["djangos"][0], "loc": f"{ORIGIN}/terms/"}]


def test_a_new_flat_page_is_listed_at_once(notes):
    assert notes["added"] == [f"{ORIGIN}/terms/", f"{ORIGIN}/new/"]


def test_get_urls_is_given_a_copy_of_the_site(notes):
    assert notes["given site"] == [f"{ORIGIN}/shop/"]
    assert notes["site afterwards"] == "example.com"
    assert notes["no site for the host"] == [f"{ORIGIN}/www.site.test/"]


def test_a_reverse_at_start_up_does_not_empty_the_admin(notes):
    assert notes["admin"] == "/admin/flatpages/flatpage/"
