"""Every use of a private name of Django or asgiref in the site's queries, commits and start-up.

This is the file to read when a new version of either comes out, and `tests/test_private_api.py`
names any function that it has broken. Each function says what it buys, and what happens without it.
None of them raises: it logs one warning, and gives an answer that costs speed, or freshness until a
file expires. The internals of `QuerySet` that only a build reads are not here: they fail it.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from importlib import import_module
from types import FrameType
from typing import Any, NoReturn

from asgiref.sync import SyncToAsync
from django.apps import apps
from django.db.models import Model
from django.dispatch import Signal
from django.utils.module_loading import import_string
from django.utils.translation import get_language

logger = logging.getLogger("sitemaps_app")

_FRAMES_TO_SAVE = 30  # Enough for the wrappers of several other packages.
_warned: set[str] = set()


def warn_once(name: str, error: Exception, consequence: str) -> None:
    """Log that a private name has changed, and what that means for the site."""
    if consequence not in _warned:
        _warned.add(consequence)
        logger.warning(
            "django-sitemaps-app does not fully support this version of Django or of another "
            "package, so %s. Please upgrade it. (%s: %r)",
            consequence,
            name,
            error,
        )


# Imports


class _Missing(type):
    """The type of a name that is gone. To call it, or to test for it, fails."""

    def _fail(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise ImportError(f"This version of Django has no {cls.__name__}.")

    __call__ = __instancecheck__ = __subclasscheck__ = _fail


def find(path: str) -> Any:
    """Import a private name that builds need. Without it they may fail, but the site starts."""
    try:
        return import_string(path)
    except ImportError as error:
        warn_once("find", error, "sitemaps may be slower to build, or fail")
        return _Missing(path, (), {})


_RELATED = "django.db.models.fields.related_descriptors"

# To tell whether a queryset or a field does anything unusual, and to make instances quickly.
DeferredAttribute = find("django.db.models.query_utils.DeferredAttribute")
FileDescriptor = find("django.db.models.fields.files.FileDescriptor")
ForeignKeyDeferredAttribute = find(f"{_RELATED}.ForeignKeyDeferredAttribute")
ForwardManyToOneDescriptor = find(f"{_RELATED}.ForwardManyToOneDescriptor")
ForwardOneToOneDescriptor = find(f"{_RELATED}.ForwardOneToOneDescriptor")
ImageFileDescriptor = find("django.db.models.fields.files.ImageFileDescriptor")
ModelState = find("django.db.models.base.ModelState")
# To tell what a queryset's rows are.
Col = find("django.db.models.expressions.Col")
FlatValuesListIterable = find("django.db.models.query.FlatValuesListIterable")
ModelIterable = find("django.db.models.query.ModelIterable")
NamedValuesListIterable = find("django.db.models.query.NamedValuesListIterable")
ValuesListIterable = find("django.db.models.query.ValuesListIterable")
# To read the URL patterns.
DEFAULT_CONVERTERS = find("django.urls.converters.DEFAULT_CONVERTERS")
get_ns_resolver = find("django.urls.resolvers.get_ns_resolver")
is_language_prefix_patterns_used = find("django.conf.urls.i18n.is_language_prefix_patterns_used")


# Queries


def add_execute_wrapper(connection: Any, wrapper: Callable[..., Any]) -> None:
    """Wrap a connection's statements until further notice. Without it, no write is seen.

    The public `execute_wrapper()` ends by removing the last wrapper, whoever added that. A
    connection often opens inside such a block, so this wrapper goes to the front.
    """
    try:
        connection.execute_wrappers.insert(0, wrapper)
    except Exception as error:
        warn_once("add_execute_wrapper", error, "writes show only when the sitemaps expire")


def remove_execute_wrapper(connection: Any, wrapper: Callable[..., Any]) -> None:
    """Undo `add_execute_wrapper()`."""
    try:
        connection.execute_wrappers.remove(wrapper)
    except Exception as error:
        warn_once("remove_execute_wrapper", error, "writes show only when the sitemaps expire")


def instance_being_inserted() -> Model | None:
    """Return the instance whose `save()` sends the present INSERT, to learn its key afterwards.

    Only the call stack can tell: `bulk_create()` sends the same SQL, and a flag set in `pre_save`
    would outlive a save that fails. Without it, a new row makes all of its source's sections stale.
    """
    try:
        name = Model._do_insert.__name__  # type: ignore[attr-defined]
        frame: FrameType | None = sys._getframe()
        for _ in range(_FRAMES_TO_SAVE):
            if frame is None:
                break
            if frame.f_code.co_name == name:
                instance: Model = frame.f_locals["self"]
                return instance
            frame = frame.f_back
    except Exception as error:
        warn_once("instance_being_inserted", error, "a new row rebuilds all of its sitemaps")
    return None


def has_receivers(signal: Signal) -> bool:
    """Check whether a signal has a receiver for any sender, and has not been muted.

    Without it, one is assumed. A save under a muted `post_save` then shows after the next write.
    """
    try:
        return bool(signal.receivers)
    except Exception as error:
        warn_once("has_receivers", error, "a save with muted signals may show late")
        return True


# Transactions


def on_commit_first(connection: Any, callback: Callable[[], None]) -> object | None:
    """Do as `on_commit()`, but run the callback before the others. Return Django's entry for it.

    Django drops the callbacks that follow one that raises. Without this, ours may be among them.
    """
    connection.on_commit(callback, robust=True)
    try:
        entry: object = connection.run_on_commit[-1]
        connection.run_on_commit.insert(0, entry)
        connection.run_on_commit.pop()
    except Exception as error:
        warn_once("on_commit_first", error, "each write in a transaction calls the cache")
        return None
    return entry


def is_waiting_for_commit(connection: Any, entry: object) -> bool:
    """Check that an entry from `on_commit_first()` has been neither run nor rolled back.

    It lets a transaction's writes share one callback. Without it, each write has its own.
    """
    try:
        return entry is not None and entry in connection.run_on_commit
    except Exception as error:
        warn_once("is_waiting_for_commit", error, "each write in a transaction calls the cache")
        return False


def count_commit_callbacks(connection: Any) -> int:
    """Count the callbacks that wait for the commit. Without it, IndexNow adds one for each row."""
    try:
        return len(connection.run_on_commit)
    except Exception as error:
        warn_once("count_commit_callbacks", error, "each write in a transaction calls the cache")
        return 0


def is_in_atomic_block(connection: Any) -> bool:
    """Check whether an `atomic()` block is open, without connecting.

    Without it, none is assumed, so `invalidate()` does not wait for the commit.
    """
    try:
        return bool(connection.in_atomic_block)
    except Exception as error:
        warn_once("is_in_atomic_block", error, "invalidate() does not wait for the commit")
        return False


def has_autocommit_off(connection: Any) -> bool:
    """Check for an open connection with autocommit off. Unlike `get_autocommit()`, never connect.

    Without it, `invalidate()` does not wait for a commit that is made by hand.
    """
    try:
        return connection.connection is not None and not connection.autocommit
    except Exception as error:
        warn_once("has_autocommit_off", error, "invalidate() does not wait for the commit")
        return False


def will_run_commit_callbacks(connection: Any) -> bool:
    """Check that the open transaction is that of an `atomic()`, and not one committed by hand.

    Without it, each is taken for the latter, and the cache hears of it from within `commit()`.
    """
    try:
        return bool(connection.in_atomic_block and connection.commit_on_exit)
    except Exception as error:
        warn_once("will_run_commit_callbacks", error, "each transaction takes a further COMMIT")
        return False


def is_in_test_case(connection: Any) -> bool:
    """Check whether a `TestCase` holds the connection in a transaction that it will roll back."""
    return bool(blocks_of_test_case(connection))


def is_in_own_transaction(connection: Any) -> bool:
    """Check whether an `atomic()` block is open, other than those of a `TestCase`."""
    test_blocks = blocks_of_test_case(connection)
    if test_blocks:
        return len(connection.atomic_blocks) > len(test_blocks)
    return is_in_atomic_block(connection)


def blocks_of_test_case(connection: Any) -> list[Any]:
    """Return the `atomic()` blocks that a `TestCase` has opened, the innermost last.

    Without it, a site's tests are taken for production, and their writes wait for a commit.
    """
    try:
        return [block for block in connection.atomic_blocks if block._from_testcase]
    except Exception as error:
        warn_once("blocks_of_test_case", error, "sitemaps may miss the rows of a TestCase")
        return []


# Models


def all_models() -> list[type[Model]]:
    """Return every model. Without it, those of an app that is not installed are not watched."""
    try:
        return [model for app in list(apps.all_models.values()) for model in list(app.values())]
    except Exception as error:
        warn_once("all_models", error, "only the models of installed apps are watched")
        return apps.get_models(include_auto_created=True)


def is_historical_model(model: type[Model]) -> bool:
    """Check for a migration's copy of a model. Without it, each one costs a new list of tables."""
    try:
        return model._meta.apps is not apps
    except Exception as error:
        warn_once("is_historical_model", error, "migrations are slower")
        return False


