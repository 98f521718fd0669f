"""What holds for all formats alike."""

import gzip
from datetime import timedelta

import pytest
from django.db.models import F
from lxml import etree
from usp.fetch_parse import SitemapFetcher

from sitemaps_app import Entry, Route, invalidate, register
from tests import examples
from tests.crawler import ORIGIN, get, index
from tests.declare import register_list
from tests.formats.readers import FEEDS, SECTIONS, HtmlPage, body, feed, locs, video
from tests.spies import database_down, queries
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, unseen, upto, urls

every_format = pytest.mark.parametrize("suffix", SECTIONS + FEEDS)
MARKUP = "</title><script>alert('x')</script> & &amp; \"]]> <!-- {{ 7 }} %s ü 日本 🎉"
BAD_TEXTS = pytest.mark.parametrize(
    ("text", "written"),
    [
        (MARKUP, MARKUP),
        ("a\x00b\x08c\x0bd\x1be\ufffef\ud800g", "abcdefg"),
        ("one\ntwo\u2028three", "one\ntwo\u2028three"),
    ],
    ids=["markup", "control characters", "line breaks"],
)


def earlier(key):
    """Dates by which newest first is also key order."""
    return NOON - timedelta(hours=key)


@pytest.fixture
def pages(site):
    add(upto(3), updated_at=earlier)
    register(Page, lastmod="updated_at", videos=video())


@every_format
def test_other_parsers_read_the_same_urls(suffix, live_server, settings):
    settings.SITEMAPS_BASE_URL = live_server.url
    add(upto(3), updated_at=earlier, slug=lambda key: ["a&b'c", "ü 日", "<50%>"][key - 1])
    location = Route("text", args=[F("slug")])
    register(Page, location=location, lastmod="updated_at", videos=video())
    paths = ["a&b'c", "%C3%BC%20%E6%97%A5", "%3C50%25%3E"]
    expected = [f"{live_server.url}/t/{path}" for path in paths]
    assert locs("page", suffix) == expected
    if suffix != "html":
        sitemap = SitemapFetcher(f"{live_server.url}/sitemap-page.{suffix}", 0).sitemap()
        assert [page.url for page in sitemap.all_pages()] == expected


@pytest.mark.parametrize("suffix", SECTIONS)
def test_a_part_holds_the_same_rows_in_each_spelling(suffix):
    add([1, 2, 3, 7])
    register(Page, limit=2)
    assert [locs(f"page-{part}", suffix) for part in (1, 2, 4)] == [
        urls([1, 2]),
        urls([3]),
        urls([7]),
    ]
    assert get(f"/sitemap-page-3.{suffix}").status_code == 404


@pytest.mark.parametrize(
    ("suffix", "content_type"),
    [
        ("xml.gz", "application/gzip"),
        ("txt", "text/plain; charset=utf-8"),
        ("rss", "application/rss+xml; charset=utf-8"),
        ("atom", "application/atom+xml; charset=utf-8"),
        ("mrss", "application/rss+xml; charset=utf-8"),
        ("html", "text/html; charset=utf-8"),
    ],
)
def test_content_types(pages, suffix, content_type):
    assert get(f"/sitemap-page.{suffix}")["Content-Type"] == content_type


def test_the_index_lists_only_xml(pages):
    assert index().locs == [f"{ORIGIN}/sitemap-page-1.xml"]


@every_format
def test_a_second_request_needs_no_query(pages, suffix):
    first = body(f"/sitemap-page.{suffix}")
    with queries() as sql:
        assert body(f"/sitemap-page.{suffix}") == first
    assert sql == []


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("address", "suffix"),
    [("page", suffix) for suffix in SECTIONS + FEEDS] + [("page-1", suffix) for suffix in SECTIONS],
)
def test_changes_show_at_once(pages, address, suffix):
    assert locs(address, suffix) == urls([1, 2, 3])
    Page(pk=4, updated_at=earlier(4)).save()
    assert locs(address, suffix) == urls([1, 2, 3, 4])
    Page.objects.get(pk=2).delete()
    assert locs(address, suffix) == urls([1, 3, 4])
    with unseen():
        add([5], updated_at=earlier)
    assert locs(address, suffix) == urls([1, 3, 4])
    invalidate(Page)
    assert locs(address, suffix) == urls([1, 3, 4, 5])


