from urllib.parse import quote

import pytest
from django.utils.safestring import mark_safe

from tests.crawler import ORIGIN, listed
from tests.declare import register_list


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
        ("https://[::1]:8443/[a]", "https://[::1]:8443/%5Ba%5D"),
    ],
)
def test_another_host_is_kept(given, written):
    register_list(given)
    assert listed() == [written]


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
    "bad", ["", "javascript:alert(1)", "mailto:a@site.test", "https://", 7, "/\ud800"], ids=ascii
)
def test_what_is_no_web_address_costs_its_row(bad, log):
    register_list("/good/", bad, location=lambda item: item)
    assert listed() == [f"{ORIGIN}/good/"]
    assert log.warnings


def test_control_characters_cannot_break_a_file(log):
    register_list("/good/", "/a\x00b\x0bc\nd\ufffe")
    assert listed()[0] == f"{ORIGIN}/good/"
