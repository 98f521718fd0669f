"""The images that a `Sitemap` gave to a template of its own."""

import pytest
from django.contrib.sitemaps import Sitemap
from django.core import checks

from sitemaps_app import register
from tests.crawler import ORIGIN, crawl
from tests.testapp.models import Page
from tests.testapp.rows import add


class Pages(Sitemap):
    def items(self):
        return Page.objects.order_by("pk")


class WithImages(Pages):
    def images(self, page):
        if page.slug == "broken":
            raise ValueError("no gallery")
        return [page.image, {"loc": f"/{page.pk}.jpg", "caption": "A mug"}]


class WithOwnPages(WithImages):
    def get_urls(self, *args, **kwargs):
        return super().get_urls(*args, **kwargs)


class Translated(WithOwnPages):
    i18n, languages = True, ["en"]


class InEachEntry(Pages):
    def get_urls(self, *args, **kwargs):
        urls = super().get_urls(*args, **kwargs)
        return [{**url, "images": WithImages().images(url["item"])} for url in urls]


@pytest.mark.parametrize("sitemap", [WithImages, WithOwnPages, Translated, InEachEntry])
def test_they_are_listed(sitemap):
    add([1, 2], image={1: "a.jpg", 2: ""}.get)
    register(sitemap)
    assert [item.images for item in crawl()] == [
        [f"{ORIGIN}/media/a.jpg", f"{ORIGIN}/1.jpg"],
        [f"{ORIGIN}/2.jpg"],
    ]
    assert checks.run_checks(tags=["sitemaps_app"]) == []


@pytest.mark.parametrize("sitemap", [WithImages, WithOwnPages])
def test_a_method_that_raises_costs_only_the_images(sitemap, log):
    add([1], slug="broken")
    register(sitemap)
    assert [(item.loc, item.images) for item in crawl()] == [(f"{ORIGIN}/p/1/", [])]
    assert "no gallery" in log.warnings[0]
