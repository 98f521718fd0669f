import re
import sys
from datetime import date
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest
from django.conf import global_settings
from django.conf.urls.i18n import i18n_patterns
from django.contrib.sitemaps import GenericSitemap
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.core.management.base import SystemCheckError
from django.db import connections
from django.db.models import F, Max, Q
from django.db.models.functions import Coalesce
from django.urls import include, path, reverse_lazy

from sitemaps_app import ModelSource, NewsSource, Route, Source, Video, register
from tests.spies import queries
from tests.testapp.models import Comment, Listed, Page, Tag
from tests.testapp.urls import view

ROOT = Path(__file__).parent.parent
NEWS = {"publication_name": "Daily", "publication_date": "published_at", "title": "title"}


@pytest.fixture
def _one_source():
    register(Tag)


def found(**options):
    with queries() as sql:
        messages = checks.run_checks(tags=["sitemaps_app"], **options)
    assert not sql
    return messages


def assert_only(code, words, **options):
    [message] = found(**options)
    assert message.id == f"sitemaps_app.{code}"
    assert message.is_serious() == code.startswith("E")
    assert message.hint
    assert words in str(message)
    assert len(str(message).splitlines()) == 2


def test_a_site_with_no_source_is_warned(settings):
    assert_only("W007", "sitemaps.py")
    settings.SITEMAPS_EXTRA = ["/blog/sitemap-posts.xml"]
    assert found() == []


def test_the_urls_are_refused_without_the_app(settings, monkeypatch):
    monkeypatch.delitem(sys.modules, "sitemaps_app.urls", raising=False)
    settings.INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app != "sitemaps_app"]
    with pytest.raises(ImproperlyConfigured, match="INSTALLED_APPS"):
        import_module("sitemaps_app.urls")


def test_the_checks_stop_manage_py():
    register(Page, lastmod="updated")
    with pytest.raises(SystemCheckError, match=r"register\(testapp.Page\).*lastmod"):
        call_command("check")


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"name": " Pages ", "changefreq": " Daily", "priority": 0, "limit": 1, "timeout": 0},
        {"lastmod": Max("comments__created"), "priority": F("rank"), "title": "title"},
        {"lastmod": Coalesce("updated_at", "published_at"), "location": lambda page: None},
        {"location": Route("slug", kwargs={"slug": F("slug")})},
        {"location": Route("page", args=[F("pk")])},
        {"location": Route("page", args=[F("childpage")]), "title": "childpage__title"},
        {"location": Route("slug", args=["the-only-page"])},
        {"images": ["image", "photos__file", "/static/logo.png"]},
        {"i18n": True, "languages": ["EN", "pt_BR"], "x_default": "en"},
        {"i18n": True, "x_default": Q(live=True)},
        {"language": F("language"), "translation_key": "translation_group", "x_default": True},
        {"alternate_urls": {"de": reverse_lazy("about"), "x-default": "https://other.test"}},
        {"depends_on": [Tag, "testapp.Comment"], "watch": False},
        {"depends_on": Tag},
        {**NEWS, "language": "fil"},
        {"lastmod": "seen", "items": lambda: Page.objects.annotate(seen=F("updated_at"))},
        # This items() runs a query, so its annotations cannot be known.
        {"lastmod": "seen", "items": lambda: Page.objects.filter(pk=Page.objects.count())},
    ],
)
def test_right_declarations_pass(attributes):
    register(Page, **attributes)
    assert found() == []


