"""The staff page, over HTTP. tests/project/test_staff_browser.py drives it in a browser."""

# ruff: noqa: F811

import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
from django.apps import apps
from django.contrib.auth.models import Permission, User
from django.test import Client
from django.utils.translation import get_language
from lxml import html

from sitemaps_app import Entry, ModelSource, register
from sitemaps_app.formats import limits
from tests import crawler
from tests.audit.staff_page import PAGE, cells, no_budget, opened, press, staff, steps, words  # noqa: F401
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.examples import ROOT
from tests.spies import database_down, queries
from tests.testapp.models import Page
from tests.testapp.rows import add, unseen, upto

CACHE_ALONE = pytest.mark.usefixtures("no_budget")


def total(page):
    return words(page.find(".//*[@id='sitemap-total']/h2"))


def state(client):
    found = cells(opened(client), "page")
    return found["State"], found["Pages"]


def test_only_staff_get_in(staff):
    assert opened(staff, "/admin/").xpath(f"//a[@href='{PAGE}']")
    assert opened(staff, "/admin/sitemaps_app/").xpath(f"//a[@href='{PAGE}']")
    customer = Client()
    customer.force_login(User.objects.create(username="customer"))
    for client in (Client(), customer):
        for response in (client.get(PAGE, {"url": "/"}), client.post(PAGE, {"stale": "list"})):
            assert response.url.startswith("/admin/login/")


def test_there_is_no_model_to_migrate_or_edit(staff):
    assert list(apps.get_app_config("sitemaps_app").get_models()) == []
    assert not Permission.objects.filter(content_type__app_label="sitemaps_app")
    assert staff.get(f"{PAGE}add/").status_code == 403


def test_opening_it_counts_a_small_source(staff):
    add([1])
    register(Page)
    assert state(staff) == ("Up to date", "1")


def test_opening_it_builds_no_file_of_a_large_source(large, staff):
    add([1])
    register(Page)
    assert state(staff) == ("Not built yet", "Not counted")


def test_shows_what_has_been_built(large, staff, later, log):
    add(upto(25))
    register(Page, limit=10, location=lambda page: "<b>" if page.pk == 2 else f"/p/{page.pk}/")
    first, second, third = crawler.index().locs
    size = len(crawler.fetch(first).body)
    crawler.fetch(second)
    later(minutes=5)
    page = opened(staff)
    figures = {"Pages": "19 so far", "Problems": "1 so far", "Built": "5 minutes ago"}
    assert cells(page, "page") == {"State": "Partly built", **figures}
    assert total(page) == "19 pages and 1 problem so far"
    files = page.get_element_by_id("files-page")
    assert [url.partition("?")[0] for url in files.xpath(".//a/@href")] == [first, second, third]
    assert words(files).startswith(
        f"2 of 3 files built sitemap-page-1.xml Up to date 9 pages, 1 problem, {size} bytes"
    )
    assert "Page 2 is not listed, as its address cannot be worked out. location: '<b>'" in words(
        page
    )


def test_shows_a_source_that_was_fetched_whole(staff):
    register_list("/a/", "/b/")
    crawler.fetch("/sitemap-list.xml")
    assert cells(opened(staff), "list")["Pages"] == "2"


def test_says_when_sections_are_left_uncounted(staff, monkeypatch):
    monkeypatch.setattr("sitemaps_app.staff.states.MAX_SECTIONS", 2)
    register_list(*(f"/{n}/" for n in range(5)), limit=1)
    crawler.listed()
    assert "A further 3 are neither shown nor counted" in words(opened(staff))


def test_shows_the_last_error_as_text(staff, log):
    @register(Page)
    class Broken(ModelSource):
        def items(self):
            raise RuntimeError("<script>boom</script>")

    assert crawler.get("/sitemap.xml").status_code == 503
    row = opened(staff).get_element_by_id("source-page")
    assert (
        "0 minutes ago. Show a developer this error: RuntimeError: <script>boom</script>"
        in words(row)
    )


@CACHE_ALONE
def test_marking_stale_takes_a_post_with_a_token(staff, django_capture_on_commit_callbacks):
    add([1])
    register(Page)
    register_list("/a/")
    crawler.listed()
    with unseen():
        add([2])
    with django_capture_on_commit_callbacks(execute=True):
        token = opened(staff, stale="page").xpath("//*[@name='csrfmiddlewaretoken']/@value")[0]
        assert staff.post(PAGE, {"stale": "page"}).status_code == 403
    assert cells(opened(staff), "page")["State"] == "Up to date"
    with django_capture_on_commit_callbacks(execute=True):
        assert staff.post(PAGE, {"stale": "page", "csrfmiddlewaretoken": token}).url == PAGE
    page = opened(staff)
    assert [cells(page, name)["State"] for name in ("page", "list")] == [
        "Out of date",
        "Up to date",
    ]
    assert f"{ORIGIN}/p/2/" in crawler.listed()
    staff.post(PAGE, {"stale": "gone", "csrfmiddlewaretoken": token})
    assert "No sitemap source is named 'gone'" in words(opened(staff))


