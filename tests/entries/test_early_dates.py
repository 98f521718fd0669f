"""Google calls a date before 1970 invalid."""

from datetime import UTC, date, datetime

import pytest
from django.db.models import F

from sitemaps_app import register
from tests.crawler import crawl, get, index
from tests.declare import register_list
from tests.testapp.models import Page, Post
from tests.testapp.rows import NOON, add

EARLY = datetime(1927, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    "early", [EARLY, date.min, datetime.min, "1969-12-31", "1970-01-01T00:59:59+01:00"], ids=str
)
def test_it_costs_only_that_value(early, log):
    dates = {"/a/": early, "/b/": date(1970, 1, 1)}
    register_list(*dates, lastmod=lambda path: dates[path])
    assert [item.lastmod for item in crawl()] == [None, "1970-01-01"]
    assert "before 1970" in log.warnings[0]


@pytest.mark.parametrize("lastmod", [F("updated_at"), F("day"), lambda page: [page.updated_at][0]])
def test_in_a_column_the_index_and_a_feed(lastmod, any_size, log):
    add([1, 3], updated_at=EARLY, day=EARLY.date())
    add([2], updated_at=NOON, day=NOON.date())
    register(Page, lastmod=lastmod, limit=2)
    assert [bool(item.lastmod) for item in crawl()] == [False, True, False]
    assert b"1927" not in index().body
    assert get("/sitemap-page.atom").text.count("<entry>") == 1


def test_a_row_may_be_listed_from_any_year():
    add([1], Post, published_at=EARLY)
    add([2], Post, published_at=EARLY, updated_at=NOON)
    register(Post, lastmod="updated_at", listed_from="published_at")
    assert [item.instant for item in crawl()] == [None, NOON]
    assert b"1927" not in index().body
