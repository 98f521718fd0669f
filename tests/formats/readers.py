"""Read each format with a parser that shares no code with the app."""

import gzip
from urllib.parse import urljoin

import feedparser
from lxml import etree, html

from sitemaps_app import Video
from tests.crawler import ORIGIN, File, get, section

FEEDS = ["rss", "atom", "mrss"]
SECTIONS = ["xml", "xml.gz", "txt", "html"]
VIDEO = {"thumbnail_loc": "/t.jpg", "title": "T", "description": "D", "content_loc": "/v.mp4"}


def video(**changes):
    return Video(**VIDEO | changes)


def body(url, **options):
    response = get(url, **options)
    assert response.status_code == 200, response
    return response.content


def feed(url, **options):
    data = body(url, **options)
    etree.fromstring(data)  # feedparser forgives broken XML.
    parsed = feedparser.parse(data)
    assert not parsed.bozo, parsed.bozo_exception
    return parsed


class HtmlPage:
    def __init__(self, url, **options):
        self.url = urljoin(ORIGIN, url)
        self.root = html.fromstring(body(self.url, **options).decode())
        assert len(self.root.xpath("//a")) <= 1000
        [self.heading] = self.texts("//h1")
        entries = "//ul[@class='sitemap-links']//a"
        self.locs, self.titles = self.root.xpath(f"{entries}/@href"), self.texts(entries)
        self.sections = self.root.xpath("//section//a/@href")

    def texts(self, xpath):
        return [element.text_content() for element in self.root.xpath(xpath)]


def html_pages(url, **options):
    """The page, and those that its "next" links lead to."""
    pages = [HtmlPage(url, **options)]
    while following := pages[-1].root.xpath("//a[@rel='next']/@href"):
        pages.append(HtmlPage(urljoin(pages[-1].url, following[0]), **options))
    return pages


def browse(url="/sitemap.html"):
    """Every URL that a visitor can reach from the page, in order and with any repeats."""
    found = []
    for page in html_pages(url):
        found += page.locs + [loc for link in page.sections for loc in browse(link)]
    return found


def locs(address, suffix):
    """The URLs in one file."""
    url = f"/sitemap-{address}.{suffix}"
    if suffix in FEEDS:
        return [entry.link for entry in feed(url).entries]
    if suffix == "xml.gz":
        return File(gzip.decompress(body(url))).locs
    if suffix == "txt":
        return body(url).decode().splitlines()
    return browse(url) if suffix == "html" else section(url).locs
