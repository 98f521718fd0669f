"""What crawlers really get: the index, robots.txt, and each language."""

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.contrib.sitemaps import Sitemap
from django.core.cache import cache
from django.core.checks import run_checks
from django.http import HttpResponse
from django.urls import include, path, re_path, reverse

from sitemaps_app import register
from tests.audit import site
from tests.audit.baselines import urlset
from tests.audit.site import found, kinds, plant, run
from tests.crawler import ORIGIN, get
from tests.declare import register_list

APP = path("", include("sitemaps_app.urls"))
INDEX_LINE = f"Sitemap: {ORIGIN}/sitemap.xml\n"


def route(settings, *patterns):
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": list(patterns)})


def own_robots_txt(settings, text, status=200):
    own = path("robots.txt", lambda request: HttpResponse(text, "text/plain", status))
    route(settings, own, APP, path("a/", site.page))


def warnings(code, **options):
    messages = run_checks(tags=["sitemaps_app"], **options)
    return [each for each in messages if each.id == f"sitemaps_app.{code}"]


@pytest.mark.filterwarnings("ignore:No directory at")
def test_whitenoise_serves_an_old_index(settings, save):
    pytest.importorskip("whitenoise")
    register_list("/a/")
    settings.MIDDLEWARE = ["whitenoise.middleware.WhiteNoiseMiddleware", *settings.MIDDLEWARE]
    settings.WHITENOISE_ROOT = save("", "favicon.ico").parent
    assert run("--strict")[1] is None
    save(urlset("/old/"))
    assert found(fields=["kind", "url"]) == [("shadowed-index", f"{ORIGIN}/sitemap.xml")]
    assert run("--strict")[1]


def test_an_old_view_serves_the_index(settings):
    register_list("/a/")
    route(settings, path("sitemap.xml", site.page), *site.urlpatterns)
    assert kinds() == ["shadowed-index"]


def test_the_cache_middleware_neither_hides_the_app_nor_is_misled(settings):
    register_list("/a/")
    settings.MIDDLEWARE = [
        "django.middleware.cache.UpdateCacheMiddleware",
        "django.middleware.cache.FetchFromCacheMiddleware",
    ]
    cache.clear()
    assert kinds() == []
    assert "<sitemapindex" in get("/sitemap.xml").text
    assert kinds() == []


@pytest.mark.parametrize(
    ("text", "status", "causes"),
    [
        (INDEX_LINE, 200, []),
        ("Sitemap: https://live.site.test/sitemap-list.xml", 200, []),
        ("User-agent: *\nDisallow:\n", 200, [f"it has no line {INDEX_LINE.strip()}"]),
        ("Sitemap: /sitemap.xml", 200, [f"it has no line {INDEX_LINE.strip()}"]),
        (
            f"{INDEX_LINE}Sitemap: {ORIGIN}/sitemap-old.xml",
            200,
            [f"it names {ORIGIN}/sitemap-old.xml, which answers 404"],
        ),
        ("", 404, [f"it answers 404, so nothing names {ORIGIN}/sitemap.xml"]),
    ],
)
def test_robots_txt_must_lead_to_the_sitemaps(settings, text, status, causes):
    register_list("/a/")
    own_robots_txt(settings, text, status)
    assert found(fields=["kind", "cause"]) == [("robots-sitemap", cause) for cause in causes]


def test_blocking_all_crawlers_fails_a_deploy_of_the_live_site(settings, save):
    register_list("/a/")
    against = f"--against={save(urlset('/a/'))}"
    settings.SITEMAPS_BLOCK_CRAWLERS = True
    assert "ERROR blocked-site" in run(against)[0]
    assert run(against, "--base-url=https://site.test")[1]
    assert run(against, "--base-url=https://staging.site.test")[1] is None


@pytest.mark.parametrize(
    ("hosts", "fails"),
    [
        (["staging.site.test"], False),
        (["staging.site.test", "www.site.test"], True),
        ([".site.test"], True),
        (["*"], True),
    ],
)
@pytest.mark.parametrize("checked", [ORIGIN, "https://staging.site.test"])
def test_a_list_of_blocked_hosts_may_not_match_the_baseline(settings, save, hosts, fails, checked):
    register_list("/a/")
    settings.SITEMAPS_BLOCK_CRAWLERS = hosts
    arguments = f"--against={save(urlset('/a/'))}", f"--base-url={checked}"
    errors = [each for each in found(*arguments, fields=["kind", "url"]) if each[0] != "blocked"]
    assert errors == [("blocked-site", f"{ORIGIN}/robots.txt")] * fails


