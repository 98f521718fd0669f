"""Saved and deleted rows reach IndexNow through a worker."""

import json
from contextlib import suppress
from uuid import UUID

import crum
import pytest
from django.db import transaction
from django.db.models import F
from django.db.models.signals import post_save, pre_delete, pre_save
from django.utils import timezone, translation

from sitemaps_app import ModelSource, Route, register
from tests.crawler import ORIGIN
from tests.hosts import middleware
from tests.hosts.tools import A, B, use
from tests.spies import queries
from tests.submit.backend import FRAMEWORK, Backend, Queue
from tests.submit.conftest import KEY
from tests.testapp import models
from tests.testapp.models import Page
from tests.testapp.rows import add, upto, urls

pytestmark = pytest.mark.django_db(
    transaction=True, available_apps=["sitemaps_app", "tests.testapp"]
)


@pytest.fixture(autouse=True)
def queue(settings, monkeypatch):
    settings.TASKS = {"default": {"BACKEND": "tests.submit.backend.Backend"}}
    monkeypatch.setattr(Backend, "queue", Queue())
    return Backend.queue


@pytest.fixture
def sent(queue, indexnow):
    """Run the worker, and give what it sent."""

    def sent():
        indexnow.batches.clear()
        queue.work()
        return indexnow.urls

    return sent


class Live(ModelSource):
    def items(self):
        return self.model.objects.filter(live=True)


def change(row, **fields):
    vars(row).update(fields)
    row.save()


def test_a_row_through_its_life(sent):
    register(Page, location=Route("slug", args=[F("slug")]))(Live)
    old, new = f"{ORIGIN}/s/old/", f"{ORIGIN}/s/new/"
    page = Page.objects.create(pk=1, slug="secret", live=False)
    assert sent() == []
    change(page, slug="old", live=True)
    assert sent() == [old]
    change(page, title="Edited")
    assert sent() == [old]
    change(page, slug="new")
    assert sent() == [old, new]
    change(page, slug="secret", live=False)
    assert sent() == [new]
    page.delete()
    assert sent() == []


def test_a_transaction_is_one_task_after_its_commit(sent, queue, indexnow):
    register(Page)(Live)
    add(upto(3), live=lambda key: key != 3)
    with transaction.atomic():
        Page.objects.all().delete()
        Page.objects.create(pk=4)
        assert queue == []
    assert len(queue) == 1
    assert indexnow.requests == []
    assert sorted(sent()) == urls([1, 2, 4])
    assert len(indexnow.requests) == 1


def test_a_large_transaction_is_several_tasks(sent, queue, monkeypatch):
    monkeypatch.setattr("sitemaps_app.submit.receivers.ROWS_PER_TASK", 2)
    register(Page)
    add(upto(5))
    Page.objects.all().delete()
    assert len(queue) == 3
    assert sorted(sent()) == urls(upto(5))


def test_what_is_rolled_back_is_not_sent(sent):
    register(Page)
    first, second, third = add(upto(3))
    with suppress(ZeroDivisionError), transaction.atomic():
        first.delete()
        raise ZeroDivisionError
    with transaction.atomic():
        second.save()
        with transaction.atomic():
            third.delete()
            transaction.set_rollback(True)
    assert sent() == urls([2])


def test_a_row_listed_only_inside_a_transaction_is_not_sent(sent):
    register(Page)(Live)
    [draft] = add([1], live=False)
    with transaction.atomic():
        change(draft, live=True)
        change(draft, live=False)
        Page.objects.create(pk=2).delete()
    assert sent() == []


def test_a_receiver_that_saves_again_loses_no_old_url(sent):
    def save_again(instance, **_):
        post_save.disconnect(save_again)
        instance.save()

    register(Page, location=Route("slug", args=[F("slug")]))
    [page] = add([1], slug="old")
    receivers = post_save.receivers[:]
    post_save.connect(save_again)
    post_save.receivers.insert(0, post_save.receivers.pop())
    change(page, slug="new")
    assert post_save.receivers == receivers
    assert set(sent()) == {f"{ORIGIN}/s/old/", f"{ORIGIN}/s/new/"}


