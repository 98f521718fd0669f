"""Import each sitemaps.py: those of the installed apps, and the one beside the URLconf."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.db import Error as DatabaseError
from django.utils.module_loading import module_has_submodule

from ..protocol.entries.text import one_line
from .mishaps import mishaps

logger = logging.getLogger("sitemaps_app")


def discover() -> None:
    for name in dict.fromkeys(_modules()):
        try:
            import_module(name)
        except Exception as error:
            if not (hint := _excuse(name, error)):
                raise
            text = f"It cannot be imported ({one_line(error)}), so it is passed over."
            logger.error("%s: %s", name, text)
            mishaps[name] = ("W040", text, hint)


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


def _excuse(name: str, error: Exception) -> str | None:
    """The fix, where the fault must not stop the start-up. A slip in a source's own code does."""
    if isinstance(error, DatabaseError | ObjectDoesNotExist):  # `migrate` has yet to run, say.
        return "Move its queries into items(): the module is imported at every start-up."
    with suppress(OSError):
        if (file := _file_of(name)) and b"sitemaps_app" not in file.read_bytes():
            return "Mend it. If it is another package's and you do not use it, silence this check."
    return None


def _file_of(name: str) -> Path | None:
    with suppress(ImportError, ValueError):  # Django reports a ROOT_URLCONF that is not there.
        if (spec := find_spec(name)) and spec.origin:
            return Path(spec.origin)
    return None


def _folder(file: Path | None) -> Path | None:
    """Where the module or the package lies."""
    return file and (file.parent.parent if file.stem == "__init__" else file.parent)
