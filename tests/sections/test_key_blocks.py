import random
from datetime import timedelta
from uuid import UUID

import pytest
from django.core.cache import cache
from django.db import connection
from django.db.models import Max

from sitemaps_app import register
from sitemaps_app.formats import limits
from tests.crawler import get, index, listed, parts, section, sections
from tests.spies import queries
from tests.testapp.models import (
    BigKey,
    ChildPage,
    Comment,
    Page,
    PositiveKey,
    SmallKey,
    UUIDChild,
    UUIDKey,
)
from tests.testapp.rows import NOON, add, upto, urls

RANDOM = random.Random(1)
UUIDS = sorted(UUID(int=RANDOM.getrandbits(128), version=4) for _ in range(60))
SPARSE = sorted(RANDOM.sample(range(1, 2**62), 1000))


@pytest.fixture
def uuids_sort_numerically():
    if connection.vendor == "mysql" and connection.features.has_native_uuid_field:
        pytest.skip("MariaDB's UUIDs are cut by position")


@pytest.mark.parametrize(("rows", "count"), [(0, 0), (1, 1), (2, 1), (3, 2), (4, 2)])
def test_no_empty_section_is_listed(rows, count):
    add(upto(rows))
    register(Page, limit=2)
    assert parts() == [f"page-{n}" for n in upto(count)]
    assert listed() == urls(upto(rows))
    assert get(f"/sitemap-page-{count + 1}.xml").status_code == 404


@pytest.mark.slow
def test_120_000_rows_make_three_sections():
    add(upto(120_000), BigKey)
    register(BigKey)
    assert parts() == ["bigkey-1", "bigkey-2", "bigkey-3"]
    assert [file.locs for file in sections()] == [
        urls(range(1, 50_001)),
        urls(range(50_001, 100_001)),
        urls(range(100_001, 120_001)),
    ]


def test_a_delete_in_mid_crawl_moves_no_url():
    add(upto(6))
    register(Page, limit=2)
    first, *rest = index().locs
    found = section(first).locs
    Page.objects.filter(pk=1).delete()
    cache.clear()
    assert found + [loc for url in rest for loc in section(url).locs] == urls(upto(6))


def test_a_delete_changes_one_section_and_renames_none():
    add(upto(1000))
    register(Page, limit=100)
    before = {url: section(url).body for url in index().locs}
    Page.objects.filter(pk=450).delete()
    cache.clear()
    after = {url: section(url).body for url in index().locs}
    assert list(after) == list(before)
    assert [url for url in before if before[url] != after[url]] == [list(before)[4]]


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        pytest.param(BigKey, range(-25, 25), id="around zero"),
        pytest.param(BigKey, range(-90, -50), id="negative"),
        pytest.param(BigKey, [0], id="zero"),
        pytest.param(BigKey, SPARSE[:60], id="sparse"),
        pytest.param(BigKey, [*upto(25), *range(10**15, 10**15 + 25)], id="clustered"),
        pytest.param(BigKey, [-(2**63), -1, 1, 2**63 - 1], id="extremes"),
        pytest.param(BigKey, [*range(-(2**63), 20 - 2**63)], id="bottom of the column"),
        pytest.param(BigKey, [*range(2**63 - 20, 2**63)], id="top of the column"),
        pytest.param(SmallKey, [1, *range(32_750, 32_768)], id="small"),
        pytest.param(PositiveKey, [*range(12), 2**31 - 1], id="positive"),
        pytest.param(ChildPage, range(-3, 40, 2), id="inherited"),
    ],
)
def test_integer_keys_are_listed_once_and_in_order(model, keys):
    add(keys, model)
    register(model, limit=10)
    assert listed() == urls(keys)
    assert max(len(file.locs) for file in sections()) <= 10


