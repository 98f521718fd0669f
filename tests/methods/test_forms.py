"""Which methods are read as columns, and what follows from it."""

from functools import partial
from operator import methodcaller

import pytest
from django.conf import settings as django_settings
from django.contrib.sitemaps import GenericSitemap, Sitemap
from django.db.models import Value
from django.db.models.functions import Upper
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import get_language

from sitemaps_app import ModelSource, register
from tests import examples
from tests.ahead.commands import run
from tests.crawler import ORIGIN, crawl, index, listed, section
from tests.methods.tools import both_ways, way
from tests.spies import queries
from tests.testapp.models import Book, ChildPage, Link, Page, ProxyBook, Shelf
from tests.testapp.rows import add, upto

pytestmark = pytest.mark.usefixtures("books")


def with_locals(book):
    """A docstring."""
    import django.urls
    from django.urls import reverse as url_for

    shelf = book.shelf
    arguments: dict = {"slug": shelf.slug}
    return url_for("slug", kwargs=arguments) + django.urls.reverse("page", args=[book.pk])


@pytest.mark.parametrize(
    ("location", "path"),
    [
        (with_locals, "/s/low//p/2/"),
        (lambda b: f"/{b.changed.year}/{b.changed.month:02}/{b.changed.day}/", "/2024/01/2/"),
        (lambda b: "/%s/%d/" % (b.shelf.parent.slug, b.pk), "/top/2/"),  # noqa: UP031
        (lambda b: "/{}/{n}/".format(b.code, n=b.shelf_id), "/b2-2/2/"),  # noqa: UP032
        (lambda b: b.shelf.get_absolute_url() + str(b.id), "/s/low/2"),
        (lambda b: f"{django_settings.MEDIA_URL}{b._meta.model_name}/{b.pk}", "/media/book/2"),
    ],
)
def test_plain_forms(location, path, log):
    xml, reads = both_ways(location=location)
    assert reads == "columns"
    assert f"<loc>{ORIGIN}{path}</loc>" in xml


def test_a_model_with_no_more_than_its_method():
    xml, reads = both_ways(ProxyBook)
    assert reads == "columns"
    assert f"<loc>{ORIGIN}/old/books/low/b2/</loc>" in xml


def test_a_sources_own_methods_and_constants():
    @register(Book)
    class Books(ModelSource):
        _folder = "library"

        def location(self, book):
            return self._path(book.slug)

        def _path(self, slug):
            return f"/{self._folder}/{slug}/"

    assert listed()[0] == f"{ORIGIN}/library/b1/"
    assert way("book") == ("columns", {})


def test_an_annotation_is_a_column():
    books = Book.objects.annotate(loud=Upper("slug"), word=Value("x"))
    xml, reads = both_ways(items=books.all, location=lambda book: f"/{book.word}/{book.loud}/")
    assert (reads, f"{ORIGIN}/x/B1/" in xml) == ("columns", True)


def test_only_the_columns_that_it_reads_are_fetched_for_all_rows():
    add(range(7, 300), Book, slug=str, shelf_id=1)
    register(Book)
    with queries() as sql:
        assert len(section("/sitemap-book-1.xml").locs) == 299
    assert len(sql) < 8
    [whole_rows] = [statement for statement in sql if "price" in statement]
    assert "LIMIT 3" in whole_rows


class Books(Sitemap):
    def items(self):
        return Book.objects.order_by("pk")

    def lastmod(self, book):
        return book.changed


class Translated(Books):
    i18n = alternates = x_default = True

    def location(self, book):
        return reverse("article", args=[book.shelf.slug + "-" + book.slug])


@pytest.mark.parametrize("kind", [Books, Translated])
def test_a_sitemap_class(kind):
    forced = {name: partial(getattr(kind(), name)) for name in ("location", "lastmod")}
    register(kind, name="plain")
    register(type("Called", (kind,), {k: staticmethod(v) for k, v in forced.items()}))
    assert (way("plain")[0], way("called")[0]) == ("columns", "instances")
    assert section("/sitemap-plain.xml").body == section("/sitemap-called.xml").body
    assert len({item.lastmod for item in index().items}) == 1


def test_a_generic_sitemap():
    register(GenericSitemap({"queryset": Book.objects.all(), "date_field": "changed"}))
    assert way("book") == ("columns", {})


def test_a_sitemap_class_reads_only_its_location_in_each_language():
    def priority(self, book):
        return 0.5 if get_language() == "en" else 0.1

    register(type("Ranked", (Translated,), {"priority": priority}))
    assert {item.priority for item in crawl()} == {"0.5"}


