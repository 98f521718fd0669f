"""Cold sitemaps beside ordinary pages, under real servers, pools and middleware."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from tests.crawler import File
from tests.hosts.setups import SETUPS, Site

if not (os.environ.get("POSTGRES_URL") and shutil.which("redis-server")):
    pytest.skip("needs POSTGRES_URL and Redis: see .ci/services", allow_module_level=True)

PRODUCTS = "/sitemap-products-1.xml"
COLD = ["/sitemap.xml", "/sitemap-news.xml", "/sitemap-articles.xml", "/sitemap-films.xml"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with ExitStack() as stack:
        yield Site(tmp_path_factory.mktemp("setups"), stack)


def at_once(site, paths):
    """Return the statuses, and the most database connections that were open meanwhile."""
    with ThreadPoolExecutor(len(paths)) as pool:
        answers, most = [pool.submit(site.get, path) for path in paths], 0
        while not all(answer.done() for answer in answers):
            most = max(most, site.connections())
            site.sql.execute("SELECT pg_sleep(0.01)")
    return [answer.result()[0] for answer in answers], most


@pytest.mark.parametrize("name", SETUPS)
def test_sitemaps_and_pages_are_all_answered(name, served):
    with served.serving(name):
        assert served.get(PRODUCTS, Authorization="Basic eDp5")[0] == 200
        assert at_once(served, ["/en/"] * 4)[0] == [200] * 4  # They fill a pool.
        # First with no page beside them, as that would hand a connection back to the pool.
        assert at_once(served, COLD)[0] == [200] * 4
        assert at_once(served, [PRODUCTS, "/en/", "/de/"])[0] == [200] * 3
        listed = {urlsplit(url).path for url in File(served.get(PRODUCTS)[1]).locs}
        assert listed == served.public_products(name)
        assert served.get("/sitemap.html")[0] == 200
    assert served.complaints() == []


def test_a_crowd_of_builds_takes_only_four_further_connections(served):
    ranges = [f"/sitemap-products-{key}to{key + 5}.xml" for key in range(1, 121)]
    with served.serving("threads and a pool of two"):
        statuses, most = at_once(served, [*ranges, "/en/"])
    assert statuses == [200] * 121
    assert 2 < most <= 6


def test_builds_reuse_the_connections_to_redis(served):
    def opened():
        return served.redis.info()["total_connections_received"]

    with served.serving("row-level security"):
        before = opened()
        for _ in range(40):
            served.flush()
            assert served.get("/sitemap-films.xml")[0] == 200
        assert opened() - before <= 2
