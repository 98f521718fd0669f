"""Pages that Django's LoginRequiredMiddleware closes are left out."""

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.sitemaps import Sitemap
from django.http import HttpResponse
from django.urls import include, path, register_converter, set_script_prefix
from django.utils.translation import get_language

from sitemaps_app import Entry, register
from tests.crawler import ORIGIN, crawl, get, listed
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, urls

LOGIN = "django.contrib.auth.middleware.LoginRequiredMiddleware"
BEFORE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]


class OwnRules(LoginRequiredMiddleware):
    pass


class PageConverter:
    regex = "[0-9]+"

    def to_python(self, value):
        return Page.objects.get(pk=value)


def private(request, **kwargs):
    return HttpResponse()


@login_not_required
def public(request, **kwargs):
    return HttpResponse()


register_converter(PageConverter, "login_page")
urlpatterns = [
    path("", include("sitemaps_app.urls")),
    path("open/", public),
    path("p/<int:pk>/", private),
    path("bücher/", private),
    path("row/<login_page:page>/", public),
    *i18n_patterns(path("about/", public), path("account/", private)),
]


@pytest.fixture(autouse=True)
def _login_wall(site, settings):
    settings.ROOT_URLCONF = __name__
    settings.MIDDLEWARE = [*BEFORE, LOGIN]


def test_exactly_the_pages_that_a_visitor_may_open_are_listed():
    paths = ["/open/", "/open/?a=1", "/de/about/", "/p/1/", "/p/1/?a=1", "/bücher/", "/de/account/"]
    register_list(*paths)
    opened = [ORIGIN + each for each in paths if get(each).status_code == 200]
    assert listed() == opened == [ORIGIN + each for each in paths[:3]]


@pytest.mark.parametrize("suffix", ["xml", "txt", "atom", "html"])
def test_no_format_gives_away_an_address_or_a_title(suffix, settings):
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": []}]
    add([1], title="Secret", slug="/p/1/")
    add([2], title="Welcome", slug="/open/")
    register(Page, location="slug", title="title", lastmod=NOON)
    text = get(f"/sitemap-page.{suffix}").text
    assert "/open/" in text
    assert "/p/1/" not in text
    assert "Secret" not in text


def test_a_source_that_is_all_private_is_not_in_the_index():
    add([1, 2])
    register(Page)
    register_list("/open/")
    assert listed() == [f"{ORIGIN}/open/"]


def test_a_sitemap_class_in_several_languages():
    class Pages(Sitemap):
        i18n = alternates = True
        languages = ["en", "de"]

        def items(self):
            return ["about", "account"]

        def location(self, item):
            return f"/{get_language()}/{item}/"

    register(Pages)
    assert listed() == [f"{ORIGIN}/en/about/", f"{ORIGIN}/de/about/"]


def test_no_link_leads_to_a_private_translation():
    links = {"en": "/en/about/", "de": "/de/account/", "ja": "https://other.test/p/1/"}
    register_list(Entry("/en/about/", alternate_urls=links))
    assert crawl()[0].alternates == {"en": f"{ORIGIN}/en/about/", "ja": links["ja"]}


def test_a_url_that_does_not_resolve_stays():
    register_list("/flat-page/", "/row/404/")
    assert listed() == [f"{ORIGIN}/flat-page/", f"{ORIGIN}/row/404/"]


def test_a_site_under_a_path(settings):
    settings.FORCE_SCRIPT_NAME = "/shop"
    register_list("/shop/open/", "/shop/p/1/", "/p/1/")
    set_script_prefix("/shop/")
    try:
        assert listed(f"{ORIGIN}/shop/sitemap.xml") == [f"{ORIGIN}/shop/open/", f"{ORIGIN}/p/1/"]
    finally:
        set_script_prefix("/")


def test_a_subclass_is_not_judged_and_a_deploy_of_the_class_shows_at_once(settings):
    add([1])
    register(Page)
    register_list("/open/")
    settings.MIDDLEWARE = [*BEFORE, f"{__name__}.OwnRules"]
    assert listed() == [*urls([1]), f"{ORIGIN}/open/"]
    settings.MIDDLEWARE = [*BEFORE, LOGIN]
    assert listed() == [f"{ORIGIN}/open/"]
