"""Findings about files, the rows that are not in them, and what they cost."""

from collections import UserDict

import pytest

from sitemaps_app import Entry, ModelSource, Video, register
from sitemaps_app.formats import limits
from tests import crawler
from tests.audit.site import found, hints, kinds, report, run
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.testapp.models import Comment, Page
from tests.testapp.rows import NOON, add, upto


def test_the_figures_are_those_of_the_served_files():
    add(upto(25))
    register(Page, limit=10)
    [tally] = report()["sources"]
    files = list(crawler.sections())
    assert (tally["files"], tally["entries"], tally["pages"]) == (len(files), 25, 20)
    assert tally["bytes"] == sum(len(file.body) for file in files)


def test_neither_reads_nor_writes_the_cache(spy):
    add([1])
    register(Page)
    crawler.listed()
    add([2])
    spy.calls.clear()
    assert report()["sources"][0]["entries"] == 2
    assert spy.calls == []


def test_a_failing_source_is_named_and_the_others_are_checked():
    @register(Page, name="broken")
    class Broken(ModelSource):
        def items(self):
            return Page.objects.filter(colour="red")

    register_list("/a/", "/a/")
    failure, duplicate = found()
    assert failure[:4] == ("failing-source", "broken", None, f"{ORIGIN}/sitemap-broken.xml")
    assert failure[4].startswith("FieldError: Cannot resolve keyword 'colour'")
    assert f", at {__file__}:" in failure[4]
    assert duplicate[:2] == ("duplicate", "list")


def test_every_skipped_row_is_named():
    add(upto(300))
    register(Page, location=lambda page: f"/p/{page.pk}/" if page.pk % 2 else 1 / 0)
    cause = "location: ZeroDivisionError: division by zero"
    assert found() == [("skipped-row", "page", str(key), None, cause) for key in range(2, 301, 2)]


def test_a_file_in_which_every_row_fails_does_not_hide_the_next():
    add(upto(4))
    register(Page, limit=2, location=lambda page: "/same/" if page.pk > 2 else 1 / 0)
    assert found(fields=["kind", "row", "url"]) == [
        ("failing-source", None, f"{ORIGIN}/sitemap-page-1.xml"),
        ("skipped-row", "1", None),
        ("skipped-row", "2", None),
        ("duplicate", "4", f"{ORIGIN}/same/"),
    ]


@pytest.mark.parametrize(
    ("attributes", "kind", "reason"),
    [
        ({"images": lambda page: "ftp://x/a.png"}, "skipped-image", "ftp://x/a.png"),
        (
            {"videos": lambda page: Video(title="T", description="D", thumbnail_loc="")},
            "skipped-video",
            "videos: ",
        ),
        ({"alternate_urls": lambda page: {"en-uk": "/uk/"}}, "skipped-link", "en-GB"),
        ({"priority": lambda page: 7}, "skipped-value", "priority: "),
    ],
)
def test_a_skipped_part_is_a_warning_that_names_its_page(attributes, kind, reason):
    add([7])
    register(Page, **attributes)
    [(*place, cause)] = found()
    assert place == [kind, "page", "7", f"{ORIGIN}/p/7/"]
    assert reason in cause
    assert (report()["ok"], report("--strict")["ok"]) == (True, False)


