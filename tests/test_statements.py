"""Which of the site's statements count as writes, and when."""

import threading

import pytest
from django.db import connection, connections, transaction
from django.db.models import F, Value

from sitemaps_app import invalidate, register
from sitemaps_app.cache import invalidation, pending
from sitemaps_app.cache.sql import parse_write
from sitemaps_app.signals import sitemap_changed
from tests.crawler import listed
from tests.testapp.models import Page
from tests.testapp.rows import add, upto, urls

pytestmark = pytest.mark.django_db(
    transaction=True, available_apps=["sitemaps_app", "tests.testapp"]
)
postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="PostgreSQL's own SQL")
mysql = pytest.mark.skipif(connection.vendor != "mysql", reason="MySQL's own SQL")
WITHDRAW = "UPDATE testapp_page SET live = false WHERE id = 3"


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


@pytest.fixture
def changes(site):
    """Three cached sections, and the keys that `sitemap_changed` names from now on."""

    def note(pks, **_):
        heard.append(pks)

    add(upto(6))
    register(Page, items=Page.objects.filter(live=True), limit=2)
    assert listed() == urls(upto(6))
    heard = []
    sitemap_changed.connect(note)
    yield heard
    sitemap_changed.disconnect(note)


@pytest.mark.parametrize(
    "statement",
    [
        "select slug as copy from testapp_page",
        "\n    SELECT id FROM testapp_page WHERE slug = 'delete'",
        "select id from testapp_page where slug = 'it''s; update testapp_page';",
        "/* drop later */ select id from testapp_page -- and delete",
        "WITH t AS (SELECT slug AS copy FROM testapp_page WHERE slug <> 'delete') SELECT * FROM t",
        f"EXPLAIN {WITHDRAW}",
        pytest.param("EXPLAIN ANALYZE SELECT 'delete' FROM testapp_page", marks=postgresql),
        pytest.param(
            'with t as (select id as "update" from testapp_page for no key update) select * from t',
            marks=postgresql,
        ),
    ],
)
def test_a_read_is_no_write(statement, changes):
    sql(statement)
    assert changes == []


def test_nor_is_a_union(changes):
    rows = Page.objects.annotate(copy=F("slug"), delete=Value("delete")).values("copy", "delete")
    assert len(rows.union(rows)) == 1
    assert changes == []


@postgresql
@pytest.mark.parametrize(
    "statement",
    [
        f"EXPLAIN ANALYZE {WITHDRAW}",
        f"explain (costs false, analyse true) {WITHDRAW}",
        f"WITH t AS ({WITHDRAW} RETURNING id) SELECT * FROM t",
        f"(WITH t AS ({WITHDRAW} RETURNING id) SELECT * FROM t)",
        f"SELECT 'a;b'; {WITHDRAW}",
        f"WITH t AS (SELECT $$it's$$) {WITHDRAW} AND slug <> 'x'",
        rf"WITH t AS (SELECT E'it\'s') {WITHDRAW} AND slug <> 'x'",
        f"WITH t AS (SELECT '#; select') {WITHDRAW}",
        f"DO 'BEGIN {WITHDRAW}; END'",
    ],
)
def test_a_write_that_looks_like_a_read(statement, changes):
    sql(statement)
    assert listed() == urls([1, 2, 4, 5, 6])


@pytest.mark.parametrize(
    "statement",
    [
        f"--\n-- Withdraw a page\n--\n{WITHDRAW}",
        f"-- Select the page of ticket #12\n{WITHDRAW}",
        f"/* explain: see #12 */ {WITHDRAW}",
        pytest.param(f"--select one\n{WITHDRAW}", marks=postgresql),
        pytest.param(f"-- one page\r{WITHDRAW}", marks=postgresql),
        pytest.param(f"/* a /* b */ select */ {WITHDRAW}", marks=postgresql),
        pytest.param(f"WITH t AS (SELECT 1)\n--\n{WITHDRAW}", marks=postgresql),
        pytest.param(f"# select one\n{WITHDRAW}", marks=mysql),
        pytest.param(f"/*!50000 {WITHDRAW} */", marks=mysql),
    ],
)
def test_a_comment_hides_no_write(statement, changes):
    sql(statement)
    assert listed() == urls([1, 2, 4, 5, 6])


def test_a_column_named_like_a_statement_leaves_an_insert_an_insert():
    [write] = parse_write('INSERT INTO "testapp_page" ("copy", "delete") VALUES (%s, %s)').writes
    assert write.is_insert


def crawl_from_another_connection():
    def crawl():
        found.extend(listed())
        connections.close_all()

    found = []
    thread = threading.Thread(target=crawl)
    thread.start()
    thread.join()
    return found