@pytest.mark.parametrize("model", [UUIDKey, UUIDChild])
@pytest.mark.parametrize(
    "keys",
    [
        pytest.param(UUIDS, id="random"),
        pytest.param([UUID(int=(0x0193 << 112) + n) for n in range(25)], id="shared prefix"),
        pytest.param([UUID(int=0), UUID(int=2**128 - 1)], id="extremes"),
    ],
)
def test_uuid_keys_are_listed_once(model, keys):
    add(keys, model)
    register(model, limit=10)
    assert sorted(listed()) == urls(keys)
    assert max(len(file.locs) for file in sections()) <= 10


def test_inherited_keys_are_cut_by_key():
    add([21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31], ChildPage)
    register(ChildPage, limit=10)
    assert parts() == ["childpage-3", "childpage-4"]


def test_sparse_keys_give_few_files_with_room_to_grow():
    add(SPARSE, BigKey)
    register(BigKey, limit=100)
    sizes = [len(file.locs) for file in sections()]
    assert sum(sizes) == 1000
    assert len(sizes) <= 25
    assert max(sizes) <= 90


def test_a_block_shrinks_to_the_base_block_that_holds_its_rows():
    add([1_000_001, 1_000_005])
    register(Page, limit=10)
    assert parts() == ["page-100001"]


@pytest.mark.parametrize(
    ("part", "keys"),
    [("2", [11, 20]), ("1to40", [1, 10, 11, 20, 21]), ("n9to0", [-9, 0]), ("n19ton10", [-10])],
)
def test_a_name_alone_says_which_keys_it_holds(part, keys):
    add([-10, -9, 0, 1, 10, 11, 20, 21, 41])
    register(Page, limit=10)
    assert section(f"/sitemap-page-{part}.xml").locs == urls(keys)


@pytest.mark.usefixtures("uuids_sort_numerically")
def test_a_uuid_range_is_named_by_its_hex_prefixes():
    keys = [UUID(text) for text in ("3" + "f" * 31, "4" + "0" * 31, "7" + "f" * 31, "8" + "0" * 31)]
    add(keys, UUIDKey)
    register(UUIDKey)
    assert section("/sitemap-uuidkey-x40tox7f.xml").locs == urls(keys[1:3])


@pytest.mark.parametrize("part", ["99999999", "40001to80000", "9" * 18, "n80000ton40001"])
def test_a_range_past_the_column_is_not_found(part):
    add([1], SmallKey)
    register(SmallKey)
    assert get(f"/sitemap-smallkey-{part}.xml").status_code == 404


@pytest.mark.parametrize("lastmod", ["updated_at", Max("comments__created")], ids=str)
def test_the_index_dates_each_section_by_its_newest_row(lastmod):
    dates = {1: NOON + timedelta(3), 2: NOON, 3: None, 4: NOON + timedelta(1), 5: None}
    add(dates, updated_at=dates.get)
    Comment.objects.bulk_create(Comment(page_id=k, created=v) for k, v in dates.items())
    register(Page, limit=2, lastmod=lastmod)
    assert [item.instant for item in index().items] == [dates[1], dates[4], None]


def test_the_index_calls_a_lastmod_method_for_a_sample_at_most():
    add(upto(10_000), BigKey)
    calls = []
    register(BigKey, limit=2000, lastmod=lambda row: calls.append(row) or NOON)
    assert [item.lastmod for item in index().items] == [None] * 5
    assert len(calls) <= 500


def test_a_section_costs_the_same_wherever_it_lies():
    add(upto(1000))
    seen = []
    register(Page, limit=100, location=lambda page: seen.append(page.pk) or f"/p/{page.pk}/")
    with queries() as first:
        section("/sitemap-page-1.xml")
    with queries() as last:
        section("/sitemap-page-10.xml")
    assert seen == [*range(1, 101), *range(901, 1001)]
    assert len(first) == len(last)
    assert not [sql for sql in first + last if "OFFSET" in sql or "COUNT(" in sql]


def test_an_index_of_too_many_sections_says_to_raise_the_limit(log, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ENTRIES", 20)
    add(upto(21))
    register(Page, limit=1)
    assert get("/sitemap.xml").status_code == 503
    assert "limit" in log.errors[0]