@CACHE_ALONE
def test_a_section_that_was_fetched_without_the_index(staff):
    add(upto(25))
    register(Page, limit=10)
    crawler.fetch("/sitemap-page-2.xml")
    assert state(staff) == ("Partly built", "10 so far")


@CACHE_ALONE
def test_a_source_that_is_no_longer_empty(staff, commit):
    register(Page)
    crawler.get("/sitemap.xml")
    assert state(staff) == ("Empty", "0")
    with commit():
        Page.objects.create(pk=1)
    assert state(staff) == ("Out of date", "Not counted")
    crawler.fetch("/sitemap-page.xml")
    assert state(staff) == ("Up to date", "1")


@pytest.mark.parametrize("first", ["/sitemap.xml", "/sitemap-page.xml"])
@pytest.mark.parametrize("then", ["/sitemap.xml", "/sitemap-page.xml"])
@CACHE_ALONE
def test_a_small_source_counts_once_under_either_name(staff, commit, later, first, then):
    def fetch(url):
        return crawler.listed() if url == "/sitemap.xml" else crawler.fetch(url)

    add([1])
    register(Page)
    fetch(first)
    with commit():
        Page.objects.create(pk=2)
    assert state(staff) == ("Out of date", "1 (old count)")
    later(minutes=1)
    fetch(then)
    assert state(staff) == ("Up to date", "2")
    later(hours=2)  # A scheduled row may be due, or the app may have missed a write.
    assert state(staff) == ("Out of date", "2 (old count)")


def test_a_link_is_never_one_that_the_browser_has_a_copy_of(staff):
    register_list("/a/")
    one, other = (opened(staff).xpath("//*[@id='source-list']//a/@href")[0] for _ in range(2))
    assert one != other
    assert crawler.fetch(one).locs == [f"{ORIGIN}/a/"]


@pytest.mark.parametrize("failed", ["/sitemap.xml", "/sitemap-page.xml", "/sitemap-page-1.xml"])
@pytest.mark.parametrize("mended", ["/sitemap-page.xml", f"{PAGE}?build=1"])
@CACHE_ALONE
def test_an_error_goes_once_the_source_is_built(staff, later, log, failed, mended):
    add([1])
    register(Page)
    with database_down():
        assert crawler.get(failed).status_code == 503
    assert state(staff)[0] == "Failing"
    later(minutes=1)
    (staff.get if PAGE in mended else crawler.get)(mended)
    assert state(staff) == ("Up to date", "1")
    assert not opened(staff).find_class("failure")


@CACHE_ALONE
def test_building_all_goes_a_step_at_a_time(large, staff, monkeypatch):
    monkeypatch.setattr("sitemaps_app.staff.steps.SECONDS", 0)
    add(upto(25))
    register(Page, limit=10)
    register_list("/a/")
    assert total(opened(staff)) == "Not counted yet"
    *between, last = steps(staff, f"{PAGE}?build=1")
    assert [(words(p.find(".//*[@id='build-progress']//strong")), total(p)) for p in between] == [
        ("Building page.", "Not counted yet"),
        ("Building page.", "Not counted yet"),
        ("Building page, file 1 of 3.", "Not counted yet"),
        ("Building page, file 2 of 3.", "10 pages and 0 problems so far"),
        ("Building page, file 3 of 3.", "20 pages and 0 problems so far"),
        ("Building list.", "25 pages and 0 problems so far"),
        ("Building list.", "25 pages and 0 problems so far"),
    ]
    assert [page.xpath("//progress/@value")[0] for page in between[2:6]] == ["0", "16", "33", "50"]
    assert total(last) == "26 pages and 0 problems"
    with queries() as sql:
        assert len(crawler.listed()) == 26
    assert sql == []


@pytest.mark.parametrize("seconds", [0, 60])
def test_building_goes_on_past_an_overflow(staff, monkeypatch, log, seconds):
    monkeypatch.setattr("sitemaps_app.staff.steps.SECONDS", seconds)
    monkeypatch.setattr(limits, "MAX_BYTES", 2_000)
    add(upto(200))
    register(Page, limit=200, location=lambda page: f"/{page.pk}/" + "x" * 200 * (page.pk > 190))
    steps(staff, f"{PAGE}?build=1")
    assert "overflowed" in log.errors[0]
    assert state(staff) == ("Up to date", "200")


