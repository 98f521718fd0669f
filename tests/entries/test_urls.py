from urllib.parse import quote

import pytest
from django.db.models import F
from django.utils.safestring import mark_safe

from sitemaps_app import Video, register
from tests.crawler import ORIGIN, crawl, listed
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import add


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("/Bücher", "/B%C3%BCcher"),
        ("/B%C3%BCcher", "/B%C3%BCcher"),
        ("/a%2Fb", "/a%2Fb"),
        ("/100%", "/100%25"),
        ("/%zz/%4", "/%25zz/%254"),
        ("/a b", "/a%20b"),
        ("/日本語/", "/%E6%97%A5%E6%9C%AC%E8%AA%9E/"),
        ("/😀", "/%F0%9F%98%80"),
        ("/a[1]", "/a%5B1%5D"),
        ('/<b>"x"', "/%3Cb%3E%22x%22"),
        (mark_safe("/</loc><loc>"), "/%3C/loc%3E%3Cloc%3E"),
        ("/?a=1&b=2&amp;c='3'", "/?a=1&b=2&amp;c='3'"),
        ("/?q=ü ö", "/?q=%C3%BC%20%C3%B6"),
        (f"{ORIGIN}/b/", "/b/"),
        (f"{ORIGIN}/Bücher", "/B%C3%BCcher"),
        ("//www.site.test/c/", "/c/"),
        (" /padded/\n", "/padded/"),
        ("/about/#team", "/about/"),
        ("/a?b=1#c?d#e", "/a?b=1"),
        ("/c%23/", "/c%23/"),
        ("/p/x/../a/", "/p/a/"),
        ("/p/./a/.", "/p/a/"),
        ("/p/x/%2E%2e/a", "/p/a"),
        ("/../../a", "/a"),
        ("/a/b/..?next=/../c", "/a/?next=/../c"),
        ("/a//b/../c", "/a//c"),
        ("/.well-known/..a/b../...", "/.well-known/..a/b../..."),
        (f"{ORIGIN}/a/..#b", "/"),
    ],
)
def test_spelling(given, written):
    register_list(1, location=lambda item: given)
    assert listed() == [ORIGIN + written]


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("http://other.test:8080/a/", "http://other.test:8080/a/"),
        ("https://bücher.test/ü", "https://xn--bcher-kva.test/%C3%BC"),
        ("https://straße.example/", "https://xn--strae-oqa.example/"),
        ("https://βόλος.example/", "https://xn--nxasmm1c.example/"),
        ("https://ΒΌΛΟΣ.example/", "https://xn--nxasmq6b.example/"),
        ("https://ＷＷＷ。BÜCHER.test:8443/", "https://www.xn--bcher-kva.test:8443/"),
        ("https://my_shop.bücher.test/", "https://my_shop.xn--bcher-kva.test/"),
        ("https://[::1]:8443/[a]", "https://[::1]:8443/%5Ba%5D"),
    ],
)
def test_another_host_is_kept(given, written):
    register_list(given)
    assert listed() == [written]


def test_the_origin_is_spelled_as_browsers_spell_it(settings):
    settings.SITEMAPS_BASE_URL = "https://Straße.example"
    register_list("/a/")
    origin = "https://xn--strae-oqa.example"
    assert listed(f"{origin}/sitemap.xml") == [f"{origin}/a/"]


def test_fragments_of_one_page_are_one_url():
    register_list("/about/#a", "/about/#b", "/x/../about/")
    assert listed() == [f"{ORIGIN}/about/"]


@pytest.mark.parametrize("odd", ["/a/../b", "/a/%2e%2E/b", "/./b", "/b#c"])
def test_one_odd_path_in_a_column(odd):
    for key, slug in enumerate(["/a.html", odd, "/c"], 1):
        add([key], slug=slug)
    register(Page, location=F("slug"))
    assert listed() == [f"{ORIGIN}/a.html", f"{ORIGIN}/b", f"{ORIGIN}/c"]


def test_an_image_loses_its_fragment_and_a_player_keeps_it():
    video = Video(title="A", description="B", thumbnail_loc="/t.png#x", player_loc="/play#7")
    register_list("/a/", images=["/i/../a.svg#icon"], videos=[video])
    [item] = crawl()
    assert item.images == [f"{ORIGIN}/a.svg"]
    assert item.videos[0]["thumbnail_loc"] == f"{ORIGIN}/t.png"
    assert item.videos[0]["player_loc"] == f"{ORIGIN}/play#7"


def test_an_image_that_is_only_a_fragment_is_not_the_home_page(log):
    register_list("/a/", images=lambda item: "#")
    assert [item.images for item in crawl()] == [[]]
    assert "empty" in log.warnings[0]


@pytest.mark.parametrize("letter", ["x", "&", "ü"])
def test_a_url_ends_at_2047_characters_once_encoded(letter, log):
    start = f"{ORIGIN}/{letter * 300}"
    written = quote(start, safe=":/&")
    longest = start + "x" * (2047 - len(written))
    register_list(longest, longest + "x")
    assert listed() == [written.ljust(2047, "x")]
    assert log.warnings
    assert not log.errors


@pytest.mark.parametrize(
    "bad",
    [
        *("", "#", "javascript:alert(1)", "mailto:a@site.test", "https://", 7, "/\ud800"),
        *("https://ü..test/", "https://ü b.test/", "https://\ufffd.test/", f"https://{'ü' * 64}/"),
    ],
    ids=ascii,
)
def test_what_is_no_web_address_costs_its_row(bad, log):
    register_list("/good/", bad, location=lambda item: item)
    assert listed() == [f"{ORIGIN}/good/"]
    assert log.warnings


def test_control_characters_cannot_break_a_file(log):
    register_list("/good/", "/a\x00b\x0bc\nd\ufffe")
    assert listed()[0] == f"{ORIGIN}/good/"


@pytest.mark.parametrize(
    ("odd", "written"),
    [
        ("/b", "/b"),
        (f"{ORIGIN}/b", "/b"),
        (f"{ORIGIN}//b", "//b"),
        (f"{ORIGIN}/x/../b c", "/b%20c"),
        (f"{ORIGIN}/b\n{ORIGIN}/d", f"/b%0A{ORIGIN}/d"),
        (f"{ORIGIN}.other/b", ".other/b"),
    ],
)
def test_one_odd_url_in_a_column_of_absolute_ones(odd, written):
    add([1, 2, 3], text=lambda key: odd if key == 2 else f"{ORIGIN}/{key}")
    register(Page, location=F("text"))
    assert listed() == [f"{ORIGIN}/1", ORIGIN + written, f"{ORIGIN}/3"]
