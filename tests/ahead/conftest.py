import pytest
from django.conf import global_settings

from sitemaps_app import register
from sitemaps_app.formats import limits
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, upto


@pytest.fixture
def pages():
    """Three sections of pages and a list of one. With their own addresses and the index: 7."""
    add(upto(25), updated_at=NOON)
    register(Page, limit=10, lastmod="updated_at")
    register_list("/legal/")


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)


@pytest.fixture
def use_storage(settings):
    def use(backend, **options):
        alias = {"BACKEND": backend, "OPTIONS": options}
        settings.STORAGES = {**global_settings.STORAGES, "sitemaps": alias}

    return use
