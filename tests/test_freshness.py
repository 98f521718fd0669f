"""Writes that no signal tells of, outages, deploys, brief lifetimes and the index's dates."""

import json
import time
from datetime import timedelta
from types import ModuleType

import pytest
from django.conf import settings as django_settings
from django.core.cache import cache
from django.db import connection, models, transaction
from django.db.models.signals import post_save
from django.test import TestCase
from django.urls import clear_url_caches, include, path, reverse
from django.utils import timezone

from sitemaps_app import register
from sitemaps_app.cache import invalidation, records, store
from sitemaps_app.signals import sitemap_changed
from tests.ahead.commands import run
from tests.builds import sections_built
from tests.crawler import ORIGIN, get, index, listed
from tests.spies import SpiedCache, queries
from tests.testapp.models import Book, ChildPage, Page, Post, Shelf, Tag, Unwatched
from tests.testapp.rows import NOON, add, unseen, upto, urls
from tests.testapp.urls import view

pytestmark = pytest.mark.django_db(
    transaction=True, available_apps=["sitemaps_app", "tests.testapp"]
)

LIVE = Page.objects.filter(live=True)
PART = "/sitemap-page-1.xml"


def sql(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params or None)


def rebuilt(name="page"):
    """The numbers of the sections that a crawl builds."""
    with sections_built() as built:
        listed()
    return [int(url.removesuffix(".xml").rpartition("-")[2]) for url in built if f"-{name}-" in url]


def max_age(url):
    return int(get(url)["Cache-Control"].rpartition("=")[2])


@pytest.fixture
def warm(site):
    add(upto(6), updated_at=NOON, slug=str)
    register(Page, items=LIVE, limit=2, lastmod="updated_at", location=lambda p: f"/p/{p.slug}/")
    assert listed() == urls(upto(6))


@pytest.fixture
def no_timeout(site, settings):
    del settings.SITEMAPS_TIMEOUT


@pytest.fixture
def on_change():
    receivers = []

    def connect(function):
        receivers.append(function)
        sitemap_changed.connect(function)

    yield connect
    for function in receivers:
        sitemap_changed.disconnect(function)


def upsert():
    target = ["id"] if connection.features.supports_update_conflicts_with_target else None
    Page.objects.bulk_create(
        [Page(pk=3, live=False)],
        update_conflicts=True,
        update_fields=["live"],
        unique_fields=target,
    )


def execute_many():
    with connection.cursor() as cursor:
        cursor.executemany("UPDATE testapp_page SET live = false WHERE id = %s", iter([(3,)]))


def by_hand():
    transaction.set_autocommit(False)
    try:
        Page.objects.filter(pk=3).update(live=False)
        transaction.commit()
    finally:
        transaction.rollback()
        transaction.set_autocommit(True)


@pytest.mark.parametrize(
    ("write", "stale"),
    [
        (lambda: Page.objects.filter(pk=3).update(live=False), [2]),
        (lambda: Page.objects.bulk_update([Page(pk=3, live=False)], ["live"]), [2]),
        (lambda: sql("update testapp_page set live = false where id = %s", 3), [2]),
        (by_hand, [2]),
        (lambda: Page.objects.filter(slug="3").update(live=False), [1, 2, 3]),
        (upsert, [1, 2, 3]),
        (execute_many, [1, 2, 3]),
        (lambda: sql("/* purge */\n DELETE FROM testapp_page WHERE id = 3;"), [1, 2, 3]),
    ],
)
def test_a_write_that_sends_no_signal(write, stale, warm):
    write()
    assert rebuilt() == stale
    assert listed() == urls([1, 2, 4, 5, 6])


@pytest.mark.parametrize(
    "write",
    [
        lambda: Page.objects.filter(live=True).update(number=models.F("id")),
        lambda: sql("UPDATE testapp_page SET number = number + 1 WHERE id = %s", 3),
        lambda: Page.objects.filter(pk=99).update(live=False),
        lambda: Tag.objects.create(pk=1),
        lambda: list(Page.objects.filter(pk=1).union(Page.objects.filter(pk=2))),
    ],
)
def test_what_changes_nothing_that_was_read(write, warm):
    write()
    assert rebuilt() == []


@pytest.mark.parametrize("model", [Post, ChildPage])
def test_a_new_row_rebuilds_its_own_section(model):
    add(upto(5), model)
    register(model, name="rows", limit=2)
    listed()
    key = 6 if model is ChildPage or connection.vendor == "postgresql" else None
    row = model.objects.create(pk=key)
    assert 1 not in rebuilt("rows")
    assert listed() == urls([*upto(5), row.pk])


def test_a_save_that_fails_hides_no_later_insert():
    register(Post)
    listed()
    with pytest.raises(TypeError):
        Post(updated_at=object()).save()
    Post.objects.bulk_create([Post()])
    assert len(listed()) == 1


