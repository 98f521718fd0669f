"""SITEMAPS_BLOCK_CRAWLERS and NoIndexMiddleware: staging is hidden, and the live site never is."""

import pytest
from asgiref.sync import async_to_sync
from django.conf.urls.i18n import i18n_patterns
from django.contrib.auth.decorators import login_not_required
from django.core import checks
from django.http import HttpResponse
from django.test import AsyncClient, Client
from django.urls import include, path, set_script_prefix
from django.views import View
from protego import Protego

from sitemaps_app.testing import assert_sitemap_ok
from tests import examples
from tests.crawler import ORIGIN, get, listed
from tests.declare import register_list
from tests.test_checks import assert_only

LIVE, STAGING = "www.site.test", "staging.site.test"
NOINDEX = "sitemaps_app.middleware.NoIndexMiddleware"
UPDATE, FETCH = (f"django.middleware.cache.{n}CacheMiddleware" for n in ("Update", "FetchFrom"))
APP = path("", include("sitemaps_app.urls"))


@pytest.fixture(autouse=True)
def _staging(site, settings):
    settings.SITEMAPS_BLOCK_CRAWLERS = [STAGING]
    settings.MIDDLEWARE = [NOINDEX]
    register_list("/contact/")


@pytest.fixture
def routes(settings):
    def use(*patterns):
        settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": list(patterns)})

    return use


def robots(host=STAGING, **headers):
    response = get("/robots.txt", host=host, **headers)
    assert response.status_code == 200
    return Protego.parse(response.text)


def opened(paths, crawler, host=STAGING):
    rules = robots(host)
    return [each for each in paths if rules.can_fetch(each, crawler)]


def is_blocked(host, **headers):
    """Ask both robots.txt and a page, which must agree."""
    by_robots = not robots(host, **headers).can_fetch("/contact/", "GPTBot")
    by_header = get("/contact/", host=host, **headers).get("X-Robots-Tag") == "noindex"
    assert by_robots == by_header
    return by_robots


def ids(**options):
    return [message.id[-4:] for message in checks.run_checks(tags=["sitemaps_app"], **options)]


def test_the_manual(settings):
    example = examples.run("docs/staging.md", "Set it up")
    settings.SITEMAPS_BLOCK_CRAWLERS = example["SITEMAPS_BLOCK_CRAWLERS"]
    settings.MIDDLEWARE = example["MIDDLEWARE"]
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/admin/"]}}
    blocked = ["staging.example.org", "STAGING.example.org.:8443", "preview.example.org"]
    blocked += ["a.b.preview.example.org"]
    others = ["example.org", "www.example.org", "a.staging.example.org", "nopreview.example.org"]
    assert [host for host in blocked + others if is_blocked(host)] == blocked
    [text] = examples.blocks("docs/staging.md", language="text")
    assert get("/robots.txt", host=blocked[0]).text == text
    assert ids() == []


@pytest.mark.parametrize("base_url", [ORIGIN, f"https://{STAGING}", None, lambda request: ORIGIN])
def test_it_goes_by_the_requests_host_whatever_the_base_url(base_url, settings):
    settings.SITEMAPS_BASE_URL = base_url
    assert [is_blocked(host) for host in (STAGING, LIVE, STAGING)] == [True, False, True]
    assert len(listed(host=STAGING)) == 1


@pytest.mark.parametrize("url", ["/robots.txt", "/sitemap.xml", "/contact/", "/missing/"])
def test_on_any_other_host_everything_is_as_with_false(url, settings, later):
    with_list = get(url)
    settings.SITEMAPS_BLOCK_CRAWLERS, settings.MIDDLEWARE = False, []
    without = get(url)
    assert (with_list.content, dict(with_list.headers)) == (without.content, dict(without.headers))


