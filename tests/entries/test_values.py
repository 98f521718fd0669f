from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.utils import translation

from sitemaps_app import Entry
from tests.crawler import ORIGIN, crawl
from tests.declare import register_list
from tests.testapp.rows import NOON


@pytest.mark.parametrize("use_tz", [True, False])
def test_every_kind_of_date_can_share_a_file(settings, use_tz):
    settings.TIME_ZONE, settings.USE_TZ = "Asia/Tokyo", use_tz
    dates = [date(2024, 1, 8), datetime(2024, 1, 8, 12), NOON, None]
    register_list(*(Entry(f"/{n}/", lastmod=value) for n, value in enumerate(dates)))
    day, naive, aware, missing = crawl()
    assert day.lastmod == "2024-01-08"
    assert naive.instant == datetime(2024, 1, 8, 3, tzinfo=UTC)
    assert aware.instant == NOON
    assert missing.lastmod is None


@pytest.mark.parametrize(
    "moment",
    [
        datetime(2024, 1, 8, 12, tzinfo=timezone(-timedelta(hours=9, minutes=30))),
        datetime(1971, 1, 8, 12, tzinfo=ZoneInfo("Africa/Monrovia")),  # Its offset has seconds.
        datetime(9999, 1, 8, 12, tzinfo=UTC),
    ],
    ids=str,
)
def test_an_odd_zone_or_year_keeps_its_instant(moment):
    register_list("/a/", lastmod=moment)
    assert crawl()[0].instant == moment


@pytest.mark.parametrize(
    ("given", "written"),
    [
        (0.9, "0.9"),
        (0, "0.0"),
        (0.1 + 0.2, "0.3"),
        (1, "1.0"),
        (Decimal("0.50"), "0.5"),
        (0.25, "0.25"),
        (1e-09, "0.0"),
        (None, None),
    ],
)
def test_priority(given, written, settings):
    settings.LANGUAGE_CODE = "de"
    register_list("/a/", priority=lambda item: given)
    with translation.override("de"):
        assert crawl()[0].priority == written


@pytest.mark.parametrize("given", ["daily", "Daily", " DAILY "])
def test_changefreq_as_people_type_it(given):
    register_list("/a/", changefreq=given)
    assert crawl()[0].changefreq == "daily"


@pytest.mark.parametrize(
    ("name", "bad"),
    [("priority", value) for value in (1.1, -0.1, float("nan"), "high")]
    + [("changefreq", "often"), ("changefreq", "<b>"), ("lastmod", "yesterday"), ("lastmod", 7)],
)
def test_a_bad_value_is_logged_and_never_written(name, bad, log):
    register_list("/good/", "/bad/", **{name: lambda item: bad if item == "/bad/" else None})
    items = crawl()
    assert items[0].loc == f"{ORIGIN}/good/"
    assert {getattr(item, name) for item in items} == {None}
    assert name in log.warnings[0]
