import gzip

import pytest
from asgiref.sync import async_to_sync
from django.core.cache import cache
from django.test import Client
from django.test.utils import override_script_prefix
from django.urls import reverse
from django.utils import timezone, translation
from django.utils.http import parse_http_date

from project import settings as example_site
from sitemaps_app import invalidate, register
from tests.crawler import ORIGIN, File, fetch, get, index, lifetime, listed, parts, read, section
from tests.declare import register_list
from tests.spies import queries
from tests.testapp.models import Page, Tag
from tests.testapp.rows import NOON, add, upto, urls

EVERY_FILE = pytest.mark.parametrize(
    "url", ["/sitemap.xml", "/sitemap-page.xml", "/sitemap-page-1.xml"]
)


@pytest.fixture
def pages(site):
    add(upto(3), updated_at=NOON)
    register(Page, lastmod="updated_at", location=lambda page: reverse("local", args=[page.pk]))


def test_with_nothing_to_list_the_index_is_an_empty_200():
    assert index().locs == []


def test_the_index_leaves_out_empty_sources_and_lists_files_beside_itself():
    add([1])
    register(Page)
    register(Tag)
    register_list(name="nothing")
    assert index().locs == [f"{ORIGIN}/sitemap-page-1.xml"]
    assert section("/sitemap-tag.xml").locs == section("/sitemap-nothing.xml").locs == []


@pytest.mark.parametrize("keys", [[1, 2, 3], [1, 10**9]], ids=["dense", "sparse"])
def test_a_whole_source_that_fits_one_file_is_a_urlset(keys):
    add(keys)
    register(Page, limit=3)
    assert section("/sitemap-page.xml").locs == urls(keys)


def test_a_larger_source_is_an_index_of_its_own_sections():
    add(upto(4))
    register(Page, limit=3)
    register_list("/other/")
    assert parts("/sitemap-page.xml") == ["page-1", "page-2"]
    assert sorted(parts()) == ["list-1", "page-1", "page-2"]


def test_files_made_elsewhere_are_listed(settings):
    settings.SITEMAPS_EXTRA = ["/forum/sitemap.xml", "https://cdn.test/a b.xml?x=1&y=2"]
    assert index().locs == [f"{ORIGIN}/forum/sitemap.xml", "https://cdn.test/a%20b.xml?x=1&y=2"]


@pytest.mark.parametrize(
    "own",
    [
        "/sitemap.xml.gz",
        "/a/../sitemap.xml?p=2",
        "/sitemap-page.xml",
        "HTTP://www.site.test/sitemap.xml",
    ],
)
def test_the_index_never_lists_itself_or_a_file_that_may_be_an_index(own, pages, settings, log):
    settings.SITEMAPS_EXTRA = [own, "https://other.test/sitemap.xml"]
    for _ in ("built", "cached"):
        assert index().locs == [f"{ORIGIN}/sitemap-page-1.xml", "https://other.test/sitemap.xml"]
    [warning] = log.warnings
    assert own in warning


@pytest.mark.parametrize(("count", "status"), [(50_000, 200), (50_001, 503)])
def test_an_index_lists_50_000_files_at_most(count, status, settings, log):
    settings.SITEMAPS_EXTRA = [f"/{n}.xml" for n in range(count)]
    assert get("/sitemap.xml").status_code == status


@pytest.mark.parametrize("url", ["/sitemap-legacy.xml", "/sitemap-legacy-1.xml", "/humans.txt"])
def test_a_name_that_is_not_registered_falls_through(url, pages):
    assert get(url).content == b"the site's own view"


@pytest.mark.parametrize(
    "name",
    [f"page-{part}" for part in ("0x", "abc", "1.5", "0", "01", "-1", "", "1to", "7to3", "١")]
    + ["page-x1tox2", "page-1%0A", pytest.param("page-" + "9" * 500, id="500 digits")]
    + [pytest.param("page-1to" + "9" * 5000, id="5000 digits"), "unknown", "unknown-1"],
)
def test_a_junk_name_is_a_quick_404(name, pages, spy):
    with queries() as sql:
        assert get(f"/sitemap-{name}.xml").status_code == 404
    assert not sql
    assert not spy.keys


@EVERY_FILE
def test_headers(url, pages, settings):
    settings.SITEMAPS_TIMEOUT = 600
    response = get(url)
    assert not response.streaming
    assert response["X-Robots-Tag"].startswith("noindex")
    assert response["Vary"] == "Accept-Encoding"
    assert 0 < lifetime(response) <= 600
    assert response["Cache-Control"].startswith("public, max-age=0, ")
    assert response.content.startswith(b'<?xml version="1.0" encoding="UTF-8"?>')


@pytest.mark.parametrize("url", ["/sitemap.xml", "/sitemap-page-1.xml"])
def test_the_content_type_is_that_of_djangos_view(url, pages):
    assert get(url)["Content-Type"] == "application/xml"


@EVERY_FILE
def test_head_is_get_without_the_body(url, pages):
    head, response = get(url, method="HEAD"), get(url)
    assert (head.status_code, head.content) == (200, b"")
    assert head["ETag"] == response["ETag"]


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
@pytest.mark.parametrize("url", ["/sitemap.xml", "/sitemap-page-1.xml", "/robots.txt"])
def test_other_methods_are_refused(url, method, pages):
    assert get(url, method=method).status_code == 405


