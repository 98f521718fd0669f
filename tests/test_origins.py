import pytest

from sitemaps_app import ModelSource, register
from tests.crawler import ORIGIN, get, index, listed, section
from tests.scratch_site import run_site
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

A, B = "https://a.test", "https://b.test"


@pytest.fixture
def page(site):
    add([1])
    register(Page)


@pytest.fixture
def few_seats(monkeypatch):
    monkeypatch.setattr("sitemaps_app.cache.quota.SLOTS", 32)


def assert_served_as(origin, requested):
    assert f"Sitemap: {origin}/sitemap.xml\n" in get(f"{requested}/robots.txt").text
    assert index(f"{requested}/sitemap.xml").locs == [f"{origin}/sitemap-page-1.xml"]
    assert section(f"{requested}/sitemap-page-1.xml").locs == urls([1], origin)


@pytest.mark.parametrize(
    "typed", [ORIGIN, f"{ORIGIN}/", ORIGIN.upper(), f" {ORIGIN}/ \n", f"{ORIGIN}:443"], ids=repr
)
def test_the_base_url_wins_over_the_request(typed, page, settings):
    settings.SITEMAPS_BASE_URL = typed
    assert_served_as(ORIGIN, "http://app:8000")


def test_without_a_base_url_each_visitor_sees_the_origin_they_asked_for(page, settings):
    del settings.SITEMAPS_BASE_URL
    for origin in ("https://other.test", ORIGIN, "http://www.site.test", "http://localhost:8000"):
        assert_served_as(origin, origin)


def test_a_host_that_django_refuses_stores_nothing(page, settings, spy):
    settings.SITEMAPS_BASE_URL, settings.ALLOWED_HOSTS = None, ["www.site.test"]
    assert get("https://other.test/sitemap.xml").status_code == 400
    assert not spy.keys


@pytest.mark.parametrize(
    ("requested", "origin"),
    [(A, A), (B, B), ("http://B.TEST", B), ("https://b.test:443", B), ("http://app:8000", A)],
)
def test_the_host_picks_from_a_list_or_gets_the_first(requested, origin, page, settings):
    settings.SITEMAPS_BASE_URL = [A, f"{B}/"]
    assert_served_as(origin, requested)


def test_a_callable_is_given_the_request(page, settings):
    settings.SITEMAPS_BASE_URL = lambda request: f"https://www.{request.get_host()}/"
    assert_served_as("https://www.a.test", A)
    assert_served_as("https://www.b.test", B)


@pytest.mark.parametrize("base_url", [None, [A, B]], ids=["request", "list"])
def test_each_origin_sees_only_its_own_host_and_rows(base_url, settings):
    settings.SITEMAPS_BASE_URL = base_url
    add([1, 2, 30], slug={1: "a.test", 2: "b.test", 30: "b.test"}.get)

    @register(Page, limit=2)
    class Pages(ModelSource):
        def items(self):
            return Page.objects.filter(slug=self.origin.host)

        def location(self, page):
            return f"{self.origin.url}/p/{page.pk}/"

    for origin, keys in [(A, [1]), (B, [2, 30]), (A, [1])]:
        assert listed(f"{origin}/sitemap.xml") == urls(keys, origin)


@pytest.mark.slow
def test_origins_taken_from_requests_cannot_grow_the_cache_for_ever(
    page, settings, spy, log, few_seats
):
    settings.SITEMAPS_BASE_URL = None
    sizes = []
    for hosts in (range(150), range(150, 170)):
        for origin in (f"https://h{n}.test" for n in hosts):
            assert listed(f"{origin}/sitemap.xml") == urls([1], origin)
        sizes.append(len(spy.keys))
    assert sizes[0] == sizes[1]
    [warning] = log.warnings
    assert "List your origins in SITEMAPS_BASE_URL" in warning


def is_cached(url):
    section(url)
    with queries() as sql:
        section(url)
    return not sql


@pytest.mark.parametrize("host", ["site.test", "www.site.test", "shop.site.test"])
def test_made_up_ports_cannot_take_the_cache_from_a_host(host, page, settings, few_seats, log):
    settings.SITEMAPS_BASE_URL, settings.ALLOWED_HOSTS = None, [".site.test"]
    for port in range(1, 41):
        section(f"https://{host}:{port}/sitemap-page-1.xml")
    assert is_cached(f"https://{host}/sitemap-page-1.xml")


def test_made_up_subdomains_cannot_take_the_cache_from_www(page, settings, few_seats, log):
    settings.SITEMAPS_BASE_URL, settings.ALLOWED_HOSTS = None, [".site.test"]
    for n in range(40):
        section(f"https://h{n}.site.test/sitemap-page-1.xml")
    assert not is_cached("https://late.site.test/sitemap-page-1.xml")
    assert is_cached("https://www.site.test/sitemap-page-1.xml")


@pytest.mark.slow
def test_a_thousand_tenants_are_cached(page, settings):
    settings.SITEMAPS_BASE_URL, settings.ALLOWED_HOSTS = None, [".site.test"]
    backend = "django.core.cache.backends.locmem.LocMemCache"
    large = {"BACKEND": backend, "LOCATION": "large", "OPTIONS": {"MAX_ENTRIES": 10_000}}
    settings.CACHES, settings.SITEMAPS_CACHE = {**settings.CACHES, "large": large}, "large"
    assert all(is_cached(f"https://t{n}.site.test/sitemap-page-1.xml") for n in range(1000))


def test_the_sites_framework_is_not_consulted(tmp_path):
    source = """
        from django.contrib.sites.models import Site
        from sitemaps_app import register

        register(Site, location=lambda site: f"/{site.name}/")
    """
    files, apps = {"config/sitemaps.py": source}, ["django.contrib.sites"]
    found = run_site(tmp_path, files, apps=apps, SITE_ID=1, SITEMAPS_BASE_URL=None)
    assert list(found) == [f"{ORIGIN}/example.com/"]
