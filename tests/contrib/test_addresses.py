"""Names, and the addresses that search engines already know."""

from urllib.parse import quote

import pytest
from django.contrib.sitemaps import GenericSitemap
from django.core import checks

from sitemaps_app import register
from tests.contrib.classes import PageSitemap, ReviewsSitemap, StaticSitemap, variant
from tests.crawler import ORIGIN, get, index, listed, parts, section
from tests.testapp.models import Page, Tag
from tests.testapp.rows import add, upto, urls


def test_default_names():
    add([1])
    generic = GenericSitemap({"queryset": Page.objects.all()})
    for declared in (StaticSitemap, ReviewsSitemap(), generic):
        assert register(declared) is declared
    register(PageSitemap, name="Chosen")
    assert parts() == ["static-1", "reviews-1", "page-1", "chosen-1"]


@pytest.mark.parametrize("key", ["BlogPosts", "2024", "shop.items", "bücher", "a b", "_x", "5%"])
def test_a_key_stays_the_name(key):
    add([1])
    register({key: PageSitemap})
    assert checks.run_checks(tags=["sitemaps_app"]) == []
    assert section(f"/sitemap-{quote(key)}.xml").locs == urls([1])
    assert index().locs == [f"{ORIGIN}/sitemap-{quote(key)}-1.xml"]
    assert get(f"/sitemap-{quote(key)}.xml?p=1")["Location"] == index().locs[0]
    assert listed() == urls([1])


def test_keys_that_differ_in_case_or_read_as_a_part_stay_apart():
    add([1, 2])
    add([9], Tag)
    tags = GenericSitemap({"queryset": Tag.objects.all()})
    register({"posts": variant(PageSitemap, limit=1), "posts-2": tags, "Posts": tags})
    assert checks.run_checks(tags=["sitemaps_app"]) == []
    assert section("/sitemap-posts-2.xml").locs == urls([9])
    assert listed() == urls([1, 2, 9, 9])


def test_a_dict_may_hold_a_model():
    add([9], Tag)
    register({"Tags": Tag})
    assert section("/sitemap-Tags.xml").locs == urls([9])


def test_a_dict_takes_no_name():
    with pytest.raises(TypeError, match="leave out name="):
        register({"pages": PageSitemap}, name="other")


@pytest.mark.parametrize("base", [PageSitemap, ReviewsSitemap])
def test_p_redirects_to_the_nth_section(base):
    add([1, 2, 101, 102, 5001, 5002])
    register({"old": variant(base, limit=2)})
    answers = [get(f"/sitemap-old.xml?p={number}") for number in upto(4)]
    assert [answer.status_code for answer in answers] == [302, 302, 302, 404]
    assert [answer["Location"] for answer in answers[:3]] == index().locs


@pytest.mark.parametrize("number", ["0", "-1", "", "one", "1.5", "9" * 500])
def test_a_p_that_is_no_page_is_a_404(number):
    register(StaticSitemap)
    assert get(f"/sitemap-static.xml?p={number}").status_code == 404


def test_p_means_nothing_to_the_index():
    register(StaticSitemap)
    assert index("/sitemap.xml?p=2").locs == index().locs
