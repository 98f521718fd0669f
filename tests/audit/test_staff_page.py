"""The staff page, over HTTP. tests/project/test_staff_browser.py drives it in a browser."""

import subprocess
import sys
from urllib.parse import urlencode

import pytest
from django.apps import apps
from django.contrib.auth.models import Permission, User
from django.test import Client
from lxml import html

from sitemaps_app import ModelSource, register
from sitemaps_app.staff import lookup, overview
from tests import crawler
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.examples import ROOT
from tests.testapp.models import Page
from tests.testapp.rows import add, upto

PAGE = "/admin/sitemaps_app/sitemap/"
RESULT = "lookup-result"


@pytest.fixture
def staff():
    """A member of staff with no permissions."""
    client = Client(enforce_csrf_checks=True)
    client.force_login(User.objects.create(username="staff", is_staff=True))
    return client


def opened(client, url=PAGE, **query):
    response = client.get(url, query or None)
    assert response.status_code == 200
    return html.fromstring(response.text)


def words(element):
    return " ".join(element.text_content().split())


def cells(page, source):
    heads = map(words, page.xpath("//*[@id='sitemap-sources']/thead//th"))
    return dict(
        zip(heads, map(words, page.xpath(f"//*[@id='source-{source}']/tr[1]/*")), strict=True)
    )


def looked_up(client, url):
    return words(opened(client, PAGE + "?" + urlencode({"url": url})).get_element_by_id(RESULT))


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
    assert staff.get(f"{PAGE}add/").status_code == 404


def test_opening_it_builds_nothing(staff):
    @register(Page)
    class Untouchable(ModelSource):
        def items(self):
            pytest.fail("The source was read.")

    assert cells(opened(staff), "page")["State"] == "Not built"


def test_shows_what_has_been_built(staff, later, log):
    add(upto(25))
    register(Page, limit=10, location=lambda page: "<b>" if page.pk == 2 else f"/p/{page.pk}/")
    first, second, third = crawler.index().locs
    size = sum(len(crawler.fetch(url).body) for url in (first, second))
    later(minutes=5)
    page = opened(staff)
    expected = {"State": "Fresh", "Sections built": "2 of 3", "Entries": "19", "Problems": "1"}
    expected |= {"Age": "5 minutes", "Size": f"{size / 1024:.1f} KB"}
    assert expected.items() <= cells(page, "page").items()
    files = page.get_element_by_id("files-page")
    assert files.xpath(".//a/@href") == [first, second, third]
    assert "row 2: row left out: location: '<b>' is not a path" in words(files)


def test_shows_a_source_that_was_fetched_whole(staff):
    register_list("/a/", "/b/")
    crawler.fetch("/sitemap-list.xml")
    assert cells(opened(staff), "list")["Entries"] == "2"


def test_says_when_sections_are_left_uncounted(staff, monkeypatch):
    monkeypatch.setattr(overview, "MOST_SECTIONS", 2)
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
    assert "Last error, 0 minutes ago: RuntimeError: <script>boom</script>" in words(row)


def test_marking_stale_takes_a_post_with_a_token(staff, django_capture_on_commit_callbacks):
    add([1])
    register(Page)
    register_list("/a/")
    crawler.listed()
    add([2])
    with django_capture_on_commit_callbacks(execute=True):
        token = opened(staff, stale="page").xpath("//*[@name='csrfmiddlewaretoken']/@value")[0]
        assert staff.post(PAGE, {"stale": "page"}).status_code == 403
    assert cells(opened(staff), "page")["State"] == "Fresh"
    with django_capture_on_commit_callbacks(execute=True):
        assert staff.post(PAGE, {"stale": "page", "csrfmiddlewaretoken": token}).url == PAGE
    page = opened(staff)
    assert [cells(page, name)["State"] for name in ("page", "list")] == ["Stale", "Fresh"]
    assert f"{ORIGIN}/p/2/" in crawler.listed()
    staff.post(PAGE, {"stale": "gone", "csrfmiddlewaretoken": token})
    assert "No sitemap source is named 'gone'" in words(opened(staff))


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        (f"{ORIGIN}/B%C3%BCcher/R&D's/", "Listed."),
        ("  /Bücher/R&D's/ ", "Listed."),
        ("Bücher/R&D's/", "Listed."),
        ("WWW.Site.test/Bücher/R&D's/", "Listed."),
        ("/Bücher/R&D's", "Listed in another spelling."),
        ("/b%c3%bccher/r&d's/", "Listed in another spelling."),
        ("http://site.test/Bücher/R&D's/#top", "Listed in another spelling."),
    ],
)
def test_finds_a_url_as_people_type_it(staff, typed, answer):
    register_list("/a/", "/b/", "/Bücher/R&D's/", limit=2)
    where = f"{ORIGIN}/B%C3%BCcher/R&D's/ is in {ORIGIN}/sitemap-list-2.xml."
    assert looked_up(staff, typed) == f"{answer} {where}"


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("/a/", "Not listed."),
        ("/a.png", "Not listed."),
        ("https://other.test/a/b/", "Not listed."),
        ('/"><script>', "Not listed."),
        ("/private/", "SITEMAPS_ROBOTS disallows it"),
        ("ftp://x/", "That is not a URL or a path"),
        ("https://[", "That is not a URL or a path"),
        ("/" + "x" * 3000, "at most 2047 characters"),
        (" ", "required"),
    ],
)
def test_other_answers(staff, settings, typed, answer):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/private/"]}}
    register_list("/a/b/", "/private/", images="/a.png")
    assert answer in looked_up(staff, typed)


def test_a_search_stops_in_time_and_can_go_on(staff, monkeypatch):
    monkeypatch.setattr(lookup, "SECONDS", 0)
    add(upto(4))
    register(Page, limit=2)
    register_list("/a/")
    page = opened(staff, f"{PAGE}?url=/a/")
    assert cells(page, "page")["Sections built"] == "1 of 2"
    for _ in range(2):
        assert words(page.get_element_by_id(RESULT)).startswith("Not found so far.")
        page = opened(staff, PAGE + page.xpath("//a[.='Search the rest']/@href")[0])
    assert words(page.get_element_by_id(RESULT)).endswith("/sitemap-list-1.xml.")


def test_a_file_that_fails_is_no_proof_of_absence(staff, log):
    register_list("no-such-view")
    assert looked_up(staff, "/a/") == (
        "Not found in the files that could be read. "
        f"{ORIGIN}/sitemap-list-1.xml could not be built."
    )


def test_switches_between_the_listed_origins_only(staff, settings):
    settings.SITEMAPS_BASE_URL = [ORIGIN, "https://b.test"]
    register_list("/a/")
    crawler.listed(host="b.test")
    assert cells(opened(staff, origin="https://b.test"), "list")["State"] == "Fresh"
    page = opened(staff, origin="https://c.test")
    assert cells(page, "list")["State"] == "Not built"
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
