"""A build uses its caller's connections, and no one waits for it without a limit."""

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
from sitemaps_app import anonymous, isolation, register
from sitemaps_app.tasks import build_file
from tests.ahead.commands import run
from tests.audit.staff_page import PAGE, opened, staff  # noqa: F401
from tests.crawler import ORIGIN, get, listed, read, section
from tests.hosts.tools import use
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

pytestmark = pytest.mark.django_db(transaction=True)

PART = "/sitemap-page-1.xml"
ATOMIC, COUNTING = "tests.hosts.holding.in_a_transaction", "tests.hosts.holding.counting"
seen, gate = [], threading.Event()


@pytest.fixture(autouse=True)
def _pages(site):
    seen.clear()
    gate.clear()
    add([1])
    register(Page)
    yield
    let_the_abandoned_finish()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(anonymous, "MIDDLEWARE_SECONDS", 0.3)
    monkeypatch.setattr(anonymous, "REQUEST_SECONDS", 0.3)
    monkeypatch.setattr(isolation, "STALLED_SECONDS", 0.5)


def let_the_abandoned_finish():
    gate.set()
    for thread in threading.enumerate():
        if thread.name == "sitemaps":
            thread.join(10)


def is_a_build(request):
    return "django-sitemaps-app" in request.headers.get("User-Agent", "")


def blocks_before(get_response):
    def middleware(request):
        with connection.cursor() as cursor:
            if is_a_build(request):
                gate.wait(10)
                cursor.execute("INSERT INTO auth_group (name) VALUES ('too late')")
        return get_response(request)

    return middleware


def blocks_after(get_response):
    def middleware(request):
        response = get_response(request)
        if is_a_build(request):
            gate.wait(10)
            Group.objects.create(name="too late")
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


def test_a_build_waits_for_no_lock_that_the_visitor_holds(settings):
    Group.objects.create(name="counter")
    use(settings, ATOMIC, COUNTING)
    assert listed() == urls([1])


def test_a_build_opens_no_connection_of_its_own():
    def note(connection, **_):
        seen.append(connection)

    connection_created.connect(note)
    assert listed() == urls([1])
    assert seen == []


def test_builds_use_the_callers_cache_client():
    register(Page, name="other", location=lambda page: seen.append(caches["default"]) or "/p/")
    get("/sitemap-other-1.xml")
    build_file.call(f"{ORIGIN}/sitemap-other-1.xml", force=True)
    assert len(seen) >= 2
    assert set(seen) == {caches["default"]}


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


@pytest.mark.parametrize("outer", [[], [ATOMIC]], ids=["autocommit", "in a transaction"])
def test_middleware_that_blocks_is_left_behind(outer, settings, impatient, log):
    use(settings, *outer, f"{__name__}.signs_in", f"{__name__}.blocks_before")
    assert section(PART).locs == urls([1])
    assert "holds up an anonymous request" in log.warnings[0]
    with transaction.atomic():  # The next request on this connection.
        Group.objects.create(name="next")
        let_the_abandoned_finish()
    assert not connection.in_atomic_block
    names = set(Group.objects.values_list("name", flat=True))
    assert names == {"visitor", "next", *([] if outer else ["build"])}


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


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite lends its one connection")
def test_the_staff_page_waits_once_for_its_own_lock(settings, staff, impatient, log):  # noqa: F811
    Group.objects.create(name="counter")
    settings.ROOT_URLCONF = "project.urls"
    use(settings, *MIDDLEWARE, f"{__name__}.notes_builds", ATOMIC, COUNTING)
    assert "manage.py sitemap_build" in opened(staff).text_content()
    assert "Or build the files with manage.py sitemap_build" in staff.get(f"{PAGE}?build=1").text
    assert seen == ["build"]
    assert section(PART).locs == urls([1])  # A crawler's build shares the lock, so it goes ahead.
    assert seen == ["build"] * 2


def test_middleware_that_blocks_on_the_way_back_does_not_cost_the_file(settings, impatient):
    use(settings, ATOMIC, f"{__name__}.blocks_after")
    assert section(PART).locs == urls([1])
    let_the_abandoned_finish()
    assert not Group.objects.exists()


def test_a_command_fails_rather_than_guess_the_tenant(settings, impatient):
    use(settings, f"{__name__}.blocks_before")
    assert "holds up an anonymous request" in run("sitemap_build").error


def test_a_slow_build_is_waited_for(impatient):
    def location(page):
        for _ in range(20):
            Page.objects.exists()
            sleep(0.1)
        return "/p/1/"

    register(Page, name="slow", location=location)
    assert section("/sitemap-slow-1.xml").locs == urls([1])


def test_one_that_hangs_is_a_503_and_stores_nothing(impatient, log):
    def location(page):
        gate.wait(10)
        return f"/p/{Page.objects.count()}/"

    register(Page, name="stuck", location=location)
    assert get("/sitemap-stuck-1.xml").status_code == 503
    assert "ran no query" in log.errors[0]
    with queries() as sql:
        let_the_abandoned_finish()
    assert not sql


@pytest.mark.parametrize("visitor", [{"authorization": "Basic eDp5"}, "user"], ids=str)
def test_what_is_built_for_a_login_is_not_stored(visitor, settings, admin_client, spy):
    use(settings, *MIDDLEWARE)
    response = get(PART, client=admin_client) if visitor == "user" else get(PART, **visitor)
    assert read(response).locs == urls([1])
    assert response["Cache-Control"] == "private, no-store"
    assert not spy.keys
    response = get(PART, cookie="sessionid=; theme=dark")
    assert response["Cache-Control"].startswith("public")
    assert spy.keys
    assert "Cookie" not in get("/sitemap.xml", cookie="theme=dark")["Vary"]


def test_the_staff_page_opens_no_transaction(settings, staff, monkeypatch):  # noqa: F811
    settings.ROOT_URLCONF = "project.urls"
    use(settings, *MIDDLEWARE)
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    visitors = connections["default"]
    register(Page, name="other", location=lambda p: seen.append(visitors.in_atomic_block) or "/p/")
    assert "Finished building all" in staff.get(f"{PAGE}?build=1", follow=True).text
    assert set(seen) == {False}
