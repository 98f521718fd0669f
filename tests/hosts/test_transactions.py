"""Builds inside a transaction that the site's middleware has opened."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.cache import caches
from django.core.management import call_command
from django.db import connection
from django.db.models import BooleanField
from django.db.models.expressions import RawSQL
from django.utils import timezone

from sitemaps_app import anonymous, register
from sitemaps_app.tasks import build_file
from tests.ahead.commands import run
from tests.crawler import ORIGIN, listed, section
from tests.hosts.tools import use
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

pytestmark = pytest.mark.django_db(transaction=True)
on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL")

ATOMIC = "tests.hosts.holding.in_a_transaction"
PART = "/sitemap-page-1.xml"
due = []  # What other connections do, once the next request has taken its snapshot.


def repeatable_read(get_response):
    def middleware(request):
        with connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        while due:
            elsewhere(due.pop())
        return get_response(request)

    return middleware


def elsewhere(work):
    """Run it on another connection, which gives up on a lock."""

    def run_and_close():
        try:
            with connection.cursor() as cursor:
                cursor.execute("SET lock_timeout = '2s'")
            return work()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run_and_close).result()


def withdraw():
    Page.objects.filter(pk=2).update(live=False)


def assert_cached(keys):
    with queries() as sql:
        assert section(PART).locs == urls(keys)
    assert not [each for each in sql if "testapp_page" in each]


@pytest.fixture(autouse=True)
def _pages(site, settings):
    settings.SITEMAPS_TIMEOUT = 3600
    use(settings, ATOMIC)
    add([1, 2])


@pytest.fixture
def database_cache(settings):
    backend = {"BACKEND": "django.core.cache.backends.db.DatabaseCache", "LOCATION": "own_cache"}
    settings.CACHES, settings.SITEMAPS_CACHE = {**settings.CACHES, "own": backend}, "own"
    call_command("createcachetable", "own_cache")
    yield caches["own"]
    with connection.cursor() as cursor:
        cursor.execute("DROP TABLE IF EXISTS own_cache")


def test_a_file_is_cached_as_without_a_transaction():
    register(Page)
    listed()
    assert_cached([1, 2])


def test_a_source_with_an_sql_error_costs_the_index_no_other(log):
    wrong = RawSQL("no_such_column", [], BooleanField())
    register(Page, name="broken", items=lambda: Page.objects.filter(wrong))
    register(Page)
    assert listed() == urls([1, 2])
    assert "no_such_column" in log.errors[0]


@on_postgresql
@pytest.mark.parametrize(
    "build",
    [
        lambda: run("sitemap_build"),
        lambda: build_file.call(ORIGIN + PART),
        lambda: [section(PART), section(PART)],
    ],
    ids=["command", "task", "visitors"],
)
def test_a_file_from_an_old_snapshot_is_built_again(build, settings):
    use(settings, ATOMIC, f"{__name__}.repeatable_read")
    register(Page, items=lambda: Page.objects.filter(live=True))
    due.append(withdraw)
    build()
    assert_cached([1])


@on_postgresql
def test_a_build_locks_no_row_of_the_database_cache(database_cache):
    def count_locks():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT count(*) FROM pg_locks "
                "WHERE relation = 'own_cache'::regclass AND mode <> 'AccessShareLock'"
            )
            return cursor.fetchone()[0]

    locks = []
    register(Page, location=lambda page: locks.append(elsewhere(count_locks)) or f"/p/{page.pk}/")
    assert section(PART).locs == urls([1, 2])
    assert set(locks) == {0}
    assert_cached([1, 2])


@on_postgresql
def test_an_expired_row_that_the_visitor_reads_holds_up_no_build(database_cache, monkeypatch):
    monkeypatch.setattr(anonymous, "STALLED_SECONDS", 2)
    register(Page)
    section(PART)
    with connection.cursor() as cursor:
        cursor.execute("UPDATE own_cache SET expires = '2000-01-01'")
    assert section(PART).locs == urls([1, 2])
    assert_cached([1, 2])


@on_postgresql
def test_a_write_that_the_database_cache_could_not_show_shows_soon(database_cache, later):
    def location(page):
        while writes:
            elsewhere(writes.pop())
        return f"/p/{page.pk}/"

    writes = [withdraw]
    register(Page, items=lambda: Page.objects.filter(live=True), location=location)
    section(PART)
    later(seconds=11)
    assert section(PART).locs == urls([1])
    later(minutes=30)
    assert_cached([1])


@on_postgresql
def test_a_command_leaves_lasting_files_in_the_database_cache(database_cache, time_machine):
    register(Page)
    assert run("sitemap_build").error is None
    time_machine.move_to(timezone.now() + timedelta(minutes=30))
    assert_cached([1, 2])


def test_a_database_cache_without_its_table_costs_no_file(database_cache, log):
    with connection.cursor() as cursor:
        cursor.execute("DROP TABLE own_cache")
    register(Page)
    assert listed() == urls([1, 2])
    assert "cache failed" in log.errors[0]
