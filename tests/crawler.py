"""Read sitemaps as a crawler does. Every file read is held to the protocol's limits.

Where SITEMAPS_TEST_SCHEMA names an XML schema, every file is validated against that too.
"""

import gzip
import os
import re
from datetime import datetime
from functools import cache, cached_property
from urllib.parse import urlsplit

from django.test import Client
from django.urls import get_script_prefix
from lxml import etree

ORIGIN = "https://www.site.test"
NAMESPACES = {
    "s": "http://www.sitemaps.org/schemas/sitemap/0.9",
    "image": "http://www.google.com/schemas/sitemap-image/1.1",
    "video": "http://www.google.com/schemas/sitemap-video/1.1",
    "news": "http://www.google.com/schemas/sitemap-news/0.9",
    "xhtml": "http://www.w3.org/1999/xhtml",
}
ABSOLUTE_URL = re.compile(r"https?://[!#-;=?-\[\]_a-z~]+")
W3C_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d))?")


@cache
def schema():
    path = os.environ.get("SITEMAPS_TEST_SCHEMA")
    return etree.XMLSchema(etree.parse(path)) if path else None


def tag(element):
    return etree.QName(element).localname


class Item:
    """One <url> of a section, or one <sitemap> of an index."""

    def __init__(self, element):
        self.element = element

    def _text(self, path):
        return self.element.findtext(path, namespaces=NAMESPACES)

    def _all(self, path):
        return self.element.findall(path, NAMESPACES)

    loc = property(lambda self: self._text("s:loc"))
    lastmod = property(lambda self: self._text("s:lastmod"))
    changefreq = property(lambda self: self._text("s:changefreq"))
    priority = property(lambda self: self._text("s:priority"))

    @property
    def instant(self):
        return self.lastmod and datetime.fromisoformat(self.lastmod)

    @property
    def images(self):
        return [child.text for child in self._all("image:image/*")]

    @property
    def videos(self):
        """A dict for each video: "tag" is a list, and an attribute is "element@attribute"."""
        videos = []
        for element in self._all("video:video"):
            videos.append(video := {})
            for child in element:
                if tag(child) == "tag":
                    video.setdefault("tag", []).append(child.text)
                else:
                    video[tag(child)] = child.text
                video.update({f"{tag(child)}@{key}": value for key, value in child.items()})
        return videos

    @property
    def news(self):
        return {tag(child): child.text for child in self._all("news:news//*") if not len(child)}

    @property
    def alternates(self):
        links = self._all("xhtml:link[@rel='alternate']")
        alternates = {link.get("hreflang"): link.get("href") for link in links}
        assert len(alternates) == len(links), f"{self.loc} links one language twice"
        return alternates


class File:
    """A parsed urlset or index."""

    def __init__(self, body):
        assert len(body) <= 52_428_800
        self.body = body
        self.root = etree.fromstring(body)
        self.kind = tag(self.root)
        assert self.kind in ("urlset", "sitemapindex")
        assert etree.QName(self.root).namespace == NAMESPACES["s"]
        assert len(self.root) <= 50_000
        assert self._select("count(*/news:news)") <= 1000
        assert not self._select("*/image:image[1001]")
        self.locs = self._select("*/s:loc/text()")
        assert len(self.locs) == len(self.root)
        for url in self.locs + self._select("*/image:image/image:loc/text()"):
            assert len(url) < 2048
            assert ABSOLUTE_URL.fullmatch(url), url
        for date in self._select("*/s:lastmod/text()"):
            assert W3C_DATE.fullmatch(date), date
        if schema() and self.locs:  # The schema has no room for an empty file.
            schema().assertValid(self.root)

    def _select(self, xpath):
        return self.root.xpath(xpath, namespaces=NAMESPACES, smart_strings=False)

    @cached_property
    def items(self):
        return [Item(element) for element in self.root]

    @property
    def extensions(self):
        """The extension namespaces that the file declares."""
        declared = self.root.nsmap.values()
        return {name for name, uri in NAMESPACES.items() if uri in declared} - {"s"}


def get(url, *, client=None, method="GET", host=None, **headers):
    """Request a path or URL. Keywords are headers: if_none_match="..."."""
    parts, prefix = urlsplit(url), get_script_prefix()
    path = f"/{parts.path.removeprefix(prefix)}?{parts.query}" if parts.netloc else url
    headers["host"] = host or parts.netloc or urlsplit(ORIGIN).netloc
    return (client or Client()).generic(
        method,
        path,
        secure=parts.scheme != "http",
        headers={name.replace("_", "-"): value for name, value in headers.items()},
        SCRIPT_NAME=prefix.rstrip("/"),
    )


def lifetime(response):
    """The seconds for which a proxy may keep the response."""
    found = re.search(r"s-maxage=(\d+)", response["Cache-Control"])
    return int(found[1]) if found else 0


def read(response):
    assert response.status_code == 200, response
    assert response["Content-Type"].startswith(("application/xml", "text/xml"))
    body = response.getvalue()
    return File(gzip.decompress(body) if response.get("Content-Encoding") == "gzip" else body)


def fetch(url, **options):
    return read(get(url, **options))


def index(url="/sitemap.xml", **options):
    file = fetch(url, **options)
    assert file.kind == "sitemapindex"
    assert len(set(file.locs)) == len(file.locs)
    return file


def section(url, **options):
    file = fetch(url, **options)
    assert file.kind == "urlset", "an index may not list an index"
    return file


def sections(url="/sitemap.xml", **options):
    """Yield every file that the index lists."""
    for loc in index(url, **options).locs:
        file = section(loc, **options)
        assert file.locs, f"the index lists the empty file {loc}"
        yield file


def crawl(url="/sitemap.xml", **options):
    """Every entry under the index."""
    return [item for file in sections(url, **options) for item in file.items]


def listed(url="/sitemap.xml", **options):
    """Every URL under the index, in order and with any repeats."""
    return [loc for file in sections(url, **options) for loc in file.locs]


def parts(url="/sitemap.xml", **options):
    """What the index lists, as "name-part"."""
    return [re.fullmatch(r".*/sitemap-(.+)\.xml", loc)[1] for loc in index(url, **options).locs]
