"""`listed_from` and `listed_until`: right at the moment, with no write."""

from datetime import timedelta

import pytest
from django.core import checks
from django.db.models import F
from django.utils import timezone

from sitemaps_app import ModelSource, register
from tests.crawler import crawl, get, index, lifetime, listed, parts, section
from tests.examples import run
from tests.spies import queries
from tests.testapp.models import Page, Post
from tests.testapp.rows import NOON, add, urls

BOUNDS = {"listed_from": "published_at", "listed_until": "updated_at"}


def in_seconds(seconds):
    return None if seconds is None else timezone.now() + timedelta(seconds=seconds)


def schedule(rows):
    """By key, the seconds until a row comes and until it goes."""
    add(
        rows,
        published_at=lambda key: in_seconds(rows[key][0]),
        updated_at=lambda key: in_seconds(rows[key][1]),
    )


def ids():
    return [message.id[-4:] for message in checks.run_checks(tags=["sitemaps_app"])]


@pytest.mark.parametrize("limit", [2, 50_000])
@pytest.mark.parametrize(
    "options",
    [{}, {"location": lambda page: f"/p/{page.pk}/".lower()}, {"listed_from": F("published_at")}],
)
def test_rows_come_and_go_at_their_moments_in_every_format(limit, options, later, settings):
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": []}]
    schedule({1: (-9, None), 2: (-5, 90), 3: (-9, 0), 4: (None, 99), 5: (60, None), 7: (30, 120)})
    register(Page, limit=limit, lastmod=NOON, **{**BOUNDS, **options})
    for wait, keys in [
        (0, [1, 2]),
        (29, [1, 2]),
        (1, [1, 2, 7]),
        (30, [1, 2, 5, 7]),
        (30, [1, 5, 7]),
        (30, [1, 5]),
    ]:
        later(seconds=wait)
        assert listed() == urls(keys)
        assert get("/sitemap-page.atom").text.count("<entry>") == len(keys)
        if limit > 2:
            assert section("/sitemap-page.xml").locs == urls(keys)
            assert get("/sitemap-page.txt").text.split() == urls(keys)
            html = get("/sitemap-page.html").text
            assert [key for key in range(9) if f"/p/{key}/" in html] == keys


def test_only_files_with_a_moment_ahead_expire_early(later):
    schedule({1: (-5, None), 3: (-5, None), 4: (60, None)})
    register(Page, limit=2, **BOUNDS)
    assert parts() == ["page-1", "page-2"]
    ages = [lifetime(get(f"/sitemap{name}.xml")) for name in ("", "-page-1", "-page-2")]
    assert ages == [60, 3600, 60]
    later(seconds=61)
    with queries() as sql:
        section("/sitemap-page-1.xml")
    assert not sql


def test_the_manual(later):
    add([1, 2], Post, published_at=in_seconds(5), expires_at=lambda key: in_seconds(5 * key))
    run("docs/sources.md", "Scheduled rows", Post=Post)
    assert listed() == []
    later(seconds=5)
    assert [(item.loc, item.instant) for item in crawl()] == [(*urls([2]), timezone.now())]


def test_a_draft_is_listed_once_it_has_a_date(commit):
    schedule({1: (-5, None), 2: (None, None)})
    register(Page, **BOUNDS)
    assert listed() == urls([1])
    with commit():
        Page.objects.filter(pk=2).update(published_at=NOON)
    assert listed() == urls([1, 2])


def test_the_manual_lists_a_null_at_once_and_invents_no_date():
    add([1], Post)
    add([2], Post, updated_at=NOON)
    add([3], Post, published_at=in_seconds(60))
    run("docs/sources.md", 'When a null means "at once"', Post=Post)
    assert ids() == []
    assert [(item.loc, item.instant) for item in crawl()] == list(
        zip(urls([1, 2]), [None, NOON], strict=True)
    )
    assert index().items[0].instant == NOON


def test_a_day_counts_from_its_start_in_the_sites_time_zone(settings, time_machine):
    settings.TIME_ZONE = "Asia/Tokyo"
    time_machine.move_to(NOON.replace(hour=14, minute=59), tick=False)
    add([1, 2], day=lambda key: NOON.date() + timedelta(days=key - 1))
    register(Page, listed_from="day")
    assert listed() == urls([1])
    time_machine.shift(60)
    assert listed() == urls([1, 2])


@pytest.mark.parametrize("has_time", [True, False])
def test_one_date_may_serve_for_all_rows(has_time, settings, time_machine):
    settings.TIME_ZONE = "UTC"
    start = NOON.replace(hour=0) + timedelta(days=1)
    end = start + timedelta(days=1)
    add([1], updated_at=NOON)
    first, last = (start, end) if has_time else (start.date(), end.date())
    register(Page, lastmod="updated_at", listed_from=first, listed_until=last)
    second = timedelta(seconds=1)
    for moment, before, after in [(start, [], [1]), (end, [1], [])]:
        time_machine.move_to(moment - second, tick=False)
        assert listed() == urls(before)
        time_machine.move_to(moment, tick=False)
        assert listed() == urls(after)


@pytest.mark.parametrize("lastmod", ["updated_at", "day", lambda page: page.updated_at])
def test_lastmod_is_never_before_listed_from(lastmod, later):
    add([1], updated_at=NOON, day=NOON.date(), published_at=(due := in_seconds(-60)))
    add([2], updated_at=in_seconds(-200_000), day=NOON.date() + timedelta(days=9))
    register(Page, lastmod=lastmod, listed_from="published_at", feed_limit=1)
    assert crawl()[0].instant == index().items[0].instant == due
    assert "/p/1/" in get("/sitemap-page.atom").text


def test_a_save_that_moves_the_moment_counts(later, commit):
    schedule({1: (-5, None), 2: (900, None)})
    register(Page, **BOUNDS)
    assert listed() == urls([1])
    with commit():
        Page(pk=2, published_at=in_seconds(5)).save(update_fields=["published_at"])
    assert listed() == urls([1])
    later(seconds=5)
    assert listed() == urls([1, 2])


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"listed_from": "publish_at"}, "E115"),
        ({"listed_until": "slug"}, "E115"),
        ({"listed_from": "comments__created"}, "E115"),
        ({"listed_from": lambda page: page.day}, "E128"),
        ({"listed_from": 5}, "E128"),
        ({"listed_from": "day", "items": lambda: Page.objects.all()[:5]}, "E128"),
        ({"items": Page.objects.filter(published_at__lte=timezone.now())}, "W104"),
        ({"items": Page.objects.filter(day__lte=timezone.now().date())}, "W104"),
        ({"items": Page.objects.filter(published_at__lte=NOON)}, None),
        ({"listed_from": " published_at "}, None),
    ],
)
def test_slips(options, code):
    register(Page, **options)
    assert ids() == ([code] if code else [])


def test_a_helper_of_that_name_goes_on_working():
    @register(Page)
    class Pages(ModelSource):
        def listed_from(self):
            return NOON

    add([1])
    assert (ids(), listed()) == (["W103"], urls([1]))


def test_a_translation_in_another_section_is_linked_to_only_while_it_is_listed(later):
    schedule({1: (-5, None), 9: (-5, 60)})
    Page.objects.update(slug="same", language="en")
    Page.objects.filter(pk=9).update(language="de")
    register(Page, limit=2, language=F("language"), translation_key="slug", **BOUNDS)
    assert set(crawl()[0].alternates) == {"en", "de"}
    later(seconds=60)
    assert [set(item.alternates) for item in crawl()] == [{"en"}]
