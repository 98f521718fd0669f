"""django-redis as people set it up, on a real server."""

import os
from uuid import UUID

import pytest
from django.core.cache import caches

from sitemaps_app import register
from tests.crawler import listed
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
