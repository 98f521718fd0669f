"""For the cases of both CMSs."""

import os

import pytest
from django.contrib.auth.models import User
from django.core.cache import cache
from django.test import Client

from sitemaps_app.cache import version_keys
from sitemaps_app.sources.registry import sources
from tests.contrib.reference import in_order
from tests.crawler import ORIGIN, index, section

SEEDS = range(int(os.environ.get("SITEMAPS_TEST_SEEDS", "1")))


@pytest.fixture(autouse=True)
def afresh(transactional_db, caplog, monkeypatch):
    """Real commits, no source and an empty cache. Whatever the app logs is a failure."""
    cache.clear()
    monkeypatch.setattr(version_keys, "UNREAD_SECONDS", -3600)  # Or first files would expire early.
    sources.clear()
    yield
    assert [r.getMessage() for r in caplog.get_records("call") if r.name == "sitemaps_app"] == []


def editors_browser():
    client = Client(headers={"host": ORIGIN.removeprefix("https://")})
    client.force_login(User.objects.create_superuser("editor"))
    return client


def entries(name, origin=ORIGIN):
    """What a crawler finds of one source, in the form that `djangos()` gives."""
    files = [url for url in index(f"{origin}/sitemap.xml").locs if f"/sitemap-{name}-" in url]
    return in_order(item for url in files for item in section(url).items)


def paths(name, origin=ORIGIN):
    return [entry["loc"].removeprefix(origin) for entry in entries(name, origin)]
