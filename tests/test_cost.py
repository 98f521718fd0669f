"""Cost follows the job."""

import random
import re
import tracemalloc
from contextlib import suppress

import pytest
from django.core import checks
from django.core.cache import cache
from django.db import connection, connections, transaction
from django.db.backends.signals import connection_created
from django.db.models import F, Value
from django.db.models.functions import Concat, Now

from sitemaps_app import Entry, ModelSource, Route, register
from sitemaps_app.cache import store
from sitemaps_app.rows import batch, related
from tests.crawler import ORIGIN, crawl, fetch, get, index, lifetime, listed, parts, section
from tests.declare import register_list
from tests.spies import _wrapping, queries
from tests.testapp.models import BigKey, Page, Photo, TextKey
from tests.testapp.rows import NOON, add, upto, urls

PART = "/sitemap-page-1.xml"


def warnings():
    return [message.id[-4:] for message in checks.run_checks(tags=["sitemaps_app"])]


def is_rebuilt_after_saving(field, commit):
    crawl()
    with commit():
        Page.objects.get(pk=1).save(update_fields=[field])
    with queries() as sql:
        crawl()
    return bool(sql)


def most_viewed():
    return Page.objects.filter(pk__in=[page.pk for page in Page.objects.order_by("-number")[:2]])


@pytest.mark.parametrize(
    ("options", "is_read"),
    [
        ({}, False),
        ({"location": Route("slug", args=[F("slug")]), "lastmod": "updated_at"}, False),
        ({"items": lambda: Page.objects.filter(live=True).order_by("number")}, False),
        ({"title": "title", "images": "photos__file"}, False),
        ({"items": lambda: Page.objects.filter(number__gt=0)}, True),
        ({"items": lambda: Page.objects.extra(where=["number > 0"])}, True),
        ({"items": lambda: Page.objects.order_by("number")[:2]}, True),
        ({"items": most_viewed}, True),
        ({"items": lambda: list(Page.objects.all())}, True),
        ({"location": lambda page: f"/{page.pk}/{page.number}/"}, True),
        ({"location": lambda page: f"/{page.slug}/".upper()}, False),
        ({"location": lambda page: f"/{page.pk}/".upper()}, True),  # It may use a cache.
        ({"location": lambda page: f"/{page.pk}/{page.number}/".upper()}, True),
        ({"priority": F("number") / 10}, True),
        ({"title": Concat("slug", Value("-"), "number", output_field=Page.slug.field)}, False),
        ({"depends_on": [Page]}, True),
    ],
)
def test_saving_a_counter_rebuilds_only_where_it_may_be_read(options, is_read, commit):
    add(upto(3), slug=str, number=1)
    register(Page, **options)
    assert is_rebuilt_after_saving("number", commit) == is_read


def test_a_column_that_only_one_origin_reads_counts(settings, commit):
    settings.SITEMAPS_BASE_URL = [ORIGIN, "https://b.test"]
    add([1, 2])

    @register(Page)
    class Pages(ModelSource):
        def items(self):
            return Page.objects.filter(**({"live": True} if self.origin.host == "b.test" else {}))

    for origin in (ORIGIN, "https://b.test", ORIGIN, "https://b.test"):
        listed(f"{origin}/sitemap.xml")
    with commit():
        Page(pk=1, live=False).save(update_fields=["live"])
    assert listed("https://b.test/sitemap.xml") == urls([2], "https://b.test")


@pytest.mark.django_db(transaction=True)
def test_a_transaction_of_counters_and_edits_costs_two_calls_to_the_cache(spy):
    rows = add(upto(3))
    register(Page, items=lambda: Page.objects.filter(live=True))
    listed()
    spy.calls.clear()
    with transaction.atomic(), queries() as sql:
        for row in rows:
            row.live = row.pk != 2
            row.save(update_fields=["live" if row.pk == 2 else "number"])
    assert (len(sql), spy.calls) == (3, ["get_many", "delete_many"])
    assert listed() == urls([1, 3])


@pytest.mark.django_db(transaction=True)
def test_savepoints_do_not_pile_up_callbacks_nor_lose_a_change():
    rows = add(upto(600))
    register(Page, limit=50, items=lambda: Page.objects.filter(live=True))
    listed()
    with transaction.atomic():
        for row in rows:
            with suppress(KeyError), transaction.atomic():
                row.live = False
                row.save()
                if row.pk % 10 == 1:
                    raise KeyError
        assert len(connection.run_on_commit) <= 200
    assert listed() == urls(range(1, 600, 10))


def test_an_index_of_text_keys_passes_over_each_row_once():
    add([f"{n:04}" for n in range(1000)], TextKey)
    register(TextKey, limit=10, lastmod=Now())
    with queries() as sql:
        assert len(index().locs) == 100
    assert sum(map(int, re.findall(r"OFFSET (\d+)", " ".join(sql)))) <= 2 * 1000


def test_an_index_that_is_killed_again_and_again_gets_finished():
    def kill(execute, sql, *args):
        if "testapp_" in sql and next(allowed, None) is None:
            raise SystemExit
        return execute(sql, *args)

    add(upto(300), updated_at=NOON)
    register(Page, limit=10, lastmod="updated_at")
    answers = []
    for _ in range(10):
        allowed = iter(range(40))
        with suppress(SystemExit), _wrapping("default", kill):
            answers.append(len(index().locs))
    assert 0 < len(answers) < 10
    assert set(answers) == {30}


