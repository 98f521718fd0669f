"""That the installed Django has what `private_api` expects, and what happens once it does not."""

import asyncio
import inspect
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import pytest
from asgiref.sync import SyncToAsync, async_to_sync, sync_to_async
from django.apps import apps
from django.db import connection, connections, transaction
from django.db.migrations.state import ModelState, ProjectState
from django.db.models import F, Model
from django.db.models.options import Options
from django.dispatch import Signal
from django.urls import URLResolver, clear_url_caches, get_resolver, reverse

from sitemaps_app import Route, invalidate, private_api, register
from sitemaps_app.cache import tables
from sitemaps_app.cache.writes import watcher_of
from tests.crawler import listed
from tests.examples import ROOT
from tests.testapp.models import Page, Post, Tag
from tests.testapp.rows import urls

committing = pytest.mark.django_db(
    transaction=True, available_apps=["sitemaps_app", "tests.testapp"]
)


@pytest.fixture(autouse=True)
def _no_warning_yet(monkeypatch):
    monkeypatch.setattr(private_api, "_warned", set())


# A test for each function. If one of them warns, that fails the test too.


def test_every_function_has_a_test_of_its_name():
    names = {
        name
        for name, function in inspect.getmembers(private_api, inspect.isfunction)
        if function.__module__ == private_api.__name__ and not name.startswith("_")
    }
    tests = " ".join(name for name in globals() if name.startswith("test_"))
    assert [name for name in names if name not in tests] == ["warn_once"]


def test_find():
    assert [name for name, value in vars(private_api).items() if is_missing(value)] == []


def is_missing(value):
    return type(value) is private_api._Missing


def test_add_execute_wrapper_and_remove_execute_wrapper():
    def ours(execute, *args):
        seen.append(args[0])
        return execute(*args)

    seen = []
    with connection.execute_wrapper(lambda execute, *args: execute(*args)):
        private_api.add_execute_wrapper(connection, ours)
    Tag.objects.count()
    private_api.remove_execute_wrapper(connection, ours)
    Tag.objects.count()
    assert len(seen) == 1


def test_instance_being_inserted():
    def ask(execute, *args):
        found.append(private_api.instance_being_inserted())
        return execute(*args)

    found = []
    with connection.execute_wrapper(ask):
        tag = Tag.objects.create(pk=1)
        Tag.objects.bulk_create([Tag(pk=2)])
    assert found == [tag, None]


def test_has_receivers():
    signal = Signal()
    assert not private_api.has_receivers(signal)
    signal.connect(lambda **_: None, sender=Tag, weak=False)
    assert private_api.has_receivers(signal)


@committing
def test_on_commit_first():
    calls = []
    with transaction.atomic():
        transaction.on_commit(lambda: calls.append("site's"))
        private_api.on_commit_first(connection, lambda: calls.append("ours"))
    assert calls == ["ours", "site's"]


@committing
@pytest.mark.parametrize("rolls_back", [False, True])
def test_is_waiting_for_commit(rolls_back):
    with transaction.atomic():
        entry = private_api.on_commit_first(connection, lambda: None)
        with transaction.atomic():
            inner = private_api.on_commit_first(connection, lambda: None)
            transaction.set_rollback(True)
        assert private_api.is_waiting_for_commit(connection, entry)
        assert not private_api.is_waiting_for_commit(connection, inner)
        transaction.set_rollback(rolls_back)
    assert not private_api.is_waiting_for_commit(connection, entry)


def test_count_commit_callbacks():
    before = private_api.count_commit_callbacks(connection)
    transaction.on_commit(lambda: None)
    assert private_api.count_commit_callbacks(connection) == before + 1


@committing
def test_is_in_atomic_block():
    assert not private_api.is_in_atomic_block(connection)
    with transaction.atomic():
        assert private_api.is_in_atomic_block(connection)


@committing
def test_has_autocommit_off():
    assert not private_api.has_autocommit_off(connection.copy())  # It is not connected.
    transaction.set_autocommit(False)
    try:
        assert private_api.has_autocommit_off(connection)
    finally:
        transaction.set_autocommit(True)
    assert not private_api.has_autocommit_off(connection)


@committing
def test_will_run_commit_callbacks():
    with transaction.atomic():
        assert private_api.will_run_commit_callbacks(connection)
    transaction.set_autocommit(False)
    try:
        assert not private_api.will_run_commit_callbacks(connection)
        with transaction.atomic():
            assert not private_api.will_run_commit_callbacks(connection)
    finally:
        transaction.rollback()
        transaction.set_autocommit(True)


