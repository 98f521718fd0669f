import pytest
from django.utils import timezone

from sitemaps_app import NewsSource, register
from tests.crawler import ORIGIN, crawl
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import add


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("zh_CN", "zh-CN"),
        ("pt-br", "pt-BR"),
        ("zh-hans", "zh-Hans"),
        ("DE", "de"),
        ("sr-latn-rs", "sr-Latn-RS"),
        (" en-gb ", "en-GB"),
        ("no", "no"),
        ("tl", "tl"),
    ],
)
def test_hreflang_codes_take_their_usual_form(given, written):
    register_list("/a/", alternate_urls=lambda item: {given: "/b/"})
    assert crawl()[0].alternates == {"en": f"{ORIGIN}/a/", written: f"{ORIGIN}/b/"}


@pytest.mark.parametrize(
    ("bad", "hint"),
    [("en-uk", "en-GB"), ("es-419", "es-419"), ("fil", "fil"), ("xx", "xx"), ('"><', '"><')],
)
def test_a_code_that_google_cannot_use_costs_only_its_link(bad, hint, log):
    register_list("/a/", alternate_urls=lambda item: {bad: "/bad/", "de": "/b/"})
    assert crawl()[0].alternates == {"en": f"{ORIGIN}/a/", "de": f"{ORIGIN}/b/"}
    assert hint in log.warnings[0]


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("zh_CN", "zh-cn"),
        ("zh-hans", "zh-cn"),
        ("zh-hant", "zh-tw"),
        ("zh-TW", "zh-tw"),
        ("pt-br", "pt"),
        ("en-us", "en"),
        ("sr-latn", "sr"),
        ("es-419", "es"),
        ("ast", "ast"),
    ],
)
def test_news_codes(given, written):
    add([1], published_at=timezone.now(), title="Title")

    @register(Page, language=lambda page: given)
    class News(NewsSource):
        publication_name, publication_date, title = "Daily", "published_at", "title"

    assert crawl()[0].news["language"] == written
