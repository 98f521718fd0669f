"""Check the SITEMAPS_ settings, the cache, the robots.txt rules and the URLconf."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.core.cache import caches
from django.core.checks import CheckMessage
from django.urls import (
    LocalePrefixPattern,
    NoReverseMatch,
    get_resolver,
    get_script_prefix,
    resolve,
    reverse,
)
from django.utils import translation
from django.utils.translation import get_supported_language_variant

from .. import background
from ..build.files import why_left_out
from ..conf import (
    DEFAULTS,
    Origin,
    blocked_hosts,
    declared_indexnow_key,
    own_route,
    parse_origin,
    served_formats,
    setting,
    site_locale,
    trial_origin,
    valid_origins,
)
from ..formats.robots_txt import MAX_BYTES, SEARCH_CRAWLERS, Access, crawler_name, read_robots_txt
from ..formats.urls import ANY_ORIGIN, clean_location
from ..formats.values import clean_language, one_line, quoted, several
from ..robots import Rules, call_for_rules
from ..sources import registry
from ..sources.discovery import signature, without_database
from .blocking import check_blocked_hosts, check_middleware_order
from .messages import closest_match, did_you_mean, is_seconds, message

_BACKENDS_WITH_MAX_ENTRIES = (".LocMemCache", ".DatabaseCache", ".FileBasedCache")
_VERSION_KEYS, _KEYS_PER_ORIGIN = 4, 2  # The cache keys of a source that fits one file.

_SEVERAL_WORDS = re.compile(r"[A-Za-z_-]+(?:[ ./]+[A-Za-z][A-Za-z_-]*)+")
_STAGING_HINT = "For a staging site, set SITEMAPS_BLOCK_CRAWLERS instead."

_INCLUDE = 'path("", include("sitemaps_app.urls"))'


def check_settings(**_: Any) -> list[CheckMessage]:
    return [
        *_check_base_url(),
        *_check_simple_settings(),
        *_check_formats(),
        *check_blocked_hosts(),
        *check_middleware_order(),
        *_check_robots(),
        *_check_extra(),
        *_check_indexnow(),
        *_check_spelling(),
    ]


def check_urls(**_: Any) -> list[CheckMessage]:
    """Check that the index is at /sitemap.xml, and that crawlers can reach it."""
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
            found += [*_check_earlier_patterns(), *_check_second_robots_txt()]
    return [*found, *_check_what_robots_blocks(index), *_check_own_files_in_extra()]


def check_base_url_is_set(**_: Any) -> list[CheckMessage]:
    if setting("SITEMAPS_BASE_URL"):
        return []
    text = (
        "SITEMAPS_BASE_URL is not set, so the sitemaps take their scheme and host from each "
        "request. Behind a proxy, those may not be the public ones."
    )
    hint = (
        'Set it, as in "https://www.example.org". Where each host is a site of its own, give a '
        'function: lambda request: f"https://{request.get_host()}".'
    )
    return [message("W009", text, hint)]


def check_cache_is_shared(**_: Any) -> list[CheckMessage]:
    alias = setting("SITEMAPS_CACHE")
    backend = str(settings.CACHES.get(str(alias), {}).get("BACKEND"))
    if backend.endswith(".DummyCache"):
        cost = "every request builds its file anew, and no last good copy covers a failure"
    elif backend.endswith(".LocMemCache"):
        cost = (
            "each process builds its own copy of every file, and sees only its own writes, so "
            "a deleted page can stay listed until the timeout"
        )
    else:
        return []
    text = f"The sitemaps use the cache {alias!r}, a {backend.rpartition('.')[2]}: {cost}."
    hint = "Point SITEMAPS_CACHE at a Redis, memcached, database or file cache."
    return [message("W005", text, hint)]


def check_cache_size() -> Iterator[CheckMessage]:
    """Warn if the sitemaps would fill over half of the cache's MAX_ENTRIES."""
    config = settings.CACHES.get(str(alias := setting("SITEMAPS_CACHE")), {})
    if not str(config.get("BACKEND")).endswith(_BACKENDS_WITH_MAX_ENTRIES):
        return
    with suppress(Exception):  # Django's own checks report a cache that cannot be made.
        most = caches[alias]._max_entries
        keys = len(registry.sources) * (
            _VERSION_KEYS + _KEYS_PER_ORIGIN * (len(valid_origins()) or 1)
        )
        if keys > most / 2:
            text = (
                f"The cache {alias!r} holds {most:,} keys, and the sitemaps need {keys:,} or "
                "more. Once it is full, it drops their files and the site's own keys alike."
            )
            hint = f'Give it "OPTIONS": {{"MAX_ENTRIES": {10 * keys}}}, or set SITEMAPS_CACHE.'
            yield message("W008", text, hint)


