"""The cache only makes it faster."""

import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from importlib import import_module
from io import BytesIO

import pytest
from django.core.cache import cache
from django.utils import timezone

from sitemaps_app import ModelSource, Source, register, sitemap_request
from sitemaps_app.cache import locks
from sitemaps_app.sources.registry import sources
from tests.crawler import ORIGIN, crawl, fetch, get, index, listed, read, section
from tests.spies import queries
from tests.testapp.models import BigKey, Page
from tests.testapp.rows import NOON, add, upto, urls

PART = "/sitemap-page-1.xml"


@pytest.fixture
def during_a_build(site):
    """A source of one URL that counts its builds, and runs any queued action inside the next."""
    actions = []

    @register(name="page")
    class Builds(Source):
        count = 0

        def items(self):
            Builds.count += 1
            path = f"/p/{Builds.count}/"
            while actions:
                actions.pop()()
            return [path]

    return actions.append


@pytest.mark.parametrize("url", ["/sitemap.xml", "/sitemap-page.xml", PART])
def test_a_warm_file_costs_no_query(url):
    add(upto(3), updated_at=NOON)
    register(Page, lastmod="updated_at")
    cold = fetch(url)
    with queries() as sql:
        assert fetch(url).body == cold.body
    assert not sql


def test_a_listed_range_is_stored_even_if_asked_for_before_the_index():
    add([1, 10**9])
    register(Page)
    [url] = index().locs
    cache.clear()
    section(url)
    with queries() as sql:
        assert section(url).locs == urls([1, 10**9])
    assert not sql


@pytest.mark.parametrize(
    ("setting", "options", "seconds"),
    [({}, {}, 3600), ({"SITEMAPS_TIMEOUT": 60}, {}, 60), ({}, {"timeout": 90}, 90)],
    ids=["default", "setting", "attribute"],
)
def test_a_scheduled_row_appears_within_the_timeout(setting, options, seconds, settings, later):
    for name, value in setting.items():
        setattr(settings, name, value)
    add([1, 2, 3], published_at=lambda key: timezone.now() + timedelta(seconds=key - 1))

    @register(Page, limit=2, **options)
    class Published(ModelSource):
        def items(self):
            return Page.objects.filter(published_at__lte=timezone.now())

    assert listed() == urls([1])
    later(seconds=seconds - 1)
    assert listed() == urls([1])
    later(seconds=2)
    assert listed() == urls([1, 2, 3])


def test_an_index_built_from_an_older_plan_is_no_older_than_the_timeout(later):
    add([1])
    register(Page, limit=1)
    fetch("/sitemap-page.xml")
    add([2])
    later(seconds=3000)
    index()
    later(seconds=601)
    assert listed() == urls([1, 2])


@pytest.mark.parametrize("options", [{"limit": 3}, {"lastmod": "updated_at"}], ids=str)
def test_a_changed_declaration_shows_within_the_timeout(options, later):
    add(upto(6), updated_at=NOON)
    register(Page, limit=2)
    crawl()
    sources.clear()
    register(Page, **{"limit": 2, **options})
    later(seconds=3601)
    assert listed() == urls(upto(6))
    assert len(index().locs) == 6 // options.get("limit", 2)
    assert crawl()[0].instant == (NOON if "lastmod" in options else None)


def test_files_are_kept_compressed(spy):
    add(upto(5000), BigKey)
    register(BigKey)
    assert len(section("/sitemap-bigkey-1.xml").body) > 5 * sum(spy.sizes.values()) > 0


@pytest.mark.parametrize(
    "url",
    [
        PART + "?page={n}",
        "/sitemap.xml?{n}",
        "/sitemap-page-{n}.xml",
        "/sitemap-page-1to{n}.xml",
        "/sitemap-page-{n}to99999.xml",
    ],
)
def test_requests_alone_cannot_grow_the_cache(url, spy):
    add(upto(3))
    register(Page, limit=10)
    listed()
    stored = spy.keys
    for n in range(11, 42):
        assert get(url.format(n=n)).status_code in (200, 404)
    assert spy.keys == stored


def test_a_file_over_1_mb_is_stored_in_pieces_and_a_lost_piece_does_no_harm(spy):
    rng = random.Random(1)
    slugs = [f"{rng.getrandbits(200):x}" for _ in range(50_000)]
    builds = []

    @register(name="page")
    class Slugs(Source):
        def items(self):
            builds.append(self)
            return [f"/p/{slug}/" for slug in slugs]

    spy.largest_value = 1_000_000
    first = get(PART, accept_encoding="gzip")
    assert len(first.content) > 1_048_576
    assert read(first).locs == urls(slugs)
    builds.clear()
    assert get(PART, accept_encoding="gzip").content == first.content
    assert not builds
    for piece in [key for key, size in spy.sizes.items() if size > 10_000]:
        cache.delete(piece)
        assert get(PART, accept_encoding="gzip").content == first.content
    assert builds


