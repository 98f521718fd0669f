"""What `sitemap_submit indexnow` says to the service, and makes of its answers."""

import logging
import socket

import pytest
from django.core.management import CommandError
from django.urls import set_script_prefix
from django.utils import timezone
from urllib3 import Timeout

from tests.crawler import ORIGIN, get
from tests.declare import register_list
from tests.submit.conftest import KEY
from tests.submit.services import HANG, IndexNow


@pytest.fixture
def submit(run):
    def submit(*options, paths=("/a/",)):
        register_list(*paths, lastmod=timezone.now())
        return run("sitemap_submit", "indexnow", "--since", "2h", *options)

    return submit


def test_sends_the_key_that_the_site_serves(submit, indexnow, later, time_machine):
    time_machine.move_to("2026-03-01 12:00Z", tick=False)
    indexnow.files[f"www.site.test/{KEY}.txt"] = get(f"/{KEY}.txt").getvalue().decode().strip()
    assert submit() == ["Sent 1 URL changed since 2026-03-01 10:00:00+00:00 to IndexNow."]
    assert indexnow.batches == [{"host": "www.site.test", "key": KEY, "urlList": [f"{ORIGIN}/a/"]}]


def test_a_batch_has_one_host_and_at_most_10000_urls(submit, indexnow):
    indexnow.files[f"de.site.test/{KEY}.txt"] = KEY
    paths = [f"/{n}/" for n in range(10_001)]
    [tally] = submit(paths=["https://de.site.test/a/", *paths, "https://de.site.test/b/"])
    sizes = [(batch["host"], len(batch["urlList"])) for batch in indexnow.batches]
    assert sizes == [("de.site.test", 2), ("www.site.test", 10_000), ("www.site.test", 1)]
    assert indexnow.urls[2:] == [ORIGIN + path for path in paths]
    assert tally.startswith("Sent 10,003 URLs")


def test_a_refused_host_does_not_stop_the_others(submit, run, indexnow):
    with pytest.raises(CommandError, match=r"other\.test: 1 not sent.*other\.test/<key>\.txt"):
        submit(paths=["https://other.test/a/", "/a/"])
    assert indexnow.urls == [f"{ORIGIN}/a/"]
    assert run.out.getvalue().startswith("Sent 1 URL ")


def test_every_origin_is_sent_unless_one_is_named(submit, run, indexnow, settings):
    settings.SITEMAPS_BASE_URL = [ORIGIN, "https://de.site.test"]
    indexnow.files[f"de.site.test/{KEY}.txt"] = KEY
    submit()
    run("sitemap_submit", "IndexNow", "--since=2h", "--base-url=https://DE.site.test/")
    assert indexnow.urls == [f"{ORIGIN}/a/", "https://de.site.test/a/", "https://de.site.test/a/"]


def test_a_blocked_origin_is_not_sent(submit, run, indexnow, settings):
    staging = "https://staging.site.test"
    settings.SITEMAPS_BASE_URL = [staging, ORIGIN]
    settings.SITEMAPS_BLOCK_CRAWLERS = ["staging.site.test"]
    submit()
    assert indexnow.urls == [f"{ORIGIN}/a/"]
    for service in (["indexnow", "--since=2h"], ["google"]):
        with pytest.raises(CommandError, match=f"blocks {staging}"):
            run("sitemap_submit", *service, "--base-url", staging)


def test_a_site_under_a_path_says_where_its_key_is(submit, indexnow):
    indexnow.files[f"www.site.test/shop/{KEY}.txt"] = KEY
    set_script_prefix("/shop/")
    try:
        submit(paths=["home"])
    finally:
        set_script_prefix("/")
    assert indexnow.urls == [f"{ORIGIN}/shop/"]
    assert indexnow.batches[0]["keyLocation"] == f"{ORIGIN}/shop/{KEY}.txt"


def test_nothing_changed_makes_no_call(submit, indexnow):
    assert submit(paths=[])[0].startswith("Sent 0 URLs")
    assert indexnow.requests == []


