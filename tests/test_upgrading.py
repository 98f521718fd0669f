"""What the first release left behind, made by that release's own code from the git history."""

import json
import os
import subprocess
import sys

import pytest

from tests.examples import ROOT

RELEASE = "218e1f7"
SITE = """
import json, sys
import django
from django.conf import settings

settings.configure(
    INSTALLED_APPS=["sitemaps_app"],
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    CACHES={"default": {
        "BACKEND": "django.core.cache.backends.filebased.FileBasedCache", "LOCATION": "cache"
    }},
    SITEMAPS_BASE_URL="https://www.site.test",
)
django.setup()

from django.core.management import call_command
from django.test import Client
from django.urls import include, path
from sitemaps_app import Source, _version, register

urlpatterns = [path("", include("sitemaps_app.urls"))]
register(Source, name="pages", limit=2, items=lambda: sys.argv[1:])
call_command("sitemap_export", "export", "--gzip")
served = [Client().get(f"/sitemap{name}.xml").text for name in ("", "-pages-1")]
print(json.dumps([_version.VERSION, served]))
"""

pytestmark = pytest.mark.slow


@pytest.fixture
def run_site(tmp_path):
    archive = subprocess.run(
        ["git", "archive", RELEASE, "sitemaps_app"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the git history")
    (tmp_path / RELEASE).mkdir()
    subprocess.run(["tar", "-x"], cwd=tmp_path / RELEASE, input=archive.stdout, check=True)

    def run(code, *paths):
        env = {**os.environ, "PYTHONPATH": str(tmp_path / code)}
        del env["DJANGO_SETTINGS_MODULE"]
        command = [sys.executable, "-c", SITE, *paths]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        tally, result = done.stdout.splitlines()
        version, served = json.loads(result)
        assert (version == "0.1.0") == (code == RELEASE)
        return tally, served

    return run


def test_its_export_is_taken_up(run_site, tmp_path):
    assert "11 written" in run_site(RELEASE, "/a/", "/b/", "/c/", "/d/", "/e/")[0]
    tally, _ = run_site(ROOT, "/a/", "/b/", "/c/", "/d/")
    assert "5 written, 4 unchanged, 2 removed" in tally  # The stylesheet is new too.
    assert not (tmp_path / "export/sitemap-pages-3.xml").exists()


def test_its_cache_entries_are_neither_served_nor_in_the_way(run_site):
    assert "/old/" in run_site(RELEASE, "/old/")[1][1]
    _, (index, section) = run_site(ROOT, "/new/")
    assert "sitemap-pages-1.xml" in index
    assert "/new/" in section
