"""django-redis as people set it up, on a real server."""

import os
import socket
from uuid import UUID

import pytest
from django.core.cache import caches

from sitemaps_app import register
from tests.crawler import get, listed
from tests.declare import register_list
from tests.spies import queries
from tests.testapp.models import Page, UUIDKey
from tests.testapp.rows import add, upto, urls

pytest.importorskip("django_redis")


def use(settings, url, **options):
    config = {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": url, "OPTIONS": options}
    settings.CACHES = {**settings.CACHES, "redis": {**config, "KEY_PREFIX": os.urandom(4).hex()}}
    settings.SITEMAPS_CACHE = "redis"


@pytest.mark.skipif("REDIS_URL" not in os.environ, reason="needs .ci/services")
@pytest.mark.parametrize(
    "serializer", ["json.JSONSerializer", "msgpack.MSGPackSerializer", "pickle.PickleSerializer"]
)
def test_files_are_cached_under_each_serializer(serializer, settings, commit):
    # No worker's tests flush this database.
    url = os.environ["REDIS_URL"].rpartition("/")[0] + "/15"
    use(settings, url, SERIALIZER=f"django_redis.serializers.{serializer}")
    keys = [UUID(int=n * 7**40 % 2**128) for n in upto(3000)]  # Too large to lie in the record.
    add(keys, UUIDKey)
    [page] = add([1])
    register(UUIDKey)
    register(Page)
    cold = listed()
    with queries() as sql:
        assert listed() == cold
    assert not sql
    assert not caches["redis"].keys("*:lock")
    with commit():
        page.delete()
    assert sorted(listed()) == sorted(urls(keys))


def test_a_server_that_hangs_is_waited_for_once_though_errors_are_ignored(settings, log):
    with socket.create_server(("127.0.0.1", 0), backlog=200) as server:
        url = f"redis://127.0.0.1:{server.getsockname()[1]}/0"
        use(settings, url, IGNORE_EXCEPTIONS=True, SOCKET_TIMEOUT=0.05)
        register_list("/p/1/")
        assert get("/sitemap.xml").status_code == 200
        server.setblocking(False)
        server.accept()[0].close()
        with pytest.raises(BlockingIOError):  # Each time-out costs the client its connection.
            server.accept()
    assert "Timeout" in log.errors[0]
