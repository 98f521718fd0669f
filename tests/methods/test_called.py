"""A called method gets instances that fetch only what it reads, and it cannot tell."""

import copy
import pickle
from functools import cached_property, partial

import pytest
from django.core.cache import cache
from django.core.files.storage import InMemoryStorage
from django.db import connection
from django.db.models import Count, F, Prefetch, QuerySet
from django.db.models.query_utils import DeferredAttribute
from django.db.models.signals import post_init
from django.forms import model_to_dict
from django.utils.text import slugify
from django.utils.translation import get_language

from sitemaps_app import Entry, register
from sitemaps_app.signals import sitemap_changed
from tests.crawler import ORIGIN, get, listed
from tests.spies import queries
from tests.testapp.models import Book, Brand, ChildPage, Page, Shelf, Shoe, Slot, Tag
from tests.testapp.rows import add, upto

ROWS = 80  # More than the first batch.
LATE = 70  # Neither the first batch nor the check on real rows reaches this one.


@pytest.fixture(autouse=True)
def _rows(site):
    add([1], Shelf, slug="top")
    add([2], Shelf, slug="low", parent_id=1)
    add(
        upto(ROWS),
        Book,
        slug=lambda key: f"b{key}",
        note=lambda key: f"Note {key}",
        data=lambda key: {"n": key},
        shelf_id=lambda key: 2 - key % 2,
        spare_id=lambda key: None if key % 3 else 1,
        loose_id=2,
    )


def assert_as_django(method, queryset=None):
    """Compare with the method's results on the instances that Django itself makes."""

    def location(item):
        return f"/{slugify(item.pk)}/{slugify(method(item))}/"

    queryset = Book.objects.all() if queryset is None else queryset
    expected = [ORIGIN + location(item) for item in queryset.order_by("pk")]
    register(queryset.model, items=queryset.all, location=location)
    with queries() as sql:
        assert listed() == expected
    cache.clear()
    assert listed() == expected  # With the columns that the process has remembered.
    return sql


def on_a_late_row(method):
    return lambda book: method(book) if book.pk == LATE else ""


def public(values):
    return [(k, str(v)) for k, v in values if not k.startswith(("_", "sitemaps_"))]


def rename_the_shelf(book):
    book.shelf.slug += f"-{book.pk}"
    return book.shelf.slug


def move_to_another_shelf(book):
    book.shelf_id = 3 - book.shelf_id
    return book.shelf.slug


def alter_the_data(book):
    book.data["n"] += 1
    return book.data["n"]


def reload_columns(book):
    slug = book.slug
    del book.slug, book.note, book.shelf.slug
    return slug, book.note, book.shelf.slug


METHODS = {
    "attribute": lambda book: book.note,
    "dict item": lambda book: book.__dict__["note"],
    "dict get": lambda book: book.__dict__.get("note"),
    "dict get of no column": lambda book: book.__dict__.get("other", "default"),
    "dict in": lambda book: ("note" in vars(book), "other" in vars(book)),
    "dict pop": lambda book: vars(book).pop("note", None),
    "dict setdefault": lambda book: vars(book).setdefault("note", "default"),
    "dict items": lambda book: public(vars(book).items()),
    "dict order": lambda book: (book.data, book.note, public(vars(book).items())),
    "dict copy": lambda book: vars(book).copy().get("note"),
    "dict()": lambda book: dict(vars(book)).get("note"),
    "dict union": lambda book: (vars(book) | {}).get("note"),
    "double star": lambda book: "{note}".format(**vars(book)),
    "percent": lambda book: "%(note)s" % vars(book),  # noqa: UP031
    "related dict": lambda book: vars(book.shelf).get("slug"),
    "deferred fields": lambda book: sorted(book.get_deferred_fields()),
    "model_to_dict": lambda book: public(model_to_dict(book).items()),
    "copy": lambda book: vars(copy.copy(book)).get("note"),
    "deepcopy": lambda book: copy.deepcopy(book).shelf.slug,
    "pickle": lambda book: vars(pickle.loads(pickle.dumps(book))).get("note"),
    "state": lambda book: (book._state.adding, book._state.db, book.shelf._state.db),
    "null relation": lambda book: book.spare and book.spare.slug,
    "two relations": lambda book: book.shelf.parent and book.shelf.parent.slug,
    "no constraint": lambda book: book.loose.parent.slug,
    "reverse relation": lambda book: book.shelf.book_set.count(),
    "altered relation": rename_the_shelf,
    "altered key": move_to_another_shelf,
    "altered JSON": alter_the_data,
    "deleted columns": reload_columns,
}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
@pytest.mark.parametrize("where", [partial, on_a_late_row], ids=["every row", "a late row"])
def test_a_method_gives_what_it_does_on_whole_rows(method, where):
    assert_as_django(where(method))


