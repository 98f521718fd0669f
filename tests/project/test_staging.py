"""One process serves the example site's live host and its staging host, under real servers."""

import os
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest
from protego import Protego

from tests.examples import ROOT
from tests.soak.servers import web_server

pytestmark = pytest.mark.slow

LIVE, STAGING = "www.site.test", "staging.site.test"
STATUSES = {
    "/en/": 200,
    "/": 302,
    "/en/magazine": 301,
    "/en/missing/": 404,
    "/failing/": 500,
    "/streamed/": 200,
    "/media/a.txt": 200,
    "/robots.txt": 200,
}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staging")
    (folder / "a.txt").write_text("A file")
    env = {
        **os.environ,
        "PYTHONPATH": str(ROOT),
        "DJANGO_SETTINGS_MODULE": "tests.project.staging_settings",
        "DATABASE_URL": f"sqlite:///{folder / 'db.sqlite3'}",
        "CACHE_URL": "locmemcache://",
        "MEDIA_ROOT": str(folder),
        "DEBUG": "false",
        "ALLOWED_HOSTS": ".site.test",
        "SITEMAPS_BASE_URL": f"https://{LIVE}",
        "SITEMAPS_BLOCK_CRAWLERS": f".preview.site.test, {STAGING}",
    }
    subprocess.run([sys.executable, "-m", "django", "migrate", "-v0"], env=env, check=True)
    return env


@pytest.fixture(scope="module", params=["gunicorn", "uvicorn"])
def get(request, tmp_path_factory):
    pytest.importorskip(request.param, reason="needs the soak dependency group")
    env, log = request.getfixturevalue("environment"), tmp_path_factory.mktemp("log") / "log"

    def get(path, host, forwarded=""):
        with closing(HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection:
            connection.request("GET", path, headers={"Host": host, "X-Forwarded-Host": forwarded})
            response = connection.getresponse()
            response.text = response.read().decode()
        return response

    with web_server(request.param, log, workers=1, env=env) as server:
        yield get


def test_every_kind_of_response_says_noindex_on_staging_alone(get):
    visits = [(STAGING, "", "noindex"), (LIVE, "", None), (STAGING, LIVE, None)]
    for path, status in STATUSES.items():
        for host, forwarded, header in visits * 2:  # The second time, from the page cache.
            response = get(path, host, forwarded)
            assert (response.status, response.headers["X-Robots-Tag"]) == (status, header), path
    assert "Age" in get("/en/", STAGING).headers
    assert get("/streamed/", STAGING).text == "one two"


def test_robots_txt(get):
    paths = ["/en/", "/admin/", "/media/a.txt", "/static/a.css"]

    def opened(robots, crawler):
        return [path for path in paths if robots.can_fetch(path, crawler)]

    for _ in range(2):
        staging = Protego.parse(get("/robots.txt", "a.preview.site.test").text)
        assert opened(staging, "Googlebot") == opened(staging, "Bingbot") == ["/en/"]
        assert opened(staging, "GPTBot") == list(staging.sitemaps) == []
        for response in (get("/robots.txt", LIVE), get("/robots.txt", STAGING, LIVE)):
            live = Protego.parse(response.text)
            assert opened(live, "GPTBot") == ["/en/", "/media/a.txt", "/static/a.css"]
            assert list(live.sitemaps) == [f"https://{LIVE}/sitemap.xml"]
