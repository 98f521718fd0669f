import pytest
from django.core.cache import cache
from django.db.models import F
from django.urls import reverse, reverse_lazy
from django.utils.translation import get_language

from sitemaps_app import ModelSource, Route, register
from tests import examples
from tests.crawler import ORIGIN, crawl, listed, section
from tests.declare import register_list
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import add, upto

ROUTE = Route("local", kwargs={"pk": F("pk")})
BOTH_PATHS = pytest.mark.parametrize(
    "location", [lambda page: reverse("local", args=[page.pk]), ROUTE], ids=["method", "route"]
)
ROW_PER_LANGUAGE = {"language": F("language"), "translation_key": "translation_group"}


def url(language, key):
    return f"{ORIGIN}/{language}/p/{key}/"


def links():
    """Each entry's alternates, once they are known to be listed and to agree."""
    items = crawl()
    found = {item.loc: item.alternates for item in items}
    assert len(found) == len(items)
    for loc, alternates in found.items():
        assert not alternates or loc in alternates.values(), "a page links to itself"
        for href in alternates.values():
            assert found[href] == alternates
    return found


def add_translations(rows, **fields):
    """Add a row for each key of a dict of (language, group)."""
    add(rows, language=lambda k: rows[k][0], translation_group=lambda k: rows[k][1], **fields)


@BOTH_PATHS
def test_a_row_is_listed_in_each_of_the_sites_languages(location):
    add(upto(7))
    register(Page, i18n=True, location=location, limit=7)
    found = links()
    assert len(found) == 21
    assert found[url("ja", 5)] == {code: url(code, 5) for code in ("en", "de", "ja")}


def test_a_lazy_location_is_read_under_each_language():
    about = reverse_lazy("about")
    register_list(1, i18n=True, languages=["en", "ja"], location=lambda item: about)
    assert list(links()) == [f"{ORIGIN}/en/about/", f"{ORIGIN}/ja/about/"]


def test_url_names_are_reversed_under_each_language():
    register_list("about", i18n=True, languages=["en", "ja"])
    assert list(links()) == [f"{ORIGIN}/en/about/", f"{ORIGIN}/ja/about/"]


def test_a_url_that_is_the_same_in_every_language_is_listed_once(log):
    register_list("contact", "about", i18n=True, languages=["en", "ja"])
    assert listed() == [f"{ORIGIN}/contact/", f"{ORIGIN}/en/about/", f"{ORIGIN}/ja/about/"]


@BOTH_PATHS
def test_languages_may_differ_by_row(location):
    add(upto(3), text={1: "en de", 2: "en", 3: ""}.get)
    register(Page, i18n=True, location=location, languages=lambda page: page.text.split())
    assert sorted(links()) == [url("de", 1), url("en", 1), url("en", 2)]


def test_no_location_in_one_language_leaves_that_language_out():
    add([1])
    register(Page, i18n=True, location=lambda p: {"en": "/a/", "ja": "/b/"}.get(get_language()))
    assert links()[f"{ORIGIN}/a/"] == {"en": f"{ORIGIN}/a/", "ja": f"{ORIGIN}/b/"}


@pytest.mark.parametrize("shape", [{"i18n": True}, ROW_PER_LANGUAGE], ids=["i18n", "key"])
@pytest.mark.parametrize("reason", ["robots", "too long"])
def test_no_link_points_to_a_translation_that_is_left_out(shape, reason, settings, log):
    def location(page):
        path = f"/{get_language()}/p/{page.pk}/"
        return path + "x" * 2048 if reason == "too long" and get_language() == "de" else path

    if reason == "robots":
        settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/de/"]}}
    add_translations({1: ("en", 1), 2: ("de", 1), 3: ("ja", 1)})
    register(Page, location=location, limit=3, **shape)
    assert set(links()[url("en", 1)]) == {"en", "ja"}


def test_a_bad_code_from_a_row_costs_only_its_link(log):
    add([702])
    languages = ["en", "de", "en-uk"]
    register(
        Page, i18n=True, languages=lambda p: languages, location=lambda p: f"/{get_language()}"
    )
    assert {frozenset(item.alternates) for item in crawl()[:2]} == {frozenset(["en", "de"])}
    assert "702" in log.warnings[0]
    assert "en-GB" in log.warnings[0]


@BOTH_PATHS
def test_rows_with_one_key_link_to_each_other_across_sections(location):
    rows = {1: ("en", 1), 2: ("en", 2), 3: ("en", None), 4: ("de", None), 5: ("ja", 0)}
    add_translations({**rows, 50: ("de", 1), 60: ("en", 0), 900: ("ja", 1)})
    register(Page, location=location, limit=2, **ROW_PER_LANGUAGE)
    found = links()
    assert len(found) == 8
    assert found[url("en", 1)] == {"en": url("en", 1), "de": url("de", 50), "ja": url("ja", 900)}
    assert found[url("ja", 5)] == {"ja": url("ja", 5), "en": url("en", 60)}
    for alone in (url("en", 2), url("en", 3), url("de", 4)):
        assert set(found[alone].values()) <= {alone}


