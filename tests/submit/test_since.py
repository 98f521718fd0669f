"""Which URLs `--since` picks."""

from datetime import date, timedelta

import pytest
from django.core.management import CommandError
from django.db.models import F, Max
from django.db.models.functions import Coalesce

from sitemaps_app import Entry, ModelSource, NewsSource, Route, register
from tests.crawler import ORIGIN, listed
from tests.declare import register_list
from tests.spies import queries
from tests.testapp.models import Comment, Page, Tag
from tests.testapp.rows import NOON, add, upto, urls


@pytest.fixture(autouse=True)
def _noon(time_machine):
    time_machine.move_to(NOON + timedelta(microseconds=500), tick=False)


@pytest.fixture
def sent(run, indexnow):
    def sent(*sources, since="2h"):
        run("sitemap_submit", "indexnow", *sources, f"--since={since}")
        return indexnow.urls

    return sent


def hours_ago(hours):
    return NOON - timedelta(hours=hours)


def register_pages(items, **attributes):
    register(Page, **attributes)(type("Pages", (ModelSource,), {"items": lambda self: items()}))


@pytest.mark.parametrize(
    "lastmod", ["updated_at", Coalesce("published_at", "updated_at"), Max("comments__created")]
)
@pytest.mark.parametrize("items", [Page.objects.all, lambda: Page.objects.values("pk")])
def test_the_database_picks_the_rows(sent, lastmod, items):
    for page in add(upto(5), updated_at=hours_ago):
        Comment.objects.bulk_create(
            Comment(page=page, created=at) for at in (page.updated_at, hours_ago(99))
        )
    add([6])
    seen = []

    def location(page):
        seen.append(key := page["pk"] if isinstance(page, dict) else page.pk)
        return f"/p/{key}/"

    register_pages(items, lastmod=lastmod, location=location)
    with queries() as sql:
        assert sent() == urls([1, 2])
    assert seen == [1, 2]
    assert sum(not each.endswith("LIMIT 3") for each in sql) == 1  # The others check three rows.


@pytest.mark.parametrize(
    ("items", "lastmod", "keys"),
    [
        (Page.objects.all, lambda page: page.updated_at, [1, 2]),
        (lambda: list(Page.objects.order_by("pk")), "updated_at", [1, 2]),
        (lambda: Page.objects.order_by("-pk")[:4], "updated_at", [2]),
        (lambda: Page.objects.filter(pk=1).union(Page.objects.filter(pk=4)), "updated_at", [1]),
        (Page.objects.all, "text", [1, 2]),
    ],
)
def test_sources_that_the_database_cannot_filter(sent, items, lastmod, keys):
    add(upto(5), updated_at=hours_ago, text=lambda key: hours_ago(key).isoformat())
    register_pages(items, lastmod=lastmod)
    assert sent() == urls(keys)


def test_sends_exactly_what_the_sitemaps_list(sent, settings, log):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/de/articles/shut/"]}}
    slugs = {1: "open", 2: "shut", 3: "not a slug", 4: "draft"}
    add(slugs, slug=slugs.get, live=lambda key: key != 4, updated_at=NOON)
    location = Route("article", args=[F("slug")])
    for name in ("once", "twice"):
        register_pages(
            lambda: Page.objects.filter(live=True),
            name=name,
            location=location,
            lastmod="updated_at",
            i18n=True,
        )
    assert len(found := sent()) == 5
    assert "row 3: row left out" in log.warnings[0]
    assert found == listed()[:5]


def test_entries_go_by_their_own_dates(sent):
    add([1], updated_at=hours_ago(9))
    pair = [Entry("/new/", lastmod=NOON), Entry("/old/")]
    register(Page, lastmod="updated_at", entries=lambda page: pair)
    register_list(Entry("/a/", lastmod=NOON), Entry("/b/", lastmod=hours_ago(3)), "/c/")
    assert sent() == [f"{ORIGIN}/new/", f"{ORIGIN}/a/"]


