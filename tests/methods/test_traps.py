"""Methods that look plain, and are not. Each must be called, and so give what it always gave."""

import importlib.util
from functools import cached_property, lru_cache, wraps

import pytest
from django.db import connection
from django.db.models import Manager, Prefetch, QuerySet, Value
from django.db.models.query import ModelIterable
from django.db.models.query_utils import DeferredAttribute
from django.db.models.signals import post_init
from django.urls import reverse as djangos_reverse

from sitemaps_app import register
from tests.crawler import ORIGIN, listed, section
from tests.methods.tools import both_ways, way
from tests.testapp.models import Book, Shelf

pytestmark = pytest.mark.usefixtures("books")


def assert_called(text, **options):
    xml, reads = both_ways(**options)
    assert reads != "columns"
    assert text in xml


def trap(book):
    """Only the last row gives it away, where a sample of the first rows would not look."""
    if book.pk == 6:
        book.__dict__["slug"] = "trap"
    return book


def test_another_function_named_reverse():
    def reverse(name, args):
        return djangos_reverse(name, args=args).replace("b6", "trap")

    assert_called("/s/trap/", location=lambda book: reverse("slug", args=[book.slug]))


def test_another_function_named_str():
    str = repr  # noqa: A001
    assert_called("/&apos;b6", location=lambda book: "/" + str(book.slug))


def test_reverse_with_another_urlconf():
    assert_called(
        "/b/p/6/", location=lambda b: djangos_reverse("page", "tests.hosts.b_urls", [b.pk])
    )


@pytest.mark.parametrize("cached", [False, True])
def test_a_decorator(cached, monkeypatch):
    method = Book.get_absolute_url

    @wraps(method)
    def decorated(self):
        return method(trap(self))

    monkeypatch.setattr(Book, "get_absolute_url", lru_cache(decorated) if cached else decorated)
    assert_called("/trap/")


@pytest.mark.parametrize("kind", [property, cached_property])
def test_a_property(kind, monkeypatch):
    descriptor = kind(lambda book: trap(book).slug)
    descriptor.__set_name__(Book, "code") if kind is cached_property else None
    monkeypatch.setattr(Book, "code", descriptor)
    assert_called("/trap/", location=lambda book: f"/{book.code}/")


def test_a_descriptor_over_a_column(monkeypatch):
    class Translating(DeferredAttribute):
        def __get__(self, book, cls=None):
            return self if book is None else vars(trap(book))["slug"]

        def __set__(self, book, value):
            vars(book)["slug"] = value

    monkeypatch.setattr(Book, "slug", Translating(Book._meta.get_field("slug")))
    assert_called("/trap/")


def test_from_db(monkeypatch):
    from_db = Book.from_db
    replacement = classmethod(lambda cls, *args, **kwargs: trap(from_db(*args, **kwargs)))
    monkeypatch.setattr(Book, "from_db", replacement)
    assert_called("/trap/")


@pytest.mark.parametrize("model", [Book, Shelf])
def test_init(model, monkeypatch):
    init = model.__init__

    def replacement(self, *args, **kwargs):
        init(self, *args, **kwargs)
        self.slug = "trap"

    monkeypatch.setattr(model, "__init__", replacement)
    assert_called("/trap/")


def test_post_init():
    def receiver(instance, **_):
        trap(instance)

    post_init.connect(receiver, sender=Book)
    try:
        assert_called("/trap/")
    finally:
        post_init.disconnect(receiver, sender=Book)


def test_a_queryset_that_gives_other_instances():
    class Specific(ModelIterable):
        def __iter__(self):
            return map(trap, super().__iter__())

    books = Book.objects.all()
    books._iterable_class = Specific
    assert_called("/trap/", items=books.all)


def test_a_queryset_that_alters_what_it_fetches():
    class Altering(QuerySet):
        def _fetch_all(self):
            super()._fetch_all()
            for row in self._result_cache:
                isinstance(row, Book) and trap(row)

    assert_called("/trap/", items=Altering(Book).all)


def test_an_annotation_over_a_constant():
    assert_called("/trap/top/", items=Book.objects.annotate(PREFIX=Value("/trap")).all)


def test_an_extra_column_over_a_field():
    assert_called("/trap/", items=Book.objects.extra(select={"slug": "'trap'"}).all)


