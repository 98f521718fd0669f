"""No text can break a file or add an element to it."""

import pytest
from django.utils import timezone
from django.utils.functional import lazystr
from django.utils.safestring import mark_safe

from sitemaps_app import NewsSource, Video, register
from tests.crawler import crawl
from tests.testapp.models import Page
from tests.testapp.rows import add

MARKUP = "R&D <b> ]]> \"x\" 'y' &amp; 😀"
BREAKOUT = "</news:title></video:title><url><loc>https://other.test/</loc></url>"


@pytest.mark.parametrize("wrap", [str, mark_safe, lazystr], ids=["plain", "safe", "lazy"])
@pytest.mark.parametrize(
    ("given", "read"),
    [
        (MARKUP, MARKUP),
        (BREAKOUT, BREAKOUT),
        ("a\x00b\x0bc", "abc"),
        ("a\ud800b\ufffe\uffffc\x1f", "abc"),
        ("{0} %s \\1", "{0} %s \\1"),
    ],
    ids=["markup", "breakout", "controls", "non-characters", "placeholders"],
)
def test_text_stays_text_in_every_field(given, read, wrap):
    add([1], published_at=timezone.now())
    text = wrap(given)

    @register(Page)
    class News(NewsSource):
        publication_name = text
        publication_date = "published_at"

        def title(self, page):
            return text

        def videos(self, page):
            fields = {"title": text, "description": text, "uploader": text, "tags": [text]}
            return Video(thumbnail_loc="/t.jpg", content_loc="/v.mp4", **fields)

    [item] = crawl()
    [video] = item.videos
    assert item.news["name"] == item.news["title"] == read
    assert [video["title"], video["description"], video["uploader"], *video["tag"]] == [read] * 4
