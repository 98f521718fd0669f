"""A related model that an attribute reads is watched, with no `depends_on`."""

import pytest
from django.contrib.sitemaps import GenericSitemap
from django.db import transaction
from django.db.models import Case, F, Max, OuterRef, Subquery, When
from django.db.models.signals import post_delete
from django.dispatch import Signal

from sitemaps_app import Route, invalidate, register
from sitemaps_app.signals import sitemap_changed
from tests.crawler import crawl, get, listed
from tests.spies import queries
from tests.testapp.models import Book, Comment, Page, Photo, Shelf, Tag
from tests.testapp.rows import NOON, add, unseen

pytestmark = [
    pytest.mark.django_db(transaction=True, available_apps=["sitemaps_app", "tests.testapp"]),
    pytest.mark.usefixtures("books"),
]
WAYS = {
    "method": lambda **options: register(Book, **options),
    "route": lambda **options: register(
        Book, location=Route("slug", args=[F("shelf__slug")]), **options
    ),
    "sitemap": lambda **options: register(
        GenericSitemap({"queryset": Book.objects.all()}), **options
    ),
}
EACH_WAY = pytest.mark.parametrize("declare", WAYS.values(), ids=WAYS)


@pytest.fixture
def stale():
    def note(name, **_):
        names.append(name)

    names = []
    sitemap_changed.connect(note)
    yield names
    sitemap_changed.disconnect(note)


@EACH_WAY
@pytest.mark.parametrize("update_fields", [None, ["slug"], ["visits", "slug"]])
def test_a_save_of_a_column_that_is_read(declare, update_fields):
    declare()
    listed()
    shelf = Shelf.objects.get(pk=1)
    shelf.slug = "renamed"
    with queries() as sql:
        shelf.save(update_fields=update_fields)
    assert len(sql) == 1
    assert "/renamed/" in listed()[0]


@EACH_WAY
def test_a_new_row_or_another_column_refreshes_nothing(declare, stale):
    declare()
    listed()
    shelf = Shelf.objects.create(pk=3)
    shelf.save(update_fields=["visits"])
    assert stale == []


@EACH_WAY
def test_watch_false_turns_it_off(declare, stale):
    declare(watch=False)
    listed()
    Shelf.objects.get(pk=1).save()
    assert stale == []


def test_bulk_deletes_of_such_a_model_stay_fast():
    before = post_delete.has_listeners(Shelf)
    register(Book)
    assert post_delete.has_listeners(Shelf) == before


@pytest.mark.parametrize("name", ["parent", "parent_id"])
def test_each_step_of_a_longer_path(name, stale, log):
    register(Book, location=lambda book: f"/{book.shelf.parent.slug}/")
    listed()
    Shelf.objects.get(pk=2).save(update_fields=[name])
    assert stale == ["book"]


def test_a_parent_of_the_same_model(log):
    register(Shelf, limit=1, location=lambda shelf: f"/{shelf.parent.slug}/{shelf.slug}/")
    Shelf.objects.filter(pk=1).update(parent=1)
    listed()
    Shelf(pk=1, slug="new", parent_id=1).save()
    assert listed()[1].endswith("/new/low/")


def test_invalidate_takes_the_related_model():
    register(Book)
    listed()
    with unseen():
        Shelf.objects.update(slug="all")
    assert "/all/" not in listed()[0]
    invalidate(Shelf, [1])
    assert all("/all/" in url for url in listed())


def test_rows_that_lead_to_the_source_count_when_added_and_deleted():
    add([1])
    register(Page, images="photos__file", lastmod=Max("comments__created"))
    assert crawl()[0].images == []
    photo = Photo.objects.create(page_id=1, file="a.jpg")
    assert len(crawl()[0].images) == 1
    photo.delete()
    assert crawl()[0].images == []
    Comment.objects.create(page_id=1, created=NOON)
    assert crawl()[0].instant == NOON


def test_links_count(stale):
    [page], [tag] = add([1]), add([1], Tag)
    register(Page, priority=Max("tags__id"))
    listed()
    page.tags.add(tag)
    assert stale == ["page"]


@pytest.mark.parametrize(
    "options",
    [
        {
            "items": lambda: Book.objects.annotate(place=F("shelf__slug")),
            "location": lambda book: f"/{book.place}/{book.pk}/",
        },
        {"priority": Case(When(shelf__slug="top", then=1.0), default=0.5)},
        {"title": Subquery(Shelf.objects.filter(pk=OuterRef("shelf")).values("slug"))},
    ],
    ids=["annotation", "condition", "subquery"],
)
def test_a_relation_that_is_read_from_within_an_expression(options, stale):
    register(Book, lastmod="changed", **options)
    get("/sitemap-book.atom")
    Shelf(pk=1, slug="new").save()
    assert stale == ["book"]


def test_a_child_that_is_added_moved_or_deleted():
    add([1, 3])
    register(Page, limit=2, lastmod=Max("comments__created"))
    crawl()
    comment = Comment.objects.create(page_id=3, created=NOON)
    assert [item.instant for item in crawl()] == [None, NOON]
    comment.page_id = 1
    comment.save()
    assert [item.instant for item in crawl()] == [NOON, None]
    comment.delete()
    assert [item.instant for item in crawl()] == [None, None]


def test_a_signal_in_depends_on_counts_at_the_commit(stale):
    register(Book, depends_on=[moved := Signal()])
    with transaction.atomic():
        moved.send(None)
        assert stale == []
    assert stale == ["book"]