@pytest.mark.parametrize(
    ("attributes", "code", "words"),
    [
        ({"name": "my pages"}, "E102", "'my pages'"),
        ({"name": "a\nb"}, "E102", "name="),
        ({"last_mod": "updated_at"}, "E105", "Did you mean 'lastmod'?"),
        ({"date_field": "updated_at"}, "E105", "Call it lastmod"),
        ({"zzz": 1}, "E105", "Choose from"),
        ({"limit": 50_001}, "E108", "1 to 50,000"),
        ({"limit": "100"}, "E108", "'100'"),
        ({"limit": 0}, "E108", "limit is 0"),
        ({**NEWS, "limit": 1001}, "E108", "1 to 1,000"),
        ({"timeout": "1h"}, "E109", "seconds"),
        ({"timeout": -1}, "E109", "timeout is -1"),
        ({"watch": "no"}, "E110", "True or False"),
        ({"depends_on": ["testapp.Nope"]}, "E111", "'testapp.Nope'"),
        ({"lastmod": lambda self, page: None}, "E113", "lambda item"),
        ({"items": lambda self: []}, "E113", "items takes"),
        ({"entries": ["/a/"]}, "E113", "def entries"),
        ({"lastmod": "updated"}, "E115", "Did you mean 'updated_at'?"),
        ({"lastmod": "title"}, "E115", "TextField"),
        ({"lastmod": "comments__created"}, "E115", "Max("),
        ({"lastmod": Max("comments__made")}, "E115", "made"),
        ({"location": "get_absolute_url"}, "E115", "method"),
        ({"title": "Our pages"}, "E115", "a string names a field"),
        ({"images": ["image", "imgae"]}, "E115", "Did you mean 'image'?"),
        ({"location": Route("slug", kwargs={"slug": F("slog")})}, "E115", "'slug'"),
        ({"images": "photos"}, "E115", "'photos__file'"),
        ({"images": ["image", "tags"]}, "E115", "'tags__...'"),
        ({"title": "childpage"}, "E115", "'childpage__slug'"),
        ({"location": "childpage"}, "E115", "relation to testapp.ChildPage"),
        ({"location": Route("slug", kwargs={"slug": "slug"})}, "E117", "F('slug')"),
        ({"location": Route("page", args=["childpage__pk"])}, "E117", "F('childpage__pk')"),
        ({"changefreq": "often"}, "E116", "weekly"),
        ({"priority": 5}, "E116", "from 0 to 1"),
        ({"priority": "rank"}, "E116", "F('rank')"),
        ({"language": "language"}, "E116", "F('language')"),
        ({"i18n": True, "languages": ["en", "en-uk"]}, "E116", "'en-GB'"),
        ({"i18n": True, "languages": ["es-419"]}, "E116", "'es'"),
        ({"alternate_urls": {"en-uk": "/uk/"}}, "E116", "'en-GB'"),
        ({"alternate_urls": ["/de/"]}, "E116", "mapping"),
        ({"videos": Video(title="t")}, "E116", "thumbnail_loc"),
        ({"location": Route("nope")}, "E117", "'nope'"),
        ({"location": Route("shop:slug")}, "E117", "'shop:slug'"),
        ({"location": Route("slug", kwargs={"pk": F("pk")})}, "E117", "['pk']"),
        ({"location": Route("slug", args=[1], kwargs={"slug": "a"})}, "E117", "both"),
        ({"location": Route("slug", args=[lambda page: "a"])}, "E117", "F()"),
        ({"location": Route("slug", args=F("slug"))}, "E117", "list"),
        ({"location": Route("slug", kwargs=["slug"])}, "E117", "dict"),
        ({**NEWS, "title": None}, "E119", "title"),
        ({"publication_name": "Daily", "title": "title"}, "E119", "publication_date"),
        ({"languages": ["en"]}, "E120", "i18n = True"),
        ({"translation_key": "translation_group"}, "E120", "language"),
        ({"x_default": True}, "E120", "x_default"),
        ({"i18n": True, "language": "de"}, "E121", "one row"),
        ({"language": "de", "translation_key": "pk", "entries": list}, "E121", "alternate_urls"),
        ({"i18n": True, "limit": 2}, "E123", "3 codes"),
        ({"i18n": True, "languages": []}, "E123", "0 codes"),
        ({"i18n": True, "x_default": "fr"}, "E124", "en, de, ja"),
        ({"feed_limit": 0}, "E108", "feed_limit"),
        ({"feed_title": lambda: "News"}, "E125", "feed_title"),
        ({"advertise_feed": True}, "E126", "lastmod"),
    ],
)
def test_a_wrong_attribute(attributes, code, words):
    register(Page, **attributes)
    assert_only(code, words)


def declare(*bases, **body):
    return type("Mine", bases, {"__module__": "shop.sitemaps", **body})


def listing(self):
    return []


