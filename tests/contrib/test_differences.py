"""Where we part from Django on purpose. docs/migrating.md gives the reasons."""

from datetime import date, timedelta

import pytest
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.db.models.signals import post_init
from django.urls import reverse_lazy
from django.utils.translation import get_language

from sitemaps_app import register
from tests.contrib.classes import PageSitemap, ReviewsSitemap, TranslatedSitemap, variant
from tests.crawler import ORIGIN, crawl, get, index, listed, parts, section, sections
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, upto, urls


def day(key):
    return NOON + timedelta(days=key)


def test_a_queryset_is_cut_by_key_so_a_delete_moves_no_url(commit):
    add(upto(5))
    register(PageSitemap, limit=2)
    assert [file.locs for file in sections()] == [urls([1, 2]), urls([3, 4]), urls([5])]
    with commit():
        Page.objects.filter(pk=1).delete()
    assert [file.locs for file in sections()] == [urls([2]), urls([3, 4]), urls([5])]


def test_the_limit_keyword_replaces_a_property():
    add(upto(3))
    register(variant(PageSitemap, limit=property(lambda self: 1000)), limit=2)
    assert parts() == ["page-1", "page-2"]


def test_a_limit_over_the_protocols_is_lowered():
    add([50_000, 50_001])
    register(variant(PageSitemap, limit=100_000))
    assert section("/sitemap-page-2.xml").locs == urls([50_001])


def test_lastmod_keeps_its_time():
    add([1], updated_at=NOON)
    register(PageSitemap)
    assert [item.instant for item in crawl()] == [NOON]


@pytest.mark.parametrize(
    "declared",
    [
        PageSitemap,
        variant(TranslatedSitemap, languages=["de"]),
        GenericSitemap({"queryset": Page.objects.all(), "date_field": "updated_at"}),
        variant(ReviewsSitemap, items=lambda self: Page.objects.order_by("pk")),
    ],
    ids=["method", "i18n", "generic", "own pages"],
)
def test_the_index_dates_each_section_by_its_own_rows(declared, any_size):
    add(upto(3), updated_at=day)
    register(declared, limit=2)
    assert [item.instant for item in index().items] == [day(2), day(3)]


@pytest.mark.parametrize(("rows", "expected"), [(50_000, "2024-03-01"), (50_001, None)])
def test_a_lastmod_method_dates_the_index_up_to_one_files_worth(rows, expected):
    register(
        variant(
            Sitemap,
            items=lambda self: range(rows),
            location=lambda self, item: f"/{item}/",
            lastmod=lambda self, item: date(2024, 3, 1),
        )
    )
    assert {item.lastmod for item in index().items} == {expected}


@pytest.mark.usefixtures("large")
def test_a_generic_sitemaps_index_loads_no_more_than_a_sample():
    loaded = []

    def count(instance, **_):
        loaded.append(instance.pk)

    add(upto(200), updated_at=day)
    register(GenericSitemap({"queryset": Page.objects.all(), "date_field": "updated_at"}))
    post_init.connect(count, sender=Page)  # Weakly, so it ends with the test.
    assert [item.instant for item in index().items] == [day(200)]
    assert len(loaded) < 100


@pytest.mark.parametrize("base", [PageSitemap, ReviewsSitemap])
def test_an_own_get_latest_lastmod_dates_every_section(base):
    add(upto(3), updated_at=day)
    register(variant(base, limit=2, get_latest_lastmod=lambda self: day(30)))
    assert [item.instant for item in index().items] == [day(30), day(30)]


def test_a_failing_get_latest_lastmod_costs_only_the_date(log):
    add([1], updated_at=NOON)
    register(variant(PageSitemap, get_latest_lastmod=lambda self: 1 / 0))
    assert [item.lastmod for item in index().items] == [None]
    assert "PageSitemap.get_latest_lastmod() failed" in log.warnings[0]


