"""Findings about entries, alone and among each other."""

from datetime import date, timedelta

import pytest
from django.http import HttpResponse
from django.urls import include, path
from django.utils import timezone

from sitemaps_app import Entry, NewsSource, Video, register
from tests.audit import site
from tests.audit.site import found, hints, kinds
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, upto


def with_patterns(settings, *patterns):
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": [*patterns, site.urlpatterns[-1]]})


def test_duplicates_within_and_across_sources():
    add(upto(3))
    register(Page, limit=2, location=lambda page: f"/p/{page.pk % 2}/")
    register_list("/p/0/", "/other/")
    assert found() == [
        ("duplicate", "page", "3", f"{ORIGIN}/p/1/", "page, row 1, lists it already"),
        ("duplicate", "list", "'/p/0/'", f"{ORIGIN}/p/0/", "page, row 2, lists it already"),
    ]


def test_a_duplicate_within_a_file_is_reported_though_it_is_written_once():
    add(upto(3))
    register(Page, location=lambda page: f"/p/{page.pk % 2}/")
    assert found() == [
        ("duplicate", "page", "3", f"{ORIGIN}/p/1/", "page, row 1, lists it already")
    ]
    assert site.report()["sources"][0]["entries"] == 2


def test_a_duplicate_past_an_overflow_is_reported_once():
    add(upto(3))
    paths = {1: ["/a/", "/b/"], 2: ["/c/", "/d/"], 3: ["/a/"]}
    register(Page, limit=3, entries=lambda page: map(Entry, paths[page.pk]))
    assert [row for kind, row in found(fields=["kind", "row"]) if kind == "duplicate"] == ["3"]


def test_a_null_written_into_a_url(settings):
    with_patterns(
        settings,
        path("s/<slug:slug>/", lambda request, slug: HttpResponse(), name="slug"),
        path("", include("sitemaps_app.urls")),
    )
    add(upto(2), text={1: "Nonesuch"}.get)
    register(Page, location=lambda page: f"/s/{page.text}")
    assert found(fields=["kind", "row"]) == [("none-in-url", "2")]


def test_news_may_repeat_an_ordinary_source():
    add([1], title="News", published_at=timezone.now())
    register(Page)

    @register(Page, name="news")
    class News(NewsSource):
        publication_name, publication_date, title = "Daily", "published_at", "title"

    assert [tally["entries"] for tally in site.report()["sources"]] == [1, 1]
    assert found() == []


@pytest.mark.parametrize(
    "origin",
    ["https://other.test", "http://www.site.test", f"{ORIGIN}:8443", f"{ORIGIN}.other.test"],
)
def test_another_origin_is_reported_and_never_requested(origin):
    register_list(f"{origin}/a/")
    assert found(fields=["kind", "url"]) == [("other-host", f"{origin}/a/")]
    assert site.requests == []


def test_a_url_outside_the_directory(settings):
    with_patterns(settings, path("shop/", include("sitemaps_app.urls")))
    register_list("/shop/a/", "/shopping/")
    site.plant("/robots.txt", status=404)
    assert found(fields=["kind", "url"]) == [("outside-directory", f"{ORIGIN}/shopping/")]


def test_a_url_that_is_closed_to_one_engine(settings):
    settings.SITEMAPS_ROBOTS = {"Bingbot": {"disallow": ["/*.pdf$"]}, "GPTBot": {"disallow": "/"}}
    register_list("/a.pdf", "/a.pdf.html")
    assert found(fields=["kind", "url", "cause"]) == [
        ("blocked", f"{ORIGIN}/a.pdf", "Bingbot may not fetch it (Disallow: /*.pdf$)")
    ]


def test_the_sites_own_robots_txt_counts(settings):
    rules = "User-agent: *\nDisallow: /private/\nDisallow: /sitemap"
    rules += f"\nSitemap: {ORIGIN}/sitemap.xml"
    own = path("robots.txt", lambda request: HttpResponse(rules, "text/plain"))
    with_patterns(settings, own, site.urlpatterns[0])
    register_list("/private/a/", "/b/")
    assert found(fields=["kind", "url"]) == [
        ("blocked", f"{ORIGIN}/sitemap.xml"),
        ("blocked", f"{ORIGIN}/private/a/"),
    ]