def _check_base_url() -> Iterator[CheckMessage]:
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
            hint = did_you_mean(str(code), dict(settings.LANGUAGES))
            yield message("E010", text, f"{hint} It must be in LANGUAGES.")


def _check_simple_settings() -> Iterator[CheckMessage]:
    if not isinstance(alias := setting("SITEMAPS_CACHE"), str) or alias not in settings.CACHES:
        text = f"SITEMAPS_CACHE is {quoted(alias)}, which is not in CACHES."
        yield message("E002", text, f"Choose from: {', '.join(settings.CACHES)}.")
    if not is_seconds(timeout := setting("SITEMAPS_TIMEOUT")):
        text = f"SITEMAPS_TIMEOUT is {quoted(timeout)}."
        yield message("E003", text, "Give a number of seconds, such as 3600.")


def _check_formats() -> Iterator[CheckMessage]:
    value, known = setting("SITEMAPS_FORMATS"), DEFAULTS["SITEMAPS_FORMATS"]
    if not isinstance(value, list | tuple | set | frozenset | str | None):
        hint = 'List the formats to serve besides XML, as in ["html"]. Give [] for none.'
        yield message("E012", f"SITEMAPS_FORMATS is {quoted(value)}.", hint)
        return
    for name in served_formats():
        if name not in ("xml", *known):
            text = f"SITEMAPS_FORMATS has {quoted(name)}, which is not a format."
            yield message("E012", text, did_you_mean(name, known))


def _check_extra() -> Iterator[CheckMessage]:
    for url in several(setting("SITEMAPS_EXTRA")):
        try:
            if clean_location(url, ANY_ORIGIN) == f"{ANY_ORIGIN}/sitemap.xml":
                raise ValueError("the index may not list itself")
        except ValueError as error:
            hint = "List the paths or URLs of sitemap files that are not indexes."
            yield message("E007", f"SITEMAPS_EXTRA: {error}.", hint)


def _check_own_files_in_extra() -> Iterator[CheckMessage]:
    if any(_check_extra()):
        return
    for url, reason in why_left_out(trial_origin()).items():
        text = f"SITEMAPS_EXTRA has {quoted(url)}, which is left out: {reason}."
        yield message("W043", text, "Remove it. List only files that are made elsewhere.")


def _check_indexnow() -> Iterator[CheckMessage]:
    if not setting("SITEMAPS_INDEXNOW_KEY"):
        return
    if not declared_indexnow_key():
        text = "SITEMAPS_INDEXNOW_KEY is not 8 to 128 letters, digits and hyphens."
        yield message("E009", text, "Make one with secrets.token_hex().")
    elif not setting("SITEMAPS_BASE_URL"):
        text = "IndexNow is off: it has a key, but no origin to announce."
        yield message("W006", text, "Set SITEMAPS_BASE_URL.")
    if background.has_framework():
        try:
            background.require_framework()
        except background.TasksUnusable as error:
            hint = f"{error}\nOr schedule `sitemap_submit indexnow --since`, which needs no tasks."
            yield message("W041", "Nothing is sent to IndexNow on save.", hint)


def _check_spelling() -> Iterator[CheckMessage]:
    for name in dir(settings):
        if name.startswith("SITEMAP") and name not in DEFAULTS:
            # Other packages have settings with this prefix, so only near misses count.
            rest = name.partition("_")[2]
            if guess := closest_match(rest, [known.partition("_")[2] for known in DEFAULTS], 0.8):
                hint = f"Did you mean SITEMAPS_{guess}?"
                yield message("W001", f"sitemaps_app has no setting {name}.", hint)


def _check_earlier_patterns() -> Iterator[CheckMessage]:
    """Warn if one of the site's URL patterns catches a sitemap's path first."""
    paths = ["/sitemap.xml", *(f"/sitemap-{name}-1.xml" for name in registry.sources)]
    seen = set()
    for path in paths:
        # E102 reports a name that does not resolve. A site's URL converter may run a query.
        with suppress(Exception), without_database():
            if (match := resolve(path)).namespace != "sitemaps_app" and match.route not in seen:
                seen.add(match.route)
                text = f"{path} is answered by an earlier URL pattern, {match.route!r}."
                yield message("W003", text, f"Remove it, or move {_INCLUDE} above it.")


def _check_second_robots_txt() -> Iterator[CheckMessage]:
    """Warn if the site also has a robots.txt view of its own."""
    with suppress(Exception), without_database():  # A site's converter may run a query.
        has_settings = setting("SITEMAPS_ROBOTS") or blocked_hosts()
        route = own_route("robots.txt") if has_settings else None
        if not route:
            return
        is_ours = resolve("/robots.txt").namespace == "sitemaps_app"
        if is_ours and setting("SITEMAPS_ROBOTS"):
            text = f"SITEMAPS_ROBOTS wins: /robots.txt is not served by your pattern {route!r}."
            hint = f"Remove that pattern, or move it above {_INCLUDE} to serve your own file."
            yield message("W010", text, hint)
        elif not is_ours and blocked_hosts():
            text = f"SITEMAPS_BLOCK_CRAWLERS has no effect: your pattern {route!r} wins."
            hint = f"Move it below {_INCLUDE}, and leave SITEMAPS_ROBOTS unset."
            yield message("W010", text, hint)


