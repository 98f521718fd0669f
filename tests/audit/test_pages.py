"""Findings about the listed pages, and how they are requested."""

from itertools import repeat

import pytest
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import set_script_prefix
from django.utils import translation
from django.views.decorators.gzip import gzip_page

from sitemaps_app import register
from tests.audit import site
from tests.audit.site import found, kinds, plant, planted, report
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import add, upto


def judged(html="", path="/a/", **options):
    register_list(path)
    plant(path.partition("?")[0], html, **options)
    return found(fields=["kind", "cause"])


def paths_requested(*arguments):
    site.requests.clear()
    report(*arguments)
    return [request.path for request in site.requests]


@pytest.mark.parametrize(
    ("status", "cause"),
    [(404, "404 Not Found"), (204, "204 No Content"), (503, "503 Service Unavailable")],
)
def test_any_status_but_200(status, cause):
    add([7])
    register(Page)
    plant("/p/7/", status=status)
    assert found() == [("bad-status", "page", "7", f"{ORIGIN}/p/7/", cause)]


def test_a_redirect_is_not_followed():
    register_list("/a/")
    planted["/a/"] = login_required(HttpResponse)
    assert found(fields=["kind", "cause"]) == [
        ("redirect", "302 Found to /accounts/login/?next=/a/")
    ]
    assert len(site.requests) == 1


@pytest.mark.parametrize(
    ("content", "is_redirect"),
    [("0; URL='/b/'", True), ("5,/b/", True), ("300", False), ("300; url=/a/", False)],
)
def test_a_refresh_to_another_page(content, is_redirect):
    expected = [("redirect", f"a refresh leads to {ORIGIN}/b/")] * is_redirect
    assert judged(f'<meta http-equiv="Refresh" content="{content}">') == expected


@pytest.mark.parametrize("propagates", [False, True])
def test_a_page_that_raises_is_a_finding_and_mails_nobody(settings, mailoutbox, propagates):
    settings.ADMINS = [("Admin", "admin@site.test")]
    settings.DEBUG_PROPAGATE_EXCEPTIONS = propagates
    register_list("/a/", "/b/", "/c/")
    planted["/a/"] = lambda request: {}["price"]
    planted["/b/"] = lambda request: StreamingHttpResponse({}[key] for key in ["price"])
    findings = found(fields=["kind", "cause"])
    assert [kind for kind, _ in findings] == ["page-error"] * 2
    assert all(cause.startswith(f"KeyError: 'price', at {__file__}:") for _, cause in findings)
    assert len(site.requests) == 3
    assert mailoutbox == []


@pytest.mark.parametrize(
    "html",
    [
        '<meta name="robots" content="noindex">',
        "<META CONTENT='NoIndex,NoFollow' NAME=' ROBOTS '/>",
        "<meta name=robots content=none>",
        '<meta name="robots" content="follow noindex">',
        '<meta name="robots" content="max-snippet:-1; noindex">',
        '<meta name="robots" content="no&#105;ndex">',
        '<meta name="robots" content="index"><meta name="Googlebot" content="noindex">',
        '<meta\n name="bingbot"\n content="nofollow , noindex ">',
        '<meta http-equiv="X-Robots-Tag" content="noindex">',
        '<title>A</title><body><![odd]><p>1 < 2<meta name="robots" content="noindex">',
    ],
)
def test_noindex_in_a_meta_tag(html):
    assert [kind for kind, _ in judged(html)] == ["noindex"]


@pytest.mark.parametrize(
    "html",
    [
        '<meta name="robots" content="index, nofollow, noimageindex">',
        '<meta name="robots" content="max-image-preview: none">',
        '<meta name="description" content="none"><meta name="robots"><meta content>',
        '<meta name="GPTBot" content="noindex"><meta name="googlebot-news" content="noindex">',
        '<!-- <meta name="robots" content="noindex"> -->',
        """<script>s = '<meta name="robots" content="noindex">'</script>""",
        '<template><meta name="robots" content="noindex"></template>',
        '<textarea><meta name="robots" content="noindex"></textarea>',
        b"\xff\xfe not UTF-8",
    ],
)
def test_what_only_looks_like_noindex(html):
    assert judged(html) == []


@pytest.mark.parametrize(
    ("value", "forbids"),
    [
        ("noindex", True),
        ("NONE", True),
        ("noarchive,noindex", True),
        ("Googlebot : nofollow, noindex", True),
        ("otherbot: nofollow, bingbot:noindex", True),
        ("unavailable_after: Friday, 25 Jun 2100 15:00:00 PST, noindex", True),
        ("unavailable_after: 2100-01-01T10:00:00Z, noindex", True),
        ("max-image-preview:none", False),
        ("otherbot: nofollow, noindex", False),
        ("all", False),
    ],
)
def test_noindex_in_the_header(value, forbids):
    findings = judged(content_type="application/pdf", headers={"x-robots-TAG": value})
    assert findings == [("noindex", f"the X-Robots-Tag header says {value!r}")] * forbids