BOOKS = Book.objects.all()
RENAMED = Shelf.objects.extra(select={"slug": "'other'"})
QUERYSETS = {
    "select_related": BOOKS.select_related("shelf__parent", "spare"),
    "prefetch": BOOKS.prefetch_related(Prefetch("shelf", RENAMED)),
    "both": BOOKS.select_related("shelf").prefetch_related(Prefetch("shelf", RENAMED)),
    "only": BOOKS.only("slug", "shelf"),
    "defer": BOOKS.defer("note"),
    "defer in a relation": BOOKS.select_related("shelf").defer("shelf__visits"),
    "aggregate": BOOKS.annotate(siblings=Count("shelf__book")),
    "distinct": BOOKS.filter(shelf__book__pk__gt=3).distinct(),
}


@pytest.mark.parametrize("queryset", QUERYSETS.values(), ids=QUERYSETS)
def test_a_queryset_gives_the_instances_that_it_asks_for(queryset):
    def method(book):
        own = vars(book)
        found = Book.shelf.is_cached(book) or not queryset.query.select_related, own.get("note")
        return found, own.get("siblings"), book.shelf.slug, vars(book.shelf).get("visits")

    assert_as_django(method, queryset)


def test_inherited_columns_and_files():
    add(upto(3), ChildPage, slug=str, image="a.jpg")
    assert_as_django(
        lambda p: (p.id, p.slug, p.image.url, p.page_ptr.slug), ChildPage.objects.all()
    )