def _check_robots() -> Iterator[CheckMessage]:
    hint = 'Write it like {"*": {"disallow": ["/admin/"], "allow": [], "crawl_delay": 5}}.'
    for name, _, rules in _robots_rules():
        if isinstance(rules, Exception):
            fix = "Have it take an origin and return a dict, for every origin."
            yield message("E011", f"{name} fails: {one_line(rules)}.", fix)
            continue
        for fault in rules.faults:
            yield message("E005", f"{name}: {fault}.", hint)
        for agent in rules.agents:
            if intended := _intended_crawler_name(agent):
                text = f"{name}: {agent!r} is read as {crawler_name(agent)!r}."
                fix = f"A crawler's name ends at a space, a dot or a slash. Write {intended!r}."
                yield message("W030", text, fix)
        if len(rules.text().encode()) > MAX_BYTES - 10_000:
            text = f"{name} fills the 500 KiB that crawlers read of a robots.txt."
            yield message("E006", text, "Join rules with the * wildcard.")


def _check_what_robots_blocks(index: str) -> Iterator[CheckMessage]:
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
    sources = registry.sources_on(origin) if origin else registry.sources.values()
    files = [index, *(f"{stem}-{quote(each.name, errors='replace')}-1.xml" for each in sources)]
    misnamed = {
        crawler_name(agent).lower() for agent in rules.agents if _intended_crawler_name(agent)
    }
    blocked: dict[tuple[str, str, str], list[str]] = {}
    for crawler, access in crawlers.items():
        if crawler.lower() in misnamed:  # W030 gives the cause.
            continue
        opens_pages = any(not pattern.startswith(stem) for pattern in access.allowed)
        if access.closing_rule("/") in ("/", "/*") and not opens_pages:
            hint = f"If that is not meant, disallow only the folders to be closed. {_STAGING_HINT}"
            blocked.setdefault(("W032", "every page", hint), []).append(crawler)
        elif closed := access.closed(files):
            position, rule = next(iter(closed.items()))
            hint = f'Narrow the rule {rule!r}, or add a longer one to "allow", such as '
            hint += f"{f'{stem}*.xml'.ljust(len(rule), '*')!r}."
            blocked.setdefault(("W031", f"the sitemap {files[position]}", hint), []).append(crawler)
    for (code, what, hint), names in blocked.items():
        yield message(code, f"{name} closes {what} to {' and '.join(names)}.", hint)


def _check_language_prefixes(name: str, rules: Rules) -> Iterator[CheckMessage]:
    """Warn of a rule such as "/cart/" that misses "/en/cart/" under i18n_patterns()."""
    robots = read_robots_txt(rules.text())
    missed: dict[str, str] = {}  # For each rule, a translated path that it allows.
    crawlers = [access for access in dict.fromkeys(map(robots.access, rules.agents)) if access]
    for resolver in get_resolver().url_patterns if crawlers else ():
        if isinstance(prefix := resolver.pattern, LocalePrefixPattern):
            for route in _routes(resolver):
                for access in crawlers:
                    rule = access.closing_rule(_path(route))
                    # Whoever disallows "/" and allows "/en/" has the prefix in mind.
                    if not rule or rule in ("/", "/*", *missed):
                        continue
                    if path := _allowed_translation(access, prefix, route):
                        missed[rule] = path
    for rule, path in missed.items():
        text = f"{name}: the rule {rule!r} misses {path}, which is under i18n_patterns()."
        hint = f"Add {f'/*{rule}'!r}, or the path in each language."
        yield message("W051", text, hint)


def _routes(resolver: Any) -> Iterator[tuple[Any, ...]]:
    """Yield, for each view, the URL patterns that lead to it."""
    for entry in resolver.url_patterns:
        for rest in _routes(entry) if hasattr(entry, "url_patterns") else [()]:
            yield entry.pattern, *rest


def _path(route: tuple[Any, ...]) -> str:
    return "/" + "".join(str(pattern).strip("^$") for pattern in route)


def _allowed_translation(access: Access, prefix: Any, route: tuple[Any, ...]) -> str | None:
    """Return the route's path in a language in which robots.txt allows it, if any."""
    for code, _ in settings.LANGUAGES:
        # Activating a language loads its catalogs, so skip those that are clearly disallowed.
        if not access.closing_rule(f"/{code}{_path(route)}"):
            with translation.override(code):
                if not access.closing_rule(path := _path((prefix, *route))):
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
