"""The helpers for users' tests."""

import pytest
from django.core.cache import cache
from django.http import HttpResponse
from django.views.decorators.cache import cache_page

from sitemaps_app import ModelSource, register
from sitemaps_app.testing import assert_sitemap_ok, listed_urls
from tests import crawler
from tests.audit.site import plant, planted
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import add, upto, urls


def test_listed_urls_are_what_a_crawler_gets():
    add([*upto(25), 900])
    register(Page, limit=10)
    register_list("/R&D/ü/", "/p/1/")
    assert listed_urls() == crawler.listed()
    assert listed_urls(" List") == [f"{ORIGIN}/R&D/%C3%BC/", f"{ORIGIN}/p/1/"]


def test_listed_urls_cover_every_origin_unless_one_is_named(settings):
    other = "https://b.test"
    settings.SITEMAPS_BASE_URL = [ORIGIN, other]
    register_list("/a/")
    register_list("/b/", name="second", only_on=[other])
    assert listed_urls() == [f"{ORIGIN}/a/", f"{other}/a/", f"{other}/b/"]
    assert listed_urls("second") == [f"{other}/b/"]
    assert listed_urls(base_url=ORIGIN) == [f"{ORIGIN}/a/"]


def test_a_leftover_sitemap_fools_neither():
    add([1, 2])
    keys = [1]  # A change to this is no write, so the cached file stays.
    register(Page, items=lambda: Page.objects.filter(pk__in=keys))
    crawler.listed()
    keys.append(2)
    plant("/p/2/", status=404)
    assert crawler.listed() == urls([1])
    assert listed_urls() == urls([1, 2])
    with pytest.raises(AssertionError, match=f"page, row 2, {ORIGIN}/p/2/\n +404 Not Found"):
        assert_sitemap_ok()


def test_a_leftover_page_fools_nothing_and_the_cache_is_left_alone():
    status = 200
    register_list("/a/")
    planted["/a/"] = cache_page(60)(lambda request: HttpResponse(status=status))
    cache.set("mine", 1)
    crawler.get("/a/")
    assert_sitemap_ok()
    status = 404
    assert crawler.get("/a/").status_code == 200
    with pytest.raises(AssertionError, match="bad-status"):
        assert_sitemap_ok()
    assert cache.get("mine") == 1


@pytest.mark.parametrize(
    ("overrides", "origin"),
    [
        ({}, "http://testserver"),
        ({"SECURE_SSL_REDIRECT": True}, "https://testserver"),
        ({"SITEMAPS_BASE_URL": lambda request: "https://tenant.test"}, "https://tenant.test"),
        ({"SITEMAPS_BASE_URL": ["https://a.test"]}, "https://a.test"),
    ],
)
def test_the_origin_needs_no_setting(settings, overrides, origin):
    settings.SITEMAPS_BASE_URL, settings.ALLOWED_HOSTS = None, ["testserver"]
    for name, value in overrides.items():
        setattr(settings, name, value)
    add([1])
    register(Page)
    assert_sitemap_ok(strict=True)
    assert listed_urls() == urls([1], origin)
    assert listed_urls(base_url="https://C.test/") == urls([1], "https://c.test")


def test_strict_pages_and_sources_work_as_in_the_command():
    register_list("/a/", "/a/")
    register_list("/gone/", name="gone")
    plant("/gone/", status=410)
    assert_sitemap_ok("list")
    assert_sitemap_ok(pages=0)
    with pytest.raises(AssertionError, match="WARNING duplicate"):
        assert_sitemap_ok("list", strict=True)
    with pytest.raises(AssertionError, match="410 Gone"):
        assert_sitemap_ok(pages="all")


def test_a_failing_source_is_never_an_empty_list(log):
    @register(Page, name="broken")
    class Broken(ModelSource):
        def items(self):
            raise KeyError("shelf")

    register_list("no-such-view")
    with pytest.raises(KeyError, match="shelf"):
        listed_urls("broken")
    with pytest.raises(Exception, match=r"Every row .* NoReverseMatch"):
        listed_urls("list")


def test_a_wrong_declaration_fails_the_assertion():
    register_list("/a/", lastmodified="2024-01-08")
    with pytest.raises(AssertionError, match="E105"):
        assert_sitemap_ok()


def test_wrong_arguments_are_explained():
    with pytest.raises(AssertionError, match="No sitemap source is registered"):
        assert_sitemap_ok()
    register(Page)
    with pytest.raises(LookupError, match="The known ones: page"):
        listed_urls("pages")
    with pytest.raises(TypeError, match="The names: page"):
        listed_urls(Page)
    with pytest.raises(ValueError, match="has no scheme"):
        assert_sitemap_ok(base_url="www.site.test")
