"""Checks of SITEMAPS_ROBOTS."""

import inspect
from collections.abc import Iterator
from contextlib import suppress

from django.core.checks import CheckMessage

from ..conf.origins import Origin, valid_origins
from ..conf.robots import RobotsFilter, Rules, call_for_rules
from ..conf.settings import setting
from ..protocol.entries.text import one_line
from ..protocol.entries.urls import ANY_ORIGIN
from ..sources.probing import without_database
from .messages import message

_ROBOTS_BYTES = 512_000  # Crawlers need read no more.


def check_index_is_open(index: str) -> Iterator[CheckMessage]:
    hint = 'Add "/sitemap" to "allow". For a staging site, set SITEMAPS_BLOCK_CRAWLERS instead.'
    for name, rules in _all_rules().items():
        gate = RobotsFilter(Origin(ANY_ORIGIN), rules) if isinstance(rules, Rules) else None
        if gate and gate.is_closed(ANY_ORIGIN + index):
            text = f"{name} closes the sitemap index to Googlebot and Bingbot."
            yield message("W004", text, hint)


def check_rules() -> Iterator[CheckMessage]:
    hint = 'Write it like {"*": {"disallow": ["/admin/"], "allow": [], "crawl_delay": 5}}.'
    for name, rules in _all_rules().items():
        if isinstance(rules, Exception):
            fix = "Have it take an origin and return a dict, for every origin."
            yield message("E011", f"{name} fails: {one_line(rules)}.", fix)
            continue
        for fault in rules.faults:
            yield message("E005", f"{name}: {fault}.", hint)
        if len(rules.text()) > _ROBOTS_BYTES - 10_000:
            text = f"{name} fills the 500 KiB that crawlers read of a robots.txt."
            yield message("E006", text, "Join rules with the * wildcard.")


def _all_rules() -> dict[str, Rules | Exception]:
    """A function is tried on each listed origin. One that needs the database is left alone."""
    if not callable(declared := setting("SITEMAPS_ROBOTS")):
        return {"SITEMAPS_ROBOTS": Rules(declared)}
    try:
        with suppress(ValueError):  # Some built-in functions have no signature to read.
            inspect.signature(declared).bind(None)
    except TypeError as error:
        return {"SITEMAPS_ROBOTS": error}
    found: dict[str, Rules | Exception] = {}
    for origin in valid_origins():
        with without_database() as refusals:
            try:
                rules: Rules | Exception = call_for_rules(declared, origin)
            except Exception as error:
                rules = error
        if not refusals:
            found[f"SITEMAPS_ROBOTS for {origin.url}"] = rules
    return found