@pytest.mark.parametrize("write", [Page.save, Page.delete])
def test_a_write_costs_one_query(settings, write):
    register(Page, images="photos__file", language=F("language"), translation_key="number")

    def cost(key):
        [page] = add([key], number=1)
        with queries() as sql:
            write(page)
        return sum("SAVEPOINT" not in statement for statement in sql)

    with_indexnow = cost(1)
    settings.SITEMAPS_INDEXNOW_KEY = None
    assert with_indexnow == cost(2) + 1


def test_every_language_on_every_origin(sent, settings, indexnow):
    settings.SITEMAPS_BASE_URL = origins = [ORIGIN, "https://de.site.test"]
    indexnow.files[f"de.site.test/{KEY}.txt"] = KEY
    register(Page, location=Route("local", args=[F("pk")]), i18n=True, languages=["en", "de"])
    with translation.override("ja"):
        add([1])[0].delete()
    assert sent() == [f"{origin}/{code}/p/1/" for origin in origins for code in ("en", "de")]


def test_news_sends_only_what_is_recent(sent):
    register(Page, publication_name="Daily", publication_date="published_at", title="title")
    Page.objects.create(pk=1, title="Now", published_at=timezone.now())
    Page.objects.create(pk=2, title="Later", published_at=timezone.now().replace(year=2400))
    assert sent() == urls([1])


@pytest.mark.parametrize(
    ("registered", "saved", "key"),
    [
        (models.UUIDKey, models.UUIDKey, UUID(int=7)),
        (models.TextKey, models.TextKey, "seven"),
        (models.CompositeKey, models.CompositeKey, (7, 1)),
        (Page, models.ProxyPage, 7),
        (models.ProxyPage, Page, 7),
        (Page, models.ChildPage, 7),
        (models.ChildPage, models.ChildPage, 7),
    ],
)
def test_kinds_of_key_and_model(sent, registered, saved, key):
    register(registered, depends_on=[registered])
    row = saved.objects.create(pk=key)
    url = ORIGIN + row.get_absolute_url()
    assert sent() == [url]
    row.delete()
    assert sent() == [url]


def test_a_source_that_cannot_be_asked_is_read_by_the_worker(sent):
    @register(Page)
    class FirstTwo(ModelSource):
        def items(self):
            return list(Page.objects.order_by("pk")[:2])

    pages = add(upto(3))
    pages[1].save()
    with queries() as sql:
        pages[2].save()
    assert len(sql) == 1
    assert sent() == urls([2])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SITEMAPS_INDEXNOW_KEY", None),
        ("SITEMAPS_BASE_URL", None),
        ("SITEMAPS_BASE_URL", lambda request: ORIGIN),
        ("SITEMAPS_BLOCK_CRAWLERS", True),
        ("DEBUG", True),
        ("TASKS", {"default": {"BACKEND": f"{FRAMEWORK}.backends.immediate.ImmediateBackend"}}),
    ],
)
def test_while_off_a_save_costs_nothing(settings, queue, indexnow, name, value):
    register(Page)
    [page] = add([1])
    setattr(settings, name, value)
    with queries() as sql:
        page.save()
    assert len(sql) == 1
    assert queue == indexnow.requests == []


def test_only_watched_rows_are_heard(queue):
    register(models.Unwatched, watch=False)
    register(Page, depends_on=[models.Tag])
    assert not pre_save.has_listeners(models.Unwatched)
    assert not pre_delete.has_listeners(models.Unwatched)
    models.Unwatched.objects.create()
    models.Tag.objects.create(pk=1)
    Page(pk=1).save_base(raw=True)  # As loaddata does.
    assert queue == []


def test_a_commit_made_by_hand_is_not_sent(queue):
    register(Page)
    transaction.set_autocommit(False)
    try:
        Page.objects.create(pk=1)
        transaction.commit()
    finally:
        transaction.set_autocommit(True)
    assert Page.objects.count() == 1
    assert queue == []


