"""Real django-hosts: each host has a URLconf of its own."""

from itertools import permutations

import pytest
from django.db.models import F
from django.urls import reverse

from project import settings as example_site
from sitemaps_app import Route, register
from sitemaps_app.tasks import build_file
from tests.ahead.commands import run
from tests.crawler import get, listed
from tests.hosts.tools import A, B, C, in_worker_thread, use
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import add

EXPECTED = {A: [f"{A}/p/1/"] * 2, B: [f"{B}/b/p/1/"] * 2}


@pytest.fixture(autouse=True)
def _hosts(site, settings):
    settings.ROOT_HOSTCONF, settings.DEFAULT_HOST = "tests.hosts.hostconf", "a"
    settings.SITEMAPS_BASE_URL = [B, A]
    first, last = (f"django_hosts.middleware.Hosts{n}Middleware" for n in ("Request", "Response"))
    use(settings, first, *example_site.MIDDLEWARE, last)
    add([1])
    register(Page, location=lambda page: reverse("page", args=[page.pk]))
    register(Page, name="route", location=Route("page", args=[F("pk")]))


def assert_served_from_the_cache():
    with queries() as sql:
        assert {origin: listed(f"{origin}/sitemap.xml") for origin in EXPECTED} == EXPECTED
    assert not sql


@pytest.mark.parametrize("order", list(permutations([A, B, "https://unlisted.test"])), ids=" ".join)
def test_live_requests_in_any_order(order):
    for origin in order:
        for name in ("sitemap", "sitemap-page-1", "sitemap-route-1"):
            assert get(f"{origin}/{name}.xml").status_code == 200
    assert_served_from_the_cache()


def test_building_ahead():
    assert run("sitemap_build").error is None
    assert_served_from_the_cache()


def test_a_workers_build():
    def work():
        for origin in EXPECTED:
            for url in build_file.call(f"{origin}/sitemap.xml"):
                build_file.call(url)

    in_worker_thread(work)
    assert_served_from_the_cache()


@pytest.mark.parametrize("origin", EXPECTED)
def test_an_export_has_the_bytes_that_the_hosts_views_serve(origin, tmp_path):
    assert run("sitemap_export", tmp_path, "--base-url", origin).error is None
    files = list(tmp_path.glob("*.xml"))
    assert len(files) == 5
    for file in files:
        assert file.read_bytes() == get(f"{origin}/{file.name}").content
    assert listed(f"{origin}/sitemap.xml") == EXPECTED[origin]


def test_a_host_without_the_urls_is_no_site(tmp_path):
    assert (
        "does not include sitemaps_app.urls"
        in run("sitemap_export", tmp_path, "--base-url", C).error
    )


def test_the_check_finds_each_hosts_pages():
    assert "Checked 4 entries and 4 pages: 0 errors" in run("sitemap_check").out


def test_the_staff_page_on_a_host_of_its_own(admin_client):
    page = get(f"{C}/admin/sitemaps_app/sitemap/?origin={B}&url=/b/p/1/", client=admin_client)
    assert page.context["search"].listed_as == f"{B}/b/p/1/"
