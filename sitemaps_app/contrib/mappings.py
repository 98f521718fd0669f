"""Read the mapping made for Django's view, which may look up its keys in the database."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..protocol.entries.text import one_line
from ..sources.mishaps import mishaps, unread
from ..sources.probing import without_database

logger = logging.getLogger("sitemaps_app")


def members(mapping: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    def read() -> list[tuple[Any, Any]]:
        return [(key, mapping[key]) for key in mapping]  # Such a mapping's len() may not work.

    with without_database() as refusals, suppress(Exception):
        found = read()
        if not refusals:
            return found
    if not refusals:
        return read()  # For its own exception.

    label = f"{type(mapping).__module__}.{type(mapping).__qualname__}"
    try:
        found, outcome = read(), "keys that are added later are missed until a restart"
    except Exception as error:  # Before the first `migrate`, say.
        found, outcome = [], f"none of its sitemaps is listed, as that failed ({one_line(error)})"
        unread[label] = one_line(error)
        logger.error("%s reads the database at start-up; %s.", label, outcome)
    mishaps[label] = (
        "W204",
        f"This mapping reads the database at start-up, so {outcome}.",
        "Register a dict with fixed keys, or one Sitemap whose items() gives the rows of all keys.",
    )
    return found