@pytest.mark.parametrize(
    ("value", "blocked", "advice"),
    [
        (True, [LIVE, STAGING], None),
        (["*"], [LIVE, STAGING], None),
        *((value, [], None) for value in (False, None, [], [""], {"other.test"})),
        ((" Staging.Site.test.\r\n", ""), [STAGING], None),
        *((text, [], "convert it") for text in ("False", " false\r", "0", "no", "off", "None", "")),
        *((text, [LIVE, STAGING], "convert it") for text in ("True", "TRUE ", '"yes"', "1", "on")),
        (STAGING, [STAGING], "a list of hosts"),
        (f"{STAGING},b.test", [], "a list of hosts"),
        (lambda request: False, [], "a list of hosts"),
        ({LIVE: False}, [], "a list of hosts"),
        ([STAGING, None], [STAGING], "as in ALLOWED_HOSTS"),
        (["."], [], "as in ALLOWED_HOSTS"),
        (["True"], [], "True in place of the list"),
        ([f"{STAGING}, b.test"], [], "an item of its own"),
        ([f"https://{STAGING}/"], [], f"Write '{STAGING}'"),
        ([f"{LIVE}:443"], [], "must not be live"),
        ([f"{LIVE}/staging"], [], "must not be live"),
        (["*.site.test"], [], "Write '.site.test'"),
    ],
)
def test_values_as_people_type_them(value, blocked, advice, settings):
    settings.SITEMAPS_BLOCK_CRAWLERS = value
    assert [host for host in (LIVE, STAGING) if is_blocked(host)] == blocked
    if advice:
        assert_only("E004", advice)
    else:
        assert ids() == []


@pytest.mark.parametrize(
    ("pattern", "host"),
    [("straße.test", "xn--strae-oqa.test"), ("[::1]", "[::1]:8000"), ("10.0.0.1", "10.0.0.1:80")],
)
def test_other_kinds_of_host(pattern, host, settings):
    settings.SITEMAPS_BLOCK_CRAWLERS = [pattern]
    assert (is_blocked(host), is_blocked("strasse.test"), ids()) == (True, False, [])


@pytest.mark.parametrize(
    ("base_url", "forwarded", "blocked"),
    [
        (ORIGIN, LIVE, False),
        (ORIGIN, "WWW.site.test:443", False),
        (ORIGIN, f"{STAGING}, {LIVE}", False),
        (ORIGIN, "other.test", True),
        ([ORIGIN, f"https://{STAGING}"], STAGING, True),
        (None, LIVE, False),
        (None, STAGING, True),
        (None, "", True),
        (lambda request: ORIGIN, LIVE, False),
    ],
)
def test_a_proxy_may_pass_live_requests_to_a_listed_host(base_url, forwarded, blocked, settings):
    settings.SITEMAPS_BASE_URL = base_url
    assert is_blocked(STAGING, x_forwarded_host=forwarded) == blocked


def test_a_forwarded_host_blocks_only_where_django_trusts_it(settings):
    assert not is_blocked(LIVE, x_forwarded_host=STAGING)
    settings.USE_X_FORWARDED_HOST = True
    assert is_blocked("app", x_forwarded_host=STAGING)
    assert not is_blocked(STAGING, x_forwarded_host=LIVE)


def test_a_host_that_is_not_allowed_gets_djangos_answer(settings):
    settings.ALLOWED_HOSTS = [LIVE]
    settings.MIDDLEWARE = [NOINDEX, "django.middleware.common.CommonMiddleware"]
    assert get("/contact/", host="other.test").status_code == 400


@pytest.mark.parametrize("middleware", [[NOINDEX, UPDATE, FETCH], [UPDATE, NOINDEX, FETCH]])
@pytest.mark.parametrize("step", [1, -1])
def test_djangos_page_cache_never_mixes_them_up(middleware, step, settings):
    settings.MIDDLEWARE = middleware
    visits = [(STAGING, "", True), (STAGING, LIVE, False), (LIVE, "", False)][::step]
    for host, forwarded, blocked in visits * 2:
        if blocked and middleware[0] != NOINDEX:  # It may get the live site's copy: see W011.
            get("/contact/", host=host)
        else:
            assert is_blocked(host, x_forwarded_host=forwarded) == blocked
    assert ids() == ["W011"] * (middleware[0] != NOINDEX)


@pytest.mark.parametrize(
    ("own", "sent"),
    [("noindex", "noindex"), ("googlebot: nofollow", "noindex, googlebot: nofollow")],
)
def test_a_pages_own_header_is_kept(own, sent, routes):
    routes(path("", lambda request: HttpResponse(headers={"X-Robots-Tag": own})))
    assert [get("/", host=host)["X-Robots-Tag"] for host in (STAGING, LIVE)] == [sent, own]


def test_under_asgi(settings):
    assert "X-Robots-Tag" not in async_to_sync(AsyncClient().get)("/contact/")
    settings.SITEMAPS_BLOCK_CRAWLERS = ["testserver"]
    assert async_to_sync(AsyncClient().get)("/contact/")["X-Robots-Tag"] == "noindex"


