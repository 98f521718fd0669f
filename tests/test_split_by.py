"""A source whose files are split by a field, an expression or the language."""

from datetime import timedelta
from random import Random
from urllib.parse import unquote
from uuid import UUID

import pytest
from django.core import checks
from django.db import connection
from django.db.models import Count, F, Max, Q, Window
from django.db.models.fields.json import KT
from django.db.models.functions import ExtractYear, Lower, RowNumber, TruncDate, TruncMonth
from django.urls import reverse
from django.utils import timezone

import project.settings
from sitemaps_app import Entry, NewsSource, register
from sitemaps_app.building import groups
from sitemaps_app.formats import limits
from sitemaps_app.staff import steps
from sitemaps_app.tasks import build_file
from sitemaps_app.testing import assert_sitemap_ok, listed_urls
from tests import examples
from tests.ahead.commands import run
from tests.ahead.exported import assert_as_served, contents, urls_in
from tests.audit import staff_page
from tests.crawler import ORIGIN, crawl, get, index, listed, parts, section
from tests.declare import register_list
from tests.spies import queries
from tests.testapp.models import Book, Page, Shelf, Tag, TextKey, UUIDKey
from tests.testapp.rows import NOON, add, upto, urls


@pytest.fixture(autouse=True)
def _own_templates(settings):
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": []}]


@pytest.fixture(autouse=True)
def _planned(request):
    """Most of these tests are of how one scan plans the groups of a large table."""
    if "any_size" not in request.fixturenames:
        request.getfixturevalue("large")


@pytest.fixture
def pages(site):
    """Five rows in "a", which is two sections, one in "b", and one with a null."""
    add(upto(7), text=lambda key: "a" if key <= 5 else "b" if key == 6 else None, updated_at=NOON)
    register(Page, split_by="text", limit=4, lastmod="updated_at")


def test_each_value_has_its_own_files(any_size, pages):
    assert sorted(parts()) == ["page.a.1", "page.a.2", "page.b.2", "page.~none.2"]
    assert sorted(listed()) == sorted(listed_urls()) == urls(upto(7))
    assert listed("/sitemap-page.xml") == listed()
    assert listed("/sitemap-page.a.xml") == urls(upto(5))
    assert section("/sitemap-page.b.xml").locs == urls([6])
    assert section("/sitemap-page.~none.xml").locs == urls([7])


def test_every_format(pages):
    assert get("/sitemap-page.b.txt").text.split() == urls([6])
    assert get("/sitemap-page.a.2.xml.gz").status_code == 200
    assert urls([6])[0] in get("/sitemap-page.b.atom").text
    assert urls([1])[0] not in get("/sitemap-page.b.atom").text
    assert get("/sitemap-page.b.2.atom").status_code == 404
    assert "Page: b" in get("/sitemap-page.b.html").text
    for words in ("Page: a, part 2", "Page: Other", "/sitemap-page.b.html"):
        assert words in get("/sitemap.html").text


def test_a_new_value_appears_and_a_row_moves(pages):
    listed()
    Page.objects.filter(pk=6).update(text="c")
    assert section("/sitemap-page.c.xml").locs == urls([6])
    assert "page.c.2" in parts()
    assert "page.b.2" not in parts()
    for name in ("b", "b.2"):
        assert get(f"/sitemap-page.{name}.xml").status_code == 404


def test_a_write_moves_only_the_date_of_its_own_file(later, any_size, pages):
    crawl()
    Page.objects.filter(pk=1).update(updated_at=NOON - timedelta(1))
    moved = [item.loc for item in index().items if item.instant == timezone.now()]
    assert moved == [f"{ORIGIN}/sitemap-page.a.1.xml"]
    Page.objects.filter(pk=6).update(updated_at=NOON - timedelta(1))
    moved = [item.loc for item in index().items if item.instant == timezone.now()]
    assert moved == [f"{ORIGIN}/sitemap-page.a.1.xml", f"{ORIGIN}/sitemap-page.b.2.xml"]


