"""A file holds what its own origin shows a stranger."""

import json
import signal
from itertools import permutations
from threading import main_thread
from time import sleep

import crum
import pytest
from asgiref.sync import async_to_sync
from django.contrib.sitemaps import Sitemap
from django.core import mail
from django.core.cache import cache
from django.db import connection
from django.db.models import BooleanField
from django.db.models.expressions import RawSQL
from django.test import Client
from django.urls import reverse

from project import settings as example_site
from sitemaps_app import register
from sitemaps_app.tasks import build_file
from sitemaps_app.testing import assert_sitemap_ok, listed_urls
from tests.ahead.commands import run
from tests.crawler import ORIGIN, get, listed, read, section
from tests.hosts import middleware
from tests.hosts.middleware import current_shop
from tests.hosts.tools import A, B, C, exported, in_worker_thread, join_builds, use
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, urls

KEYS = {A: [1, 2], B: [3]}
PART = "/sitemap-page-1.xml"
CRUM = [*example_site.MIDDLEWARE, "crum.CurrentRequestUserMiddleware"]


@pytest.fixture
def shops(site, settings):
    settings.SITEMAPS_BASE_URL = [A, B]
    use(settings, "shop_by_host")
    middleware.seen.clear()
    add([1, 2, 3, 4], slug=dict(enumerate("aabc", 1)).get, updated_at=NOON)
    register(Page, lastmod="updated_at", items=lambda: Page.objects.filter(slug=current_shop()))
    yield
    vars(middleware.state).clear()


@pytest.fixture
def editor(site, settings, admin_user):
    """Row 2 is a draft, which only those who are logged in can see."""

    def visible():
        is_editor = getattr(crum.get_current_user(), "is_staff", False)
        return Page.objects.all() if is_editor else Page.objects.filter(live=True)

    add([1, 2], live=lambda key: key == 1, updated_at=NOON)
    register(Page, items=visible, lastmod="updated_at")
    use(settings, *CRUM)
    client = Client()
    client.force_login(admin_user)
    return client


def assert_served_from_the_cache():
    with queries() as sql:
        assert {origin: listed(f"{origin}/sitemap.xml") for origin in KEYS} == {
            origin: urls(keys, origin) for origin, keys in KEYS.items()
        }
    assert not sql


@pytest.mark.parametrize("name", ["shop_by_host", "ShopInProcessView"])
@pytest.mark.parametrize("order", list(permutations([A, B, C])), ids=" ".join)
def test_whoever_asks_first_each_origin_has_its_own_rows(order, name, shops, settings):
    use(settings, name)
    for origin in order:
        served = B if origin == B else A
        assert section(origin + PART).locs == urls(KEYS[served], served)
        get(f"{origin}/sitemap.xml")
    assert_served_from_the_cache()


@pytest.mark.parametrize("suffix", [".txt", ".html", ".atom", ".xml"])
def test_in_every_format(suffix, shops):
    for origin in (C, A):
        text = get(f"{origin}/sitemap-page{suffix}").text
        assert [key for key in (1, 2, 3, 4) if f"{A}/p/{key}/" in text] == [1, 2]


def test_middleware_sees_one_more_request_for_a_build_and_none_for_a_warm_file(shops):
    get(C + PART)
    assert middleware.seen == [("/sitemap.xml", "a"), (PART, "c")]
    get(A + PART)
    assert middleware.seen[2:] == [(PART, "a")]


def test_a_site_id_that_middleware_sets_is_put_back(shops, settings):
    settings.SITE_ID = None
    use(settings, "site_id_by_host")
    get(C + PART)
    assert middleware.seen == ["a.test", "c.test"]


def test_the_language_is_the_sites_whatever_middleware_picks(settings):
    use(settings, "japanese")
    add([1])
    register(Page, location=lambda page: reverse("local", args=[page.pk]))
    assert listed() == urls([1], f"{ORIGIN}/en")


def test_building_ahead(shops):
    assert run("sitemap_build", "--force").tally == {"built": 6}
    assert_served_from_the_cache()


def test_a_worker_builds_as_the_origin_and_keeps_its_own_state(shops, settings):
    use(settings, "ShopInProcessView")
    middleware.state.shop = "c"
    for origin in KEYS:
        for url in build_file.call(f"{origin}/sitemap.xml"):
            build_file.call(url)
    assert current_shop() == "c"
    assert_served_from_the_cache()


def test_exporting_checking_and_the_test_helpers(shops, tmp_path):
    for origin, keys in KEYS.items():
        assert run("sitemap_export", tmp_path, "--base-url", origin).error is None
        assert exported(tmp_path) == listed_urls(base_url=origin) == urls(keys, origin)
    report = json.loads(run("sitemap_check", "--format", "json").out)
    assert [(each["origin"], each["entries"]) for each in report["sources"]] == [(A, 2), (B, 1)]
    assert_sitemap_ok(strict=True)


