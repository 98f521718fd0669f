import json

import pytest
from django.contrib.sitemaps import GenericSitemap
from django.core import checks

from project import settings as example_site
from sitemaps_app import ModelSource, register
from sitemaps_app.tasks import build_file
from sitemaps_app.testing import listed_urls
from tests.ahead.commands import run
from tests.crawler import get, listed
from tests.declare import register_list
from tests.hosts.tools import A, B, exported
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, urls


@pytest.fixture(autouse=True)
def _two_origins(site, settings):
    settings.SITEMAPS_BASE_URL = [A, B]
    add([1], updated_at=NOON)
    register_list("/everywhere/")


def messages():
    return checks.run_checks(tags=["sitemaps_app"])


@pytest.mark.parametrize(
    "only_on", [["b.test"], "b.test", [" B.Test/ "], (f"{B}/",), {"b.test:443"}], ids=repr
)
def test_as_people_type_it(only_on):
    register(Page, only_on=only_on)
    assert listed(f"{A}/sitemap.xml") == [f"{A}/everywhere/"]
    assert listed(f"{B}/sitemap.xml") == [f"{B}/everywhere/", *urls([1], B)]
    assert messages() == []


def test_a_host_matches_any_scheme_and_port_and_an_origin_only_itself(settings):
    settings.SITEMAPS_BASE_URL = None
    register(Page, name="host", only_on=["b.test"])
    register(Page, name="origin", only_on=[B])
    assert listed("http://b.test:8000/sitemap.xml")[1:] == urls([1], "http://b.test:8000")


@pytest.mark.parametrize("kind", ["source", "sitemap"])
def test_elsewhere_the_source_does_not_exist(kind, tmp_path):
    options = {"name": "page", "only_on": ["b.test"], "advertise_feed": True}
    if kind == "source":
        register(Page, lastmod="updated_at", **options)
    else:
        dated = {"queryset": Page.objects.all(), "date_field": "updated_at"}
        register(GenericSitemap(dated), **options)
    for origin, is_there in [(B, True), (A, False)]:
        for end in (".xml", "-1.xml", ".xml.gz", ".txt", ".html", "-1.html", ".atom", ".rss"):
            assert get(f"{origin}/sitemap-page{end}").status_code == (200 if is_there else 404)
        for path in ("/robots.txt", "/sitemap.xml", "/sitemap.html"):
            assert ("/sitemap-page" in get(origin + path).text) == is_there
        run("sitemap_export", tmp_path, "--base-url", origin)
        assert (
            exported(tmp_path)[1:]
            == listed_urls(base_url=origin)[1:]
            == urls([1], origin) * is_there
        )
    report = json.loads(run("sitemap_check", "--pages", "0", "--format", "json").out)
    checked = [(each["origin"], each["source"]) for each in report["sources"]]
    assert checked == [(A, "list"), (B, "list"), (B, "page")]
    sent = run("sitemap_submit", "indexnow", "--since", "2020-01-01", "--dry-run").out
    assert sent.splitlines()[:-1] == urls([1], B)
    assert f"{A}/sitemap-page" not in run("sitemap_build", "-v", "2").out
    assert "leaves out https://a.test" in run("sitemap_build", "page", "--base-url", A).error
    with pytest.raises(ValueError, match="one of its sources"):
        build_file.call(f"{A}/sitemap-page.xml")


def test_nor_is_it_on_the_staff_page(admin_client, settings):
    settings.ROOT_URLCONF = "project.urls"
    settings.MIDDLEWARE = example_site.MIDDLEWARE
    register(Page, only_on=["b.test"])
    page = get(f"{A}/admin/sitemaps_app/sitemap/?url=/p/1/", client=admin_client)
    assert [source.name for source in page.context["sources"]] == ["list"]
    assert page.context["search"].listed_as is None


@pytest.mark.parametrize(
    ("only_on", "code", "words"),
    [
        (["bb.test"], "W102", "Did you mean 'b.test'?"),
        (["http://b.test"], "W102", f"Did you mean '{B}'?"),
        ([], "W102", "is empty"),
        (["b.test/docs"], "E127", "goes on after the host"),
        ([".b.test"], "E127", "is a pattern"),
        ([7], "E127", "not a string"),
        (lambda origin: True, "E127", "List hosts or origins"),
    ],
)
def test_a_slip_is_reported_and_opens_no_host(only_on, code, words):
    register(Page, only_on=only_on)
    [message] = messages()
    assert message.id == f"sitemaps_app.{code}"
    assert words in str(message)
    assert listed(f"{B}/sitemap.xml") == [f"{B}/everywhere/"]


def test_a_misspelt_attribute_is_a_warning():
    register(Page)(type("Pages", (ModelSource,), {"only_in": ["b.test"]}))
    assert [message.id for message in messages()] == ["sitemaps_app.W101"]
