"""What middleware tells the database about one visitor reaches no file that others get."""

import random
import threading
from contextlib import contextmanager
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.cache import cache
from django.core.management import call_command
from django.db import connection, transaction
from django.db.backends.signals import connection_created
from django.db.models import Func, TextField, Value
from django.http import HttpResponse, HttpResponseForbidden
from django.test import Client

from sitemaps_app import anonymous, register
from sitemaps_app.tasks import build_file
from tests.ahead.commands import run
from tests.crawler import ORIGIN, get, listed, read, section
from tests.hosts.tools import A, C, assert_cached, is_a_build, join_builds, sql, use
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

pytestmark = [
    pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL"),
    pytest.mark.django_db(transaction=True),
]

PART = "/sitemap-page-1.xml"
LOGINS = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
plan = {}  # How the database is told of a member, and what befalls an anonymous request.
seen = []


@pytest.fixture(autouse=True)
def _policy(site):
    """Row 2 is a draft, which only the member 7 and the role `editor` see."""
    plan.clear()
    seen.clear()
    add([1, 2], live=lambda key: key == 1)
    register(Page)
    sql("""
        DO $$ BEGIN CREATE ROLE visitor; EXCEPTION WHEN OTHERS THEN END $$;
        DO $$ BEGIN CREATE ROLE editor; EXCEPTION WHEN OTHERS THEN END $$;
        GRANT ALL ON ALL TABLES IN SCHEMA public TO visitor, editor;
        CREATE OR REPLACE FUNCTION log_in(member text) RETURNS text
            AS $$ SELECT set_config('app.member', member, false) $$ LANGUAGE sql;
        ALTER TABLE testapp_page ENABLE ROW LEVEL SECURITY;
        CREATE POLICY drafts ON testapp_page
            USING (live OR current_user = 'editor' OR current_setting('app.member', true) = '7');
    """)
    yield
    join_builds()
    connection.close()
    sql("DROP POLICY drafts ON testapp_page; ALTER TABLE testapp_page DISABLE ROW LEVEL SECURITY")


def by_callproc():
    with connection.cursor() as cursor:
        cursor.callproc("log_in", ["7"])


def by_the_orm():
    call = Func(Value("7"), function="log_in", output_field=TextField())
    list(Page.objects.annotate(member=call))


def by_a_wrapper():
    def log_in_first(execute, *arguments):
        connection.connection.execute("SET app.member = 7")
        return execute(*arguments)

    connection.execute_wrappers.append(log_in_first)


WAYS = {
    "SET": lambda: sql("SET app.member = 7"),
    "SET ROLE": lambda: sql("SET ROLE editor"),
    "a stored function": lambda: sql("SELECT log_in('7') FROM testapp_page WHERE id = 1"),
    "a CTE": lambda: sql("WITH member AS (SELECT log_in('7') FROM testapp_page) TABLE member"),
    "an ORM function": by_the_orm,
    "callproc()": by_callproc,
    "an execute wrapper": by_a_wrapper,
    "the raw driver": lambda: connection.connection.execute("SET app.member = 7"),
}


@contextmanager
def as_role_visitor():
    sql("SET ROLE visitor")
    wrappers = list(connection.execute_wrappers)
    try:
        yield
    finally:
        connection.execute_wrappers[:] = wrappers
        sql("RESET ROLE; RESET app.member")


def tells_the_database(get_response):
    def middleware(request):
        if is_a_build(request) and plan.get("fate") == "refused":
            return HttpResponseForbidden()
        if is_a_build(request) and plan.get("fate") == "late":
            plan["gate"].wait(10)
        is_logged_in = hasattr(request, "user") and request.user.is_authenticated
        with as_role_visitor():
            if is_logged_in or "X-Member" in request.headers or "member" in request.COOKIES:
                WAYS[plan["way"]]()
                assert Page.objects.count() == 2, "The member must see the draft."
            response = get_response(request)
            seen.append(Page.objects.count())
            return response

    return middleware


@pytest.mark.parametrize("seed", range(2))
def test_whoever_comes_first_crawlers_get_only_public_rows(seed, settings, monkeypatch, log):
    monkeypatch.setattr(anonymous, "HELD_UP_SECONDS", 0)
    use(settings, *LOGINS, f"{__name__}.tells_the_database")
    member = Client()
    member.force_login(User.objects.create(username="member"))
    marks = [{"x_member": "7"}, {"cookie": "member=7"}, {"client": member}]
    paths = [PART, PART, "/sitemap.xml", "/sitemap-page.xml", "/sitemap-page.txt"]
    draw, stored_for_members = random.Random(seed), 0
    for _ in range(25):
        fate = draw.choices(["let through", "refused", "late"], [7, 2, 1])[0]
        plan.update(way=draw.choice(list(WAYS)), fate=fate, gate=threading.Event())
        if draw.random() < 0.5:
            cache.clear()
        else:
            Page.objects.filter(pk=1).update(slug=str(draw.random()))
        with monkeypatch.context() as patch:
            if fate == "late":
                patch.setattr(anonymous, "MIDDLEWARE_SECONDS", 0.1)
            response = get(draw.choice(paths), **draw.choice(marks))
        plan["gate"].set()
        join_builds()
        assert response.status_code == 200
        if response["Cache-Control"] != "private, no-store":
            assert "/p/2/" not in response.text, plan
            stored_for_members += 1

        visit, plan["fate"] = dict(plan), None
        assert listed() == urls([1]), visit
        assert section("/sitemap-page.xml").locs == urls([1]), visit
        assert get("/sitemap-page.txt").text.split() == urls([1]), visit
    assert stored_for_members > 10


