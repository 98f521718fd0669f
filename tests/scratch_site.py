"""Crawl a small site in a process of its own, for what Django settles at start-up."""

import json
import os
import subprocess
import sys
from textwrap import dedent

from tests.crawler import ORIGIN
from tests.examples import ROOT

URLCONF = """
from django.urls import include, path

urlpatterns = [path("", include("sitemaps_app.urls"))]
"""
SCRIPT = """
import json

import django
from django.core.management import call_command

django.setup()
call_command("check", fail_level="WARNING")
call_command("migrate", run_syncdb=True, verbosity=0)
{fill}
from tests.crawler import crawl

print(json.dumps({{item.loc: item.alternates for item in crawl()}}))
"""


def run_site(folder, files, *, apps, fill="", **settings):
    """Write the files, run `fill`, and return each listed URL with its alternates."""
    settings = {
        "INSTALLED_APPS": [*apps, "sitemaps_app"],
        "ROOT_URLCONF": "config.urls",
        "ALLOWED_HOSTS": ["*"],
        "DATABASES": {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        "DEFAULT_AUTO_FIELD": "django.db.models.AutoField",
        "SECRET_KEY": "test",
        "SITEMAPS_BASE_URL": ORIGIN,
        **settings,
    }
    config = "\n".join(f"{name} = {value!r}" for name, value in settings.items())
    for name, code in {"config/settings.py": config, "config/urls.py": URLCONF, **files}.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        (path.parent / "__init__.py").touch()
        path.write_text(dedent(code), encoding="utf-8")
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT.format(fill=dedent(fill))],
        cwd=folder,
        env={**os.environ, "DJANGO_SETTINGS_MODULE": "config.settings", "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    if result.returncode or result.stderr:
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout.splitlines()[-1])