def test_warm_files_and_unknown_groups_cost_no_query_and_no_key(spy, pages):
    before = listed()
    keys = spy.keys
    with queries() as sql:
        assert listed() == before
        for name in ("nobody", "nobody.1", "a.x", "A", "a.1.1", ""):
            assert get(f"/sitemap-page.{name}.xml").status_code == 404
    assert (sql, spy.keys) == ([], keys)


def test_the_queries_of_an_index_do_not_follow_the_groups():
    add(upto(200), number=lambda key: key % 50, updated_at=NOON)
    register(Page, split_by="number", lastmod="updated_at")
    with queries() as sql:
        assert len(parts()) == 50
    assert len(sql) < 20


def test_any_value_has_an_address_of_its_own():
    values = ["shoes", "shoes-1", "shoes.1", "1", "", "~none", "none", "a/../b", "a b", "a+b"]
    values += ["<b>&", "靴", "x" * 300, "x" * 301, "%2F", "?#", "xml"]
    if connection.vendor != "mysql":  # Its collations take these for "shoes".
        values += ["Shoes", "shoes "]
    add(upto(len(values)), text=lambda key: values[key - 1])
    register(Page, split_by="text")
    names = [part.removesuffix(".1") for part in parts()]
    assert len({name.lower() for name in names}) == len(values)
    found = [loc for name in names for loc in section(f"/sitemap-{name}.xml").locs]
    assert sorted(found) == sorted(urls(upto(len(values))))
    assert {"page.shoes", "page.shoes-1", "page.1"} <= set(names)
    assert "page.靴~" in {unquote(name)[:7] for name in names}
    assert "<b>" not in get("/sitemap.html").text


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"split_by": ExtractYear("updated_at")}, ["2024", "2025"]),
        ({"split_by": "day"}, ["2024-01-08", "2025-01-08"]),
        ({"split_by": "code"}, [str(UUID(int=0)), str(UUID(int=1))]),
        ({"split_by": Count("comments")}, ["0"]),
        ({"split_by": "number", "lastmod": Max("comments__created")}, ["0", "1"]),
        ({"split_by": "number", "lastmod": lambda page: page.day}, ["0", "1"]),
        ({"split_by": "number", "items": Page.objects.filter(live=True).distinct()}, ["0", "1"]),
        ({"split_by": "number", "entries": lambda page: [Entry(f"/p/{page.pk}/")]}, ["0", "1"]),
        ({"split_by": "live"}, ["true"]),
        ({"split_by": Q(number__gt=0)}, None),
        ({"split_by": Lower("text")}, ["0", "1"]),
        ({"split_by": TruncMonth("updated_at")}, None),
        ({"split_by": TruncDate("updated_at")}, ["2024-01-08", "2025-01-08"]),
        ({"split_by": "updated_at__year"}, ["2024", "2025"]),
        ({"split_by": "updated_at"}, None),
        ({"split_by": "score"}, None),
    ],
)
def test_kinds_of_value_and_of_source(options, names, settings):
    settings.TIME_ZONE = "Asia/Tokyo"

    def at(key):
        return NOON.replace(year=2024 + key % 2)

    fields = {"number": lambda key: key % 2, "code": lambda key: UUID(int=key % 2)}
    fields["text"] = lambda key: str(key % 2)
    add(upto(4), updated_at=at, day=lambda key: at(key).date(), score=0.5, **fields)
    register(Page, **options)
    assert checks.run_checks(tags=["sitemaps_app"]) == []
    assert sorted(listed()) == urls(upto(4))
    assert names is None or parts() == [f"page.{name}.1" for name in names]


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (TextKey, list("abcde")),
        (UUIDKey, [UUID(c * 32) for c in "1359f"]),
        (Page, [-9, 0, 1, 10**15]),
    ],
)
@pytest.mark.parametrize("limit", [2, 50])
def test_kinds_of_key(model, keys, limit):
    add(keys, model)
    register(model, split_by=Count("pk"), limit=limit)
    assert sorted(listed()) == sorted(urls(keys))


