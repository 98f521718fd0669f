"""The hints at pages and models that no source lists."""

import pytest

from sitemaps_app import register
from tests.audit.site import hints, plant, planted, requests, run
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.testapp.models import Page, Tag
from tests.testapp.rows import add, upto


def link_to(*hrefs, head="", **kwargs):
    register_list("/a/", "/café/")
    plant("/a/", head + "".join(f'<a href="{href}">A link</a>' for href in hrefs), **kwargs)


def requested():
    return {request.get_full_path() for request in requests} - {"/a/", "/caf%C3%A9/"}


@pytest.mark.parametrize("href", ["/b/", "../b/", f" {ORIGIN}/b/#top", "//WWW.site.test/%62/"])
def test_a_linked_page_in_no_source_is_a_hint(href):
    link_to(href, href, "/caf%c3%a9/", "#top", "")
    assert hints() == [("unlisted-page", None, None, f"{ORIGIN}/b/", f"{ORIGIN}/a/ links to it")]
    assert run("--strict")[1] is None


def test_a_page_that_is_not_to_be_indexed_is_no_finding():
    plant("/missing/", status=404)
    plant("/moved/", status=302, headers={"Location": "/b/"})
    plant("/hidden/", headers={"X-Robots-Tag": "noindex"})
    plant("/twin/", '<link rel="canonical" href="/a/">')
    plant("/feed/", content_type="application/rss+xml")
    planted["/broken/"] = lambda request: 1 / 0
    link_to(*(paths := set(planted)))
    assert run("--strict")[0].endswith("0 errors, 0 warnings, 0 hints.\n")
    assert requested() == paths


def test_links_that_are_not_followed(settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/cart/"]}}
    elsewhere = "https://b.test/", "mailto:a@site.test", "http://[", "/media/a.html"
    link_to("/b/?p=2", "/cart/add/", *elsewhere, head='<a rel="ugc NoFollow" href="/c/">')
    assert hints() == []
    assert requested() == set()


@pytest.mark.parametrize(
    "ban",
    [
        {"head": '<meta name="robots" content="nofollow">'},
        {"headers": {"X-Robots-Tag": "nofollow"}},
    ],
)
def test_a_page_may_say_nofollow_for_all_its_links(ban):
    link_to("/b/", **ban)
    assert hints() == []


def test_the_apps_own_pages_are_not_requested(spy):
    link_to("/sitemap.html", "/sitemap.xml", "/sitemap-list.html", "/sitemap-help/")
    assert hints(fields=["url"]) == [f"{ORIGIN}/sitemap-help/"]
    assert not spy.calls


def test_links_are_bounded_and_lead_one_step():
    link_to(*(f"/many/{number}/" for number in range(150)), "/about/")
    plant("/about/", '<a href="/deeper/">')
    assert len(hints()) == len(requested()) == 100
    assert requested() & {"/about/", "/deeper/"} == {"/about/"}


def test_nothing_is_called_unlisted_unless_every_source_was_read():
    link_to("/b/")
    add([1], Tag)
    register(Page, items=lambda: 1 / 0)
    assert hints() == hints("list") == []


def test_a_model_with_pages_and_no_source_is_one_hint():
    register_list("/a/")
    add(upto(10))  # Its proxy has the same pages.
    cause = "testapp.Page has get_absolute_url() and rows, and no source lists them"
    expected = [("unlisted-model", None, None, f"{ORIGIN}/p/10/", cause)]
    assert hints("--pages=0") == expected
    assert requests == []
    assert hints() == expected
    assert run("--strict")[1] is None


def test_no_hint_at_a_model_that_has_a_source():
    add([1], live=False)
    add([20])
    register(Page, items=lambda: Page.objects.filter(live=True), location=lambda page: "/a/")
    assert hints() == []


def test_no_hint_at_a_model_whose_pages_a_list_holds():
    add(upto(2))
    register_list("/p/1/")
    assert hints() == []


def test_no_hint_at_a_model_whose_pages_are_private_or_have_no_url(monkeypatch):
    register_list("/a/")
    add([1])
    plant("/p/1/", status=403)
    add([2], Tag)
    monkeypatch.setattr(Tag, "get_absolute_url", lambda tag: 1 / 0)
    assert run("--strict")[0].endswith("0 errors, 0 warnings, 0 hints.\n")
