"""A process remembers what a file's methods read, and builds the same file with fewer queries."""

import pytest
from django.core.cache import cache

from sitemaps_app import register
from sitemaps_app.signals import sitemap_changed
from tests.crawler import ORIGIN, get, listed
from tests.spies import queries
from tests.testapp.models import Book, Shelf
from tests.testapp.rows import NOON, add, upto

ROWS = 80  # More than a first batch.
FILE = "/sitemap-book-1.xml"


@pytest.fixture(autouse=True)
def _rows(site):
    add([1], Shelf, slug="top")
    add(upto(ROWS), Book, slug=lambda key: f"b{key}", shelf_id=1, changed=NOON)


def location(book):
    return f"/{book.number}/" if book.note else f"/{book.shelf.slug}/{book.slug}/"


def built_anew(path=FILE):
    """Return a file, and the queries that fetched any of its rows' text."""
    cache.clear()
    with queries() as sql:
        xml = get(path).text
    return xml, [each for each in sql if "slug" in each or "note" in each]


def changes_after(**values):
    def note(name, **_):
        names.append(name)

    names = []
    sitemap_changed.connect(note)
    try:
        Book.objects.filter(pk=2).update(**values)
    finally:
        sitemap_changed.disconnect(note)
    return names


@pytest.mark.parametrize("options", [{"location": location}, {}], ids=["called", "plain"])
def test_the_next_build_fetches_the_rows_once(options):
    register(Book, lastmod=lambda book: book.changed, **options)
    first, _ = built_anew()
    for _ in range(2):
        xml, sql = built_anew()
        assert (xml, len(sql)) == (first, 1)
        assert "data" not in sql[0]


def test_a_column_that_no_earlier_build_read():
    register(Book, location=location)
    built_anew()
    Book.objects.filter(pk=70).update(note="n", number=7)
    assert f"{ORIGIN}/7/<" in built_anew()[0]


@pytest.mark.django_db(transaction=True, available_apps=["tests.testapp"])
def test_a_file_depends_on_the_remembered_columns_alone():
    register(Book, location=location)
    listed()
    cache.clear()
    listed()
    assert changes_after(number=5) == []
    assert changes_after(slug="new") == ["book"]
    assert listed()[1] == f"{ORIGIN}/top/new/"


def test_a_column_that_is_no_longer_read_is_forgotten():
    register(Book, location=location)
    Book.objects.filter(pk=1).update(note="n")
    built_anew()
    Book.objects.update(note=None)
    built_anew()
    assert "number" not in built_anew()[1][0]


def test_large_rows_are_still_fetched_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr("sitemaps_app.rows.batch._BATCH_BYTES", 100_000)
    Book.objects.update(data="n" * 10_000)
    register(Book, location=lambda book: f"/{book.slug}/{len(book.data)}/")
    for _ in range(2):
        built_anew()
    assert max(int(sql.rpartition("LIMIT ")[2]) for sql in built_anew()[1]) < 10
