"""What middleware tells the database about one visitor reaches no file that others get."""

import pytest
from django.db import connection

from sitemaps_app import register
from tests.ahead.commands import run
from tests.crawler import get, read, section
from tests.hosts.tools import A, C, use
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

pytestmark = pytest.mark.django_db(transaction=True)
on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL")
on_mysql = pytest.mark.skipif(connection.vendor != "mysql", reason="needs MariaDB")

PART = "/sitemap-page-1.xml"
MEMBER = {"cookie": "member=7"}
statements = {}  # For "everyone", a "member" or a host, and "afterwards".
seen = []


def sql(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params or None)
        return cursor.fetchone() if cursor.description else None


def tells_the_database(get_response):
    def middleware(request):
        for who in ("everyone", *request.COOKIES, request.get_host()):
            if who in statements:
                sql(statements[who])
        response = get_response(request)
        if "afterwards" in statements:
            seen.append(sql(statements["afterwards"]))
        return response

    return middleware


def assert_cached(url, expected):
    with queries() as sent:
        assert section(url).locs == expected
    assert not [each for each in sent if "testapp_page" in each]


@pytest.fixture(autouse=True)
def _pages(site, settings):
    statements.clear()
    seen.clear()
    use(settings, f"{__name__}.tells_the_database")
    add([1, 2], live=lambda key: key == 1)
    yield
    connection.close()


@pytest.fixture
def policy():
    """Row 2 is a draft, which only the member 7 and the role `editor` see."""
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
    connection.close()
    statements["everyone"] = "SET ROLE visitor"
    yield
    connection.close()
    sql("DROP POLICY drafts ON testapp_page; ALTER TABLE testapp_page DISABLE ROW LEVEL SECURITY")


@pytest.fixture
def acme(settings):
    """A schema, or on MariaDB a database, with only row 2. Its host is not listed."""
    settings.SITEMAPS_BASE_URL = A
    register(Page)
    name = f"{connection.settings_dict['NAME']}_acme"
    sql(f"CREATE SCHEMA {name}")
    sql(f"CREATE TABLE {name}.testapp_page AS SELECT * FROM testapp_page WHERE id = 2")
    yield name
    connection.close()
    sql(f"DROP TABLE {name}.testapp_page")
    sql(f"DROP SCHEMA {name}")


def composed(text):
    from psycopg.sql import SQL

    return SQL(text)


@on_postgresql
@pytest.mark.parametrize("as_type", [str, composed])
@pytest.mark.parametrize(
    "statement",
    [
        "SET app.member = 7",
        'SELECT \'--\'; -- Who is it?\n /* A member. */ set session "app"."member" to 7',
        "SELECT 1; SELECT pg_catalog.Set_Config('app.member', '7', false)",
    ],
)
def test_a_members_setting_is_reset_and_the_file_is_stored(statement, as_type, policy):
    statements["member"] = as_type(statement)
    assert section(PART, **MEMBER).locs == urls([1])
    connection.close()
    assert_cached(PART, urls([1]))


@on_postgresql
@pytest.mark.parametrize(
    "statement",
    [
        "RESET ROLE; SET app.member = 7",
        "SET ROLE editor",
        "SET SESSION AUTHORIZATION DEFAULT",
        "SELECT log_in('7')",
        "SELECT * FROM public.log_in('7')",
        "DO $$ BEGIN PERFORM log_in('7'); END $$",
        "SELECT set_config('app' || '.member', '7', false)",
    ],
)
def test_nothing_is_stored_after_a_change_that_cannot_be_undone(statement, policy, spy):
    statements["member"] = statement
    assert get(PART, **MEMBER)["Cache-Control"] == "private, no-store"
    assert not spy.keys


@on_postgresql
def test_a_change_that_is_made_for_everyone_costs_no_caching(policy):
    statements["everyone"] = "SET ROLE visitor; SELECT log_in('')"
    statements["member"] = "SET lock_timeout = '5s'; SELECT pg_advisory_xact_lock(1)"
    assert section(PART, **MEMBER).locs == urls([1])
    assert_cached(PART, urls([1]))


@on_postgresql
def test_nor_does_one_that_an_earlier_request_made(policy):
    statements["member"] = "SET ROLE editor"
    get(PART, **MEMBER)
    assert section(PART).locs == urls([1])
    assert_cached(PART, urls([1]))


@on_postgresql
def test_a_failure_after_a_reset_is_not_held_against_crawlers(policy, log):
    sql("""
        ALTER POLICY drafts ON testapp_page
            USING (live OR id = current_setting('app.member', true)::int)
    """)
    statements["member"] = "SET app.member = 2"
    assert get(PART, **MEMBER).status_code == 503  # The setting is now '', and not NULL.
    connection.close()
    assert section(PART).locs == urls([1])


@on_mysql
@pytest.mark.parametrize(
    "statement", ["SET @member = 7", "SELECT @member := 7", "SELECT 7 INTO @member"]
)
def test_a_members_variable_publishes_no_draft(statement):
    register(Page, items=lambda: Page.objects.extra(where=["live OR @member = 7"]))
    statements["member"] = statement
    assert read(get(PART, **MEMBER)).locs == urls([1, 2])
    connection.close()
    assert section(PART).locs == urls([1])


@pytest.mark.parametrize(
    ("statement", "as_type"),
    [
        pytest.param("USE {}", str, marks=on_mysql),
        pytest.param("SET SCHEMA '{}'", str, marks=on_postgresql),
        pytest.param('SET search_path TO "{}", public', composed, marks=on_postgresql),
    ],
)
def test_one_tenants_rows_are_not_stored_for_another(statement, as_type, acme):
    statements["c.test"] = as_type(statement.format(acme))
    statements["afterwards"] = "SELECT count(*) FROM testapp_page"
    assert section(C + PART).locs == urls([1, 2], A)
    assert seen == [(2,), (1,)]  # The visitor has its own tenant back.
    del statements["afterwards"]
    connection.close()
    assert_cached(A + PART, urls([1, 2], A))


@on_mysql
def test_nor_by_a_command_that_builds_for_both(acme, settings):
    settings.SITEMAPS_BASE_URL = [C, A]
    statements["c.test"] = f"USE {acme}"
    assert run("sitemap_build").error is None
    assert_cached(A + PART, urls([1, 2], A))
    assert_cached(C + PART, urls([2], C))