def test_submitting(shops):
    sent = run("sitemap_submit", "indexnow", "--since", "2020-01-01", "--dry-run").out
    assert sent.splitlines()[:-1] == [*urls([1, 2], A), *urls([3], B)]


def test_an_origin_that_is_a_404_fails_alone(shops, settings, tmp_path):
    settings.SITEMAPS_BASE_URL = ["https://nobody.test", A, B]
    assert "https://nobody.test/sitemap.xml with 404" in run("sitemap_build").error
    assert_served_from_the_cache()
    assert "404" in run("sitemap_export", tmp_path, "--base-url", "https://nobody.test").error
    assert not list(tmp_path.iterdir())
    assert "failing-source" in run("sitemap_check").out
    with pytest.raises(ValueError, match="404"):
        build_file.call("https://nobody.test/sitemap.xml")
    with pytest.raises(ValueError, match="404"):
        listed_urls(base_url="https://nobody.test")


def test_a_test_with_a_tenant_of_its_own(shops, settings, log):
    settings.SITEMAPS_BASE_URL, middleware.state.shop = "https://nobody.test", "b"
    assert listed_urls() == urls([3], "https://nobody.test")
    assert "The test's own tenant stands in" in log.warnings[0]


def test_a_sitemap_class_has_the_request_that_passed_the_middleware(shops):
    class Shop(Sitemap):
        def items(self):
            return [self.request.shop]

        def location(self, item):
            return f"/{item}{self.request.get_full_path()}"

    register(Shop, watch=False)
    assert section(f"{C}/sitemap-shop.xml").locs == [f"{A}/a/sitemap.xml"]


def test_a_tenant_that_is_cut_off_the_path(shops, settings, tmp_path):
    settings.SITEMAPS_BASE_URL = ORIGIN
    use(settings, "shop_by_path")
    assert listed("/a/sitemap.xml") == urls([1, 2])
    assert run("sitemap_build", "--base-url", f" {ORIGIN}/b/ ").error is None
    with queries() as sql:
        assert listed("/b/sitemap.xml") == urls([3])
    assert not sql


def test_a_folder_that_the_site_lacks_is_refused(tmp_path):
    register(Page)
    error = run("sitemap_export", tmp_path, "--base-url", f"{ORIGIN}/shop").error
    assert "FORCE_SCRIPT_NAME" in error


def test_a_worker_thread_knows_the_script_name(settings):
    settings.FORCE_SCRIPT_NAME = "/shop"
    add([1])
    register(Page)
    others = in_worker_thread(lambda: build_file.call(f"{ORIGIN}/shop/sitemap.xml"))
    assert others == [f"{ORIGIN}/shop/sitemap-page-1.xml", f"{ORIGIN}/shop/sitemap-page.xml"]


def test_under_asgi(shops, async_client):
    response = async_to_sync(async_client.get)(PART)
    assert read(response).locs == urls([1, 2], A)


def test_a_workers_time_limit_ends_the_work_too(request):
    def time_is_up(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGUSR1, time_is_up)
    request.addfinalizer(lambda: signal.signal(signal.SIGUSR1, before))
    rows_read = []

    def location(page):
        if not rows_read:
            signal.pthread_kill(main_thread().ident, signal.SIGUSR1)
        sleep(0.02)
        rows_read.append(page)
        return f"/p/{page.pk}/"

    add(range(1, 101))
    register(Page, location=location)
    with pytest.raises(TimeoutError):
        run("sitemap_build")
    join_builds()
    assert len(rows_read) < 100
    assert Page.objects.count() == 100


@pytest.mark.parametrize("suffix", [".xml", ".txt", ".html", ".atom"])
def test_an_editor_who_asks_first_publishes_no_draft(suffix, editor):
    for client in (editor, None):
        text = get(f"/sitemap-page{suffix}", client=client).text
        assert "/p/1/" in text
        assert "/p/2/" not in text


@pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL's settings")
@pytest.mark.django_db(transaction=True)
def test_nor_does_an_editor_whom_the_database_session_knows(settings):
    use(settings, "editor_in_the_database_session")
    middleware.seen.clear()
    add([1, 2], live=lambda key: key == 1)
    visible = RawSQL("live OR current_setting('app.editor', true) = 'yes'", [], BooleanField())
    register(Page, items=lambda: Page.objects.filter(visible))
    assert section(PART, cookie="session=1").locs == urls([1])
    assert middleware.seen == [False, True]


def test_a_middleware_that_raises_is_named_and_mails_no_one(settings, log):
    settings.ADMINS = ["admin@site.test"]
    use(settings, "needs_a_header")
    add([1])
    register(Page)
    assert listed(x_pass="1", client=Client(raise_request_exception=False)) == urls([1])
    assert "which raised KeyError: 'HTTP_X_PASS'" in log.warnings[0]
    assert mail.outbox == []


