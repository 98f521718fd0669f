"""Whatever shape items() has, each of its rows is listed once."""

from operator import attrgetter, itemgetter

import pytest
from django.db.models import Count, F

from sitemaps_app import ModelSource, Route, register
from tests.crawler import ORIGIN, listed, sections
from tests.testapp.models import Page, Tag
from tests.testapp.rows import NOON, add, upto

ALL = list(upto(25))


def from_a_cte(rows):
    django_cte = pytest.importorskip("django_cte")
    cte = django_cte.CTE(rows.filter(pk__gt=7))
    return django_cte.with_cte(cte, select=cte.queryset())


SHAPES = {
    "filtered": (lambda rows: rows.filter(pk__gt=7), ALL[7:]),
    "none": (lambda rows: rows.none(), []),
    "ordered": (lambda rows: rows.order_by("-slug"), ALL),
    "random order": (lambda rows: rows.order_by("?"), ALL),
    "reversed": (lambda rows: rows.order_by("pk").reverse(), ALL),
    "ordered by a join": (lambda rows: rows.order_by("tags__id"), ALL),
    "join": (lambda rows: rows.filter(tags__live=True), ALL),
    "distinct": (lambda rows: rows.filter(tags__live=True).distinct(), ALL),
    "aggregate": (lambda rows: rows.annotate(n=Count("tags")).filter(n=3), ALL),
    "only": (lambda rows: rows.only("slug", "updated_at"), ALL),
    "prefetch": (lambda rows: rows.prefetch_related("tags"), ALL),
    "values": (lambda rows: rows.values(), ALL),
    "values without the key": (lambda rows: rows.values("slug", "updated_at"), ALL),
    "joined values": (lambda rows: rows.filter(tags__live=True).values("slug", "updated_at"), ALL),
    "slice": (lambda rows: rows.order_by("-pk")[3:20], ALL[5:22]),
    "slice in a tied order": (lambda rows: rows.order_by("live")[:25], ALL),
    "unordered slice": (lambda rows: rows[:30], ALL),
    "django-cte": (from_a_cte, ALL[7:]),
    "django-cte with values": (
        lambda rows: from_a_cte(rows.values("id", "slug", "updated_at")),
        ALL[7:],
    ),
    "union": (lambda rows: rows.filter(pk__lt=9).union(rows.filter(pk__gt=4)), ALL),
    "or": (lambda rows: rows.filter(pk__lt=9) | rows.filter(pk__gt=20), ALL[:8] + ALL[20:]),
}


def by_method(row):
    return f"/s/{row['slug'] if isinstance(row, dict) else row.slug}/"


@pytest.mark.parametrize(
    "location", [by_method, Route("slug", kwargs={"slug": F("slug")})], ids=["method", "route"]
)
@pytest.mark.parametrize(("shape", "keys"), SHAPES.values(), ids=SHAPES)
def test_every_row_is_listed_once(shape, keys, location):
    add(ALL, slug=str, updated_at=NOON)
    add(upto(3), Tag)
    link = Page.tags.through
    link.objects.bulk_create(link(page_id=page, tag_id=tag) for page in ALL for tag in upto(3))

    @register(Page, location=location, lastmod="updated_at", limit=4)
    class Pages(ModelSource):
        def items(self):
            return shape(Page.objects.all())

    assert sorted(listed()) == sorted(f"{ORIGIN}/s/{key}/" for key in keys)
    assert all(len(file.locs) <= 4 for file in sections())
    assert all(item.instant == NOON for file in sections() for item in file.items)


@pytest.mark.parametrize(
    ("options", "slug"),
    [({}, itemgetter(0)), ({"flat": True}, str), ({"named": True}, attrgetter("slug"))],
    ids=["tuples", "flat", "named"],
)
def test_values_list_rows_reach_a_method_as_declared(options, slug):
    add(ALL, slug=str, updated_at=NOON)

    @register(Page, location=lambda row: f"/s/{slug(row)}/", lastmod="updated_at", limit=4)
    class Slugs(ModelSource):
        def items(self):
            return Page.objects.values_list("slug", **options)

    assert listed() == [f"{ORIGIN}/s/{key}/" for key in ALL]


def test_distinct_values_stay_distinct():
    add(ALL, slug=lambda key: str(key % 6))

    @register(Page, location=by_method, limit=4)
    class Slugs(ModelSource):
        def items(self):
            return Page.objects.values("slug").distinct()

    assert sorted(listed()) == [f"{ORIGIN}/s/{n}/" for n in range(6)]