def test_without_the_middleware_robots_txt_closes_everything(settings):
    settings.MIDDLEWARE = []
    assert get("/robots.txt", host=STAGING).text == "User-agent: *\nDisallow: /\n"
    assert robots(LIVE).can_fetch("/", "GPTBot")


@pytest.mark.parametrize("is_function", [False, True])
def test_with_it_search_engines_get_their_usual_rules_and_no_files(is_function, settings):
    rules = {
        "*": {
            "disallow": ["/cart/"],
            "allow": ["/media/public/", "/*.stylesheet.css$"],
            "lines": [f"Sitemap: {ORIGIN}/forum.xml"],
        },
        "bingbot": {"disallow": ["/search/"], "crawl_delay": 5},
        "FriendlyBot": {"allow": ["/"]},
    }
    settings.SITEMAPS_ROBOTS = (lambda origin: rules) if is_function else rules
    paths = ["/", "/cart/", "/search/", "/media/public/a.jpg", "/static/a.stylesheet.css"]
    assert opened(paths, "Googlebot") == ["/", "/search/"]
    assert opened(paths, "Bingbot") == ["/", "/cart/"]
    assert opened(paths, "FriendlyBot") == opened(paths, "GPTBot") == []
    assert (robots().crawl_delay("Bingbot"), list(robots().sitemaps)) == (5, [])


@pytest.mark.parametrize(
    ("url", "rules"),
    [
        ("", []),
        ("/", []),
        ("https://cdn.test/files/", []),
        (f"https://{STAGING}/", []),
        (f"//{STAGING}/files/", ["/files/"]),
        ("bücher/", ["/b%C3%BCcher/"]),
    ],
)
def test_only_folders_on_this_host_are_closed(url, rules, settings):
    settings.MEDIA_URL, settings.STATIC_URL = url, None
    googles = get("/robots.txt", host=STAGING).text.partition("\n\n")[0]
    assert [word for word in googles.split() if word.startswith("/")] == rules


def test_an_unset_media_url_does_not_close_a_site_under_a_path(settings):
    set_script_prefix("/shop/")
    try:
        settings.MEDIA_URL, settings.STATIC_URL = "", "static/"
        assert opened(["/shop/a/", "/shop/static/a.css"], "Googlebot") == ["/shop/a/"]
    finally:
        set_script_prefix("/")


@login_not_required
def mine(request, name="robots"):
    return HttpResponse(f"My {name}")


class AsyncMine(View):
    async def get(self, request):
        return mine(request)


@pytest.mark.parametrize(
    "own",
    [
        path("robots.txt", mine),
        path("robots.txt", AsyncMine.as_view()),
        path("robots.txt", include([path("", mine, {"name": "robots"})])),
        path("robots.txt/", mine),
        *i18n_patterns(path("robots.txt", mine)),
    ],
    ids=["path", "async", "include", "slash", "language"],
)
def test_the_sites_own_robots_txt_wins_except_on_a_blocked_host(own, routes, settings):
    settings.MIDDLEWARE = [
        "django.middleware.locale.LocaleMiddleware",
        "django.middleware.common.CommonMiddleware",
    ]
    routes(APP, own)
    answers = [Client(HTTP_HOST=host).get("/robots.txt", follow=True) for host in (LIVE, STAGING)]
    assert [each.text for each in answers] == ["My robots", "User-agent: *\nDisallow: /\n"]
    assert ids() == []


def test_an_earlier_robots_txt_of_the_sites_is_warned_of(routes):
    routes(path("robots.txt", mine), APP)
    assert_only("W010", "has no effect")


@pytest.mark.parametrize(
    ("value", "is_warned"), [([STAGING], False), ([".site.test"], True), (True, True)]
)
def test_a_deploy_is_warned_if_its_origin_is_blocked(value, is_warned, settings):
    settings.SITEMAPS_BLOCK_CRAWLERS = value
    assert ("W050" in ids(include_deployment_checks=True)) == is_warned


def test_sitemap_check_passes_on_both_hosts():
    assert_sitemap_ok(strict=True)
    assert_sitemap_ok(base_url=f"https://{STAGING}", strict=True, ignore="blocked")
    with pytest.raises(AssertionError, match="SITEMAPS_BLOCK_CRAWLERS"):
        assert_sitemap_ok(base_url=f"https://{STAGING}", strict=True)
