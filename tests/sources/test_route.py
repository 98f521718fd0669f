"""Route gives what reverse() gives, and refuses what it refuses."""

import random
from datetime import date
from uuid import UUID

import pytest
from django.db.models import F, Value
from django.db.models.functions import Lower
from django.test.utils import override_script_prefix
from django.urls import reverse
from django.utils import translation
from urllib3.util import parse_url

from sitemaps_app import Route, register
from tests.crawler import ORIGIN, get, section
from tests.testapp.models import Page
from tests.testapp.rows import add, upto

PIECES = [
    *"ab7Z-_./ %?#&'\"<>+~:@;=,!$()*[]{}\\|^\n\tüß日😀٣",
    "ab",
    "%2F",
    "%s",
    "{a}",
    "..",
    "//",
]
TEXT, NUMBER = F("text"), F("number")
ROUTES = [
    *(
        (name, {"a": TEXT})
        for name in ["str", "slug", "path", "lower", "either", "literal", "extra", "twin"]
    ),
    *(
        (name, {"a": TEXT})
        for name in ["named", "optional", "open", "empty", "ahead", "choice", "root", "int"]
    ),
    *((name, {"a": NUMBER}) for name in ["int", "str", "year", "even", "either", "twin"]),
    *((name, {"a": TEXT}) for name in ("first:item", "second:item", "shop:item", "translated")),
    ("uuid", {"a": F("code")}),
    ("str", {"a": F("code")}),
    ("str", {"a": F("day")}),
    ("str", {"a": F("rank")}),
    ("str", {"a": F("live")}),
    ("day", {"a": F("day")}),
    ("twin", {"b": NUMBER}),
    ("two", {"b": TEXT, "a": NUMBER}),
    ("two", {"a": 7, "b": TEXT}),
    ("two", {"a": NUMBER, "b": "constant"}),
    ("two", [NUMBER, TEXT]),
    ("joined", {"a": TEXT, "b": NUMBER}),
    ("touching", {"a": NUMBER, "b": TEXT}),
    ("extra", {"a": TEXT, "b": NUMBER}),
    ("optional", {"a": TEXT, "b": NUMBER}),
    ("optional", [TEXT]),
    ("unnamed", [NUMBER, TEXT]),
    ("mall:shop:item", {"a": TEXT, "b": NUMBER}),
]


@pytest.fixture(autouse=True)
def every_kind_of_pattern(site, settings):
    settings.ROOT_URLCONF = "tests.testapp.route_urls"


def add_random_rows(seed):
    rng = random.Random(seed)
    texts = ["", "a", "ab", "7", "a\n", "/a", *PIECES]
    texts += ["".join(rng.choices(PIECES, k=rng.randrange(1, 5))) for _ in range(40)]
    add(
        upto(len(texts)),
        text=lambda key: texts[key - 1],
        number=lambda key: 2 if key < 5 else rng.choice([0, -4, 7, 98, 2024, 10_000, 2**62]),
        code=lambda key: UUID(int=rng.getrandbits(128), version=4),
        day=lambda key: date(2024, rng.randrange(1, 13), rng.randrange(1, 29)),
        rank=lambda key: rng.choice([0.5, 1.0, 1e-7]),
    )


def spelled(arguments, convert=lambda value: value):
    if isinstance(arguments, dict):
        return {"kwargs": {name: convert(value) for name, value in arguments.items()}}
    return {"args": [convert(value) for value in arguments]}


def reversed_urls(name, arguments):
    for page in Page.objects.order_by("pk"):
        values = spelled(arguments, lambda v, p=page: getattr(p, v.name) if type(v) is F else v)
        try:
            yield parse_url(ORIGIN + reverse(name, **values)).url  # Without dot segments.
        except Exception:
            continue


@pytest.mark.parametrize(("prefix", "language"), [("/", "en"), ("/my shop%/", "de")])
@pytest.mark.parametrize(("name", "arguments"), ROUTES, ids=lambda value: str(value))
def test_route_agrees_with_reverse(name, arguments, prefix, language, settings, log):
    settings.LANGUAGE_CODE = language
    add_random_rows(f"{name}{prefix}")
    register(Page, location=Route(name, **spelled(arguments)))
    with override_script_prefix(prefix), translation.override(language):
        expected = list(reversed_urls(name, arguments))
        assert expected
        assert section("/sitemap-page-1.xml").locs == list(dict.fromkeys(expected))
    assert bool(log.warnings) == (len(expected) < Page.objects.count())


@pytest.mark.parametrize("odd", ["", "a", "a.b", "a/b", "7777"])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, {"a": TEXT}) for name in ("int", "slug", "str", "twin", "translated")),
        ("two", {"b": "a", "a": TEXT}),
        ("two", {"b": TEXT, "a": 7}),
    ],
    ids=str,
)
def test_one_odd_value_among_values_that_need_no_quoting(name, arguments, odd, log):
    add(upto(3), text=lambda key: odd if key == 2 else str(key))
    register(Page, location=Route(name, kwargs=arguments))
    expected = list(reversed_urls(name, arguments))
    assert section("/sitemap-page-1.xml").locs == expected
    assert len(log.warnings) == 3 - len(expected)


def test_a_translated_pattern_is_filled_in_each_language():
    add([1], slug="a")
    register(Page, i18n=True, location=Route("translated", args=[F("slug")]))
    paths = ["/en/books/a/", "/de/b%C3%BCcher/a/", "/ja/books/a/"]
    assert section("/sitemap-page-1.xml").locs == [ORIGIN + path for path in paths]


def test_an_argument_may_be_any_expression():
    add([1], slug="ABC", number=3)
    register(Page, location=Route("two", args=[F("number") * Value(2), Lower("slug")]))
    assert section("/sitemap-page-1.xml").locs == [f"{ORIGIN}/two/6/abc/"]


def test_a_null_is_refused_as_reverse_refuses_it(log):
    add([1, 2], number={1: 5}.get)
    register(Page, location=Route("int", args=[NUMBER]))
    assert section("/sitemap-page-1.xml").locs == [f"{ORIGIN}/int/5/"]


@pytest.mark.parametrize("route", [Route("missing"), Route("int", kwargs={"z": F("pk")})])
def test_a_route_that_fits_no_pattern_is_a_failure(route, log):
    add([1])
    register(Page, location=route)
    assert get("/sitemap-page-1.xml").status_code == 503
    assert log.errors