def test_news_goes_by_its_publication(sent):
    add(upto(4), published_at=hours_ago, title="Title")
    register(Page, publication_name="Daily", publication_date="published_at", title="title")(
        NewsSource
    )
    assert sent() == urls([1, 2])


@pytest.mark.parametrize("lastmod", ["day", lambda page: page.day])
def test_a_day_counts_until_its_end_in_the_sites_time_zone(sent, settings, lastmod):
    settings.TIME_ZONE = "Pacific/Kiritimati"  # Where it is 02:00 on the 9th.
    add([7, 8, 9], day=lambda key: date(2024, 1, key))
    register(Page, lastmod=lastmod)
    assert sent(since="1h") == urls([9])


def test_without_time_zone_support(sent, settings):
    settings.USE_TZ, settings.TIME_ZONE = False, "Asia/Tokyo"
    add(upto(4), updated_at=lambda key: hours_ago(key - 9).replace(tzinfo=None))
    register(Page, lastmod="updated_at")
    assert sent() == urls([1, 2])


def test_sources_without_dates_are_named_and_not_read(sent, run):
    add([1], Tag)
    register(Tag)
    register_list("/a/")
    with queries() as sql:
        assert sent() == []
    assert not sql
    assert run.err.getvalue() == "Left out, having no lastmod: tag, list.\n"


def test_named_sources(sent):
    register_list("/a/", name="a", lastmod=NOON)
    register_list("/b/", name="b", lastmod=NOON)
    assert sent("B") == [f"{ORIGIN}/b/"]
    with pytest.raises(CommandError, match="The known ones: a, b"):
        sent("c")


def test_a_failing_source_does_not_stop_the_others(sent, indexnow):
    register_pages(lambda: 1 / 0, lastmod="updated_at")
    register_list("/a/", lastmod=NOON)
    with pytest.raises(CommandError, match="The source 'page' failed: ZeroDivisionError"):
        sent()
    assert indexnow.urls == [f"{ORIGIN}/a/"]


@pytest.mark.parametrize(
    ("typed", "hours"),
    [
        *((typed, 2) for typed in ["2h", " 2H ", "2 hours", "2 hrs ago", "120m", "7200 s"]),
        *((typed, 36) for typed in ["1.5d", "1d12h", "1 day, 12 hours", "2024-01-07"]),
        ("1w", 168),
        ("2024-01-08 09:00", 3),
        ("2024-01-08t09:00:00z", 3),
        ("2024-01-08T11:00+02:00", 3),
    ],
)
def test_ways_to_write_a_time(sent, typed, hours):
    add([1, 2], updated_at=lambda key: hours_ago(hours) - timedelta(seconds=key - 1))
    register(Page, lastmod="updated_at")
    assert sent(since=typed) == urls([1])


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        *((typed, "is not a time") for typed in ["", "2", "-2h", "1,5h", "2 months", "2h30"]),
        *((typed, "is not a time") for typed in ["01/02/2024", "2024-02-30", "0001-01-01"]),
        ("99999999999w", "is not a time"),
        ("1M", "minutes or months"),
        ("2024-01-09", "in the future"),
    ],
)
def test_what_is_not_a_time(sent, typed, reason):
    with pytest.raises(CommandError, match=f"--since: .*{reason}"):
        sent(since=typed)


def test_since_is_required(run):
    with pytest.raises(CommandError, match="with either --since 2h"):
        run("sitemap_submit", "indexnow")


@pytest.mark.parametrize("lastmod", ["updated_at", lambda page: page.updated_at or None])
def test_a_row_counts_from_when_it_fell_due(sent, lastmod):
    due = {1: 1, 2: 5, 3: -1}
    add(due, updated_at=hours_ago(99), published_at=lambda key: hours_ago(due[key]))
    register(Page, lastmod=lastmod, listed_from="published_at")
    assert sent() == urls([1])
