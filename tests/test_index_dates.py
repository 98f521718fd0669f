"""A date in the index moves when that file changes, and not otherwise."""

from datetime import timedelta

import pytest
from django.db.models.functions import ExtractYear
from django.utils import timezone

from sitemaps_app import invalidate, register
from sitemaps_app.cache import budget, listing
from tests.ahead.commands import run
from tests.builds import hold_lock, sections_built
from tests.crawler import get, index, lifetime, listed, parts, section
from tests.testapp.models import Page, Photo, Tag
from tests.testapp.rows import NOON, add, unseen, upto

pytestmark = pytest.mark.django_db(
    transaction=True, available_apps=["sitemaps_app", "tests.testapp"]
)


def dates(url="/sitemap.xml"):
    return [item.instant for item in index(url).items]


def location(page):
    """Like a product's URL, it has a word from another table, and is missing for some rows."""
    is_shown = Tag.objects.get(pk=page.number).live
    return f"/{'shown' if is_shown else 'other'}/{page.slug}/" if page.slug else None


@pytest.fixture
def crawled(site, later):
    """Three sections, crawled a minute ago. Only the last has rows with the second tag."""
    add([1, 2], Tag)
    add([1, 2, 4, 5, 7, 8], slug=str, updated_at=NOON, number=lambda key: 1 + key // 7)
    live = Page.objects.filter(live=True)
    register(Page, items=live, limit=3, location=location, lastmod="updated_at")
    listed()
    later(minutes=1)


def rename(*keys):
    for key in keys:
        Page.objects.filter(pk=key).update(slug=f"new{key}")


@pytest.mark.parametrize(
    "write",
    [
        lambda: Page.objects.get(pk=4).save(),
        lambda: Page.objects.create(pk=6, live=False, updated_at=timezone.now()),
        lambda: Page.objects.create(pk=6, number=1, slug="", updated_at=timezone.now()),
        lambda: Tag.objects.get(pk=2).save(),
        lambda: invalidate("page"),
    ],
    ids=["unchanged", "draft", "no-url", "related", "invalidate"],
)
def test_a_write_that_changes_no_file_moves_no_date(write, any_size, crawled):
    write()
    assert dates() == [NOON] * 3


@pytest.mark.parametrize("url", ["/sitemap.xml", "/sitemap-page.xml"])
def test_a_related_row_dates_the_sections_whose_urls_it_changes(url, any_size, crawled, later):
    Tag.objects.filter(pk=2).update(live=False)
    changed = timezone.now()
    assert dates(url) == [NOON, NOON, changed]
    later(hours=2)
    listed()
    assert dates() == dates("/sitemap-page.xml") == [NOON, NOON, changed]


@pytest.mark.parametrize(
    "write",
    [
        lambda: Page.objects.create(pk=9, updated_at=NOON.replace(year=2022)),
        lambda: Photo.objects.create(page_id=2, file="new.jpg"),
    ],
    ids=["post", "photo"],
)
def test_a_post_or_a_photo_dates_its_year_alone(write, any_size, later):
    years = [NOON.replace(year=2020 + key) for key in upto(3)]
    add(upto(3), updated_at=lambda key: years[key - 1])
    register(Page, split_by=ExtractYear("updated_at"), lastmod="updated_at", images="photos__file")
    listed()
    later(minutes=1)
    write()
    assert dates() == [years[0], timezone.now(), years[2]]


def test_a_change_is_found_weeks_after_the_last_crawl(any_size, crawled, later):
    later(days=20)
    rename(4)
    assert dates() == [NOON, timezone.now(), NOON]


def test_a_crawler_may_find_the_change_first(any_size, crawled, later):
    rename(4)
    section("/sitemap-page-2.xml")
    changed = timezone.now()
    later(minutes=1)
    assert dates() == [NOON, changed, NOON]


def test_a_change_that_nothing_saw_dates_a_section_at_its_next_build(large, crawled, later):
    with unseen():
        rename(4)
    later(hours=1)
    assert dates() == [NOON] * 3
    section("/sitemap-page-2.xml")
    assert dates() == [NOON, timezone.now(), NOON]


def test_the_oldest_go_first_and_the_next_request_goes_on(large, crawled, later, monkeypatch):
    rename(1)
    section("/sitemap-page-1.xml")
    first = timezone.now()
    later(minutes=1)
    monkeypatch.setattr(budget, "SECONDS", 1e-9)
    Tag.objects.update(live=False)
    second = timezone.now()
    assert dates() == [first, second, NOON]
    assert lifetime(get("/sitemap.xml")) == listing.RESUME_SECONDS
    later(seconds=listing.RESUME_SECONDS)
    third = timezone.now()
    assert dates() == [first, second, third]
    later(seconds=listing.RESUME_SECONDS)
    assert dates() == [timezone.now(), second, third]
    assert lifetime(get("/sitemap.xml")) > 3_000


def test_a_section_that_its_count_has_dated_is_not_dated_again(large, crawled, later, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(budget, "SECONDS", 0)
        Page.objects.filter(pk=4).delete()
        counted = timezone.now()
        assert dates() == [NOON, counted, NOON]
    later(minutes=1)
    listed()
    assert dates() == [NOON, counted, NOON]
    rename(5)
    assert dates() == [NOON, timezone.now(), NOON]


def test_a_section_that_was_never_built_goes_by_its_rows(large, later):
    add(upto(4), slug=str, updated_at=NOON)
    register(Page, limit=2, location=lambda page: f"/{page.slug}/", lastmod="updated_at")
    index()
    rename(1)
    Page.objects.filter(pk=4).delete()
    with sections_built() as built:
        assert dates() == [NOON, timezone.now()]
    assert built == []


def test_a_locked_section_keeps_its_date_until_it_is_free(any_size, crawled, later):
    rename(4)
    with hold_lock("page", 2):
        assert dates() == [NOON] * 3
    later(seconds=listing.RESUME_SECONDS)
    assert dates() == [NOON, timezone.now(), NOON]


def test_so_does_one_that_fails(any_size, crawled, log):
    Tag.objects.filter(pk=2).delete()
    assert dates() == [NOON] * 3
    assert "could not be built" in log.errors[0]


def test_a_rebuild_that_proves_empty_is_not_listed(any_size, crawled):
    Page.objects.filter(pk__in=[4, 5]).update(slug="")
    assert parts() == ["page-1", "page-3"]


def test_dates_that_only_a_build_knows_outlast_a_plan(later, monkeypatch):
    add([1], updated_at=NOON)
    register(Page, lastmod=lambda page: page.updated_at + timedelta(0))
    assert dates() == [NOON]
    for seconds in (0, 2):
        monkeypatch.setattr(budget, "SECONDS", seconds)
        later(hours=2)
        assert dates() == [NOON]


def test_a_section_that_is_too_slow_for_a_request_waits_for_a_build(large, crawled, monkeypatch):
    monkeypatch.setattr(listing, "SLOWEST_SECONDS", -1)
    rename(4)
    assert dates() == [NOON] * 3
    run("sitemap_build")
    assert dates() == [NOON, timezone.now(), NOON]


@pytest.mark.parametrize("is_index_first", [True, False])
def test_a_groups_own_index_leaves_the_other_groups_dates(is_index_first, any_size, later):
    add(upto(6), text=lambda key: "big" if key < 5 else "small", updated_at=NOON)
    register(Page, split_by="text", limit=2, lastmod="updated_at")
    if is_index_first:
        listed()
    assert dates("/sitemap-page.big.xml") == [NOON] * 2
    later(hours=2)
    assert dates() == [NOON] * 3


@pytest.mark.parametrize("wait", [0, 2], ids=["fresh", "expired"])
def test_a_row_with_no_url_moves_no_date_if_a_crawler_comes_first(wait, large, crawled, later):
    Page.objects.create(pk=6, number=1, slug="", updated_at=timezone.now())
    section("/sitemap-page-2.xml")
    later(hours=wait)
    assert dates() == [NOON] * 3
    later(hours=2)
    assert dates() == [NOON] * 3


def test_nor_does_it_in_a_build_ahead(large, crawled):
    Page.objects.create(pk=6, number=1, slug="", updated_at=timezone.now())
    run("sitemap_build")
    assert dates() == [NOON] * 3


def test_an_unseen_delete_dates_a_section_once_its_copy_has_expired(large, crawled, later):
    invalidate(Page, [4])
    section("/sitemap-page-2.xml")
    with unseen():
        Page.objects.filter(pk=4).update(live=False)
    assert dates() == [NOON] * 3  # Its file still lists the row.
    later(hours=1)
    assert dates() == [NOON, timezone.now(), NOON]
