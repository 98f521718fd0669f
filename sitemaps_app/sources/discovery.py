"""Import each sitemaps.py at start-up, and inspect a site's code without using the database."""

import inspect
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from traceback import extract_tb
from typing import Any, NamedTuple, NoReturn

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.core.signals import request_started
from django.db import Error as DatabaseError
from django.db import connections
from django.dispatch import receiver
from django.urls import get_urlconf, set_urlconf
from django.utils.module_loading import module_has_submodule

from ..formats.values import one_line
from . import registry
from .kinds import CheckResult

logger = logging.getLogger("sitemaps_app")

STARTED = time.time()  # When this process loaded the site's code.

_SIGNATURE_OPTIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _SIGNATURE_OPTIONS["annotation_format"] = Format.STRING

_CONNECTION_METHODS = ("connect", "cursor", "chunked_cursor", "temporary_connection")

# What went wrong at start-up without stopping it, by the dotted name of the module or class at
# fault. A system check reports each.
startup_errors: dict[str, CheckResult] = {}
_retrying = threading.Lock()


class FailedImport(NamedTuple):
    """Hold why a module registered no sources at start-up, and how to try again."""

    error: str
    register: Callable[[], object]


# The start-up errors that left sources unregistered.
failed_imports: dict[str, FailedImport] = {}


class SourcesMissing(Exception):  # noqa: N818
    pass


def discover() -> None:
    """Import the sitemaps.py of each installed app, and the one beside the URLconf."""
    for name in dict.fromkeys(each for each in sitemaps_modules() if each not in startup_errors):
        try:
            import_module(name)
        except Exception as error:
            is_ours = _mentions_the_app(name, error)
            if isinstance(error, DatabaseError | ObjectDoesNotExist):  # Before `migrate`, say.
                hint = "Move its queries into items(): the module is imported at every start-up."
            elif is_ours:
                raise
            else:
                hint = "Fix it. If it is another package's and you do not use it, silence this."
            text = f"It cannot be imported ({one_line(error)}), so it is skipped."
            logger.error("%s: %s", name, text)
            startup_errors[name] = ("W040", text, hint)
            if is_ours:
                failed_imports[name] = FailedImport(one_line(error), partial(import_module, name))


def require_every_source() -> None:
    """Raise if a source failed to load, as an index or an export would then drop its pages."""
    for name, (error, _) in list(failed_imports.items()):
        raise SourcesMissing(
            f"The sources of {name} are missing, as a query failed at start-up ({error}). "
            "Each request for a sitemap tries it again. Move the query into items()."
        )


def retry_missing_sources() -> None:
    """Register the sources that a failed query kept out at start-up, if it now succeeds."""
    if not (failed_imports and _retrying.acquire(blocking=False)):
        return
    try:
        for name, (_, register) in list(failed_imports.items()):
            try:
                register()
            except Exception as error:
                failed_imports[name] = FailedImport(one_line(error), register)
                continue
            finally:
                _drop_earlier_attempts()
            del failed_imports[name]
            startup_errors.pop(name, None)
    finally:
        _retrying.release()


@receiver(request_started)
def _retry_for_request(environ: Any = None, scope: Any = None, **_: Any) -> None:
    # Here, as at start-up, no middleware has run, and the URL has yet to be matched to a source.
    # The site's other pages must not wait for the query.
    if not failed_imports:
        return
    path = (scope or {}).get("path") or (environ or {}).get("PATH_INFO", "")
    if "sitemap" in path:
        retry_missing_sources()


def probe(read: Callable[[], Any], fallback: Any = None) -> Any:
    """Call a site's code at start-up, without a database or URLs. Return `fallback` if it raises.

    A system check or a build reports the error later.
    """
    urlconf = get_urlconf()
    # A reverse() would load the site's URLs before the admin has found its models.
    set_urlconf(_NoUrls)  # type: ignore[arg-type]
    try:
        with without_database():
            return read()
    except Exception:
        return fallback
    finally:
        set_urlconf(urlconf)


@contextmanager
def without_database() -> Iterator[list[None]]:
    """Make every query raise, for start-up and system checks.

    Yield a list that grows with each refused query, since the site's code may swallow the
    exception.
    """
    refusals: list[None] = []

    def refuse(*_: Any) -> NoReturn:
        refusals.append(None)
        raise RuntimeError("The database is closed to sitemaps during start-up and system checks.")

    # An execute_wrapper() would come too late to keep a connection from being opened.
    states = []
    for alias in connections:
        with suppress(Exception):  # An alias that is never used may lack its driver.
            states.append(vars(connections[alias]))
    before = [
        {name: state[name] for name in _CONNECTION_METHODS if name in state} for state in states
    ]
    for state in states:
        state.update(dict.fromkeys(_CONNECTION_METHODS, refuse))
    try:
        yield refusals
    finally:
        for state, own in zip(states, before, strict=True):
            for name in _CONNECTION_METHODS:
                del state[name]
            state.update(own)


def signature(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """Return a function's signature without evaluating its annotations.

    From Python 3.14, `inspect.signature()` raises NameError for an annotation that is imported only
    under TYPE_CHECKING. `django.utils.inspect.signature()` avoids that, but early Django 5.2 lacks
    it.
    """
    return inspect.signature(function, follow_wrapped=follow_wrapped, **_SIGNATURE_OPTIONS)


class _NoUrls:
    urlpatterns: list[Any] = []


def _drop_earlier_attempts() -> None:
    """Replace the sources that a half-imported module registered with those of its retry."""
    for first in list(registry.sources.values()):
        if first.duplicates and first.duplicates[-1].label == first.label:
            registry.sources[first.name] = first.duplicates[-1]


def sitemaps_modules() -> Iterator[str]:
    for config in apps.get_app_configs():
        if module_has_submodule(config.module, "sitemaps"):
            yield f"{config.name}.sitemaps"
    urlconf = getattr(settings, "ROOT_URLCONF", None)
    if not isinstance(urlconf, str):
        return
    package, dot, _ = urlconf.rpartition(".")
    name = f"{package}{dot}sitemaps"
    file = _file_of(name)
    # With no package, the name could belong to anything on the path.
    if file and (package or _folder(file) == _folder(_file_of(urlconf))):
        yield name


def _mentions_the_app(name: str, error: Exception) -> bool:
    """Return True if the module, its package or the code that raised may register a source."""
    file = _file_of(name)
    if not file:
        return True
    files = list(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]
    files += (Path(frame.filename) for frame in extract_tb(error.__traceback__)[1:])
    own = Path(__file__).parents[1] / "cache"  # Every query passes through a wrapper there.
    return any(
        each.is_file() and each.parent != own and b"sitemaps_app" in each.read_bytes()
        for each in files
    )


def _file_of(name: str) -> Path | None:
    with suppress(ImportError, ValueError):  # Django reports a ROOT_URLCONF that is not there.
        spec = find_spec(name)
        if spec and spec.origin:
            return Path(spec.origin)
    return None


def _folder(file: Path | None) -> Path | None:
    """Return the directory that holds a module or a package."""
    if file is None:
        return None
    return file.parent.parent if file.stem == "__init__" else file.parent
