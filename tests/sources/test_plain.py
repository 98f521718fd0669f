from types import SimpleNamespace

import pytest
from django.urls import reverse_lazy

from sitemaps_app import Entry, Route, Source, Video, register
from tests.crawler import ORIGIN, crawl, listed, section
from tests.declare import register_list
from tests.testapp.rows import NOON


@pytest.mark.parametrize(
    ("item", "path"),
    [
        pytest.param("contact", "/contact/", id="URL name"),
        pytest.param("/legal/", "/legal/", id="path"),
        pytest.param(f"{ORIGIN}/b/", "/b/", id="URL"),
        pytest.param(reverse_lazy("contact"), "/contact/", id="lazy"),
        pytest.param(Entry("/entry/"), "/entry/", id="Entry"),
        pytest.param(SimpleNamespace(get_absolute_url=lambda: "/own/"), "/own/", id="object"),
    ],
)
def test_kinds_of_item(item, path):
    register_list(item)
    [found] = crawl()
    assert found.loc == ORIGIN + path
    assert len(found.element) == 1, "nothing but the location is written unless given"


def test_attributes_are_constants_or_methods():
    @register
    class Numbers(Source):
        changefreq = "weekly"
        lastmod = NOON

        def items(self):
            return [1, 2]

        def location(self, number):
            return f"/n/{number}/"

        def priority(self, number):
            return number / 10

    assert [(i.loc, i.instant, i.changefreq, i.priority) for i in crawl()] == [
        (f"{ORIGIN}/n/1/", NOON, "weekly", "0.1"),
        (f"{ORIGIN}/n/2/", NOON, "weekly", "0.2"),
    ]


def test_location_may_return_a_route():
    register_list(7, location=lambda pk: Route("page", kwargs={"pk": pk}))
    assert listed() == [f"{ORIGIN}/p/7/"]


def test_an_entry_carries_every_value():
    video = Video(thumbnail_loc="/t.jpg", title="T", description="D", player_loc="/play/")
    values = {"lastmod": NOON, "changefreq": "never", "priority": 0.2, "title": "Title"}
    links = {"de": "/de/a/"}
    register_list(Entry("/a/", images="/i.jpg", videos=video, alternate_urls=links, **values))
    [item] = crawl()
    assert (item.instant, item.changefreq, item.priority) == (NOON, "never", "0.2")
    assert item.images == [f"{ORIGIN}/i.jpg"]
    assert item.videos[0]["player_loc"] == f"{ORIGIN}/play/"
    assert item.alternates == {"en": f"{ORIGIN}/a/", "de": f"{ORIGIN}/de/a/"}


def test_an_unknown_url_name_costs_its_item(log):
    register_list("home", "no-such-name", "contact", name="static")
    assert listed() == [f"{ORIGIN}/", f"{ORIGIN}/contact/"]
    assert "static" in log.warnings[0]
    assert "no-such-name" in log.warnings[0]


def test_items_is_called_afresh_for_each_build(later):
    paths = ["/a/"]

    @register
    class Paths(Source):
        def items(self):
            yield from paths

    assert section("/sitemap-paths.xml").locs == [f"{ORIGIN}/a/"]
    paths[0] = "/b/"
    later(seconds=3601)
    assert section("/sitemap-paths.xml").locs == [f"{ORIGIN}/b/"]