def test_a_json_key():
    values = [1, "1", "a", True, "null", 1.5, None]
    add([1], Shelf, slug="s")
    add(upto(7), Book, slug=str, shelf_id=1, data=lambda key: {"kind": values[key - 1]})
    register(Book, split_by=KT("data__kind"), location=lambda book: f"/p/{book.pk}/")
    assert sorted(listed()) == urls(upto(7))
    assert {"book.1.1", "book.a.1"} <= set(parts())


def test_the_manuals_example():
    add([1, 2], Shelf, slug=lambda key: f"s{key}")
    add(upto(3), Book, slug=str, shelf_id=lambda key: key % 2 + 1)
    [code] = examples.blocks("docs/sources.md", "Splitting by category or year")
    code = code.replace("category__", "shelf__").replace("from .models import Post, Product", "")
    add([1], published_at=NOON)
    exec(code, {"Product": Book, "Post": Page})
    assert parts() == ["book.s1.1", "book.s2.1", "page.2024.1"]
    Shelf.objects.filter(pk=1).update(slug="new")
    assert parts() == ["book.new.1", "book.s2.1", "page.2024.1"]


def test_news():
    add(upto(2), title="T", text=str, published_at=timezone.now() - timedelta(hours=1))
    add([3], title="T", text="old", published_at=NOON)
    attributes = {"publication_name": "Daily", "publication_date": "published_at", "title": "title"}
    register(Page, split_by="text", **attributes)(NewsSource)
    assert parts() == ["page.1.1", "page.2.1"]


def test_a_scheduled_row_brings_its_group(later):
    add([1], text="soon", published_at=timezone.now() + timedelta(minutes=5))
    register(Page, split_by="text", listed_from="published_at")
    assert parts() == []
    later(minutes=5)
    assert parts() == ["page.soon.1"]


def test_translations_link_across_groups():
    add([1, 2], language={1: "en", 2: "de"}.get, translation_group=1)
    register(Page, split_by="language", language=F("language"), translation_key="translation_group")
    assert [set(item.alternates) for item in crawl()] == [{"de", "en"}] * 2


def local(page):
    return reverse("local", args=[page.pk])


def test_each_language_has_its_own_files_with_all_links():
    add(upto(3))
    register(Page, i18n=True, split_by="language", location=local, limit=3)
    assert parts() == ["page.en.1", "page.de.1", "page.ja.1"]
    german = section("/sitemap-page.de.xml")
    assert german.locs == [f"{ORIGIN}/de/p/{key}/" for key in upto(3)]
    assert all(set(item.alternates) == {"en", "de", "ja"} for item in german.items)


def test_only_the_languages_that_rows_have():
    add(upto(4))
    codes = {1: ["en", "fr"], 2: ["en"], 3: ["en"], 4: []}
    options = {"location": local, "languages": lambda page: codes[page.pk], "limit": 2}
    register(Page, i18n=True, split_by="language", **options)
    assert parts() == ["page.en.1", "page.en.2", "page.fr.1"]
    assert len(listed()) == 4


def test_a_group_that_overflows_is_cut(monkeypatch, log):
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000)
    add(upto(300), number=lambda key: int(100 <= key < 115))
    register(Page, split_by="number", location=lambda p: f"/{p.pk}/".ljust(1900 * p.number, "x"))
    listed()
    assert len(set(listed())) == 300


