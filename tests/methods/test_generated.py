"""The bytes never differ from calling the method: seeded methods, on seeded rows."""

import importlib.util
from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import pytest

from tests.methods.tools import both_ways
from tests.testapp.models import Book, Shelf
from tests.testapp.rows import add, upto

TEXTS = ["a", "b-1", "", "a b", "ü", "100%", "x/y", "/lead", "{0}", "<&>", "%s", "a\nb", "None"]
COLUMNS = [
    *("b.pk", "b.id", "b.slug", "b.slug", "b.note", "b.number", "b.price", "b.data", "b.day"),
    *("b.changed", "b.shelf_id", "b.spare_id", "b.shelf.slug", "b.spare.slug", "b.spare.pk"),
    *("b.shelf.parent.slug", "b.day.year", "b.changed.month", "b.changed.day", "b.code"),
    *("b.shelf.changed.year", "b.shelf.get_absolute_url()", "b.PREFIX", "WORD", "7", "None"),
]
VALUES = [
    *("str({})", "helper({})", "helper(value={})", "('%s' % {})", "('%02d' % {})", "({} + {})"),
    *("('%s-%r' % ({}, {}))", "('%(a)s' % {{'a': {}}})", "'{{}}.{{x}}'.format({}, x={})"),
]
LOCATIONS = [
    *('f"/{{{0}}}/{{{1}!r}}/"', 'f"/{{{{x}}}}/{{{0}:>04}}/"', "'/' + {0}", "'/p/%s/' % {0}", "{0}"),
    *(
        "reverse('slug', args=[{0}])",
        "reverse('page', args=({0},))",
        "reverse('missing', args=[{0}])",
    ),
    *(
        "reverse('text', kwargs={{'text': {0}}})",
        "urls.reverse('local', None, [{0}]) + '?a=' + str({1})",
    ),
    "reverse('slug', args=[{0}, {1}])",
]
DATES = ["b.changed", "b.day", "b.spare.changed", "b.shelf.changed", "b.note", "str(b.day)", "None"]
MODULE = """
from django import urls
from django.urls import reverse

WORD = "word"

def helper(value, end="x"):
    return "%s%s" % (value, end)
"""


def value(rng, depth=0):
    if depth == 2 or rng.random() < 0.6:
        return rng.choice(COLUMNS)
    return rng.choice(VALUES).format(value(rng, depth + 1), value(rng, depth + 1))


def method(rng, name):
    first, second = value(rng), value(rng)
    location = rng.choice(LOCATIONS)
    if rng.random() < 0.5:
        body = f"lambda b: {location.format(first, second)}"
        return f"{name} = {{'location': {body}, 'lastmod': lambda b: {rng.choice(DATES)}}}"
    lines = ["'A docstring.'", "from django.urls import reverse", f"kept = {first}"]
    lines.append(f"return {location.format('kept', second)}")
    others = f"'title': lambda b: {value(rng)}, 'lastmod': lambda b: {rng.choice(DATES)}"
    return "\n    ".join([f"def locate_{name}(b):", *lines]) + (
        f"\n{name} = {{'location': locate_{name}, {others}}}"
    )


def fill(rng):
    def pick(*choices):
        return lambda key: rng.choice(choices)

    moments = [datetime(2023, 12, 31, 23, 30, 0, n, UTC) for n in (0, 5, 9)]
    add(upto(4), Shelf, slug=pick(*TEXTS), parent_id=pick(None, 1), changed=pick(None, *moments))
    add(
        upto(25),
        Book,
        slug=pick(*TEXTS),
        note=pick(None, "2024-01-08", *TEXTS),
        number=pick(None, 0, -3, 12),
        price=pick(None, Decimal("1.50")),
        data=pick(None, "text", 5, [1, 2], {"a": 1}),
        day=pick(None, date(2024, 2, 29)),
        changed=pick(None, *moments),
        shelf_id=pick(1, 2, 3, 4),
        spare_id=pick(None, 1, 2),
    )


@pytest.mark.parametrize("seed", range(6))
def test_generated_methods_give_the_bytes_that_calling_them_does(seed, tmp_path, settings, log):
    settings.TIME_ZONE = "Asia/Tokyo"  # Where those moments fall in another year.
    rng, names = Random(seed), [f"m{n}" for n in range(20)]
    fill(rng)
    path = tmp_path / "generated.py"
    path.write_text("\n".join([MODULE, *(method(rng, name) for name in names), ""]))
    spec = importlib.util.spec_from_file_location("generated", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))

    results = [both_ways(name=name, **getattr(module, name)) for name in names]
    assert sum(reads == "columns" for _, reads in results) >= 12
    assert sum("<loc>" in xml for xml, _ in results) >= 5
    assert not [line for line in log.warnings if "is called for each row" in line]
