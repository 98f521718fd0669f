"""A deploy that changes a source's code shows at once, though no URL pattern has changed."""

import pytest

from tests.crawler import ORIGIN
from tests.scratch_site import run_site

MODELS = """
from django.db import models

class Product(models.Model):
    def get_absolute_url(self):
        return "/old/"
"""
SITEMAPS = """
from sitemaps_app import register
from shop.models import Product

register(Product, changefreq="daily", items=Product.objects.filter(pk=1))
"""
# Past the app, which sees no write. Each release has a new database, and shares the cache.
FILL = """
from django.db import connection
connection.connection.execute("INSERT INTO shop_product VALUES {rows}")
"""


@pytest.mark.slow
def test_each_release_rebuilds_only_if_its_code_differs(tmp_path, monkeypatch):
    def deploy(models, sitemaps, rows):
        backend = "django.core.cache.backends.filebased.FileBasedCache"
        found = run_site(
            tmp_path,
            {"shop/models.py": models, "shop/sitemaps.py": sitemaps},
            apps=["shop"],
            fill=FILL.format(rows=rows),
            CACHES={"default": {"BACKEND": backend, "LOCATION": str(tmp_path / "cache")}},
            SITEMAPS_TIMEOUT=3600,
        )
        return [url.removeprefix(ORIGIN) for url in found]

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would miss so quick an edit.
    renamed = MODELS.replace("/old/", "/new/")
    assert deploy(MODELS, SITEMAPS, "(1)") == ["/old/"]
    assert deploy(MODELS, SITEMAPS, "(2)") == ["/old/"]
    assert deploy(renamed, SITEMAPS, "(1)") == ["/new/"]
    assert deploy(renamed, SITEMAPS.replace("pk=1", "pk=2"), "(1)") == []
