"""A source of columns gives the same bytes as the same source of methods, with no instance."""

import random
from datetime import date, timedelta
from decimal import Decimal
from operator import attrgetter

import pytest
from django.db import connection
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from sitemaps_app import ModelSource, NewsSource, Route, register
from tests.crawler import listed, section
from tests.spies import queries
from tests.testapp.models import Page
from tests.testapp.rows import NOON, add, upto

TEXTS = [
    "plain",
    "Bücher",
    "a b",
    "100%",
    "%C3%BC",
    "a&b",
    "<'\">]]>",
    "日本語😀",
    "a\x0bb",
    "a\nb",
]
TEXTS += ["[x]", "?q#f", "private/a", "x" * 2100, "ü" * 400, " padded ", "{0}%s", ""]
TEXT_ROUTE = Route("text", args=[F("text")]), lambda page: reverse("text", args=[page.text])
LOCAL_ROUTE = Route("local", args=[F("pk")]), lambda page: reverse("local", args=[page.pk])


def column(name):
    return F(name), attrgetter(name)


def constant(value):
    return value, lambda page: value


NEWS = {
    "publication_name": ("R&D", "R&D"),
    "publication_date": (F("published_at"), F("published_at")),
    "title": column("title"),
}
SOURCES = {
    "route": {"location": TEXT_ROUTE},
    "path column": {"location": column("slug")},
    "datetime": {"location": TEXT_ROUTE, "lastmod": column("updated_at")},
    "date": {"location": LOCAL_ROUTE, "lastmod": column("day")},
    "float": {"location": LOCAL_ROUTE, "priority": column("rank")},
    "decimal": {"location": LOCAL_ROUTE, "priority": column("score")},
    "constants": {
        "location": TEXT_ROUTE,
        "lastmod": constant(NOON),
        "changefreq": constant("daily"),
        "priority": constant(0),
    },
    "file": {"location": TEXT_ROUTE, "images": column("image")},
    "image URL": {"location": LOCAL_ROUTE, "images": column("slug")},
    "i18n": {"location": LOCAL_ROUTE, "i18n": (True, True), "x_default": constant(True)},
    "i18n and more": {
        "location": LOCAL_ROUTE,
        "i18n": (True, True),
        "languages": constant(["de", "ja"]),
        "lastmod": column("updated_at"),
        "images": column("image"),
    },
    "language": {"location": LOCAL_ROUTE, "language": column("language")},
    "translations": {
        "location": LOCAL_ROUTE,
        "language": column("language"),
        "translation_key": (F("translation_group"), F("translation_group")),
    },
    "news": {"location": TEXT_ROUTE, "language": column("language"), **NEWS},
    "news in languages": {"location": LOCAL_ROUTE, "i18n": (True, True), **NEWS},
}


def add_rows(seed, nasty):
    """Clean rows can be written a batch at a time; nasty ones cannot."""
    rng, now = random.Random(seed), timezone.now()
    texts = TEXTS if nasty else ["plain", "other"]
    odd = [None] if nasty else []

    def moment(key):
        return now - timedelta(seconds=rng.randrange(10**8), microseconds=rng.choice([0, 999_999]))

    add(
        upto(90),
        text=lambda key: rng.choice(texts) + str(key),
        title=lambda key: rng.choice(texts),
        slug=lambda key: rng.choice(["/", "https://cdn.test/"]) + rng.choice(texts)[:99] + str(key),
        image=lambda key: rng.choice(texts)[:99],
        updated_at=lambda key: rng.choice([moment(key), now.replace(microsecond=0), *odd]),
        published_at=lambda key: now - timedelta(seconds=rng.uniform(0, 150_000)),
        day=lambda key: rng.choice([date(2024, 1, 8), date(1999, 12, 31), *odd]),
        rank=lambda key: rng.choice([0, 1, 0.1 + 0.2, 0.125, *([1e-9, 7.0, None] * nasty)]),
        score=lambda key: rng.choice([Decimal("0.500"), Decimal("0.125"), Decimal(1), *odd]),
        language=lambda key: ["en", "de", "ja", "pt-br"][key % 4],
        translation_group=lambda key: rng.choice([key // 4, key // 4, *odd]),
    )


@pytest.mark.parametrize(
    ("nasty", "zone", "use_tz"),
    [(False, "UTC", True), (True, "America/St_Johns", True), (False, "Asia/Tokyo", False)],
    ids=["clean", "nasty", "naive"],
)
@pytest.mark.parametrize("kind", SOURCES)
def test_columns_and_methods_agree(kind, nasty, zone, use_tz, settings, monkeypatch, log):
    settings.TIME_ZONE, settings.USE_TZ = zone, use_tz
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/t/private", "/ja/p/1*"] * nasty}}
    add_rows(kind, nasty)
    base = NewsSource if "news" in kind else ModelSource
    for side, name in enumerate(["columns", "methods"]):
        attributes = {key: pair[side] for key, pair in SOURCES[kind].items()}
        register(Page, name=name, **attributes)(type("Pages", (base,), {}))

    expected = section("/sitemap-methods-1.xml")
    complaints = len(log.warnings)
    assert len(expected.locs) > 50
    monkeypatch.setattr(Page, "__init__", lambda *args, **kwargs: pytest.fail("an instance"))
    assert section("/sitemap-columns-1.xml").body == expected.body
    assert len(log.warnings) == 2 * complaints


def test_only_the_named_columns_are_fetched(monkeypatch):
    add(upto(3), slug=str, updated_at=NOON)
    register(Page, location=Route("slug", args=[F("slug")]), lastmod="updated_at")
    monkeypatch.setattr(Page, "__init__", lambda *args, **kwargs: pytest.fail("an instance"))
    with queries() as sql:
        assert len(listed()) == 3
    assert sql
    assert "title" not in "".join(sql)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite stores any text as a date.")
@pytest.mark.parametrize(
    "junk", ["0000-00-00 00:00:00", "1700000000", "2024-02-31 10:00:00", "soon"]
)
def test_junk_in_a_date_column_costs_only_that_date(junk, log):
    add(upto(3), slug=str, updated_at=NOON)
    with connection.cursor() as cursor:
        cursor.execute("UPDATE testapp_page SET updated_at = %s WHERE id = 2", [junk])
    register(Page, location=Route("slug", args=[F("slug")]), lastmod="updated_at")
    file = section("/sitemap-page-1.xml")
    assert len(file.locs) == 3
    assert file.body.count(b"<lastmod>") == 2
    assert len(log.warnings) == 1
