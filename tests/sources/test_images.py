import pytest
from django.core.files.storage import FileSystemStorage
from django.db.models import F

from sitemaps_app import ModelSource, Route, register
from tests import examples
from tests.crawler import ORIGIN, crawl, section
from tests.declare import register_list
from tests.spies import queries
from tests.testapp.models import Page, Photo
from tests.testapp.rows import add, upto, urls

FILE_FIELD = pytest.mark.parametrize(
    "options",
    [
        {"images": "image"},
        {"images": F("image")},
        {"images": lambda page: page.image},
        {"images": lambda page: [page.image]},
        {"images": "image", "location": Route("page", args=[F("pk")])},
    ],
    ids=["name", "F", "function", "list", "route"],
)


class SigningStorage(FileSystemStorage):
    def url(self, name):
        return f"https://bucket.test/{name}?X-Amz-Expires=3600&X-Amz-Signature=abc"


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("/a b.jpg", [f"{ORIGIN}/a%20b.jpg"]),
        ("media/a.jpg", [f"{ORIGIN}/media/a.jpg"]),
        ("//cdn.test/a.jpg", ["https://cdn.test/a.jpg"]),
        ("http://cdn.test/a.jpg?w=1&h=2", ["http://cdn.test/a.jpg?w=1&h=2"]),
        (["/a.jpg", "", None, "/b.jpg"], [f"{ORIGIN}/a.jpg", f"{ORIGIN}/b.jpg"]),
        ("", []),
        (None, []),
        ([], []),
    ],
    ids=repr,
)
def test_urls_are_made_absolute(given, written):
    register_list("/", images=lambda item: given)
    assert crawl()[0].images == written


@FILE_FIELD
def test_a_file_field_resolves_through_its_storage(options):
    add([1, 2], image={1: "covers/Bücher 100%.jpg", 2: ""}.get)
    register(Page, **options)
    assert [item.images for item in crawl()] == [
        [f"{ORIGIN}/media/covers/B%C3%BCcher%20100%25.jpg"],
        [],
    ]


@pytest.mark.parametrize("media", ["/media/", "//CDN.test/Bücher/", "https://cdn.test/a/../"])
@pytest.mark.parametrize(
    "name", ["a/b-c_d.1.jpg", "a/../b.jpg", "./b.jpg", "/b.jpg", "a//b", "a\\b", "é.jpg", "a.jpg\n"]
)
def test_a_column_of_files_gives_what_each_file_does(settings, media, name):
    settings.MEDIA_URL = media
    add([1, 2, 3], image={1: "plain.jpg", 2: "", 3: name}.get)
    register(Page, name="column", images="image")
    register(Page, name="each", images=lambda page: page.image and page.image.url)
    images = [item.images for item in crawl()]
    assert list(map(len, images)) == [1, 0, 1] * 2
    assert images[:3] == images[3:]


def test_several_fields_can_be_named():
    add([1], image="a.jpg", text="https://cdn.test/b.jpg")
    register(Page, images=["image", "text"])
    assert crawl()[0].images == [f"{ORIGIN}/media/a.jpg", "https://cdn.test/b.jpg"]


@pytest.mark.parametrize("options", [{}, {"location": Route("page", args=[F("pk")])}])
def test_a_path_to_many_rows_gives_all_their_images(options):
    add([1, 2])
    Photo.objects.bulk_create(Photo(page_id=1, file=name) for name in ("b.jpg", "a.jpg"))
    register(Page, images="photos__file", **options)
    first, second = crawl()
    assert (first.images, second.images) == ([f"{ORIGIN}/media/b.jpg", f"{ORIGIN}/media/a.jpg"], [])


def test_a_page_has_1000_images_at_most(log):
    register_list("/", images=lambda item: (f"/{n}.jpg" for n in range(1001)))
    assert crawl()[0].images == [f"{ORIGIN}/{n}.jpg" for n in range(1000)]


@pytest.mark.parametrize(
    "bad", ["data:image/png;base64,AAAA", "/" + "x" * 2048, 7], ids=["data", "long", "number"]
)
def test_a_bad_image_costs_only_itself(bad, log):
    add([702])
    register(Page, name="goods", images=lambda page: ["/a.jpg", bad, "/b.jpg"])
    [item] = section("/sitemap-goods-1.xml").items
    assert item.images == [f"{ORIGIN}/a.jpg", f"{ORIGIN}/b.jpg"]
    [line] = log.warnings
    assert "goods" in line
    assert "702" in line


@FILE_FIELD
def test_a_storage_that_fails_costs_only_the_image(options, log, monkeypatch):
    monkeypatch.setattr(Page.image.field, "storage", FileSystemStorage(base_url="/"))
    monkeypatch.setattr(Page.image.field.storage, "url", lambda name: 1 / 0)
    add([702], image="a.jpg")
    register(Page, **options)
    assert [(item.loc, item.images) for item in crawl()] == [(f"{ORIGIN}/p/702/", [])]
    assert "702" in log.warnings[0]


@FILE_FIELD
def test_a_signed_url_is_left_out(options, log, monkeypatch):
    monkeypatch.setattr(Page.image.field, "storage", SigningStorage())
    add([1], image="a.jpg")
    register(Page, **options)
    assert [(item.loc, item.images) for item in crawl()] == [(f"{ORIGIN}/p/1/", [])]
    [line] = log.warnings
    assert "querystring_auth" in line
    assert "abc" not in line


def test_the_docs_example_of_one_image():
    add([1], image="a.jpg")
    examples.run("docs/media.md", "Images", Product=Page)
    assert crawl()[0].images == [f"{ORIGIN}/media/a.jpg"]


@pytest.mark.django_db(transaction=True)
def test_the_docs_example_of_a_gallery():
    add(upto(20), image="a.jpg")
    examples.run("docs/media.md", "From a method", Product=Page)
    with queries() as sql:
        assert section("/sitemap-products-1.xml").locs == urls(upto(20))
    assert len(sql) < 10
    Photo.objects.create(page_id=1, file="b.jpg")
    assert crawl()[0].images == [f"{ORIGIN}/media/a.jpg", f"{ORIGIN}/media/b.jpg"]


def test_a_private_helper_on_a_source_has_no_effect():
    add([1], image="a.jpg")
    helpers = dict.fromkeys(["_extensions", "_dates", "_block_size", "_most_entries"], "mine")
    register(Page, images="image")(type("Goods", (ModelSource,), helpers))
    assert [item.images for item in crawl()] == [[f"{ORIGIN}/media/a.jpg"]]
