"""In a called method, reverse() gives what it always does, and only that thread is affected."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db.models import F
from django.test.utils import override_script_prefix
from django.urls import URLResolver, get_resolver, get_urlconf, resolve, reverse
from django.utils import translation

from sitemaps_app import register
from tests.crawler import ORIGIN, section
from tests.sources.test_route import ROUTES, add_random_rows, spelled
from tests.testapp.models import Page
from tests.testapp.rows import add, upto

URLCONF = "tests.testapp.route_urls"


@pytest.fixture(autouse=True)
def every_kind_of_pattern(site, settings):
    settings.ROOT_URLCONF = URLCONF


def results_in_a_build(method):
    def location(page):
        results[page.pk] = method(page)
        return f"/{page.pk}/"

    results = {}
    register(Page, location=location)
    section("/sitemap-page-1.xml")
    return results


def outcome(name, **options):
    try:
        return reverse(name, **options)
    except Exception as error:
        return repr(error)


@pytest.mark.parametrize("prefix", ["/", "/my {shop}%/"])
def test_it_agrees_with_reverse_for_every_kind_of_pattern(prefix):
    def method(page):
        def value_of(value):
            return getattr(page, value.name) if type(value) is F else value

        found = []
        for language in ("en", "de"):
            with override_script_prefix(prefix), translation.override(language):
                found += [outcome(name, **spelled(given, value_of)) for name, given in ROUTES]
        item = {"args": [page.text]}
        return [
            *found,
            *(outcome("shop:item", **item, current_app=app) for app in ("first", "second")),
            outcome("str", **item, query={"q": page.text}, fragment="top"),
            outcome("str", **item, kwargs={"a": 1}),
            outcome("missing:item", **item),
        ]

    add_random_rows(prefix)
    assert results_in_a_build(method) == {page.pk: method(page) for page in Page.objects.all()}


@pytest.mark.parametrize("name", ["str", "shop:item"])
def test_the_pattern_is_looked_up_once_for_a_batch(name, monkeypatch):
    def counting(*args, **kwargs):
        calls.append(args[1])
        return real(*args, **kwargs)

    calls, real = [], URLResolver._reverse_with_prefix
    monkeypatch.setattr(URLResolver, "_reverse_with_prefix", counting)
    add(upto(20))
    assert len(set(results_in_a_build(lambda page: reverse(name, args=[page.pk])).values())) == 20
    assert calls.count(name.rpartition(":")[2]) == 1


def test_a_patched_resolver_is_obeyed(monkeypatch):
    real = URLResolver._reverse_with_prefix
    monkeypatch.setattr(URLResolver, "_reverse_with_prefix", lambda *a, **k: real(*a, **k).upper())
    add(upto(3))
    register(Page, location=partial(lambda page: reverse("int", args=[page.pk])))
    assert section("/sitemap-page-1.xml").locs == [f"{ORIGIN}/INT/{key}/" for key in upto(3)]


def test_the_urlconf_looks_the_same_and_other_threads_keep_djangos_resolver():
    def method(page):
        with ThreadPoolExecutor() as pool:
            elsewhere = pool.submit(lambda: get_resolver(get_urlconf())).result()
        return get_urlconf(), resolve(reverse("first:item", args=["a"])).view_name, elsewhere

    add([1])
    assert results_in_a_build(method) == {1: (URLCONF, "first:item", get_resolver())}
    assert "_reverse_with_prefix" not in vars(get_resolver())
