"""Limits count entries and bytes written, and cost no URL."""

from uuid import UUID

import pytest
from django.conf import global_settings
from django.core.cache import cache
from django.utils.translation import get_language

from sitemaps_app import Entry, ModelSource, Source, register
from sitemaps_app.formats import limits
from tests.crawler import ORIGIN, fetch, get, index, listed, parts, section, sections
from tests.testapp.models import BigKey, Page, TextKey, UUIDKey
from tests.testapp.rows import add, upto, urls

LANGUAGES = [(code, name) for code, name in global_settings.LANGUAGES if len(code) == 2][:25]


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)


def local(row, width):
    return f"{ORIGIN}/{get_language()}/{row.pk}/".ljust(width, "x")


def crawl_small_files():
    files = list(sections())
    assert max(len(file.body) for file in files) <= 20_000
    return [loc for file in files for loc in file.locs]


def test_the_limit_counts_each_language():
    add(upto(4))
    register(Page, i18n=True, limit=10, location=lambda page: local(page, 0))
    sizes = [len(file.locs) for file in sections()]
    assert max(sizes) <= 10
    assert sum(sizes) == len(set(listed())) == 12


@pytest.mark.slow
def test_2000_rows_in_25_languages_stay_under_50_mb(settings):
    settings.LANGUAGES = LANGUAGES
    add(upto(2000), BigKey)
    register(BigKey, i18n=True, location=lambda row: local(row, 100))
    found = []
    for file in sections():
        found += file.locs
        assert len(file.items[-1].alternates) == 25
    assert len(found) == len(set(found)) == 50_000


@pytest.mark.slow
def test_a_run_of_very_long_urls_stays_under_50_mb(log):
    def location(row):
        return f"{ORIGIN}/{row.pk}/".ljust(1900 if 5000 < row.pk <= 35_000 else 0, "x")

    rows = add(upto(40_000), BigKey)
    register(BigKey, location=location)
    found = listed()
    assert (found if len(found) == 40_000 else listed()) == [location(row) for row in rows]


@pytest.mark.usefixtures("small_files")
@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (BigKey, range(-150, 150)),
        (TextKey, [f"{n:03}" for n in range(300)]),
        (UUIDKey, [UUID(int=n << 119, version=4) for n in range(300)]),
    ],
    ids=["integer", "text", "uuid"],
)
def test_a_file_that_overflows_is_cut_and_the_next_index_lists_the_rest(model, keys, log):
    rows, sampled, is_sampling = add(keys, model), set(), True

    def location(row):  # Only the rows that the sample reads are short.
        if is_sampling:
            sampled.add(row.pk)
        return f"{ORIGIN}/{row.pk}/".ljust(0 if row.pk in sampled else 400, "x")

    register(model, limit=100, location=location)
    before = index().locs
    is_sampling = False
    expected = [location(row) for row in rows]
    first_crawl = crawl_small_files()
    assert set(first_crawl) < set(expected)
    assert "limit" in log.errors[0]
    assert len(index().locs) > len(before)
    crawl_small_files()  # The rest of a file may be cut again.
    log.errors.clear()
    assert crawl_small_files() == expected
    assert not log.errors


def test_a_wide_block_that_outgrows_its_file_is_cut(log):
    keys = list(range(100, 1001, 200))
    add(keys)
    register(Page, limit=10)
    [wide] = index().locs
    add(range(101, 109))
    assert section(wide).locs == urls([*range(100, 109), 300])
    assert "limit" in log.errors[0]
    assert listed() == urls(sorted([*keys, *range(101, 109)]))


def test_a_range_that_no_index_lists_cannot_cut_the_index(log):
    add(upto(30))
    register(Page, limit=10)
    response = get("/sitemap-page-1to1000000.xml")
    assert response.status_code == 404 or response.getvalue().count(b"<loc>") <= 10
    assert parts() == ["page-1", "page-2", "page-3"]
    assert listed() == urls(upto(30))


@pytest.mark.parametrize("base", [ModelSource, Source])
def test_the_first_crawl_finds_all_that_entries_yields(base, log):
    add(upto(200))

    def locations(key):  # The large rows are too rare for a sample to find.
        return [f"{ORIGIN}/p/{key}/{n}/" for n in range(9 if key in (52, 53, 147) else key % 2)]

    class Variants(base):
        limit = 10

        def items(self):
            return Page.objects.order_by("pk")

        def entries(self, page):
            yield from map(Entry, locations(page.pk))

    register(Page)(Variants) if base is ModelSource else register(Variants)
    assert listed() == [loc for key in upto(200) for loc in locations(key)]
    assert max(len(file.locs) for file in sections()) <= 10


@pytest.mark.usefixtures("small_files")
def test_long_rows_of_a_list_are_spread_over_files():
    locs = [f"{ORIGIN}/{n}/".ljust(1000, "x") for n in range(100)]

    @register
    class Long(Source):
        def items(self):
            return locs

    assert crawl_small_files() == locs


@pytest.mark.usefixtures("small_files")
def test_the_whole_source_is_an_index_once_it_proves_too_large_for_a_file(log):
    add(upto(30))
    width = 0
    register(Page, limit=30, location=lambda page: f"/{page.pk}/".ljust(width, "x"))
    index()
    width = 1900
    assert fetch("/sitemap-page.xml").kind == "sitemapindex"
    listed("/sitemap-page.xml")
    assert len(set(listed("/sitemap-page.xml"))) == 30


@pytest.mark.usefixtures("small_files")
@pytest.mark.parametrize("excess", ["bytes", "entries"])
def test_a_row_that_no_file_can_hold_costs_only_itself(excess, log):
    add([1, 7002, 7003])

    @register(Page, limit=10)
    class Pages(ModelSource):
        def entries(self, page):
            if page.pk != 7002:
                yield Entry(f"/p/{page.pk}/")
            elif excess == "bytes":
                yield Entry("/big/", images=[f"/{n}".ljust(1000, "x") for n in range(30)])
            else:
                yield from (Entry(f"/many/{n}/") for n in range(11))

    assert crawl_small_files() == urls([1, 7003])
    assert "7002" in log.warnings[0]


def test_clearing_the_cache_forgets_a_cut(log):
    add(range(100, 1001, 200))
    register(Page, limit=10)
    before = index().locs
    add(range(101, 109))
    section(before[0])
    assert index().locs != before
    Page.objects.filter(pk__range=(101, 108)).delete()
    cache.clear()
    assert index().locs == before
