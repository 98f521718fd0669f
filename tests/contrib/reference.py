"""Read the same `Sitemap` through Django's views and through ours, in one comparable form."""

from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from django.contrib import sitemaps
from django.contrib.sitemaps import views
from django.http import Http404
from django.test import RequestFactory, override_settings
from django.utils import timezone
from lxml import etree

from tests.crawler import ORIGIN, Item, crawl

DJANGOS_TEMPLATES = {
    "BACKEND": "django.template.backends.django.DjangoTemplates",
    "DIRS": [Path(sitemaps.__file__).parent / "templates"],
}


def comparable(item):
    """Django writes only the local day, and leaves numbers and language codes as it gets them."""
    has_time = "T" in (item.lastmod or "")
    return {
        "loc": item.loc,
        "lastmod": str(timezone.localdate(item.instant)) if has_time else item.lastmod,
        "changefreq": item.changefreq,
        "priority": item.priority and float(item.priority),
        "alternates": {code.lower(): url for code, url in item.alternates.items()},
    }


def in_order(items):
    return sorted(map(comparable, items), key=lambda entry: entry["loc"])


def djangos_pages(declared, origin=ORIGIN, view=views.sitemap):
    """The entries of each `?p=`."""
    host = urlsplit(origin).netloc
    for number in count(1):
        request = RequestFactory().get("/", {"p": number}, secure=True, headers={"host": host})
        with override_settings(TEMPLATES=[DJANGOS_TEMPLATES]):
            try:
                body = view(request, sitemaps={"only": declared}).render().content
            except Http404:
                return
        yield [Item(element) for element in etree.fromstring(body)]


def djangos(declared, origin=ORIGIN, view=views.sitemap):
    return in_order(item for page in djangos_pages(declared, origin, view) for item in page)


def ours(origin=ORIGIN):
    return in_order(crawl(f"{origin}/sitemap.xml"))
