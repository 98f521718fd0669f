"""Django's task framework, which on Django 5.2 is an extra. Nothing else imports it."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Generic, NoReturn, ParamSpec, Protocol, TypeVar

import django
from django.core.exceptions import ImproperlyConfigured

P = ParamSpec("P")
T_co = TypeVar("T_co", covariant=True)

_MODULE = "django.tasks" if django.VERSION >= (6, 0) else "django_tasks"
_framework = import_module(_MODULE) if find_spec(_MODULE) else None


class Task(Protocol[P, T_co]):
    def call(self, *args: P.args, **kwargs: P.kwargs) -> T_co: ...

    def enqueue(self, *args: P.args, **kwargs: P.kwargs) -> Any: ...


class MissingExtra(ImproperlyConfigured):
    def __init__(self) -> None:
        super().__init__(
            "On Django 5.2, background tasks need the package django-tasks, which the extra "
            '"tasks" brings. Install it with: pip install "django-tasks>=0.12"'
        )


class _CallOnly(Generic[P, T_co]):
    """Celery imports every app's `tasks` module, so that must load without the extra."""

    def __init__(self, function: Callable[P, T_co]) -> None:
        self._function = function

    def call(self, *args: P.args, **kwargs: P.kwargs) -> T_co:
        return self._function(*args, **kwargs)

    def enqueue(self, *args: P.args, **kwargs: P.kwargs) -> NoReturn:
        raise MissingExtra


def task(function: Callable[P, T_co]) -> Task[P, T_co]:
    """Decorate a module-level function, for the default backend and queue."""
    return _framework.task(function) if _framework else _CallOnly(function)


def require_framework() -> None:
    if _framework is None:
        raise MissingExtra


def runs_in_background() -> bool:
    """Whether a task that is enqueued goes to a worker."""
    if _framework is None:
        return False
    # By name, as a site on Django 6 may still use django-tasks' copies of these two.
    kinds = {kind.__name__ for kind in type(_framework.task_backends["default"]).__mro__}
    return kinds.isdisjoint({"ImmediateBackend", "DummyBackend"})
