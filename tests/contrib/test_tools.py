"""The commands and test helpers take a `Sitemap` like any other source."""

from io import StringIO

import pytest
from django.core.management import call_command

from sitemaps_app import register
from sitemaps_app.testing import assert_sitemap_ok, listed_urls
from tests.contrib.classes import PageSitemap, ReviewsSitemap, TranslatedSitemap, variant
from tests.crawler import File, index, listed
from tests.spies import queries
from tests.testapp.rows import NOON, add, upto


@pytest.fixture(
    autouse=True,
    params=[PageSitemap, variant(TranslatedSitemap, alternates=True), ReviewsSitemap],
    ids=["items", "i18n", "own pages"],
)
def _registered(request, site):
    add(upto(5), updated_at=NOON)
    register({"Old.Name": request.param}, limit=3)


def run(*arguments):
    call_command(*arguments, stdout=(out := StringIO()), stderr=StringIO())
    return out.getvalue()


def test_the_test_helpers():
    assert listed_urls("Old.Name") == listed() != []
    assert_sitemap_ok(pages=0)


def test_building_ahead(spy):
    run("sitemap_build")
    with queries() as sql:
        assert listed()
    assert not sql


def test_exporting(tmp_path):
    run("sitemap_export", str(tmp_path))
    files = [tmp_path / loc.rpartition("/")[2] for loc in index().locs]
    assert [loc for file in files for loc in File(file.read_bytes()).locs] == listed() != []


def test_submitting(settings):
    settings.SITEMAPS_INDEXNOW_KEY = "0123456789abcdef"
    out = run("sitemap_submit", "indexnow", "--since", "2024-01-01", "--dry-run")
    assert [word for word in out.split() if "/p/" in word] == listed() != []
