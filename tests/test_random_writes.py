"""After any write, a cached crawl lists what one with no cache does, and its dates are true."""

import os
from contextlib import suppress
from random import Random

import pytest
from django.contrib.sitemaps import Sitemap
from django.db import IntegrityError, connection, transaction
from django.db.models import Case, Count, Exists, F, Max, OuterRef, Subquery, Value, When
from django.db.models.functions import Coalesce, Concat

from sitemaps_app import Route, Source, register
from sitemaps_app.cache import budget
from sitemaps_app.testing import listed_urls
from tests.crawler import index, listed, section
from tests.testapp.models import Book, ChildPage, Comment, Page, Shelf, Tag
from tests.testapp.rows import NOON, add, upto

pytestmark = pytest.mark.django_db(
    transaction=True, available_apps=["sitemaps_app", "tests.testapp"]
)

SEEDS = range(int(os.environ.get("SITEMAPS_TEST_SEEDS", "6")))
KEYS = upto(8)
Links = Page.tags.through


def next_slug(page):
    following = Page.objects.filter(pk__gte=page.pk + 1, pk__lte=page.pk + 3).order_by("pk")
    return f"/next/{page.pk}/{following.values_list('slug', flat=True).first()}/"


def raw_count(book):
    with connection.cursor() as cursor:
        cursor.execute("select * from testapp_shelf where visits > %s", [book.pk % 3])
        return f"/raw/{book.pk}/{len(cursor.fetchall())}/"


def rare_branch(book):
    """Which columns it reads depends on the row."""
    if book.shelf.visits > 2 and book.spare:
        return f"/rare/{book.pk}/{book.spare.slug}/{book.slug}/"
    return f"/rare/{book.pk}/"


def at(prefix, *parts):
    """A location made in SQL."""
    pieces = [piece for part in ("pk", *parts) for piece in (part, Value("/"))]
    return Concat(Value(f"/{prefix}/"), *pieces, output_field=Page.slug.field)


class Shelves(Source):
    def items(self):
        return [f"/list/{shelf.pk}/{shelf.slug}/" for shelf in Shelf.objects.order_by("pk")]


class Popular(Sitemap):
    def items(self):
        return list(Shelf.objects.filter(visits__gt=1).order_by("pk"))

    def location(self, shelf):
        return f"/popular/{shelf.pk}/{shelf.book_set.count()}/"


SIBLINGS = Book.objects.filter(shelf=OuterRef("shelf")).order_by("-pk").values("slug")[:1]
SOURCES = [
    (Page, {"items": Page.objects.filter(live=True), "location": at("own", "slug")}),
    (Page, {"items": Page.objects.filter(tags__live=True), "location": at("tagged")}),
    (Page, {"items": Page.objects.exclude(childpage__number=1), "location": at("parent")}),
    (Page, {"location": at("talk", Count("comments"))}),
    (Page, {"location": next_slug}),
    (Page, {"items": Page.objects.order_by("-slug")[:4], "location": at("top")}),
    (ChildPage, {"location": lambda page: f"/child/{page.pk}/{page.slug}/"}),
    (Tag, {"items": Tag.objects.filter(page__live=True), "location": at("tag")}),
    (Book, {}),
    (Book, {"location": Route("text", args=[at("route", Coalesce("spare__slug", "slug"))])}),
    (Book, {"location": at("loose", "loose__slug")}),
    (Book, {"location": at("sibling", Subquery(SIBLINGS))}),
    (Book, {"location": lambda book: f"/called/{book.pk}/{book.shelf.slug}/".lower()}),
    (Book, {"location": raw_count}),
    (Book, {"location": rare_branch, "items": Book.objects.select_related("shelf")}),
    (Shelf, {"location": lambda s: f"/up/{s.pk}/{s.parent and vars(s.parent).get('slug')}/"}),
    (ChildPage, {"location": lambda page: f"/heir/{page.pk}/{page.live and page.number}/"}),
    (Shelf, {"location": at("self", "parent__slug")}),
    (Shelf, {"location": at("below", Max("shelf__slug"))}),
    (
        Shelf,
        {
            "items": Shelf.objects.filter(Exists(Book.objects.filter(shelf=OuterRef("pk")))),
            "location": at("used"),
        },
    ),
    (
        Shelf,
        {
            "items": Shelf.objects.prefetch_related("shelf_set"),
            "location": lambda shelf: f"/kids/{shelf.pk}/{len(shelf.shelf_set.all())}/",
        },
    ),
    (Shelves, {}),
    (Popular, {}),
]