@pytest.mark.parametrize(
    ("registration", "code", "words"),
    [
        (lambda: register("testapp.Page", name="page"), "E101", "'testapp.Page'"),
        (lambda: register(Page)(declare()), "E101", "subclass of Source"),
        (lambda: register(Listed), "E101", "table"),
        (lambda: [register(Page), register(Tag, name="PAGE")], "E103", "register(testapp.Page)"),
        (lambda: [register(Page), register(Tag, name="page-2")], "E104", "section of 'page'"),
        (lambda: register(Page)(declare(ModelSource, priorty=1)), "E105", "shop.sitemaps.Mine"),
        (lambda: register(Page)(declare(ModelSource, get_lastmod=id)), "E105", "'lastmod'"),
        (lambda: register(Page)(declare(ModelSource, name="x")), "E105", "name= to register"),
        (lambda: register(Page)(declare(ModelSource, publication_name="x")), "E105", "NewsSource"),
        (lambda: register(declare(ModelSource)), "E106", "@register(YourModel)"),
        (lambda: register(declare(Source)), "E107", "items()"),
        (lambda: register(declare(Source, items=listing, __init__=lambda s, x: 0)), "E112", "init"),
        (lambda: register(declare(Source, items=listing, lastmod=F("x"))), "E114", "ModelSource"),
        (lambda: register(declare(Source, items=listing, lastmod="today")), "E116", "'today'"),
        (lambda: register(Comment), "E118", "get_absolute_url()"),
        (lambda: register(Page)(declare(NewsSource, **NEWS, limit=5000)), "E108", "1,000"),
    ],
)
def test_a_wrong_registration(registration, code, words):
    registration()
    assert_only(code, words)


def test_a_class_may_have_helpers_and_properties():
    @register(Page)
    class Pages(ModelSource):
        lastmod = "updated_at"

        def last_mod(self):
            """Close to an attribute, but that one is set."""

        def cheapest(self):
            """Close to none."""

        @property
        def priority(self):
            return Page.objects.count() / 100

    assert found() == []


def test_djangos_default_languages_are_refused(settings):
    settings.LANGUAGES = global_settings.LANGUAGES
    register(Page, i18n=True)
    assert_only("E122", "Set LANGUAGES")


@pytest.mark.parametrize(
    ("name", "value", "code", "words"),
    [
        ("BASE_URL", "www.site.test", "E001", "no scheme"),
        ("BASE_URL", ["https://a.test", "ftp://b.test"], "E001", "ftp://b.test"),
        ("BASE_URL", "https://a.test/shop/", "E001", "FORCE_SCRIPT_NAME"),
        ("BASE_URL", "https://a b.test", "E001", "host name"),
        ("BASE_URL", "https://me:secret@a.test", "E001", "password"),
        ("BASE_URL", {"https://a.test"}, "E001", "a list"),
        ("CACHE", "redis", "E002", "default"),
        ("TIMEOUT", None, "E003", "seconds"),
        ("BLOCK_CRAWLERS", "False", "E004", "True or False"),
        ("ROBOTS", "Disallow: /", "E005", "not a dict"),
        ("ROBOTS", {"*": {"disallow": ["/a\nAllow: /"]}}, "E005", "line break"),
        ("ROBOTS", {"Bot\nDisallow: /": {}}, "E005", "crawler's name"),
        ("ROBOTS", {"*": {"disallow": ["admin/"]}}, "E005", "start with /"),
        ("ROBOTS", {"*": {"dissallow": ["/admin/"]}}, "E005", "allow, disallow"),
        ("ROBOTS", {"*": ["/admin/"]}, "E005", "not a dict"),
        ("ROBOTS", {"*": {"crawl_delay": "slow"}}, "E005", "number"),
        ("ROBOTS", {"*": {"disallow": ["/" + "a" * 1000] * 600}}, "E006", "500 KiB"),
        ("ROBOTS", {"*": {"disallow": ["/*.xml$"]}}, "W004", "closes the sitemap index"),
        ("EXTRA", ["forum.xml"], "E007", "start it with /"),
        ("EXTRA", ["/sitemap.xml"], "E007", "itself"),
        ("EXTRA", ["/sitemap.xml.gz"], "W043", "own index"),
        ("INDEXNOW_KEY", "short", "E009", "8 to 128"),
        ("BASEURL", "https://a.test", "W001", "SITEMAPS_BASE_URL"),
    ],
)
@pytest.mark.usefixtures("_one_source")
def test_a_wrong_setting(settings, name, value, code, words):
    setattr(settings, f"SITEMAPS_{name}", value)
    assert_only(code, words)


