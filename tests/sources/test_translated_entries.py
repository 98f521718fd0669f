"""`entries()` on a source with `i18n`."""

import pytest
from django.core import checks
from django.urls import reverse
from django.utils.translation import get_language

from sitemaps_app import Entry, register
from tests.crawler import ORIGIN, crawl
from tests.testapp.models import Page
from tests.testapp.rows import add


def pages(page):
    """German has a second page, and Japanese has none."""
    for number in range(1, {"en": 1, "de": 2, "ja": 0}[get_language()] + 1):
        yield Entry(f"{reverse('local', args=[page.pk])}?page={number}")


@pytest.mark.parametrize(
    "options", [{}, {"split_by": "language"}, {"languages": lambda _: ["en", "de"]}]
)
def test_the_nth_entries_of_each_language_are_translations(options):
    add([1, 2])
    register(Page, i18n=True, entries=pages, **options)
    assert checks.run_checks(tags=["sitemaps_app"]) == []
    expected = {}
    for key in (1, 2):
        first = {code: f"{ORIGIN}/{code}/p/{key}/?page=1" for code in ("en", "de")}
        second = f"{ORIGIN}/de/p/{key}/?page=2"
        expected |= {**dict.fromkeys(first.values(), first), second: {"de": second}}
    found = crawl()
    assert {item.loc: item.alternates for item in found} == expected
    assert len(found) == len(expected)
