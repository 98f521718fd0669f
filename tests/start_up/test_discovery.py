"""Finding each sitemaps.py, in sites that start in processes of their own."""

import pytest

from tests.crawler import ORIGIN
from tests.scratch_site import URLCONF, run_site
from tests.start_up.tools import SOURCE, warned

ADMIN = ["admin", "auth", "contenttypes", "messages", "sessions"]


def declare(name):
    return SOURCE.format(name=name)


def test_sitemaps_py_is_found_in_each_app_and_beside_the_urlconf(tmp_path):
    files = {"shop/sitemaps.py": declare("Shop"), "config/sitemaps.py": declare("Root")}
    found = run_site(tmp_path, files | {"blog/models.py": ""}, apps=["shop", "blog"])
    assert sorted(found) == [f"{ORIGIN}/Root/", f"{ORIGIN}/Shop/"]


@pytest.mark.parametrize("urlconf", ["urls.py", "urls/__init__.py"])
def test_beside_a_urlconf_that_is_in_no_package(urlconf, tmp_path):
    files = {urlconf: URLCONF, "sitemaps.py": declare("Root")}
    assert list(run_site(tmp_path, files, apps=[], ROOT_URLCONF="urls")) == [f"{ORIGIN}/Root/"]


def test_a_module_of_that_name_elsewhere_on_the_path_is_not_imported(tmp_path):
    files = {
        "urls.py": URLCONF,
        "library/sitemaps.py": declare("Stranger"),
        "shop/__init__.py": "import sys; sys.path.append('library')",
        "shop/sitemaps.py": declare("Shop"),
    }
    found = run_site(tmp_path, files, apps=["shop"], ROOT_URLCONF="urls")
    assert list(found) == [f"{ORIGIN}/Shop/"]


def test_a_reverse_at_the_top_leaves_the_admin_whole(tmp_path):
    files = {
        "config/urls.py": f"""{URLCONF}
from django.contrib import admin
urlpatterns += [path("admin/", admin.site.urls)]""",
        "config/sitemaps.py": f"""{declare("Root")}
from django.urls import reverse
INDEX = reverse("sitemaps_app:index")""",
    }
    found = run_site(
        tmp_path,
        files,
        apps=[],
        fill="from django.urls import reverse; reverse('admin:auth_user_changelist')",
        INSTALLED_APPS=["sitemaps_app", *(f"django.contrib.{name}" for name in ADMIN)],
        SILENCED_SYSTEM_CHECKS=[f"admin.E{number}" for number in (403, 408, 409, 410)],
    )
    assert list(found) == [f"{ORIGIN}/Root/"]


@pytest.mark.parametrize("package", ["shop", "config"])
def test_a_slip_in_a_sources_module_is_not_passed_over(package, tmp_path):
    files = {"shop/models.py": "", f"{package}/sitemaps.py": declare("A") + "import no_such_module"}
    with pytest.raises(RuntimeError, match="No module named 'no_such_module'"):
        run_site(tmp_path, files, apps=["shop"])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import no_such_module", "No module named 'no_such_module'"),
        (
            "import warnings; warnings.simplefilter('ignore')\n"  # Django's, of the early query.
            "from django.contrib.contenttypes.models import ContentType\n"
            "ContentType.objects.count()",
            "Move its queries into items()",
        ),
    ],
    ids=["another package's module", "a query before the first migration"],
)
def test_a_module_that_must_not_stop_migrate(code, words, tmp_path):
    files = {"library/sitemaps.py": code, "config/sitemaps.py": declare("Root")}
    apps = ["library", "django.contrib.contenttypes"]
    found = run_site(tmp_path, files, apps=apps, **warned("W040", words))
    assert list(found) == [f"{ORIGIN}/Root/"]


def test_with_sources_missing_migrate_runs_and_the_index_is_refused(tmp_path):
    query = "from django.db import connection; connection.cursor().execute('SELECT * FROM later')"
    files = {"config/sitemaps.py": f"{declare('Root')}{query}"}
    fill = """
        from django.test import Client
        raise SystemExit(f"migrated, and then {Client().get('/sitemap.xml').status_code}")
    """
    with pytest.raises(RuntimeError, match="migrated, and then 503"):
        run_site(tmp_path, files, apps=[], **warned("W040", "no such table", fill))


@pytest.mark.parametrize(
    "first_use",
    [
        "Client().get('/sitemap-late-1.xml').status_code == 200",
        "async_to_sync(AsyncClient().get)('/sitemap-late-1.xml').status_code == 200",
        f"build_file.call('{ORIGIN}/sitemap-late-1.xml') == []",
    ],
    ids=["wsgi", "asgi", "task"],
)
def test_a_query_that_failed_at_start_up_is_tried_again(first_use, tmp_path):
    module = f"""
from django.db import connection
from sitemaps_app import Source, register

register(Source, name="early", items=lambda: [PATH])
[PATH] = connection.cursor().execute("SELECT path FROM later").fetchone()
{declare("Late")}"""
    fill = f"""
        from asgiref.sync import async_to_sync
        from django.db import connection
        from django.test import AsyncClient, Client
        from sitemaps_app.tasks import build_file

        assert Client().get("/sitemap-late-1.xml").status_code == 404
        connection.cursor().execute("CREATE TABLE later AS SELECT '/early/' AS path")
        assert {first_use}
        assert run_checks(tags=["sitemaps_app"]) == []
    """
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(tmp_path / "db")}
    files = {
        "config/__init__.py": "import warnings; warnings.simplefilter('ignore')",
        "config/sitemaps.py": module,
    }
    options = warned("W040", "no such table", fill)
    found = run_site(tmp_path, files, apps=[], DATABASES={"default": database}, **options)
    assert list(found) == [f"{ORIGIN}/early/", f"{ORIGIN}/Late/"]


@pytest.mark.parametrize("init", ["from . import shop", "import config.seo"])
def test_nor_is_a_slip_in_what_it_imports(init, tmp_path):
    broken = declare("Shop") + "no_such_name"
    files = {"config/sitemaps/__init__.py": init, "config/seo.py": broken}
    files |= {"config/sitemaps/shop.py": broken} if "shop" in init else {}
    with pytest.raises(RuntimeError, match=r"(?s)Traceback.*NameError: name 'no_such_name'"):
        run_site(tmp_path, files, apps=[])


def test_a_later_app_may_invalidate_as_it_starts(tmp_path):
    config = """
        from django.apps import AppConfig
        from sitemaps_app import invalidate

        class Late(AppConfig):
            name = "late"

            def ready(self):
                invalidate("root")
    """
    files = {"late/apps.py": config, "config/sitemaps.py": declare("Root")}
    found = run_site(tmp_path, files, apps=[], INSTALLED_APPS=["sitemaps_app", "late"])
    assert list(found) == [f"{ORIGIN}/Root/"]