@pytest.mark.parametrize(
    ("text", "is_blocked"),
    [
        ("\ufeffuser-agent:googlebot/2.1\r\n\r\nUser-agent: b\rDISALLOW : /bü # No.", True),
        ("User-agent: * all\nSitemap: /s.xml\nDisalow /b%c3", True),
        ("User-agent: Googlebot\nCrawl-delay: 1\nUser-agent: b\nDisallow: *ü", True),
        ("User-agent: Googlebot\nDisallow:\nUser-agent: b\nDisallow: /b", False),
        ("Disallow: /b\nUser-agent: *\nDisallow: b", False),
        ("User-agent: *bot\nUser-agent: Google\nDisallow: /b", False),
        (f"User-agent: *\n#{' ' * 512_000}\nDisallow: /b", False),
    ],
    ids=range(7),
)
def test_the_sites_own_robots_txt_is_read_as_google_reads_it(text, is_blocked, settings):
    own = path("robots.txt", lambda request: HttpResponse(text, "text/plain"))
    with_patterns(settings, own, site.urlpatterns[0])
    register_list("/bücher/")
    assert len({"blocked", "blocked-by-name"} & {*kinds(), *hints(fields=["kind"])}) == is_blocked


@pytest.mark.parametrize(
    ("rules", "barred"),
    [
        ({"*": {"disallow": "/media/"}}, {"a.png": "Googlebot-Image and Bingbot"}),
        ({"Googlebot": {"disallow": "/media/"}}, {"a.png": "Googlebot-Image"}),
        ({"Googlebot": {"disallow": "/media/"}, "Googlebot-Image": {}}, {}),
        ({"Googlebot-Image": {"disallow": "/*.jpg"}}, {"b.jpg": "Googlebot-Image"}),
        ({"Googlebot-Video": {"disallow": "/"}}, {"b.mp4": "Googlebot-Video"}),
    ],
)
def test_an_image_or_a_video_that_crawlers_may_not_fetch(rules, barred, settings):
    settings.SITEMAPS_ROBOTS = rules
    video = Video(title="T", description="D", thumbnail_loc="/b.jpg", content_loc="/b.mp4")
    images = ["/media/a.png", "https://cdn.test/media/c.png"]
    register_list("/first/", Entry("/a/", images=images, videos=video))
    findings = hints(fields=["kind", "url", "cause"])
    assert [(kind, url) for kind, url, _ in findings] == [("blocked-media", f"{ORIGIN}/a/")] * len(
        barred
    )
    for (_, _, cause), (name, crawlers) in zip(findings, barred.items(), strict=True):
        assert f"/{name}: {crawlers} may not fetch it" in cause


def test_robots_txt_may_not_fail(settings):
    own = path("robots.txt", lambda request: HttpResponse(status=503))
    with_patterns(settings, own, site.urlpatterns[0])
    register_list("/a/")
    assert kinds() == ["bad-status"]


def test_blocking_all_crawlers_is_said_once(settings):
    settings.SITEMAPS_BLOCK_CRAWLERS = True
    register_list("/a/", "/b/")
    assert found(fields=["kind", "url"]) == [("blocked", f"{ORIGIN}/robots.txt")]


def test_a_future_lastmod_goes_by_the_sites_time_zone(settings, time_machine):
    settings.TIME_ZONE = "Asia/Tokyo"
    now = NOON + timedelta(hours=4)  # There it is 01:00 on the 9th.
    time_machine.move_to(now, tick=False)
    register_list(
        Entry("/today/", lastmod=date(2024, 1, 9)),
        Entry("/tomorrow/", lastmod=date(2024, 1, 10)),
        Entry("/fast-clock/", lastmod=now + timedelta(seconds=30)),
        Entry("/later/", lastmod=now + timedelta(hours=1)),
    )
    assert found(fields=["kind", "url", "cause"]) == [
        ("future-lastmod", f"{ORIGIN}/tomorrow/", "lastmod is 2024-01-10"),
        ("future-lastmod", f"{ORIGIN}/later/", "lastmod is 2024-01-08T17:00:00+00:00"),
    ]


@pytest.mark.parametrize(
    ("rows", "lastmod", "is_reported"),
    [
        (5, lambda key: NOON, True),
        (4, lambda key: NOON, False),
        (5, lambda key: NOON + timedelta(days=key == 5), False),
        (5, lambda key: NOON if key > 1 else None, False),
        (5, lambda key: None, False),
    ],
)
def test_the_same_lastmod_everywhere(rows, lastmod, is_reported):
    add(upto(rows), updated_at=lastmod)
    register(Page, lastmod="updated_at", limit=2)
    assert kinds() == ["same-lastmod"] * is_reported