@pytest.mark.parametrize("middleware", [[], ["django.middleware.gzip.GZipMiddleware"]], ids=len)
@pytest.mark.parametrize(
    ("accepted", "zipped"),
    [("", False), ("identity", False), ("br", False), ("gzip", True), ("br, GZIP;q=0.5", True)],
)
def test_gzip_is_applied_once_and_only_if_accepted(accepted, zipped, middleware, pages, settings):
    settings.MIDDLEWARE = middleware
    response = get("/sitemap-page-1.xml", accept_encoding=accepted)
    assert response.get("Content-Encoding") == ("gzip" if zipped else None)
    body = gzip.decompress(response.content) if zipped else response.content
    assert len(File(body).locs) == 3


@pytest.mark.parametrize("refusal", ["gzip;q=0", "gzip; q=0.0, identity", "*, gzip;q=0"])
def test_gzip_that_is_named_only_to_refuse_it(refusal, pages):
    assert "Content-Encoding" not in get("/sitemap.xml", accept_encoding=refusal)


@pytest.mark.parametrize(
    "odd", ["gzip;q*=a'b'c", "gzip;" + "x=y;" * 2800, ";=,,gzip", 'gzip;q="'], ids=len
)
def test_an_odd_accept_encoding_is_answered(odd, pages):
    assert len(fetch("/sitemap-page-1.xml", accept_encoding=odd).locs) == 3


def test_the_lifetime_never_passes_the_moment_at_which_the_file_goes_stale(pages, settings, later):
    settings.SITEMAPS_TIMEOUT = 600
    assert lifetime(get("/sitemap-page-1.xml")) == 600
    later(seconds=0.25)
    assert lifetime(get("/sitemap-page-1.xml")) == 599


@EVERY_FILE
@pytest.mark.parametrize("encoding", ["", "gzip"])
@pytest.mark.parametrize(
    ("header", "condition"), [("ETag", "if_none_match"), ("Last-Modified", "if_modified_since")]
)
def test_a_rebuild_that_changes_nothing_is_a_304(url, encoding, header, condition, pages, later):
    first = get(url, accept_encoding=encoding)
    for _ in ("cached", "rebuilt"):
        again = get(url, accept_encoding=encoding, **{condition: first[header]})
        assert (again.status_code, again.content, again["ETag"]) == (304, b"", first["ETag"])
        later(hours=2)


def test_the_etag_survives_a_flush(pages, later):
    etag = get("/sitemap-page-1.xml")["ETag"]
    cache.clear()
    later(hours=1)
    assert get("/sitemap-page-1.xml", if_none_match=etag).status_code == 304


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("header", "condition"), [("ETag", "if_none_match"), ("Last-Modified", "if_modified_since")]
)
@pytest.mark.parametrize(
    "middleware", [[], ["django.middleware.http.ConditionalGetMiddleware"]], ids=len
)
def test_20_changes_in_a_second_give_no_false_304_and_no_future_date(
    header, condition, middleware, pages, settings, later
):
    def again(response):
        return get("/sitemap-page-1.xml", **{condition: response[header]})

    settings.MIDDLEWARE = middleware
    add(range(4, 22))
    response = get("/sitemap-page-1.xml")
    for key in upto(20):
        later(seconds=0.04)
        Page.objects.get(pk=key).delete()
        response = again(response)
        assert read(response).locs == urls(range(key + 1, 22), f"{ORIGIN}/en")
        assert parse_http_date(response["Last-Modified"]) <= timezone.now().timestamp()
    later(seconds=20)
    assert again(again(response)).status_code == 304


@pytest.mark.django_db(transaction=True)
def test_last_modified_is_when_the_bytes_last_changed(pages, later):
    def modified():
        return parse_http_date(get("/sitemap-page-1.xml")["Last-Modified"])

    start = timezone.now().timestamp()
    assert modified() == start
    later(seconds=10)
    invalidate(Page)
    assert modified() == start
    later(seconds=10)
    Page.objects.get(pk=1).delete()
    assert modified() == start + 20


@EVERY_FILE
def test_bytes_do_not_depend_on_the_visitor(url, pages, settings, admin_user):
    settings.MIDDLEWARE = example_site.MIDDLEWARE
    superuser, with_cookie = Client(), Client()
    superuser.force_login(admin_user)
    with_cookie.cookies[settings.LANGUAGE_COOKIE_NAME] = "de"
    expected = fetch(url).body
    visitors = [{"accept_language": "ja"}, {"accept_language": "de"}]
    for visitor in [*visitors, {"client": superuser}, {"client": with_cookie}]:
        cache.clear()
        response = get(url, **visitor)
        assert read(response).body == expected
        assert not response.cookies
        assert "Cookie" not in response["Vary"]


def test_a_source_runs_in_the_sites_language_and_zone_and_restores_the_visitors():
    def location(item):
        return f"/{translation.get_language()}/{timezone.localtime(NOON).hour}/"

    register_list(1, location=location)
    with translation.override("ja"), timezone.override("Asia/Tokyo"):
        assert listed() == [f"{ORIGIN}/en/12/"]
        assert location(1) == "/ja/21/"


def test_under_a_script_prefix(pages):
    with override_script_prefix("/shop/"):
        assert index().locs == [f"{ORIGIN}/shop/sitemap-page-1.xml"]
        assert listed() == urls(upto(3), f"{ORIGIN}/shop/en")
        assert f"Sitemap: {ORIGIN}/shop/sitemap.xml" in get("/robots.txt").text
    assert listed() == urls(upto(3), f"{ORIGIN}/en"), "another prefix has files of its own"


def test_under_asgi(pages, async_client):
    assert len(read(async_to_sync(async_client.get)("/sitemap-page-1.xml")).locs) == 3
