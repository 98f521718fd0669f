"""`sitemap_submit google` and `sitemap_status`."""

import json
import logging
import sys

import pytest
from django.core.management import CommandError
from google.auth.exceptions import DefaultCredentialsError
from urllib3 import Timeout

from tests.crawler import ORIGIN
from tests.examples import blocks
from tests.submit.services import ACCOUNT, HANG, SCOPE, TOKEN, SearchConsole, refusal

INDEX = f"{ORIGIN}/sitemap.xml"
PREFIX, DOMAIN = f"{ORIGIN}/", "sc-domain:site.test"
BOTH_COMMANDS = pytest.mark.parametrize("command", ["sitemap_submit google", "sitemap_status"])


def submitted(google):
    return {site: list(files) for site, files in google.submitted.items()}


@pytest.mark.parametrize(
    ("properties", "chosen"),
    [
        ({PREFIX: "siteOwner"}, PREFIX),
        ({DOMAIN: "siteFullUser"}, DOMAIN),
        ({DOMAIN: "siteOwner", PREFIX: "siteFullUser"}, PREFIX),
        ({DOMAIN: "siteOwner", "sc-domain:www.site.test": "siteOwner"}, "sc-domain:www.site.test"),
        ({DOMAIN: "SITE_FULL_USER", PREFIX: "SITE_RESTRICTED_USER"}, DOMAIN),
        ({DOMAIN: "siteOwner", PREFIX: "siteUnverifiedUser"}, DOMAIN),
        ({DOMAIN: "siteOwner", "android-app://test.site/": "siteOwner"}, DOMAIN),
    ],
)
def test_finds_the_property(run, google, properties, chosen):
    google.properties = properties
    assert run("sitemap_submit", "google") == [f"Submitted {INDEX} to {chosen}."]
    assert submitted(google) == {chosen: [INDEX]}


@pytest.mark.parametrize(
    "other", ["http://www.site.test/", "https://site.test/", f"{PREFIX}blog/", "sc-domain:ite.test"]
)
def test_no_property_holds_the_site(run, google, other):
    google.properties = {other: "siteOwner"}
    with pytest.raises(CommandError, match=rf"it has: {other}\).* give {ACCOUNT} Full permission"):
        run("sitemap_submit", "google")
    assert submitted(google) == {}


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        *((typed, PREFIX) for typed in [PREFIX, " HTTPS://WWW.site.test "]),
        *((typed, DOMAIN) for typed in [DOMAIN, "SC-Domain: Site.test/", "site.test"]),
    ],
)
def test_a_named_property(run, google, typed, name):
    google.properties = {PREFIX: "siteOwner", DOMAIN: "siteOwner"}
    run("sitemap_submit", "google", "--property", typed)
    assert submitted(google) == {name: [INDEX]}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--property", "other.test"], "'sc-domain:other.test' does not hold"),
        (["--property", "sc-domain:https://site.test"], "--property: write"),
        (["--property", ""], "--property: write"),
        (["--since", "2h"], "Leave out --since"),
        (["products"], "any source"),
    ],
)
def test_bad_options(run, google, options, reason):
    with pytest.raises(CommandError, match=reason):
        run("sitemap_submit", "google", *options)
    assert google.tokens.requests == []


def test_a_blocked_site_is_not_submitted(run, google, settings):
    settings.SITEMAPS_BLOCK_CRAWLERS = True
    with pytest.raises(CommandError, match="SITEMAPS_BLOCK_CRAWLERS is on"):
        run("sitemap_submit", "google")
    assert google.requests == []


def test_one_origins_failure_does_not_stop_the_next(run, google, settings):
    settings.SITEMAPS_BASE_URL = ["https://other.test", ORIGIN]
    google.properties = {DOMAIN: "siteOwner"}
    with pytest.raises(CommandError, match=r"other\.test/sitemap\.xml was not submitted"):
        run("sitemap_submit", "google")
    assert submitted(google) == {DOMAIN: [INDEX]}


def test_a_dry_run_calls_nobody(run, google):
    lines = run("sitemap_submit", "google", "--dry-run", "--property=site.test")
    assert lines == [f"Would submit {INDEX} to {DOMAIN}."]
    assert google.requests == google.tokens.requests == []


def test_another_endpoint(run, google):
    with SearchConsole(google.tokens) as other:
        other.properties = {DOMAIN: "siteOwner"}
        run("sitemap_submit", "google", "--endpoint", f"{other.url}/")
        lines = run("sitemap_status", "--endpoint", other.url)
    assert lines[2].split() == [INDEX, "never", "yes", "0", "0"]
    assert google.requests == []


def test_backs_off_while_the_service_is_busy(run, google, waits):
    google.properties = {DOMAIN: "siteOwner"}
    google.next = [refusal(429, "Slow down."), refusal(503, "Backend error.")]
    run("sitemap_submit", "google", "--property", DOMAIN)
    assert waits == [1, 2]
    assert submitted(google) == {DOMAIN: [INDEX]}


