"""A cache that accepts connections and never answers holds up no write and no sitemap."""

import socket
import threading

import pytest
from django.core.cache import caches

from sitemaps_app import register
from sitemaps_app.cache import client, invalidation
from tests.crawler import get, listed
from tests.testapp.models import Page
from tests.testapp.rows import add, upto, urls

pytestmark = pytest.mark.django_db(transaction=True)

REDIS = ("redis", "django.core.cache.backends.redis.RedisCache", "redis://127.0.0.1:{}/0")
DJANGO_REDIS = ("django_redis", "django_redis.cache.RedisCache", "redis://127.0.0.1:{}/0")
MEMCACHED = ("pymemcache", "django.core.cache.backends.memcached.PyMemcacheCache", "127.0.0.1:{}")
each_backend = pytest.mark.parametrize(
    ("backend", "options"),
    [
        (REDIS, {}),
        (DJANGO_REDIS, {}),
        (DJANGO_REDIS, {"IGNORE_EXCEPTIONS": True}),
        (MEMCACHED, {}),
        (MEMCACHED, {"ignore_exc": True}),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else ",".join(value),
)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0), backlog=200) as server:
        server.setblocking(False)
        rescue = threading.Timer(20, server.close)  # So that a test fails, and does not hang.
        rescue.start()
        yield server
        rescue.cancel()
    invalidation.backlog.clear()


def use(settings, server, backend, options):
    library, path, location = backend
    pytest.importorskip(library)
    entry = {"BACKEND": path, "LOCATION": location.format(server.getsockname()[1])}
    settings.CACHES = {**settings.CACHES, "silent": {**entry, "OPTIONS": options}}
    settings.SITEMAPS_CACHE = "silent"
    register(Page)


@pytest.fixture
def waits(monkeypatch):
    """The connections that callers have made. Each time-out costs a client its connection."""
    made, connect = [], socket.socket.connect

    def note(self, address):
        if threading.current_thread() is threading.main_thread():
            made.append(address)
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", note)
    return made


@each_backend
def test_only_the_first_write_waits(backend, options, server, waits, settings, log):
    use(settings, server, backend, options)
    for key in upto(10):
        add([key])
    assert "time" in log.errors[0].splitlines()[-1].lower()
    assert listed() == urls(upto(10))
    assert len(waits) == 1


@each_backend
def test_only_the_first_sitemap_waits(backend, options, server, waits, settings, log):
    use(settings, server, backend, options)
    for key in upto(3):
        assert get("/sitemap.xml").status_code == 200
        add([key])
    assert len(waits) == len(log.errors) == 1


@pytest.mark.parametrize("first", ["the site", "the app"])
def test_django_redis_keeps_the_sites_pool_apart(first, server, settings, log):
    def sites_time_limit():
        pool = caches["silent"].client.get_client().connection_pool
        return pool.connection_kwargs.get("socket_timeout")

    use(settings, server, DJANGO_REDIS, {})
    if first == "the site":
        sites_time_limit()
    assert get("/sitemap.xml").status_code == 200
    assert "Timeout" in log.errors[0]
    assert sites_time_limit() is None


def test_the_sites_own_time_limit_counts(server, settings, monkeypatch, log):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 60)
    use(settings, server, REDIS, {"socket_timeout": 0.05})
    assert get("/sitemap.xml").status_code == 200
    assert "Timeout" in log.errors[0]