@pytest.mark.parametrize("debug", [False, True])
def test_a_dry_run_prints_the_urls(submit, run, indexnow, settings, debug):
    settings.DEBUG = debug
    url, tally = submit("--dry-run")
    assert url == f"{ORIGIN}/a/"
    assert tally.startswith("Would send 1 URL ")
    assert ("off while DEBUG" in run.err.getvalue()) == debug
    assert indexnow.requests == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SITEMAPS_INDEXNOW_KEY", None),
        ("SITEMAPS_INDEXNOW_KEY", "bad key"),
        ("SITEMAPS_BASE_URL", None),
        ("SITEMAPS_BLOCK_CRAWLERS", True),
        ("DEBUG", True),
    ],
)
def test_says_which_setting_keeps_it_off(submit, indexnow, settings, name, value):
    setattr(settings, name, value)
    with pytest.raises(CommandError, match=f"IndexNow is off.* {name}"):
        submit("--base-url", ORIGIN)
    assert indexnow.requests == []


@pytest.mark.parametrize("spelling", ["{}/indexnow", " {}/indexnow/ ", "{}", "{}/"])
def test_another_endpoint(submit, indexnow, spelling):
    with IndexNow(indexnow.files.get) as other:
        submit("--endpoint", spelling.format(other.url))
    assert other.urls == [f"{ORIGIN}/a/"]
    assert indexnow.requests == []


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--endpoint", ""], "does not start with https://"),
        (["--endpoint", "127.0.0.1/indexnow"], "does not start with https://"),
        (["--endpoint", "http://127.0.0.1:port/"], "--endpoint: Port"),
        (["--endpoint", "http://127.0.0.1/indexnow?key=1"], "must end with its path"),
        (["--property", "site.test"], "is for Google"),
    ],
)
def test_bad_options(submit, indexnow, options, reason):
    with pytest.raises(CommandError, match=reason):
        submit(*options)
    assert indexnow.requests == []


def test_a_pending_key_is_a_success(submit, indexnow):
    indexnow.next = [(202, "")]
    [tally] = submit()
    assert tally.startswith("Sent 1 URL ")
    assert tally.endswith("It has yet to check the key.")


def test_backs_off_while_the_service_is_busy(submit, indexnow, waits):
    indexnow.next = [(429, ""), (500, ""), (503, ""), (520, "")]
    submit()
    assert waits == [1, 2, 4, 8]
    assert indexnow.urls == [f"{ORIGIN}/a/"]


@pytest.mark.parametrize(("asked", "waited"), [("7", 7), ("86400", 60), ("soon", 1)])
def test_retry_after(submit, indexnow, waits, asked, waited):
    indexnow.next = [(429, "", {"Retry-After": asked})]
    submit()
    assert waits == [waited]
    assert indexnow.urls == [f"{ORIGIN}/a/"]


@pytest.mark.parametrize(
    ("status", "tries", "fix"),
    [
        (400, 1, "is an IndexNow server"),
        (403, 1, f"{ORIGIN}/<key>.txt is public"),
        (422, 1, "only URLs in or below"),
        (404, 1, "the service's own address"),
        (307, 1, "the service's own address"),
        (429, 5, "less often"),
        (503, 5, "still busy after 5 tries"),
    ],
)
def test_a_refusal_is_explained_without_the_key(submit, indexnow, caplog, status, tries, fix):
    caplog.set_level(logging.DEBUG)
    indexnow.next = [(status, f"No\n{KEY}!", {"Location": f"{indexnow.url}/indexnow"})] * 9
    with pytest.raises(CommandError) as error:
        submit()
    assert rf"1 not sent. IndexNow answered {status} (No\n<key>!). " in str(error.value)
    assert fix in str(error.value)
    assert len(indexnow.requests) == tries
    assert caplog.text
    assert KEY not in str(error.value) + caplog.text


def test_a_silent_server_times_out(submit, indexnow, monkeypatch):
    monkeypatch.setattr("sitemaps_app.submit.calls.TIMEOUT", Timeout(connect=5, read=0.02))
    indexnow.next = [HANG] * 5
    with pytest.raises(CommandError, match=r"No answer from .*timed out"):
        submit()


def test_a_server_that_is_down(submit):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(CommandError, match=r"No answer from 'http://127.*Check the address"):
            submit("--endpoint", f"http://127.0.0.1:{unheard.getsockname()[1]}")
