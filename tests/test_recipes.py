"""Each recipe of the manual, run as it stands."""

from datetime import UTC, date, datetime, timedelta

import pytest
from django.core import checks
from django.db import models
from django.http import HttpResponse
from django.template import Context, Template
from django.test.utils import isolate_apps
from django.urls import include, path, set_script_prefix
from django.utils import timezone

from sitemaps_app.testing import assert_sitemap_ok
from tests import examples
from tests.crawler import ORIGIN, crawl, get, listed
from tests.declare import register_list
from tests.testapp.models import Listed, Page, Tag
from tests.testapp.rows import NOON, add, urls

PAGE = "docs/recipes.md"
DAY = timedelta(days=1)


def run(heading, **names):
    namespace = examples.run(PAGE, heading, **names)
    assert checks.run_checks(tags=["sitemaps_app"]) == []
    return namespace


def stand_in(**fields):
    """A model with the recipe's field names, on Page's table."""
    meta = type("Meta", (), {"app_label": "testapp", "db_table": Page._meta.db_table})
    with isolate_apps("tests.testapp"):
        return type("StandIn", (Listed,), {"__module__": __name__, "Meta": meta, **fields})


def use(settings, patterns):
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": patterns})


def test_tag_pages(commit):
    used, only_drafts, only_scheduled, _empty = add([1, 2, 3, 4], Tag)
    old, new = add([1, 2], published_at=NOON, updated_at=lambda key: NOON + key * DAY)
    [draft] = add([3], updated_at=NOON + 3 * DAY)
    [scheduled] = add([4], published_at=timezone.now() + DAY, updated_at=NOON + 4 * DAY)
    used.page_set.set([old, new, draft, scheduled])
    only_drafts.page_set.set([draft])
    only_scheduled.page_set.set([scheduled])
    run("Tag, author and category pages", Article=Page, Tag=Tag)
    assert [(item.loc, item.instant) for item in crawl()] == [(*urls([1]), new.updated_at)]

    with commit():
        draft.published_at = NOON
        draft.save()
    assert [(item.loc, item.instant) for item in crawl()] == [
        (url, draft.updated_at) for url in urls([1, 2])
    ]


def test_hide_from_search(settings, commit):
    heading = 'A "hide from search" box'
    model = stand_in(
        hide_from_search=models.BooleanField(db_column="live"),
        published_at=models.DateTimeField(null=True),
    )
    [line] = examples.blocks(PAGE, heading, "django")

    def page(request, pk):
        context = Context({"article": model.objects.get(pk=pk)})
        return HttpResponse(Template(f"<html><head>{line}</head></html>").render(context))

    use(settings, [path("", include("sitemaps_app.urls")), path("p/<int:pk>/", page)])
    add([1, 2], live=False, published_at=NOON)
    add([3], live=False)  # A draft.
    run(heading, Article=model)
    assert listed() == urls([1, 2])
    with commit():
        model.objects.filter(pk=2).update(hide_from_search=True)
    assert listed() == urls([1])
    assert ['content="noindex"' in get(url).text for url in urls([1, 2])] == [False, True]
    assert_sitemap_ok()


def test_an_embargo(later):
    model = stand_in(
        published_at=models.DateTimeField(null=True),
        embargo_until=models.DateTimeField(null=True, db_column="updated_at"),
    )
    soon = timezone.now() + timedelta(seconds=60)
    rows = {1: (NOON, None), 2: (NOON, soon), 3: (soon, NOON), 4: (None, NOON), 5: (None, None)}
    for key, (published, embargo) in rows.items():
        add([key], published_at=published, updated_at=embargo)
    run("A publication date with an embargo", Article=model)
    later(seconds=59)
    assert listed() == urls([1])
    later(seconds=1)
    assert listed() == urls([1, 2, 3])


def test_valid_through_the_last_day(settings, time_machine):
    settings.TIME_ZONE = "Asia/Tokyo"
    model = stand_in(valid_through=models.DateField(null=True, db_column="day"))
    for key, day in enumerate([date(2026, 1, 7), date(2026, 1, 8), date(2026, 1, 9), None], 1):
        add([key], day=day)
    run("Valid through the last day", Job=model)
    time_machine.move_to(datetime(2026, 1, 8, 14, 59, tzinfo=UTC), tick=False)  # 23:59 in Tokyo.
    assert listed() == urls([2, 3, 4])
    time_machine.shift(60)
    assert listed() == urls([3, 4])


@pytest.mark.parametrize("old", ["/sitemap_index.xml", "/de/sitemap.xml", "/pt-br/sitemap.xml"])
def test_old_addresses(old, settings):
    register_list("/a/")
    use(settings, run("Old sitemap addresses")["urlpatterns"])
    response = get(old)
    assert (response.status_code, response["Location"]) == (301, "/sitemap.xml")
    assert listed(response["Location"]) == [f"{ORIGIN}/a/"]


def test_a_site_under_a_path(settings):
    heading, shop = "A site under a path", "https://www.example.org/shop"
    register_list("/shop/mugs/", "/shop/cart/")
    for name, value in run(heading).items():
        if name.isupper():
            setattr(settings, name, value)
    set_script_prefix("/shop/")
    try:
        assert [get(f"{shop}/robots.txt").text] == examples.blocks(PAGE, heading, "text")
        assert listed(f"{shop}/sitemap.xml") == [f"{shop}/mugs/"]
    finally:
        set_script_prefix("/")
