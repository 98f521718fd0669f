from datetime import date, datetime, timedelta

import pytest
from django.db.models import Max
from django.db.models.functions import Coalesce
from django.utils import timezone, translation
from django.utils.translation import gettext_lazy
from lxml import etree

from sitemaps_app import Entry, ModelSource, NewsSource, register
from tests.crawler import ORIGIN, get
from tests.declare import register_list
from tests.formats.readers import FEEDS, body, feed, locs, video
from tests.spies import database_down, queries
from tests.testapp.models import Comment, Page
from tests.testapp.rows import NOON, add, upto, urls

every_feed = pytest.mark.parametrize("suffix", FEEDS)
MEDIA = "{http://search.yahoo.com/mrss/}"


def hours(count):
    return NOON + timedelta(hours=count)


def instant(entry):
    return datetime(
        *(entry.get("published_parsed") or entry.updated_parsed)[:6], tzinfo=NOON.tzinfo
    )


@every_feed
@pytest.mark.parametrize(
    "lastmod",
    ["updated_at", Coalesce("updated_at", "published_at"), lambda page: page.updated_at],
    ids=["field", "expression", "method"],
)
def test_the_newest_come_first_and_the_undated_never(suffix, lastmod):
    add(upto(5), updated_at={1: hours(2), 2: hours(9), 3: None, 4: hours(1), 5: hours(5)}.get)
    register(Page, lastmod=lastmod, feed_limit=3, limit=2, videos=video())
    parsed = feed(f"/sitemap-page.{suffix}")
    assert [entry.link for entry in parsed.entries] == urls([2, 5, 1])
    assert [instant(entry) for entry in parsed.entries] == [hours(9), hours(5), hours(2)]
    assert instant(parsed.feed) == hours(9)


def test_an_aggregate_can_date_a_feed():
    add(upto(3))
    Comment.objects.bulk_create(
        Comment(page_id=key, created=hours(hour)) for key, hour in [(1, 1), (1, 5), (2, 3)]
    )
    register(Page, lastmod=Max("comments__created"))
    assert locs("page", "atom") == urls([1, 2])


@pytest.mark.parametrize(
    ("items", "keys"),
    [
        (lambda: Page.objects.order_by("pk")[:3], [3, 2, 1]),
        (lambda: Page.objects.filter(pk=1).union(Page.objects.filter(pk=4)), [4, 1]),
        (lambda: Page.objects.filter(pk__gt=2).distinct().order_by("pk"), [4, 3]),
    ],
    ids=["sliced", "combined", "ordered"],
)
def test_any_queryset_has_a_feed(items, keys):
    add(upto(4), updated_at=hours)
    register(Page, lastmod="updated_at")(type("S", (ModelSource,), {"items": lambda _: items()}))
    assert locs("page", "atom") == urls(keys)


@every_feed
def test_a_feed_reads_its_hundred_rows_and_not_the_table(suffix):
    add(upto(3000), updated_at=hours)
    read = []

    def location(page):
        read.append(page.pk)
        return page.get_absolute_url()

    register(Page, location=location, lastmod="updated_at", videos=video())
    with queries() as sql:
        assert locs("page", suffix) == urls(range(3000, 2900, -1))
    assert len(read) <= 200
    assert sum(not query.endswith("LIMIT 3") for query in sql) <= 2  # The others check three rows.
    assert all("LIMIT" in query or " IN (" in query for query in sql)


def test_rows_that_are_left_out_do_not_shorten_the_feed():
    add(upto(30), updated_at=NOON)
    register(
        Page,
        location=lambda page: None if page.pk % 10 else page.get_absolute_url(),
        lastmod="updated_at",
        feed_limit=3,
    )
    assert sorted(locs("page", "rss")) == urls([10, 20, 30])


def test_the_limit_counts_entries_and_not_rows():
    add(upto(3), updated_at=hours)
    register(
        Page,
        entries=lambda page: [Entry(f"/p/{page.pk}/"), Entry(f"/p/{page.pk}/b/", lastmod=NOON)],
        lastmod="updated_at",
        feed_limit=3,
    )
    assert locs("page", "atom") == urls([3, 2, 1])


@every_feed
@pytest.mark.parametrize("source", ["no lastmod", "null dates", "no rows", "list"])
def test_no_dates_means_no_feed(suffix, source):
    add([] if source == "no rows" else upto(2))
    if source == "list":
        register_list("/a/", name="page", videos=video())
    else:
        register(Page, lastmod=None if source == "no lastmod" else "updated_at", videos=video())
    response = get(f"/sitemap-page.{suffix}")
    assert response.status_code == 404
    assert b"lastmod" in response.content


