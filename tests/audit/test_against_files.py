"""sitemap_check --against: the saved files that it reads, and those that it refuses."""

import gzip
from codecs import BOM_UTF8

import pytest
from django.core.management import call_command

from sitemaps_app import register
from tests.audit.baselines import DECLARATION, NAMESPACE, index, refusal, totals, urlset
from tests.audit.site import found, report
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.testapp.models import Page
from tests.testapp.rows import add, upto

A, B = f"{ORIGIN}/a/", f"{ORIGIN}/b/"
PLAIN = urlset("/a/", "/b/")
FORMS = {
    "gzip": gzip.compress(PLAIN.encode()),
    "byte-order mark": BOM_UTF8 + PLAIN.encode(),
    "blank lines": f"\r\n\n  {PLAIN}",
    "mark and blank lines in gzip": gzip.compress(BOM_UTF8 + f"\n\n{PLAIN}".encode()),
    "UTF-16": PLAIN.replace("UTF-8", "UTF-16").encode("utf-16"),
    "CDATA": PLAIN.replace("<loc>", "<loc>\n <![CDATA[").replace("</loc>", "]]>\n</loc>"),
    "no namespace": PLAIN.replace(NAMESPACE, ""),
    "old namespace": PLAIN.replace("www.sitemaps.org", "www.google.com"),
    "prefix": f'<s:urlset xmlns:s="x"><s:url><s:loc>{A}</s:loc></s:url><s:url><s:loc>{B}</s:loc>'
    "</s:url></s:urlset>",
    "images": PLAIN.replace(
        "<url>", f"<url><image:image><image:loc>{ORIGIN}/a.jpg</image:loc></image:image>"
    ),
    "stylesheet": PLAIN.replace("<urlset", '<?xml-stylesheet href="a.xsl"?><!-- By X --><urlset'),
    "paths": urlset("/a/", "/b/", origin=""),
    "http": urlset("/a/", "/b/", origin="HTTP://WWW.Site.test:80"),
    "text": f"{A}\n{B}",
    "text from Windows": BOM_UTF8 + f"\r\n{A} \r\n\r\n{B}\r\n".encode(),
    "RSS": f"<rss><channel><link>{ORIGIN}</link><item><link>{A}</link></item>"
    f"<item><link>{B}</link></item></channel></rss>",
    "UTF-16 that says UTF-8": PLAIN.encode("utf-16"),
    "RSS 1.0": f'<rdf:RDF><channel><link>{ORIGIN}</link></channel><item rdf:about="{A}">'
    f"<link>{A}</link></item><item><link>{B}</link></item></rdf:RDF>",
    "RSS with guid": f"<rss><channel><item><guid>{ORIGIN}/?p=1</guid><link>{A}</link></item>"
    f"<item><guid>{B}</guid></item></channel></rss>",
    "Atom with xml:base": f'<feed xml:base="{ORIGIN}/x/"><entry xml:base="../a/"><link href="./"/>'
    '</entry><entry><link href="../b/"/></entry></feed>',
    "Atom": f'<feed><entry><link rel="edit" href="/x"/><link href="{A}"/></entry>'
    f'<entry><link rel="alternate" href="{B}"/></entry></feed>',
}
FAULTS = {
    "empty": ("\n", "it is empty"),
    "no page": (urlset(), "lists no page"),
    "no file": (index(), "lists no page"),
    "no URL": (urlset("a", origin=""), "none of the entries"),
    "cut short": (PLAIN[:-12], "cut short"),
    "cut gzip": (FORMS["gzip"][:-9], "gzip data is damaged or cut short"),
    "web page": ("<!DOCTYPE html><p>Log in", "it is a web page"),
    "other XML": ("<Error>AccessDenied</Error>", "root element is 'Error'"),
    "misplaced entry": ("<urlset><sitemap/></urlset>", "where 'url' belongs"),
    "binary": (b"\x89PNG\r\n\0\xff", "neither XML nor text"),
    "other encoding": (urlset("/café/").encode("cp1252"), "Save it as UTF-8"),
    "guid that is no link": (
        f'<rss><channel><item><guid isPermaLink="false">{A}</guid></item></channel></rss>',
        "has no <link>",
    ),
    "long xml:base": (f'<feed xml:base="{A}{"a" * 2048}"><entry/></feed>', "xml:base is longer"),
    "tag in a URL": (urlset("/a/<b>c</b>"), "'b' inside 'loc'"),
    "two files in an entry": (index("/a.xml</loc><loc>/b.xml"), "a second <loc>"),
    "bare robots.txt": ("User-agent: *\nDisallow:\n", "no Sitemap line"),
    "entity": (PLAIN.replace(DECLARATION, '<!DOCTYPE u [<!ENTITY a "b">]>'), "declares an entity"),
    "deep": ("<urlset>" + "<a>" * 200, "over 100 deep"),
    "missing file": (index("/part.xml"), "'part.xml' is not in"),
    "loop": (index("/sitemap.xml"), "the indexes form a loop"),
}


@pytest.fixture(autouse=True)
def _a_source(site):
    register_list("/a/", "/new/")


@pytest.mark.parametrize("form", FORMS)
def test_what_other_tools_write(save, form):
    assert totals(save(FORMS[form])) == (2, 1, 1)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_baseline_that_proves_nothing_is_refused(save, fault):
    content, cause = FAULTS[fault]
    assert cause in refusal(save(content))


