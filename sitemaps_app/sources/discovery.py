"""Import each sitemaps.py: those of the installed apps, and the one beside the URLconf."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from traceback import extract_tb

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.db import Error as DatabaseError
from django.utils.module_loading import module_has_submodule

from ..protocol.entries.text import one_line
from .mishaps import Unread, mishaps, unread

logger = logging.getLogger("sitemaps_app")


def discover() -> None:
    for name in dict.fromkeys(each for each in _modules() if each not in mishaps):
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
            mishaps[name] = ("W040", text, hint)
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
    own = Path(__file__).parents[1] / "caching"  # Every query passes through a wrapper there.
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
