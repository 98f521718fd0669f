"""Build a source both ways: as it is given, and with each method forced to be called."""

import json
from functools import partial

from sitemaps_app import register
from tests.ahead.commands import run
from tests.crawler import get
from tests.testapp.models import Book


def way(name):
    """What `sitemap_check` says: what the source reads, and why each method is called."""
    report = json.loads(run("sitemap_check", name, "--pages", "0", "--format", "json").out)
    [source] = report["sources"]
    return source["reads"], source["obstacles"]


def answers(name):
    responses = (get(f"/sitemap-{name}{suffix}") for suffix in (".xml", ".atom"))
    return [(each.status_code, each.text.replace(f"sitemap-{name}", "")) for each in responses]


def both_ways(model=Book, name="book", items=None, **methods):
    """Assert that the bytes agree. Returns the XML, and what the unforced source reads."""
    options = {"feed_title": "Books", "watch": False, **({"items": items} if items else {})}
    forced = {"location": lambda item: item.get_absolute_url(), **methods}
    register(model, name=name, **options, **methods)
    register(model, name=f"{name}_called", **options, **{k: partial(v) for k, v in forced.items()})
    ours = answers(name)
    assert ours == answers(f"{name}_called")
    return ours[0][1], way(name)[0]
