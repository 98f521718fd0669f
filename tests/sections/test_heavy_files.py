"""A run of heavy rows that the index's sample misses costs no page, whichever worker answers."""

import pytest
from django.core.cache import cache
from django.core.management import call_command

from sitemaps_app import Video, register
from sitemaps_app.formats import limits
from tests.crawler import crawl, index, section
from tests.testapp.models import Page
from tests.testapp.rows import add, upto, urls

HEAVY = range(130, 170)
FILES = [f"/{n}.jpg".rjust(100, "x") for n in range(20)]
EXTRAS = {
    "images": FILES,
    "videos": [
        Video(title="T", description="D", thumbnail_loc=f, content_loc=f) for f in FILES[:8]
    ],
    "alternate_urls": {f"de-A{letter}": FILES[0] * 3 for letter in "DEFGILMO"},
}


@pytest.fixture
def heavy(site, monkeypatch, request):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    name = getattr(request, "param", "images")
    add(upto(600))
    register(Page, **{name: lambda page: EXTRAS[name] if page.pk in HEAVY else None})


@pytest.mark.parametrize("heavy", EXTRAS, indirect=True)
def test_the_file_sheds_its_extras_and_keeps_every_page(heavy, log):
    [url] = index().locs
    cache.clear()  # As for another worker.
    file = section(url)
    assert file.locs == urls(upto(600))
    assert len(file.body) <= 100_000
    rich = [item for item in file.items if item.images or item.videos or item.alternates]
    assert 0 < len(rich) < len(HEAVY)
    assert "without their images, videos and hreflang links" in log.warnings[0]


def test_the_next_index_lists_files_that_hold_it_all(heavy, log):
    crawl()
    crawl()  # The rest of a file may be cut again.
    found = crawl()
    assert [item.loc for item in found] == urls(upto(600))
    assert [item.loc for item in found if len(item.images) == 20] == urls(HEAVY)


def test_an_export_sheds_nothing(heavy, log, tmp_path):
    call_command("sitemap_export", tmp_path, verbosity=0)
    text = "".join(file.read_text() for file in tmp_path.glob("sitemap-page-*.xml"))
    assert (text.count("<url>"), text.count("<image:loc>")) == (600, 20 * len(HEAVY))