def test_too_many_values_are_listed_ungrouped(monkeypatch, log):
    monkeypatch.setattr(groups, "MOST_GROUPS", 3)
    add(upto(4), number=lambda key: key)
    register(Page, split_by="number")
    assert parts() == ["page-1"]
    assert listed() == section("/sitemap-page.xml").locs == urls(upto(4))
    assert "split_by is too fine" in log.errors[0]
    assert "not-split" in run("sitemap_check", "--pages=0").out


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"split_by": "nmber"}, "E115", "Did you mean 'number'?"),
        ({"split_by": "tags__live"}, "E115", "a row may have several"),
        ({"split_by": "get_absolute_url"}, "E115", "Name a field"),
        ({"split_by": lambda page: 1}, "E129", "Name a field"),
        ({"split_by": ["number"]}, "E129", "Name a field"),
        ({"split_by": Window(RowNumber())}, "E129", "window function"),
        ({"split_by": "number", "items": Page.objects.all()[:5]}, "E129", "not sliced"),
    ],
)
def test_one_that_cannot_work_fails_the_check(options, code, words):
    register(Page, **options)
    [message] = checks.run_checks(tags=["sitemaps_app"])
    assert (message.id[-4:], words in str(message)) == (code, True), str(message)


def test_language_needs_i18n():
    register_list("/a/", split_by="language")
    assert "set i18n" in str(checks.run_checks(tags=["sitemaps_app"])[0])


def test_the_export_and_the_check(pages, tmp_path):
    assert run("sitemap_export", tmp_path).error is None
    files = contents(tmp_path)
    assert sorted(urls_in(files)) == urls(upto(7))
    assert {"sitemap-page.xml", "sitemap-page.a.xml", "sitemap-page.b.xml"} <= files.keys()
    assert_as_served(files)
    Page.objects.filter(pk=6).delete()
    run("sitemap_export", tmp_path)
    assert not [name for name in contents(tmp_path) if ".b." in name]
    assert_sitemap_ok(pages=0)
    assert "page.a" in run("sitemap_check", "--pages=0").out


def test_building_ahead(pages):
    for url in build_file.call(f"{ORIGIN}/sitemap.xml"):
        build_file.call(url)
    assert run("sitemap_build").tally == {"fresh": 6}
    for name in ("page", "page.a"):
        assert run("sitemap_build", name, "--force").tally == {"built": 6}
    assert build_file.call(f"{ORIGIN}/sitemap-page.gone.1.xml") == []


@pytest.mark.parametrize("seed", range(3))
def test_a_crawl_is_right_after_random_writes(seed):
    rng = Random(seed)
    register(Page, split_by="number", limit=3, items=Page.objects.filter(live=True))
    for _ in range(25):
        key, number = rng.randrange(-3, 20), rng.choice([0, 0, 0, 1, 2, None])
        Page(pk=key, number=number, live=rng.random() < 0.8).save()
        live = Page.objects.filter(live=True).values_list("pk", flat=True)
        assert sorted(listed()) == sorted(urls(live))


def test_the_staff_page(pages, admin_client, settings, monkeypatch):
    settings.ROOT_URLCONF, settings.MIDDLEWARE = "tests.audit.site", project.settings.MIDDLEWARE
    monkeypatch.setattr(steps, "SECONDS", 0)
    staff_page.steps(admin_client, f"{staff_page.PAGE}?build=1")
    cells = staff_page.cells(staff_page.opened(admin_client), "page")
    assert (cells["State"], cells["Pages"]) == ("Up to date", "7")
    found = staff_page.words(staff_page.opened(admin_client, f"{staff_page.PAGE}?url=/p/6/"))
    assert "Listed" in found
    assert "Not listed" not in found


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda: register_list("/a/", split_by="number"), "register a source for each group"),
        (lambda: register_list("/a/", split_by=len), "Register a source for each group"),
        (lambda: register(Tag, split_by="language", language="de"), "the field that holds"),
    ],
)
def test_no_hint_advises_what_would_be_refused(declare, words):
    declare()
    [message] = checks.run_checks(tags=["sitemaps_app"])
    assert words in message.hint


def test_an_aggregate_works_as_the_hint_says():
    first, _ = add([1, 2])
    first.tags.set(add([7, 8], Tag))
    register(Page, split_by=Max("tags__id"))
    assert checks.run_checks(tags=["sitemaps_app"]) == []
    assert sorted(listed()) == urls([1, 2])
    assert section("/sitemap-page.8.xml").locs == urls([1])
