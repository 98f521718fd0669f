"""What the tests of several hosts share."""

from concurrent.futures import ThreadPoolExecutor

from django.db import connection, connections

from tests.crawler import File

A, B, C = "https://a.test", "https://b.test", "https://c.test"


def use(settings, *names):
    """Set MIDDLEWARE. A bare name is one of `middleware.py`."""
    settings.MIDDLEWARE = [n if "." in n else f"tests.hosts.middleware.{n}" for n in names]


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
