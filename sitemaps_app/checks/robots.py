"""Checks of SITEMAPS_ROBOTS."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from django.core.checks import CheckMessage

from ..conf.origins import Origin, valid_origins
from ..conf.robots import Rules, call_for_rules
from ..conf.settings import setting
from ..protocol.entries.text import one_line
from ..protocol.robots.reading import MAX_BYTES, SEARCH_CRAWLERS, crawler_name, read_robots_txt
from ..sources import registry
from ..sources.probing import without_database
from ..sources.signatures import signature
from .language_prefixes import check_language_prefixes
from .messages import message

_WORDS = re.compile(r"[A-Za-z_-]+(?:[ ./]+[A-Za-z][A-Za-z_-]*)+")
_STAGING = "For a staging site, set SITEMAPS_BLOCK_CRAWLERS instead."


def check_crawlers_are_allowed(**_: Any) -> list[CheckMessage]:
    if not setting("SITEMAPS_BLOCK_CRAWLERS"):
        return []
    text = "SITEMAPS_BLOCK_CRAWLERS is on, so robots.txt closes the whole site to crawlers."
    return [message("W050", text, "Turn it off on the live site. On staging, silence this check.")]


def check_index_is_open(index: str) -> Iterator[CheckMessage]:
    """And the files that it lists, and the site as a whole."""
    for name, origin, rules in _all_rules():
        if isinstance(rules, Rules):
            yield from _closures(name, origin, rules, index)
            yield from check_language_prefixes(name, rules)


def _closures(name: str, origin: Origin | None, rules: Rules, index: str) -> Iterator[CheckMessage]:
    robots, stem = read_robots_txt(rules.text()), index.removesuffix(".xml")
    crawlers = {crawler: robots.access(crawler) for crawler in SEARCH_CRAWLERS}
    if all(access.closing_rule(index) for access in crawlers.values()):
        text = f"{name} closes the sitemap index to Googlebot and Bingbot."
        yield message("W004", text, f'Add "{stem}" to "allow". {_STAGING}')
        return
    sources = registry.sources_on(origin) if origin else registry.sources.values()
    files = [index, *(f"{stem}-{quote(each.name, errors='replace')}-1.xml" for each in sources)]
    misnamed = {crawler_name(agent).lower() for agent in rules.agents if _meant_name(agent)}
    closures: dict[tuple[str, str, str], list[str]] = {}
    for crawler, access in crawlers.items():
        if crawler.lower() in misnamed:  # W030 gives the cause.
            continue
        opens_pages = any(not pattern.startswith(stem) for pattern in access.allowed)
        if access.closing_rule("/") in ("/", "/*") and not opens_pages:
            hint = f"If that is not meant, disallow only the folders to be closed. {_STAGING}"
            closures.setdefault(("W032", "every page", hint), []).append(crawler)
        elif closed := access.closed(files):
            position, rule = next(iter(closed.items()))
            hint = f'Narrow the rule {rule!r}, or add a longer one to "allow", such as '
            hint += f"{f'{stem}*.xml'.ljust(len(rule), '*')!r}."
            closures.setdefault(("W031", f"the sitemap {files[position]}", hint), []).append(
                crawler
            )
    for (code, what, hint), barred in closures.items():
        yield message(code, f"{name} closes {what} to {' and '.join(barred)}.", hint)


def check_rules() -> Iterator[CheckMessage]:
    hint = 'Write it like {"*": {"disallow": ["/admin/"], "allow": [], "crawl_delay": 5}}.'
    for name, _, rules in _all_rules():
        if isinstance(rules, Exception):
            fix = "Have it take an origin and return a dict, for every origin."
            yield message("E011", f"{name} fails: {one_line(rules)}.", fix)
            continue
        for fault in rules.faults:
            yield message("E005", f"{name}: {fault}.", hint)
        for agent in rules.agents:
            if meant := _meant_name(agent):
                text = f"{name}: {agent!r} is read as {crawler_name(agent)!r}."
                fix = f"A crawler's name ends at a space, a dot or a slash. Write {meant!r}."
                yield message("W030", text, fix)
        if len(rules.text().encode()) > MAX_BYTES - 10_000:
            text = f"{name} fills the 500 KiB that crawlers read of a robots.txt."
            yield message("E006", text, "Join rules with the * wildcard.")


def _meant_name(agent: str) -> str | None:
    """For a name in several words, if it is Google's or Bing's. Some others' do have spaces."""
    words = _WORDS.match(agent)
    if not words or not re.search("google|^bing", words[0], re.IGNORECASE):
        return None
    return re.sub(r"(?i)^(google|bing)-bot", r"\1bot", re.sub(r"[ ./-]+", "-", words[0]))


def _all_rules() -> list[tuple[str, Origin | None, Rules | Exception]]:
    """A function is tried on each listed origin. One that needs the database is left alone."""
    if not callable(declared := setting("SITEMAPS_ROBOTS")):
        return [("SITEMAPS_ROBOTS", None, Rules(declared))]
    try:
        with suppress(ValueError):  # Some built-in functions have no signature to read.
            signature(declared).bind(None)
    except TypeError as error:
        return [("SITEMAPS_ROBOTS", None, error)]
    found: list[tuple[str, Origin | None, Rules | Exception]] = []
    for origin in valid_origins():
        with without_database() as refusals:
            try:
                rules: Rules | Exception = call_for_rules(declared, origin)
            except Exception as error:
                rules = error
        if not refusals:
            found.append((f"SITEMAPS_ROBOTS for {origin.url}", origin, rules))
    return found
