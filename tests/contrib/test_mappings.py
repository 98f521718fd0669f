"""A mapping that finds its keys in the database, as Django's view allows."""

from collections.abc import Mapping

import pytest
from django.core import checks
from django.db import OperationalError

from sitemaps_app import invalidate, register
from sitemaps_app.testing import assert_sitemap_ok, listed_urls
from tests.ahead.commands import run
from tests.ahead.exported import contents, urls_in
from tests.contrib.classes import PageSitemap, variant
from tests.crawler import ORIGIN, get, listed, parts, section
from tests.declare import register_list
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, unseen, urls


class ByLanguage(Mapping):
    is_down = False

    def __iter__(self):
        if self.is_down:
            raise OperationalError("the database is down")
        return iter(Page.objects.order_by("language").values_list("language", flat=True).distinct())

    def __getitem__(self, key):
        rows = Page.objects.filter(language=key).order_by("pk")
        return variant(PageSitemap, items=lambda self: rows, limit=2, lastmod=NOON)()

    def __len__(self):
        return len(self.keys())  # Never ends, and Django never asks.


@pytest.fixture(autouse=True)
def _own_templates(settings):
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": []}]


@pytest.fixture
def mapping(site):
    add([1, 2, 3, 4], language=lambda key: "de" if key < 4 else "en")
    with queries() as sql:
        mapping = register(ByLanguage())
        assert checks.run_checks(tags=["sitemaps_app"]) == []
    assert not sql
    return mapping


def test_its_keys_are_read_when_the_index_is_built(mapping):
    assert parts() == ["de-1", "de-2", "en-2"]
    assert listed() == listed_urls() == urls([1, 2, 3, 4])
    Page.objects.filter(pk=4).update(language="ja")
    assert parts() == ["de-1", "de-2", "ja-2"]
    assert get("/sitemap-en.xml").status_code == 404


def test_each_key_has_the_addresses_of_a_source(mapping):
    assert section("/sitemap-en.xml").locs == urls([4])
    assert get("/sitemap-de.xml?p=2").url == f"{ORIGIN}/sitemap-de-2.xml"
    assert get("/sitemap-de-1.txt").text.split() == urls([1, 2])
    assert ">De, part 1</a>" in get("/sitemap.html").text


def test_warm_files_need_no_query(mapping):
    before = listed()
    with queries() as sql:
        assert listed() == before
        for name in ("nobody", "bylanguage", "de-x", "legacy"):
            assert get(f"/sitemap-{name}.xml").status_code == 404
    assert not sql


def test_invalidate_takes_a_key(mapping):
    listed()
    with unseen():
        Page.objects.filter(pk=4).delete()
    invalidate("en")
    assert listed() == urls([1, 2, 3])


def test_robots_txt_names_each_keys_feed():
    add([1], language="de")
    register(ByLanguage(), advertise_feed=True)
    assert f"Sitemap: {ORIGIN}/sitemap-de.atom" in get("/robots.txt").text
    assert get("/sitemap-de.atom").status_code == 200


def test_keys_that_cannot_name_a_file_or_that_look_like_a_section(log):
    add([1, 2, 3, 4], language={1: "a", 2: "a-1", 3: "a/b", 4: "list"}.get)
    register(ByLanguage())
    register_list("/list/")
    assert parts() == ["a-1to2", "a-1-1", "list-1"]
    assert listed() == [*urls([1, 2]), f"{ORIGIN}/list/"]
    assert "'a/b', which is left out" in log.errors[0]


def test_the_tools_take_it(mapping, tmp_path):
    assert run("sitemap_export", tmp_path).error is None
    assert urls_in(contents(tmp_path)) == urls([1, 2, 3, 4])
    assert run("sitemap_build").tally == {"built": 6}
    assert_sitemap_ok(pages=0)
    sent = run("sitemap_submit", "indexnow", "--since=2020-01-01", "--dry-run")
    assert sent.out.split()[:4] == urls([1, 2, 3, 4])


def test_a_failure_loses_nothing_and_is_tried_again(mapping, tmp_path, log, later):
    register_list("/list/")
    run("sitemap_export", tmp_path)
    before, urls_before = contents(tmp_path), listed()
    mapping.is_down = True
    later(hours=2)
    assert listed() == urls_before
    assert "the database is down" in run("sitemap_export", tmp_path).error
    assert contents(tmp_path).keys() == before.keys()
    assert sorted(urls_in(contents(tmp_path))) == sorted(urls_before)
    with pytest.raises(AssertionError, match="failing-source"):
        assert_sitemap_ok(pages=0)
    mapping.is_down = False
    add([5], language="ja")
    later(minutes=1)
    assert "ja-3" in parts()
