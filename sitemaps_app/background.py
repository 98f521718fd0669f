"""Wrap Django's task framework, which on Django 5.2 is the optional django-tasks package."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Generic, NoReturn, ParamSpec, Protocol, TypeVar

import django
from django.core.exceptions import ImproperlyConfigured

from .formats.values import one_line

P = ParamSpec("P")
T_co = TypeVar("T_co", covariant=True)

_MODULE = "django.tasks" if django.VERSION >= (6, 0) else "django_tasks"
_INSTALL = 'pip install "django-tasks>=0.12"'


class Task(Protocol[P, T_co]):
    def call(self, *args: P.args, **kwargs: P.kwargs) -> T_co: ...

    def enqueue(self, *args: P.args, **kwargs: P.kwargs) -> Any: ...


class TasksUnusable(ImproperlyConfigured):
    """Tasks cannot be enqueued. The message gives the cause and the fix."""


def task(function: Callable[P, T_co]) -> Task[P, T_co]:
    """Make a module-level function a task of the default backend and queue."""
    try:
        made: Task[P, T_co] = import_module(_MODULE).task(function)
    except Exception:  # require_framework() tells why.
        return _CallOnly(function)
    return made


class _CallOnly(Generic[P, T_co]):
    """Stand in for a task when there is no usable task backend.

    Celery imports every app's `tasks` module, so that import must never fail.
    """

    def __init__(self, function: Callable[P, T_co]) -> None:
        self._function = function

    def call(self, *args: P.args, **kwargs: P.kwargs) -> T_co:
        return self._function(*args, **kwargs)

    def enqueue(self, *args: P.args, **kwargs: P.kwargs) -> NoReturn:
        require_framework()
        raise TasksUnusable("TASKS could not be used when this task was imported. Restart.")


def has_framework() -> bool:
    return find_spec(_MODULE) is not None


def require_framework() -> None:
    """Raise TasksUnusable unless the default backend accepts tasks."""
    _default_backend()


def runs_in_background() -> bool:
    """Return True if an enqueued task goes to a worker."""
    try:
        backend = _default_backend()
    except TasksUnusable:
        return False
    # By name, as a site on Django 6 may still use django-tasks' copies of these two.
    kinds = {kind.__name__ for kind in type(backend).__mro__}
    return kinds.isdisjoint({"ImmediateBackend", "DummyBackend"})


def _default_backend() -> object:
    # Imported late: the import patches Django or adds system checks, and most sites need neither.
    if not has_framework():
        raise TasksUnusable(
            "On Django 5.2, background tasks need the package django-tasks, which the extra "
            f'"tasks" brings. Install it with: {_INSTALL}'
        )
    try:
        framework = import_module(_MODULE)
        if hasattr(framework, "task_backends"):
            framework.task(_trial)  # The backend validates each task as it is declared.
            return framework.task_backends["default"]
    except Exception as error:
        raise TasksUnusable(
            f"TASKS cannot take a task ({one_line(error)}). It needs a backend named 'default', "
            f"made for {_MODULE}, with 'default' among its QUEUES."
        ) from error
    raise TasksUnusable(
        "The installed django-tasks is older than 0.9. Upgrade it, unless another package pins "
        f"it, as Wagtail 7.0 does: {_INSTALL}"
    )


def _trial() -> None:
    pass
