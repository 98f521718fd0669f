"""The staff page's answer to "Is this page listed?"."""

# ruff: noqa: F811

from urllib.parse import urlencode

import pytest
from django.http import HttpResponse

from sitemaps_app import register
from sitemaps_app.staff import lookup
from tests import crawler
from tests.audit import site
from tests.audit.staff_page import PAGE, cells, no_budget, opened, staff, words  # noqa: F401
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import add, unseen, upto

RESULT = "lookup-result"


def looked_up(client, url):
    return words(opened(client, PAGE + "?" + urlencode({"url": url})).get_element_by_id(RESULT))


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
        ("/Bücher/R&D's/#top", "Listed."),
        ("/Bücher/R&D's?utm_source=x", "Listed without the “?” and what follows it."),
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
        ("https://other.test/a/b/", "That address is on another site."),
        ("other.test/a/b/", "That address is on another site."),
        ("localhost:8000/a/b/", "That address is on another site."),
        ("about.html", f"No sitemap has {ORIGIN}/about.html."),
        ("v1.2/docs/", f"No sitemap has {ORIGIN}/v1.2/docs/."),
        ("site.test?a=b", "No sitemap has https://site.test?a=b."),
        ('/"><script>', "Not listed."),
        ("/private/", "stay away from this address (Disallow: /private/)"),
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


def test_a_search_stops_in_time_and_can_go_on(no_budget, large, staff, monkeypatch):
    monkeypatch.setattr(lookup, "SECONDS", 0)
    add(upto(4))
    register(Page, limit=2)
    register_list("/a/")
    page = opened(staff, f"{PAGE}?url=/a/")
    for pages in ["Not counted", "2 so far", "4"]:
        assert cells(page, "page")["Pages"] == pages
        assert words(page.get_element_by_id(RESULT)).startswith("Not found so far.")
        page = opened(staff, PAGE + page.xpath("//a[.='Search the rest']/@href")[0])
    assert words(page.get_element_by_id(RESULT)).endswith("/sitemap-list-1.xml.")


def to_the_end(staff, url):
    """The answer of each step of a search."""
    pages = [opened(staff, url=f"{PAGE}?{urlencode({'url': url})}")]
    while links := pages[-1].xpath("//a[.='Search the rest']/@href"):
        pages.append(opened(staff, PAGE + links[0]))
    assert len(pages) > 1
    return [words(page.get_element_by_id(RESULT)) for page in pages]


@pytest.mark.parametrize(
    ("url", "found"),
    [("/a/?utm_source=mail", "Listed without the “?”"), ("/old/", "/a/, which is listed.")],
)
def test_what_the_first_step_found_stands(staff, monkeypatch, url, found):
    monkeypatch.setattr(lookup, "SECONDS", 0)
    register_list("/a/", "/b/", "/c/", limit=1)
    crawler.listed()
    site.plant("/old/", status=301, headers={"Location": "/a/"})
    assert all(found in answer for answer in to_the_end(staff, url))


def test_a_file_that_failed_in_an_earlier_step_is_no_proof_of_absence(staff, monkeypatch, log):
    monkeypatch.setattr(lookup, "SECONDS", 0)
    register_list("no-such-view", "/b/", limit=1)
    assert to_the_end(staff, "/a/")[-1] == "Not found in the files that could be read."


def test_a_link_cannot_make_up_what_was_found(staff):
    register_list("/a/")
    page = opened(staff, f"{PAGE}?url=/x/&so_far=made-up")
    assert words(page.get_element_by_id(RESULT)) == "That link is damaged. Press Look up again."


@pytest.mark.parametrize(
    ("query", "canonical", "answer"),
    [
        ("?page=2", "?page=2", "Not listed."),
        ("?page=2&utm_source=x", "/p/1/?page=2", "Not listed."),
        ("?utm_source=x", "/p/1/", "Listed without the “?”"),
    ],
)
def test_a_query_that_the_canonical_link_keeps_makes_another_page(staff, query, canonical, answer):
    add([1])
    register(Page)
    site.plant("/p/1/", f'<link rel="canonical" href="{canonical}">')
    said = looked_up(staff, f"/p/1/{query}")
    assert said.startswith(answer)
    assert "Page 1" not in said


@pytest.mark.parametrize("typed", ["/p/2/?utm_source=news", "/p/2", "http://www.site.test/p/2/"])
def test_a_withdrawn_row_is_named_however_its_url_is_typed(staff, typed):
    add(upto(2), live=lambda key: key == 1)
    register(Page, items=lambda: Page.objects.filter(live=True))
    site.plant("/p/2/", status=404)
    answer = looked_up(staff, typed)
    assert "This is the address of Page 2. “page” is set up to leave it out." in answer
    assert "Check the spelling" not in answer