def test_a_composite_key():
    [tag] = add([1], Tag)
    Slot.objects.bulk_create(Slot(row=n // 2, place=n % 2, tag=tag) for n in range(5))
    assert_as_django(lambda slot: (slot.changed, slot.tag.live), Slot.objects.all())


@pytest.mark.skipif(connection.vendor == "postgresql", reason="its collation minds the case")
def test_a_foreign_key_that_is_spelled_otherwise_than_its_target():
    Brand.objects.create(slug="Acme")
    Shoe.objects.create(brand_id="acme")
    assert_as_django(lambda shoe: shoe.brand.slug == "Acme", Shoe.objects.all())


def test_a_cached_property(monkeypatch):
    descriptor = cached_property(lambda book: book.note.upper())
    descriptor.__set_name__(Book, "code")
    monkeypatch.setattr(Book, "code", descriptor)
    assert not any('"data"' in sql for sql in recorded(assert_as_django(lambda book: book.code)))


def test_a_descriptor_that_alters_what_it_is_given(monkeypatch):
    class Altering(DeferredAttribute):
        def __set__(self, book, value):
            vars(book)["note"] = "altered" if book.pk == LATE else value

    monkeypatch.setattr(Book, "note", Altering(Book._meta.get_field("note")))
    assert_as_django(lambda book: book.note)


@pytest.mark.parametrize("model", [Book, Shelf])
def test_a_post_init_receiver(model):
    def receiver(instance, **_):
        instance.seen = []

    def method(book):
        getattr(book.shelf, "seen", []).append(book.pk)
        return getattr(book, "seen", None), getattr(book.shelf, "seen", None)

    post_init.connect(receiver, sender=model)
    try:
        assert_as_django(method)
    finally:
        post_init.disconnect(receiver, sender=model)


def test_whole_related_rows_do_not_share_a_list(monkeypatch):
    def from_db(cls, *args, **kwargs):
        shelf = real(*args, **kwargs)
        shelf.slug = [shelf.slug]  # As a JSON column would give.
        return shelf

    real = Shelf.from_db
    monkeypatch.setattr(Shelf, "from_db", classmethod(from_db))
    assert_as_django(lambda book: book.shelf.slug.append(book.pk) or book.shelf.slug)


def test_rows_that_follow_more_foreign_keys_than_one_query_can_join():
    def method(book):
        shelf = book.shelf
        for bit in reversed(f"{book.pk:07b}"):
            shelf = shelf.parent if bit == "1" else shelf.twin
        return shelf.slug

    Shelf.objects.update(parent=3 - F("pk"), twin=F("pk"))
    assert_as_django(method)


def test_a_patched_django_is_caught_on_real_rows(monkeypatch):
    fetch_all = QuerySet._fetch_all

    def patched(self):
        fetch_all(self)
        for row in self._result_cache:
            if isinstance(row, Book):
                row.extra = dict.get(vars(row), "slug")  # As C code reads it.

    monkeypatch.setattr(QuerySet, "_fetch_all", patched)
    assert_as_django(lambda book: book.extra)


def recorded(sql):
    """Leave out the check on real rows."""
    return [each for each in sql if not each.endswith("LIMIT 3")]


def test_only_what_is_read_is_fetched_and_in_few_queries():
    sql = assert_as_django(lambda book: (book.slug, book.shelf.slug, book.spare and book.spare.pk))
    assert not any(name in each for each in recorded(sql) for name in ("note", "data", "visits"))
    assert len(sql) < 35  # For the index and the section.


def test_two_methods_get_the_same_instance():
    def location(book):
        book.rank = book.pk / 100
        return f"/{book.pk}/"

    register(Book, location=location, priority=lambda book: book.rank)
    assert get("/sitemap-book-1.xml").text.count("<priority>") == ROWS


def test_a_foreign_key_that_cannot_be_joined_is_fetched_for_a_batch():
    assert len(assert_as_django(lambda book: book.loose.slug)) < 20


def test_entries_may_delete_a_column():
    def entries(book):
        del book.slug
        yield Entry(f"/{book.slug}/")

    register(Book, entries=entries)
    assert listed() == [f"{ORIGIN}/b{key}/" for key in upto(ROWS)]


def test_a_row_that_changes_between_two_queries(log):
    def location(book):
        if book.pk == 1:
            assert book.shelf.pk == 1
            Book.objects.filter(pk=2).delete()
            Book.objects.filter(pk=1).update(shelf=2)
        return f"/{book.shelf.slug}/{vars(book).get('slug')}/"

    register(Book, items=Book.objects.filter(pk__lte=3).all, location=location, watch=False)
    xml = get("/sitemap-book-1.xml").text
    assert ("/top/b1/" in xml, "None" in xml, "/top/b3/" in xml) == (True, False, True)


@pytest.mark.django_db(transaction=True, available_apps=["sitemaps_app", "tests.testapp"])
@pytest.mark.parametrize("queryset", [BOOKS, BOOKS.select_related("shelf")])
def test_a_write_refreshes_the_file_only_if_a_method_read_its_column(queryset):
    def note(name, **_):
        stale.append(name)

    def location(book):
        return f"/{book.shelf.slug}/{book.note if book.pk == LATE else book.pk}/".lower()

    register(Book, items=queryset.all, location=location)
    listed()
    stale = []
    sitemap_changed.connect(note)
    try:
        Book.objects.filter(pk=1).update(number=5)
        Shelf.objects.update(visits=5)
        Shelf.objects.create(pk=3)
    finally:
        sitemap_changed.disconnect(note)
    assert stale == []
    Book.objects.filter(pk=LATE).update(note="new")
    assert f"{ORIGIN}/low/new/" in listed()
    Shelf.objects.filter(pk=1).update(slug="renamed")
    assert listed()[0] == f"{ORIGIN}/renamed/1/"


def test_a_url_from_the_sites_own_cache_follows_a_save():
    def location(book):
        return cache.get_or_set(f"url-{book.pk}", lambda: f"/{book.slug}/")

    for book in BOOKS.all():
        location(book)
    register(Book, location=location)
    listed()
    cache.delete("url-1")
    Book.objects.filter(pk=1).update(slug="new")
    assert listed()[0] == f"{ORIGIN}/new/"


@pytest.mark.parametrize("images", ["image", partial(lambda page: [page.image])])
def test_a_storage_is_asked_once_for_an_image_in_any_number_of_languages(images, monkeypatch):
    class Remote(InMemoryStorage):
        def url(self, name):
            asked.append(name)
            return f"https://cdn.example.org/{name}"

    asked = []
    monkeypatch.setattr(Page.image.field, "storage", Remote())
    add(upto(3), image=lambda key: f"{key}.jpg")
    register(Page, images=images, i18n=True, location=lambda p: f"/{get_language()}/{p.pk}/")
    assert get("/sitemap-page-1.xml").text.count("/3.jpg") > 1
    assert asked == ["1.jpg", "2.jpg", "3.jpg"]
