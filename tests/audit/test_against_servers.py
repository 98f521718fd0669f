"""sitemap_check --against, with the baseline on a local server."""

import gzip

import pytest
from urllib3 import Timeout

from sitemaps_app.audit.baseline import download
from tests.audit.baselines import answer, index, refusal, serving, totals, urlset
from tests.crawler import ORIGIN
from tests.declare import register_list

TEXT = f"{ORIGIN}/b/\n{ORIGIN}/c/\n"


@pytest.fixture
def live():
    register_list("/a/", "/new/")
    with serving() as server:
        server.files.update(
            {
                "/robots.txt": f"User-agent: *\nDisallow:\nSitemap: {server.url}/sitemap.xml\n",
                "/sitemap.xml": index("/inner.xml", "/part.xml?p=2", origin=server.url),
                "/inner.xml": index("/part.xml", origin=server.url),
                "/part.xml": gzip.compress(urlset("/a/").encode()),
                "/part.xml?p=2": urlset("/b/"),
            }
        )
        yield server


@pytest.fixture
def other():
    with serving() as server:
        server.files["/part.xml"] = urlset("/b/")
        yield server


@pytest.mark.parametrize("path", ["/sitemap.xml", "/robots.txt", "", "/", "/sitemap.xml#top "])
def test_a_live_site(live, path):
    assert totals(live.url + path) == (2, 1, 1)
    assert len(live.requests) == len(set(live.requests))


def test_a_redirect_and_a_gzip_file_that_is_packed_again(live):
    live.files["/packed"] = answer(
        gzip.compress(live.files["/part.xml"]), headers={"Content-Encoding": "gzip"}
    )
    live.files["/part.xml"] = answer("", 302, {"Location": "/packed"})
    assert totals(live.url) == (2, 1, 1)


def test_a_file_that_is_still_being_built_is_asked_for_again(live):
    answers = [answer(urlset("/b/")), answer("", 503, {"Retry-After": 0})]
    live.files["/part.xml?p=2"] = lambda handler: answers.pop()(handler)
    assert totals(live.url) == (2, 1, 1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (answer("", 404), "it answers 404"),
        (answer(urlset("/b/"), 500), "it answers 500"),
        (answer("<html>Log in"), "it is a web page"),
        (answer(TEXT, headers={"Content-Length": 999}), "could not be read to its end"),
        (answer(gzip.compress(TEXT.encode())[:-9], 200, {"Content-Encoding": "gzip"}), "cut short"),
        (lambda handler: None, "could not be read to its end"),
        (answer("", 302, {"Location": "/part.xml?p=2"}), "redirects more than 5 times"),
        (answer(index("/sitemap.xml", origin="")), "the indexes form a loop"),
    ],
    ids=["404", "500", "login", "cut", "cut gzip", "hangs up", "redirects", "loop"],
)
def test_one_bad_file_stops_the_command(live, fault, cause):
    live.files["/part.xml?p=2"] = fault
    error = refusal(live.url)
    assert f"{live.url}/part.xml?p=2" in error
    assert cause in error


def test_a_silent_server(live, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", Timeout(connect=10, read=0.05))
    live.files["/robots.txt"] = lambda handler: live.closing.wait()
    assert "timed out" in refusal(live.url)


@pytest.mark.parametrize(
    ("start", "again", "cause"),
    [
        (f"HTTP/1.0 200 OK\r\n\r\n{TEXT}", " ", "seconds to arrive"),
        ("HTTP/1.1 200 OK\r\nServer: ", "a", "seconds to arrive"),
        ("", "HTTP/1.1 100 Continue\r\n\r\n", "seconds to arrive"),
        ("HTTP/1.0 503 Busy\r\nRetry-After: 0\r\n\r\n", "Busy. ", "it answers 503"),
    ],
    ids=["body", "header", "100 Continue", "503"],
)
def test_an_answer_with_no_end(live, monkeypatch, start, again, cause):
    def drip(handler):
        handler.wfile.write(start.encode())
        while not live.closing.wait(0.01):
            handler.wfile.write(again.encode())

    monkeypatch.setattr(download, "_RETRY", download._RETRY.new(backoff_factor=0))
    if "seconds" in cause:
        monkeypatch.setattr(download, "SECONDS_FOR_A_FILE", 0.1)
    live.files["/robots.txt"] = drip
    assert cause in refusal(live.url)


def test_an_answer_over_50_mb_unpacked(live):
    body = gzip.compress(b" " * 2**20) * 51
    live.files["/part.xml"] = answer(body, headers={"Content-Encoding": "gzip"})
    assert "over 50 MB unpacked" in refusal(live.url)


@pytest.mark.parametrize("way", ["index", "redirect"])
def test_only_named_hosts_are_asked(live, other, way):
    url = f"{other.url}/part.xml"
    leads_away = {"index": index(url, origin=""), "redirect": answer("", 301, {"Location": url})}
    live.files["/part.xml?p=2"] = leads_away[way]
    assert f"add --against {url}" in refusal(live.url)
    assert other.requests == []
    assert totals(live.url, f"--against={url}") == (2, 1, 1)


def test_a_saved_index_fetches_nothing(live, save):
    assert "read from its own folder" in refusal(save(live.files["/sitemap.xml"]))
    assert live.requests == []


def test_a_file_that_the_site_still_names_is_not_fetched(live, other, settings):
    settings.SITEMAPS_ROBOTS = {"*": {"lines": [line := f"Sitemap: {other.url}/part.xml"]}}
    live.files["/robots.txt"] += line
    assert totals(live.url) == (2, 1, 1)
    assert other.requests == []


def test_a_password_is_neither_sent_nor_shown(live):
    error = refusal(live.url.replace("//", "//ann:secret@"))
    assert "a user name or password is never sent" in error
    assert "secret" not in error
    assert live.requests == []