def test_a_broken_source_fails_the_task_and_not_the_save(sent, indexnow, log):
    register(Page, name="broken")(type("Broken", (ModelSource,), {"items": lambda self: 1 / 0}))
    register(Page)
    Page.objects.create(pk=1)
    assert "ZeroDivisionError" in log.errors[0]
    with pytest.raises(Exception, match="The source 'broken' failed"):
        sent()
    assert indexnow.urls == urls([1])


def test_a_query_that_fails_leaves_the_savers_transaction_whole(log):
    [page] = add([1])
    register(Page, items=lambda: Page.objects.extra(where=["no_such_column = 1"]))
    with transaction.atomic():
        change(page, slug="new")
    assert Page.objects.get().slug == "new"
    assert "no_such_column" in log.errors[0]


def test_a_queue_that_is_down_does_not_fail_a_save(monkeypatch, log):
    register(Page)
    monkeypatch.setattr(Backend, "queue", None)
    Page.objects.create(pk=1)
    assert "could not be queued for IndexNow" in log.errors[0]


def test_a_refusal_fails_the_task_and_is_logged_without_the_key(sent, indexnow, log):
    register(Page)
    indexnow.files.clear()
    Page.objects.create(pk=1)
    with pytest.raises(Exception, match="answered 403") as error:
        sent()
    assert "<key>.txt is public" in log.errors[0]
    assert KEY not in log.errors[0] + str(error.value)


def test_a_worker_with_indexnow_off_sends_nothing(sent, settings):
    register(Page)
    Page.objects.create(pk=1)
    settings.SITEMAPS_BLOCK_CRAWLERS = True
    assert sent() == []


def test_a_blocked_origin_is_not_sent(sent, settings):
    settings.SITEMAPS_BASE_URL = ["https://staging.site.test", ORIGIN]
    settings.SITEMAPS_BLOCK_CRAWLERS = ["staging.site.test"]
    register(Page)
    Page.objects.create(pk=1)
    assert sent() == urls([1])


def test_a_shops_old_url_is_not_sent_under_another_shops_host(sent, settings, indexnow):
    settings.SITEMAPS_BASE_URL = [A, B]
    indexnow.files.update({f"{host}.test/{KEY}.txt": KEY for host in "ab"})
    use(settings, "shop_by_host")
    register(Page, items=lambda: Page.objects.filter(slug=middleware.current_shop()))
    [page] = add([1], slug="b")
    middleware.seen.clear()
    middleware.state.shop = "b"
    try:
        page.delete()
    finally:
        del middleware.state.shop
    assert middleware.seen == [], "no middleware runs inside a save"
    assert sent() == urls([1], B)


def test_a_draft_that_only_its_editor_sees_is_not_sent(sent):
    def visible():
        return Page.objects.all() if crum.get_current_user() else Page.objects.filter(live=True)

    register(Page, items=visible)
    draft, public = add([1, 2], live=lambda key: key == 2)
    with crum.impersonate("editor"):
        draft.save()
        public.save()
    assert sent() == urls([2])


def test_a_filter_on_the_time_loses_no_old_url(sent):
    register(Page, items=lambda: Page.objects.filter(published_at__lte=timezone.now()))
    add([1], published_at=timezone.now())[0].delete()
    assert sent() == urls([1])


def test_only_on(sent, settings):
    settings.SITEMAPS_BASE_URL = [A, ORIGIN]
    register(Page, only_on=[ORIGIN])
    add([1])[0].save()
    assert sent() == urls([1])


def test_a_task_that_the_first_release_queued(sent, queue):
    register(Page)
    add([1])
    rows = [["page", "1", {ORIGIN: [f"{ORIGIN}/old/"]}]]
    queue.append(json.dumps(["sitemaps_app.submit.tasks.send_rows", [rows], {}]))
    assert sent() == [f"{ORIGIN}/old/", *urls([1])]
