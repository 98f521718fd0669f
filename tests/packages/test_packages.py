"""One scenario beside each popular package. They patch Django, so each gets a process."""

import os
import secrets
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.examples import ROOT
from tests.packages.packages import PACKAGES

pytestmark = pytest.mark.slow


def new_postgres_database():
    import psycopg

    url, name = os.environ["POSTGRES_URL"], f"packages_{secrets.token_hex(4)}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{url.rpartition('/')[0]}/{name}"


@pytest.mark.parametrize("name", PACKAGES)
def test_every_edit_shows_in_the_next_crawl(name, tmp_path):
    package = PACKAGES[name]
    if not find_spec(package.module):
        pytest.skip("needs the packages dependency group")
    if not all(variable in os.environ for variable in package.servers):
        pytest.skip(f"needs {' and '.join(package.servers)}: see .ci/services")
    database = f"sqlite:///{tmp_path / 'db.sqlite3'}"
    if "POSTGRES_URL" in package.servers:
        database = new_postgres_database()
    environment = {
        **os.environ,
        "DJANGO_SETTINGS_MODULE": "tests.packages.settings",
        "DATABASE_URL": database,
        "PACKAGE": name,
    }
    command = [sys.executable, "-m", "tests.packages.scenario"]
    result = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stdout + result.stderr