@pytest.mark.parametrize("base", [PageSitemap, TranslatedSitemap])
def test_a_bad_row_costs_only_itself(base, log):
    add(upto(3), updated_at=day)
    register(
        variant(
            base,
            languages=["en"],
            location=lambda self, item: {1: "/p/1/", 3: "/p/3/"}[item.pk],
            lastmod=lambda self, item: {1: NOON, 3: NOON}[item.pk],
        )
    )
    assert listed() == urls([1, 3])
    assert "KeyError" in log.warnings[0]


@pytest.mark.parametrize("i18n", [False, True])
def test_a_whole_url_is_kept_and_none_is_left_out(i18n):
    places = [f"{ORIGIN}/a/", None, "https://other.test/b/"]
    register(variant(Sitemap, i18n=i18n, items=lambda self: places, location=lambda self, i: i))
    assert listed() == [places[0], places[2]]


@pytest.mark.parametrize("own_pages", [False, True])
@pytest.mark.parametrize(
    ("location", "protocol", "expected"),
    [
        ("//docs.site.test/a/", None, ["https://docs.site.test/a/"]),
        ("//www.site.test/", None, [f"{ORIGIN}/"]),
        ("//localhost:8000/a/", "http", ["http://localhost:8000/a/"]),
        ("http://docs.site.test/a/", None, ["http://docs.site.test/a/"]),
        ("/go/https://other.test/", None, [f"{ORIGIN}/go/https://other.test/"]),
        (None, None, []),
    ],
)
def test_a_location_with_its_own_host_gets_no_second_one(own_pages, location, protocol, expected):
    declared = variant(Sitemap, items=lambda self: [1], location=location, protocol=protocol)
    if own_pages:
        declared = variant(declared, get_urls=lambda self, **given: Sitemap.get_urls(self, **given))
    register(declared, name="old")
    assert section("/sitemap-old.xml").locs == expected


def test_a_url_that_several_languages_share_is_listed_once():
    add([1])
    register(variant(PageSitemap, i18n=True, alternates=True))
    [item] = crawl()
    assert item.alternates == dict.fromkeys(["en", "de", "ja"], f"{ORIGIN}/p/1/")


def test_a_lazy_location_is_read_in_each_language():
    add([1])
    register(variant(TranslatedSitemap, location=lambda self, item: reverse_lazy("about")))
    assert listed() == [f"{ORIGIN}/{code}/about/" for code in ("en", "de", "ja")]


def test_hreflang_is_respelled_or_else_left_out(log):
    add([1])
    register(
        variant(
            TranslatedSitemap,
            alternates=True,
            languages=["en", "pt-br", "en-uk"],
            location=lambda self, item: f"/{get_language()}/",
        )
    )
    links = {"en": f"{ORIGIN}/en/", "pt-BR": f"{ORIGIN}/pt-br/"}
    assert [item.alternates for item in crawl()] == [links, links, {}]
    assert "en-GB" in log.warnings[0]


def test_the_visitors_language_changes_nothing(settings):
    settings.MIDDLEWARE = ["django.middleware.locale.LocaleMiddleware"]
    add([1])
    register(variant(TranslatedSitemap, i18n=False))
    assert listed(accept_language="de") == [f"{ORIGIN}/en/p/1/"]


@pytest.mark.parametrize("base", [PageSitemap, ReviewsSitemap])
@pytest.mark.parametrize("suffix", ["-1.txt", ".html", "-1.html", ".atom", ".rss"])
def test_it_gains_the_other_formats(base, suffix, settings):
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": []}]  # Not the example site's layout.
    add([1], updated_at=NOON)
    register(base, name="old")
    assert "/p/1/" in get(f"/sitemap-old{suffix}").text


def test_it_takes_the_feed_keywords():
    add(upto(3), updated_at=day)
    register(PageSitemap, feed_title="Changes", feed_limit=1, advertise_feed=True)
    assert f"Sitemap: {ORIGIN}/sitemap-page.atom" in get("/robots.txt").text
    feed = get("/sitemap-page.atom").text
    assert "<title>Changes</title>" in feed
    assert [key for key in upto(3) if f"/p/{key}/" in feed] == [3]
