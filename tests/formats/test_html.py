import os
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest
from django.db.models import F
from django.urls import set_script_prefix
from django.utils import timezone, translation
from django.utils.translation import gettext_lazy

from sitemaps_app import Entry, Route, register
from sitemaps_app.formats import limits
from tests import examples
from tests.crawler import ORIGIN, get, listed
from tests.declare import register_list
from tests.formats.readers import HtmlPage, browse, html_pages
from tests.spies import database_down, queries
from tests.testapp.models import Page, Tag
from tests.testapp.rows import NOON, add, upto, urls


def test_the_index_has_a_heading_for_each_source_with_pages():
    add(upto(3), updated_at=NOON)
    register(Page, limit=2, lastmod="updated_at", feed_title="iPhone cases")
    register(Tag)
    register_list("/help/", name="help_pages")
    page = HtmlPage("/sitemap.html")
    assert page.texts("//h2") == ["iPhone cases", "Help pages"]
    assert page.texts("//li/a") == ["iPhone cases, part 1", "iPhone cases, part 2"]
    assert page.sections == [f"/sitemap-{name}.html" for name in ("page-1", "page-2", "help_pages")]
    assert page.root.xpath("//time/@datetime") == ["2024-01-08"] * 2
    assert browse() == listed() == [*urls(upto(3)), f"{ORIGIN}/help/"]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"i18n": True, "languages": ["de", "ja"]}, ["Deutsch", "日本語"]),
        ({"language": F("language")}, ["Deutsch", "日本語"]),
        ({}, ["de", "ja"]),  # Nothing says that these values are languages.
    ],
)
def test_a_group_for_a_language_has_that_languages_own_name(options, names):
    def location(page):
        return f"/{translation.get_language()}/{page.pk}/"

    add(upto(2), language=lambda key: ["de", "ja"][key % 2])
    register(Page, split_by="language", location=location, **options)
    assert HtmlPage("/sitemap.html").texts("//h2") == [f"Page: {name}" for name in names]


def test_a_source_of_several_files_lists_its_own_parts():
    add(upto(3))
    register(Page, limit=2)
    register_list("/help/")
    page = HtmlPage("/sitemap-page.html")
    assert page.heading == "Page"
    assert page.sections == ["/sitemap-page-1.html", "/sitemap-page-2.html"]
    assert HtmlPage(page.sections[1]).heading == "Page, part 2"


def test_a_part_says_where_it_starts_and_ends(commit):
    add(upto(21), title=lambda key: f"<{key}>" if key != 21 else "")
    shown = {"location": lambda page: None if page.pk in (1, 20) else f"/p/{page.pk}/"}
    register(Page, limit=10, title="title", **shown)
    register_list("/a/", "/ü/", "/c/", limit=2)
    ranges = ["<2> – <10>", "<11> – <19>", "/p/21/", "/a/ – /ü/", "/c/"]
    assert HtmlPage("/sitemap.html").texts("//small") == ranges
    with queries() as sql:
        assert HtmlPage("/sitemap.html").texts("//small") == ranges
    assert sql == []
    with commit():
        Page.objects.create(pk=22, title="New")
    assert HtmlPage("/sitemap-page.html").texts("//small/bdi")[-2:] == ["/p/21/", "New"]


def test_a_part_follows_a_change_of_title_alone(commit):
    first, *_ = add(upto(4), title="Old")
    register(Page, limit=2, title="title")
    assert HtmlPage("/sitemap.html").texts("//small")[0] == "Old"
    first.title = "New"
    with commit():
        first.save(update_fields=["title"])
    assert HtmlPage("/sitemap.html").texts("//small")[0] == "New – Old"


def test_links_in_several_languages_are_labelled():
    links = {"en": "/a/", "de-at": "/b/", "zu": "/c/"}
    register_list(*links.values(), alternate_urls=links, x_default="en")
    register_list(Route("about"), name="one", i18n=True, languages=["de"])
    page = HtmlPage("/sitemap-list.html")
    assert page.texts("//li//bdi") == ["English", "Deutsch (de-AT)", "zu"]
    assert page.root.xpath("//li//a/@hreflang") == ["en", "de-AT", "zu"]
    assert HtmlPage("/sitemap-one.html").texts("//li//bdi") == []


def test_a_link_shows_its_title_or_else_its_url_and_any_date():
    register_list(Entry("/p/1/", title="One", lastmod=date(2024, 3, 9)), "/p/2/")
    page = HtmlPage("/sitemap-list.html")
    assert page.texts("//li") == ["One March 9, 2024", f"{ORIGIN}/p/2/"]


def test_links_with_one_title_are_told_apart_by_their_urls():
    register_list(*(Entry(f"/p/{n}/", title=title) for n, title in enumerate("ABA")))
    assert HtmlPage("/sitemap-list.html").texts("//li//small") == urls([0, 2])


@pytest.mark.parametrize("url", ["/sitemap.html", "/sitemap-page.html"])
def test_an_empty_list_says_so(url):
    register(Page)
    assert HtmlPage(url).texts("//p") == ["There are no pages to list."]


def test_pages_are_slices_of_one_cached_section(spy):
    add(upto(1201))
    register(Page)
    HtmlPage("/sitemap-page-1.html")
    stored = spy.keys
    with queries() as sql:
        pages = html_pages("/sitemap-page-1.html")
    assert [len(page.locs) for page in pages] == [500, 500, 201]
    assert [url for page in pages for url in page.locs] == urls(upto(1201))
    assert pages[1].texts("//*[@aria-current='page']")[0] == "2"
    assert pages[2].texts("//p") == ["Links 1,001 to 1,201 of 1,201"]
    assert (sql, spy.keys) == ([], stored)