def test_a_receiver_of_the_sites_that_raises_hides_no_insert():
    def fail(**_):
        raise RuntimeError

    register(Post)
    listed()
    post_save.connect(fail, sender=Post)
    try:
        with pytest.raises(RuntimeError):
            Post.objects.create()
    finally:
        post_save.disconnect(fail, sender=Post)
    assert len(listed()) == 1


@pytest.mark.skipif(connection.vendor != "sqlite", reason="others commit as they execute")
@pytest.mark.parametrize("write", [Post.objects.create, lambda: Post.objects.bulk_create([Post()])])
def test_files_go_stale_only_once_sqlite_has_committed(write, on_change):
    # SQLite refuses a VACUUM while any statement is unfinished.
    on_change(lambda **_: committed.append(connection.connection.execute("VACUUM")))
    committed = []
    register(Post)
    write()
    assert len(committed) == 1


def test_an_earlier_callback_that_raises(warm):
    def withdraw():
        with transaction.atomic():
            transaction.on_commit(lambda: 1 / 0)
            Page.objects.filter(pk=1).update(live=False)

    with pytest.raises(ZeroDivisionError):
        withdraw()
    assert listed() == urls(range(2, 7))


def test_a_savepoint_that_is_rolled_back_changes_nothing(warm):
    with transaction.atomic():
        Page.objects.filter(pk=1).update(slug="one")
        with transaction.atomic():
            Page.objects.update(live=False)
            transaction.set_rollback(True)
    assert rebuilt() == [1]


def test_a_bulk_delete_stays_one_query(settings):
    add(upto(3), Unwatched)
    register(Unwatched)
    listed()
    with queries() as seen:
        Unwatched.objects.filter(pk__gt=1).delete()
    assert [each.split()[0] for each in seen if each != "BEGIN"] == ["DELETE"]
    assert listed() == urls([1])


def test_a_new_row_that_listed_rows_point_to_changes_nothing():
    add([1], Shelf, slug="top", parent_id=1)
    add([1], Book, slug="b", shelf_id=1)
    register(Book)
    listed()
    Shelf.objects.create(pk=2)
    assert rebuilt("book") == []


def test_a_table_that_no_file_reads_is_asked_about_once(spy, unread_seconds, warm):
    spy.calls.clear()
    for key in upto(5):
        Tag.objects.create(pk=key)
    assert spy.calls == ["get_many"]


def test_a_process_that_takes_a_table_for_unread_is_covered(unread_seconds, later, monkeypatch):
    [page] = add([1])
    register(Page, items=Page.objects.filter(tags__live=True))
    page.tags.create(pk=1)
    another_process = dict.fromkeys(invalidation._unread, float("inf"))
    assert listed() == urls([1])
    monkeypatch.setattr(invalidation, "_unread", another_process)
    Tag.objects.update(live=False)
    assert listed() == urls([1])
    later(seconds=2)
    assert listed() == []
    assert max_age("/sitemap.xml") == 3600


def test_a_process_forgets_that_once_it_reads_the_table_itself(unread_seconds, later):
    [page] = add([1])
    register(Page, items=Page.objects.filter(tags__live=True))
    page.tags.create(pk=1)
    assert listed() == urls([1])
    Tag.objects.update(live=False)
    assert listed() == []


def test_sitemap_build_leaves_files_that_last(unread_seconds, no_timeout, later, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: later(seconds=seconds))
    add([1])[0].tags.create(pk=1)
    register(Page, items=Page.objects.filter(tags__live=True))
    assert run("sitemap_build").error is None
    assert max_age(PART) == max_age("/sitemap.xml") == 3600


def test_an_outage_holds_up_one_save(spy, warm, log):
    spy.down = True
    spy.calls.clear()
    for _ in range(20):
        Page.objects.filter(pk=1).update(live=False)
    assert len(spy.calls) == len(log.errors) == 1


@pytest.mark.parametrize(
    "write", [LIVE.filter(pk=1).delete, lambda: Tag.objects.update(live=False)]
)
def test_writes_during_an_outage_count_after_it(write, settings, monkeypatch, log):
    class Flaky(type(cache._connections["default"])):
        is_down = False

        def get_many(self, *args, **kwargs):
            if Flaky.is_down:
                raise ConnectionError
            return super().get_many(*args, **kwargs)

    if "Database" in django_settings.CACHES["default"]["BACKEND"]:
        pytest.skip("it is up whenever a write succeeds")
    monkeypatch.setattr(f"{SpiedCache.__module__}.Flaky", Flaky, raising=False)
    monkeypatch.setattr("sitemaps_app.cache.backlog.RETRY_SECONDS", 0.01)
    own = {"BACKEND": "tests.spies.Flaky", "KEY_PREFIX": "tenant"}
    settings.CACHES = {"default": {**settings.CACHES["default"], **own}}
    add([1])[0].tags.create(pk=1)
    register(Page, items=Page.objects.filter(tags__live=True))
    assert listed() == urls([1])
    Flaky.is_down = True
    write()
    Flaky.is_down = False
    for _ in range(500):  # With no request in this process.
        time.sleep(0.01 * bool(invalidation.backlog))
    assert not invalidation.backlog
    assert listed() == []