@pytest.mark.django_db(transaction=True)
def test_losing_any_one_key_never_brings_back_a_deleted_row(spy):
    add(upto(30))
    register(Page)
    listed()
    assert len(spy.keys) > 1
    for key, lost in enumerate(sorted(spy.keys), 1):
        cache.delete(lost)
        Page.objects.get(pk=key).delete()
        assert listed() == urls(range(key + 1, 31))


class Moved:
    """Once pickled, it cannot be loaded again."""

    def __reduce__(self):
        return import_module, ("sitemaps_app.a_module_that_has_moved",)


@pytest.mark.parametrize(
    "junk",
    [Moved(), 7, "text", ["a", "pair"], {"format": 1}, {"format": 2}],
    ids=lambda junk: type(junk).__name__,
)
def test_what_cannot_be_read_is_a_miss_and_is_replaced(junk, spy):
    add(upto(3))
    register(Page)
    listed()
    for key in sorted(spy.keys):
        cache.set(key, junk)
        assert listed() == urls(upto(3))
    with queries() as sql:
        assert listed() == urls(upto(3))
    assert not sql


def test_only_plain_data_is_stored(spy, log):
    class NoClasses(pickle.Unpickler):
        def find_class(self, module, name):
            pytest.fail(f"{module}.{name} is in the cache")

    add(upto(3))
    register(Page, location=lambda page: f"/p/{page.pk}/" if page.pk > 1 else "bad")
    register(BigKey, items=lambda: 1 / 0)
    assert listed() == urls([2, 3])
    assert len(spy.keys) > 5
    for key in spy.keys:
        NoClasses(BytesIO(pickle.dumps(cache.get(key)))).load()


@pytest.mark.parametrize("state", ["down", "full", "dummy"])
def test_without_a_cache_files_are_built_live(state, spy, settings, log):
    spy.down = state == "down"
    if state == "full":
        spy.largest_value = 1
    if state == "dummy":
        dummy = {"BACKEND": "django.core.cache.backends.dummy.DummyCache"}
        settings.CACHES = {**settings.CACHES, "spied": dummy}
    register(Page, limit=2)
    for key in upto(3):
        add([key])
        assert listed() == urls(upto(key))


def test_the_cache_may_die_in_mid_build(spy, during_a_build, log):
    during_a_build(lambda: setattr(spy, "down", True))
    assert section(PART).locs == urls([1])


def test_while_a_stale_file_is_rebuilt_others_get_the_last_good_copy(during_a_build, later):
    section(PART)
    later(hours=2)
    others = []
    during_a_build(lambda: others.append(section(PART).locs))
    assert section(PART).locs == urls([2])
    assert others == [urls([1])]


def test_while_a_cold_file_is_built_others_wait_a_bounded_time(during_a_build, monkeypatch, log):
    monkeypatch.setattr(sitemap_request, "WAIT_SECONDS", 0.1)
    others = []
    during_a_build(lambda: others.append(get(PART)))
    assert section(PART).locs == urls([1])
    assert others[0].status_code == 503
    assert int(others[0]["Retry-After"]) > 0
    assert section(PART).locs == urls([1])


def test_a_crowd_on_a_cold_file_causes_one_build(spy, during_a_build, settings):
    if settings.CACHES["default"]["BACKEND"].endswith(("DatabaseCache", "FileBasedCache")):
        pytest.skip("add() is no true lease on this cache")
    visitors = set()
    everyone_has_come = threading.Event()

    class Calls(list):
        def append(self, method):
            visitors.add(threading.get_ident())
            if len(visitors) == 8:
                everyone_has_come.set()

    spy.calls = Calls()
    during_a_build(lambda: everyone_has_come.wait(5))
    with ThreadPoolExecutor(8) as pool:
        assert [read(r).locs for r in pool.map(get, [PART] * 8)] == [urls([1])] * 8


def test_a_killed_builder_blocks_nobody_for_long(spy, during_a_build, monkeypatch, log):
    def die():
        spy.down = True  # So that, like a killed process, it cannot clean up.
        raise SystemExit

    monkeypatch.setattr(locks, "LOCK_SECONDS", 1)
    monkeypatch.setattr(sitemap_request, "WAIT_SECONDS", 5)
    during_a_build(die)
    with pytest.raises(SystemExit):
        get(PART)
    spy.down = False
    assert section(PART).locs == [f"{ORIGIN}/p/2/"]


def test_one_fault_of_the_cache_leaves_no_lease_behind(spy, during_a_build, log):
    def fail_once():
        class Calls(list):
            def append(self, method):
                spy.down = not self
                super().append(method)

        spy.calls = Calls()

    during_a_build(fail_once)
    assert section(PART).locs == urls([1])
    assert not [key for key in spy.keys if key.endswith(":lock")]
