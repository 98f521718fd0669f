"""SITEMAPS_FORMATS."""

import pytest

from sitemaps_app import Video, register
from tests import examples
from tests.crawler import get, listed
from tests.test_checks import assert_only, found
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, urls

ADDRESSES = {
    "gz": ["/sitemap.xml.gz", "/sitemap-page.xml.gz", "/sitemap-page-1.xml.gz"],
    "txt": ["/sitemap-page.txt", "/sitemap-page-1.txt"],
    "atom": ["/sitemap-page.atom"],
    "rss": ["/sitemap-page.rss"],
    "mrss": ["/sitemap-page.mrss"],
    "html": ["/sitemap.html", "/sitemap-page.html", "/sitemap-page-1.html"],
}


@pytest.fixture(autouse=True)
def _catch_all(site, settings):
    settings.ROOT_URLCONF = "tests.formats.catch_all_urls"
    add([1])


def served():
    """The addresses that the app answers. The site's later pattern must get the others."""
    answers = {url: get(url) for each in ADDRESSES.values() for url in each}
    assert {answer.status_code for answer in answers.values()} == {200}
    return [url for url, answer in answers.items() if answer.content != b"the site's own view"]


@pytest.mark.parametrize(
    ("value", "names"),
    [
        *(([name], [name]) for name in ADDRESSES),
        ([], []),
        ([""], []),
        (None, list(ADDRESSES)),
        ("html", ["html"]),
        ("txt, html", ["txt", "html"]),
        (("XML", ".xml.gz", " .Atom\r\n"), ["gz", "atom"]),
    ],
)
def test_only_the_named_formats_are_served(value, names, settings):
    settings.SITEMAPS_FORMATS = value
    video = Video(thumbnail_loc="/a.jpg", title="A", description="A", content_loc="/a.mp4")
    register(Page, lastmod=NOON, videos=lambda page: [video])
    assert served() == [url for name in names for url in ADDRESSES[name]]
    assert listed() == urls([1])
    assert get("/sitemap.css")["Content-Type"].startswith("text/css")
    assert found() == []


def test_the_manual_and_robots_txt_names_no_feed_that_is_not_served(settings):
    example = examples.run("docs/formats.md", "Serving fewer formats")
    settings.SITEMAPS_FORMATS = example["SITEMAPS_FORMATS"]
    register(Page, lastmod=NOON, advertise_feed=True)
    assert served() == ADDRESSES["html"]
    assert ".atom" not in get("/robots.txt").text
    assert_only("W107", 'Add "atom"')


@pytest.mark.parametrize(
    ("value", "words"),
    [(["text"], "Did you mean 'txt'?"), (["json"], "Choose from"), (False, "[] for none")],
)
def test_a_wrong_value(value, words, settings):
    settings.SITEMAPS_FORMATS = value
    register(Page)
    assert_only("E012", words)
    assert listed() == urls([1])
