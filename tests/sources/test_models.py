from datetime import date, timedelta

import pytest
from django.db.models import Case, F, Max, Value, When
from django.db.models.functions import Coalesce, Concat
from django.urls import reverse

from sitemaps_app import Entry, ModelSource, Route, register
from tests.crawler import ORIGIN, crawl, get, index, listed, section
from tests.spies import queries
from tests.testapp.models import Comment, Managed, Page, Tag
from tests.testapp.rows import NOON, add, upto, urls

BOTH_PATHS = pytest.mark.parametrize(
    "options", [{}, {"location": Route("page", kwargs={"pk": F("pk")})}], ids=["method", "route"]
)


def test_a_model_with_get_absolute_url_is_enough():
    add([1, 2], updated_at=NOON, title="Private")
    register(Page)
    assert listed() == urls([1, 2])
    assert [len(item.element) for item in crawl() + index().items] == [1, 1, 1]


def test_the_default_manager_says_what_is_listed():
    add(upto(3), Managed, live=lambda key: key != 2)
    register(Managed)
    assert listed() == urls([1, 3])


@pytest.mark.parametrize(
    "location",
    ["text", F("text"), Concat(Value("/s/"), "slug", Value("/")), lambda page: page.text],
    ids=["field", "F", "expression", "function"],
)
def test_forms_of_location(location):
    add([1], text="/s/one/", slug="one")
    register(Page, location=location)
    assert listed() == [f"{ORIGIN}/s/one/"]


@BOTH_PATHS
@pytest.mark.parametrize(
    ("lastmod", "expected"),
    [
        pytest.param("updated_at", NOON, id="field"),
        pytest.param("published_at", None, id="null"),
        pytest.param(F("updated_at"), NOON, id="F"),
        pytest.param(Coalesce("published_at", "updated_at"), NOON, id="Coalesce"),
        pytest.param(Max("comments__created"), NOON + timedelta(2), id="aggregate"),
        pytest.param(NOON, NOON, id="constant"),
        pytest.param(lambda page: page.updated_at, NOON, id="function"),
    ],
)
def test_forms_of_lastmod(lastmod, expected, options):
    add([1], updated_at=NOON)
    Comment.objects.bulk_create(Comment(page_id=1, created=NOON + timedelta(n)) for n in (2, 1))
    register(Page, lastmod=lastmod, **options)
    assert [item.instant for item in crawl()] == [expected]


@BOTH_PATHS
def test_a_date_field_stays_a_date(options):
    add([1], day=date(2024, 1, 8))
    register(Page, lastmod="day", **options)
    assert [item.lastmod for item in crawl() + index().items] == ["2024-01-08"] * 2


@BOTH_PATHS
def test_changefreq_and_priority_from_expressions(options):
    add([1, 2], live=lambda key: key == 1, rank={1: 0, 2: None}.get)
    often = Case(When(live=True, then=Value("daily")), default=Value("never"))
    register(Page, changefreq=often, priority=F("rank"), **options)
    assert [(i.changefreq, i.priority) for i in crawl()] == [("daily", "0.0"), ("never", None)]


def test_entries_gives_a_row_any_number_of_urls():
    add([0, 1, 2])

    @register(Page)
    class Pages(ModelSource):
        def entries(self, page):
            for n in range(page.pk):
                yield Entry(f"/p/{page.pk}/?page={n}", priority=n)

    assert [(item.loc.removeprefix(ORIGIN), item.priority) for item in crawl()] == [
        ("/p/1/?page=0", "0.0"),
        ("/p/2/?page=0", "0.0"),
        ("/p/2/?page=1", "1.0"),
    ]


@pytest.mark.parametrize("location", ["text", lambda page: page.text], ids=["field", "function"])
def test_none_leaves_a_row_out_without_complaint(location):
    add(upto(3), text={1: "/p/1/", 3: "/p/3/"}.get)
    register(Page, location=location)
    assert listed() == urls([1, 3])


def test_leaving_every_row_out_is_no_failure():
    add(upto(3))
    register(Page, location=lambda page: None)
    assert section("/sitemap-page.xml").locs == []
    assert get("/sitemap-page-1.xml").status_code in (200, 404)


@pytest.mark.parametrize(
    "location",
    [lambda page: reverse("slug", args=[page.slug]), Route("slug", args=[F("slug")])],
    ids=["method", "route"],
)
def test_a_bad_row_costs_that_row_and_is_named(location, log):
    add([701, 702, 703], slug={701: "a", 702: "not a slug", 703: "c"}.get)
    register(Page, name="goods", location=location)
    assert section("/sitemap-goods-1.xml").locs == [f"{ORIGIN}/s/a/", f"{ORIGIN}/s/c/"]
    [line] = log.warnings
    assert "goods" in line
    assert "702" in line
    assert "not a slug" in line
    assert not log.errors


@pytest.mark.slow
def test_prefetching_works_across_batches():
    add(upto(6000))
    add([7], Tag)
    link = Page.tags.through
    link.objects.bulk_create(link(page_id=key, tag_id=7) for key in upto(6000))

    @register(Page)
    class Pages(ModelSource):
        def items(self):
            return Page.objects.only("pk").prefetch_related("tags")

        def location(self, page):
            return f"/p/{page.pk}-{page.tags.all()[0].pk}/"

    with queries() as sql:
        assert section("/sitemap-page-1.xml").locs == urls(f"{key}-7" for key in upto(6000))
    assert len(sql) < 30


class ReadFromOther:
    def db_for_read(self, model, **hints):
        return "other" if model._meta.app_label == "testapp" else None


@BOTH_PATHS
@pytest.mark.django_db(databases=["default", "other"])
@pytest.mark.parametrize("chooser", ["using", "router"])
def test_the_database_is_the_one_that_django_would_read(chooser, options, settings):
    add([1], updated_at=NOON)
    add([2, 3, 4], using="other", updated_at=NOON)
    if chooser == "router":
        settings.DATABASE_ROUTERS = [ReadFromOther()]

    @register(Page, lastmod="updated_at", limit=2, **options)
    class Pages(ModelSource):
        def items(self):
            return Page.objects.using("other" if chooser == "using" else None)

    with queries("default") as sql:
        assert listed() == urls([2, 3, 4])
    assert not sql
    assert {item.instant for item in crawl() + index().items} == {NOON}
