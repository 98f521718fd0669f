"""Check the rules in SITEMAPS_ROBOTS."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.core.checks import CheckMessage
from django.urls import LocalePrefixPattern, get_resolver
from django.utils import translation

from ..conf import Origin, setting, valid_origins
from ..formats.robots_txt import MAX_BYTES, SEARCH_CRAWLERS, Access, crawler_name, read_robots_txt
from ..formats.values import one_line
from ..robots import Rules, call_for_rules
from ..sources import registry
from ..sources.discovery import signature, without_database
from ..sources.kinds import CheckResult
from .messages import message

_SEVERAL_WORDS = re.compile(r"[A-Za-z_-]+(?:[ ./]+[A-Za-z][A-Za-z_-]*)+")
_STAGING_HINT = "For a staging site, set SITEMAPS_BLOCK_CRAWLERS instead."


def check_robots() -> Iterator[CheckMessage]:
    hint = 'Write it like {"*": {"disallow": ["/admin/"], "allow": [], "crawl_delay": 5}}.'
    for name, _, rules in _robots_rules():
        if isinstance(rules, Exception):
            fix = "Have it take an origin and return a dict, for every origin."
            yield message("E011", f"{name} fails: {one_line(rules)}.", fix)
            continue
        for fault in rules.faults:
            yield message("E005", f"{name}: {fault}.", hint)
        for agent in rules.agents:
            intended = _intended_crawler_name(agent)
            if intended:
                text = f"{name}: {agent!r} is read as {crawler_name(agent)!r}."
                fix = f"A crawler's name ends at a space, a dot or a slash. Write {intended!r}."
                yield message("W030", text, fix)
        if len(rules.text().encode()) > MAX_BYTES - 10_000:
            text = f"{name} fills the 500 KiB that crawlers read of a robots.txt."
            yield message("E006", text, "Join rules with the * wildcard.")


def check_what_robots_blocks(index: str) -> Iterator[CheckMessage]:
    """Warn of robots.txt rules that block too much, or miss translated paths."""
    for name, origin, rules in _robots_rules():
        if isinstance(rules, Rules):
            yield from _check_sitemaps_are_allowed(name, origin, rules, index)
            yield from _check_language_prefixes(name, rules)


def _check_sitemaps_are_allowed(
    name: str, origin: Origin | None, rules: Rules, index: str
) -> Iterator[CheckMessage]:
    """Warn if the rules block the index, a source's sections or the whole site."""
    robots, stem = read_robots_txt(rules.text()), index.removesuffix(".xml")
    crawlers = {crawler: robots.access(crawler) for crawler in SEARCH_CRAWLERS}
    if all(access.closing_rule(index) for access in crawlers.values()):
        text = f"{name} closes the sitemap index to Googlebot and Bingbot."
        yield message("W004", text, f'Add "{stem}" to "allow". {_STAGING_HINT}')
        return
    files = [index, *_first_sections(origin, stem)]
    misnamed = _misnamed_crawlers(rules)
    crawlers_by_fault: dict[CheckResult, list[str]] = {}
    for crawler, access in crawlers.items():
        fault = _what_is_closed(access, stem, files)
        if fault and crawler.lower() not in misnamed:  # Otherwise W030 gives the cause.
            crawlers_by_fault.setdefault(fault, []).append(crawler)
    for (code, what, hint), names in crawlers_by_fault.items():
        yield message(code, f"{name} closes {what} to {' and '.join(names)}.", hint)


def _first_sections(origin: Origin | None, stem: str) -> list[str]:
    """Return the path of each source's first section."""
    sources = registry.sources_on(origin) if origin else registry.sources.values()
    return [f"{stem}-{quote(each.name, errors='replace')}-1.xml" for each in sources]


def _misnamed_crawlers(rules: Rules) -> set[str]:
    return {crawler_name(agent).lower() for agent in rules.agents if _intended_crawler_name(agent)}