@every_feed
def test_titles_default_to_the_name_and_the_url(suffix):
    entries = [Entry("/p/1/", title="One", lastmod=hours(1)), Entry("/p/2/", title=" \x00")]
    register_list(*entries, lastmod=NOON, videos=video())
    root = etree.fromstring(body(f"/sitemap-list.{suffix}"))
    titles = [title.text for title in root.iter("title", "{http://www.w3.org/2005/Atom}title")]
    assert titles == ["list", "One", f"{ORIGIN}/p/2/"]


@pytest.mark.parametrize("suffix", ["rss", "atom"])
def test_a_day_keeps_its_date_and_sorts_among_moments(suffix):
    dates = [hours(-13), date(2024, 1, 8), hours(-11)]
    register_list(*(Entry(f"/p/{n}/", lastmod=day) for n, day in enumerate(dates, 1)))
    entries = feed(f"/sitemap-list.{suffix}").entries
    assert [entry.link for entry in entries] == urls([3, 2, 1])
    assert instant(entries[1]) == hours(-12)


@every_feed
def test_the_first_visitors_language_and_time_zone_leave_no_trace(suffix):
    for name in ("first", "second"):
        entry = Entry("/p/1/", lastmod=date(2024, 1, 8), title=gettext_lazy("Yes"))
        register_list(entry, name=name, feed_title=gettext_lazy("No"), videos=video())
    with translation.override("de"), timezone.override("Asia/Tokyo"):
        abroad = body(f"/sitemap-first.{suffix}")
    assert abroad.replace(b"first", b"second") == body(f"/sitemap-second.{suffix}")


def test_atom_has_what_its_standard_requires():
    register_list(Entry("/p/1/", lastmod=NOON))
    parsed = feed("/sitemap-list.atom")
    assert parsed.version == "atom10"
    assert (parsed.feed.id, parsed.feed.author) == (f"{ORIGIN}/sitemap-list.atom", "list")
    assert parsed.entries[0].id == f"{ORIGIN}/p/1/"


def test_rss_has_what_its_standard_requires():
    register_list(Entry("/p/1/", lastmod=NOON))
    parsed = feed("/sitemap-list.rss")
    assert parsed.version == "rss20"
    assert (parsed.feed.link, parsed.feed.description) == (f"{ORIGIN}/", "list")
    assert parsed.entries[0].published == "Mon, 08 Jan 2024 12:00:00 +0000"


def test_news_is_dated_by_publication():
    now = timezone.now()
    add(upto(3), title="T", published_at=lambda key: now - timedelta(hours=20 * key))
    attributes = {"publication_name": "N", "publication_date": "published_at", "title": "title"}
    register(Page, name="news")(type("News", (NewsSource,), attributes))
    assert locs("news", "rss") == urls([1, 2])


def test_media_rss_lists_only_pages_with_videos():
    add(upto(30), updated_at=hours)
    register(
        Page, lastmod="updated_at", feed_limit=2, videos=lambda p: video() if p.pk < 4 else None
    )
    assert locs("page", "mrss") == urls([3, 2])


def test_a_source_without_videos_has_no_media_rss_and_reads_no_row():
    add(upto(3), updated_at=hours)
    register(Page, lastmod="updated_at")
    with queries() as sql:
        assert get("/sitemap-page.mrss").status_code == 404
    assert sql == []


def test_media_rss_has_the_tags_that_google_reads():
    player = video(content_loc=None, player_loc="/play?a=1&b=2", deny_countries=["DE", "AT"])
    register_list(Entry("/p/1/", lastmod=NOON, videos=[video(duration=90), player]))
    file, embedded = etree.fromstring(body("/sitemap-list.mrss")).iter(f"{MEDIA}content")
    assert file.attrib == {"medium": "video", "url": f"{ORIGIN}/v.mp4", "duration": "90"}
    assert file.findtext(f"{MEDIA}title") == "T"
    assert file.findtext(f"{MEDIA}description") == "D"
    assert file.find(f"{MEDIA}thumbnail").get("url") == f"{ORIGIN}/t.jpg"
    assert embedded.attrib == {"medium": "video"}
    assert embedded.find(f"{MEDIA}player").get("url") == f"{ORIGIN}/play?a=1&b=2"
    rule = embedded.find(f"{MEDIA}restriction")
    assert (rule.text, rule.attrib) == ("de at", {"type": "country", "relationship": "deny"})


def test_robots_txt_names_only_advertised_feeds_and_needs_no_database(settings):
    register(Page, lastmod="updated_at", advertise_feed=True)
    register(Page, name="quiet", lastmod="updated_at")
    with database_down():
        lines = body("/robots.txt").decode().splitlines()
    assert [line for line in lines if line.startswith("Sitemap:")] == [
        f"Sitemap: {ORIGIN}/sitemap.xml",
        f"Sitemap: {ORIGIN}/sitemap-page.atom",
    ]
    settings.SITEMAPS_BLOCK_CRAWLERS = True
    assert b"Sitemap:" not in body("/robots.txt")
