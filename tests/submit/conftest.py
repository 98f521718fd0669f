"""Both services' addresses, and Google's credentials, point at local servers in every test."""

import json
import time
from io import StringIO
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.core.management import call_command

from tests.submit import services

KEY = "0123456789abcdef"


@pytest.fixture(autouse=True)
def indexnow(site, settings, monkeypatch):
    settings.SITEMAPS_INDEXNOW_KEY = KEY
    files = {f"www.site.test/{KEY}.txt": KEY}
    with services.IndexNow(files.get) as server:
        server.files = files
        monkeypatch.setattr("sitemaps_app.submit.indexnow.ENDPOINT", f"{server.url}/indexnow")
        yield server


@pytest.fixture(scope="session")
def private_key():
    return rsa.generate_private_key(65537, 2048)


@pytest.fixture(autouse=True)
def google(private_key, tmp_path, monkeypatch):
    pem = serialization.Encoding.PEM
    public = private_key.public_key().public_bytes(pem, serialization.PublicFormat.PKCS1)
    private = private_key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with services.Tokens(public) as tokens, services.SearchConsole(tokens) as server:
        account = {
            "type": "service_account",
            "project_id": "project",
            "client_email": services.ACCOUNT,
            "private_key": private.decode(),
            "token_uri": tokens.url,
        }
        server.key_file = tmp_path / "key.json"
        server.key_file.write_text(json.dumps(account))
        # With this set, google-auth looks nowhere else, even if the file is bad.
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(server.key_file))
        monkeypatch.setattr("sitemaps_app.submit.search_console.ENDPOINT", server.url)
        yield server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds waited before each retry. No time passes."""
    seconds = []
    clock = SimpleNamespace(sleep=seconds.append, time=time.time)
    monkeypatch.setattr("urllib3.util.retry.time", clock)
    return seconds


@pytest.fixture
def run():
    """Run a command and give its lines. They stay in `run.out` and `run.err` if it fails."""

    def run(*arguments):
        run.out, run.err = StringIO(), StringIO()
        call_command(*arguments, stdout=run.out, stderr=run.err)
        return run.out.getvalue().splitlines()

    return run
