"""Which URLs `--against` picks."""

from datetime import timedelta

import pytest
from django.core.management import CommandError

from sitemaps_app import register
from sitemaps_app.sources import discovery
from tests.audit.baselines import index, serving, urlset
from tests.contrib.test_mappings import ByLanguage
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.submit.conftest import KEY
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, upto, urls

SECOND = timedelta(seconds=1)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "export"


@pytest.fixture
def export(run, folder):
    return lambda *options: run("sitemap_export", str(folder), *options)


@pytest.fixture
def sent(run, indexnow, folder):
    def sent(*options, against=folder):
        indexnow.batches.clear()
        run("sitemap_submit", "indexnow", *options, f"--against={against}")
        return sorted(indexnow.urls)

    return sent


def test_added_removed_renamed_and_later_pages_are_sent(export, sent, run, indexnow):
    add(upto(5), updated_at=NOON, slug=lambda pk: f"é{pk}")
    register(Page, location=lambda page: f"/{page.slug}/", lastmod="updated_at", limit=2)
    export()
    assert sent() == []
    assert indexnow.requests == []

    add([6], slug="new")
    Page.objects.filter(pk=1).delete()
    Page.objects.filter(pk=2).update(slug="renamed")
    Page.objects.filter(pk=3).update(updated_at=NOON + SECOND)
    Page.objects.filter(pk=4).update(updated_at=NOON - SECOND)
    expected = [f"{ORIGIN}/{path}/" for path in ("%C3%A91", "%C3%A92", "%C3%A93", "new", "renamed")]
    assert sent("--dry-run") == []
    *printed, summary = run.out.getvalue().splitlines()
    assert sorted(printed) == expected
    assert summary == "Would send 5 URLs changed since the baseline to IndexNow."
    assert sent() == expected


@pytest.mark.parametrize(
    ("lastmod", "is_sent"),
    [
        ("2024-01-08T11:59:59Z", True),
        ("\n  2024-01-08T12:59+01:00 ", True),
        ("<![CDATA[2024-01-07]]>", True),
        ("2024-01-08T07:00:00.000-05:00", False),
        ("2024-01-08", False),
        ("2023-02-31", False),
        ("yesterday", False),
        ("", False),
    ],
)
def test_another_tools_dates(sent, tmp_path, lastmod, is_sent):
    register_list("/a/", "/b/", lastmod=NOON)
    xml = urlset("/%61/", "/b/").replace("<url>", f"<url><lastmod>{lastmod}</lastmod>", 1)
    (file := tmp_path / "old.xml").write_text(xml)
    assert sent(against=file) == [f"{ORIGIN}/a/"] * is_sent


def test_a_page_in_several_sources_is_one_page(export, sent):
    add([1, 2], updated_at=NOON)
    register(Page, name="old", lastmod=NOON - SECOND, items=lambda: Page.objects.filter(live=True))
    register(Page, lastmod="updated_at")
    register(Page, name="undated")
    export()
    Page.objects.filter(pk=1).update(live=False)
    Page.objects.filter(pk=2).update(updated_at=NOON + SECOND)
    assert sent() == urls([2])


def test_a_row_that_moves_to_another_group_has_not_changed(export, sent):
    add([1, 2, 3], slug="mugs")
    register(Page, split_by="slug")
    export()
    Page.objects.filter(pk=1).update(slug="cups")
    Page.objects.filter(pk=2).delete()
    assert sent() == urls([2])


def test_a_mapping_whose_keys_cannot_be_read_removes_nothing(export, sent, indexnow):
    add([1, 2], language="de")
    mapping = register(ByLanguage())
    export()
    Page.objects.filter(pk=2).delete()
    assert sent() == urls([2])
    mapping.is_down = True
    with pytest.raises(CommandError, match="the database is down"):
        sent()
    assert indexnow.urls == []


def test_an_hreflang_link_is_not_a_page_that_was_listed(export, sent):
    register_list("/a/", language="en", alternate_urls=lambda item: {"de": "/de/a/"})
    export()
    assert sent() == []


