from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest
from django.urls import (
    Resolver404,
    ResolverMatch,
    URLPattern,
    path,
    re_path,
    register_converter,
    resolve,
)

from . import html, views
from .blocking import blocked_hosts, has_robots_settings, is_blocked_request
from .conf import own_route, served_formats
from .formats.writers import FEEDS, GZIP, TEXT
from .views import AddressConverter, KeyConverter, SourceConverter

if not apps.is_installed("sitemaps_app"):  # No source would be found, and no check would say so.
    raise ImproperlyConfigured('Its URLs are included, so add "sitemaps_app" to INSTALLED_APPS.')

register_converter(AddressConverter, "sitemaps_app_address")
register_converter(SourceConverter, "sitemaps_app_source")
register_converter(KeyConverter, "sitemaps_app_key")

_FILE = "sitemap-<sitemaps_app_address:address>"
_SOURCE = "sitemap-<sitemaps_app_source:address>"

_is_seeking_own_view = ContextVar("is_seeking_own_view", default=False)


class _Pattern(URLPattern):
    """A pattern that can let a path go on to the site's later patterns."""

    def __init__(
        self, pattern: URLPattern, *, file_format: str | None = None, gives_way: bool = False
    ) -> None:
        """Match only if `file_format` is served.

        With `gives_way`, the site's own pattern for the same file wins even if it comes later.
        """
        super().__init__(pattern.pattern, pattern.callback, pattern.default_args, pattern.name)
        self._file_format, self._gives_way = file_format, gives_way

    def resolve(self, path: str) -> ResolverMatch | None:
        match = super().resolve(path)
        if match is None:
            return None
        if self._file_format and self._file_format not in served_formats():
            return None
        if self.name == "robots" and has_robots_settings():
            return match
        return None if self._gives_way and own_route(path) else match


class _SitesOwnRobots(URLPattern):
    """Stand in for the site's own robots.txt view, so that a list of blocked hosts applies to it.

    URLs are resolved without the request, so only a view can tell which host was asked for.
    """

    def __init__(self) -> None:
        # Middleware may redirect to the site's view, adding a slash or a language.
        pattern = re_path(r"^(?:[\w-]+/)?robots\.txt/?$", views.robots).pattern
        super().__init__(pattern, views.robots)

    def resolve(self, path: str) -> ResolverMatch | None:
        if not self.pattern.match(path) or _is_seeking_own_view.get():
            return None
        if not blocked_hosts() or has_robots_settings() or not own_route("robots.txt"):
            return None
        token = _is_seeking_own_view.set(True)
        try:
            match = resolve(f"/{path}")
        except Resolver404:
            return None
        finally:
            _is_seeking_own_view.reset(token)
        match.func = _unless_blocked(match.func)
        return match


def _unless_blocked(own_view: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap the site's robots.txt view, so that the app's answers on a blocked host."""

    def view(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if is_blocked_request(request):
            return views.robots(request)
        return own_view(request, *args, **kwargs)

    async def async_view(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if is_blocked_request(request):
            return await sync_to_async(views.robots)(request)
        return await own_view(request, *args, **kwargs)

    return wraps(own_view)(async_view if iscoroutinefunction(own_view) else view)


app_name = "sitemaps_app"
urlpatterns = [
    _SitesOwnRobots(),
    _Pattern(path("robots.txt", views.robots, name="robots"), gives_way=True),
    path("sitemap.xml", views.index, name="index"),
    path(f"{_FILE}.xml", views.file, name="file"),
    _Pattern(path("sitemap.css", html.stylesheet, name="stylesheet"), gives_way=True),
    _Pattern(path("sitemap.xml.gz", views.index, {"form": GZIP}), file_format="gz"),
    _Pattern(path(f"{_FILE}.xml.gz", views.file, {"form": GZIP}), file_format="gz"),
    _Pattern(path(f"{_FILE}.txt", views.file, {"form": TEXT}), file_format="txt"),
    _Pattern(
        path("sitemap.html", html.index, name="html-index"), file_format="html", gives_way=True
    ),
    _Pattern(path(f"{_FILE}.html", html.file, name="html-file"), file_format="html"),
    *(
        _Pattern(
            path(_SOURCE + form.suffix, views.feed, {"form": form}, name=form.name),
            file_format=form.name,
        )
        for form in FEEDS
    ),
    path("<sitemaps_app_key:key>.txt", views.indexnow_key_file),
]
