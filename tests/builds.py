"""See which files are built, and keep one from being built."""

from contextlib import contextmanager

from sitemaps_app.cache.backend import Cache
from sitemaps_app.cache.sections import Section
from sitemaps_app.cache.store import Store
from sitemaps_app.conf import parse_origin, root_at
from sitemaps_app.rows.ranges import KeyRange
from sitemaps_app.signals import sitemap_built
from sitemaps_app.sources import registry
from sitemaps_app.sources.registry import Group
from tests.crawler import ORIGIN


@contextmanager
def sections_built():
    """Collect the URL of each file of a source that is built, in order and with any repeats."""
    urls = []

    def note(name, url, error, **_):
        if name and not error:
            urls.append(url)

    sitemap_built.connect(note)
    try:
        yield urls
    finally:
        sitemap_built.disconnect(note)


@contextmanager
def hold_lock(name, number=1):
    """Act as another process that is building a numbered section of a source, or of a group."""
    source, store = (
        registry.sources[name.partition(".")[0]],
        Store(root_at(parse_origin(ORIGIN)), Cache()),
    )
    if "." in name:
        source = Group.of(source, name, None, (source.limit, source.limit), ())
    with store.lock(Section(source, KeyRange.parse(str(number), source.limit))) as is_ours:
        assert is_ours
        yield