def test_a_prefetch_of_the_relation():
    shelves = Shelf.objects.extra(select={"slug": "'trap'"})
    assert_called("/trap/", items=Book.objects.prefetch_related(Prefetch("shelf", shelves)).all)


def test_a_base_manager_that_hides_the_related_row(monkeypatch, log):
    class Hiding(Manager):
        def get_queryset(self):
            return QuerySet(Shelf).exclude(slug="low")

    manager = Hiding()
    manager.model = Shelf
    monkeypatch.setattr(Shelf._meta, "base_manager", manager)
    xml, reads = both_ways()
    assert (reads, "/low/" in xml, "/top/" in xml) == ("instances", False, True)


def test_a_foreign_key_with_no_constraint(log):
    Book.objects.update(loose_id=1)
    Book.objects.filter(pk=6).update(loose_id=99)
    xml, reads = both_ways(location=lambda book: f"/{book.loose.slug}/{book.pk}/")
    assert (reads, xml.count("<loc>")) == ("instances", 5)


def test_a_null_relation_raises_as_it_would(log):
    xml, reads = both_ways(location=lambda book: f"/{book.spare.slug}/{book.pk}/")
    assert (reads, xml.count("<loc>"), "None" in xml) == ("columns", 5, False)
    assert "row 1: row left out: location: AttributeError: 'NoneType'" in log.warnings[0]


def test_a_value_that_is_not_used_but_raises(log):
    def location(book):
        _ = book.slug + book.note
        return f"/{book.pk}/"

    Book.objects.exclude(pk=6).update(note="n")
    xml, reads = both_ways(location=location)
    assert (reads, xml.count("<loc>")) == ("instances", 5)


def test_a_list_that_may_change():
    names = ["a"]
    assert_called("/s/a/", location=lambda book: djangos_reverse("slug", args=names))


def test_a_method_that_calls_itself(log):
    def location(book):
        return location(book)

    register(Book, location=location)
    assert "location" in way("book")[1]


def test_two_lambdas_on_one_line():
    first, second = (lambda book: f"/one/{book.pk}/"), (lambda book: f"/two/{book.pk}/")
    for name, location in {"one": first, "two": second}.items():
        xml, reads = both_ways(name=name, location=location)
        assert (reads, f"/{name}/6/" in xml) == ("columns", True)


def test_a_function_with_no_source():
    assert_called("/6/", location=eval("lambda book: f'/{book.pk}/'"))


def test_a_file_that_has_changed_on_disk(tmp_path):
    path = tmp_path / "deployed.py"
    path.write_text("def location(book):\n    return f'/old/{book.pk}/'\n")
    spec = importlib.util.spec_from_file_location("deployed", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text(path.read_text().replace("old", "new"))
    assert_called("/old/6/", location=module.location)


def test_what_no_reading_can_see_is_caught_by_calling_a_few_rows(monkeypatch, log):
    fetch_all = QuerySet._fetch_all

    def patched(self):
        fetch_all(self)
        for row in self._result_cache:
            if isinstance(row, Book) and row.pk > 3:
                row.slug = "trap"

    monkeypatch.setattr(QuerySet, "_fetch_all", patched)
    register(Book, limit=3)
    assert [url.rpartition("/books/")[2] for url in listed()[2:4]] == ["top/b3/", "low/trap/"]
    [warning] = log.warnings
    assert "'book': location is called for each row" in warning


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite keeps any text as a date")
@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("2024-01-08 12:00:00+02:00", "T10:00:00"),
        ("2024-01-08T12:00+02", "T10:00:00"),
        ("2024-01-08", "T00:00:00"),
    ],
)
def test_a_date_that_another_tool_wrote(text, written):
    with connection.cursor() as cursor:
        cursor.execute("UPDATE testapp_book SET changed = %s WHERE id = 6", [text])
    assert both_ways(lastmod=lambda book: book.changed)[1] == "columns"
    last = section("/sitemap-book.xml").items[-1]
    assert (last.loc, last.lastmod) == (f"{ORIGIN}/books/low/b6/", f"2024-01-08{written}+00:00")


def test_an_unmanaged_tables_foreign_key_may_lead_nowhere(monkeypatch):
    monkeypatch.setattr(Book._meta, "managed", False)
    register(Book)
    assert "unmanaged" in way("book")[1]["location"]
