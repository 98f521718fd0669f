"""`register(..., i18n=True)` works as if each class had set it."""

from collections import UserDict

import pytest
from django.contrib.sitemaps import Sitemap
from django.core import checks
from django.urls import reverse

from sitemaps_app import register
from tests.contrib.classes import variant
from tests.crawler import ORIGIN, crawl, listed


class About(Sitemap):
    alternates = True

    def items(self):
        return ["about"]

    def location(self, item):
        return reverse(item)


class OwnPages(About):
    def get_urls(self, **options):
        return super().get_urls(**options)


ABOUT = {code: f"{ORIGIN}/{code}/about/" for code in ("en", "de", "ja")}


@pytest.mark.parametrize("declared", [About, OwnPages])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda declared: declared,
        lambda declared: declared(),
        lambda declared: {"about": declared},
        lambda declared: UserDict(about=declared()),
    ],
    ids=["class", "instance", "dict", "mapping"],
)
def test_each_language_is_listed_and_linked(declared, wrap):
    register(wrap(declared), i18n=True)
    assert [(item.loc, item.alternates) for item in crawl()] == [
        (url, ABOUT) for url in ABOUT.values()
    ]
    assert checks.run_checks(tags=["sitemaps_app"]) == []


def test_the_sites_own_object_is_not_changed():
    sitemap = About()
    register(sitemap, i18n=True)
    assert len(listed()) == 3
    assert sitemap.i18n is False


def test_false_turns_it_off():
    register(variant(About, i18n=True), i18n=False)
    assert listed() == [ABOUT["en"]]