def test_a_source_whose_plan_builds_its_files_is_built_in_steps_too(staff, monkeypatch):
    monkeypatch.setattr("sitemaps_app.staff.steps.SECONDS", 0)
    add(upto(40))
    register(Page, limit=10, entries=lambda page: [Entry(f"/p/{page.pk}/")])
    pages = steps(staff, f"{PAGE}?build=1")
    assert [total(page).split()[0] for page in pages[:4]] == ["10", "20", "30", "40"]
    assert state(staff) == ("Up to date", "40")


@CACHE_ALONE
def test_a_source_that_was_emptied_does_not_get_its_old_figures_back(staff, commit, later):
    add([1])
    register(Page)
    crawler.listed()
    crawler.fetch("/sitemap-page.xml")
    later(minutes=1)
    with commit():
        Page.objects.all().delete()
    steps(staff, f"{PAGE}?build=1")
    assert state(staff) == ("Empty", "0")
    add([1])
    assert state(staff) == ("Out of date", "Not counted")


def test_building_goes_on_past_a_failure_and_names_it(staff, log):
    register_list("no-such-view", name="broken")
    register_list("/a/")
    page = steps(staff, f"{PAGE}?build=1")[-1]
    assert "Finished, but this could not be built: broken." in words(page)
    assert [cells(page, name)["State"] for name in ("broken", "list")] == ["Failing", "Up to date"]


@CACHE_ALONE
def test_rebuild_shows_a_change_that_sent_no_signal(staff, commit):
    add(upto(15))
    register(Page, limit=10)
    register_list("/a/")
    steps(staff, f"{PAGE}?build=1&only=page")
    add(range(16, 26))
    with commit():
        url = press(staff, "page")
    page = steps(staff, url)[-1]
    assert state(staff) == ("Up to date", "25")
    assert cells(page, "list")["State"] == "Not built yet"


def test_rebuild_after_the_login_has_expired_claims_nothing(staff):
    register_list("/a/")
    form = opened(staff).find(".//*[@id='source-list']/form")
    del staff.cookies["sessionid"]
    login = staff.post(PAGE + form.action, {**form.fields, "stale": "list"}).url
    staff.force_login(User.objects.get())
    [after_login] = parse_qs(urlsplit(login).query)["next"]
    assert "Finished" not in words(steps(staff, after_login)[-1])


def test_a_bad_row_in_three_languages_is_one_problem(staff, log):
    def location(page):
        if page.pk == 2:
            raise ValueError(f"no address in {get_language()}")
        return f"/{get_language()}/{page.pk}/"

    add(upto(2))
    register(Page, i18n=True, location=location)
    page = steps(staff, f"{PAGE}?build=1")[-1]
    assert (cells(page, "page")["Problems"], len(page.find_class("problems")[0])) == ("1", 1)
    assert len(log.warnings) == 1


def test_a_step_for_a_source_that_has_gone(staff):
    assert "no source named “gone”" in words(steps(staff, f"{PAGE}?build=1&source=gone")[-1])


def test_with_no_cache_it_offers_no_count(staff, settings):
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.dummy.DummyCache"}}
    register_list("/a/")
    page = opened(staff)
    assert "nothing can be counted here" in words(page)
    assert not page.xpath("//*[@name='build']")


@CACHE_ALONE
def test_building_is_for_the_chosen_origin(staff, settings, monkeypatch):
    monkeypatch.setattr("sitemaps_app.staff.steps.SECONDS", 0)
    settings.SITEMAPS_BASE_URL = [ORIGIN, "https://b.test"]
    register_list("/a/")
    page = steps(staff, press(staff, "list", origin="https://b.test"))[-1]
    assert cells(page, "list")["State"] == "Up to date"
    assert cells(opened(staff), "list")["State"] == "Not built yet"


@CACHE_ALONE
def test_switches_between_the_listed_origins_only(staff, settings):
    settings.SITEMAPS_BASE_URL = [ORIGIN, "https://b.test"]
    register_list("/a/")
    crawler.listed(host="b.test")
    assert cells(opened(staff, origin="https://b.test"), "list")["State"] == "Up to date"
    page = opened(staff, origin="https://c.test")
    assert cells(page, "list")["State"] == "Not built yet"
    assert b"c.test/sitemap" not in html.tostring(page)


START_UP = """
import sys, django
from django.conf import settings

settings.configure(INSTALLED_APPS=sys.argv[1:])
django.setup()
import sitemaps_app.management.commands.sitemap_check, sitemaps_app.testing, sitemaps_app.urls

ours = sys.modules.get("sitemaps_app.admin")
print(ours and ours.admin.site.is_registered(ours.Sitemap))
"""
ADMIN = [f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes")]


@pytest.mark.parametrize(
    ("installed", "registered"),
    [(["sitemaps_app"], "None"), ([*ADMIN, "sitemaps_app"], "True")],
)
def test_the_admin_may_be_absent_or_come_first(installed, registered):
    command = [sys.executable, "-c", START_UP, *installed]
    assert subprocess.check_output(command, cwd=ROOT, text=True).strip() == registered