@BOTH_PATHS
def test_an_unpublished_translation_gets_no_link(location):
    add_translations({1: ("en", 1), 2: ("de", 1), 3: ("ja", 1)}, live=lambda key: key != 2)

    @register(Page, location=location, **ROW_PER_LANGUAGE)
    class Pages(ModelSource):
        def items(self):
            return Page.objects.filter(live=True)

    assert links()[url("en", 1)] == {"en": url("en", 1), "ja": url("ja", 3)}


@BOTH_PATHS
def test_two_rows_in_one_language_still_give_reciprocal_links(location, log):
    add_translations({1: ("en", 1), 2: ("de", 1), 3: ("de", 1)})
    register(Page, location=location, limit=1, **ROW_PER_LANGUAGE)
    assert len(links()) == 3


@pytest.mark.parametrize(
    ("options", "given", "added"),
    [
        ({}, {"de": "https://site.example/a/"}, {"en": f"{ORIGIN}/a/"}),
        ({"language": "ja"}, {"de": "https://site.example/a/"}, {"ja": f"{ORIGIN}/a/"}),
        ({}, {"de": "https://site.example/a/", "fr": f"{ORIGIN}/a/"}, {}),
    ],
    ids=["LANGUAGE_CODE", "language", "given"],
)
def test_explicit_alternates_include_the_page_itself(options, given, added):
    register_list("/a/", alternate_urls=lambda item: given, **options)
    assert [item.alternates for item in crawl()] == [given | added]


@pytest.mark.parametrize(
    "shape",
    [
        {"i18n": True},
        ROW_PER_LANGUAGE,
        {"language": F("language"), "alternate_urls": {"en": "/en/p/1/", "de": "/de/p/2/"}},
    ],
    ids=["i18n", "key", "explicit"],
)
@pytest.mark.parametrize(
    ("x_default", "language"),
    [
        (True, "en"),
        ("de", "de"),
        ("DE", "de"),
        (lambda page: "de", "de"),
        ("fr", None),
        (False, None),
    ],
    ids=["True", "code", "capitals", "function", "absent", "False"],
)
def test_x_default(shape, x_default, language, settings, log):
    settings.LANGUAGE_CODE = "en-us"
    add_translations({1: ("en", 1), 2: ("de", 1)})
    register(Page, location=ROUTE, x_default=x_default, **shape)
    alternates = links()[url("en", 1)]
    assert alternates.get("x-default") == (language and alternates[language])


@BOTH_PATHS
def test_queries_do_not_grow_with_languages(location, settings):
    codes = ["en", "de", "ja", "fr", "es", "it", "nl", "pl", "sv", "fi"]
    settings.LANGUAGES = [(code, code) for code in codes]
    add(upto(100))
    counts = []
    for count in (1, 10):
        register(Page, name=f"in{count}", i18n=True, languages=codes[:count], location=location)
        with queries() as sql:
            assert len(section(f"/sitemap-in{count}-1.xml").locs) == 100 * count
        counts.append(len(sql))
    assert counts[0] == counts[1]


@BOTH_PATHS
def test_queries_do_not_grow_with_translated_rows(location):
    register(Page, location=location, **ROW_PER_LANGUAGE)
    counts = []
    for keys in (range(2, 4), range(4, 200)):
        add_translations({key: (["en", "de"][key % 2], key // 2) for key in keys})
        cache.clear()
        with queries() as sql:
            assert len(section("/sitemap-page-1.xml").items[-1].alternates) == 2
        counts.append(len(sql))
    assert counts[1] <= counts[0]  # The first build also checks methods against real rows.


def test_the_docs_example_of_one_row_in_several_languages(monkeypatch):
    monkeypatch.setattr(Page, "get_absolute_url", lambda page: reverse("local", args=[page.pk]))
    add([1])
    examples.run("docs/languages.md", "One row in several languages", Product=Page)
    expected = {code: url(code, 1) for code in ("en", "de", "ja")}
    assert links()[url("de", 1)] == {**expected, "x-default": url("en", 1)}


def test_the_docs_example_of_one_row_per_language(monkeypatch):
    monkeypatch.setattr(Page, "get_absolute_url", lambda page: reverse("local", args=[page.pk]))
    add_translations({1: ("en", 1), 2: ("de", 1), 3: ("ja", 1)}, live=lambda key: key != 3)
    examples.run("docs/languages.md", "One row per language", Article=Page)
    assert links()[url("de", 2)] == {"en": url("en", 1), "de": url("de", 2)}


def test_the_docs_example_of_other_domains(settings):
    settings.SITEMAPS_BASE_URL = ["https://www.example.com", "https://www.example.de"]
    add([1])
    examples.run("docs/languages.md", "Other domains", Product=Page)
    expected = {"en": "https://www.example.com/p/1/", "de": "https://www.example.de/p/1/"}
    for origin in settings.SITEMAPS_BASE_URL:
        [item] = crawl(f"{origin}/sitemap.xml")
        assert (item.loc, item.alternates) == (f"{origin}/p/1/", expected)
