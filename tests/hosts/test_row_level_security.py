"""A build on the visitor's PostgreSQL connection neither sees nor spoils the visitor's settings."""

import pytest
from django.db import connection
from django.db.backends.signals import connection_created

from sitemaps_app import register
from tests.ahead.commands import run
from tests.crawler import section
from tests.hosts.tools import A, C, use
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

pytestmark = [
    pytest.mark.skipif(connection.vendor != "postgresql", reason="needs PostgreSQL"),
    pytest.mark.django_db(transaction=True),
]

PART = "/sitemap-page-1.xml"
seen = []


def sql(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params or None)
        return cursor.fetchone() if cursor.description else None


@pytest.fixture(autouse=True)
def _policy(site):
    """Row 2 is a draft, which the role `visitor` sees only while app.editor is set."""
    seen.clear()
    add([1, 2], live=lambda key: key == 1)
    register(Page)
    sql("""
        DO $$ BEGIN CREATE ROLE visitor; EXCEPTION WHEN OTHERS THEN END $$;
        GRANT ALL ON ALL TABLES IN SCHEMA public TO visitor;
        ALTER TABLE testapp_page ENABLE ROW LEVEL SECURITY;
        CREATE POLICY drafts ON testapp_page
            USING (live OR current_setting('app.editor', true) = 'yes');
    """)
    yield
    connection.close()
    sql("DROP POLICY drafts ON testapp_page; ALTER TABLE testapp_page DISABLE ROW LEVEL SECURITY")


def looks_afterwards(get_response):
    """Stand for the template of the HTML sitemap, which runs queries after the build."""

    def middleware(request):
        response = get_response(request)
        seen.append(sql("SELECT current_user, current_setting('app.editor', true)"))
        return response

    return middleware


def set_local(get_response):
    def middleware(request):
        sql("SET LOCAL ROLE visitor")
        sql("SET LOCAL app.editor = 'yes'" if request.COOKIES else "SET LOCAL app.editor = 'no'")
        return get_response(request)

    return middleware


def one_host_sees_drafts(get_response):
    def middleware(request):
        sql("SET ROLE visitor")
        if request.get_host() == "c.test":
            sql("SELECT set_config('app.editor', 'yes', false)")
        return get_response(request)

    return middleware


@pytest.mark.parametrize("visitor", [{"authorization": "Basic eDp5"}, {"cookie": "editor=1"}])
def test_an_editor_who_asks_first_publishes_no_draft(visitor, settings):
    use(settings, "tests.hosts.holding.row_level_security", f"{__name__}.looks_afterwards")
    assert section(PART, **visitor).locs == urls([1])
    assert seen == [("visitor", ""), ("visitor", "yes")]
    assert section(PART).locs == urls([1])


def test_the_visitor_gets_back_what_it_set_for_its_transaction(settings):
    names = [f"{__name__}.{name}" for name in ("set_local", "looks_afterwards")]
    use(settings, "tests.hosts.holding.in_a_transaction", *names)
    assert section(PART, cookie="editor=1").locs == urls([1])
    assert seen == [("visitor", "no"), ("visitor", "yes")]
    assert sql("SELECT current_user, current_setting('app.editor')") == (
        connection.settings_dict["USER"],
        "",
    )


def test_another_hosts_setting_does_not_reach_the_origins_file(settings):
    settings.SITEMAPS_BASE_URL = A
    use(settings, f"{__name__}.one_host_sees_drafts")
    assert section(C + PART).locs == urls([1], A)


def test_what_is_set_on_every_new_connection_stays():
    def set_up(**_):
        sql("SET ROLE visitor; SET app.editor = 'yes'")

    connection.close()
    connection_created.connect(set_up)
    try:
        connection.ensure_connection()
        assert section(PART).locs == urls([1, 2])
    finally:
        connection_created.disconnect(set_up)


def test_a_command_leaves_its_connection_as_it_was(settings):
    use(settings, f"{__name__}.one_host_sees_drafts")
    settings.SITEMAPS_BASE_URL = C
    assert run("sitemap_build").error is None
    assert sql("SELECT current_user, current_setting('app.editor')") == (
        connection.settings_dict["USER"],
        "",
    )
