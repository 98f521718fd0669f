from datetime import timedelta
from uuid import UUID

import pytest
from django.contrib.sitemaps import Sitemap
from django.db import transaction
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from sitemaps_app import ModelSource, NewsSource, Source, invalidate, register
from sitemaps_app.signals import sitemap_changed
from tests.crawler import ORIGIN, crawl, index, listed, section
from tests.declare import register_list
from tests.spies import queries
from tests.testapp.models import (
    BigKey,
    ChildPage,
    Comment,
    CompositeKey,
    Page,
    ProxyPage,
    Tag,
    TextKey,
    Unwatched,
    UUIDKey,
)
from tests.testapp.rows import NOON, add, unseen, upto, urls

pytestmark = pytest.mark.django_db(
    transaction=True, available_apps=["sitemaps_app", "tests.testapp"]
)


@pytest.fixture
def warm(site):
    """Three cached sections of two rows each."""
    add(upto(6), updated_at=NOON)
    register(Page, limit=2, lastmod="updated_at")
    assert listed() == urls(upto(6))


@pytest.fixture
def heard():
    def receiver(signal, **keywords):
        calls.append(keywords)

    calls = []
    sitemap_changed.connect(receiver)
    yield calls
    sitemap_changed.disconnect(receiver)


def rebuilt():
    """Which of the three sections need a query."""
    found = []
    for part in upto(3):
        with queries() as sql:
            section(f"/sitemap-page-{part}.xml")
        found += [part] * bool(sql)
    return found


def test_an_edit_moves_and_rebuilds_only_its_own_section(later, warm):
    Page(pk=3, updated_at=NOON + timedelta(1)).save()
    assert rebuilt() == [2]
    assert [item.instant for item in index().items] == [NOON, timezone.now(), NOON]
    assert crawl()[2].instant == NOON + timedelta(1)


@pytest.mark.usefixtures("large")
def test_the_index_after_an_edit_reads_one_section_not_the_table():
    add(upto(400), updated_at=NOON)
    register(Page, limit=10, lastmod="updated_at")
    index()
    with unseen():  # So only a full scan finds it.
        Page.objects.filter(pk=5).update(updated_at=NOON + timedelta(2))
    Page(pk=205, updated_at=NOON + timedelta(1)).save()
    with queries() as sql:
        moved = [item.loc for item in index().items if item.instant != NOON]
    assert moved == [f"{ORIGIN}/sitemap-page-21.xml"]
    assert sum("MAX(" in query for query in sql) == 1
    assert len(sql) < 10


@pytest.mark.parametrize(
    ("model", "keys", "new"),
    [
        pytest.param(BigKey, [1, 2, 3, 4, 5], 6, id="dense"),
        pytest.param(BigKey, [1, 2, 3, 4, 5], 10**9, id="past the last block"),
        pytest.param(BigKey, [5, 6, 7, 8, 90], -1, id="before the first block"),
        pytest.param(BigKey, [-(10**12), 7, 10**6, 10**15, 2**63 - 1], 10**7, id="sparse"),
        pytest.param(UUIDKey, [UUID(str(n) * 32) for n in (1, 3, 5, 7, 9)], "a" * 32, id="uuid"),
        pytest.param(TextKey, list("bcdef"), "a", id="by position"),
    ],
)
def test_saves_and_deletes_show_at_once(model, keys, new):
    def assert_fresh():
        expected = sorted(urls(model.objects.values_list("pk", flat=True)))
        assert sorted(listed()) == expected

    add(keys, model)
    register(model, limit=4)
    assert_fresh()
    model.objects.create(pk=new)
    assert_fresh()
    for key in [*keys, new]:
        model.objects.filter(pk=key).delete()
        assert_fresh()


def test_a_composite_key_is_watched():
    register(CompositeKey)
    assert listed() == []
    CompositeKey.objects.create(shelf=1, slot=2)
    assert listed() == urls(["1-2"])


def test_the_whole_source_file_goes_stale_too():
    add([1, 2])
    register(Page)
    assert section("/sitemap-page.xml").locs == urls([1, 2])
    Page.objects.get(pk=1).delete()
    assert section("/sitemap-page.xml").locs == urls([2])


def test_every_origin_and_every_source_of_the_model_hears(settings):
    settings.SITEMAPS_BASE_URL = origins = ["https://a.test", "https://b.test"]
    add([1, 2])
    register(Page, name="one")
    register(Page, name="two")
    for keys in ([1, 2], [2]):
        Page.objects.exclude(pk__in=keys).delete()
        for origin in origins:
            assert listed(f"{origin}/sitemap.xml") == urls(keys * 2, origin)