def test_settings_as_people_type_them_pass(settings):
    settings.SITEMAPS_BASE_URL = [" HTTPS://WWW.Site.test/ ", "http://bücher.test:8000"]
    settings.SITEMAPS_ROBOTS = {" GPTBot ": {"Disallow": " / ", "Crawl-delay": "5"}}
    settings.SITEMAPS_EXTRA = " /forum.xml "
    assert found() == []


@pytest.mark.usefixtures("_one_source")
def test_indexnow_needs_a_base_url(settings):
    settings.SITEMAPS_INDEXNOW_KEY = "0123456789abcdef"
    assert found() == []
    settings.SITEMAPS_BASE_URL = None
    assert_only("W006", "SITEMAPS_BASE_URL")


@pytest.mark.parametrize(
    ("patterns", "code", "words"),
    [
        (lambda ours: [], "E008", 'include("sitemaps_app.urls")'),
        (lambda ours: [path("seo/", ours)], "W002", "/seo/sitemap.xml"),
        (lambda ours: i18n_patterns(path("", ours)), "W002", "i18n_patterns"),
        (lambda ours: [path("sitemap.xml", view), path("", ours)], "W003", "earlier"),
    ],
)
@pytest.mark.usefixtures("_one_source")
def test_wrong_urls(settings, patterns, code, words):
    settings.ROOT_URLCONF = type(
        "Urls", (), {"urlpatterns": patterns(include("sitemaps_app.urls"))}
    )
    assert_only(code, words)


@pytest.mark.parametrize(
    ("backend", "words"),
    [("locmem.LocMemCache", "only its own writes"), ("dummy.DummyCache", "every request")],
)
@pytest.mark.usefixtures("_one_source")
def test_a_deploy_is_warned_of_a_private_cache(settings, backend, words):
    settings.CACHES = {
        **settings.CACHES,
        "own": {"BACKEND": f"django.core.cache.backends.{backend}"},
    }
    settings.SITEMAPS_CACHE = "own"
    assert found() == []
    assert_only("W005", words, include_deployment_checks=True)


@pytest.mark.usefixtures("_one_source")
def test_a_shared_cache_passes_the_deploy_check(settings, tmp_path):
    backend = "django.core.cache.backends.filebased.FileBasedCache"
    settings.CACHES = {**settings.CACHES, "own": {"BACKEND": backend, "LOCATION": tmp_path}}
    settings.SITEMAPS_CACHE = "own"
    assert found(include_deployment_checks=True) == []


def test_the_docs_list_every_id():
    def ids(pattern):
        texts = (file.read_text(encoding="utf-8") for file in ROOT.glob(pattern))
        return {code for text in texts for code in re.findall(r"\b[EW][0-2]\d\d\b", text)}

    assert ids("sitemaps_app/**/*.py") == ids("docs/*.md")


def test_a_database_whose_driver_is_missing_is_left_alone(monkeypatch):
    monkeypatch.setitem(sys.modules, "oracledb", None)
    register(Page, lastmod="updated_at")
    register(GenericSitemap({"queryset": Tag.objects.all()}), name="tags")
    old = {"ENGINE": "django.db.backends.oracle", "ATOMIC_REQUESTS": False}
    with patch.dict(connections.settings, old=old):
        with pytest.raises((ImproperlyConfigured, ImportError), match="oracledb"):
            connections["old"]
        register(Page, name="more")
        assert checks.run_checks(tags=["sitemaps_app"]) == []
        call_command("sitemap_check")


def test_a_check_that_cannot_finish_stops_no_command(settings):
    def read():
        raise OSError("not mounted")

    register(Tag)
    settings.SITEMAPS_EXTRA = iter(read, None)
    assert {(each.id, each.is_serious()) for each in found()} == {("sitemaps_app.W042", False)}
    assert "not mounted" in found()[0].msg


def test_a_constant_date_before_1970_is_only_a_warning():
    register(Page, lastmod=date(1927, 1, 10))
    assert_only("W106", "before 1970")
