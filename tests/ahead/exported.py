"""Read an export."""

import gzip
import re

from django.core.files.storage import FileSystemStorage

from tests.crawler import File, get

MANIFEST = "sitemap-export.json"


def contents(place):
    """Every file of a directory or a storage."""
    storage = place if hasattr(place, "listdir") else FileSystemStorage(place)
    found = {}
    for name in storage.listdir("")[1]:
        with storage.open(name) as file:
            found[name] = file.read()
    return found


def urls_in(files, name="sitemap.xml"):
    """What a crawler finds under an index. A listed file that is missing is a KeyError."""
    names = [loc.rpartition("/")[2] for loc in File(files[name]).locs]
    return [loc for name in names for loc in File(files[name]).locs]


def undated(data):
    """An index has the dates at which its export, or its cache, saw each section change."""
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    return re.sub(rb"<lastmod>.*?</lastmod>(?=</sitemap>)", b"", data)


def assert_as_served(files):
    for name in files.keys() - {MANIFEST}:
        response = get(f"/{name}")
        assert (response.status_code, undated(response.getvalue())) == (
            200,
            undated(files[name]),
        ), name
