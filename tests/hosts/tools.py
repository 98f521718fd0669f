"""What the tests of several hosts share."""

import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection, connections

from tests.crawler import File, section
from tests.spies import queries

A, B, C = "https://a.test", "https://b.test", "https://c.test"


def use(settings, *names):
    """Set MIDDLEWARE. A bare name is one of `middleware.py`."""
    settings.MIDDLEWARE = [n if "." in n else f"tests.hosts.middleware.{n}" for n in names]


def is_a_build(request):
    return "django-sitemaps-app" in request.headers.get("User-Agent", "")


def join_builds():
    """Wait for the anonymous requests that their callers have left behind."""
    for thread in threading.enumerate():
        if thread.name == "sitemaps":
            thread.join(10)


def sql(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params or None)
        return cursor.fetchone() if cursor.description else None


def assert_cached(url, expected):
    """Check a file's URLs, and that only middleware, if anything, counts the table's rows."""
    with queries() as sent:
        assert section(url).locs == expected
    assert not [each for each in sent if "testapp_page" in each and "COUNT(*)" not in each]


def exported(folder):
    """The URLs that an export lists."""
    names = [url.rpartition("/")[2] for url in File((folder / "sitemap.xml").read_bytes()).locs]
    return [url for name in names for url in File((folder / name).read_bytes()).locs]


def in_worker_thread(work):
    shared = connections["default"]

    def run():
        connections["default"] = shared
        return work()

    connection.inc_thread_sharing()
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(run).result()
    finally:
        connection.dec_thread_sharing()
