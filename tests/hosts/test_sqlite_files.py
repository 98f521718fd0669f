"""Sites on SQLite files, each in a process of its own: a test's database is in memory."""

import pytest

from project import settings as example
from tests.crawler import ORIGIN
from tests.scratch_site import run_site
from tests.start_up.tools import BLOG

SQLITE = {"ENGINE": "django.db.backends.sqlite3", "NAME": "www.sqlite3"}
DATABASE_CACHE = {
    "default": {"BACKEND": "django.core.cache.backends.db.DatabaseCache", "LOCATION": "cache"}
}
POST = """
    from blog.models import Post

    call_command("createcachetable")
    Post.objects.create(pk=1)
"""
AUTH = ["django.contrib.auth", "django.contrib.contenttypes"]
BY_NAME = """
    from django.conf import settings
    from django.db import connection

    def database_by_host(get_response):
        def middleware(request):
            {target}["NAME"] = request.get_host().partition(".")[0] + ".sqlite3"
            {close}
            return get_response(request)

        return middleware
"""
TWO_TENANTS = """
    from django.db import connection
    from blog.models import Post
    from tests.crawler import listed

    Post.objects.create(pk=1)
    connection.close()
    connection.settings_dict["NAME"] = "b.sqlite3"
    call_command("migrate", run_syncdb=True, verbosity=0)
    Post.objects.create(pk=2)

    call_command("sitemap_build", verbosity=0)
    assert Post.objects.get().pk == 2, "The caller lost its database."
    assert listed("https://b.test/sitemap.xml") == ["https://b.test/posts/2/"]
"""
CRAWL_WHILE_LOCKED = """
    from unittest import TestCase, mock
    from django.test import override_settings
    from tests.crawler import ORIGIN, listed
    from tests.hosts.tools import join_builds

    with (
        override_settings(MIDDLEWARE=["tests.hosts.holding.in_a_transaction"]),
        mock.patch("sitemaps_app.anonymous.MIDDLEWARE_SECONDS", 0.3),
        TestCase().assertLogs("sitemaps_app") as log,
    ):
        assert listed() == [f"{ORIGIN}/posts/1/"]
        join_builds()
    problems = [record.getMessage() for record in log.records if record.levelname != "INFO"]
    assert problems and all("holds up an anonymous request" in each for each in problems), problems
"""
BY_PREVIEW_HEADER = """
    from django.conf import settings
    from django.db import connection

    def preview(get_response):
        def middleware(request):
            if "X-Preview" not in request.headers:
                return get_response(request)
            connection.close()
            settings.DATABASES["default"]["NAME"] = "preview.sqlite3"
            try:
                response = get_response(request)
                response["X-Database"] = connection.settings_dict["NAME"]
                return response
            finally:
                connection.close()
                settings.DATABASES["default"]["NAME"] = "www.sqlite3"

        return middleware
"""
PREVIEW_FIRST = """
    import shutil, sqlite3
    from contextlib import closing
    from tests.crawler import get

    shutil.copy("www.sqlite3", "preview.sqlite3")
    with closing(sqlite3.connect("preview.sqlite3")) as preview, preview:
        preview.execute("UPDATE blog_post SET id = 2")
    response = get("/sitemap-post-1.xml", x_preview="1")
    assert "/posts/1/" in response.text, response.text
    assert response["X-Database"] == "preview.sqlite3", "The visitor lost its database."
"""
ADMIN_URLS = """
    from django.contrib import admin
    from django.urls import include, path

    urlpatterns = [path("", include("sitemaps_app.urls")), path("admin/", admin.site.urls)]
"""
PRESS_BUILD = """
    from django.contrib.auth.models import User
    from django.test import Client

    staff = Client()
    staff.force_login(User.objects.create(username="staff", is_staff=True))
    page = staff.get("/admin/sitemaps_app/sitemap/?build=1", follow=True).text
    assert "Finished building all" in page and "Up to date" in page, page
"""


def test_middleware_that_holds_the_write_lock_costs_only_the_caching(tmp_path):
    run_site(
        tmp_path,
        BLOG,
        apps=[*AUTH, "blog"],
        fill=POST + CRAWL_WHILE_LOCKED,
        DATABASES={"default": {**SQLITE, "OPTIONS": {"transaction_mode": "IMMEDIATE"}}},
        CACHES=DATABASE_CACHE,
    )


def test_the_staff_page_builds_under_atomic_requests(tmp_path):
    run_site(
        tmp_path,
        {**BLOG, "config/urls.py": ADMIN_URLS},
        apps=["blog", *(app for app in example.INSTALLED_APPS if app.startswith("django."))],
        fill=POST + PRESS_BUILD,
        DATABASES={"default": {**SQLITE, "ATOMIC_REQUESTS": True}},
        CACHES=DATABASE_CACHE,
        MIDDLEWARE=example.MIDDLEWARE,
        TEMPLATES=[{**example.TEMPLATES[0], "DIRS": []}],
        STATIC_URL="static/",
    )


@pytest.mark.parametrize(
    ("target", "close"),
    [("settings.DATABASES['default']", "connection.close()"), ("connection.settings_dict", "")],
)
def test_middleware_that_picks_the_database_by_its_name(target, close, tmp_path):
    cache = {"BACKEND": "django.core.cache.backends.filebased.FileBasedCache"}
    listed = run_site(
        tmp_path,
        {**BLOG, "config/middleware.py": BY_NAME.format(target=target, close=close)},
        apps=["blog"],
        fill=TWO_TENANTS,
        DATABASES={"default": SQLITE},
        CACHES={"default": {**cache, "LOCATION": str(tmp_path / "cache")}},
        MIDDLEWARE=["config.middleware.database_by_host"],
        SITEMAPS_BASE_URL=[ORIGIN, "https://b.test"],
    )
    assert list(listed) == [f"{ORIGIN}/posts/1/"]


def test_middleware_that_switches_the_database_for_a_preview(tmp_path):
    listed = run_site(
        tmp_path,
        {**BLOG, "config/middleware.py": BY_PREVIEW_HEADER},
        apps=["blog"],
        fill=POST + PREVIEW_FIRST,
        DATABASES={"default": SQLITE},
        MIDDLEWARE=["config.middleware.preview"],
    )
    assert list(listed) == [f"{ORIGIN}/posts/1/"]


def test_the_first_migrate_needs_no_table_for_the_database_cache(tmp_path):
    """`run_site()` migrates before it makes that table, and fails on anything that is logged."""
    listed = run_site(
        tmp_path,
        BLOG,
        apps=[*AUTH, "blog"],
        fill="""
            from blog.models import Post

            Post.objects.create(pk=1)
            call_command("createcachetable")
        """,
        DATABASES={"default": SQLITE},
        CACHES=DATABASE_CACHE,
    )
    assert list(listed) == [f"{ORIGIN}/posts/1/"]
