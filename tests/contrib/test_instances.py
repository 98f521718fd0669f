"""Each build has a `Sitemap` and a request of its own."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.contrib.sitemaps import Sitemap
from django.db import connection
from django.test.utils import CaptureQueriesContext

from sitemaps_app import register
from tests.contrib.classes import PageSitemap, variant
from tests.crawler import ORIGIN, listed, section
from tests.testapp.models import Page

ORIGINS = ["https://a.test", "http://b.test:8000"]


class Personal(Sitemap):
    def __init__(self, request):
        self.given = request

    def items(self):
        return [self.given]

    def location(self, request):
        visitor = f"{request.user}/{len(request.COOKIES)}/{len(request.GET)}"
        return request.build_absolute_uri(f"/{visitor}/{request.LANGUAGE_CODE}/")


def test_the_request_is_anonymous_and_for_the_origin(settings, client, django_user_model):
    settings.ALLOWED_HOSTS = ["app"]
    settings.MIDDLEWARE = [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.locale.LocaleMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ]
    client.force_login(django_user_model.objects.create(username="ada"))
    register(Personal)
    file = section("http://app/sitemap-personal.xml?a=1", client=client, accept_language="de")
    assert file.locs == [f"{ORIGIN}/AnonymousUser/0/0/en/"]


def test_each_origin_gets_its_own_request(settings):
    settings.SITEMAPS_BASE_URL = ORIGINS
    register(Personal)
    for origin in [*ORIGINS, ORIGINS[0]]:
        assert listed(f"{origin}/sitemap.xml") == [f"{origin}/AnonymousUser/0/0/en/"]


def test_a_shared_instance_leaks_nothing_between_threads(settings):
    both_are_building = Barrier(2, timeout=30)

    class Stateful(Sitemap):
        def __init__(self):
            self.hosts = []

        def get_urls(self, page=1, site=None, protocol=None):
            self.protocol = protocol
            self.hosts.append(site.domain)
            both_are_building.wait()
            return [{"location": f"{self.protocol}://{host}/"} for host in self.hosts]

    settings.SITEMAPS_BASE_URL = ORIGINS
    shared = register(Stateful())
    with ThreadPoolExecutor(2) as pool:
        files = pool.map(section, [f"{origin}/sitemap-stateful-1.xml" for origin in ORIGINS])
    assert [file.locs for file in files] == [[f"{origin}/"] for origin in ORIGINS]
    assert vars(shared) == {"hosts": []}


@pytest.mark.parametrize("name", ["__init__", "items", "limit", "languages"])
def test_registering_runs_no_query(name):
    def query(self):
        Page.objects.count()

    member = query if name in ("__init__", "items") else property(query)
    with CaptureQueriesContext(connection) as queries:
        register(variant(PageSitemap, i18n=True, **{name: member}))
    assert list(queries) == []
    assert Page.objects.count() == 0


@pytest.mark.parametrize(("watch", "expected"), [(True, 1), (False, 0)])
def test_items_is_called_at_start_up_only_to_watch_its_model(watch, expected):
    calls = []
    register(variant(Sitemap, items=lambda self: calls.append(1)), watch=watch)
    assert len(calls) == expected
