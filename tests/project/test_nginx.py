"""The nginx example of the docs, in front of the example site."""

from threading import Thread
from urllib.request import ProxyHandler, Request, build_opener
from wsgiref.simple_server import make_server

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_started
from django.test import Client

from tests.examples import blocks
from tests.nginx import nginx as run_nginx


def manuals_nginx(upstream_port, folder):
    [example] = blocks("docs/production.md", "Behind nginx or a CDN", "nginx")
    example = example.replace("/var/cache/nginx", str(folder))
    return run_nginx(example.replace("127.0.0.1:8000", f"127.0.0.1:{upstream_port}"), folder)


@pytest.fixture
def nginx(live_server, tmp_path):
    with manuals_nginx(live_server.thread.port, tmp_path) as origin:
        yield origin


def test_nginx_keeps_the_crawlers_files_but_not_the_pages(nginx, seeded):
    reached = []

    def note(environ, **_):
        reached.append(environ["PATH_INFO"])

    def get(path):
        with build_opener(ProxyHandler({})).open(nginx + path) as response:
            return response.read().decode()

    kept = ["/robots.txt", "/sitemap.xml", "/sitemap-products-1.txt", "/sitemap-articles.atom"]
    request_started.connect(note)
    try:
        for path in [*kept, "/sitemap.html"] * 2:
            get(path)
    finally:
        request_started.disconnect(note)
    assert reached == [*kept, "/sitemap.html", "/sitemap.html"]
    assert f"<loc>{nginx}/sitemap-products-1.xml</loc>" in get("/sitemap.xml")


def test_nginx_keeps_them_and_shares_no_cookie_under_django_cms(seeded, settings, tmp_path):
    pytest.importorskip("cms", reason="needs the cms dependency group")
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, "cms.middleware.language.LanguageCookieMiddleware"]
    assert Client().get("/robots.txt", headers={"host": "127.0.0.1"}).cookies
    reached, handler = [], WSGIHandler()

    def site(environ, start_response):
        reached.append(environ.get("HTTP_ACCEPT_ENCODING"))
        return handler(environ, start_response)

    server = make_server("127.0.0.1", 0, site)
    Thread(target=server.serve_forever, daemon=True).start()
    with server, manuals_nginx(server.server_port, tmp_path) as origin:
        for n, encoding in enumerate(["gzip", "identity"] * 2):
            headers = {"Cookie": f"visitor={n}", "Accept-Encoding": encoding}
            request = Request(f"{origin}/sitemap-legal.xml", headers=headers)
            with build_opener(ProxyHandler({})).open(request) as response:
                assert "Set-Cookie" not in response.headers
                assert response.headers.get("Content-Encoding", "identity") == encoding
        server.shutdown()
    assert reached == ["gzip", "identity"]
