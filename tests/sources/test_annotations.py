"""From Python 3.14, an annotation may name what is imported only for a type checker."""

# ruff: noqa: F821

import sys

import pytest
from django.contrib.sitemaps import Sitemap
from django.core import checks

from sitemaps_app import ModelSource, register
from tests.crawler import listed
from tests.methods.tools import way
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="needs Python 3.14")


def errors():
    return [message.msg for message in checks.run_checks() if "sitemaps_app.E" in message.id]


def test_a_sources_methods():
    @register(Page)
    class Pages(ModelSource):
        def items(self) -> NotImported[Page]:
            return Page.objects.all()

        def location(self, page: NotImported) -> str:
            return f"/p/{page.pk}/"

    add([1])
    assert listed() == urls([1])
    assert way("page") == ("columns", {})
    assert errors() == []


def test_a_sitemap_class():
    class Pages(Sitemap):
        def __init__(self, request: NotImported = None):
            self.has_request = request is not None

        def items(self):
            return Page.objects.order_by("pk") if self.has_request else []

    add([1])
    register({"pages": Pages})
    assert listed() == urls([1])


def test_a_function_for_robots_txt(settings):
    def rules(origin: NotImported):
        return {"*": {"disallow": ["/cart/"]}}

    settings.SITEMAPS_ROBOTS = rules
    assert errors() == []
