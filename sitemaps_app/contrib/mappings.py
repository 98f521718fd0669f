"""Read the mapping made for Django's view, which may look up its keys in the database."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..protocol.entries.text import one_line
from ..sources.mishaps import Unread, mishaps, unread
from ..sources.probing import without_database

logger = logging.getLogger("sitemaps_app")


def add_members(mapping: Mapping[Any, Any], add: Callable[[Any, Any], None]) -> None:
    """Call `add` with each key and value: now or, if a query fails, once it succeeds."""

    def read() -> list[tuple[Any, Any]]:
        return [(key, mapping[key]) for key in mapping]  # Such a mapping's len() may not work.

    def add_all() -> None:
        for key, value in read():
            add(key, value)

    with without_database() as refusals, suppress(Exception):
        read()
    if not refusals:
        add_all()
        return

    label = f"{type(mapping).__module__}.{type(mapping).__qualname__}"
    try:
        add_all()
        outcome = "keys that are added later are missed until a restart"
    except Exception as error:  # Before the first `migrate`, say.
        outcome = f"none of its sitemaps is listed, as that failed ({one_line(error)})"
        unread[label] = Unread(one_line(error), add_all)
        logger.error("%s reads the database at start-up; %s.", label, outcome)
    mishaps[label] = (
        "W204",
        f"This mapping reads the database at start-up, so {outcome}.",
        "Register a dict with fixed keys, or one Sitemap whose items() gives the rows of all keys.",
    )
