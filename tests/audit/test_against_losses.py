"""sitemap_check --against: what is lost, and which losses fail the command."""

import shlex
from collections import UserDict
from io import StringIO

import pytest
from django.core.management import call_command

from sitemaps_app import Entry, NewsSource, register
from tests.audit.baselines import refusal, totals, urlset
from tests.audit.site import found, hints, plant, planted, report, requests, run
from tests.crawler import ORIGIN
from tests.declare import register_list
from tests.examples import blocks
from tests.testapp.models import Page
from tests.testapp.rows import add, upto

STAGING = "https://staging.site.test"
LIVES_ON = "it still answers 200 and may be indexed"


@pytest.fixture
def against(save):
    return lambda *paths, **kwargs: f"--against={save(urlset(*paths, **kwargs))}"


def paths(count, folder="old"):
    return [f"/{folder}/{number}/" for number in range(count)]


def plant_all(paths, **kwargs):
    for path in paths:
        plant(path, **kwargs)
    return paths


def test_nothing_lost(against):
    register_list("/a/", "/b/", "/new/")
    text, error = run(against("/a/", "/b/", "/b/"), "--strict")
    assert error is None
    assert "Against 2 URLs in 1 file: 0 lost, 1 added.\n" in text
    assert "against" not in report()


def test_each_lost_page_is_judged_by_its_answer(against):
    register_list("/a/", *(kept := paths(3, "kept")))
    plant("/moved/", status=301, headers={"Location": "/a/"})
    plant("/missing/", status=404)
    plant("/gone/", status=410)
    plant("/hidden/", '<meta name="robots" content="noindex">')
    plant("/twin/", '<link rel="canonical" href="/a/">')
    baseline = against("/a/", *kept, "/alive/", *planted)
    assert found(baseline) == [("lost-page", None, None, f"{ORIGIN}/alive/", LIVES_ON)]
    text, error = run(baseline)
    assert "1 error" in error
    assert "of the lost: 2 gone, 1 indexable, 1 noindex, 1 other-canonical, 1 redirect.\n" in text
    plant("/alive/", status=410)
    assert run(baseline, "--strict")[1] is None


def test_a_lost_page_that_cannot_be_judged_fails_the_check(save):
    register_list("/a/")
    planted["/broken/"] = lambda request: 1 / 0
    urls = [f"{ORIGIN}/a/", f"{ORIGIN}/broken/", f"{ORIGIN}/media/a.pdf", "https://b.test/"]
    findings = found(f"--against={save(urlset(*urls, origin=''))}", fields=["url", "kind"])
    assert sorted(findings) == sorted((url, "lost-unchecked") for url in urls[1:])
    assert "3 errors" in run(f"--against={save(urlset(*urls, origin=''))}")[1]


def test_with_no_pages_any_loss_is_an_error(against):
    register_list("/a/")
    plant("/moved/", status=301, headers={"Location": "/a/"})
    assert found(against("/a/", "/moved/"), "--pages=0", fields=["kind", "url"]) == [
        ("lost-page", f"{ORIGIN}/moved/")
    ]
    assert requests == []


@pytest.mark.parametrize(
    ("kept", "lost", "is_large"),
    [
        *[(100, 100, False), (101, 101, True), (909, 101, False), (908, 101, True)],
        *[(1, 4, False), (1, 5, True), (45, 45, False), (44, 45, True)],
    ],
)
def test_a_large_loss_is_over_a_tenth_and_over_100_or_over_half(against, kept, lost, is_large):
    register_list(*paths(kept, "kept"))
    one_from_each_folder = [f"/{number}/old/" for number in range(lost)]
    baseline = against(*paths(kept, "kept"), *plant_all(one_from_each_folder, status=404))
    assert found(baseline, fields=["kind"]) == ["large-loss"] * is_large


@pytest.mark.parametrize(
    ("status", "target", "outcome"),
    [
        (302, "/login/?next=/old/", "temporary-redirect"),
        (307, "https://login.test/", "temporary-redirect"),
        (301, "/members/", "temporary-redirect"),
        (302, "/a/", "redirect"),
        (302, "/moved/", "redirect"),
        (308, "/unlisted/", "redirect"),
        (301, "https://new.test/", "redirect"),
    ],
)
def test_a_temporary_redirect_is_a_loss_unless_it_ends_on_a_listed_page(
    against, status, target, outcome
):
    register_list("/a/")
    plant("/members/", status=302, headers={"Location": "/login/"})
    plant("/moved/", status=302, headers={"Location": "/a/"})
    lost = plant_all(paths(9), status=status, headers={"Location": target})
    baseline = against("/a/", *lost)
    assert report(baseline)["against"]["rendered"] == {outcome: 9}
    assert found(baseline, fields=["kind"]) == ["large-loss"] * (outcome != "redirect")


