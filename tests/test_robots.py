import pytest
from django.db import connection
from django.db.models import F
from protego import Protego

from sitemaps_app import Route, register
from tests.crawler import ORIGIN, get, listed, section
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import add, upto, urls


def robots():
    response = get("/robots.txt")
    assert response.status_code == 200
    assert response["Content-Type"] == "text/plain; charset=utf-8"
    return Protego.parse(response.text)


def test_by_default_all_is_allowed_and_the_index_is_named():
    assert robots().can_fetch(f"{ORIGIN}/admin/", "Googlebot")
    assert list(robots().sitemaps) == [f"{ORIGIN}/sitemap.xml"]


def test_each_agent_gets_its_own_rules(settings):
    settings.SITEMAPS_ROBOTS = {
        "*": {"disallow": ["/admin/", "/Bücher/"], "allow": ["/admin/help/"], "crawl_delay": 2},
        "FriendlyBot": {},  # Must not fall into the next group.
        "GPTBot": {"disallow": ["/"]},
    }
    rules = robots()
    allowed = {
        agent: [
            p for p in ("/", "/admin/", "/admin/help/", "/Bücher/") if rules.can_fetch(p, agent)
        ]
        for agent in ("Googlebot", "FriendlyBot", "GPTBot")
    }
    assert allowed == {
        "Googlebot": ["/", "/admin/help/"],
        "FriendlyBot": ["/", "/admin/", "/admin/help/", "/Bücher/"],
        "GPTBot": [],
    }
    assert rules.crawl_delay("Googlebot") == 2


def test_a_line_break_in_a_rule_adds_no_line(settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/a\nSitemap: https://other.test/s.xml"]}}
    assert list(robots().sitemaps) == [f"{ORIGIN}/sitemap.xml"]


def test_blocking_crawlers_leaves_the_sitemaps_as_they_are(settings):
    settings.SITEMAPS_BLOCK_CRAWLERS = True
    settings.SITEMAPS_ROBOTS = {"Googlebot": {"allow": ["/"]}, "*": {"allow": ["/"]}}
    register_list("/a/")
    assert not robots().can_fetch("/a/", "Googlebot")
    assert not list(robots().sitemaps)
    assert listed() == [f"{ORIGIN}/a/"]


@pytest.mark.parametrize(
    "options", [{}, {"location": Route("page", args=[F("pk")])}], ids=["method", "route"]
)
@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({"*": {"disallow": ["/p/1"]}}, [2, 21]),
        ({"*": {"disallow": ["/p/1"], "allow": ["/p/12/"]}}, [2, 12, 21]),
        ({"*": {"disallow": ["/*2/$"]}}, [1, 21]),
        ({"*": {"disallow": ["/P/", ""]}}, [1, 2, 12, 21]),
        ({"GPTBot": {"disallow": ["/"]}}, [1, 2, 12, 21]),
        ({"Googlebot": {"disallow": ["/p/"]}}, [1, 2, 12, 21]),
        ({"*": {"disallow": ["/p/"]}, "bingbot": {"disallow": ["/p/2"]}}, [1, 12]),
        ({"googlebot": {"disallow": ["/p/2"]}, "Bingbot": {"disallow": ["/*1"]}}, [1, 2, 12]),
    ],
    ids=str,
)
def test_a_url_closed_to_both_google_and_bing_is_left_out(rules, kept, options, settings):
    settings.SITEMAPS_ROBOTS = rules
    add([1, 2, 12, 21])
    register(Page, **options)
    assert listed() == urls(kept)


@pytest.mark.parametrize(
    ("rule", "path"),
    [
        ("/Bücher", "/B%C3%BCcher/"),
        ("/B%C3%BCcher", "/Bücher/"),
        ("/b%c3%bc", "/bü"),
        ("/*?sort=", "/a?sort=1"),
        ("/~me", "/%7Eme"),
    ],
)
def test_a_rule_matches_whichever_way_it_is_spelled(rule, path, settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": [rule]}}
    register_list("/open/", path)
    assert listed() == [f"{ORIGIN}/open/"]


def test_the_rules_do_not_reach_other_hosts(settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/a/"]}}
    register_list("/a/", "https://other.test/a/")
    assert listed() == ["https://other.test/a/"]


def test_closing_every_url_is_no_failure(settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/p/"]}}
    add(upto(3))
    register(Page)
    assert section("/sitemap-page.xml").locs == []


def test_neither_database_nor_cache_is_needed(settings, spy):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/admin/"]}}
    register(Page)
    spy.down = True
    with connection.execute_wrapper(lambda *args: pytest.fail("a query")):
        rules = robots()
    assert not rules.can_fetch("/admin/", "Googlebot")
    assert list(rules.sitemaps) == [f"{ORIGIN}/sitemap.xml"]
    assert not spy.calls