@pytest.fixture
def release(settings, monkeypatch):
    """Act as a process that has loaded its URLconf at the given time."""
    urlconf = settings.ROOT_URLCONF = ModuleType("released_urls")

    def run_as(route, loaded):
        urlconf.urlpatterns = [path("", include("sitemaps_app.urls")), path(route, view, name="p")]
        monkeypatch.setattr(records, "_LOADED", loaded)
        monkeypatch.setattr(records, "_patterns", {})
        clear_url_caches()

    return run_as


def test_a_deploy_shows_at_once_and_two_releases_do_not_take_turns(release, later):
    add([1], updated_at=NOON)
    register(Page, location=lambda page: reverse("p", args=[page.pk]), lastmod="updated_at")
    release("p/<int:pk>/", loaded=1)
    assert listed() == urls([1])
    release("p/<int:pk>/", loaded=2)
    assert rebuilt() == []
    release("new/<int:pk>/", loaded=3)
    assert listed() == [f"{ORIGIN}/new/1/"]
    assert index().items[0].instant == timezone.now()
    release("p/<int:pk>/", loaded=1)
    assert listed() == [f"{ORIGIN}/new/1/"]


def test_a_cheap_file_is_kept_for_ten_seconds(no_timeout, later, monkeypatch):
    monkeypatch.setattr(store, "COST_FACTOR", 0)  # However slow this machine is.
    monkeypatch.setattr(time, "monotonic", time.time)
    add([1, 2])
    register(Page, items=LIVE)
    assert max_age(PART) == max_age("/sitemap.xml") == 10
    with unseen():
        Page.objects.filter(pk=1).update(live=False)
    later(seconds=9)
    assert listed() == urls([1, 2])
    later(seconds=1)
    assert listed() == urls([2])


@pytest.mark.parametrize(
    ("seconds", "timeout", "kept"), [(0.5, None, 500), (9, None, 3591), (0, 60, 60)]
)
def test_a_dear_one_for_longer(seconds, timeout, kept, no_timeout, later, monkeypatch):
    monkeypatch.setattr(time, "monotonic", time.time)
    monkeypatch.setattr(store, "WARM_UP_SECONDS", 0)
    add([1])
    register(Page, location=lambda page: later(seconds=seconds) or "/a/", timeout=timeout)
    assert max_age(PART) == kept


def dates():
    return [item.instant for item in index().items]


@pytest.mark.parametrize(
    "write",
    [
        lambda: Page.objects.filter(pk=3).update(slug="renamed"),
        lambda: Page.objects.filter(pk=4).delete(),
    ],
)
def test_the_index_dates_a_changed_section_now_and_then_keeps_that(write, later, warm):
    write()
    changed = timezone.now()
    assert dates() == [NOON, changed, NOON]
    later(days=3)
    assert dates() == [NOON, changed, NOON]


def test_so_it_does_after_a_change_that_nothing_saw(later, warm):
    with unseen():
        Page.objects.filter(pk=3).update(live=False)
    later(hours=1)
    assert dates() == [NOON, timezone.now(), NOON]


def test_an_export_dates_its_index_in_the_same_way(later, warm, tmp_path):
    def exported():
        assert run("sitemap_export", tmp_path).error is None
        manifest = json.loads((tmp_path / "sitemap-export.json").read_text())
        text = (tmp_path / "sitemap.xml").read_text()
        assert text == (tmp_path / "sitemap-page.xml").read_text()
        assert all(f"{name}</loc><lastmod>{at}" in text for name, at in manifest["dates"].items())
        return manifest["version"], list(manifest["dates"].values())

    noon, changed = NOON.isoformat(), timezone.now().isoformat()
    assert exported() == (1, [noon] * 3)
    Page.objects.filter(pk=3).update(slug="renamed", updated_at=NOON - timedelta(1))
    assert exported() == (1, [noon, changed, noon])
    later(days=1)
    assert exported() == (1, [noon, changed, noon])


def test_each_of_a_sites_own_tests_sees_its_own_rows():
    register(Page)

    class Own(TestCase):
        def test(self):
            assert listed() == []
            with self.captureOnCommitCallbacks() as callbacks:
                Page.objects.create(pk=1)
            assert callbacks == []
            assert listed() == urls([1])

    for _ in range(2):
        atomics = Own._enter_atomics()
        try:
            Own("test").test()
        finally:
            Own._rollback_atomics(atomics)
