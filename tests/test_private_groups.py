"""A group is named only once one of its rows is known to give an entry."""

from uuid import UUID

import pytest
from django.db.models import F

from sitemaps_app import register
from sitemaps_app.cache import budget
from tests.ahead.commands import run
from tests.ahead.exported import contents
from tests.builds import hold_lock, sections_built
from tests.crawler import get, listed, parts
from tests.spies import queries
from tests.testapp.models import Page, TextKey, UUIDKey
from tests.testapp.rows import NOON, add, upto, urls

GROUPS = {"open": upto(3), "secret": range(4, 10), "mixed": range(10, 16)}
SHOWN = [1, 2, 3, 15]


def location(page):
    return f"/p/{page.pk}/" if page.live else None


@pytest.fixture(autouse=True)
def pages(site, settings):
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": []}]
    for text, keys in GROUPS.items():
        add(keys, text=text, live=lambda key: key in SHOWN)


def assert_only_public_names():
    assert sorted(listed()) == sorted(urls(SHOWN))
    for url in ("/sitemap.xml", "/sitemap-page.xml", "/sitemap.html", "/sitemap-page.html"):
        assert "secret" not in get(url).text.lower()
    assert "mixed" in get("/sitemap.html").text


@pytest.mark.parametrize("seconds", [0, 2])
@pytest.mark.parametrize("limit", [4, 50_000])
def test_a_group_whose_rows_have_no_location(any_size, limit, seconds, monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", seconds)
    register(Page, split_by="text", location=location, limit=limit)
    assert "secret" not in get("/sitemap.xml").text
    assert_only_public_names()


def test_a_group_that_robots_rules_block(any_size, settings):
    hidden = [f"/p/{key}/" for key in upto(15) if key not in SHOWN]
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": hidden}}
    register(Page, split_by="text")
    assert "secret" not in get("/sitemap.html").text.lower()
    assert_only_public_names()


def test_a_group_that_another_request_is_building(any_size):
    register(Page, split_by="text", location=location)
    with hold_lock("page.secret"), hold_lock("page.mixed"):
        assert parts() == ["page.mixed.1", "page.open.1"]


def test_a_group_whose_build_fails(any_size, log):
    register(Page, split_by="text", location=lambda page: location(page) or 1 / 0)
    assert parts() == ["page.mixed.1", "page.open.1"]


def test_a_group_is_dropped_when_its_last_entry_goes(large, commit):
    Page.objects.filter(pk=4).update(live=True)
    register(Page, split_by="text", location=location, limit=4)
    assert "page.secret.2" in parts()
    with commit():
        Page.objects.filter(pk=4).update(live=False)
    assert not [name for name in parts() if "secret" in name]


def test_an_export_does_not_name_it(any_size, tmp_path):
    register(Page, split_by="text", location=location)
    run("sitemap_export", tmp_path)
    assert "sitemap-page.mixed.xml" in contents(tmp_path)
    assert "secret" not in " ".join(file.name + file.read_text() for file in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("model", "key"), [(UUIDKey, lambda n: UUID(int=n << 120)), (TextKey, "{:02}".format)]
)
def test_only_a_group_whose_first_row_is_left_out_is_built(large, model, key):
    numbers = {key(n): n for n in range(40)}
    add(numbers, model, changed=lambda pk: NOON.replace(year=2000 + numbers[pk] // 2))
    register(
        model,
        name="rows",
        split_by=F("changed__year"),
        location=lambda row: f"/{row.pk}/" if numbers[row.pk] > 2 else None,
    )
    with sections_built() as built, queries() as sql:
        assert len(parts()) == 19
    assert [url.split(".")[-3] for url in built] == ["2001"]  # A sample saw all of 2000.
    assert len(sql) < 60


def test_sitemap_build_builds_each_groups_file_once(any_size):
    register(Page, split_by="text")
    with sections_built() as built:
        run("sitemap_build")
    names = [url.partition("/sitemap-")[2] for url in built]
    assert names == ["page.mixed.1.xml", "page.open.1.xml", "page.secret.1.xml", "page.xml"]
    with queries() as sql:
        assert get("/sitemap-page.open.xml").content == get("/sitemap-page.open.1.xml").content
    assert sql == []


def answers(group):
    """What a visitor learns from each address that the group might have."""
    endings = [".xml", ".xml.gz", ".txt", ".html", ".rss", ".atom", ".mrss", ".xml?p=1"]
    parts = ["", ".1", ".2", ".99", ".4to9"]
    responses = [get(f"/sitemap-page.{group}{part}{end}") for part in parts for end in endings]
    return [(each.status_code, each.content, dict(each.headers)) for each in responses]


@pytest.mark.parametrize("limit", [4, 50_000])
def test_a_guessed_address_answers_as_if_there_were_no_such_group(any_size, limit):
    register(Page, split_by="text", location=location, limit=limit)
    assert answers("secret") == answers("absent")
    assert {status for status, *_ in answers("secret")} == {404}
    assert get("/sitemap-page.mixed.xml").status_code == 200


@pytest.mark.parametrize("ending", [".xml", ".1.xml", ".1.txt", ".1.html"])
def test_its_address_comes_and_goes_with_its_only_entry(any_size, ending, commit):
    register(Page, split_by="text", location=location)
    for is_live in (False, True, False):
        with commit():
            Page.objects.filter(pk=5).update(live=is_live)
        assert get(f"/sitemap-page.secret{ending}").status_code == (200 if is_live else 404)


def test_an_outage_does_not_say_that_a_group_has_gone(any_size, log):
    register(Page, split_by="text", location=lambda page: 1 / 0)
    assert get("/sitemap-page.open.xml").status_code == 503
    assert get("/sitemap-page.open.1.xml").status_code == 503
