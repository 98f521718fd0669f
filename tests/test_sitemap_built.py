"""The signal and the log line after each build of an XML file."""

import logging
from unittest.mock import Mock

import pytest

from sitemaps_app import register
from sitemaps_app.signals import sitemap_built
from tests import examples
from tests.crawler import ORIGIN, get, listed
from tests.spies import database_down
from tests.testapp.models import Page
from tests.testapp.rows import add, urls


@pytest.fixture
def builds(site):
    def note(signal, sender, **arguments):
        found.append(arguments)

    found = []
    add([1, 2])
    register(Page)
    sitemap_built.connect(note)
    yield found
    sitemap_built.disconnect(note)


def test_each_build_is_sent_and_logged_once(builds, caplog):
    caplog.set_level(logging.INFO, "sitemaps_app")
    for path in ("/sitemap.xml", "/sitemap-page-1.xml.gz", "/sitemap-page.txt"):
        get(path)
    listed()
    assert [(each["name"], each["url"], each["entries"], each["error"]) for each in builds] == [
        ("page", f"{ORIGIN}/sitemap-page-1.xml", 2, None),
        (None, f"{ORIGIN}/sitemap.xml", 1, None),
    ]
    assert builds[0]["size"] == len(get("/sitemap-page-1.xml").content)
    assert builds[0]["seconds"] > 0
    assert f"Built {ORIGIN}/sitemap-page-1.xml: 2 entries in" in caplog.messages[0]
    assert len(caplog.messages) == 2


@pytest.mark.parametrize("path", ["/sitemap.xml", "/sitemap-page.xml"])
def test_a_failure_has_its_exception(path, builds, log):
    with database_down():
        assert get(path).status_code == 503
    [build] = builds
    assert (build["url"], build["entries"]) == (ORIGIN + path, 0)
    assert "the database is down" in str(build["error"])


def test_a_receiver_that_raises_is_logged(builds, caplog):
    def fail(**_):
        raise ConnectionError("no metrics")

    sitemap_built.connect(fail)
    try:
        assert listed() == urls([1, 2])
    finally:
        sitemap_built.disconnect(fail)
    assert "no metrics" in caplog.text


def test_the_manuals_metric(builds):
    statsd = Mock()
    receiver = examples.run("docs/production.md", "Watching builds", statsd=statsd)["measure"]
    listed()
    sitemap_built.disconnect(receiver)
    assert [call.args[0] for call in statsd.timing.call_args_list] == [
        "sitemaps.page.built",
        "sitemaps.index.built",
    ]
