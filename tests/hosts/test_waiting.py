"""A build has its own connections, and no one waits for it without a limit."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep
from types import SimpleNamespace

import pytest
from asgiref.sync import async_to_sync
from django.contrib.auth.models import Group
from django.core.cache import caches
from django.db import connection, connections, transaction
from django.db.backends.signals import connection_created
from django.test import Client
from django.utils.decorators import async_only_middleware

from project.settings import MIDDLEWARE
from sitemaps_app import Source, anonymous, register, sitemap_request
from tests.ahead.commands import run
from tests.audit.staff_page import PAGE, opened, staff  # noqa: F401
from tests.crawler import get, listed, read, section
from tests.hosts.tools import assert_cached, is_a_build, join_builds, sql, use
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

pytestmark = pytest.mark.django_db(transaction=True)

PART = "/sitemap-page-1.xml"
ATOMIC, COUNTING = "tests.hosts.holding.in_a_transaction", "tests.hosts.holding.counting"
on_a_server = pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite in memory is shared")
seen, gate, has_begun = [], threading.Event(), threading.Event()


@pytest.fixture(autouse=True)
def _pages(site):
    seen.clear()
    gate.clear()
    has_begun.clear()
    add([1])
    register(Page)
    yield
    let_the_abandoned_finish()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(anonymous, "MIDDLEWARE_SECONDS", 0.3)
    monkeypatch.setattr(anonymous, "REQUEST_SECONDS", 0.3)
    monkeypatch.setattr(anonymous, "STALLED_SECONDS", 0.5)


@pytest.fixture
def one_place(monkeypatch):
    monkeypatch.setattr(sitemap_request, "_places", threading.Semaphore(1))


@pytest.fixture
def own_cache(settings):
    """One that needs no connection for each visitor, and whose `add()` is a true lock."""
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    caches["default"].clear()


def wait_for_the_gate(page):
    gate.wait(10)
    return f"/p/{page.pk}/"


class Slow(Source):
    watch = False

    def items(self):
        seen.append("slow")
        has_begun.set()
        gate.wait(10)
        return ["/p/1/"]


def let_the_abandoned_finish():
    gate.set()
    join_builds()


def blocks_before(get_response):
    def middleware(request):
        if is_a_build(request):
            gate.wait(10)
        return get_response(request)

    return middleware


def blocks_after(get_response):
    def middleware(request):
        response = get_response(request)
        if is_a_build(request):
            gate.wait(10)
        return response

    return middleware


def notes_builds(get_response):
    def middleware(request):
        if is_a_build(request):
            seen.append("build")
        return get_response(request)

    return middleware


def signs_in(get_response):
    def middleware(request):
        Group.objects.create(name="build" if is_a_build(request) else "visitor")
        return get_response(request)

    return middleware


@async_only_middleware
def notes_the_loop(get_response):
    async def middleware(request):
        seen.append(asyncio.get_running_loop())
        return await get_response(request)

    return middleware


def slow_to_load(get_response):
    seen.append("loaded")
    sleep(0.2)
    return get_response


@on_a_server
def test_a_lock_that_the_visitor_holds_costs_only_the_caching(settings, impatient, spy, log):
    Group.objects.create(name="counter")
    use(settings, ATOMIC, COUNTING)
    assert listed() == urls([1])
    assert "holds up an anonymous request" in log.warnings[0]
    join_builds()
    assert not spy.keys


@on_a_server
def test_a_build_opens_one_connection_and_a_cached_file_none():
    def note(connection, **_):
        seen.append(connection)

    connection_created.connect(note)
    assert section(PART).locs == urls([1])
    [own] = seen
    assert own is not connections["default"]
    assert own.connection is None
    assert_cached(PART, urls([1]))
    assert seen == [own]


def test_a_cached_file_needs_no_thread(monkeypatch):
    listed()
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("A thread was started."))
    assert listed() == urls([1])


def test_async_middleware_runs_on_the_servers_loop(settings, async_client):
    use(settings, f"{__name__}.notes_the_loop")
    assert read(async_to_sync(async_client.get)(PART)).locs == urls([1])
    [visitors, builds] = seen
    assert builds is visitors


def test_middleware_is_loaded_once_more_at_most(settings, staff):  # noqa: F811
    settings.ROOT_URLCONF = "project.urls"
    settings.SITEMAPS_ROBOTS = lambda origin: {}
    use(settings, *MIDDLEWARE, f"{__name__}.slow_to_load")
    client = Client()
    client.handler.load_middleware()
    staff.handler = client.handler
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: client.get("/robots.txt").status_code, range(8))
    assert list(answers) == [200] * 8
    opened(staff, url=f"{PAGE}?url=/")
    assert seen == ["loaded"] * 2


@on_a_server
@pytest.mark.parametrize("outer", [[], [ATOMIC]], ids=["autocommit", "in a transaction"])
def test_a_late_request_runs_to_its_end_and_builds_nothing(outer, settings, impatient, spy, log):
    use(settings, *outer, f"{__name__}.blocks_before", f"{__name__}.signs_in")
    assert section(PART).locs == urls([1])
    assert "holds up an anonymous request" in log.warnings[0]
    let_the_abandoned_finish()
    assert set(Group.objects.values_list("name", flat=True)) == {"visitor", "build"}
    assert not spy.keys


def test_a_page_of_several_builds_waits_for_such_middleware_once(settings, impatient, log):
    use(settings, f"{__name__}.blocks_before")
    assert "/p/1/" in get("/sitemap-page.html").text
    assert get("/sitemap.html").status_code == 200
    assert len(log.warnings) == 2


def test_later_visitors_do_not_wait_for_it_until_a_minute_has_passed(
    settings, impatient, log, monkeypatch
):
    def held_up():
        return sum(thread.name == "sitemaps" for thread in threading.enumerate())

    use(settings, f"{__name__}.blocks_before")
    assert listed() == urls([1])
    assert held_up() == 1
    in_a_minute = SimpleNamespace(monotonic=lambda: monotonic() + 61)
    monkeypatch.setattr(anonymous, "time", in_a_minute)
    assert get("/sitemap-page.txt").status_code == 200
    assert held_up() == 2


@on_a_server
def test_the_staff_page_waits_once_for_its_own_lock(settings, staff, impatient, log):  # noqa: F811
    Group.objects.create(name="counter")
    settings.ROOT_URLCONF = "project.urls"
    use(settings, *MIDDLEWARE, f"{__name__}.notes_builds", ATOMIC, COUNTING)
    assert "manage.py sitemap_build" in opened(staff).text_content()
    assert "Or build the files with manage.py sitemap_build" in staff.get(f"{PAGE}?build=1").text
    assert seen == ["build"]


def test_middleware_that_blocks_on_the_way_back_does_not_cost_the_file(settings, impatient):
    use(settings, f"{__name__}.blocks_after")
    assert section(PART).locs == urls([1])
    assert_cached(PART, urls([1]))


def test_a_command_fails_rather_than_guess_the_tenant(settings, impatient):
    use(settings, f"{__name__}.blocks_before")
    assert "holds up an anonymous request" in run("sitemap_build").error


@pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL's LOCK")
def test_a_command_does_not_wait_for_ever_for_its_callers_lock(impatient):
    with transaction.atomic():
        sql("LOCK testapp_page")
        assert "transaction.on_commit()" in run("sitemap_build").error


def test_a_slow_command_is_waited_for(impatient):
    register(Page, name="slow", location=lambda page: sleep(0.6) or "/p/1/")
    assert run("sitemap_build").error is None


def test_a_build_that_hangs_is_a_503_and_frees_its_place(impatient, one_place, log):
    register(Page, name="stuck", location=wait_for_the_gate)
    assert get("/sitemap-stuck-1.xml").status_code == 503
    assert "was given up" in log.errors[0]
    assert section(PART).locs == urls([1])


def test_or_the_last_good_copy(impatient, log):
    register(Page, name="stuck", location=wait_for_the_gate)
    gate.set()
    assert section("/sitemap-stuck-1.xml").locs == urls([1])
    gate.clear()
    add([2])
    assert section("/sitemap-stuck-1.xml").locs == urls([1])
    assert "was given up" in log.errors[0]


@pytest.mark.parametrize("visitor", [{"authorization": "Basic eDp5"}, "user"], ids=str)
def test_what_is_built_for_a_login_is_stored(visitor, settings, admin_client):
    use(settings, *MIDDLEWARE)
    response = get(PART, client=admin_client) if visitor == "user" else get(PART, **visitor)
    assert read(response).locs == urls([1])
    assert response["Cache-Control"].startswith("public")
    assert "Cookie" not in response["Vary"]
    assert_cached(PART, urls([1]))


def test_a_crowd_with_logins_causes_one_build_and_waits_in_no_place(own_cache):
    register(Slow)
    with ThreadPoolExecutor(20) as pool:
        crowd = [pool.submit(get, "/sitemap-slow-1.xml", authorization="x") for _ in range(20)]
        assert has_begun.wait(10)
        assert section(PART).locs == urls([1])
        gate.set()
    assert [read(each.result()).locs for each in crowd] == [urls([1])] * 20
    assert seen == ["slow"]


def test_with_no_place_free_a_visitor_gets_the_last_copy_or_a_503(
    settings, one_place, own_cache, monkeypatch, log
):
    monkeypatch.setattr(sitemap_request, "WAIT_SECONDS", 0.1)
    settings.SITEMAPS_ROBOTS = lambda origin: {"*": {"disallow": f"/{len(seen)}/"}}
    register(Slow)
    assert section(PART).locs == urls([1])
    add([2])
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(get, "/sitemap-slow-1.xml")
        assert has_begun.wait(10)
        assert section(PART).locs == urls([1])
        assert get("/sitemap-page.txt").status_code == 503
        monkeypatch.setattr(sitemap_request, "WAIT_SECONDS", 60)
        assert "Disallow: /0/" in get("/robots.txt").text
        assert not slow.done()
        gate.set()
    assert section(PART).locs == urls([1, 2])


def test_the_staff_page_opens_no_transaction(settings, staff, monkeypatch):  # noqa: F811
    settings.ROOT_URLCONF = "project.urls"
    use(settings, *MIDDLEWARE)
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    visitors = connections["default"]
    register(Page, name="other", location=lambda p: seen.append(visitors.in_atomic_block) or "/p/")
    assert "Finished building all" in staff.get(f"{PAGE}?build=1", follow=True).text
    assert set(seen) == {False}
