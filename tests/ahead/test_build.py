import pytest

from sitemaps_app import Entry, register
from tests.ahead.commands import register_breakable, register_overflowing, run
from tests.crawler import ORIGIN, fetch, get, listed, parts
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import add, upto, urls

CACHES = "django.core.cache.backends"


def build(*arguments):
    return run("sitemap_build", *arguments)


def use_cache(settings, backend, **options):
    settings.CACHES = {**settings.CACHES, "own": {"BACKEND": f"{CACHES}.{backend}", **options}}
    settings.SITEMAPS_CACHE = "own"


def test_a_crawl_afterwards_runs_no_query(pages):
    result = build()
    assert (result.tally, result.error, len(result.out.splitlines())) == ({"built": 7}, None, 1)
    with queries() as seen:
        assert listed() == [*urls(upto(25)), f"{ORIGIN}/legal/"]
        assert listed("/sitemap-page.xml") == urls(upto(25))
        assert get("/sitemap-page-2.xml.gz").status_code == 200
    assert seen == []


def test_only_stale_files_are_built_again(pages, django_capture_on_commit_callbacks):
    build()
    with queries() as seen:
        assert build().tally == {"fresh": 7}
    assert seen == []
    with django_capture_on_commit_callbacks(execute=True):
        Page.objects.get(pk=12).delete()
    lines = build("-v2").out.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("built")] == [
        f"{ORIGIN}/sitemap{name}.xml" for name in ("-page-2", "-page", "")
    ]


def test_force_finds_rows_that_sent_no_signal(pages):
    build()
    add(range(26, 36))
    assert build("--force").tally == {"built": 8}
    with queries() as seen:
        assert listed()[:-1] == urls(upto(35))
    assert seen == []


def test_crawlers_get_the_old_copies_while_a_forced_run_works():
    add(upto(25))
    crawl_now, seen_meanwhile = [], []

    def location(page):
        if crawl_now and crawl_now.pop():
            with queries() as seen:
                seen_meanwhile.append((listed(), seen))
        return page.get_absolute_url()

    register(Page, limit=10, location=location)
    build()
    crawl_now.append(True)
    build("--force")
    assert seen_meanwhile == [(urls(upto(25)), [])]


def test_a_named_source_is_the_only_one_built_or_forced(pages):
    assert build(" Page ", "page").tally == {"built": 5}
    assert build("list").tally == {"built": 2, "fresh": 1}
    with queries() as seen:
        assert build("list", "--force").tally == {"built": 3}
    assert seen == []


def test_an_unknown_source_is_refused_with_the_known_ones(pages):
    assert "page, list" in build("pages").error


def test_every_listed_origin_is_built(pages, settings):
    settings.SITEMAPS_BASE_URL = [ORIGIN, "https://other.test"]
    assert build().tally == {"built": 14}
    assert build("--base-url", " HTTPS://Other.test/ ").tally == {"fresh": 7}
    with queries() as seen:
        assert listed("https://other.test/sitemap.xml")[:1] == urls([1], "https://other.test")
    assert seen == []


def test_an_origin_that_the_site_never_serves_is_refused(pages):
    assert "Leave out --base-url" in build("--base-url", "http://www.site.test").error


def test_without_the_setting_it_needs_base_url(pages, settings):
    del settings.SITEMAPS_BASE_URL
    assert "--base-url" in build().error
    assert build("--base-url", ORIGIN).tally == {"built": 7}
    with queries() as seen:
        listed()
    assert seen == []


@pytest.mark.usefixtures("small_files")
def test_overflows_are_settled_before_the_index(log):
    expected = register_overflowing()
    assert build().error is None
    assert "overflowed" in log.errors[0]
    with queries() as seen:
        assert listed() == listed("/sitemap-wide.xml") == expected
    assert seen == []


def test_a_run_builds_each_file_once_however_short_the_timeout():
    add(upto(25))
    calls = []

    def entries(page):
        calls.append(page.pk)
        yield Entry(page.get_absolute_url())

    register(Page, limit=10, entries=entries, timeout=0)
    assert build().tally == {"built": 5}
    assert max(map(calls.count, calls)) <= 2  # Once more if the sample took it.


@pytest.mark.parametrize("has_old_copies", [False, True])
def test_a_failing_section_stops_no_other_file(pages, log, has_old_copies):
    broken = register_breakable()
    if has_old_copies:
        build()
    broken.update(range(11, 21))
    result = build("--force")
    assert result.tally == {"built": 10, "failed": 1}
    assert "'keys' (section 2) failed" in result.error
    assert "no address" in result.error
    assert get("/sitemap-keys-2.xml").status_code == (200 if has_old_copies else 503)


def test_a_source_that_was_mended_is_built_at_once(pages, log):
    broken = register_breakable()
    broken.add("items")
    assert "no such table" in build().error
    assert parts() == ["page-1", "page-2", "page-3", "list-1"]
    broken.clear()
    result = build()
    assert (result.error, result.tally) == (None, {"built": 5, "fresh": 6})
    assert parts()[-1] == "keys-3"


def test_when_every_source_fails_so_does_the_index(log):
    register_breakable().add("items")
    result = build()
    assert result.tally == {"failed": 2}
    assert "no such table" in result.error


def test_with_no_sources_it_builds_the_empty_index():
    assert build().tally == {"built": 1}
    assert fetch("/sitemap.xml").locs == []


@pytest.mark.parametrize("backend", ["locmem.LocMemCache", "dummy.DummyCache"])
def test_a_private_cache_gets_a_warning(pages, settings, backend):
    use_cache(settings, backend)
    assert "'own' is private to each process" in build("-v0").warnings


def test_a_shared_cache_gets_none(pages, settings, tmp_path):
    use_cache(settings, "filebased.FileBasedCache", LOCATION=tmp_path)
    assert build("-v0") == ("", "", None)


def test_a_cache_too_small_for_the_files_gets_a_warning(pages, settings, tmp_path):
    use_cache(settings, "filebased.FileBasedCache", LOCATION=tmp_path, OPTIONS={"MAX_ENTRIES": 8})
    assert "MAX_ENTRIES" in build().warnings


def test_a_cache_that_is_down_is_an_error(pages, spy, log):
    spy.down = True
    assert "The cache takes no files" in build().error
