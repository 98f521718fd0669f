"""Hash the files that define a source, so that a deploy which changes its URLs is noticed."""

from __future__ import annotations

import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from weakref import WeakKeyDictionary

from django.apps import apps
from django.conf import settings

from ..sources.discovery import STARTED, sitemaps_modules
from ..sources.registry import Registration

_digests: WeakKeyDictionary[Registration, str] = WeakKeyDictionary()


def code_digest(source: Registration) -> str:
    """Return a hash of the source's classes and methods, the models and each sitemaps.py."""
    if source not in _digests:
        _digests[source] = _hash([_shared_digest(), *_file_digests({*_own_modules(source)})])
    return _digests[source]


def _own_modules(source: Registration) -> Iterator[str]:
    for owner in filter(None, [source.source_class, source.sender, source.model]):
        yield from (base.__module__ for base in owner.__mro__)
    for value in vars(source.source_class).values():  # Functions that were given as keywords.
        function = value.__func__ if isinstance(value, staticmethod) else value
        function = function.func if isinstance(function, partial) else function
        if inspect.isroutine(function):
            yield getattr(function, "__module__", "")


@cache
def _shared_digest() -> str:
    """Cover every model, since a URL may come from a related row, or from a row in a list."""
    declaring = [settings.ROOT_URLCONF, *sitemaps_modules()]
    bases = (base for model in apps.get_models() for base in model.__mro__)
    return _hash(_file_digests({*(base.__module__ for base in bases), *declaring}))


def _file_digests(modules: Iterable[object]) -> Iterator[str]:
    for name in sorted(map(str, modules)):
        path = getattr(sys.modules.get(name), "__file__", None)
        try:
            if path:
                yield _file_digest(path, Path(path).stat().st_mtime)
        except OSError:  # It lies in an archive, or a later deploy has removed it.
            continue


@cache
def _file_digest(path: str, modified: float) -> str:
    digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()
    # A file that was replaced under a running process is not the code that it runs.
    return f"{digest} replaced" if modified > STARTED else digest


def _hash(parts: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]
