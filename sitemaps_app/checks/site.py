"""Checks of the settings and the URLconf."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage
from django.urls import NoReverseMatch, Resolver404, get_script_prefix, resolve, reverse
from django.utils.translation import get_supported_language_variant

from ..conf.origins import Origin, parse_origin, site_locale, valid_origins
from ..conf.robots import RobotsFilter, Rules, call_for_rules
from ..conf.settings import DEFAULTS, declared_indexnow_key, setting
from ..protocol.entries.languages import clean_language
from ..protocol.entries.text import one_line, quoted, several
from ..protocol.entries.urls import ANY_ORIGIN, clean_location
from ..sources import registry
from ..sources.probing import without_database
from .messages import closest, is_seconds, message, suggest

_ROBOTS_BYTES = 512_000  # Crawlers need read no more.
_INCLUDE = 'path("", include("sitemaps_app.urls"))'


def check_settings(**_: Any) -> list[CheckMessage]:
    return [*_base_url(), *_plain_values(), *_robots(), *_extra(), *_indexnow(), *_misspelt()]


def check_urls(**_: Any) -> list[CheckMessage]:
    if not getattr(settings, "ROOT_URLCONF", None):
        return []
    with site_locale():
        try:
            index = "/" + reverse("sitemaps_app:index").removeprefix(get_script_prefix())
        except NoReverseMatch:
            hint = f"Add {_INCLUDE} to urlpatterns, with no namespace."
            return [message("E008", "The URLs of sitemaps_app are not included.", hint)]
        found = []
        if index != "/sitemap.xml":
            text = f"The index is at {index}, where it may list only the URLs below it."
            hint = f"Use {_INCLUDE} at the root, outside i18n_patterns()."
            found.append(message("W002", text, hint))
        else:
            found += _shadowed()
    hint = 'Add "/sitemap" to "allow". For a staging site, set SITEMAPS_BLOCK_CRAWLERS instead.'
    for name, rules in _all_rules().items():
        gate = RobotsFilter(Origin(ANY_ORIGIN), rules) if isinstance(rules, Rules) else None
        if gate and gate.is_closed(ANY_ORIGIN + index):
            text = f"{name} closes the sitemap index to Googlebot and Bingbot."
            found.append(message("W004", text, hint))
    return found


def check_cache_is_shared(**_: Any) -> list[CheckMessage]:
    alias = setting("SITEMAPS_CACHE")
    backend = str(settings.CACHES.get(str(alias), {}).get("BACKEND"))
    if backend.endswith(".DummyCache"):
        cost = "every request builds its file anew, and no last good copy covers a failure"
    elif backend.endswith(".LocMemCache"):
        cost = (
            "each process builds its own copy of every file, and hears only of its own saves, so "
            "a deleted page can stay listed until the timeout"
        )
    else:
        return []
    text = f"The sitemaps use the cache {alias!r}, a {backend.rpartition('.')[2]}: {cost}."
    hint = "Point SITEMAPS_CACHE at a Redis, memcached, database or file cache."
    return [message("W005", text, hint)]


def _shadowed() -> Iterator[CheckMessage]:
    paths = ["/sitemap.xml", *(f"/sitemap-{name}-1.xml" for name in registry.sources)]
    seen = set()
    for path in paths:
        with suppress(Resolver404):  # Another check reports the name.
            if (match := resolve(path)).namespace != "sitemaps_app" and match.route not in seen:
                seen.add(match.route)
                text = f"{path} is answered by an earlier URL pattern, {match.route!r}."
                yield message("W003", text, f"Remove it, or move {_INCLUDE} above it.")


def _base_url() -> Iterator[CheckMessage]:
    value = setting("SITEMAPS_BASE_URL")
    if not value or callable(value):
        return
    # The first origin of a list is the default, so a set will not do.
    for url in value if isinstance(value, list | tuple | Mapping) else [value]:
        try:
            parse_origin(url)
        except ValueError as error:
            hint = (
                "Give a scheme and a host, a list of those, a dict from those to their languages, "
                "or a function of the request."
            )
            yield message("E001", f"SITEMAPS_BASE_URL: {error}.", hint)
    for url, code in value.items() if isinstance(value, Mapping) else ():
        try:
            get_supported_language_variant(clean_language(code))
        except (ValueError, LookupError):
            text = f"SITEMAPS_BASE_URL gives {quoted(url)} the unknown language {quoted(code)}."
            hint = suggest(str(code), dict(settings.LANGUAGES))
            yield message("E010", text, f"{hint} It must be in LANGUAGES.")


def _plain_values() -> Iterator[CheckMessage]:
    if not isinstance(alias := setting("SITEMAPS_CACHE"), str) or alias not in settings.CACHES:
        text = f"SITEMAPS_CACHE is {quoted(alias)}, which is not in CACHES."
        yield message("E002", text, f"Choose from: {', '.join(settings.CACHES)}.")
    if not is_seconds(timeout := setting("SITEMAPS_TIMEOUT")):
        text = f"SITEMAPS_TIMEOUT is {quoted(timeout)}."
        yield message("E003", text, "Give a number of seconds, such as 3600.")
    if (block := setting("SITEMAPS_BLOCK_CRAWLERS")) not in (True, False):
        text = f"SITEMAPS_BLOCK_CRAWLERS is {quoted(block)}."
        yield message("E004", text, "Give True or False; any text would count as True.")


def _robots() -> Iterator[CheckMessage]:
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


def _extra() -> Iterator[CheckMessage]:
    for url in several(setting("SITEMAPS_EXTRA")):
        try:
            if clean_location(url, ANY_ORIGIN) == f"{ANY_ORIGIN}/sitemap.xml":
                raise ValueError("the index may not list itself")
        except ValueError as error:
            hint = "List the paths or URLs of sitemap files that are not indexes."
            yield message("E007", f"SITEMAPS_EXTRA: {error}.", hint)


def _indexnow() -> Iterator[CheckMessage]:
    if not setting("SITEMAPS_INDEXNOW_KEY"):
        return
    if not declared_indexnow_key():
        text = "SITEMAPS_INDEXNOW_KEY is not 8 to 128 letters, digits and hyphens."
        yield message("E009", text, "Make one with secrets.token_hex().")
    elif not setting("SITEMAPS_BASE_URL"):
        text = "IndexNow is off: it has a key, but no origin to announce."
        yield message("W006", text, "Set SITEMAPS_BASE_URL.")


def _misspelt() -> Iterator[CheckMessage]:
    for name in dir(settings):
        if name.startswith("SITEMAP") and name not in DEFAULTS:
            # Other packages have settings with this prefix, so only near misses count.
            rest = name.partition("_")[2]
            if guess := closest(rest, [known.partition("_")[2] for known in DEFAULTS], 0.8):
                hint = f"Did you mean SITEMAPS_{guess}?"
                yield message("W001", f"sitemaps_app has no setting {name}.", hint)
