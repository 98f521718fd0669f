"""Related rows are those that the model itself would show."""

import pytest
from django.db.models import F, Max, Prefetch

from sitemaps_app import Route, register
from tests.crawler import ORIGIN, crawl, index, section
from tests.spies import queries
from tests.testapp.models import Album, Attachment, Feature, Picture
from tests.testapp.rows import NOON, add

ROUTE = Route("page", args=[F("pk")])
SHAPES = pytest.mark.parametrize(
    ("shape", "location"),
    [(lambda albums: albums, ROUTE), (lambda albums: albums, None), (list, None)],
    ids=["columns", "instances", "list"],
)


@pytest.fixture(autouse=True)
def _albums(site):
    first, second = add([1, 2], Album)
    late, hidden, early = (
        Picture.objects.create(album=first, file=name, place=place, live=name != "hidden", taken=at)
        for name, place, at in [
            ("late", 2, NOON),
            ("hidden", 0, NOON.replace(year=2025)),
            ("early", 1, NOON.replace(year=2023)),
        ]
    )
    for album, picture, approved in [(1, late, True), (1, hidden, True), (2, late, False)]:
        Feature.objects.create(album_id=album, picture=picture, approved=approved)
    Feature.objects.create(album=second, picture=early)
    Album.objects.filter(pk=2).update(cover=hidden)
    for name in ("manual", "hidden"):
        Attachment.public.create(owner=second, file=name, live=name != "hidden")
    Attachment.public.create(owner=Picture(pk=1), file="of-another-model")


def images():
    return [[url.removeprefix(f"{ORIGIN}/media/") for url in item.images] for item in crawl()]


@SHAPES
@pytest.mark.parametrize(
    ("path", "prefetch", "expected"),
    [
        ("picture__file", None, [["early", "late"], []]),
        ("featured__file", None, [["late"], ["early", "late"]]),
        ("attachments__file", None, [[], ["manual"]]),
        ("featured__album__picture__file", None, [["early", "late"]] * 2),
        ("cover__album__picture__file", None, [[], ["early", "late"]]),
        ("cover__file", None, [[], ["hidden"]]),  # As `album.cover` gives it.
        ("picture__file", "picture_set", [["early", "late"], []]),
        ("picture__file", Prefetch("picture_set", Picture.public.filter(place=2)), [["late"], []]),
        (
            "picture__file",
            Prefetch("picture_set", Picture.objects.order_by("-place")),
            [["late", "early", "hidden"], []],
        ),
        (
            "picture__file",
            Prefetch("picture_set", Picture.objects.all(), to_attr="every"),
            [["early", "late"], []],
        ),
        (
            "featured__file",
            Prefetch("featured", Picture.public.filter(feature__approved=True)),
            [["late"], ["early"]],
        ),
        (
            "featured__album__picture__file",
            Prefetch("featured__album__picture_set", Picture.public.filter(place=1)),
            [["early"]] * 2,
        ),
    ],
)
def test_a_path_gives_what_the_model_would(path, prefetch, expected, shape, location):
    albums = Album.objects.order_by("pk").prefetch_related(prefetch)
    register(Album, items=lambda: shape(albums.all()), location=location, images=path)
    assert images() == expected


def test_a_base_manager_may_hide_a_single_row(monkeypatch):
    monkeypatch.setattr(Picture._meta, "base_manager", Picture.public)
    register(Album, location=ROUTE, images="cover__file")
    assert images() == [[], []]


def test_a_prefetch_may_hide_a_single_row():
    albums = Album.objects.prefetch_related(Prefetch("cover", Picture.public.all()))
    register(Album, items=albums.all, location=ROUTE, images="cover__file")
    assert images() == [[], []]


@SHAPES
def test_a_hidden_row_counts_in_no_aggregate(shape, location):
    register(
        Album,
        items=lambda: shape(Album.objects.order_by("pk")),
        location=location,
        lastmod=Max("picture__taken"),
        images=Max("attachments__file"),
    )
    assert [item.instant for item in crawl()] == [NOON, None]
    assert [item.instant for item in index().items] == [NOON]
    assert images() == [[], ["manual"]]


def test_a_path_costs_one_query_for_a_batch():
    add(range(3, 50), Album)
    register(Album, location=ROUTE, images="picture__file")
    with queries() as sql:
        section("/sitemap-album-1.xml")
    assert sum("testapp_picture" in statement for statement in sql) == 1
