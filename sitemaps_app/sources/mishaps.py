"""What went wrong at start-up without stopping it. A system check reports each."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from django.core.signals import request_started
from django.dispatch import receiver

from ..protocol.entries.text import one_line
from . import registry
from .kinds import CheckResult


class Unread(NamedTuple):
    error: str
    register: Callable[[], object]  # Tries again to register the missing sources.


mishaps: dict[str, CheckResult] = {}  # By the dotted name of the module or class at fault.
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
            mishaps.pop(name, None)
    finally:
        _retrying.release()


def _drop_earlier_attempts() -> None:
    """Replace what a module registered before its query failed, as that lacks the later names."""
    for first in list(registry.sources.values()):
        if first.rivals and first.rivals[-1].label == first.label:
            registry.sources[first.name] = first.rivals[-1]


@receiver(request_started)
def _retry_for_request(environ: Any = None, scope: Any = None, **_: Any) -> None:
    # Here, as at start-up, no middleware has run, and the URL has yet to be matched to a source.
    # The site's other pages must not wait for the query.
    if unread and "sitemap" in ((scope or {}).get("path") or (environ or {}).get("PATH_INFO", "")):
        retry_missing_sources()
