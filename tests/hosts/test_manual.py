"""The examples of docs/hosts.md. Those for tenants are run by test_django_tenants.py."""

import shlex
import subprocess

import pytest
from django.core import checks

from sitemaps_app import register
from tests import examples
from tests.ahead.commands import run
from tests.crawler import crawl, get, listed
from tests.nginx import nginx
from tests.testapp.models import Page
from tests.testapp.rows import add, urls

PAGE = "docs/hosts.md"
COM, DE = "https://www.example.com", "https://www.example.de"


@pytest.fixture(autouse=True)
def _rows(site):
    add([1, 2], language={1: "en", 2: "de"}.get, image="a.jpg")
    yield
    assert not checks.run_checks(tags=["sitemaps_app"])


def configure(settings, heading):
    for name, value in examples.run(PAGE, heading).items():
        if name.isupper():
            setattr(settings, name, value)


def test_rows_for_each_host(settings):
    settings.SITEMAPS_BASE_URL = [COM, DE]
    examples.run(PAGE, "Rows for each host", Product=Page)
    assert listed(f"{COM}/sitemap.xml") + listed(f"{DE}/sitemap.xml") == [
        f"{COM}/p/1/",
        f"{DE}/p/2/",
    ]


def test_a_source_on_some_hosts_only(settings):
    settings.SITEMAPS_BASE_URL = [COM, docs := "https://docs.example.com"]
    examples.run(PAGE, "A source on some hosts only", Manual=Page)
    assert listed(f"{COM}/sitemap.xml") + listed(f"{docs}/sitemap.xml") == urls([1, 2], docs)


def test_a_domain_for_each_language(settings):
    configure(settings, "A domain for each language")
    register(Page, language="de")
    assert listed(f"{COM}/sitemap.xml") + listed(f"{DE}/sitemap.xml") == urls([1, 2], DE)


def test_robots_txt_for_each_host(settings):
    settings.SITEMAPS_BASE_URL = [COM, preview := "https://preview.example.com"]
    configure(settings, "robots.txt for each host")
    register(Page)
    assert "Disallow: /cart/" in get(f"{COM}/robots.txt").text
    assert "Disallow: /drafts/" in get(f"{preview}/robots.txt").text


def test_a_headless_front_end(settings):
    settings.MIDDLEWARE = ["django.middleware.common.CommonMiddleware"]
    configure(settings, "A headless front end")
    register(Page, location=lambda page: f"/front/{page.pk}/", images="image")
    assert [(item.loc, item.images) for item in crawl(host="api.example.com")] == [
        (f"{COM}/front/{key}/", ["https://api.example.com/media/a.jpg"]) for key in (1, 2)
    ]
    [lines] = examples.blocks(PAGE, "A headless front end", "sh")
    assert run(*shlex.split(lines.splitlines()[0])[2:], "--strict").error is None


def test_the_front_end_passes_the_sitemaps_on(settings, live_server, tmp_path):
    register(Page, name="products", location=lambda page: f"/front/{page.pk}/")
    [location] = examples.blocks(PAGE, "A headless front end", "nginx")
    location = location.replace(
        "https://api.example.com", f"http://127.0.0.1:{live_server.thread.port}"
    )
    pages = "location = /front/1/ { return 200; } location / { return 404; }"
    server = f"server {{ listen 80; {location} {pages} }}"
    [lines] = examples.blocks(PAGE, "A headless front end", "sh")
    with nginx(server, tmp_path) as front:
        settings.SITEMAPS_BASE_URL = front
        command = lines.splitlines()[1].replace(COM, front)
        printed = subprocess.check_output(command, shell=True, text=True, env={"PATH": "/usr/bin"})
    assert printed.splitlines() == [f"200 {front}/front/1/", f"404 {front}/front/2/"]
