"""Check the SITEMAPS_ settings, the cache and the URLconf."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage
from django.urls import NoReverseMatch, get_script_prefix, resolve, reverse
from django.utils.translation import get_supported_language_variant

from .. import background
from ..blocking import blocked_hosts
from ..building.extra import why_left_out
from ..conf import (
    DEFAULTS,
    declared_indexnow_key,
    own_route,
    parse_origin,
    served_formats,
    setting,
    site_locale,
    trial_origin,
    valid_origins,
)
from ..formats.urls import ANY_ORIGIN, clean_location
from ..formats.values import clean_language, quoted, several
from ..sources import registry
from ..sources.discovery import without_database
from .blocking import check_blocked_hosts, check_middleware_order
from .messages import closest_match, did_you_mean, is_seconds, message
from .robots import check_robots, check_what_robots_blocks

_BACKENDS_WITH_MAX_ENTRIES = (".LocMemCache", ".DatabaseCache", ".FileBasedCache")
_VERSION_KEYS, _KEYS_PER_ORIGIN = 4, 2  # The cache keys of a source that fits one file.

_INCLUDE = 'path("", include("sitemaps_app.urls"))'


def check_settings(**_: Any) -> list[CheckMessage]:
    return [
        *_check_base_url(),
        *_check_simple_settings(),
        *_check_formats(),
        *check_blocked_hosts(),
        *check_middleware_order(),
        *check_robots(),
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
    return [*found, *check_what_robots_blocks(index), *_check_own_files_in_extra()]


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
    alias = setting("SITEMAPS_CACHE")
    config = settings.CACHES.get(str(alias), {})
    if not str(config.get("BACKEND")).endswith(_BACKENDS_WITH_MAX_ENTRIES):
        return
    with suppress(Exception):  # Other checks report bad settings.
        most = int(config.get("OPTIONS", {}).get("MAX_ENTRIES", 300))  # Django's default.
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
    urls = value if isinstance(value, list | tuple | Mapping) else [value]
    for url in urls:
        try:
            parse_origin(url)
        except ValueError as error:
            hint = (
                "Give a scheme and a host, a list of those, a dict from those to their languages, "
                "or a function of the request."
            )
            yield message("E001", f"SITEMAPS_BASE_URL: {error}.", hint)
    if isinstance(value, Mapping):
        yield from _check_origin_languages(value)


def _check_origin_languages(languages: Mapping[Any, Any]) -> Iterator[CheckMessage]:
    for url, code in languages.items():
        try:
            get_supported_language_variant(clean_language(code))
        except (ValueError, LookupError):
            text = f"SITEMAPS_BASE_URL gives {quoted(url)} the unknown language {quoted(code)}."
            hint = did_you_mean(str(code), dict(settings.LANGUAGES))
            yield message("E010", text, f"{hint} It must be in LANGUAGES.")


def _check_simple_settings() -> Iterator[CheckMessage]:
    alias, timeout = setting("SITEMAPS_CACHE"), setting("SITEMAPS_TIMEOUT")
    if not isinstance(alias, str) or alias not in settings.CACHES:
        text = f"SITEMAPS_CACHE is {quoted(alias)}, which is not in CACHES."
        yield message("E002", text, f"Choose from: {', '.join(settings.CACHES)}.")
    if not is_seconds(timeout):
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
            guess = closest_match(rest, [known.partition("_")[2] for known in DEFAULTS], 0.8)
            if guess:
                hint = f"Did you mean SITEMAPS_{guess}?"
                yield message("W001", f"sitemaps_app has no setting {name}.", hint)


def _check_earlier_patterns() -> Iterator[CheckMessage]:
    """Warn if one of the site's URL patterns catches a sitemap's path first."""
    paths = ["/sitemap.xml", *(f"/sitemap-{name}-1.xml" for name in registry.sources)]
    seen = set()
    for path in paths:
        # E102 reports a name that does not resolve. A site's URL converter may run a query.
        with suppress(Exception), without_database():
            match = resolve(path)
            if match.namespace != "sitemaps_app" and match.route not in seen:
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
