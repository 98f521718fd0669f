"""Keep the app's own faults from failing the site's queries and commits."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

logger = logging.getLogger("sitemaps_app")

P = ParamSpec("P")


def harmless(function: Callable[P, None]) -> Callable[P, None]:
    """Log errors in code that runs inside the site's own query or commit, which must go through."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            function(*args, **kwargs)
        except Exception:
            logger.exception("A change was saved, but the sitemaps or IndexNow missed it.")

    return guarded