@pytest.mark.parametrize("saved", [Page, ProxyPage, ChildPage])
@pytest.mark.parametrize("registered", [Page, ProxyPage, ChildPage])
def test_saves_through_a_proxy_a_subclass_or_a_parent_count(registered, saved):
    add([1], ChildPage, slug="old")
    register(registered, location=lambda page: f"/p/{page.slug}/")
    assert listed() == urls(["old"])
    page = saved.objects.get()
    page.slug = "new"
    page.save()
    assert listed() == urls(["new"])
    page.delete()
    assert listed() == []


def test_nothing_goes_stale_before_the_commit_or_after_a_rollback(warm, heard):
    with transaction.atomic():
        Page(pk=1).save()
        assert rebuilt() == []
        transaction.set_rollback(True)
    assert rebuilt() == heard == []
    with transaction.atomic():
        Page(pk=6).save()
    assert rebuilt() == [3]


def test_a_savepoint_that_rolls_back_does_not_swallow_other_changes(warm):
    with transaction.atomic():
        with transaction.atomic():
            Page(pk=1).save()
            transaction.set_rollback(True)
        Page(pk=3).save()
        with transaction.atomic():
            Page(pk=1).save()
            transaction.set_rollback(True)
        with transaction.atomic():
            Page(pk=5).save()
    assert {2, 3} <= set(rebuilt())


@pytest.mark.django_db
def test_a_sites_own_tests_can_run_the_commit_hooks(django_capture_on_commit_callbacks):
    register(Page)
    Page.objects.create(pk=1)
    for key in (2, 3):
        assert listed() == urls(range(1, key))
        with django_capture_on_commit_callbacks(execute=True):
            Page.objects.create(pk=key)
    assert listed() == urls([1, 2, 3])


@pytest.mark.django_db(transaction=True, databases=["default", "other"])
def test_the_commit_that_counts_is_that_of_the_rows_database(heard):
    register(Page)
    with transaction.atomic(using="other"):
        Page.objects.using("other").create(pk=1)
        assert not heard
    assert len(heard) == 1


@pytest.mark.parametrize("url", ["/sitemap-page-1.xml", "/sitemap-page.xml"])
def test_a_save_during_a_build_is_seen_by_the_next_request(url):
    def location(page):
        if page.pk == 2 and not Page.objects.filter(slug="new").exists():
            Page(pk=1, slug="new").save()
        return f"/p/{page.slug}/"

    add([1, 2], slug=str)
    register(Page, location=location)
    section(url)
    assert section(url).locs == urls(["new", 2])


@pytest.mark.parametrize("url", ["/sitemap-page-1.xml", "/sitemap-page.xml"])
@pytest.mark.parametrize("base", [Source, ModelSource])
def test_so_is_a_save_just_after_items_has_read_its_rows(base, url):
    def items(source):
        rows = list(Page.objects.order_by("pk"))
        Page.objects.get_or_create(pk=2)
        return rows

    add([1])
    declared = type("PageSource", (base,), {"items": items})
    register(declared, depends_on=[Page]) if base is Source else register(Page)(declared)
    assert section(url).locs == urls([1])
    assert section(url).locs == urls([1, 2])


def test_a_translation_makes_its_siblings_in_other_sections_stale():
    add([1, 50], language={1: "en", 50: "de"}.get, translation_group=1)
    register(
        Page,
        limit=2,
        language=F("language"),
        translation_key="translation_group",
        location=lambda page: reverse("local", args=[page.pk]),
    )
    assert "de" in section("/sitemap-page-1.xml").items[0].alternates
    Page.objects.get(pk=50).delete()
    assert "de" not in section("/sitemap-page-1.xml").items[0].alternates


def test_a_new_article_shifts_every_news_file():
    now = timezone.now()
    add(upto(4), title="Title", published_at=lambda key: now - timedelta(hours=key))

    @register(Page, limit=2)
    class News(NewsSource):
        publication_name, publication_date, title = "Daily", "published_at", "title"

    assert listed() == urls([1, 2, 3, 4])
    Page.objects.create(pk=900, title="Title", published_at=now)
    assert listed() == urls([900, 1, 2, 3, 4])


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda: Comment.objects.create(page_id=1), id="save"),
        pytest.param(lambda: Tag.objects.get(pk=2).delete(), id="delete"),
        pytest.param(lambda: Page(pk=1).tags.add(2), id="add"),
        pytest.param(lambda: Page(pk=1).tags.remove(1), id="remove"),
        pytest.param(lambda: Tag(pk=1).page_set.clear(), id="clear from the other side"),
        pytest.param(lambda: invalidate(Tag, pks=[6]), id="invalidate"),
    ],
)
def test_depends_on_makes_the_whole_source_stale(change):
    [first, *_] = add(upto(6))
    first.tags.add(add([1, 2], Tag)[0])
    register(Page, limit=2, depends_on=[Comment, Tag])
    listed()
    change()
    assert 1 in rebuilt()


