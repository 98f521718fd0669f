"""A model with a composite primary key is listed like any other."""

from functools import partial

import pytest
from django.db.models import F, Max

from sitemaps_app import register
from tests.crawler import ORIGIN, crawl, get
from tests.testapp.models import Slot, SlotNote, Tag
from tests.testapp.rows import NOON, add

KEYS = [(row, place) for row in range(1, 7) for place in range(1, 10)]
SHAPES = {
    "all": lambda rows: rows,
    "join": lambda rows: rows.filter(tag__live=True),
    "join that repeats rows": lambda rows: rows.filter(notes__image__gt=""),
    "distinct": lambda rows: rows.filter(tag__live=True).distinct(),
    "union": lambda rows: rows.filter(place__gt=4).union(rows.filter(place__lt=7)),
    "slice": lambda rows: rows.order_by("-row")[:60],
    "aggregate": lambda rows: rows.annotate(last=Max("notes__id")),
    "list": list,
}
LOCATIONS = {"plain": Slot.get_absolute_url, "called": partial(Slot.get_absolute_url)}


@pytest.fixture(autouse=True)
def _slots(site):
    add([1], Tag)
    add(KEYS, Slot, tag_id=1, changed=NOON)
    SlotNote.objects.bulk_create(
        SlotNote(row=row, place=place, image=f"{row}-{place}{side}.jpg")
        for row, place in KEYS
        for side in "ab"
    )


@pytest.mark.parametrize("location", LOCATIONS.values(), ids=LOCATIONS)
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_every_row_is_listed_once_with_its_images(shape, location):
    register(
        Slot,
        items=lambda: shape(Slot.objects.all()),
        location=location,
        lastmod="changed",
        images="notes__image",
        limit=20,
    )
    assert sorted((item.loc, item.instant, item.images) for item in crawl()) == [
        (
            f"{ORIGIN}/p/{row}-{place}/",
            NOON,
            [f"{ORIGIN}/media/{row}-{place}{side}.jpg" for side in "ab"],
        )
        for row, place in KEYS
    ]
    assert get("/sitemap-slot.atom").text.count("<entry>") == len(KEYS)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_column_of_a_related_row(shape):
    register(Slot, items=lambda: shape(Slot.objects.all()), priority=F("tag__id"), limit=20)
    assert [item.priority for item in crawl()] == ["1.0"] * len(KEYS)


def test_a_schedule():
    Slot.objects.filter(row=1).update(changed=NOON.replace(year=3000))
    register(Slot, items=lambda: Slot.objects.filter(tag__live=True), listed_from="changed")
    assert len(crawl()) == len(KEYS) - 9


@pytest.mark.parametrize("shape", ["all", "union", "list"])
def test_a_batch_of_over_a_thousand_keys(shape):
    add([(9, place) for place in range(1100)], Slot, tag_id=1)
    options = {"images": "notes__image", "priority": F("tag__id")}
    register(Slot, items=lambda: SHAPES[shape](Slot.objects.all()), **options)
    items = crawl()
    assert len({item.loc for item in items}) == len(KEYS) + 1100
    assert sum(len(item.images) for item in items) == 2 * len(KEYS)