@pytest.mark.parametrize(
    ("rows", "imported", "seconds_apart", "is_reported"),
    [(300, 151, 2, True), (300, 150, 2, False), (300, 300, 5, False), (199, 199, 1, False)],
)
def test_dates_that_an_import_has_set(rows, imported, seconds_apart, is_reported, monkeypatch):
    def lastmod(key):
        if key > rows - imported:
            return NOON + timedelta(seconds=(rows - key) * seconds_apart - 90)
        return NOON - timedelta(days=key)

    monkeypatch.setattr("sitemaps_app.audit.dates._MAX_MINUTES_KEPT", 100)
    add(upto(rows), updated_at=lastmod)
    register(Page, lastmod="updated_at", limit=120)
    result = site.report("--strict", "--pages=0")
    causes = [each["cause"] for each in result["findings"] if each["kind"] == "bunched-lastmod"]
    cause = "151 of 300 dates lie in the 10 minutes from 2024-01-08 11:58 UTC"
    assert (result["ok"], causes) == (True, [cause] * is_reported)


def test_a_lastmod_of_now_is_caught_although_the_clock_moves(later):
    add(upto(5))
    register(Page, lastmod=lambda page: later(seconds=1) or timezone.now())
    [(kind, cause)] = found(fields=["kind", "cause"])
    assert kind == "same-lastmod"
    assert cause.endswith("the time of this check")


def test_hreflang_links_need_a_listed_page_that_links_back():
    register_list(
        Entry("/en/", alternate_urls={"en": "/en/", "de": "/de/", "ja": "/ja/", "fr": "/fr/"}),
        Entry("/de/", alternate_urls={"en": "/en/", "de": "/de/", "es": "https://es.test/"}),
    )
    register_list("/ja/", name="other")
    ja, fr = (f"its {code} link leads to {ORIGIN}/{code}/" for code in ("ja", "fr"))
    assert found(fields=["kind", "url", "cause"]) == [
        ("one-way-hreflang", f"{ORIGIN}/en/", f"{ja}, which does not link back"),
        ("unlisted-hreflang", f"{ORIGIN}/en/", fr),
    ]
    assert found("list") == []  # The sources that were not read might list them.


def test_hreflang_links_are_followed_between_the_listed_origins(settings):
    settings.SITEMAPS_BASE_URL = [ORIGIN, "https://de.test"]
    register_list("/", alternate_urls={"en": f"{ORIGIN}/", "de": "https://de.test/"})
    assert found() == []
    register_list("/a/", name="other", alternate_urls={"de": "https://de.test/b/"})
    assert found(fields=["kind", "url"]) == [
        ("unlisted-hreflang", f"{ORIGIN}/a/"),
        ("unlisted-hreflang", "https://de.test/a/"),
    ]


def test_signed_urls_are_named_without_their_signature():
    signed = "https://cdn.test/a.png?X-Amz-Expires=3600&X-Amz-Signature=secret"
    video = Video(title="T", description="D", thumbnail_loc=signed, content_loc="/a.mp4")
    register_list(
        Entry("/a/", images=signed), Entry("/b/", videos=video), Entry("/c/", images="/c.png?v=2")
    )
    assert set(kinds()) == {"skipped-image", "skipped-value", "skipped-video"}
    causes = str(found(fields=["cause"]))
    assert "'https://cdn.test/a.png' is signed" in causes
    assert "secret" not in causes


def test_a_date_before_1970_is_only_a_hint():
    register_list(Entry("/a/", lastmod=date(1927, 1, 1)))
    assert (kinds(), hints(fields=["kind"])) == ([], ["early-date"])


def test_so_is_a_ban_that_comes_of_a_name_cut_short(settings):
    settings.SILENCED_SYSTEM_CHECKS = ["sitemaps_app.W030"]
    settings.SITEMAPS_ROBOTS = {
        "Googlebot Image": {"disallow": "/a/"},
        "Bingbot": {"disallow": "/b/"},
    }
    register_list("/a/", "/b/")
    assert found(fields=["kind", "url"]) == [("blocked", f"{ORIGIN}/b/")]
    assert hints(fields=["kind", "url"]) == [("blocked-by-name", f"{ORIGIN}/a/")]
