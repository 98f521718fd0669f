"""Find the site's own URL pattern for a file that the app also serves, such as robots.txt."""

from collections.abc import Iterator

from django.conf import settings
from django.urls import URLResolver, get_resolver, get_urlconf
from django.urls.resolvers import LocalePrefixPattern

from .settings import setting


def own_route(filename: str) -> str | None:
    """Return the site's route that spells out this file's name, which a catch-all does not."""
    stem = filename.partition(".")[0]
    # CommonMiddleware redirects to a route with a slash, and crawlers follow it.
    paths = [filename, f"{filename}/"] if settings.APPEND_SLASH else [filename]
    resolver = get_resolver(get_urlconf())
    return next((route for path in paths for route in _routes(resolver, path, stem)), None)


def has_robots_settings() -> bool:
    """Return True if the settings say what the app's robots.txt should hold."""
    return bool(setting("SITEMAPS_ROBOTS") or setting("SITEMAPS_BLOCK_CRAWLERS"))


def _routes(resolver: URLResolver, path: str, stem: str, prefix: str = "") -> Iterator[str]:
    for each in resolver.url_patterns:
        route = f"{prefix}{each.pattern}"
        if not isinstance(each, URLResolver):
            if stem in route and each.pattern.match(path):
                yield route
        elif isinstance(each.pattern, LocalePrefixPattern):  # LocaleMiddleware redirects there.
            yield from _routes(each, path, stem, route)
        elif each.app_name != "sitemaps_app" and (match := each.pattern.match(path)):
            yield from _routes(each, match[0], stem, route)
