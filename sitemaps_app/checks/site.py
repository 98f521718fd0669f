"""Checks of the settings and the URLconf."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage
from django.urls import NoReverseMatch, get_script_prefix, resolve, reverse
from django.utils.translation import get_supported_language_variant

from ..building.extra import why_left_out
from ..conf import background
from ..conf.origins import parse_origin, site_locale, trial_origin
from ..conf.routes import has_robots_settings, own_route
from ..conf.settings import DEFAULTS, declared_indexnow_key, setting
from ..protocol.entries.languages import clean_language
from ..protocol.entries.text import quoted, several
from ..protocol.entries.urls import ANY_ORIGIN, clean_location
from ..sources import registry
from ..sources.probing import without_database
from .messages import closest, is_seconds, message, suggest
from .robots import check_index_is_open, check_rules

_INCLUDE = 'path("", include("sitemaps_app.urls"))'


def check_settings(**_: Any) -> list[CheckMessage]:
    return [*_base_url(), *_plain_values(), *check_rules(), *_extra(), *_indexnow(), *_misspelt()]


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
            found += [*_shadowed(), *_two_robots_files()]
    return [*found, *check_index_is_open(index), *_own_files_in_extra()]


def _shadowed() -> Iterator[CheckMessage]:
    paths = ["/sitemap.xml", *(f"/sitemap-{name}-1.xml" for name in registry.sources)]
    seen = set()
    for path in paths:
        # Another check reports a name that matches nothing. A site's converter may run a query.
        with suppress(Exception), without_database():
            if (match := resolve(path)).namespace != "sitemaps_app" and match.route not in seen:
                seen.add(match.route)
                text = f"{path} is answered by an earlier URL pattern, {match.route!r}."
                yield message("W003", text, f"Remove it, or move {_INCLUDE} above it.")


def _two_robots_files() -> Iterator[CheckMessage]:
    with suppress(Exception), without_database():  # A site's converter may run a query.
        if not has_robots_settings() or not (route := own_route("robots.txt")):
            return
        is_ours = resolve("/robots.txt").namespace == "sitemaps_app"
        if is_ours and setting("SITEMAPS_ROBOTS"):
            text = f"SITEMAPS_ROBOTS wins: /robots.txt is not served by your pattern {route!r}."
            hint = f"Remove that pattern, or move it above {_INCLUDE} to serve your own file."
            yield message("W010", text, hint)
        elif not is_ours and setting("SITEMAPS_BLOCK_CRAWLERS"):
            text = f"SITEMAPS_BLOCK_CRAWLERS has no effect: your pattern {route!r} wins."
            hint = f"Move it below {_INCLUDE}, and leave SITEMAPS_ROBOTS unset."
            yield message("W010", text, hint)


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


def _extra() -> Iterator[CheckMessage]:
    for url in several(setting("SITEMAPS_EXTRA")):
        try:
            if clean_location(url, ANY_ORIGIN) == f"{ANY_ORIGIN}/sitemap.xml":
                raise ValueError("the index may not list itself")
        except ValueError as error:
            hint = "List the paths or URLs of sitemap files that are not indexes."
            yield message("E007", f"SITEMAPS_EXTRA: {error}.", hint)


def _own_files_in_extra() -> Iterator[CheckMessage]:
    if any(_extra()):
        return
    for url, reason in why_left_out(trial_origin()).items():
        text = f"SITEMAPS_EXTRA has {quoted(url)}, which is left out: {reason}."
        yield message("W043", text, "Remove it. List only files that are made elsewhere.")


def _indexnow() -> Iterator[CheckMessage]:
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


def _misspelt() -> Iterator[CheckMessage]:
    for name in dir(settings):
        if name.startswith("SITEMAP") and name not in DEFAULTS:
            # Other packages have settings with this prefix, so only near misses count.
            rest = name.partition("_")[2]
            if guess := closest(rest, [known.partition("_")[2] for known in DEFAULTS], 0.8):
                hint = f"Did you mean SITEMAPS_{guess}?"
                yield message("W001", f"sitemaps_app has no setting {name}.", hint)