def test_a_file_that_fails_is_no_proof_of_absence(staff, log):
    register_list("no-such-view")
    assert looked_up(staff, "/a/") == (
        "Not found in the files that could be read. "
        f"{ORIGIN}/sitemap-list-1.xml could not be built."
    )


def test_the_url_itself_wins_over_a_twin_in_an_earlier_file(staff):
    register_list("/a/", "/a/?page=2", limit=1)
    assert looked_up(staff, "/a/?page=2").startswith(f"Listed. {ORIGIN}/a/?page=2 is in")


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        ({"status": 404}, "no page at this address (404 Not Found). Check the spelling."),
        ({"status": 410}, "no page at this address (410 Gone)"),
        ({"status": 403}, "closed to visitors who are not logged in (403 Forbidden)"),
        ({"status": 503}, "gives visitors an error (503 Service Unavailable)"),
        ({"status": 302, "headers": {"Location": "../a/"}}, f"to {ORIGIN}/a/, which is listed."),
        ({"status": 301, "headers": {"Location": "/b/"}}, f"to {ORIGIN}/b/. Look that up"),
        ({"status": 302, "headers": {"Location": "http://[<b>"}}, "to http://[<b>. Look that up"),
        ({"content": "<meta http-equiv=refresh content='0;url=/a/'>"}, "/a/, which is listed."),
        ({"content": "<meta name=robots content=noindex>"}, "asks search engines not to show it"),
        ({"headers": {"X-Robots-Tag": "none"}}, "the X-Robots-Tag header says 'none'"),
        ({"content": "<link rel=canonical href=/a/>"}, f"address is {ORIGIN}/a/, which is listed"),
        ({}, "The page works, and search engines may show it. Ask a developer"),
    ],
)
def test_says_what_the_page_answers(staff, response, reason):
    register_list("/a/")
    site.plant("/x/", **response)
    answer = looked_up(staff, "/x/")
    assert answer.startswith("Not listed.")
    assert reason in answer


def test_a_page_that_raises_does_not_take_the_staff_page_with_it(staff):
    staff.raise_request_exception = False  # The client hears of every request's error.
    site.planted["/x/"] = lambda request: 1 / 0
    assert "gives visitors an error (500" in looked_up(staff, "/x/")


def test_warns_of_a_listed_page_that_is_gone(staff):
    register_list("/a/")
    site.plant("/a/", status=404)
    assert looked_up(staff, "/a/").endswith("no page at this address (404 Not Found).")


def test_the_page_is_asked_as_a_stranger_and_only_if_it_is_the_sites_own(staff):
    site.planted["/x/"] = lambda request: HttpResponse(status=200 if request.user.pk else 403)
    assert "403" in looked_up(staff, "http://site.test/x/")
    for url in ["https://other.test/x/", "//other.test/x/", f"{ORIGIN}.other.test/", "/media/a"]:
        assert "The page works" not in looked_up(staff, url)
    assert [request.build_absolute_uri() for request in site.requests] == [f"{ORIGIN}/x/"]


def location(page):
    return {2: None, 3: "/other/"}.get(page.pk, f"/p/{page.pk // (page.pk != 4)}/")


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        (2, "Page 2. “page” is set up to leave it out."),
        (3, f"Page 3. “page” lists it as {ORIGIN}/other/."),
        (4, "Page 4. An error keeps it out of “page”. Show a developer this: location: Zero"),
        (5, "Page 5. “page” is set up to leave it out."),
        (6, "Page 6. It belongs in “page”, but is not in its files yet."),
    ],
)
def test_says_what_became_of_the_row(staff, log, key, reason):
    add(upto(5), live=lambda key: key != 5, title="Secret")
    register(Page, items=lambda: Page.objects.filter(live=True), location=location)
    crawler.listed()
    with unseen():
        add([6])
    answer = looked_up(staff, f"/p/{key}/")
    assert f"This is the address of {reason}" in answer
    assert "Secret" not in answer


def test_a_row_that_only_shares_a_number_with_the_url_is_not_blamed(staff, log):
    add(upto(4))
    register(Page, location=location)
    for url in ["/films/4/", f"/p/{'9' * 30}/", "/p/%00/"]:
        assert looked_up(staff, url).endswith(
            "It may be among the problems below. If not, ask a developer to add it to a source."
        )


def test_a_row_that_cannot_say_its_own_url_is_a_guess(staff, log, monkeypatch):
    add(upto(4))
    monkeypatch.setattr(Page, "get_absolute_url", location)
    register(Page)
    assert "This may be the address of Page 4. An error" in looked_up(staff, "/p/4-blue-mug/")


def test_a_page_that_needs_a_login(staff, settings):
    wall = "django.contrib.auth.middleware.LoginRequiredMiddleware"
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, wall]
    add([1])
    register(Page)
    answer = looked_up(staff, "/p/1/")
    assert answer.startswith("Not listed.")
    assert "Visitors have to log in to see this page" in answer