# URLs


def stand_in_for_resolver(twin: Any, real: Any, reverse: Callable[..., str]) -> bool:
    """Make `twin` a copy of a URL resolver, in the active language, with another way to reverse.

    `reverse` is given Django's method, a function that returns a view's patterns, and then that
    method's arguments. Without this, which False says, a method that calls `reverse()` is slower.
    """
    try:
        copied = vars(twin).get("sitemaps_copied", {})
        # The copy lasts until Django clears its caches.
        if twin is not real and copied.get(get_language()) is not real.namespace_dict:
            if not copied:
                _copy_resolver(twin, real, reverse)
            _copy_namespaces(twin, real, reverse, "", {})
            twin.sitemaps_copied = {**copied, get_language(): real.namespace_dict}
    except Exception as error:
        warn_once("stand_in_for_resolver", error, "methods that call reverse() are slower")
        return False
    return True


def _copy_resolver(twin: Any, real: Any, reverse: Callable[..., str]) -> None:
    def djangos_reverse(*args: Any, **kwargs: Any) -> Any:
        return real._reverse_with_prefix(*args, **kwargs)

    def patterns_of(view: Any) -> Any:
        return real.reverse_dict.getlist(view)

    if not callable(real._reverse_with_prefix):
        raise TypeError("_reverse_with_prefix is no method.")
    own_reverse = partial(reverse, djangos_reverse, patterns_of)
    vars(twin).update(vars(real), _reverse_with_prefix=own_reverse)


