import gzip
import re

import pytest

from sitemaps_app import Entry, register
from sitemaps_app.formats import limits
from tests.crawler import ORIGIN, get, listed, parts
from tests.declare import register_list
from tests.formats.readers import body, locs
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, upto, urls

GZIP_MIDDLEWARE = ["django.middleware.gzip.GZipMiddleware"]


@pytest.mark.parametrize("middleware", [[], GZIP_MIDDLEWARE])
@pytest.mark.parametrize("accept_encoding", ["", "identity", "gzip, deflate, br"])
@pytest.mark.parametrize("name", ["sitemap", "sitemap-page", "sitemap-page-1"])
def test_gz_is_the_xml_packed_once(name, accept_encoding, middleware, settings):
    # So regular that packing it a second time would pay, which is when the middleware does it.
    add(upto(2000))
    register(Page, limit=1500, location=lambda page: f"/{'long/' * 100}{page.pk}/")
    xml = body(f"/{name}.xml")
    settings.MIDDLEWARE = middleware
    response = get(f"/{name}.xml.gz", accept_encoding=accept_encoding)
    assert response["Content-Type"] == "application/gzip"
    assert response.get("Content-Encoding", "identity") == "identity"
    assert gzip.decompress(response.getvalue()) == xml
    assert int(response["Content-Length"]) == len(response.getvalue())


def test_text_is_urls_and_nothing_else():
    register_list(Entry("/?a=1&b='2'", title="Title", lastmod=NOON, images="/i.jpg"), "/ü")
    assert body("/sitemap-list.txt") == f"{ORIGIN}/?a=1&b='2'\n{ORIGIN}/%C3%BC\n".encode()


def test_a_line_break_in_a_location_adds_no_line(log):
    register_list("/a/", "/b/\nhttps://other.test/")
    lines = locs("list", "txt")
    assert lines == listed()
    assert all(line.startswith(ORIGIN) for line in lines)


def test_text_of_an_empty_source_is_empty():
    register(Page)
    assert body("/sitemap-page.txt") == b""


def test_text_of_several_files_is_a_404_that_names_them():
    add(upto(5))
    register(Page, limit=2)
    response = get("/sitemap-page.txt")
    assert response.status_code == 404
    named = re.findall(r"https://\S+", response.content.decode())
    assert named == [f"{ORIGIN}/sitemap-page-{part}.txt" for part in upto(3)]


@pytest.mark.parametrize("first", ["xml", "txt", "html"])
def test_an_overflow_of_the_xml_loses_and_repeats_nothing(first, monkeypatch, log):
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    add(upto(200))
    images = [f"/{'x' * 500}{n}.jpg" for n in range(10)]
    register(Page, images=lambda page: images if 180 <= page.pk < 186 else None)
    locs("page-1", first)
    for _ in range(3):  # Each crawl finds one more cut.
        found = listed()
    assert found == urls(upto(200))
    assert len(parts()) > 1
    for suffix in ("txt", "xml.gz", "html"):
        assert [url for part in parts() for url in locs(part, suffix)] == found