@every_format
def test_a_failure_gives_a_503_or_the_last_good_copy(pages, suffix, log, later):
    with database_down():
        assert get(f"/sitemap-page.{suffix}").status_code == 503
    later(minutes=1)
    assert locs("page", suffix) == urls([1, 2, 3])
    later(hours=2)
    with database_down():
        assert locs("page", suffix) == urls([1, 2, 3])
    assert len(log.errors) == 2


@every_format
def test_a_bad_row_costs_only_itself(suffix, log):
    add(upto(3), updated_at=earlier)
    register(
        Page,
        location=lambda page: f"/p/{page.pk}/" if page.pk != 2 else "javascript:alert(1)",
        lastmod="updated_at",
        videos=video(),
    )
    assert locs("page", suffix) == urls([1, 3])
    assert len(log.warnings) == 1


@every_format
def test_robots_rules_apply(pages, suffix, settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/p/2/"]}}
    assert locs("page", suffix) == urls([1, 3])


@every_format
def test_a_title_that_fails_costs_only_the_title(suffix, log):
    add(upto(2), updated_at=earlier)
    register(Page, title=lambda page: {1: "One"}[page.pk], lastmod="updated_at", videos=video())
    assert locs("page", suffix) == urls([1, 2])


@pytest.mark.parametrize("suffix", ["xml.gz", "txt", *FEEDS])
def test_an_unchanged_file_is_not_sent_again(pages, suffix):
    url = f"/sitemap-page.{suffix}"
    assert get(url, if_none_match=get(url)["ETag"]).status_code == 304
    assert get(url, method="POST").status_code == 405


@pytest.mark.parametrize("suffix", ["txt", *FEEDS, "html"])
def test_gzip_middleware_packs_once(pages, suffix, settings):
    plain = body(f"/sitemap-page.{suffix}")
    settings.MIDDLEWARE = ["django.middleware.gzip.GZipMiddleware"]
    response = get(f"/sitemap-page.{suffix}", accept_encoding="gzip")
    assert response["Content-Encoding"] == "gzip"
    assert gzip.decompress(response.content) == plain


@BAD_TEXTS
@every_format
def test_bad_text_stays_text(suffix, text, written):
    clip = video(title=text, description=text)
    register_list(Entry("/p/1/", title=text, lastmod=NOON, videos=clip), feed_title=text)
    assert locs("list", suffix) == urls([1])
    url = f"/sitemap-list.{suffix}"
    if suffix == "html":
        page = HtmlPage(url)
        assert [page.heading, *page.texts("//title"), *page.titles] == [written] * 3
        assert HtmlPage("/sitemap.html").texts("//h2") == [written]
    elif suffix in FEEDS:
        root = etree.fromstring(body(url))
        titles = [element.text for element in root.iter("{*}title")]
        assert titles == [written] * (3 if suffix == "mrss" else 2)
        assert not list(root.iter("{*}script"))


@BAD_TEXTS
def test_bad_text_stays_text_in_the_name_of_a_part(text, written):
    register_list("/a/", "/b/", limit=1, feed_title=text)
    assert HtmlPage("/sitemap.html").texts("//li/a")[0] == f"{written}, part 1"
    assert HtmlPage("/sitemap-list-2.html").heading == f"{written}, part 2"


@pytest.mark.parametrize("suffix", ["rss", "mrss"])
def test_rss_descriptions_do_not_pass_text_off_as_html(suffix):
    """Readers render RSS's description as HTML."""
    register_list(Entry("/p/1/", lastmod=NOON, videos=video()), feed_title="<b>Bold</b>")
    assert "<b>" not in feed(f"/sitemap-list.{suffix}").feed.description


@pytest.mark.parametrize(
    "name",
    [
        *("page.json", "page.gz", "page.txt.gz", "page.XML", "page.xml.gz.gz", "page.htm", "page"),
        *(f"page-1.{suffix}" for suffix in FEEDS),
        *(f"unknown.{suffix}" for suffix in SECTIONS + FEEDS),
    ],
)
def test_other_names_fall_through_to_the_site(pages, name, settings):
    settings.ROOT_URLCONF = "tests.formats.catch_all_urls"
    assert body(f"/sitemap-{name}") == b"the site's own view"


def test_the_docs_feed_example():
    add(upto(60), updated_at=earlier, title="Hello")
    examples.run("docs/formats.md", "Feeds", Article=Page)
    parsed = feed("/sitemap-articles.atom")
    assert (parsed.feed.title, parsed.entries[0].title) == ("Magazine", "Hello")
    assert [entry.link for entry in parsed.entries] == urls(upto(50))
    assert f"Sitemap: {ORIGIN}/sitemap-articles.atom\n" in body("/robots.txt").decode()