@pytest.mark.parametrize(
    ("answer", "fix"),
    [
        (refusal(401, f"Bad token {TOKEN}"), r"401 \(Bad token <token>\).*Make a new key"),
        (refusal(403, "Not used before.", "accessNotConfigured", "usageLimits"), "Enable the"),
        (refusal(403, "The API requires a quota project.", "accessNotConfigured"), "set-quota"),
        (refusal(403, "Request had insufficient authentication scopes."), f"scope {SCOPE}"),
        (refusal(403, "Too many.", "quotaExceeded", "usageLimits"), "quota is used up"),
        (refusal(403, "No\npermission."), rf"\(No\\npermission.\).* give {ACCOUNT} Full"),
        (refusal(404, "Not a verified site."), "exists as spelled"),
        ((404, "<html>"), "the service's own address"),
        ((200, "<html>"), "not Search Console's"),
    ],
)
@BOTH_COMMANDS
def test_a_refusal_is_explained_without_the_token(run, google, caplog, command, answer, fix):
    caplog.set_level(logging.DEBUG)
    google.next = [answer]
    with pytest.raises(CommandError, match=fix) as error:
        run(*command.split())
    assert len(google.requests) == 1
    assert caplog.text
    assert TOKEN not in str(error.value) + caplog.text


@pytest.fixture
def workload_identity(google, tmp_path):
    """Credentials that trade a token from a file, at the test's own server."""
    (tmp_path / "token").write_text("from-the-platform")
    account = {
        "type": "external_account",
        "audience": "local-pool",  # With no project number, no project is looked up at Google.
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": google.tokens.url,
        "credential_source": {"file": str(tmp_path / "token")},
    }
    google.key_file.write_text(json.dumps(account))
    google.tokens.next.append((200, {"access_token": TOKEN, "expires_in": 3600}))
    google.tokens.scope, google.properties = SCOPE, {PREFIX: "siteOwner"}


@pytest.mark.usefixtures("workload_identity")
def test_workload_identity(run, google):
    run("sitemap_submit", "google")
    assert submitted(google) == {PREFIX: [INDEX]}
    assert b"subject_token=from-the-platform" in google.tokens.requests[0].body


@pytest.mark.usefixtures("workload_identity")
def test_workload_identity_without_requests_gives_the_install_line(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.auth.transport.requests", None)
    with pytest.raises(CommandError, match=r"google-auth\[requests"):
        run("sitemap_submit", "google")


@BOTH_COMMANDS
def test_without_the_extra(run, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "google.auth", None)
    with pytest.raises(CommandError, match=r'pip install "google-auth\[requests,urllib3\]"'):
        run(*command.split())


def test_without_credentials(run, monkeypatch):
    def find_none(**options):
        raise DefaultCredentialsError("Your default credentials were not found.")

    monkeypatch.setattr("google.auth.default", find_none)
    with pytest.raises(CommandError, match=r"not found.*Set GOOGLE_APPLICATION_CREDENTIALS"):
        run("sitemap_status")


@pytest.mark.parametrize(
    "text", [None, "", "[]", '{"installed": {}}', '{"type": "service_account"}']
)
def test_a_bad_key_file(run, google, text):
    google.key_file.unlink()
    if text is not None:
        google.key_file.write_text(text)
    with pytest.raises(CommandError, match="a service account's JSON key"):
        run("sitemap_status")


def test_a_key_that_google_refuses(run, google):
    google.tokens.next = [(400, {"error": "invalid_grant", "error_description": "Bad signature."})]
    with pytest.raises(CommandError, match=r"invalid_grant: Bad signature.*not been deleted"):
        run("sitemap_status")


def test_a_silent_token_server_times_out(run, google, monkeypatch):
    monkeypatch.setattr("sitemaps_app.submit.calls.TIMEOUT", Timeout(connect=5, read=0.02))
    google.tokens.next = [HANG] * 9
    with pytest.raises(CommandError, match=r"Signing in to Google failed.*timed out"):
        run("sitemap_status")


@pytest.fixture
def reports(google, settings):
    """What Google has read of www.example.org, by file name."""
    settings.SITEMAPS_BASE_URL = origin = "https://www.example.org"

    def report(name, warnings=0, **counts):
        return {
            "path": f"{origin}/{name}.xml",
            "lastDownloaded": "2026-03-01T04:12:09.123Z",
            "isPending": False,
            "isSitemapsIndex": name == "sitemap",
            "errors": "0",
            "warnings": str(warnings),
            "contents": [{"type": kind, "submitted": str(n)} for kind, n in counts.items()],
        }

    index, news = report("sitemap", 2, web=50_000, image=812), report("sitemap-news", NEWS=3)
    first = report("sitemap-products-1", 2, web=50_000, image=812)
    second = {"path": f"{origin}/sitemap-products-2.xml", "isPending": True}
    foreign = {"path": "https://blog.example.org/sitemap.xml", "errors": "9"}
    google.properties = {"sc-domain:example.org": "siteRestrictedUser"}
    google.submitted = {"sc-domain:example.org": {r["path"]: r for r in (news, foreign, index)}}
    google.listed = {index["path"]: [first, second]}
    return {"index": index, "first": first, "news": news}


def test_status_prints_what_the_docs_show(run, google, reports):
    [shown] = blocks("docs/submitting.md", "What Google reports", "text")
    assert run("sitemap_status") == shown.splitlines()
    assert google.tokens.scope == f"{SCOPE}.readonly"


@pytest.mark.parametrize("name", ["index", "first", "news"])
def test_status_fails_on_errors(run, reports, name):
    reports[name]["errors"] = "3"
    with pytest.raises(CommandError, match=f"errors in {reports[name]['path']}. "):
        run("sitemap_status")
    assert len(run.out.getvalue().splitlines()) == 6


def test_status_before_submitting(run, google):
    google.properties = {PREFIX: "siteOwner"}
    with pytest.raises(CommandError, match=r"Run: manage\.py sitemap_submit google"):
        run("sitemap_status")