def test_one_live_page_among_400_that_redirect(against):
    register_list("/a/")
    plant_all(paths(400), status=301, headers={"Location": "/a/"})
    del planted["/old/217/"]
    assert found(against(*paths(400)), fields=["kind", "url"]) == [
        ("lost-page", f"{ORIGIN}/old/217/")
    ]


def test_over_5000_lost_pages_fail_at_once(against):
    register_list("/a/")
    moved = plant_all(paths(5001), status=301, headers={"Location": "/a/"})
    text, error = run(against(*moved))
    assert "1 error" in error
    assert "5,001 URLs are lost, and at most 5,000 are rendered" in text
    assert "--pages all" in text
    assert len(requests) == 20 + 1


def test_a_sample_never_passes_but_reaches_a_small_folder(against):
    register_list(*(kept := paths(31, "kept")))
    baseline = against(*kept, *plant_all(paths(30, "kept/old"), status=410), "/about/")
    assert found(baseline, "--pages=2", fields=["kind", "url"]) == [
        ("lost-page", f"{ORIGIN}/about/"),
        ("lost-unchecked", None),
    ]
    plant("/about/", status=410)
    assert run(baseline, "--pages=30")[1]
    assert run(baseline, "--pages=31")[1] is run(baseline, "--pages=all")[1] is None


def test_a_redirect_counts_by_where_it_ends(against):
    register_list("/a/")
    for old, new in {"/1": "/2", "/2": "/a/", "/3": "/4", "/4": "/gone", "/5": "/5"}.items():
        plant(old, status=301, headers={"Location": new})
    plant("/gone", status=404)
    result = report(against("/1", "/3", "/5"))
    assert result["against"]["rendered"] == {"redirect": 1, "gone": 1, "failing": 1}
    assert [(f["kind"], f["url"]) for f in result["findings"]] == [
        ("lost-unchecked", f"{ORIGIN}/5")
    ]


IMAGE = f"<image:image><image:loc>{ORIGIN}/a.jpg</image:loc></image:image>"
GERMAN = f'<xhtml:link rel="alternate" hreflang="de" href="{ORIGIN}/de/ä/"/>'


def with_extra(extra, *paths):
    return urlset(*paths).replace("</url>", f"{extra}</url>")


@pytest.mark.parametrize(
    ("extra", "name"), [(IMAGE, "images"), ("<video:video/>", "videos"), (GERMAN, "hreflang links")]
)
def test_images_videos_and_links_may_not_vanish(save, extra, name):
    register_list("/a/", "/de/ä/")
    text, error = run(f"--against={save(with_extra(extra, '/a/'))}")
    assert "1 error" in error
    assert "ERROR lost-extras" in text
    assert f"pages with {name} in the baseline: 1," in text


def test_one_page_may_lose_its_image_but_a_whole_source_may_not(save):
    register_list(Entry("/a/", images=["/a.jpg"]), "/b/")
    register_list("/c/", name="other")
    plant("/gone/", status=410)
    baseline = save(with_extra(IMAGE, "/a/", "/b/", "/c/", "/gone/"))
    assert found(f"--against={baseline}", fields=["kind", "source", "url"]) == [
        ("lost-extras", "other", f"{ORIGIN}/c/")
    ]


def test_a_url_in_an_hreflang_link_counts_as_listed_on_both_sides(save):
    register_list(Entry("/a/", alternate_urls={"en": "/a/", "fr": "/fr/é/"}))
    baseline = save(with_extra(GERMAN, "/a/"))
    assert totals(baseline) == (2, 1, 1)
    assert ("lost-page", f"{ORIGIN}/de/%C3%A4/") in found(
        f"--against={baseline}", fields=["kind", "url"]
    )
    assert totals(save(urlset("/a/", "/fr/%c3%a9/"))) == (2, 0, 0)


def test_a_robots_rule_is_given_as_the_reason(against, settings):
    settings.SITEMAPS_ROBOTS = {"*": {"disallow": ["/cart"]}}
    register_list("/a/", "/cartridges/")
    [cause] = found(against("/a/", "/cartridges/"), fields=["cause"])
    assert cause.startswith(f"{LIVES_ON}; SITEMAPS_ROBOTS disallows it")
    assert "/cart" in cause


def test_a_bad_row_is_given_as_the_reason(against):
    add(upto(3))
    register(Page, location=lambda page: f"/p/{page.pk}/" if page.pk != 2 else 1 / 0)
    findings = found(against("/p/2/", "/p/mug/", "/blog/x/"), fields=["kind", "url", "cause"])
    causes = {url.removeprefix(ORIGIN): why for kind, url, why in findings if kind == "lost-page"}
    assert "page, row 2, is left out by a fault: location: ZeroDivisionError" in causes["/p/2/"]
    assert "it may be page, row 2" in causes["/p/mug/"]
    assert causes["/blog/x/"] == LIVES_ON