@pytest.mark.parametrize(
    ("before", "now", "is_same"),
    [
        ("/café/", "/caf%C3%A9/", True),
        ("/caf%c3%a9/", "/café/", True),
        ("/%7Eann/%28a%29%2Cb/", "/~ann/(a),b/", True),
        ("/a'b[1]/", "/a%27b%5B1%5D/", True),
        ("/s/?q=a+b&amp;p=%2F", "/s/?q=a%20b&p=/", True),
        ("", "/", True),
        ("/c/#top", "/c/", True),
        ("/go/?to=https://www.site.test/", "/go/?to=https%3A//www.site.test/", True),
        ("/c", "/c/", False),
        ("/C/", "/c/", False),
        ("/c%3Fp=1", "/c?p=1", False),
        ("/c%2520d/", "/c%20d/", False),
        ("/s/?p=1", "/s/?p=2", False),
    ],
)
def test_spellings_of_one_url(save, before, now, is_same):
    register_list(now, name="other")
    assert totals(save(urlset(before)), "--pages=0") == ((1, 0, 2) if is_same else (1, 1, 3))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("<url><loc/></url>", "has no <loc>"),
        ("<url><loc>site.test/b/</loc></url>", "'site.test/b/' does not start with"),
        (f"<urlset><url><loc>{B}</loc></url></urlset>", f"'{B}' is misplaced"),
        (f"<url><loc>{A}</loc><url><loc>{B}</loc></url></url>", f"'{B}' is misplaced"),
        (f"<url><loc>{A}</loc><loc>{B}</loc></url>", f"'{B}' is a second <loc>"),
        *(
            (f"<url><loc>{url}</loc></url>", "its domain twice")
            for url in (
                ORIGIN + B,
                f"{ORIGIN}/{B}",
                f"http://{B}",
                f"{ORIGIN}/www.site.test/b/",
                f"{ORIGIN}www.site.test/b/",
            )
        ),
    ],
)
def test_an_invalid_entry_is_counted_and_fails_the_check(save, entry, cause):
    against = f"--against={save(urlset('/a/').replace('</urlset>', f'{entry}</urlset>'))}"
    result = report(against)
    assert (result["ok"], result["against"]["invalid"], result["against"]["lost"]) == (False, 1, 0)
    assert cause in found(against, fields=["cause"])[0]


def test_a_tag_of_megabytes(save):
    assert "over 1 MB" in refusal(save(PLAIN.replace("<url>", f'<url a="{"a" * 2**22}">', 1)))


def test_a_saved_robots_txt_and_nested_indexes(save):
    save(index("/maps/inner.xml", "/maps/blog.xml?p=2", "/empty.xml"))
    save(index("/maps/part.xml.gz"), "inner.xml")
    save(gzip.compress(urlset("/a/").encode()), "maps/part.xml.gz")
    save(urlset("/b/"), "blog.xml?p=2")
    save(urlset(), "empty.xml")
    robots = save(f"User-agent: *\nsitemap: {ORIGIN}/sitemap.xml\n", "robots.txt")
    assert totals(robots) == (2, 1, 1)


def test_one_saved_file_cannot_stand_for_two(save):
    save(PLAIN, "part.xml")
    assert "cannot be both" in refusal(save(index("/en/part.xml", "/de/part.xml")))


@pytest.mark.parametrize("path", ["/../part.xml", "/%2e%2e/part.xml", "/..%2Fpart.xml"])
def test_a_saved_index_reads_only_its_own_folder(save, path):
    save(PLAIN, "part.xml")
    assert "read from its own folder" in refusal(save(index(path), "old/sitemap.xml"))


def test_several_baselines_add_up_and_none_may_be_empty(save):
    first = save(urlset("/a/"), "first.xml")
    assert totals(first, f"--against={save(PLAIN)}") == (2, 1, 1)
    assert "lists no page" in refusal(first, f"--against={save(urlset())}")


def test_an_export(tmp_path, settings):
    settings.SITEMAPS_EXTRA = ["/forum/sitemap.xml"]
    add(upto(5))
    register(Page, limit=2)
    call_command("sitemap_export", tmp_path, "--gzip", verbosity=0)
    Page.objects.filter(pk=3).delete()
    assert totals(f" {tmp_path}/ ") == (7, 1, 0)
    passed_over = report(f"--against={tmp_path}")["against"]["passed_over"]
    assert passed_over == [f"{ORIGIN}/forum/sitemap.xml"]
    del settings.SITEMAPS_EXTRA
    assert "/forum/sitemap.xml" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (" ", "it is empty"),
        ("missing.xml", "no such file or folder."),
        ("www.site.test/sitemap.xml", "Start a URL with https://"),
        ("ftp://www.site.test/sitemap.xml", "does not start with https://"),
        (".", "the folder has no sitemap.xml"),
    ],
)
def test_a_value_that_names_no_baseline(value, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(value)


def test_a_file_over_50_mb_unpacked(save):
    megabyte = gzip.compress(b" " * 2**20)
    assert "over 50 MB unpacked" in refusal(save(FORMS["gzip"] + megabyte * 50))


def test_too_many_levels_of_indexes(save):
    files = [save(index(f"/{level + 1}.xml"), f"{level}.xml") for level in range(10)]
    save(PLAIN, "10.xml")
    assert totals(files[1]) == (2, 1, 1)
    assert "under 10 indexes" in refusal(files[0])