def test_is_in_test_case_and_blocks_of_test_case():
    assert private_api.is_in_test_case(connection)
    blocks = private_api.blocks_of_test_case(connection)
    with transaction.atomic():
        assert private_api.blocks_of_test_case(connection) == blocks != []


@committing
def test_is_in_test_case_elsewhere():
    with transaction.atomic():
        assert not private_api.is_in_test_case(connection)


def test_is_in_own_transaction():
    assert not private_api.is_in_own_transaction(connection)
    with transaction.atomic():
        assert private_api.is_in_own_transaction(connection)


def test_all_models():
    assert {Page, Page.tags.through} <= set(private_api.all_models())


def test_is_historical_model():
    state = ProjectState({("testapp", "tag"): ModelState.from_model(Tag)})
    assert private_api.is_historical_model(state.apps.get_model("testapp", "Tag"))
    assert not private_api.is_historical_model(Tag)


def test_stand_in_for_resolver(settings):
    def shouting(djangos_reverse, patterns_of, view, *args, **kwargs):
        assert patterns_of(view)
        return djangos_reverse(view, *args, **kwargs).upper()

    class Name(str):
        pass

    urlconf = settings.ROOT_URLCONF = "tests.testapp.route_urls"
    assert private_api.stand_in_for_resolver(get_resolver(Name(urlconf)), get_resolver(), shouting)
    for view in ("str", "first:item"):
        assert reverse(view, Name(urlconf), ["a"]) == reverse(view, args=["a"]).upper()


def test_cacheops_disabled():
    states = pytest.importorskip("cacheops.transaction").transaction_states
    with private_api.cacheops_disabled(["default"]):
        assert states.is_dirty(["default"])
    assert not states["default"]


def test_get_server_loop_and_set_server_loop():
    async def running_loop():
        return asyncio.get_running_loop()

    def in_new_thread(loop):
        private_api.set_server_loop(loop)
        return async_to_sync(running_loop)()

    def view():
        with ThreadPoolExecutor() as pool:
            return pool.submit(in_new_thread, private_api.get_server_loop()).result()

    async def server():
        return await sync_to_async(view, thread_sensitive=False)() is await running_loop()

    assert asyncio.run(server())


# Without each name.

GONE = object()


class Changed:
    """An attribute that Django finds as ever, but that the app finds gone, or in a new shape."""

    def __init__(self, owner, name, new):
        self.name, self.new = name, new
        self.original = inspect.getattr_static(owner, name, GONE)

    def __get__(self, instance, owner):
        if sys._getframe(1).f_globals["__name__"].startswith("sitemaps_app"):
            if self.new is GONE:
                raise AttributeError(self.name)
            return self.new
        if instance is not None and self.name in vars(instance):
            return vars(instance)[self.name]
        if self.original is GONE:
            raise AttributeError(self.name)
        bind = getattr(self.original, "__get__", None)
        return bind(instance, owner) if bind else self.original

    def __set__(self, instance, value):
        vars(instance)[self.name] = value


def connection_class():
    return type(connections["default"])


@committing
@pytest.mark.parametrize(
    ("owner", "name", "new"),
    [
        (connection_class, "run_on_commit", GONE),
        (connection_class, "run_on_commit", {}),
        (connection_class, "run_on_commit", ()),
        (connection_class, "atomic_blocks", GONE),
        (connection_class, "autocommit", GONE),
        (connection_class, "commit_on_exit", GONE),
        (connection_class, "in_atomic_block", GONE),
        (lambda: transaction.Atomic, "_from_testcase", GONE),
        (lambda: Model, "_do_insert", GONE),
        (lambda: Signal, "receivers", GONE),
        (lambda: type(apps), "all_models", GONE),
        (lambda: URLResolver, "_namespace_dict", GONE),
        (lambda: URLResolver, "_reverse_with_prefix", GONE),
        (lambda: URLResolver, "reverse_dict", {}),
    ],
    ids=lambda value: "gone" if value is GONE else "" if callable(value) else str(value),
)
def test_without_a_name_each_write_still_shows(owner, name, new, monkeypatch, request, log):
    monkeypatch.setattr(owner(), name, Changed(owner(), name, new), raising=False)
    tables.tables.cache_clear()
    request.addfinalizer(tables.tables.cache_clear)
    clear_url_caches()
    register(Post, location=partial(lambda post: reverse("page", args=[post.pk])))  # Not plain.
    keys = []
    for block in (nullcontext, transaction.atomic):
        with block():
            kept, deleted = Post.objects.create(), Post.objects.create()
            with transaction.atomic():
                Post.objects.create()
                transaction.set_rollback(True)
            invalidate("post", [kept.pk])
        assert listed() == urls([*keys, kept.pk, deleted.pk])
        with block():
            deleted.delete()
        keys.append(kept.pk)
        assert listed() == urls(keys)
    assert log.errors == []
    assert 1 <= len(log.warnings) <= (2 if name == "in_atomic_block" else 1), log.warnings