def test_the_index_is_paged_too(settings):
    settings.USE_THOUSAND_SEPARATOR = True
    register_list(*(f"/p/{n}/" for n in upto(1001)), limit=1)
    for url in ("/sitemap.html", "/sitemap-list.html"):
        links = [link for page in html_pages(url) for link in page.sections]
        assert links == [f"/sitemap-list-{part}.html" for part in upto(1001)]


@pytest.mark.parametrize("url", ["/sitemap.html", "/sitemap-list.html", "/sitemap-list-1.html"])
def test_a_page_that_does_not_exist_is_a_404(url):
    register_list("/a/")
    for number in ["0", "-1", "2", "1.5", "", "last", "%00", "nan", "9" * 5000]:
        assert get(f"{url}?page={number}").status_code == 404, number
    assert get(f"{url}?page=1&utm_source=mail").status_code == 200


def test_long_titles_lose_no_link_and_leave_the_xml_alone(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    add(upto(100), title="日" * 400)
    register(Page, title="title")
    before = get("/sitemap.xml").content
    assert browse() == browse("/sitemap-page-1.html") == urls(upto(100))
    assert get("/sitemap.xml").content == before


def test_a_failing_source_is_left_out_with_a_notice(log):
    register(Page)
    register_list("/a/")
    with database_down():
        page = HtmlPage("/sitemap.html")
    assert page.sections == ["/sitemap-list.html"]
    assert page.texts("//p") == ["Some pages cannot be listed just now."]


def test_the_index_fails_where_every_source_does(log):
    register(Page)
    with database_down():
        assert get("/sitemap.html").status_code == 503


@pytest.mark.parametrize("url", ["/sitemap.html", "/sitemap-list.html"])
def test_no_shared_cache_may_keep_a_page(url):
    register_list("/a/")
    assert get(url)["Cache-Control"] == "private"


def test_words_follow_the_visitor_and_links_do_not():
    late = datetime(2024, 3, 9, 23, tzinfo=UTC)
    about = Entry(Route("about"), title=gettext_lazy("Yes"), lastmod=late)
    register_list(about, feed_title=gettext_lazy("No"))
    with translation.override("de"), timezone.override("Asia/Tokyo"):
        german = HtmlPage("/sitemap-list.html")
    english = HtmlPage("/sitemap-list.html")
    assert (german.root.get("lang"), german.heading) == ("de", "Nein")
    assert (english.root.get("lang"), english.heading) == ("en", "No")
    assert german.texts("//li") == ["Yes 10. März 2024"]
    assert english.texts("//li") == ["Yes March 9, 2024"]
    assert german.locs == english.locs == [f"{ORIGIN}/en/about/"]


@pytest.mark.parametrize(
    ("language", "direction", "link"),
    [("de", "ltr", "List, Teil 1"), ("fr", "ltr", "List, partie 1"), ("he", "rtl", "List, part 1")],
)
def test_translations(language, direction, link):
    register_list("/a/", "/b/", limit=1)
    with translation.override(language):
        page = HtmlPage("/sitemap.html")
    assert (page.root.get("dir"), page.texts("//li/a")[0]) == (direction, link)


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Chicago"])
def test_the_first_and_last_dates_break_nothing(zone):
    ends = [datetime(1970, 1, 1, 12, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)]
    register_list(*(Entry(f"/p/{end.year}/", lastmod=end) for end in ends))
    with timezone.override(zone):
        days = HtmlPage("/sitemap-list.html").root.xpath("//time/@datetime")
    assert days == ["1970-01-01", "9999-12-31"]


def test_links_keep_the_sites_path_prefix():
    register_list("home")
    set_script_prefix("/shop/")
    try:
        page = HtmlPage("/shop/sitemap.html")
        assert page.root.xpath("//link/@href") == ["/shop/sitemap.css"]
        assert browse(page.url) == [f"{ORIGIN}/shop/"]
    finally:
        set_script_prefix("/")


def test_the_docs_show_the_example_sites_layout():
    [shown] = examples.blocks("docs/formats.md", language="django")
    assert shown == (examples.ROOT / "templates/sitemaps_app/base.html").read_text()


VISIT = """
from django.test import Client
from sitemaps_app import Source, register

register(type("Pages", (Source,), {"items": lambda self: ["/about/"]}))
for url in ["/sitemap.html", "/sitemap-pages.html", "/sitemap.css"]:
    print(Client(SERVER_NAME="localhost").get(url).content.decode())
"""


def test_a_new_project_needs_only_the_app_and_its_urls(tmp_path):
    env = {**os.environ, "PYTHONPATH": str(examples.ROOT)}
    env.pop("DJANGO_SETTINGS_MODULE", None)

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=env, encoding="utf-8")

    run("-m", "django", "startproject", "config", ".")
    with (tmp_path / "config/settings.py").open("a") as file:
        file.write('INSTALLED_APPS += ["sitemaps_app"]\n')
        file.write('DEBUG, ALLOWED_HOSTS = False, ["localhost"]\n')
    with (tmp_path / "config/urls.py").open("a") as file:
        file.write("from django.urls import include\n")
        file.write('urlpatterns += [path("", include("sitemaps_app.urls"))]\n')
    output = run("-X", "utf8", "manage.py", "shell", "-c", VISIT)
    assert 'href="/sitemap-pages.html"' in output
    assert 'href="http://localhost/about/"' in output
    assert "@namespace" in output