@pytest.mark.parametrize("model", [Page, TextKey])
def test_a_slow_plan_holds_up_no_other_source_and_ends_on_a_busy_table(
    model, monkeypatch, commit, later, log
):
    monkeypatch.setattr(store, "PLANNING_SECONDS", 0)
    monkeypatch.setattr("sitemaps_app.building.plan._RANGES_PER_SCAN", 1)
    rows = add(upto(5), model)
    register(model, name="large", limit=1)
    register_list("/a/")
    for _ in range(4):
        assert parts() == ["list-1"]
        later(hours=2)
        with commit():
            rows[0].save()
    assert lifetime(response := get("/sitemap.xml")) == 0
    assert response.text.count("<loc>") == 6
    assert len(parts()) == 6
    assert "next request" in log.errors[0]


def test_numbered_parts_that_no_index_lists_are_not_stored(spy):
    rng = random.Random(1)
    keys = [rng.getrandbits(60) for _ in range(30)]
    add(keys, BigKey)
    register(BigKey)
    for warm_up in (list, listed):
        warm_up()
        before = spy.keys
        for key in keys:
            assert section(f"/sitemap-bigkey-{(key - 1) // 50_000 + 1}.xml").locs == urls([key])
        assert len(spy.keys - before) <= 3  # The source's own tokens.


def test_a_full_tables_last_part_is_stored_before_any_index_is():
    add(upto(21))
    register(Page, limit=10)
    section("/sitemap-page-3.xml")
    with queries() as sql:
        assert section("/sitemap-page-3.xml").locs == urls([21])
    assert not sql


def test_40_small_sources_fit_the_default_cache_and_a_check_warns(settings):
    local = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "LOCATION": "forty"}
    settings.CACHES = {**settings.CACHES, "default": local}
    cache.set("own", 1)
    add([1])
    for n in range(40):
        assert ("W008" in warnings()) == (n > 25)
        register(Page, name=f"source{n}")
    listed()
    with queries() as sql:
        assert len(listed()) == 40
    assert (sql, cache.get("own")) == ([], 1)


def images(page):
    return [f"/{page.pk}/{n}.jpg" for n in range(page.number)]


@pytest.mark.parametrize(
    "options",
    [
        {"images": "photos__file"},
        {"images": images},
        {"images": lambda page: iter(images(page))},
        {"entries": lambda page: [Entry(f"/p/{page.pk}/", images=iter(images(page)))]},
    ],
)
def test_rows_with_many_images_are_listed_a_few_at_a_time(options, monkeypatch):
    for module in (batch, related):
        monkeypatch.setattr(module, "MOST_VALUES", 25)
    pages = add(upto(40), number=lambda key: 0 if key < 10 else 30 if key == 20 else 9)
    Photo.objects.bulk_create(
        Photo(page=page, file=url[1:]) for page in pages for url in images(page)
    )
    register(Page, **options)
    assert [len(item.images) for item in crawl()] == [page.number for page in pages]


def peak_of(url):
    tracemalloc.start()
    try:
        assert get(url, accept_encoding="gzip").status_code == 200
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_memory_does_not_follow_the_size_of_a_row():
    for start in range(0, 300, 20):
        add(range(start + 1, start + 21), text="x" * 400_000)
    register(Page, location=lambda page: f"/p/{page.pk}/".lower())
    assert peak_of(PART) < 70  # The rows are 120 MB.


def test_no_file_is_written_only_to_be_thrown_away():
    add(upto(2500), number=1000)
    seen = set()
    register(Page, images=lambda page: seen.add(page.pk) or images(page))
    assert fetch("/sitemap-page.xml").kind == "sitemapindex"
    assert len(seen) < 100


@pytest.mark.parametrize(
    ("key", "is_costly"),
    [(lambda page: page.translation_group, False), (lambda page: page.slug.lower(), True)],
)
def test_a_translation_key_reads_only_its_siblings_or_a_check_warns(key, is_costly):
    add(upto(4), translation_group=lambda n: n % 2, language=lambda n: "en" if n < 3 else "de")
    register(Page, language=F("language"), translation_key=key)
    assert warnings() == ["W105"] * is_costly


@pytest.mark.usefixtures("large")
def test_a_section_that_proves_empty_is_left_out_until_it_changes(commit, later):
    pages = add(upto(12), live=lambda key: key <= 10)
    register(Page, limit=10, location=lambda page: f"/p/{page.pk}/" if page.live else None)
    assert parts() == ["page-1", "page-2"]
    assert fetch("/sitemap-page-2.xml").locs == []
    for _ in range(3):
        assert parts() == ["page-1"]
        later(hours=10)
    with commit():
        pages[-1].live = True
        pages[-1].save()
    assert listed() == urls([*upto(10), 12])


def test_a_url_stands_once_in_a_file():
    add(upto(3000), slug=lambda key: key % 2)
    register(Page, location=lambda page: f"/p/{page.slug}/")
    assert listed() == urls([1, 0])


@pytest.mark.django_db(transaction=True)
def test_a_wrapper_that_the_site_gives_each_connection_stays():
    def wrap(connection, **_):
        connection.execute_wrappers.append(note)

    def note(execute, sql, *rest):
        seen.append(sql)
        return execute(sql, *rest)

    def items():
        builders.append(connections["default"])
        connection_created.send(None, connection=connections["default"])  # As a first query does.
        return Page.objects.all()

    add([1])
    seen, builders = [], []
    register(Page, items=items)
    connection_created.connect(wrap)
    try:
        assert listed() == urls([1])
        assert note in builders[-1].execute_wrappers
    finally:
        connection_created.disconnect(wrap)
        while note in connection.execute_wrappers:
            connection.execute_wrappers.remove(note)
    assert any("testapp_page" in sql for sql in seen)