def test_an_overflow_is_an_error_and_the_rest_is_still_checked(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    add(upto(1000))
    long = range(205, 305)  # Between the spots of the size sample.
    register(Page, location=lambda page: f"/{page.pk}/" + "x" * 1500 * (page.pk in long))
    result = report("--pages=0")
    overflow = result["findings"][0]
    assert (overflow["kind"], overflow["level"]) == ("overflow", "error")
    assert overflow["url"].startswith(f"{ORIGIN}/sitemap-page-1")
    assert "try limit = " in overflow["cause"]
    assert result["sources"][0]["entries"] == 1000
    assert "duplicate" not in kinds("--pages=0")


def test_planning_small_files_is_no_query_per_row():
    add(upto(200))
    register(Page, limit=8)
    assert "query-per-row" not in kinds("--pages=0") + [hint[0] for hint in hints()]


def test_a_file_near_the_size_limit_is_a_warning(monkeypatch):
    add([1])
    register(Page)
    size = report()["sources"][0]["bytes"]
    monkeypatch.setattr(limits, "MAX_BYTES", size + 10)
    assert kinds() == ["large-file"]


def test_full_files_and_rows_left_out_on_purpose_pass_even_strictly(settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/p/4/"]}}
    add(upto(6))
    register(Page, limit=3, location=lambda page: None if page.pk == 5 else f"/p/{page.pk}/")
    assert report("--strict")["ok"]
    assert hints() == [
        ("full-file", "page", None, f"{ORIGIN}/sitemap-page-1.xml", "3 of 3 entries"),
        ("left-out", "page", "5", None, "its location is None"),
        (
            "left-out",
            "page",
            "4",
            f"{ORIGIN}/p/4/",
            "SITEMAPS_ROBOTS disallows it with the rule /p/4/",
        ),
    ]


def test_a_source_that_robots_rules_empty_says_so(settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/a"]}}
    register_list(Entry("/a/"))
    assert hints(fields=["kind", "url", "cause"])[:2] == [
        ("broad-rule", None, "the whole source is closed by /a"),
        ("left-out", f"{ORIGIN}/a/", "SITEMAPS_ROBOTS disallows it with the rule /a"),
    ]


def test_a_rule_that_ends_inside_a_word_is_pointed_out(settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/cart", "/*?sort="]}}
    register_list("/cart/", "/cartridges/", "/cart-covers/", "/a/?sort=up", "/b/")
    cause = "SITEMAPS_ROBOTS disallows it with the rule"
    assert hints(fields=["url", "cause"]) == [
        (f"{ORIGIN}/cartridges/", "/cart ends inside a word, and so closes 2 of the source's URLs"),
        (f"{ORIGIN}/cart/", f"{cause} /cart"),
        (f"{ORIGIN}/cartridges/", f"{cause} /cart, which ends inside a word"),
        (f"{ORIGIN}/cart-covers/", f"{cause} /cart, which ends inside a word"),
        (f"{ORIGIN}/a/?sort=up", f"{cause} /*?sort="),
    ]


def test_a_section_that_crawlers_may_not_fetch_gets_a_hint(settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/*.xml$"], "allow": ["/sitemap.xml"]}}
    register_list("/a/")
    cause = "Googlebot and Bingbot may not fetch it (Disallow: /*.xml$)"
    assert hints() == [("blocked-file", "list", None, f"{ORIGIN}/sitemap-list-1.xml", cause)]


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_query_for_each_row_gets_a_hint(is_joined):
    Comment.objects.bulk_create(Comment(page=page) for page in add(upto(30)))

    @register(Comment)
    class Comments(ModelSource):
        def items(self):
            return Comment.objects.prefetch_related("page__tags" if is_joined else None)

        def location(self, comment):
            return comment.page.get_absolute_url() + "x" * len(comment.page.tags.all())

    result = report("--strict")
    assert result["ok"]
    assert (result["sources"][0]["queries"] < 30) == is_joined
    assert [f["kind"] for f in result["findings"]] == ([] if is_joined else ["query-per-row"])
    assert all("testapp_tag" in f["cause"] for f in result["findings"])


@pytest.mark.parametrize("way", ["whole", "split", "mapping"])
def test_rows_with_a_null_listed_from_are_counted_once(way):
    class Pages(ModelSource):
        model, listed_from = Page, "published_at"
        split_by = "slug" if way == "split" else None

    add([1], published_at=NOON, slug="a")
    add([2], published_at=NOON, slug="b")
    add([3, 4, 5], published_at=None, slug="c")
    register(UserDict(pages=Pages) if way == "mapping" else Pages)
    assert hints(fields=["kind", "source", "cause"]) == [
        ("undated-rows", "pages", "rows whose listed_from is null: 3")
    ]
    assert run("--strict")[1] is None


def test_a_page_behind_djangos_login_wall_is_explained(settings):
    wall = "django.contrib.auth.middleware.LoginRequiredMiddleware"
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, wall]
    register_list("/a/")
    found = hints(fields=["kind", "url", "cause"])
    [(url, cause)] = [(url, cause) for kind, url, cause in found if kind == "left-out"]
    assert url == f"{ORIGIN}/a/"
    assert "LoginRequiredMiddleware" in cause
