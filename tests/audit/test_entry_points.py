"""sitemap_check --against: the old addresses by which search engines know the sitemap."""

from collections import UserDict

import pytest
from django.urls import path
from django.views.generic import RedirectView

from sitemaps_app import register
from tests.audit import site
from tests.audit.baselines import index, serving, urlset
from tests.audit.site import found, kinds, plant, run
from tests.crawler import ORIGIN, get
from tests.declare import register_list
from tests.testapp.models import Page

OLD = "/sitemap_index.xml"


@pytest.fixture
def named(save):
    """A saved robots.txt that names an index, which lists a file that is gone."""
    register_list("/a/")
    plant("/part.xml", status=404)

    def named(address, origin=ORIGIN):
        save(urlset("/a/"), "part.xml")
        save(index("/part.xml"), address.rpartition("/")[2])
        return f"--against={save(f'Sitemap: {origin}{address}', 'robots.txt')}"

    return named


@pytest.mark.parametrize("address", [OLD, "/de/sitemap.xml"])
def test_the_fix_is_a_redirect_that_works(named, settings, address):
    plant(address, status=404)
    baseline = named(address)
    [(kind, url, fix)] = found(baseline, fields=["kind", "url", "fix"])
    assert (kind, url) == ("lost-sitemap", ORIGIN + address)

    code = run(baseline)[0].splitlines()[-2].strip()
    assert fix.endswith(code)
    patterns = eval(f"[{code}]", {"path": path, "RedirectView": RedirectView})
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": patterns + site.urlpatterns})
    assert kinds(baseline) == []
    response = get(address)
    assert (response.status_code, response["Location"]) == (301, "/sitemap.xml")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 500}, "it answers 500"),
        ({"content": "\n<!DOCTYPE html><p>Welcome"}, "it gives a web page"),
        ({"status": 301, "headers": {"Location": "/part.xml"}}, "part.xml, which answers 404"),
        ({"status": 301, "headers": {"Location": OLD}}, "it redirects in a loop"),
    ],
)
def test_other_answers_that_are_no_sitemap(named, answer, cause):
    plant(OLD, **answer)
    [(kind, found_cause)] = found(named(OLD), fields=["kind", "cause"])
    assert kind == "lost-sitemap"
    assert found_cause.endswith(cause)


def test_addresses_that_still_work(named):
    plant(OLD, urlset("/a/"))
    for address in (OLD, "/sitemap.xml", "/sitemap-list.xml", "/sitemap-list-1.xml"):
        assert kinds(named(address)) == []


def test_a_name_that_a_mapping_lacks(named):
    register(UserDict(pages=Page))
    assert kinds(named("/sitemap-pages.xml")) == []
    assert kinds(named("/sitemap-pages-old.xml")) == ["lost-sitemap"]


def test_only_this_sites_addresses_count(named):
    plant(OLD, status=404)
    assert kinds(named(OLD, "https://cdn.test")) == []
    assert kinds(named(OLD, "http://site.test")) == ["lost-sitemap"]


@pytest.mark.parametrize("start", [OLD, "/robots.txt"])
def test_a_live_baseline_on_staging(start):
    register_list("/a/")
    plant(OLD, status=404)
    plant("/part.xml", status=404)
    with serving() as live:
        live.files["/robots.txt"] = f"Sitemap: {live.url}{OLD}"
        live.files[OLD] = index("/part.xml", origin=live.url)
        live.files["/part.xml"] = urlset("/a/", origin=live.url)
        arguments = f"--against={live.url}{start}", f"--base-url={ORIGIN}"
        assert found(*arguments, fields=["kind", "url"]) == [("lost-sitemap", ORIGIN + OLD)]
