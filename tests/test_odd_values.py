"""One value that Python cannot hold costs its own row at most."""

from datetime import timedelta
from operator import methodcaller

import pytest
from django.db import connection
from django.db.models import F

from sitemaps_app import register
from tests.crawler import crawl, get, index, lifetime, listed
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, upto, urls

ODD = {"postgresql": "infinity", "sqlite": "2024-13-45"}
pytestmark = pytest.mark.skipif(connection.vendor not in ODD, reason="it takes no such value")


@pytest.mark.parametrize("column", ["updated_at", "day"])
@pytest.mark.parametrize("odd", [[701], [702, 703, 760], [800]], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"location": methodcaller("get_absolute_url")},
        {"items": lambda: Page.objects.order_by("pk")[:500]},
    ],
    ids=["columns", "instances", "by position"],
)
def test_a_date_that_cannot_be_read(column, odd, options, large, log):
    add(range(701, 801), updated_at=NOON, day=NOON.date())
    value = ODD[connection.vendor] + (
        " 10:00:00" * (column != "day" and connection.vendor == "sqlite")
    )
    with connection.cursor() as cursor:
        for key in odd:
            cursor.execute(f"UPDATE testapp_page SET {column} = %s WHERE id = %s", [value, key])
    register(Page, lastmod=F(column), **options)
    dated = [item.loc for item in crawl() if item.lastmod]
    assert dated == urls(key for key in range(701, 801) if key not in odd)
    assert [item.lastmod[:10] for item in index().items] == ["2024-01-08"]
    assert [line.split()[4] for line in log.warnings] == [f"{key}:" for key in odd]
    assert get("/sitemap-page.atom").text.count("<entry>") == len(dated)


def test_a_query_whose_every_row_fails_is_an_error(log):
    add(upto(300))
    with connection.cursor() as cursor:
        cursor.execute("UPDATE testapp_page SET day = %s", [ODD[connection.vendor]])
    register(Page, lastmod="day")
    assert get("/sitemap-page-1.xml").status_code == 503


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite takes such a day")
def test_an_impossible_day_ahead_holds_up_no_other_row(any_size, log, time_machine):
    time_machine.move_to(NOON, tick=False)
    add([1, 2, 3], published_at=lambda key: NOON + timedelta(days=90 * (key - 1)))
    with connection.cursor() as cursor:
        cursor.execute("UPDATE testapp_page SET published_at = '2024-02-30 10:00:00' WHERE id = 3")
    register(Page, listed_from="published_at", timeout=86_400 * 100)
    assert listed() == urls([1])
    assert "testapp.Page 3 " in log.warnings[0]
    assert lifetime(get("/sitemap-page-1.xml")) == 86_400 * 90