@pytest.mark.parametrize("commit", [lambda: sql("COMMIT"), transaction.commit], ids=["sql", "call"])
def test_a_raw_transaction(commit, changes):
    sql("BEGIN")
    sql(WITHDRAW)
    if connection.vendor != "sqlite":  # In memory, another connection would find the table locked.
        assert crawl_from_another_connection() == urls(upto(6))
    changes.clear()
    commit()
    assert changes == [None]
    assert listed() == urls([1, 2, 4, 5, 6])
    assert "commit" not in vars(connection)


@pytest.mark.parametrize(
    "begin",
    [lambda: sql("BEGIN"), lambda: transaction.set_autocommit(False)],
    ids=["raw", "autocommit off"],
)
def test_invalidate_takes_effect_at_a_commit_by_hand(begin, changes):
    begin()
    try:
        connection.connection.cursor().execute(WITHDRAW)  # Unseen, like a trigger's write.
        invalidate(Page, [3])
        if connection.vendor != "sqlite":
            assert crawl_from_another_connection() == urls(upto(6))
        changes.clear()
    finally:
        transaction.commit()
        transaction.set_autocommit(True)
    assert len(changes) == 1
    assert listed() == urls([1, 2, 4, 5, 6])


@postgresql
def test_invalidate_loses_no_write_to_a_database_cache_without_its_table(changes, settings, log):
    backend = "django.core.cache.backends.db.DatabaseCache"
    settings.CACHES = {"default": {"BACKEND": backend, "LOCATION": "not_created"}}
    transaction.set_autocommit(False)
    try:
        sql(WITHDRAW)
        invalidate(Page)
    finally:
        transaction.commit()
        transaction.set_autocommit(True)
    assert not Page.objects.get(pk=3).live
    assert len(log.errors) == 1


@postgresql
def test_nor_does_a_raw_transaction(changes, settings, log):
    backend = "django.core.cache.backends.db.DatabaseCache"
    settings.CACHES = {"default": {"BACKEND": backend, "LOCATION": "not_created"}}
    sql("BEGIN")
    sql(WITHDRAW)
    invalidate(Page)
    sql("COMMIT")
    assert not Page.objects.get(pk=3).live


def test_a_raw_transaction_leaves_nothing_behind(changes):
    sql("BEGIN")
    sql("ROLLBACK")
    with transaction.atomic():
        Page.objects.count()
    Page.objects.filter(pk=3).update(live=False)
    with transaction.atomic():
        Page.objects.count()
    assert changes == [{3}]


def test_with_autocommit_off_only_what_is_committed_counts(changes):
    transaction.set_autocommit(False)
    try:
        Page.objects.filter(pk=1).update(live=False)
        transaction.rollback()
        Page.objects.filter(pk=3).update(live=False)
        with transaction.atomic():
            Page.objects.filter(pk=5).update(live=False)
            transaction.set_rollback(True)
        assert changes == []
        transaction.commit()
    finally:
        transaction.rollback()
        transaction.set_autocommit(True)
    assert changes == [{3}]


def test_a_huge_transaction_forgets_its_keys_and_not_its_writes(changes, monkeypatch):
    monkeypatch.setattr(pending, "MOST_WITH_KEYS", 1)
    with transaction.atomic():
        for key in (1, 3, 5):
            Page.objects.filter(pk=key).update(live=False)
    assert changes == [None]


def test_a_counter_is_no_change_even_weeks_after_the_last_build(later, changes):
    later(weeks=3)
    Page.objects.filter(pk=1).update(number=1)
    assert changes == []
    Page.objects.filter(pk=1).update(live=False)
    assert changes == [{1}]


def test_an_update_of_many_keys_looks_up_each_section_once(monkeypatch):
    def counting(key, *args, **kwargs):
        looked_up.append(key)
        return real(key, *args, **kwargs)

    add(upto(300))
    register(Page, items=Page.objects.filter(live=True), limit=100)
    listed()
    looked_up, real = [], invalidation.ranges_holding
    monkeypatch.setattr(invalidation, "ranges_holding", counting)
    Page.objects.filter(pk__in=range(2, 102)).update(live=False)
    assert looked_up == [2, 101]
    assert listed() == urls([1, *range(102, 301)])


def test_a_query_cache_of_the_sites_own_hides_no_read():
    class Remembering(type(Page.objects.all())):
        answers = {}

        def _fetch_all(self):
            if self._result_cache is None and not self.query.is_empty():
                key = str(self.query)
                if key not in self.answers:
                    self.answers[key] = list(self._iterable_class(self))
                self._result_cache = self.answers[key]
            super()._fetch_all()

    add([1, 2])
    register(Page, name="first", items=Remembering(Page).filter(live=True))
    listed()
    register(Page, name="second", items=Remembering(Page).filter(live=True))
    assert listed() == urls([1, 2, 1, 2])
    Page.objects.filter(pk=2).update(live=False)
    Remembering.answers.clear()
    assert listed() == urls([1, 1])
