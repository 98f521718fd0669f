"""A failing source gives its last good copy or a 503, never an empty or unfiltered list."""

from contextlib import contextmanager, nullcontext

import pytest
from django.core.cache import cache
from django.core.management import CommandError, call_command
from django.db import connection

from sitemaps_app import ModelSource, Source, register
from tests.crawler import ORIGIN, fetch, get, lifetime, listed, parts, section
from tests.declare import register_list
from tests.spies import database_down
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, upto, urls

PART = "/sitemap-page-1.xml"
FAULTS = pytest.mark.parametrize("fault", ["items", "rows", "query"])
STATE = {}


class Fragile(ModelSource):
    def items(self):
        STATE["builds"] += 1
        if STATE["fault"] == "items":
            raise AttributeError("a slip in items()")
        return Page.objects.filter(live=True)

    def location(self, page):
        if STATE["fault"] == "rows":
            raise AttributeError("a slip in location()")
        return page.get_absolute_url()


@contextmanager
def failing(fault):
    STATE["fault"] = fault
    with database_down() if fault == "query" else nullcontext():
        yield
    STATE["fault"] = None


@pytest.fixture(autouse=True)
def fragile(site, log):
    STATE.update(fault=None, builds=0)
    add(upto(3), live=lambda key: key < 3)
    register(Page)(Fragile)


def assert_unavailable(url):
    response = get(url)
    assert response.status_code == 503
    assert int(response["Retry-After"]) > 0
    assert not lifetime(response)
    assert b"slip" not in response.content


@FAULTS
@pytest.mark.parametrize("url", [PART, "/sitemap-page.xml"])
def test_with_no_good_copy_the_answer_is_503_until_the_fault_is_mended(url, fault, log, later):
    with failing(fault):
        assert_unavailable(url)
    assert "page" in log.errors[0]
    later(minutes=5)
    assert section(url).locs == urls([1, 2])


@FAULTS
@pytest.mark.parametrize("url", [PART, "/sitemap-page.xml"])
def test_the_last_good_copy_stands_in_for_up_to_a_day(url, fault, log, later):
    good = fetch(url).body
    with failing(fault):
        for hours in (2, 21):
            later(hours=hours)
            assert fetch(url).body == good
        assert log.errors
        later(hours=3)
        assert_unavailable(url)


@pytest.mark.parametrize("url", [PART, "/sitemap.xml"])
@pytest.mark.parametrize("has_copy", [True, False])
def test_a_failing_source_is_not_retried_on_every_request(url, has_copy, later):
    if has_copy:
        fetch(url)
        later(hours=2)
    with failing("items"):
        get(url)
        STATE["builds"] = 0
        assert [get(url).status_code for _ in range(3)] == [200 if has_copy else 503] * 3
    assert STATE["builds"] == 0


def test_clearing_the_cache_ends_a_back_off():
    with failing("items"):
        assert_unavailable(PART)
    cache.clear()
    assert section(PART).locs == urls([1, 2])


def test_one_sections_failure_spares_the_others():
    add([50_001])
    with failing("rows"):
        assert_unavailable(PART)
    assert section("/sitemap-page-2.xml").locs == urls([50_001])


@pytest.mark.parametrize("fault", ["items", "query"])
def test_the_index_lists_a_failing_sources_last_known_parts(fault, later, log):
    register_list("/a/")
    known = parts()
    later(hours=2)
    with failing(fault):
        assert parts() == known
    assert "page-1" in known
    assert "page" in log.errors[0]


@pytest.mark.parametrize("fault", ["items", "query"])
def test_an_index_that_lacks_a_source_is_kept_for_a_minute_at_most(fault, later, log):
    register_list("/a/")
    with failing(fault):
        assert listed() == [f"{ORIGIN}/a/"]
        assert lifetime(get("/sitemap.xml")) <= 60
    assert "page" in log.errors[0]
    later(seconds=61)
    assert sorted(parts()) == ["list-1", "page-1"]


@pytest.mark.parametrize("fault", ["items", "query"])
def test_if_every_source_fails_so_does_the_index(fault):
    with failing(fault):
        assert_unavailable("/sitemap.xml")


@pytest.mark.django_db(transaction=True)
def test_a_real_sql_error_spares_the_other_sources_under_atomic_requests(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)

    @register(Page, name="broken")
    class Broken(ModelSource):
        def items(self):
            return Page.objects.extra(where=["no_such_column = 1"])

    register(Page, name="sound")
    assert parts() == ["page-1", "sound-1"]


def test_a_query_that_fails_inside_a_method_is_no_bad_row():
    def location(page):
        if page.pk == 2:
            with database_down():
                page.comments.count()
        return page.get_absolute_url()

    register(Page, name="lazy", location=location)
    assert_unavailable("/sitemap-lazy-1.xml")


def test_a_list_that_breaks_off_is_not_served_in_part():
    def items():
        yield "/a/"
        raise ConnectionError("a slip")

    register(type("Feed", (Source,), {"items": lambda self: items()}))
    assert_unavailable("/sitemap-feed-1.xml")


def test_with_database_and_cache_both_down_the_answer_is_503(spy):
    spy.down = True
    with failing("query"):
        assert_unavailable("/sitemap.xml")
        assert_unavailable(PART)


class Service:
    """A `location` that needs a service, which fails for the rows past `last`."""

    last = 100

    def __call__(self, page):
        if page.pk > self.last:
            raise ConnectionError("the service is down")
        return page.get_absolute_url()


@pytest.fixture
def service():
    add(range(4, 101), updated_at=NOON)
    register(Page, name="served", location=(service := Service()), lastmod="updated_at")
    return service


SERVED = pytest.mark.parametrize("url", ["/sitemap-served-1.xml", "/sitemap-served.xml"])


@SERVED
def test_a_file_that_an_outage_guts_does_not_replace_the_good_one(url, service, later, log):
    section(url)
    later(hours=2)
    service.last = 10
    assert section(url).locs == urls(upto(100))
    assert "90 of its 100 rows raised" in log.errors[0]


@SERVED
def test_with_no_good_copy_it_is_served_and_tried_again_in_a_minute(url, service, later):
    service.last = 10
    for _ in range(2):
        assert lifetime(get(url)) <= 60
        assert section(url).locs == urls(upto(10))
        later(seconds=61)
    service.last = 100
    assert section(url).locs == urls(upto(100))


@SERVED
@pytest.mark.parametrize(("before", "after"), [(100, 50), (60, 30), (20, 10)])
def test_rows_that_fail_without_an_outage_do_not_stop_refreshing(
    url, before, after, service, later
):
    service.last = before
    section(url)
    later(hours=2)
    service.last = after
    assert section(url).locs == urls(upto(after))


def test_nor_does_an_outage_gut_an_export(service, tmp_path):
    call_command("sitemap_export", tmp_path, verbosity=0)
    service.last = 10
    with pytest.raises(CommandError, match="Most rows"):
        call_command("sitemap_export", tmp_path, verbosity=0)
    assert (tmp_path / "sitemap-served-1.xml").read_text().count("<url>") == 100