def test_a_failing_source_is_given_as_the_reason(against):
    register(Page, items=lambda: 1 / 0)
    assert "it may belong to page" in found(against("/p/1/"), fields=["cause"])[-1]


def test_a_lost_page_is_not_also_called_unlisted(against):
    register_list("/a/")
    plant("/a/", '<a href="/b/">')
    assert hints(fields=["kind"]) == ["unlisted-page"]
    assert hints(against("/b/")) == []


def test_staging_is_compared_by_path(against):
    register_list("/a/")
    plant("/b/", f'<link rel="canonical" href="{ORIGIN}/b/">')
    arguments = against("/a/", "/b/"), f"--base-url={STAGING}"
    assert found(*arguments, fields=["kind", "url"]) == [("lost-page", f"{STAGING}/b/")]
    assert f"The paths on {ORIGIN} are compared with those on {STAGING}." in run(*arguments)[0]


def test_another_sites_baseline_needs_base_url(save):
    register_list("/a/")
    baseline = save(urlset("/a/", origin="https://b.test"))
    assert f"add --base-url {ORIGIN}" in refusal(baseline)
    assert totals(baseline, f"--base-url={ORIGIN}") == (1, 0, 0)


def test_each_origin_is_compared_with_its_own_pages(save, settings):
    settings.SITEMAPS_BASE_URL = [ORIGIN, "https://b.test"]
    register_list("/a/")
    register_list("/b/", name="own", only_on=["b.test"])
    urls = [origin + path for path in ("/a/", "/b/") for origin in settings.SITEMAPS_BASE_URL]
    baseline = save(urlset(*urls, origin=""))
    assert totals(baseline) == (4, 1, 0)
    assert found(f"--against={baseline}", fields=["origin", "url"]) == [(ORIGIN, f"{ORIGIN}/b/")]


def test_with_base_url_www_is_the_same_site(save):
    register_list("/a/")
    urls = ["https://site.test/a/", "https://site.test/b/", f"{ORIGIN}/a/"]
    arguments = f"--against={save(urlset(*urls, origin=''))}", f"--base-url={ORIGIN}"
    assert found(*arguments, fields=["kind", "url"]) == [("lost-page", f"{ORIGIN}/b/")]


def test_a_file_that_is_still_named_must_still_be_served(tmp_path, settings):
    settings.SITEMAPS_EXTRA = ["/films.xml"]
    register_list("/a/")
    call_command("sitemap_export", tmp_path, verbosity=0)
    assert found(f"--against={tmp_path}") == []
    plant("/films.xml", status=404)
    assert found(f"--against={tmp_path}", fields=["kind", "url"]) == [
        ("lost-unchecked", f"{ORIGIN}/films.xml")
    ]


def test_a_redirect_to_a_page_that_is_not_listed_is_a_hint(against):
    register_list("/a/")
    for name in "ab":
        plant(f"/{name}", status=301, headers={"Location": f"/{name}/"})
    baseline = against("/a", "/b")
    assert found(baseline) == []
    assert hints(baseline, fields=["kind", "url"]) == [("unlisted-page", f"{ORIGIN}/b/")]


def test_sources_cannot_be_named(save):
    register_list("/a/")
    assert "needs every source" in refusal(save(urlset("/a/")), "list")


def test_call_command_takes_one_path(save):
    register_list("/a/")
    call_command("sitemap_check", against=save(urlset("/a/")), stdout=(out := StringIO()))
    assert "Against 1 URL in 1 file: 0 lost" in out.getvalue()


def test_the_commands_in_the_docs(save):
    register_list("/a/")
    for page, heading in [
        ("docs/migrating.md", "Prove that nothing is lost"),
        ("docs/checking.md", "Before a deploy"),
    ]:
        _, _, command, *arguments, _url = shlex.split(blocks(page, heading, "sh")[0])
        call_command(command, *arguments, str(save(urlset("/a/"))), stdout=(out := StringIO()))
        assert "0 lost" in out.getvalue()


def large_losses(baseline, *arguments):
    findings = found(baseline, *arguments, fields=["kind", "cause"])
    assert {kind for kind, _ in findings} <= {"large-loss"}
    return [cause.partition(" are lost")[0] for _, cause in findings]


@pytest.mark.parametrize(
    ("size", "lost", "is_large"),
    [(19, 19, False), (20, 10, False), (20, 11, True), (900, 100, False), (900, 101, True)],
)
def test_one_folder_may_be_a_large_loss(against, size, lost, is_large):
    company, others = paths(size, "company"), paths(200, "kept")
    register_list(*others, *company[lost:])
    plant_all(company[:lost], status=404)
    expected = [f"{lost} of the {size} URLs under /company/"] * is_large
    assert large_losses(against(*others, *company)) == expected


