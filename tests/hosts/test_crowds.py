"""A crawler that waits for another's build soon leaves its connection to the site's pages."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.cache import cache
from django.db import connection, connections

from sitemaps_app import register
from tests.crawler import get, read
from tests.hosts.tools import use
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

pytestmark = [
    pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL's pool"),
    pytest.mark.django_db(transaction=True),
]

PART = "/sitemap-page-1.xml"
has_queried = threading.Semaphore(0)


def one_query(get_response):
    def middleware(request):
        Page.objects.exists()
        if "X-Second" in request.headers:
            has_queried.release()
        return get_response(request)

    return middleware


@pytest.fixture
def in_pool(settings):
    """Return a function that starts work in a thread, with a pool of two connections."""
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    cache.clear()
    options = {"pool": {"min_size": 2, "timeout": 5}}
    pooled = {**connection.settings_dict, "CONN_MAX_AGE": 0, "OPTIONS": options}
    wrapper = type(connections["default"])

    def run(work):
        connections["default"] = wrapper(pooled, "default")
        try:
            return work()
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as threads:
        yield lambda work: threads.submit(run, work)
    wrapper(pooled, "default").close_pool()


@pytest.mark.parametrize("outer", [[], ["tests.hosts.holding.in_a_transaction"]], ids=str)
def test_a_page_gets_a_connection_during_a_slow_build(outer, in_pool, settings):
    has_begun, may_end = threading.Event(), threading.Event()

    def location(page):
        has_begun.set()
        may_end.wait(20)
        return "/p/1/"

    add([1])
    register(Page, location=location)
    use(settings, *outer, f"{__name__}.one_query")
    try:
        first = in_pool(lambda: get(PART))
        assert has_begun.wait(10)
        second = in_pool(lambda: get(PART, x_second="1"))
        assert has_queried.acquire(timeout=10)
        assert in_pool(Page.objects.count).result() == 1
    finally:
        may_end.set()
    assert read(first.result()).locs == urls([1])
    assert second.result().status_code == 503
