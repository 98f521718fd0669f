"""Send a build's queries past the packages that cache them, so that it sees what it reads."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.apps import apps
from django.db import connections

from .. import private_api


@contextmanager
def without_query_caches() -> Iterator[None]:
    """Turn off django-cachalot and django-cacheops for this thread, within a `with` block."""
    with ExitStack() as stack:
        if apps.is_installed("cachalot"):
            from cachalot.api import cachalot_disabled

            disabled = cachalot_disabled()
            disabled.__enter__()
            # If it heard of an exception, it would leave the site's own queries uncached.
            stack.callback(disabled.__exit__, None, None, None)
        if apps.is_installed("cacheops"):
            stack.enter_context(private_api.cacheops_disabled(list(connections)))
        yield