@pytest.mark.parametrize(
    ("status", "target", "is_lost"),
    [
        *[(301, "/", True), (302, "/", True), (301, "/de/", True), (301, "/to-home/", True)],
        *[(301, "/hidden/", True), (301, "/?page=7", False), (301, "/de/new/", False)],
    ],
)
def test_a_redirect_to_the_home_page_or_to_noindex_is_no_move(against, status, target, is_lost):
    register_list("/", "/de/", "/?page=7", "/de/new/", *(kept := paths(99, "kept")))
    plant("/to-home/", status=301, headers={"Location": "/"})
    plant("/hidden/", '<meta name="robots" content="noindex">')
    plant_all(paths(30), status=status, headers={"Location": target})
    assert large_losses(against(*kept, *paths(30))) == ["30 of the 30 URLs under /old/"] * is_lost


def test_a_folder_may_move_with_permanent_redirects(against):
    register_list(*(kept := paths(99, "kept")))
    plant_all(paths(30), status=301, headers={"Location": kept[0]})
    assert large_losses(against(*kept, *paths(30))) == []


@pytest.mark.parametrize(
    ("lost", "kept", "cause"),
    [
        (
            paths(12, "a") + paths(12, "zh-hans/a"),
            paths(20, "zh-hans/b"),
            "24 of the 24 URLs under /a/",
        ),
        (
            paths(20, "de/a"),
            paths(30, "en/a") + paths(30, "de/b"),
            "20 of the 20 URLs under /de/a/",
        ),
        ([f"/hr/job{n}/" for n in range(20)], paths(1, "a"), "20 of the 20 URLs under /hr/"),
        ([f"/post{n}/" for n in range(20)], ["/"], "20 of the 21 URLs directly under /"),
        ([f"/item?id={n}" for n in range(20)], ["/"], "20 of the 20 URLs under /item/"),
    ],
    ids=["all languages", "one language", "like a language", "at the top", "by query"],
)
def test_what_counts_as_a_folder(against, settings, lost, kept, cause):
    settings.LANGUAGES = [(code, code) for code in ("en", "de", "hr", "zh-hans")]
    kept = [*kept, *paths(99, "kept"), *(f"/p{n}/a/" for n in range(30))]
    register_list(*kept)
    plant_all([path.partition("?")[0] for path in lost], status=404)
    assert large_losses(against(*kept, *lost)) == [cause]


def test_the_folders_of_a_site_under_a_path(against, settings):
    settings.FORCE_SCRIPT_NAME = "/shop"
    register_list(*(kept := paths(99, "shop/kept")))
    plant_all(paths(20), status=404)
    baseline = against(*kept, *paths(20, "shop/old"))
    assert large_losses(baseline) == ["20 of the 20 URLs under /old/"]


@pytest.mark.parametrize("in_a_mapping", [False, True])
def test_news_tags_need_a_news_source_though_it_may_be_empty(save, in_a_mapping):
    class News(NewsSource):
        model = Page
        publication_name, publication_date, title = "Daily", "published_at", "title"

    register_list("/a/")
    baseline = f"--against={save(with_extra('<news:news></news:news>', '/a/'))}"
    assert found(baseline, fields=["kind", "cause"]) == [
        (
            "lost-extras",
            "pages with Google News tags in the baseline: 1, and now there is no news source",
        )
    ]
    register(UserDict(news=News) if in_a_mapping else News)
    assert found(baseline) == []


@pytest.mark.parametrize("blocked", [True, ["staging.site.test"]])
def test_noindex_proves_nothing_on_a_blocked_host(against, settings, blocked):
    settings.SITEMAPS_BLOCK_CRAWLERS = blocked
    settings.MIDDLEWARE = ["sitemaps_app.middleware.NoIndexMiddleware"]
    live = paths(100)
    plant(live[0], '<meta name="robots" content="noindex">')
    register_list(*live[9:])
    kinds = found(against(*live), f"--base-url={STAGING}", fields=["kind"])
    assert kinds == ["lost-page"] * 9 + ["blocked"]


def test_noindex_counts_on_a_host_that_is_not_in_the_list(against, settings):
    settings.SITEMAPS_BLOCK_CRAWLERS = ["staging.site.test"]
    register_list("/a/")
    plant_all(["/a/", "/b/"], headers={"X-Robots-Tag": "noindex"})
    assert found(against("/a/", "/b/"), fields=["kind", "url"]) == [("noindex", f"{ORIGIN}/a/")]