def test_nor_does_the_staff_page(editor, settings):
    settings.ROOT_URLCONF = "project.urls"
    page = get("/admin/sitemaps_app/sitemap/?url=/p/2/", client=editor)
    assert page.context["search"].listed_as is None
    assert listed() == urls([1])


def test_a_page_cache_neither_answers_a_build_nor_keeps_its_answer(shops, settings):
    cached = [f"django.middleware.cache.{name}CacheMiddleware" for name in ("Update", "FetchFrom")]
    use(settings, cached[0], "shop_by_host", cached[1])
    assert listed(f"{A}/sitemap.xml") == urls([1, 2], A)
    assert "/p/1/" in get(f"{A}/sitemap-page.txt").text


def test_djangos_login_wall_and_https_redirect_let_a_build_through(editor, settings):
    settings.SECURE_SSL_REDIRECT = True
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    use(settings, *CRUM, "django.contrib.auth.middleware.LoginRequiredMiddleware")
    response = get("/sitemap.xml")
    assert "public" in response["Cache-Control"]
    assert read(response).locs == []  # Every page of this site needs a login.


def test_behind_a_proxy_that_rewrites_the_host_files_stay_cached(settings):
    settings.ALLOWED_HOSTS = ["app"]
    use(settings, "django.middleware.common.CommonMiddleware")
    add([1])
    register(Page)
    assert listed(host="app:8000", cookie="session=1") == urls([1])
    for prepare in (lambda: None, lambda: (cache.clear(), run("sitemap_build"))):
        prepare()
        with queries() as sql:
            assert listed(host="app:8000") == urls([1])
        assert not sql


def test_there_each_host_keeps_its_own_files(shops, settings):
    settings.ALLOWED_HOSTS = ["b.test", "c.test"]
    settings.SITEMAPS_BASE_URL = A
    assert section(C + PART).locs == urls([4], A)
    assert section(B + PART).locs == urls([3], A)


def test_a_command_there_passes_all_the_middleware(shops, settings):
    settings.ALLOWED_HOSTS = ["app"]
    use(settings, "django.middleware.common.CommonMiddleware", "shop_by_host")
    assert run("sitemap_build").error is None
    assert section(PART, host="app").locs == urls([1, 2], A)


def test_a_command_stores_nothing_after_middleware_has_crashed(shops, settings, spy):
    use(settings, "needs_a_header", "shop_by_host")
    assert "which raised KeyError: 'HTTP_X_PASS'" in run("sitemap_build").error
    assert not spy.keys


def test_each_tenant_of_a_site_that_wants_a_header_gets_its_own_rows(shops, settings, spy, log):
    use(settings, "shop_by_header")
    assert listed(f"{A}/sitemap.xml", x_tenant="a") == urls([1, 2], A)
    assert listed(f"{A}/sitemap.xml", x_tenant="b") == urls([3], A)
    assert not spy.keys


def test_middleware_may_change_the_requests_class(shops, settings):
    use(settings, "changes_the_class", "shop_by_host")
    assert section(A + PART).locs == urls([1, 2], A)
    assert len(middleware.seen) == 2
    assert run("sitemap_build").error is None


def test_no_anonymous_request_is_sent_from_inside_another(shops, settings, log):
    use(settings, "makes_a_new_request", "shop_by_host")
    assert section(A + PART).locs == urls([1, 2], A)
    assert len(middleware.seen) == 2


@pytest.mark.parametrize("wall", ["login_wall", "needs_a_header"])
def test_what_is_built_in_a_visitors_request_is_not_the_origins(wall, shops, settings, log):
    use(settings, "shop_by_host", wall)
    client = Client(raise_request_exception=False)
    assert section(C + PART, x_pass="1", client=client).locs == urls([4], A)
    assert section(A + PART, x_pass="1", client=client).locs == urls([1, 2], A)


def test_what_is_built_for_an_editor_is_kept_nowhere(editor, settings, spy, log):
    use(settings, *CRUM, "login_wall")
    response = get(PART, client=editor)
    assert read(response).locs == urls([1, 2])
    assert response["Cache-Control"] == "private, no-store"
    assert get(PART, authorization="Basic eDp5")["Cache-Control"] == "private, no-store"
    assert section(PART, x_pass="1").locs == urls([1])
    assert not spy.keys


def test_commands_run_behind_a_login_wall(settings, tmp_path):
    use(settings, "login_wall")
    add([1])
    register(Page)
    result = run("sitemap_export", tmp_path)
    assert (result.error, exported(tmp_path)) == (None, urls([1]))
    assert "302 Found" in result.warnings
    result = run("sitemap_check", "--pages", "0", "--strict")
    assert result.error is None
    assert "HINT middleware-answered" in result.out


def test_the_check_points_out_a_cookie_on_public_files(settings):
    add([1])
    register(Page)
    assert "sets-cookie" not in run("sitemap_check").out
    use(settings, "language_cookie")
    result = run("sitemap_check", "--strict")
    assert result.error is None
    assert "middleware sets the cookie language" in result.out