def _what_is_closed(access: Access, stem: str, files: list[str]) -> CheckResult | None:
    """Say whether a crawler is kept from every page, or from one of the sitemap files."""
    opens_pages = any(not pattern.startswith(stem) for pattern in access.allowed)
    if access.closing_rule("/") in ("/", "/*") and not opens_pages:
        hint = f"If that is not meant, disallow only the folders to be closed. {_STAGING_HINT}"
        return "W032", "every page", hint
    closed = access.closed(files)
    if not closed:
        return None
    position, rule = next(iter(closed.items()))
    longer_rule = f"{stem}*.xml".ljust(len(rule), "*")
    hint = f'Narrow the rule {rule!r}, or add a longer one to "allow", such as {longer_rule!r}.'
    return "W031", f"the sitemap {files[position]}", hint


def _check_language_prefixes(name: str, rules: Rules) -> Iterator[CheckMessage]:
    """Warn of a rule such as "/cart/" that misses "/en/cart/" under i18n_patterns()."""
    robots = read_robots_txt(rules.text())
    crawlers = [access for access in dict.fromkeys(map(robots.access, rules.agents)) if access]
    if not crawlers:
        return
    missed: dict[str, str] = {}  # For each rule, a translated path that it allows.
    for (prefix, route), access in product(_translated_routes(), crawlers):
        rule = access.closing_rule(_path(route))
        # Whoever disallows "/" and allows "/en/" has the prefix in mind.
        if not rule or rule in ("/", "/*") or rule in missed:
            continue
        path = _allowed_translation(access, prefix, route)
        if path:
            missed[rule] = path
    for rule, path in missed.items():
        text = f"{name}: the rule {rule!r} misses {path}, which is under i18n_patterns()."
        hint = f"Add {f'/*{rule}'!r}, or the path in each language."
        yield message("W051", text, hint)


def _translated_routes() -> Iterator[tuple[LocalePrefixPattern, tuple[Any, ...]]]:
    """Yield each route under i18n_patterns(), after the pattern of its language prefix."""
    for resolver in get_resolver().url_patterns:
        if isinstance(resolver.pattern, LocalePrefixPattern):
            for route in _routes(resolver):
                yield resolver.pattern, route


def _routes(resolver: Any) -> Iterator[tuple[Any, ...]]:
    """Yield, for each view, the URL patterns that lead to it."""
    for entry in resolver.url_patterns:
        if hasattr(entry, "url_patterns"):
            for rest in _routes(entry):
                yield entry.pattern, *rest
        else:
            yield (entry.pattern,)


def _path(route: tuple[Any, ...]) -> str:
    return "/" + "".join(str(pattern).strip("^$") for pattern in route)


def _allowed_translation(access: Access, prefix: Any, route: tuple[Any, ...]) -> str | None:
    """Return the route's path in a language in which robots.txt allows it, if any."""
    for code, _ in settings.LANGUAGES:
        # Activating a language loads its catalogs, so skip those that are clearly disallowed.
        if not access.closing_rule(f"/{code}{_path(route)}"):
            with translation.override(code):
                path = _path((prefix, *route))
            if not access.closing_rule(path):
                return path
    return None


def _intended_crawler_name(agent: str) -> str | None:
    """Return "Googlebot-Image" for "Googlebot Image", and None for a valid name.

    Only Google's and Bing's names are corrected, since some other crawlers' do have spaces.
    """
    words = _SEVERAL_WORDS.match(agent)
    if not words or not re.search("google|^bing", words[0], re.IGNORECASE):
        return None
    return re.sub(r"(?i)^(google|bing)-bot", r"\1bot", re.sub(r"[ ./-]+", "-", words[0]))


def _robots_rules() -> list[tuple[str, Origin | None, Rules | Exception]]:
    """Return SITEMAPS_ROBOTS as (label, origin, rules or the exception raised).

    A function is called for each origin in SITEMAPS_BASE_URL, and skipped if it runs a query.
    """
    declared = setting("SITEMAPS_ROBOTS")
    if not callable(declared):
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
