"""The index builds a small source in place of planning it, and never suffers for that."""

import time
from datetime import timedelta
from random import Random
from uuid import UUID

import pytest
from django.contrib.sitemaps import Sitemap
from django.core.cache import cache
from django.core.files.storage import FileSystemStorage

from sitemaps_app import register
from sitemaps_app.cache.sections import Section
from sitemaps_app.rows.orm import read_listener, setting_to
from tests.builds import hold_lock, sections_built
from tests.crawler import get, index, listed, parts, section
from tests.spies import queries
from tests.testapp.models import BigKey, Page, Shelf, TextKey, UUIDKey
from tests.testapp.rows import NOON, add, upto, urls


@pytest.fixture
def slowly(monkeypatch):
    """Return a `location` that takes 20 ms by the budget's clock, and counts its calls."""
    real = time.monotonic

    def location(page):
        location.calls += 1
        return f"/p/{page.pk}/"

    location.calls = 0
    monkeypatch.setattr(time, "monotonic", lambda: real() + location.calls * 0.02)
    return location


def test_a_crawl_makes_one_query_a_source_once_the_process_knows_it():
    add(upto(200), slug=str)
    for number in range(3):
        register(Page, name=f"s{number}", location=lambda page: f"/p/{page.slug}/".lower())
    listed()
    cache.clear()
    with queries() as sql:
        index()
    assert len(sql) == 3
    with queries() as sql:
        assert listed() == urls(upto(200)) * 3
    assert sql == []


@pytest.mark.parametrize("added", [[3], [11], [3, 11], range(3, 200)], ids=str)
def test_a_source_may_outgrow_the_one_file_that_the_process_knows(added, commit):
    add([1, 2])
    register(Page, limit=10)
    listed()
    with commit():
        add(added)
    assert listed() == urls([1, 2, *added])


@pytest.mark.django_db(transaction=True, available_apps=["sitemaps_app", "tests.testapp"])
def test_a_write_just_after_its_rows_were_read_is_not_missed(monkeypatch):
    def write_first(*args):
        with setting_to(read_listener, None):  # As another request would.
            Page.objects.filter(pk=2).update(slug="new")
        return build(*args)

    add([1, 2], slug=str)
    register(Page, location=lambda page: f"/p/{page.slug}/")
    listed()
    cache.clear()
    build = Section.build
    with monkeypatch.context() as patch:
        patch.setattr(Section, "build", write_first)
        index()
    assert section("/sitemap-page-1.xml").locs == urls([1, "new"])


@pytest.mark.parametrize("limit", [100, 50_000])
def test_a_list_is_made_once_a_crawl(limit):
    calls = []

    class Numbers(Sitemap):
        def items(self):
            calls.append("items")
            return list(upto(300))

        def location(self, number):
            return f"/p/{number}/"

    register(Numbers, limit=limit)
    calls.clear()
    assert listed() == urls(upto(300))
    assert calls == ["items"]


@pytest.mark.parametrize("base", [Sitemap, object])
def test_so_are_a_sitemaps_own_urls(base):
    calls = []

    class Own(base):
        def get_urls(self, page=1, site=None, protocol=None):
            calls.append(page)
            return [{"location": url} for url in urls(upto(300))]

    register(Own)
    assert listed() == urls(upto(300))
    assert calls == [1]


def test_every_section_follows_what_the_list_was_read_from(commit):
    class Shelves(Sitemap):
        limit = 1

        def items(self):
            return list(Shelf.objects.order_by("pk").values_list("slug", flat=True))

        def location(self, slug):
            return f"/p/{slug}/"

    add([1, 2], Shelf, slug=str)
    register(Shelves)
    assert listed() == urls([1, 2])
    with commit():
        Shelf.objects.filter(pk=2).update(slug="new")
    assert urls(["new"])[0] in get("/sitemap-shelves-2.xml").text


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", [BigKey, TextKey, UUIDKey])
def test_sections_have_the_names_that_a_plan_gives_them(model, seed, request):
    rng = Random(seed)
    numbers = rng.sample(range(-50, rng.choice([100, 10_000])), 60)
    as_key = {
        BigKey: int,
        TextKey: str,
        UUIDKey: lambda _: UUID(int=rng.getrandbits(128), version=4),
    }[model]
    add(map(as_key, numbers), model)
    register(model, limit=rng.choice([7, 20, 50_000]))
    built = parts(), listed()
    cache.clear()
    request.getfixturevalue("large")
    assert (parts(), listed()) == built


def test_dates_and_emptiness_come_from_the_files():
    add(upto(6), updated_at=lambda key: NOON + timedelta(key))
    register(
        Page,
        limit=2,
        location=lambda page: f"/p/{page.pk}/" if page.pk in (1, 5, 6) else None,
        lastmod=lambda page: page.updated_at + timedelta(0),
    )
    assert parts() == ["page-1", "page-3"]
    assert [item.instant for item in index().items] == [NOON + timedelta(1), NOON + timedelta(6)]


def test_a_slow_source_is_given_up_between_rows_and_then_only_planned(slowly):
    add(upto(1500))
    register(Page, location=slowly)
    assert parts() == ["page-1"]
    assert 50 < slowly.calls < 110
    cache.clear()
    before = slowly.calls
    assert parts() == ["page-1"]
    assert slowly.calls - before < 10
    assert listed() == urls(upto(1500))


def test_so_is_one_whose_storage_is_slow_to_make_urls(slowly, monkeypatch):
    add(upto(1500), image=lambda key: f"{key}.jpg")
    monkeypatch.setattr(FileSystemStorage, "url", lambda self, name: slowly(Page(pk=name)))
    register(Page, images="image")
    assert parts() == ["page-1"]
    assert slowly.calls < 150


def test_the_sources_share_one_budget_and_the_rest_are_planned(slowly):
    add(upto(30))
    for number in range(8):
        register(Page, name=f"s{number}", location=slowly)
    with sections_built() as built:
        assert len(parts()) == 8
    assert 1 <= len(built) <= 3
    assert listed() == urls(upto(30)) * 8


def test_a_source_whose_build_fails_is_listed_all_the_same(log):
    add(upto(3), updated_at=NOON)
    register(Page, location=lambda page: 1 / 0, lastmod="updated_at")
    [item] = index().items
    assert item.instant == NOON
    assert get(item.loc).status_code == 503


def test_so_is_one_that_another_request_is_building():
    add(upto(3), updated_at=NOON)
    register(Page, lastmod="updated_at")
    with hold_lock("page"), sections_built() as built:
        assert [item.instant for item in index().items] == [NOON]
    assert built == []
