from datetime import datetime, timedelta

import pytest
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from sitemaps_app import NewsSource, Route, Video, register
from tests import examples
from tests.crawler import ORIGIN, crawl, fetch, index, listed, section, sections
from tests.testapp.models import Page
from tests.testapp.rows import add, upto, urls

pytestmark = pytest.mark.usefixtures("later")
BOTH_PATHS = pytest.mark.parametrize(
    "options", [{}, {"location": Route("page", args=[F("pk")])}], ids=["method", "route"]
)


def register_news(**options):
    @register(Page, name="news", **options)
    class News(NewsSource):
        publication_name = "The Daily"
        publication_date = "published_at"
        title = "title"


def publish(hours_ago, **fields):
    """Add a row for each key of a dict of ages."""
    dates = {key: timezone.now() - timedelta(hours=hours) for key, hours in hours_ago.items()}
    add(dates, published_at=dates.get, **{"title": "Title", **fields})


@BOTH_PATHS
def test_an_entry_has_the_publication_date_and_title(options, settings):
    settings.LANGUAGE_CODE = "de-at"
    publish({1: 0})
    register_news(**options)
    news = crawl()[0].news
    assert datetime.fromisoformat(news.pop("publication_date")) == timezone.now()
    assert news == {"name": "The Daily", "language": "de", "title": "Title"}


@BOTH_PATHS
def test_the_last_48_hours_are_listed_newest_first(options):
    publish({1: 47.9, 2: 48.1, 3: -0.1, 4: 1, 5: 20})
    add([6], title="A draft")
    register_news(**options)
    assert listed() == urls([4, 5, 1])


def test_the_date_may_come_from_a_method():
    publish({1: 47.9, 2: 48.1, 3: -0.1, 4: 1})
    register_news(publication_date=lambda page: page.published_at)
    assert listed() == urls([4, 1])


def test_old_rows_are_never_loaded():
    publish({1: 1, 2: 49, 3: -1})
    seen = set()
    register_news(location=lambda page: seen.add(page.pk) or f"/p/{page.pk}/")
    assert listed() == urls([1])
    assert seen == {1}


@BOTH_PATHS
def test_1001_articles_make_two_files(options):
    publish(dict.fromkeys(upto(1001), 1))
    register_news(**options)
    assert [len(file.locs) for file in sections()] == [1000, 1]
    assert sorted(listed()) == sorted(urls(upto(1001)))
    assert index("/sitemap-news.xml").locs == index().locs


def test_the_1000_count_each_language():
    publish(dict.fromkeys(upto(400), 1))
    register_news(i18n=True, location=lambda page: reverse("local", args=[page.pk]))
    items = crawl()
    assert len({item.loc for item in items}) == len(items) == 1200
    assert all(item.loc.startswith(f"{ORIGIN}/{item.news['language']}/") for item in items)


def test_a_day_with_no_news_has_an_empty_file_that_the_index_leaves_out():
    publish({1: 49})
    register_news()
    assert section("/sitemap-news.xml").locs == []
    assert index().locs == []


@pytest.mark.parametrize(("setting", "timeout"), [(3600, 300), (60, 60)])
def test_old_news_goes_with_the_clock_alone(setting, timeout, settings, later):
    settings.SITEMAPS_TIMEOUT = setting
    publish({1: 47.999, 2: 1})
    register_news()
    assert listed() == section("/sitemap-news.xml").locs == urls([2, 1])
    later(seconds=timeout - 1)
    assert listed() == section("/sitemap-news.xml").locs == urls([2, 1])
    later(seconds=2)
    assert listed() == section("/sitemap-news.xml").locs == urls([2])


@BOTH_PATHS
def test_an_article_is_listed_the_moment_that_it_falls_due(options, later):
    publish({1: 1, 2: -1 / 60})
    register_news(**options)
    later(seconds=59)
    assert listed() == section("/sitemap-news.xml").locs == urls([1])
    later(seconds=1)
    assert listed() == section("/sitemap-news.xml").locs == urls([2, 1])


@BOTH_PATHS
def test_an_article_with_no_title_is_no_news(options, log):
    publish({701: 1, 702: 2}, title={701: "Title", 702: " "}.get)
    register_news(**options)
    assert [item.loc for item in crawl() if item.news] == urls([701])
    assert "702" in log.warnings[0]
    assert "title" in log.warnings[0]


def test_all_four_extensions_fit_one_entry():
    publish({1: 1}, image="a.jpg")
    video = Video(thumbnail_loc="/t.jpg", title="T", description="D", content_loc="/v.mp4")
    links = {"de": "https://www.site.test/de/"}
    register_news(images="image", videos=video, alternate_urls=links, lastmod="published_at")
    file = section("/sitemap-news.xml")
    [item] = file.items
    assert item.news
    assert item.images
    assert item.videos
    assert item.alternates
    assert item.lastmod
    assert file.extensions == {"news", "image", "video", "xhtml"}


def test_a_file_declares_only_the_namespaces_its_source_can_use():
    publish({1: 1}, image="a.jpg")
    register_news()
    register(Page, name="bare")
    register(Page, name="pictures", images="image")
    assert fetch("/sitemap-news.xml").extensions == {"news"}
    assert fetch("/sitemap-bare.xml").extensions == set()
    assert fetch("/sitemap-pictures.xml").extensions == {"image"}
    assert index().extensions == set()


def test_the_docs_example():
    publish({1: 1, 2: 1, 3: 50}, live=lambda key: key != 2, language="ja")
    examples.run("docs/media.md", "News", Article=Page)
    [item] = section("/sitemap-news.xml").items
    assert (item.loc, item.news["language"]) == (f"{ORIGIN}/p/1/", "ja")
    assert section("/sitemap-articles.xml").locs == urls([1, 3])