def test_only_a_blocked_origin_is_called_blocked(settings):
    register_list("/a/")
    settings.SITEMAPS_BLOCK_CRAWLERS = ["staging.site.test"]
    assert kinds() == []
    assert kinds("--base-url=https://staging.site.test:8443") == ["blocked"]


@pytest.mark.parametrize("is_on", [True, False])
def test_check_deploy_warns_of_blocking_all_crawlers(settings, is_on):
    settings.SITEMAPS_BLOCK_CRAWLERS = is_on
    assert len(warnings("W050", include_deployment_checks=True)) == is_on
    assert not warnings("W050")


@pytest.mark.parametrize(("allow", "fails"), [("", True), ("Allow: /a/\n", False)])
def test_an_own_robots_txt_that_closes_every_page_fails_a_deploy(settings, save, allow, fails):
    register_list("/a/")
    own_robots_txt(settings, f"User-agent: *\nDisallow: /\n{allow}{INDEX_LINE}")
    assert ("blocked-site" in kinds(f"--against={save(urlset('/a/'))}")) == fails


@pytest.fixture
def languages(settings):
    settings.LANGUAGE_CODE, settings.LANGUAGES = "en", [("en", "English"), ("de", "German")]
    settings.MIDDLEWARE = ["django.middleware.locale.LocaleMiddleware"]

    def use(**options):
        account = include([re_path(r"^orders/$", site.page)])
        pages = path("about/", site.page, name="about"), path("account/", account)
        route(settings, APP, path("admin/", site.page), *i18n_patterns(*pages, **options))

    use()
    return use


@pytest.mark.parametrize(
    ("rules", "missed"),
    [
        (["/account/"], "/en/account/orders/"),
        (["/account/", "/en/account/"], "/de/account/orders/"),
        (["/account/", "/*/account/"], None),
        (["/en/account/", "/admin/"], None),
    ],
)
def test_a_rule_that_misses_the_language_prefix(settings, languages, rules, missed):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": rules}}
    messages = warnings("W051")
    assert len(messages) == bool(missed)
    for message in messages:
        assert missed in message.msg
        assert "'/*/account/'" in message.hint


def test_a_rule_that_closes_only_the_language_with_no_prefix(settings, languages):
    languages(prefix_default_language=False)
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/account/"]}}
    assert "/de/account/orders/" in warnings("W051")[0].msg


class AboutSitemap(Sitemap):
    def items(self):
        return ["about"]

    def location(self, item):
        return reverse(item)


@pytest.mark.parametrize("prefix_default_language", [True, False])
def test_a_class_that_stood_inside_i18n_patterns(languages, prefix_default_language):
    languages(prefix_default_language=prefix_default_language)
    register(AboutSitemap)
    text, error = run("--strict")
    assert error
    assert f"{ORIGIN}/de/about/ is not listed" in text
    assert "Set i18n = True" in text
    plant("/de/about/", status=404)
    assert kinds() == []


@pytest.mark.parametrize("attributes", [{}, {"languages": ["en"]}])
def test_a_class_with_i18n_has_chosen_its_languages(languages, attributes):
    register(type("AboutSitemap", (AboutSitemap,), {"i18n": True, **attributes}))
    assert kinds() == []


class CallsDjangos(AboutSitemap):
    def get_urls(self, **kwargs):
        return super().get_urls(**kwargs)


class MakesItsOwn(Sitemap):
    def get_urls(self, **kwargs):
        return [{"location": ORIGIN + reverse("about")}]


@pytest.mark.parametrize(
    ("base", "attributes", "cause"),
    [
        (CallsDjangos, {}, "the class has no i18n"),
        (CallsDjangos, {"i18n": True}, None),
        (MakesItsOwn, {}, "the class has no i18n"),
        (MakesItsOwn, {"i18n": True}, "the class's own get_urls() does not give every language"),
        (MakesItsOwn, {"i18n": True, "languages": ["en"]}, None),
    ],
)
def test_a_class_with_its_own_get_urls(languages, base, attributes, cause):
    register(type("AboutSitemap", (base,), attributes))
    expected = [("one-language", f"{cause}, so {ORIGIN}/de/about/ is not listed")]
    assert found(fields=["kind", "cause"]) == (expected if cause else [])