def test_a_live_site(sent):
    register_list("/a/", "/b/")
    with serving() as server:
        server.files["/sitemap.xml"] = index("/1.xml", origin=server.url)
        server.files["/1.xml"] = urlset("/b/", "/c/")
        assert sent(against=f"{server.url}/sitemap.xml") == [f"{ORIGIN}/a/", f"{ORIGIN}/c/"]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("sitemap.xml", None, "the folder has no sitemap.xml"),
        ("sitemap-page-2.xml", None, "'sitemap-page-2.xml' is not in"),
        ("sitemap-page-2.xml", urlset("/p/3/")[:-5], "cut short"),
        ("sitemap.xml", "", "it is empty"),
        ("sitemap.xml", urlset("/a/", origin="https://other.test"), "its pages are on"),
    ],
)
def test_a_baseline_that_cannot_be_read_sends_nothing(
    export, sent, indexnow, folder, name, content, reason
):
    add(upto(4))
    register(Page, limit=2)
    export()
    add([5])
    (folder / name).unlink()
    if content is not None:
        (folder / name).write_text(content)
    with pytest.raises(CommandError, match=f"--against: .*{reason}.* Nothing was sent"):
        sent()
    assert indexnow.requests == []


def test_only_an_export_may_be_empty(export, sent, folder):
    register(Page)
    export()
    add([1])
    assert sent() == urls([1])
    (folder / "sitemap-export.json").unlink()
    with pytest.raises(CommandError, match="lists no page's URL"):
        sent()


@pytest.mark.parametrize(
    ("working", "reason"),
    [
        (None, "'page' failed: KeyError"),
        (0, "'page' failed"),
        (2, "Most rows of the source 'page'"),
    ],
)
def test_a_failing_source_removes_nothing(export, sent, indexnow, log, working, reason):
    add(upto(20))
    rows, paths = {"all": Page.objects.all}, {pk: f"/p/{pk}/" for pk in upto(20)}
    register(Page, items=lambda: rows["all"](), location=lambda page: paths[page.pk])
    other = ["/a/"]
    register_list(0, location=lambda item: other[0])
    export()
    other[0] = "/b/"
    if working is None:
        rows.clear()
    else:
        paths = {pk: paths[pk] for pk in upto(working)}
    with pytest.raises(CommandError, match=f"(?s){reason}.*no removed URL of {ORIGIN} is sent"):
        sent()
    assert indexnow.urls == [f"{ORIGIN}/b/"]


def test_rows_that_always_fail_stop_nothing(export, sent, log):
    add(upto(20))
    register(Page, location=lambda page: {1: "/p/1/", 2: "/p/2/"}[page.pk])
    export()
    Page.objects.filter(pk=1).delete()
    assert sent() == urls([1])


def test_a_source_that_failed_to_load_removes_nothing(sent, indexnow, tmp_path, monkeypatch):
    register_list("/a/")
    (file := tmp_path / "old.xml").write_text(urlset("/a/", "/b/"))
    failure = discovery.FailedImport("no such table", lambda: {}["table"])
    monkeypatch.setitem(discovery.failed_imports, "shop.sitemaps", failure)
    with pytest.raises(CommandError, match=r"sources of shop\.sitemaps are missing"):
        sent(against=file)
    assert indexnow.requests == []


def test_each_origin_is_compared_with_its_own_pages(
    settings, export, sent, run, indexnow, tmp_path
):
    other = "https://de.site.test"
    settings.SITEMAPS_BASE_URL = [ORIGIN, other]
    settings.ALLOWED_HOSTS = [".site.test"]
    indexnow.files[f"de.site.test/{KEY}.txt"] = KEY
    add([1, 2])
    register(Page)
    export("--base-url", ORIGIN)
    run("sitemap_export", str(tmp_path / "de"), "--base-url", other)
    Page.objects.filter(pk=1).delete()
    assert sent() == urls([1])
    assert f"no page in the baseline: {other}." in run.err.getvalue()
    both = f"--against={tmp_path / 'de'}"
    assert sent(both) == [f"{other}/p/1/", *urls([1])]
    assert sent(both, f"--base-url={other}") == [f"{other}/p/1/"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["indexnow"], "either --since 2h or --against"),
        (["indexnow", "--since=2h", "--against=."], "either --since 2h or --against"),
        (["indexnow", "list", "--against=."], "needs every source"),
        (["google", "--against=."], "Leave out --since, --against"),
    ],
)
def test_options_that_do_not_go_together(run, arguments, reason):
    register_list("/a/")
    with pytest.raises(CommandError, match=reason):
        run("sitemap_submit", *arguments)