def _copy_namespaces(
    twin: Any, real: Any, reverse: Callable[..., str], prefix: str, converters: dict[str, Any]
) -> None:
    """Give `twin` copies of the namespaces, since `reverse()` keeps a resolver for each of them."""
    namespaces = {}
    for name, (pattern, inner) in real.namespace_dict.items():
        inner_twin, inner_prefix = copy(inner), prefix + pattern
        inner_converters = {**converters, **inner.pattern.converters}
        if inner_prefix:
            pairs = tuple(inner_converters.items())
            prefixed_twin = get_ns_resolver(inner_prefix, inner_twin, pairs)
            _copy_resolver(prefixed_twin, get_ns_resolver(inner_prefix, inner, pairs), reverse)
        else:
            _copy_resolver(inner_twin, inner, reverse)
        _copy_namespaces(inner_twin, inner, reverse, inner_prefix, inner_converters)
        namespaces[name] = pattern, inner_twin
    twin._namespace_dict = {**twin._namespace_dict, get_language(): namespaces}


# Query caches


@contextmanager
def cacheops_disabled(aliases: list[str]) -> Iterator[None]:
    """Send this thread's queries past django-cacheops, as in a transaction that has written.

    Without it, a write to a related row that a build took from that cache shows only at expiry.
    """
    commits = []
    try:
        states = import_module("cacheops.transaction").transaction_states
        for alias in aliases:
            commit = states[alias].commit
            states[alias].begin()
            commits.append(commit)
            states[alias].mark_dirty()
    except Exception as error:
        warn_once("cacheops_disabled", error, "rows that django-cacheops holds may show late")
    try:
        yield
    finally:
        for commit in commits:
            commit()


# Event loops


def get_server_loop() -> dict[str, Any]:
    """Return what `async_to_sync()` finds the server's event loop by, in this thread.

    Without it, async middleware runs on a new loop for the anonymous request, as under WSGI.
    """
    return {name: value for name, value in _thread_state().items() if name.startswith("main_event")}


def set_server_loop(loop: dict[str, Any]) -> None:
    """Make `async_to_sync()` in this thread use the loop from another's `get_server_loop()`."""
    _thread_state().update(loop)


def _thread_state() -> dict[str, Any]:
    try:
        return vars(SyncToAsync.threadlocal)
    except Exception as error:
        warn_once("get_server_loop", error, "async middleware runs on an event loop of its own")
        return {}
