"""The nginx example of the docs, in front of the example site."""

import shutil
from urllib.request import ProxyHandler, build_opener

import pytest
from django.core.signals import request_started

from tests.examples import blocks
from tests.soak.servers import Server, free_port

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@pytest.fixture
def nginx(live_server, tmp_path):
    if not NGINX:
        pytest.skip("needs nginx (Debian: nginx-light)")
    port = free_port()
    [example] = blocks("docs/production.md", "Behind nginx or a CDN", "nginx")
    example = (
        example.replace("/var/cache/nginx", str(tmp_path))
        .replace("listen 80", f"listen 127.0.0.1:{port}")
        .replace("http://127.0.0.1:8000", f"http://127.0.0.1:{live_server.thread.port}")
    )
    folders = "".join(f"{name}_temp_path {tmp_path}/{name};" for name in TEMPORARY)
    (config := tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}\n"
        f"http {{ access_log off; {folders}\n{example} }}"
    )
    with Server([NGINX, "-e", "stderr", "-c", config], port, tmp_path / "log"):
        yield f"http://127.0.0.1:{port}"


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