@pytest.mark.parametrize("kind", ["source", "sitemap"])
def test_a_plain_lastmod_dates_the_index_at_any_size(kind, large, monkeypatch):
    monkeypatch.setattr("sitemaps_app.contrib.adapt.ItemKind.max_lastmod_calls", 2)
    if kind == "source":
        register(Book, limit=3, lastmod=lambda book: book.changed)
    else:
        register(Books, limit=3)
    assert [item.instant.day for item in index().items] == [3, 6]


def test_a_plain_translation_key_is_looked_up_by_its_column():
    add(upto(40), language=lambda key: ["en", "de"][key % 2], number=lambda key: key % 20 // 2)
    Page.objects.filter(pk__gt=20).update(number=None)
    register(Page, limit=2, language=lambda p: p.language, translation_key=lambda p: p.number)
    with queries() as sql:
        links = section("/sitemap-page-1.xml").items[1].alternates
    assert links == {"de": f"{ORIGIN}/p/3/", "en": f"{ORIGIN}/p/2/"}
    assert " IN (" in sql[-1]


def test_the_check_names_the_line_that_stands_in_the_way():
    def location(book):
        path = f"/{book.slug}/"
        return path.upper()

    register(Book, location=location, lastmod=lambda book: book.changed)
    register(Shelf)
    line = location.__code__.co_firstlineno + 2
    assert way("book") == (
        "instances",
        {"location": f"{__file__}:{line}: `.upper` of a value is not one of the plain forms"},
    )
    printed = run("sitemap_check", "--pages", "0", "-v", "2").out.splitlines()
    assert printed[4] == "  book is built from instances."
    assert printed[5].startswith(f"    location is called for each row: {__file__}:{line}")
    assert printed[6] == "  shelf is built from columns."


def test_the_manuals_way_to_force_the_call():
    examples.run("docs/performance.md", "Forcing the call", Product=Book)
    assert way("book")[0] == "instances"
    assert listed()[0] == f"{ORIGIN}/books/top/b1/"


@pytest.mark.parametrize("depth", [1, 2])
def test_a_called_method_follows_its_foreign_keys_a_batch_at_a_time(depth, log):
    def location(book):
        shelf = book.spare if depth == 1 else book.spare.parent
        return f"/{shelf.slug}/{book.pk}/".upper()

    Book.objects.all().delete()
    add(upto(200), Book, shelf_id=1, spare_id=lambda key: 2 if key > 2 else None)
    register(Book, location=location)
    with queries() as sql:
        found = section("/sitemap-book-1.xml").locs
    assert found == [f"{ORIGIN}/{'LOW' if depth == 1 else 'TOP'}/{n}/" for n in range(3, 201)]
    assert len(sql) < 16


def test_rows_do_not_share_what_a_called_method_alters():
    def location(book):
        book.shelf.slug += "x"
        return book.get_absolute_url()

    register(Book, location=location)
    assert listed()[-2:] == [f"{ORIGIN}/books/topx/b5/", f"{ORIGIN}/books/lowx/b6/"]


def test_a_missing_related_row_still_raises(log):
    Book.objects.update(loose_id=1)
    Book.objects.filter(pk=5).update(loose_id=99)
    register(Book, location=lambda book: f"/{book.loose and book.pk}/")
    assert listed() == [f"{ORIGIN}/{key}/" for key in (1, 2, 3, 4, 6)]
    assert "DoesNotExist" in log.warnings[0]


def test_news_keeps_the_order_that_calling_gives(later):
    now = timezone.now()
    add([1, 2], title="T", published_at=lambda key: now.replace(microsecond=9 - key))
    later(seconds=5)
    register(
        Page, publication_name="Daily", title="title", publication_date=lambda p: p.published_at
    )
    register(
        Page,
        name="called",
        publication_name="Daily",
        title="title",
        location=methodcaller("get_absolute_url"),
        publication_date=partial(lambda p: p.published_at),
    )
    assert section("/sitemap-page.xml").body == section("/sitemap-called.xml").body


def test_so_is_a_foreign_key_to_a_table_that_inherits_its_key():
    add(upto(60), ChildPage)
    add(upto(60), Link, target_id=lambda key: key)
    register(Link, location=lambda link: f"/{link.target.pk}/{link.target.slug}".upper())
    with queries() as sql:
        assert len(section("/sitemap-link-1.xml").locs) == 60
    assert len(sql) < 12
