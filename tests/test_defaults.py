"""What a site gets that has set nothing, or no more than the obvious."""

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.core import checks
from django.db.models import F
from django.http import HttpResponse
from django.urls import include, path, re_path

from sitemaps_app import Entry, Route, Video, register
from tests.crawler import ORIGIN, crawl, get, listed
from tests.declare import register_list
from tests.test_robots import messages, robots
from tests.testapp.models import Page
from tests.testapp.rows import add, upto

APP = path("", include("sitemaps_app.urls"))


def mine(request, **kwargs):
    return HttpResponse("Mine")


OWN = path("robots.txt", mine)


@pytest.fixture
def routes(site, settings):
    def use(*patterns):
        settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": list(patterns)})

    register_list("/a/")
    return use


@pytest.mark.parametrize(
    "own",
    [
        OWN,
        re_path(r"^robots\.txt", include([path("", mine)])),  # As django-robots is set up.
        re_path(r"^(?P<name>humans|robots)\.txt$", mine),
        path("", include(([OWN], "pages"))),
    ],
    ids=["path", "include", "regex", "namespace"],
)
def test_the_sites_own_robots_txt_is_served_though_it_comes_later(own, routes):
    routes(APP, own)
    assert get("/robots.txt").text == "Mine"
    assert (listed(), messages()) == ([f"{ORIGIN}/a/"], {})


@pytest.mark.parametrize(
    ("own", "middleware", "target"),
    [
        (path("robots.txt/", mine), "common.CommonMiddleware", "/robots.txt/"),
        (*i18n_patterns(OWN), "locale.LocaleMiddleware", "/en/robots.txt"),
    ],
    ids=["slash", "language"],
)
def test_so_is_one_that_middleware_redirects_to(own, middleware, target, routes, settings):
    settings.MIDDLEWARE = [f"django.middleware.{middleware}"]
    routes(APP, own)
    assert get("/robots.txt")["Location"] == target


@pytest.mark.parametrize(
    "other",
    [
        re_path(r"^", mine),
        path("<path:page>", mine),
        path("<name>.txt", mine),
        path("robots/", mine),
        path("docs/", include([OWN])),
    ],
    ids=lambda other: str(other.pattern),
)
def test_a_catch_all_is_not_the_sites_own_robots_txt(other, routes):
    routes(APP, other)
    assert list(robots().sitemaps) == [f"{ORIGIN}/sitemap.xml"]


@pytest.mark.parametrize("name", ["sitemap.html", "sitemap.css"])
def test_the_sites_own_page_and_stylesheet_are_served_too(name, routes):
    routes(APP, path(name, mine))
    assert get(f"/{name}").text == "Mine"


@pytest.mark.parametrize(
    ("name", "patterns", "is_mine", "warning"),
    [
        ("SITEMAPS_ROBOTS", (APP, OWN), False, "SITEMAPS_ROBOTS wins"),
        ("SITEMAPS_ROBOTS", (OWN, APP), True, None),
        ("SITEMAPS_BLOCK_CRAWLERS", (APP, OWN), False, None),
        ("SITEMAPS_BLOCK_CRAWLERS", (OWN, APP), True, "has no effect"),
    ],
)
def test_with_robots_settings_the_first_pattern_wins(
    name, patterns, is_mine, warning, routes, settings
):
    setattr(settings, name, {"*": {"disallow": "/b/"}} if name == "SITEMAPS_ROBOTS" else True)
    routes(*patterns)
    assert (get("/robots.txt").text == "Mine") == is_mine
    assert list(messages()) == ["W010"] * bool(warning)
    assert not warning or warning in messages()["W010"]


@pytest.mark.parametrize(
    ("others", "closed"),
    [
        ({"Bingbot": {"crawl_delay": 5}}, ["/cart/"]),
        ({"Bingbot": {"lines": "# Hello"}}, ["/cart/"]),
        ({("Bingbot", "Yandex"): {}}, ["/cart/"]),
        ({"Bingbot": {"disallow": []}}, []),
        ({"Bingbot": {"allow": "/"}}, []),
        ({"Bingbot": {"crawl_delay": 5}, ("bingbot", "GPTBot"): {"disallow": "/a/"}}, ["/a/"]),
    ],
    ids=str,
)
def test_a_crawler_with_no_paths_of_its_own_keeps_the_general_ones(others, closed, settings):
    settings.SITEMAPS_ROBOTS = {**others, "*": {"disallow": "/cart/", "allow": "/cart/help/"}}
    paths = ["/a/", "/cart/", "/cart/help/"]
    assert [path for path in paths if not robots().can_fetch(path, "Bingbot")] == closed
    register_list(*paths)
    assert (f"{ORIGIN}/cart/" in listed()) == ("/cart/" not in closed)


