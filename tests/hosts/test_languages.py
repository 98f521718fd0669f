"""SITEMAPS_BASE_URL as a dict of languages."""

import pytest
from django.contrib.sitemaps import Sitemap
from django.core import checks
from django.db.models import F
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import get_language

from sitemaps_app import Entry, Route, register
from tests.ahead.commands import run
from tests.crawler import crawl, index, listed, parts
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, upto, urls

COM, DE, AT = "https://www.site.test", "https://de.site.test", "https://at.site.test"
LANGUAGE = pytest.mark.parametrize(
    "language", [F("language"), lambda page: page.language], ids=["field", "method"]
)


@pytest.fixture(autouse=True)
def _domains(site, settings):
    settings.SITEMAPS_BASE_URL = {COM: "en", f"{DE}/": " DE "}
    yield
    assert not checks.run_checks(tags=["sitemaps_app"])


def entries(origin):
    return {item.loc: item.alternates for item in crawl(f"{origin}/sitemap.xml")}


class Pages(Sitemap):
    def items(self):
        return Page.objects.order_by("pk")

    def location(self, page):
        return reverse("local", args=[page.pk])


class Translated(Pages):
    i18n = alternates = True


class OwnPages(Translated):
    def get_urls(self, *args, **kwargs):
        return super().get_urls(*args, **kwargs)


def test_a_source_with_no_language_is_on_every_origin_in_its_language():
    add([1])
    register(Page, location=lambda page: f"/{get_language()}-slug/")
    register(Pages)
    assert listed(f"{DE}/sitemap.xml") == [f"{DE}/de-slug/", f"{DE}/de/p/1/"]
    assert listed(f"{COM}/sitemap.xml") == [f"{COM}/en-slug/", f"{COM}/en/p/1/"]


@pytest.mark.parametrize("kind", ["route", "method", Translated, OwnPages])
def test_each_origin_lists_its_own_pages_and_links_to_the_others(kind):
    add([1])
    if kind == "route":
        register(Page, i18n=True, location=Route("local", args=[F("pk")]))
    elif kind == "method":
        register(Page, i18n=True, location=Pages().location)
    else:
        register(kind)
    links = {"en": f"{COM}/en/p/1/", "de": f"{DE}/de/p/1/", "ja": f"{COM}/ja/p/1/"}
    assert entries(COM) == {links["en"]: links, links["ja"]: links}
    assert entries(DE) == {links["de"]: links}
    assert run("sitemap_check", "--strict", "--pages", "0").error is None


def test_a_regional_code_takes_the_language_that_the_site_has(settings):
    settings.SITEMAPS_BASE_URL = {COM: "en-US", DE: "de_DE"}
    add([1])
    register(Page, i18n=True, location=Route("local", args=[F("pk")]))
    assert listed(f"{DE}/sitemap.xml") == [f"{DE}/de/p/1/"]


def test_the_same_path_on_each_domain():
    add([1])
    register(Page, i18n=True, languages=["en", "de"], x_default=True)
    links = {"en": f"{COM}/p/1/", "de": f"{DE}/p/1/", "x-default": f"{COM}/p/1/"}
    assert entries(DE) == {f"{DE}/p/1/": links}


@LANGUAGE
def test_the_exact_language_then_the_base_then_the_first_origin(language, settings):
    settings.SITEMAPS_BASE_URL = {DE: "de", COM: "en", AT: "de-at", "https://late.test": "de"}
    codes = ["de", "de_AT", " DE-ch", "en-gb", "", "ja", "dee"]
    add(upto(7), language=lambda key: codes[key - 1])
    register(Page, language=language)
    for origin, keys in {DE: [1, 3, 6, 7], COM: [4, 5], AT: [2], "https://late.test": []}.items():
        assert listed(f"{origin}/sitemap.xml") == urls(keys, origin)


@LANGUAGE
def test_rows_link_to_their_translations_on_other_domains(language):
    add([1, 2], language={1: "en", 2: "de"}.get, translation_group=1)
    register(Page, language=language, translation_key="translation_group")
    links = {"en": f"{COM}/p/1/", "de": f"{DE}/p/2/"}
    assert (entries(COM), entries(DE)) == ({links["en"]: links}, {links["de"]: links})
    assert run("sitemap_check", "--strict").error is None


@pytest.mark.parametrize(
    "options",
    [
        {"language": F("language")},
        {"language": lambda page: page.language},
        {"language": F("language"), "entries": lambda page: [Entry(f"/p/{page.pk}/")]},
        {"i18n": True, "languages": lambda page: [page.language]},
    ],
    ids=["field", "method", "entries", "languages"],
)
def test_the_index_lists_no_section_of_another_origins_rows(options):
    def date(key):
        return NOON.replace(day=key % 28 + 1)

    add(upto(200), language=lambda key: "de" if key == 1 else "en", updated_at=date)
    register(Page, limit=20, lastmod="updated_at", **options)
    assert listed(f"{DE}/sitemap.xml") == urls([1], DE)
    assert [item.instant for item in index(f"{DE}/sitemap.xml").items] == [date(1)]
    assert listed(f"{COM}/sitemap.xml") == urls(range(2, 201), COM)


def test_nor_a_source_with_no_language_of_this_origin():
    class Varying(Translated):
        def get_languages_for_item(self, page):
            return ["en"]

    add(upto(100))
    register(Page, name="constant", language="en")
    register(Page, name="several", i18n=True, languages=["en", "ja"])
    register(type("English", (Translated,), {"languages": ["en"]}))
    register(Varying)
    assert parts(f"{DE}/sitemap.xml") == []
    assert len(listed(f"{COM}/sitemap.xml")) == 400


def test_only_origins_that_only_on_allows_count(settings):
    settings.SITEMAPS_BASE_URL = {COM: "en", DE: "de", AT: "de"}
    add([1, 2, 3], language={1: "en", 2: "de", 3: "ja"}.get)
    register(Page, language=F("language"), only_on=[AT, COM])
    assert listed(f"{AT}/sitemap.xml") == urls([2], AT)
    assert listed(f"{COM}/sitemap.xml") == urls([1, 3], COM)


def test_news():
    add([1, 2], language={1: "en", 2: "de"}.get, title="Title", published_at=timezone.now())
    news = {"publication_name": "Daily", "publication_date": "published_at", "title": "title"}
    register(Page, language=F("language"), **news)
    found = [(item.loc, item.news["language"]) for item in crawl(f"{DE}/sitemap.xml")]
    assert found == [(f"{DE}/p/2/", "de")]


def test_no_link_leads_to_a_page_that_its_own_origin_closes(settings):
    settings.SITEMAPS_ROBOTS = lambda origin: (
        {"*": {"disallow": ["/p/", "/*/p/"]}} if origin.url == DE else {}
    )
    add([1])
    register(Page, i18n=True, languages=["en", "de"])
    assert entries(COM) == {f"{COM}/p/1/": {"en": f"{COM}/p/1/"}}


@pytest.mark.parametrize("code", ["german", "fr", None])
def test_an_unknown_language_fails_the_check(code, settings):
    register(Page)
    register(Pages)
    settings.SITEMAPS_BASE_URL = {COM: "en", DE: code}
    [message] = checks.run_checks(tags=["sitemaps_app"])
    assert message.id == "sitemaps_app.E010"
    assert DE in message.msg
    settings.SITEMAPS_BASE_URL = COM