@pytest.mark.parametrize(
    ("html", "target"),
    [
        ('<link rel="canonical" href="/b/">', f"{ORIGIN}/b/"),
        ("<LINK HREF=/a REL='Canonical alternate'>", f"{ORIGIN}/a"),
        ('<link rel="canonical" href="http://www.site.test/a/">', "http://www.site.test/a/"),
        ('<link rel="canonical" href="?page=1">', f"{ORIGIN}/a/?page=1"),
        ('<base href="/b/"><link rel="canonical" href="./">', f"{ORIGIN}/b/"),
        ('<link rel="canonical" href="/a/"><link rel="canonical" href="/A/">', f"{ORIGIN}/A/"),
        ('<link rel="canonical" href="http://[">', "http://["),
    ],
)
def test_a_canonical_link_to_another_url(html, target):
    assert judged(html) == [("other-canonical", f"the canonical link names {target}")]


@pytest.mark.parametrize(
    "href",
    [
        " /Bücher/?a=1&amp;b=2 ",
        "HTTPS://WWW.SITE.TEST:443/B%c3%bccher/?a=1&b=2#top",
        "//www.site.test/B%C3%BCcher/?a=1&b=2",
        "",
    ],
)
def test_the_same_url_in_another_spelling_is_canonical(href):
    assert judged(f'<link rel="canonical" href="{href}">', "/Bücher/?a=1&b=2") == []
    assert (site.requests[0].path, site.requests[0].GET["b"]) == ("/Bücher/", "2")


@pytest.mark.parametrize(
    ("value", "is_other"),
    [
        ('</b/>; rel="canonical"', True),
        ('</a,b.css>; rel=preload; title="<x>", </b/>;REL=Canonical', True),
        ('</b/>; rel=alternate, </a/>; rel="canonical"', False),
        ('</b/>; title="; rel=canonical"', False),
    ],
)
def test_a_canonical_header(value, is_other):
    expected = [("other-canonical", f"the Link header names {ORIGIN}/b/")] * is_other
    assert judged(headers={"Link": value}) == expected


def test_only_html_is_read_as_html():
    assert judged('<meta name="robots" content="noindex">', content_type="text/plain") == []


def test_compressing_and_endless_views_are_read():
    html = '<meta name="robots" content="noindex">' + " " * 100_000
    register_list("/a/", "/b/")
    planted["/a/"] = gzip_page(lambda request: HttpResponse(html))
    planted["/b/"] = lambda request: StreamingHttpResponse(repeat(html))
    assert set(found(fields=["kind", "url"])) == {("noindex", f"{ORIGIN}/{x}/") for x in "ab"}


def test_each_page_meets_a_stranger_at_the_origin(settings):
    settings.ALLOWED_HOSTS, settings.SECURE_SSL_REDIRECT = [], True
    register_list("/a/", "/b/")
    seen = []

    def view(request):
        url, user = request.build_absolute_uri(), request.user
        seen.append((url, user.is_anonymous, dict(request.session), translation.get_language()))
        request.session["visited"] = True
        return HttpResponse()

    planted.update({"/a/": view, "/b/": view})
    with translation.override("de"):
        assert found() == []
        assert translation.get_language() == "de"
    assert sorted(seen) == [(f"{ORIGIN}/{name}/", True, {}, "en") for name in "ab"]
    assert settings.ALLOWED_HOSTS == []


def test_a_site_under_a_path():
    register_list("/shop/a/", "/elsewhere/")
    set_script_prefix("/shop/")
    try:
        assert kinds() == ["outside-directory"]
    finally:
        set_script_prefix("/")
    assert [(request.path, request.path_info) for request in site.requests] == [("/shop/a/", "/a/")]


def test_files_that_the_web_server_serves_are_not_requested():
    register_list("/media/manual.pdf", "/static/terms.pdf", "/a/")
    assert paths_requested() == ["/a/"]


def test_the_sample_is_spread_repeatable_and_of_each_source():
    add(upto(100))
    register(Page, limit=10)
    register_list("/a/")
    sample = paths_requested()
    assert len(set(sample)) == 21
    assert len({int(path.split("/")[2]) // 10 for path in sample[:20]}) >= 7
    assert paths_requested() == sample
    assert paths_requested("--pages", "3") == [*sample[:3], "/a/"]
    assert len(set(paths_requested("--pages", " ALL "))) == 101
    assert paths_requested("--pages", "0") == []


def test_the_sample_reaches_a_small_folder_of_a_large_source():
    register_list(*(f"/blog/{number}/" for number in range(2000)), "/company/acme/", "/about/")
    plant("/company/acme/", status=404)
    plant("/about/", status=404)
    assert sorted(found(fields=["kind", "url"])) == [
        ("bad-status", f"{ORIGIN}/about/"),
        ("bad-status", f"{ORIGIN}/company/acme/"),
    ]