@pytest.mark.parametrize(
    "name",
    ["SESSION_COOKIE_SECURE", "CSRF_COOKIE_SECURE", "SECURE_SSL_REDIRECT", "SECURE_HSTS_SECONDS"],
)
def test_an_https_site_behind_a_proxy_lists_https(name, settings):
    del settings.SITEMAPS_BASE_URL
    setattr(settings, name, 1)
    register_list("/a/")
    assert f"Sitemap: {ORIGIN}/sitemap.xml" in get("http://www.site.test/robots.txt").text
    for host in ("www.site.test", "www.site.test:80", "www.site.test:443"):
        assert listed(f"http://{host}/sitemap.xml") == [f"{ORIGIN}/a/"]


@pytest.mark.parametrize(
    "host", ["www.site.test", "localhost:8000", "shop.localhost", "127.0.0.2", "[::1]:8000"]
)
def test_but_not_in_development(host, settings):
    del settings.SITEMAPS_BASE_URL
    settings.SESSION_COOKIE_SECURE, settings.DEBUG = True, host == "www.site.test"
    register_list("/a/")
    assert listed(f"http://{host}/sitemap.xml") == [f"http://{host}/a/"]


def video(**urls):
    return Video(title="T", description="D", **{"thumbnail_loc": "/t.jpg", **urls})


@pytest.mark.parametrize(
    "query",
    [
        "X-Amz-Date=20260108T120000Z&X-Amz-Expires=3600&X-Amz-Signature=secret",
        "AWSAccessKeyId=key&Signature=secret&Expires=1767873600",
        f"Policy={'eyJT' * 20}&Signature=secret&Key-Pair-Id=key",
        "X-Goog-Expires=86400&X-Goog-Signature=secret",
        "se=2026-01-08T12%3A00%3A00Z&sp=r&sig=secret",
        "temp_url_sig=secret&temp_url_expires=1767873600",
        "md5=secret&expires=1767873600",
    ],
    ids=["S3", "S3 v2", "CloudFront", "Google", "Azure", "Swift", "nginx"],
)
def test_a_url_that_is_signed_for_a_time_is_published_nowhere(query, log):
    url = f"/files/a?{query}"
    videos = [
        video(content_loc=url),
        video(player_loc=url),
        video(thumbnail_loc=url, content_loc="/a.mp4"),
        video(content_loc=url, player_loc="/player/"),
    ]
    page = Entry("/a/", images=[url, "/a.jpg"], videos=videos, alternate_urls={"de": url})
    register_list(page, Entry(url))
    [item] = crawl()
    assert (item.loc, item.images, len(item.videos)) == (f"{ORIGIN}/a/", [f"{ORIGIN}/a.jpg"], 1)
    assert "secret" not in get("/sitemap-list.xml").text + str(log.warnings)


@pytest.mark.parametrize(
    "query", ["w=200&s=0a1b2c", "sig=0a1b2c", "se=1", "expires=2027", "exp=3&s=python"]
)
def test_a_lasting_signature_or_an_ordinary_query_stays(query):
    url = f"{ORIGIN}/a?{query}"
    register_list(Entry(url, images=url))
    assert [(item.loc, item.images) for item in crawl()] == [(url, [url])]


@pytest.mark.parametrize("is_signed", [True, False])
def test_s3_as_django_storages_sets_it_up(is_signed, log, monkeypatch):
    s3 = pytest.importorskip("storages.backends.s3")
    options = {} if is_signed else {"querystring_auth": False}
    storage = s3.S3Storage(  # Making a URL sends no request.
        bucket_name="media",
        access_key="key",
        secret_key="secret",
        region_name="us-east-1",
        endpoint_url="http://127.0.0.1:9",
        **options,
    )
    monkeypatch.setattr(Page.image.field, "storage", storage)
    add([1], image="a.jpg")
    register(Page, images="image")
    assert crawl()[0].images == ([] if is_signed else ["http://127.0.0.1:9/media/a.jpg"])


@pytest.mark.parametrize(
    "location",
    [
        Route("slug", args=[F("text")]),
        Route("slug", kwargs={"slug": F("text")}),
        lambda page: Route("slug", args=[page.text]),
    ],
    ids=["args", "kwargs", "method"],
)
def test_a_null_in_a_route_makes_a_bad_row(location, log):
    add(upto(3), text={1: "a", 3: "None"}.get)
    register(Page, location=location)
    assert listed() == [f"{ORIGIN}/s/a/", f"{ORIGIN}/s/None/"]
    [line] = log.warnings
    assert "row 2: row left out" in line
    assert "is null" in line


def test_a_deploy_is_asked_for_the_base_url(settings):
    def ids(**options):
        return [message.id for message in checks.run_checks(tags=["sitemaps_app"], **options)]

    assert "sitemaps_app.W009" not in ids(include_deployment_checks=True)
    del settings.SITEMAPS_BASE_URL
    assert "sitemaps_app.W009" in ids(include_deployment_checks=True)
    assert "sitemaps_app.W009" not in ids()
