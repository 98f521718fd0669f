"""Ways to see, and to spoil, what passes between the app and the real cache and database."""

import pickle
from contextlib import contextmanager

from django.conf import settings
from django.core.cache import caches
from django.core.cache.backends.base import DEFAULT_TIMEOUT, BaseCache
from django.db import OperationalError, connections
from django.db.backends.signals import connection_created


class CacheSpy:
    def __init__(self):
        self.calls = []
        self.sizes = {}  # Of every value written and not deleted since.
        self.down = False
        self.largest_value = None

    @property
    def keys(self):
        return set(self.sizes)


class SpiedCache(BaseCache):
    """Passes every call on to the default cache, whichever backend that is."""

    spy = None

    def __init__(self, location, params):
        super().__init__(params)

    def _call(self, method, *args):
        self.spy.calls.append(method)
        if self.spy.down:
            raise ConnectionError("the cache is down")
        return getattr(caches["default"], method)(*args)

    def _accept(self, key, value):
        size = len(pickle.dumps(value))
        if self.spy.down or size <= (self.spy.largest_value or size):
            self.spy.sizes[key] = size
            return True
        return False

    def get(self, key, default=None, version=None):
        return self._call("get", key, default, version)

    def get_many(self, keys, version=None):
        return self._call("get_many", keys, version)

    def add(self, key, value, timeout=DEFAULT_TIMEOUT, version=None):
        return self._accept(key, value) and self._call("add", key, value, timeout, version)

    def set(self, key, value, timeout=DEFAULT_TIMEOUT, version=None):
        if self._accept(key, value):
            self._call("set", key, value, timeout, version)

    def set_many(self, data, timeout=DEFAULT_TIMEOUT, version=None):
        accepted = {key: value for key, value in data.items() if self._accept(key, value)}
        return [*self._call("set_many", accepted, timeout, version), *data.keys() - accepted]

    def touch(self, key, timeout=DEFAULT_TIMEOUT, version=None):
        return self._call("touch", key, timeout, version)

    def incr(self, key, delta=1, version=None):
        return self._call("incr", key, delta, version)

    def delete(self, key, version=None):
        self.spy.sizes.pop(key, None)
        return self._call("delete", key, version)

    def delete_many(self, keys, version=None):
        keys = list(keys)
        for key in keys:
            self.spy.sizes.pop(key, None)
        self._call("delete_many", keys, version)


@contextmanager
def _wrapping(alias, wrapper):
    """Outside a test's transaction, a build opens a connection of its own."""

    def wrap(connection, **_):
        if connection.alias == alias and wrapper not in connection.execute_wrappers:
            connection.execute_wrappers.append(wrapper)

    connection_created.connect(wrap)
    try:
        with connections[alias].execute_wrapper(wrapper):
            yield
    finally:
        connection_created.disconnect(wrap)


@contextmanager
def queries(using="default"):
    """Collect all SQL but a database cache's own: its table, and the savepoints of its writes."""
    seen = []
    cache = settings.CACHES["default"]
    ignored = [cache["LOCATION"], "SAVEPOINT"] if cache["BACKEND"].endswith("DatabaseCache") else []

    def record(execute, sql, *args):
        if not any(word in sql for word in ignored):
            seen.append(sql)
        return execute(sql, *args)

    with _wrapping(using, record):
        yield seen


@contextmanager
def database_down():
    """Fail every query on the site's own tables."""

    def refuse(execute, sql, *args):
        if "testapp_" in sql:
            raise OperationalError("the database is down")
        return execute(sql, *args)

    with _wrapping("default", refuse):
        yield
