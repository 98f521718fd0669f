import logging
import os
from datetime import timedelta
from pathlib import Path

import django.conf
import pytest
from django.core.cache import cache
from django.utils import timezone, translation

pytest.register_assert_rewrite("tests.crawler")

from tests.crawler import ORIGIN  # noqa: E402
from tests.spies import CacheSpy, SpiedCache  # noqa: E402

EXAMPLE_SITE_TESTS = Path(__file__).parent / "project"
PLAIN_SITE = {
    "ROOT_URLCONF": "tests.testapp.urls",
    "ALLOWED_HOSTS": ["*"],
    "MIDDLEWARE": [],
    "LANGUAGE_CODE": "en",
    "LANGUAGES": [("en", "English"), ("de", "German"), ("ja", "Japanese")],
    "TIME_ZONE": "UTC",
    "MEDIA_URL": "/media/",
    "SITEMAPS_BASE_URL": ORIGIN,
    "SITEMAPS_TIMEOUT": 3600,  # Or a slow test would outlast its files.
}


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """memcached can only be cleared as a whole, and Redis has 16 databases."""
    is_memcached = "memcached" in django.conf.settings.CACHES["default"]["BACKEND"]
    return 0 if is_memcached else min(os.cpu_count() or 1, 16)


@pytest.fixture(autouse=True)
def site(request, db, settings, monkeypatch):
    """An empty cache and, outside the example site's tests, a plain site with no sources."""
    from sitemaps_app.cache import invalidation, version_keys
    from sitemaps_app.sources.registry import sources

    cache.clear()
    invalidation.backlog.clear()
    invalidation.forget_unread_tables()
    if "unread_seconds" not in request.fixturenames:
        monkeypatch.setattr(version_keys, "UNREAD_SECONDS", -3600)
    if request.path.is_relative_to(EXAMPLE_SITE_TESTS):
        yield
        return
    for name in dir(django.conf.settings):
        if name.startswith("SITEMAPS_"):
            delattr(settings, name)
    for name, value in PLAIN_SITE.items():
        setattr(settings, name, value)
    registered = dict(sources)
    sources.clear()
    yield
    sources.clear()
    sources.update(registered)
    translation.deactivate()
    timezone.deactivate()


@pytest.fixture
def unread_seconds():
    """Let a process trust for two seconds that a table is unread. First files then expire early."""


@pytest.fixture
def large(monkeypatch):
    """Have the index plan every source, as it does a large one, in place of building it."""
    monkeypatch.setattr("sitemaps_app.building.plan.SMALL_ROWS", 0)


@pytest.fixture(params=["small", "large"])
def any_size(request):
    if request.param == "large":
        request.getfixturevalue("large")


class Log(logging.Handler):
    """What the app has logged, with any traceback."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self.warnings, self.errors = [], []

    def emit(self, record):
        lines = self.errors if record.levelno >= logging.ERROR else self.warnings
        lines.append(self.format(record))


@pytest.fixture
def log(_quiet):
    return _quiet


@pytest.fixture(autouse=True)
def _quiet(request):
    """Fail a test that logs a problem without asking for `log`: a stand-in could hide it."""
    handler, logger = Log(), logging.getLogger("sitemaps_app")
    logger.addHandler(handler)
    yield handler
    logger.removeHandler(handler)
    if not {"log", "caplog"} & set(request.fixturenames):
        assert handler.errors + handler.warnings == []


@pytest.fixture
def spy(settings, monkeypatch):
    """Put a CacheSpy between the app and the cache."""
    monkeypatch.setattr(SpiedCache, "spy", CacheSpy())
    settings.CACHES = {**settings.CACHES, "spied": {"BACKEND": "tests.spies.SpiedCache"}}
    settings.SITEMAPS_CACHE = "spied"
    return SpiedCache.spy


@pytest.fixture
def later(time_machine):
    """Stop the clock, and move it on with later(hours=1)."""
    time_machine.move_to(timezone.now().replace(microsecond=0), tick=False)
    return lambda **span: time_machine.shift(timedelta(**span))


@pytest.fixture
def commit(django_capture_on_commit_callbacks):
    return lambda: django_capture_on_commit_callbacks(execute=True)
