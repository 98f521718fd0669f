"""SITEMAPS_ROBOTS as a function."""

import pytest
from django.core import checks

from sitemaps_app import register
from tests.ahead.commands import run
from tests.crawler import get, listed
from tests.hosts.middleware import current_shop
from tests.hosts.tools import A, B, C, use
from tests.testapp.models import Page
from tests.testapp.rows import add, urls


@pytest.fixture
def closed(site, settings):
    """The path that each shop closes. The function raises for a shop that is missing."""
    paths = {"a": "/p/1/", "b": "/p/2/", "c": "/p/"}
    settings.SITEMAPS_BASE_URL = [A, B]
    settings.SITEMAPS_ROBOTS = lambda origin: {"*": {"disallow": [paths[current_shop()]]}}
    use(settings, "shop_by_host")
    add([1, 2])
    register(Page)
    return paths


def test_it_runs_as_the_origin(closed):
    assert "Disallow: /p/1/\n" in get(f"{C}/robots.txt").text
    assert "Disallow: /p/2/\n" in get(f"{B}/robots.txt").text
    assert listed(f"{C}/sitemap.xml") == urls([2], A)
    assert listed(f"{B}/sitemap.xml") == urls([1], B)


def test_a_warm_file_does_not_call_it(closed):
    listed(f"{A}/sitemap.xml")
    closed.clear()
    assert listed(f"{A}/sitemap.xml") == urls([2], A)


def test_the_sitemaps_follow_the_robots_txt_that_was_served(closed):
    listed(f"{A}/sitemap.xml")
    closed["a"] = "/p/2/"
    get(f"{A}/robots.txt")
    assert listed(f"{A}/sitemap.xml") == urls([1], A)


def test_when_it_raises_that_origins_last_rules_stand_in(closed, log):
    good = get(f"{A}/robots.txt").text
    closed.clear()
    assert get(f"{A}/robots.txt").text == good
    assert listed(f"{A}/sitemap.xml") == urls([2], A)
    assert "SITEMAPS_ROBOTS failed for https://a.test: KeyError" in log.errors[0]
    for path in ("/robots.txt", "/sitemap.xml", "/sitemap.html"):
        response = get(B + path)
        assert (response.status_code, response["Cache-Control"]) == (503, "no-store")
    assert "SITEMAPS_ROBOTS failed for https://b.test" in run("sitemap_build").error


@pytest.mark.parametrize(
    ("function", "codes", "words"),
    [
        (lambda origin: {A: {}}[origin.url], ["E011"], f"for {B} fails: KeyError"),
        (lambda: {"*": {}}, ["E011"], "Have it take an origin"),
        (lambda origin: "Disallow: /", ["E011"] * 2, "it gave a str"),
        (lambda origin: {"*": {"disallow": ["cart"]}}, ["E005"] * 2, "does not start with /"),
        (lambda origin: {"*": {"disallow": ["/"]}} if origin.url == B else {}, ["W004"], B),
        (lambda origin: {"*": {"disallow": [Page.objects.get().slug]}}, [], ""),
    ],
)
def test_the_checks_try_it_on_each_origin(function, codes, words, closed, settings):
    settings.SITEMAPS_ROBOTS = function
    found = checks.run_checks(tags=["sitemaps_app"])
    assert [message.id for message in found] == [f"sitemaps_app.{code}" for code in codes]
    assert all(words in str(message) for message in found)
