"""The cache, and what makes a `Sitemap`'s files stale."""

import pytest
from django.contrib.sitemaps import GenericSitemap

from sitemaps_app import invalidate, register
from tests.contrib.classes import EagerSitemap, PageSitemap, ReviewsSitemap, variant
from tests.crawler import listed, section
from tests.spies import queries
from tests.testapp.models import Page, Tag
from tests.testapp.rows import add, upto, urls

LIVE = Page.objects.filter(live=True).order_by("pk")


@pytest.mark.parametrize(
    ("declared", "keywords"),
    [
        (PageSitemap, {}),
        (GenericSitemap({"queryset": LIVE}), {}),
        (variant(PageSitemap, items=lambda self: LIVE), {}),
        (variant(PageSitemap, i18n=True), {}),
        (variant(PageSitemap, i18n=True, languages=property(lambda self: [LIVE[0].language])), {}),
        (ReviewsSitemap, {}),
        (EagerSitemap, {}),
    ],
    ids=["queryset", "generic", "shared", "i18n", "queried languages", "own pages", "a list"],
)
def test_files_are_kept_until_a_save(declared, keywords, commit):
    add(upto(2))
    register(declared, **keywords)
    before = listed()
    with queries() as sql:
        assert listed() == before
    assert not sql
    with commit():
        Page(pk=2, live=False).save()
    assert listed() == [url for url in before if "/p/2/" not in url] != before


@pytest.mark.parametrize("is_learnt", [True, False])
def test_a_save_rebuilds_one_section(is_learnt, commit):
    def items(self):
        return LIVE.all() if is_learnt or Tag.objects.count() == 0 else []

    add(upto(4))
    declared = variant(PageSitemap, items=items, limit=2)
    register(declared) if is_learnt else register(Page)(declared)
    listed()
    with commit():
        Page(pk=4, live=False).save()
    with queries() as sql:
        section("/sitemap-page-1.xml")
    assert not sql
    assert section("/sitemap-page-2.xml").locs == urls([3])


def test_every_member_of_a_dict_follows_its_filter(commit):
    tagged = variant(PageSitemap, items=lambda self: Page.objects.filter(tags__live=True))
    [page] = add([1])
    register({"a": tagged, "b": tagged})
    assert listed() == []
    with commit():
        page.tags.create(pk=1)
    assert listed() == urls([1, 1])


def test_unwatched_it_waits_for_the_timeout_or_invalidate(commit, later):
    register(PageSitemap, watch=False, timeout=60)
    assert listed() == []
    with commit():
        Page.objects.create(pk=1)
    assert listed() == []
    later(seconds=61)
    assert listed() == urls([1])
    add([2])
    with commit():
        invalidate("page")
    assert listed() == urls([1, 2])
