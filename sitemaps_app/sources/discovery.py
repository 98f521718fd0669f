"""Import each sitemaps.py at start-up, and inspect users' code without a database."""

import inspect
import logging
import sys
import threading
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

# -- Read a function's signature without evaluating its annotations.
#
# From Python 3.14, `inspect.signature()` raises NameError for an annotation that is imported only
# under TYPE_CHECKING. `django.utils.inspect.signature()` avoids that, but early Django 5.2
# lacks it.


_OPTIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _OPTIONS["annotation_format"] = Format.STRING


def signature(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    return inspect.signature(function, follow_wrapped=follow_wrapped, **_OPTIONS)


# -- Call a user's code at start-up or in a system check, where no database may be touched.


_WAYS_IN = ("connect", "cursor", "chunked_cursor", "temporary_connection")


@contextmanager
def without_database() -> Iterator[list[None]]:
    """Yields a list that grows with each refusal, since the code may swallow the exception."""
    refusals: list[None] = []

    def refuse(*_: Any) -> NoReturn:
        refusals.append(None)
        raise RuntimeError("The database is closed to sitemaps during start-up and system checks.")

    # An execute_wrapper() would come too late to keep a connection from being opened.
    states = []
    for alias in connections:
        with suppress(Exception):  # An alias that is never used may lack its driver.
            states.append(vars(connections[alias]))
    before = [{name: state[name] for name in _WAYS_IN if name in state} for state in states]
    for state in states:
        state.update(dict.fromkeys(_WAYS_IN, refuse))
    try:
        yield refusals
    finally:
        for state, own in zip(states, before, strict=True):
            for name in _WAYS_IN:
                del state[name]
            state.update(own)


class _NoUrls:
    urlpatterns: list[Any] = []


def probe(read: Callable[[], Any], fallback: Any = None) -> Any:
    """Run the user's code at start-up. A system check or a build reports why it fails."""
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


# -- What went wrong at start-up without stopping it. A system check reports each.


class Unread(NamedTuple):
    error: str
    register: Callable[[], object]  # Tries again to register the missing sources.


startup_errors: dict[str, CheckResult] = {}  # By the dotted name of the module or class at fault.
# Those of them whose sources are missing, with the error.
unread: dict[str, Unread] = {}
_retrying = threading.Lock()


class SourcesMissing(Exception):  # noqa: N818
    pass


def require_every_source() -> None:
    """Without some of them, an index or an export would say that their pages are gone."""
    for name, (error, _) in list(unread.items()):
        raise SourcesMissing(
            f"The sources of {name} are missing, as a query failed at start-up ({error}). "
            "Each request for a sitemap tries it again. Move the query into items()."
        )


def retry_missing_sources() -> None:
    """Register the sources that a failed query kept out at start-up, if it now succeeds."""
    if not (unread and _retrying.acquire(blocking=False)):
        return
    try:
        for name, (_, register) in list(unread.items()):
            try:
                register()
            except Exception as error:
                unread[name] = Unread(one_line(error), register)
                continue
            finally:
                _drop_earlier_attempts()
            del unread[name]
            startup_errors.pop(name, None)
    finally:
        _retrying.release()


def _drop_earlier_attempts() -> None:
    """Replace what a module registered before its query failed, as that lacks the later names."""
    for first in list(registry.sources.values()):
        if first.duplicates and first.duplicates[-1].label == first.label:
            registry.sources[first.name] = first.duplicates[-1]


@receiver(request_started)
def _retry_for_request(environ: Any = None, scope: Any = None, **_: Any) -> None:
    # Here, as at start-up, no middleware has run, and the URL has yet to be matched to a source.
    # The site's other pages must not wait for the query.
    if unread and "sitemap" in ((scope or {}).get("path") or (environ or {}).get("PATH_INFO", "")):
        retry_missing_sources()


# -- Import each sitemaps.py: those of the installed apps, and the one beside the URLconf.


logger = logging.getLogger("sitemaps_app")


def discover() -> None:
    for name in dict.fromkeys(each for each in _modules() if each not in startup_errors):
        try:
            import_module(name)
        except Exception as error:
            is_ours = _mentions_the_app(name, error)
            if isinstance(error, DatabaseError | ObjectDoesNotExist):  # Before `migrate`, say.
                hint = "Move its queries into items(): the module is imported at every start-up."
            elif is_ours:
                raise
            else:
                hint = "Mend it. If it is another package's and you do not use it, silence this."
            text = f"It cannot be imported ({one_line(error)}), so it is passed over."
            logger.error("%s: %s", name, text)
            startup_errors[name] = ("W040", text, hint)
            if is_ours:
                unread[name] = Unread(one_line(error), partial(import_module, name))


def _modules() -> Iterator[str]:
    for config in apps.get_app_configs():
        if module_has_submodule(config.module, "sitemaps"):
            yield f"{config.name}.sitemaps"
    if not isinstance(urlconf := getattr(settings, "ROOT_URLCONF", None), str):
        return
    package, dot, _ = urlconf.rpartition(".")
    name = f"{package}{dot}sitemaps"
    # With no package, the name could belong to anything on the path.
    if (file := _file_of(name)) and (package or _folder(file) == _folder(_file_of(urlconf))):
        yield name


def _mentions_the_app(name: str, error: Exception) -> bool:
    """Whether the module, its package or the code that raised may register a source."""
    if not (file := _file_of(name)):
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
        if (spec := find_spec(name)) and spec.origin:
            return Path(spec.origin)
    return None


def _folder(file: Path | None) -> Path | None:
    """Where the module or the package lies."""
    return file and (file.parent.parent if file.stem == "__init__" else file.parent)