def test_a_plain_source_may_depend_on_a_model():
    @register
    class Tags(Source):
        depends_on = (Tag,)

        def items(self):
            return [tag.get_absolute_url() for tag in Tag.objects.all()]

    assert listed() == []
    Tag.objects.create(pk=1)
    assert listed() == urls([1])


def test_watch_false_ignores_writes_but_invalidate_still_works():
    register(Page)
    register(Unwatched, watch=False)
    assert listed() == []
    Unwatched.objects.create(pk=1)
    assert listed() == []
    invalidate(Unwatched)
    assert listed() == urls([1])


@pytest.mark.parametrize("target", [Page, ProxyPage, "page"], ids=["model", "proxy", "name"])
@pytest.mark.parametrize(
    ("pks", "stale"),
    [
        (None, [1, 2, 3]),
        ([1, 6], [1, 3]),
        (["3"], [2]),
        ([], []),
        (Page.objects.filter(pk=4).values_list("pk", flat=True), [2]),
    ],
    ids=["all", "keys", "keys as text", "no keys", "queryset"],
)
def test_invalidate(target, pks, stale, warm):
    invalidate(target, pks=pks)
    assert rebuilt() == stale


def test_invalidate_waits_for_the_commit():
    register_list("/a/", location=lambda item: path)
    path = "/old/"
    listed()
    with transaction.atomic():
        path = "/new/"
        invalidate("list")
        assert listed() == [f"{ORIGIN}/old/"]
    assert listed() == [f"{ORIGIN}/new/"]


def test_invalidate_refuses_an_unknown_name():
    with pytest.raises((LookupError, ValueError), match="prodcuts"):
        invalidate("prodcuts")


def test_sitemap_changed_is_sent_once_a_source_after_the_commit(heard):
    @register(Page, name="goods")
    class Goods(ModelSource):
        pass

    register_list("/a/", depends_on=[Page])
    with transaction.atomic():
        Page.objects.create(pk=1)
        Page.objects.create(pk=2).delete()
        assert not heard
    calls = sorted(heard, key=lambda call: call["name"])
    assert [(call["name"], call["pks"]) for call in calls] == [("goods", {1, 2}), ("list", None)]
    assert calls[0]["sender"] is Goods
    assert isinstance(calls[0]["pks"], frozenset)


def test_a_receiver_may_name_the_class_that_it_registered():
    class Goods(ModelSource):
        pass

    class Wares(Sitemap):
        def items(self):
            return Page.objects.all()

    def note(name, **_):
        names.append(name)

    names = []
    register(Page, name="goods", limit=5)(Goods)
    register(Wares())
    register(Page)
    for sender in (Goods, Wares):
        sitemap_changed.connect(note, sender=sender)
    Page.objects.create(pk=1)
    assert names == ["goods", "wares"]


def test_a_receiver_that_fails_does_not_fail_the_save(warm, log):
    def purge(**keywords):
        raise ConnectionError("the CDN is down")

    sitemap_changed.connect(purge)
    try:
        Page(pk=1).save()
    finally:
        sitemap_changed.disconnect(purge)
    assert rebuilt() == [1]


def test_a_save_costs_no_query_and_two_calls_to_the_cache(spy, warm):
    register(Page, name="again")
    spy.calls.clear()
    with queries() as sql:
        Page(pk=1).save(force_update=True)
    assert (len(sql), spy.calls) == (1, ["get_many", "delete_many"])


@pytest.mark.slow
def test_10_000_saves_in_a_transaction_cost_a_handful_of_calls(spy):
    register(BigKey)
    assert listed() == []
    spy.calls.clear()
    with transaction.atomic():
        for key in upto(10_000):
            BigKey.objects.create(pk=key * 10**6)
    assert len(spy.calls) <= 5
    assert len(listed()) == 10_000


def test_a_dead_cache_never_fails_a_save(spy, warm, heard, log):
    spy.down = True
    Page.objects.create(pk=7)
    assert len(heard) == 1
    assert log.warnings or log.errors


def test_deleting_a_row_whose_foreign_key_was_not_loaded(commit):
    [page] = add([1])
    page.photos.create(file="a.png")
    register(Page, images="photos__file")
    assert crawl()[0].images
    with commit():
        page.photos.model.objects.only("pk").get().delete()
    assert not crawl()[0].images


@pytest.mark.parametrize(
    "step", ["writes.parse_write", "inserts.LastInsert.hold", "invalidation.ranges_holding"]
)
def test_a_fault_of_the_apps_own_fails_no_save_or_commit(step, commit, monkeypatch, log):
    add([2])
    register(Page)
    listed()
    monkeypatch.setattr(f"sitemaps_app.cache.{step}", lambda *args, **kwargs: 1 / 0)
    with commit():
        Page.objects.create(pk=1)
    assert "ZeroDivisionError" in log.errors[0]
