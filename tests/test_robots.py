import pytest
from django.core import checks
from django.db import connection
from django.db.models import F
from protego import Protego

from sitemaps_app import Route, register
from tests import examples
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
        "FriendlyBot": {"disallow": []},  # Must not fall into the next group.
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


def messages():
    return {
        message.id.removeprefix("sitemaps_app."): f"{message.msg} {message.hint}"
        for message in checks.run_checks(tags=["sitemaps_app"])
    }


@pytest.mark.parametrize(
    ("disallow", "allow", "path", "is_listed"),
    [
        ("/wiki/*?", None, "/wiki/Who%3F/", True),
        ("/wiki/*?", None, "/wiki/Who?", False),
        ("/*?a=", "/blog/", "/blog/?a=1", True),
        ("/*?ab=1", "/blog/", "/blog/?ab=1", False),
        ("/a/b", None, "/a%2Fb", True),
        ("/a%2fb", None, "/a%2Fb", False),
        ("/a$b", None, "/a$b", False),
        ("/a$", None, "/a$", True),
        ("/a/", "/a/index.html", "/a/", True),  # Google alone would fetch these three.
        ("/%7Eme", None, "/~me", True),
        ("/a%2A", None, "/a*", True),
        ("/~", "/%7Eme", "/~me", True),  # And the RFC alone this one.
        ("/%7Eme", None, "/%7Eme", False),
        ("/", "/sitemap", ORIGIN, False),
        ("/?a", None, f"{ORIGIN}?a=1", False),
        ("/" + "*a" * 40 + "*b", None, "/" + "a" * 1900, True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_url_is_left_out_only_where_google_and_the_rfc_agree(
    disallow, allow, path, is_listed, settings
):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": disallow, "allow": allow}}
    register_list(path, "/sitemap-of-the-shop/")
    assert len(listed()) == 1 + is_listed


def test_hundreds_of_rules_that_each_start_the_next(settings):
    rules = ["/" + "a" * length for length in range(1, 901)]
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": rules[::2], "allow": rules[1::2]}}
    register_list(*rules[700:704])
    assert listed() == [ORIGIN + rules[701], ORIGIN + rules[703]]


@pytest.mark.parametrize(
    ("name", "is_googlebot"),
    [
        ("Googlebot/2.1", True),
        ("GOOGLEBOT*", True),
        (("GPTBot", " googlebot "), True),
        ("Googlebot-Image", False),
        ("Google", False),
        ("Mediapartners-Google*", False),
        ("Screaming Frog SEO Spider", False),
    ],
)
def test_names_are_read_as_google_reads_them(name, is_googlebot, settings):
    settings.SITEMAPS_ROBOTS = {"Bingbot": {"disallow": "/a/"}, name: {"disallow": "/a/"}}
    register_list("/a/", "/b/")
    assert len(listed()) == 2 - is_googlebot
    assert messages() == {}


def test_all_groups_that_name_a_crawler_count(settings):
    settings.SITEMAPS_ROBOTS = {
        "*": {"disallow": "/c/"},
        ("Googlebot", "Bingbot"): {"disallow": ["/a/", "/b/"]},
        "Googlebot/2.1": {"allow": "/b/"},
    }
    register_list("/a/", "/b/", "/c/")
    assert listed() == [f"{ORIGIN}/b/", f"{ORIGIN}/c/"]


def test_the_rule_for_ai_crawlers_in_the_manual(settings):
    settings.SITEMAPS_ROBOTS = examples.run("docs/robots.md", "AI crawlers")["SITEMAPS_ROBOTS"]
    register_list("/a/")
    assert get("/robots.txt").text.startswith(examples.blocks("docs/robots.md", language="text")[0])
    assert [robots().can_fetch("/a/", name) for name in ("GPTBot", "CCBot", "Bingbot")] == [
        False,
        False,
        True,
    ]
    assert (listed(), messages()) == ([f"{ORIGIN}/a/"], {})


def test_lines_are_written_as_given(settings):
    lines = ["Clean-param: ref&sid /bücher/", "# Disallow: /", "Sitemap: https://b.test/s.xml"]
    settings.SITEMAPS_ROBOTS = {"Yandex": {"lines": lines}, "*": {"disallow": "/b/"}}
    register_list("/a/")
    assert "\n".join(["User-agent: Yandex", "Disallow: /b/", *lines, ""]) in get("/robots.txt").text
    assert list(robots().sitemaps) == ["https://b.test/s.xml", f"{ORIGIN}/sitemap.xml"]
    assert messages() == {}


@pytest.mark.parametrize(
    "line",
    ["Disallow: /a", " allow : /a", "User-Agent: a", "useragent: a", "Disalow: /a", "Disallow /a"]
    + [f"# a{line_break}Disallow: /a" for line_break in "\n\r\u2028"],
)
def test_a_line_that_would_change_the_rules_is_refused(line, settings):
    register_list("/a/")
    plain = get("/robots.txt").text
    settings.SITEMAPS_ROBOTS = {"*": {"lines": [line]}}
    assert list(messages()) == ["E005"]
    assert get("/robots.txt").text == plain


@pytest.mark.parametrize(
    ("rules", "code", "words"),
    [
        ({"Googlebot Image": {"disallow": "/"}}, "W030", "Write 'Googlebot-Image'"),
        ({("CCBot", "Google bot"): {}}, "W030", "Write 'Googlebot'"),
        ({"*": {"disallow": "/*.xml$", "allow": "/sitemap.xml"}}, "W031", "/sitemap-list-1.xml"),
        ({"Bingbot": {"disallow": "/sitemap"}}, "W031", "/sitemap.xml to Bingbot"),
        ({"Googlebot/2.1": {"disallow": "/"}}, "W032", "every page to Googlebot."),
        ({"*": {"disallow": "/", "allow": "/sitemap"}}, "W032", "Googlebot and Bingbot"),
        ({"GPTBot, CCBot": {}}, "E005", "as a tuple"),
        ({("GPTBot", "a\nb"): {}}, "E005", "crawler's name"),
        ({(): {}}, "E005", "crawler's name"),
    ],
    ids=str,
)
def test_a_slip_in_the_rules_is_reported(rules, code, words, settings):
    settings.SITEMAPS_ROBOTS = rules
    register_list("/a/")
    assert list(messages()) == [code]
    assert words in messages()[code]


def test_the_fix_for_closed_sections_works(settings):
    register_list("/a/")
    rules = {"disallow": ["/*.xml$", "/*map-list-*.xml$"], "allow": ["/sitemap.xml"]}
    settings.SITEMAPS_ROBOTS = {"*": rules}
    rules["allow"].append(messages()["W031"].split("'")[-2])
    assert messages() == {}
