"""Classes that do their own paging."""

import pytest
from django.contrib.sitemaps import Sitemap

from sitemaps_app import register
from tests.contrib.classes import OrphansSitemap, ReviewsSitemap, TranslatedSitemap, variant
from tests.contrib.reference import djangos_pages
from tests.crawler import ORIGIN, crawl, fetch, get, index, listed, parts, section, sections
from tests.testapp.rows import add, upto, urls


def giving(*url_infos):
    return variant(Sitemap, get_urls=lambda self, **_: url_infos)


@pytest.mark.parametrize(
    "declared",
    [variant(ReviewsSitemap, limit=2), OrphansSitemap, variant(TranslatedSitemap, limit=2)],
    ids=["get_urls", "paginator", "limit below the languages"],
)
def test_page_n_is_part_n(declared):
    add(upto(5))
    register(declared, name="old")
    pages = [[item.loc for item in page] for page in djangos_pages(declared)]
    assert len(pages) > 1
    assert parts() == [f"old-{number}" for number in upto(len(pages))]
    assert [file.locs for file in sections()] == pages
    assert get(f"/sitemap-old-{len(pages) + 1}.xml").status_code == 404
    assert index("/sitemap-old.xml").locs == index().locs


def test_the_index_builds_each_page_once_and_a_crawl_adds_nothing():
    asked = []

    class Counting(ReviewsSitemap):
        def get_urls(self, page=1, **options):
            asked.append(page)
            return super().get_urls(page, **options)

    add(upto(5))
    register(Counting, limit=2)
    index()
    assert asked == [1, 2, 3]
    assert len(listed()) == 10
    assert asked == [1, 2, 3]


def test_an_empty_page_is_not_listed():
    register(ReviewsSitemap)
    assert parts() == []
    assert section("/sitemap-reviews.xml").locs == []


def test_an_oversize_page_is_cut_and_loses_nothing(log):
    expected = urls(upto(50_010))
    register(giving(*({"location": url} for url in expected)), name="big")
    first, second = sections()
    assert (first.locs, second.locs) == (expected[:50_000], expected[50_000:])
    assert "overflowed" in log.errors[0]


def test_keys_for_a_custom_template_are_dropped():
    register(giving({"location": f"{ORIGIN}/a/", "videos": ["/a.mp4"], "news": {"title": "A"}}))
    [item] = crawl()
    assert len(item.element) == 1


def test_a_bad_entry_costs_only_itself(log):
    register(giving({"loc": "/a/"}, {"location": "/b/", "priority": 7}, {"location": None}))
    assert [(item.loc, item.priority) for item in crawl()] == [(f"{ORIGIN}/b/", None)]
    assert len(log.warnings) == 2


@pytest.mark.parametrize("name", ["changefreq", "priority", "lastmod", "alternates"])
def test_a_method_that_wants_an_item_costs_only_its_value(name, log):
    register(giving({"location": "/a/", name: ReviewsSitemap().lastmod}))
    [item] = crawl()
    assert (item.loc, len(item.element)) == (f"{ORIGIN}/a/", 1)
    assert len(log.warnings) == 1


@pytest.mark.parametrize("links", [[{"hreflang": "de", "href": "/de/"}], {"de": "/de/"}, ["/de/"]])
def test_links_for_a_custom_template_cost_only_themselves(links, log):
    register(giving({"location": "/a/", "alternates": links}))
    assert [(item.loc, item.alternates) for item in crawl()] == [(f"{ORIGIN}/a/", {})]
    assert "link left out" in log.warnings[0]


def test_an_outage_while_counting_pages_is_not_taken_for_one_page(log):
    def items(self):
        raise ConnectionError

    register(variant(giving({"location": "/a/"}), items=items), name="old")
    assert get("/sitemap-old-1.xml").status_code == 503


def test_a_page_that_raises_fails_alone(log):
    add(upto(3))
    broken = variant(ReviewsSitemap, location=lambda self, item: {1: "/a/", 3: "/c/"}[item.pk])
    register(broken, limit=1)
    assert [get(loc).status_code for loc in index().locs] == [200, 503, 200]
    assert fetch("/sitemap-reviews-3.xml").locs == [f"{ORIGIN}/a/", f"{ORIGIN}/a/reviews/"]
    assert "KeyError" in log.errors[0]
