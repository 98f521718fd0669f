"""Middleware that picks a schema, a database or a variable in the database session."""

import pytest
from django.db import connection

from sitemaps_app import register
from tests.ahead.commands import run
from tests.crawler import section
from tests.hosts.tools import A, C, assert_cached, sql, use
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

pytestmark = [
    pytest.mark.skipif(connection.vendor == "sqlite", reason="needs a database server"),
    pytest.mark.django_db(transaction=True),
]

PART = "/sitemap-page-1.xml"
SELECT = "USE {}" if connection.vendor == "mysql" else "SET search_path TO {}, public"
statements = {}  # By host.
seen = []


def tells_the_database(get_response):
    def middleware(request):
        if statement := statements.get(request.get_host()):
            sql(statement)
        response = get_response(request)
        seen.append(Page.objects.count())
        return response

    return middleware


@pytest.fixture(autouse=True)
def _pages(site, settings):
    statements.clear()
    seen.clear()
    settings.SITEMAPS_BASE_URL = A
    use(settings, f"{__name__}.tells_the_database")
    add([1, 2], live=lambda key: key == 1)
    yield
    connection.close()


@pytest.fixture
def acme():
    """A schema, or on MariaDB a database, with only row 2. The host c.test selects it."""
    register(Page)
    name = f"{connection.settings_dict['NAME']}_acme"
    sql(f"CREATE SCHEMA {name}")
    sql(f"CREATE TABLE {name}.testapp_page AS SELECT * FROM testapp_page WHERE id = 2")
    statements["c.test"] = SELECT.format(name)
    yield
    connection.close()
    sql(f"DROP TABLE {name}.testapp_page")
    sql(f"DROP SCHEMA {name}")


def test_one_tenants_rows_are_not_stored_for_another(acme, settings):
    assert section(C + PART).locs == urls([1, 2], A)
    assert seen == [2, 1]  # The visitor still has its own tenant.
    connection.close()
    use(settings)
    assert_cached(A + PART, urls([1, 2], A))


def test_nor_by_a_command_that_builds_for_both(acme, settings):
    settings.SITEMAPS_BASE_URL = [C, A]
    assert run("sitemap_build").error is None
    use(settings)
    assert_cached(A + PART, urls([1, 2], A))
    assert_cached(C + PART, urls([2], C))


@pytest.mark.skipif(connection.vendor != "mysql", reason="needs MariaDB")
def test_a_visitors_variable_publishes_no_draft():
    register(Page, items=lambda: Page.objects.extra(where=["live OR @member = 7"]))
    statements["c.test"] = "SET @member = 7"
    assert section(C + PART).locs == urls([1], A)