class Writer:
    def __init__(self, rng):
        self.rng = rng

    def values(self, model):
        rng, shelves = self.rng, list(Shelf.objects.values_list("pk", flat=True))
        slug, live = f"s{rng.randrange(99)}", rng.random() < 0.6
        if model is Shelf:
            return {"slug": slug, "visits": rng.randrange(4), "parent_id": self.one(shelves)}
        if model is Book:
            links = {"spare_id": self.one(shelves), "loose_id": rng.choice(KEYS)}
            return {"slug": slug, "shelf_id": rng.choice(shelves), **links}
        return {"live": live} | ({} if model is Tag else {"slug": slug, "number": rng.randrange(3)})

    def one(self, keys):
        return self.rng.choice([*keys, None])

    def write(self):
        rng = self.rng
        model = rng.choice([Page, Page, ChildPage, Tag, Book, Shelf, Shelf])
        key, keys, values = rng.choice(KEYS), rng.sample(KEYS, 2), self.values(model)
        name = rng.choice(list(values))
        rows, one, row = model.objects, {name: values[name]}, model(pk=key, **values)
        existing = rows.filter(pk=key).first()
        actions = [
            row.save,
            lambda: existing and row.save(update_fields=[name]),
            lambda: rows.update_or_create(pk=key, defaults=values),
            lambda: rows.get_or_create(pk=key, defaults=values),
            lambda: rows.filter(pk=key).update(**one),
            lambda: rows.filter(pk__in=keys).update(**one),
            lambda: rows.filter(pk__gt=key).exclude(**one).update(**one),
            lambda: rows.bulk_update([model(pk=each, **values) for each in keys], [name]),
            lambda: existing and key > 1 and existing.delete(),
            lambda: rows.filter(pk__in=keys, pk__gt=1).delete(),
            self.link,
            self.in_a_transaction,
        ]
        if model is not ChildPage:
            table, quote = model._meta.db_table, connection.ops.quote_name
            target = ["id"] if connection.features.supports_update_conflicts_with_target else None
            upsert = {"update_conflicts": True, "update_fields": [name], "unique_fields": target}
            actions += [
                lambda: existing or rows.bulk_create([row]),
                lambda: rows.bulk_create([row], ignore_conflicts=True),
                lambda: rows.bulk_create([row], **upsert),
                lambda: self.raw(f"update {table} set {name} = %s where id = %s", one[name], key),
                lambda: self.raw(f"UPDATE {quote(table)} SET {name}=%s WHERE id>{key}", one[name]),
                lambda: self.raw(
                    f"-- note\nUPDATE {table} SET {name} = %s WHERE id = %s;", one[name], key
                ),
            ]
        rng.choice(actions)()

    def raw(self, statement, *params):
        with connection.cursor() as cursor:
            cursor.execute(statement, params)

    def link(self):
        page, tags = self.rng.choice(Page.objects.all()), list(Tag.objects.all())
        shuffle = Case(When(visits__gt=1, then=0), default=F("visits") + 1)
        self.rng.choice(
            [
                lambda: page.tags.add(self.rng.choice(tags)),
                lambda: page.tags.set(self.rng.sample(tags, 1)),
                page.tags.clear,
                page.comments.create,
                lambda: Comment.objects.filter(page=page).delete(),
                lambda: Comment.objects.update(page=page),
                lambda: Shelf.objects.update(visits=shuffle),
                lambda: self.raw(f"DELETE FROM {Links._meta.db_table} WHERE page_id = %s", page.pk),
            ]
        )()

    def in_a_transaction(self):
        with transaction.atomic():
            for _ in range(2):
                with transaction.atomic():
                    self.write()
                    transaction.set_rollback(self.rng.random() < 0.3)
            transaction.set_rollback(self.rng.random() < 0.2)


def fill():
    add(upto(4), Shelf, slug=str, visits=lambda key: key, parent_id=1)
    add(upto(5), Book, slug=str, shelf_id=lambda key: key % 4 + 1, loose_id=lambda key: key + 2)
    tags = add(upto(3), Tag)
    for page in add([1, 2, 5], slug=str) + add([3, 6], ChildPage, slug=str):
        page.tags.add(tags[page.pk % 3])


def register_some(seed, rng, request, **dates):
    """Every other run has the index plan its sources, as it does large ones."""
    if seed % 2:
        request.getfixturevalue("large")
    fill()
    chosen = SOURCES[seed % 4 :: 4] if seed < 4 else rng.sample(SOURCES, 7)
    for number, (target, options) in enumerate(chosen):
        is_sitemap = issubclass(target, Sitemap)
        declared = type(target.__name__, (target,), dates) if is_sitemap else target
        register(declared, name=f"s{number}", limit=3, **options, **({} if is_sitemap else dates))


def write(rng):
    with suppress(IntegrityError, IndexError):  # Say, all shelves have gone with the first.
        Writer(rng).write()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_cached_crawl_is_right_after_each_write(seed, request):
    rng, states = Random(seed), set()
    register_some(seed, rng, request)
    for step in range(30):
        write(rng)
        found = listed()
        assert found == listed_urls(), step
        states.add(tuple(found))
    assert len(states) > 3


@pytest.mark.parametrize("seed", SEEDS)
def test_a_date_moves_if_and_only_if_its_file_changes(seed, request, later, monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 600)  # However slow this machine is.

    def crawl():
        """Ask for the index before any file, so that it has to find each change itself."""
        dates = {item.loc: item.lastmod for item in index().items}
        assert all(dates.values())
        files = {url: section(url).body for url in dates}
        later(minutes=1)
        assert {item.loc: item.lastmod for item in index().items} == dates
        return dates, files

    rng, changes = Random(seed), 0
    register_some(seed, rng, request, lastmod=NOON)
    dates, files = crawl()
    for step in range(20):
        write(rng)
        new_dates, new_files = crawl()
        both = dates.keys() & new_dates.keys()
        changed = {url for url in both if new_files[url] != files[url]}
        assert {url for url in both if new_dates[url] != dates[url]} == changed, step
        dates, files, changes = new_dates, new_files, changes + len(changed)
    assert changes > 1