@committing
def test_without_a_wrapper_writes_show_at_expiry(monkeypatch, later, log):
    name = "execute_wrappers"
    monkeypatch.setitem(vars(connections["default"]), name, [])
    changed = Changed(connection_class(), name, GONE)
    monkeypatch.setattr(connection_class(), name, changed, raising=False)
    monkeypatch.delattr(connection, "_sitemaps_watcher")
    watcher_of(connections["default"])
    register(Page)
    Page.objects.create(pk=1)
    assert listed() == urls([1])
    Page.objects.create(pk=2)
    assert listed() == urls([1])
    later(hours=1)
    assert listed() == urls([1, 2])
    assert len(log.warnings) == 1


@pytest.mark.parametrize("new", [GONE, {}], ids=["gone", "a dict"])
def test_without_the_resolvers_patterns_a_route_is_still_reversed(new, monkeypatch, log):
    monkeypatch.setattr(URLResolver, "reverse_dict", Changed(URLResolver, "reverse_dict", new))
    register(Page, location=Route("page", args=[F("pk")]))
    Page.objects.create(pk=1)
    assert listed() == urls([1])
    assert log.errors == []
    assert len(log.warnings) == 1


def test_without_the_models_registry_a_new_model_is_still_made(monkeypatch, log):
    monkeypatch.setattr(Options, "apps", Changed(Options, "apps", GONE), raising=False)
    state = ProjectState({("testapp", "tag"): ModelState.from_model(Tag)})
    assert state.apps.get_model("testapp", "Tag").objects.count() == 0
    assert len(log.warnings) == 1


def test_without_the_servers_loop(monkeypatch, log):
    monkeypatch.setattr(SyncToAsync, "threadlocal", None)
    private_api.set_server_loop(private_api.get_server_loop())
    assert len(log.warnings) == 1


def test_without_the_state_of_cacheops(monkeypatch, log):
    monkeypatch.setitem(sys.modules, "cacheops.transaction", None)
    with private_api.cacheops_disabled(["default"]):
        assert Tag.objects.count() == 0
    assert len(log.warnings) == 1


START_WITHOUT_CLASSES = """
import importlib, sys, types, django

class Hiding(types.ModuleType):
    def __getattribute__(self, name):
        if f"{super().__getattribute__('__name__')}.{name}" in sys.argv:
            frame = sys._getframe(1)
            while frame.f_globals["__name__"] == "django.utils.module_loading":
                frame = frame.f_back
            if frame.f_globals["__name__"].startswith("sitemaps_app"):
                raise AttributeError(name)
        return super().__getattribute__(name)

for path in sys.argv[1:]:
    importlib.import_module(path.rpartition(".")[0]).__class__ = Hiding
django.setup()

from django.core.management import call_command
from django.test import Client
from project.shop.models import Category

call_command("migrate", verbosity=0)
Category.objects.create(slug="mugs")
print(Client().get("/en/", headers={"host": "localhost"}).status_code)
"""


@pytest.mark.slow
def test_without_the_private_classes_the_site_starts_and_saves(monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "project.settings")
    monkeypatch.setenv("DATABASE_URL", "sqlite://:memory:")
    monkeypatch.setenv("CACHE_URL", "locmemcache://")
    source = inspect.getsource(private_api).replace("{_RELATED}", private_api._RELATED)
    paths = re.findall(r'= find\(f?"(.+)"\)', source)
    command = [sys.executable, "-c", START_WITHOUT_CLASSES, *paths]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.stdout == "200\n", result.stderr
    assert result.stderr.count("does not fully support") == 1