@pytest.mark.parametrize("way", WAYS)
def test_a_member_fills_the_cache_and_keeps_its_session(way, settings):
    plan["way"] = way
    use(settings, f"{__name__}.tells_the_database")
    assert section(PART, x_member="7").locs == urls([1])
    assert seen == [1, 2]
    assert_cached(PART, urls([1]))


def test_after_one_late_request_a_members_file_is_not_stored(settings, monkeypatch, spy, log):
    monkeypatch.setattr(anonymous, "MIDDLEWARE_SECONDS", 0.1)
    plan.update(way="SET", fate="late", gate=threading.Event())
    use(settings, f"{__name__}.tells_the_database")
    get("/sitemap-page.txt")
    plan["gate"].set()
    response = get(PART, x_member="7")
    assert (read(response).locs, response["Cache-Control"]) == (urls([1, 2]), "private, no-store")
    join_builds()
    assert not spy.keys


def runs_a_command(get_response):
    """Stand for an editor's view that builds the sitemaps inside its transaction."""

    def middleware(request):
        if is_a_build(request):
            return get_response(request)
        with transaction.atomic():
            add([3], live=True)
            plan["command"]()
            transaction.set_rollback(True)
        return HttpResponse()

    return middleware


@pytest.mark.parametrize("fate", ["let through", "refused"])
@pytest.mark.parametrize(
    "command",
    [
        lambda: call_command("sitemap_build", stdout=StringIO(), stderr=StringIO()),
        lambda: build_file.call(ORIGIN + PART),
    ],
    ids=["command", "task"],
)
def test_an_editors_view_that_builds_publishes_no_draft(command, fate, settings, monkeypatch, log):
    plan.update(way="SET", fate=fate, command=command)
    use(settings, f"{__name__}.tells_the_database", f"{__name__}.runs_a_command")
    with monkeypatch.context() as patch:
        # A refused request never meets the middleware that would set its role.
        patch.setitem(connection.settings_dict["OPTIONS"], "assume_role", "visitor")
        get("/publish/", x_member="7")
    use(settings)
    assert_cached(PART, urls([1]))


def picks_the_role_in_the_settings(get_response):
    def middleware(request):
        if "X-Member" not in request.headers:
            return get_response(request)
        connection.settings_dict["OPTIONS"]["assume_role"] = "editor"
        response = get_response(request)
        seen.append(connection.settings_dict["OPTIONS"]["assume_role"])
        connection.settings_dict["OPTIONS"]["assume_role"] = "visitor"
        return response

    return middleware


def test_middleware_that_changes_the_databases_options(settings, monkeypatch):
    use(settings, f"{__name__}.picks_the_role_in_the_settings")
    with monkeypatch.context() as patch:
        patch.setitem(connection.settings_dict, "OPTIONS", {"assume_role": "visitor"})
        assert section(PART, x_member="7").locs == urls([1])
    assert seen == ["editor"]


def skips_a_set_that_it_has_made(get_response):
    def middleware(request):
        member = "7" if request.get_host() == "c.test" else "0"
        if getattr(connection, "member", None) != member:
            sql("SET ROLE visitor; SELECT set_config('app.member', %s, false)", member)
            connection.member = member
        return get_response(request)

    return middleware


def test_middleware_that_remembers_what_it_has_set_on_a_connection(settings, request):
    request.addfinalizer(lambda: delattr(connection, "member"))
    settings.SITEMAPS_BASE_URL = [A, C]
    use(settings, f"{__name__}.skips_a_set_that_it_has_made")
    for origin, keys in [(C, [1, 2]), (C, [1, 2]), (A, [1]), (A, [1]), (C, [1, 2])]:
        cache.clear()
        assert section(origin + PART).locs == urls(keys, origin)


def test_what_is_set_on_every_new_connection_counts():
    def set_up(**_):
        sql("SET ROLE visitor")

    connection_created.connect(set_up)
    try:
        assert section(PART).locs == urls([1])
    finally:
        connection_created.disconnect(set_up)


def test_a_command_leaves_its_connection_as_it_was(settings):
    use(settings, f"{__name__}.skips_a_set_that_it_has_made")
    assert run("sitemap_build").error is None
    assert sql("SELECT current_user") == (connection.settings_dict["USER"],)
