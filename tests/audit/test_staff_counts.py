"""The staff page's figures are current, or say that they are not."""

# ruff: noqa: F811

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone
from django.utils.translation import get_language

from sitemaps_app import register
from tests import crawler
from tests.audit.staff_page import PAGE, cells, no_budget, opened, staff, steps, words  # noqa: F401
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import add, upto


def figures(client):
    found = cells(opened(client), "page")
    return found["State"], found["Pages"], found["Problems"]


def groups(client):
    return [words(each) for each in opened(client).xpath("//*[@id='files-page']/h4")]


@pytest.fixture(params=["an edit", "a scheduled row"])
def third_page(request, commit, later):
    """Two pages have been crawled, and a third has appeared since."""
    now = timezone.now()
    add(upto(2), published_at=now - timedelta(days=1))
    if request.param == "a scheduled row":
        add([3], published_at=now + timedelta(minutes=1))
    register(Page, listed_from="published_at")
    assert len(crawler.listed()) == 2
    later(minutes=2)
    if request.param == "an edit":
        with commit():
            Page.objects.create(pk=3, published_at=now)


def test_a_count_is_current(staff, any_size, third_page):
    assert figures(staff) == ("Up to date", "3", "0")


def test_a_count_that_there_was_no_time_for_says_so(staff, third_page, no_budget):
    assert figures(staff) == ("Out of date", "2 (old count)", "0 (old count)")
    assert "2 pages and 0 problems (with old counts)" in words(opened(staff))


def test_it_says_when_the_cache_did_not_keep_the_files(staff, settings):
    backend = "django.core.cache.backends.locmem.LocMemCache"
    options = {"MAX_ENTRIES": 30}  # As 400 groups are to the default of 300.
    settings.CACHES = {"default": {"BACKEND": backend, "LOCATION": "small", "OPTIONS": options}}
    register_list("/a/")
    add(upto(40), number=lambda key: key)
    register(Page, split_by="number")
    text = words(steps(staff, f"{PAGE}?build=1")[-1])
    assert "Finished, but the cache did not keep all the files of: list, page." in text
    assert "Finished building" not in text


def test_a_group_shows_its_value_and_its_count(staff):
    add(upto(4), text=lambda key: {1: "Shoes & <Boots>", 4: None}.get(key, "hats"))
    register(Page, split_by="text", limit=1)
    steps(staff, f"{PAGE}?build=1")
    assert sorted(groups(staff)) == ["Other: 1 page", "Shoes & <Boots>: 1 page", "hats: 2 pages"]


def test_a_group_that_is_not_built_shows_its_rows(staff, large):
    add(upto(3), number=lambda key: key // 2)
    register(Page, split_by="number")
    assert groups(staff) == ["0: 1 row, not built yet", "1: 2 rows, not built yet"]


@pytest.mark.parametrize(
    "options",
    [{"i18n": True, "languages": ["de", "ja"]}, {"language": F("language")}],
    ids=["i18n", "a row for each"],
)
def test_a_language_has_its_own_name(staff, options):
    add(upto(2), language=lambda key: ["de", "ja"][key % 2])
    register(Page, split_by="language", location=lambda p: f"/{get_language()}/{p.pk}/", **options)
    assert [text.partition(":")[0] for text in groups(staff)] == ["Deutsch", "日本語"]
