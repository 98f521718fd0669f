"""A mapping that finds its keys in the database, as Django's view allows."""

from collections.abc import Mapping

import pytest
from django.core import checks
from django.core.management import CommandError, call_command
from django.db import OperationalError

from sitemaps_app import register
from sitemaps_app.sources.discovery import failed_imports, startup_errors
from sitemaps_app.sources.registry import sources
from sitemaps_app.testing import assert_sitemap_ok
from tests.contrib.classes import PageSitemap
from tests.crawler import get, parts
from tests.testapp.models import Page
from tests.testapp.rows import add


class ByLanguage(Mapping):
    def __iter__(self):
        return iter(Page.objects.values_list("language", flat=True).distinct())

    def __getitem__(self, key):
        return PageSitemap

    def __len__(self):
        return len(self.keys())  # Never ends, and Django never asks.


@pytest.fixture(autouse=True)
def _forget():
    yield
    startup_errors.clear()
    failed_imports.clear()


def warning():
    [found] = [m for m in checks.run_checks(tags=["sitemaps_app"]) if m.id.endswith("W204")]
    assert not found.is_serious()
    return str(found)


def test_its_keys_are_listed_and_a_check_says_that_they_are_read_once():
    add([1], language="de")
    register(ByLanguage())
    assert parts() == ["de-1"]
    assert "ByLanguage" in warning()
    assert "until a restart" in warning()


def test_a_missing_table_is_reported_and_not_raised(log):
    class BeforeMigrating(ByLanguage):
        def __iter__(self):
            return iter(Page.objects.raw("SELECT * FROM no_such_table"))

    register(BeforeMigrating())
    assert "no_such_table" in warning()
    assert "fixed keys" in warning()
    assert "none of its sitemaps is listed" in log.errors[0]


def test_nothing_is_published_without_its_sitemaps(tmp_path, log):
    class Down(ByLanguage):
        def __iter__(self):
            Page.objects.exists()
            raise OperationalError("the database is down")

    add([1])
    register(Page)
    register(PageSitemap, name="de")
    call_command("sitemap_export", tmp_path, verbosity=0)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    del sources["de"]
    register(Down())

    assert get("/sitemap.xml").status_code == 503
    with pytest.raises(CommandError, match="a query failed at start-up"):
        call_command("sitemap_export", tmp_path, verbosity=0, skip_checks=True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    with pytest.raises(AssertionError, match="failing-source"):
        assert_sitemap_ok(pages=0)
    assert "the database is down" in log.errors[-1]


def test_a_fault_that_is_not_the_databases_is_raised():
    class Broken(ByLanguage):
        def __iter__(self):
            return 1 / 0

    with pytest.raises(ZeroDivisionError):
        register(Broken())


def test_a_query_that_failed_is_tried_again(log):
    class NeedsARow(ByLanguage):
        def __iter__(self):
            return iter([Page.objects.get().language])

    register(NeedsARow())
    add([1], language="de")
    assert parts() == ["de-1"]
