from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.urls import ResolverMatch, URLPattern, path, register_converter

from . import html, views
from .conf import has_robots_settings, own_route
from .formats.writers import FEEDS, FORMATS, GZIP, XML
from .views import AddressConverter, KeyConverter, SourceConverter

if not apps.is_installed("sitemaps_app"):  # No source would be found, and no check would say so.
    raise ImproperlyConfigured('Its URLs are included, so add "sitemaps_app" to INSTALLED_APPS.')

register_converter(AddressConverter, "sitemaps_app_address")
register_converter(SourceConverter, "sitemaps_app_source")
register_converter(KeyConverter, "sitemaps_app_key")

_FILE = "sitemap-<sitemaps_app_address:address>"
_SOURCE = "sitemap-<sitemaps_app_source:address>"


class _Fallback(URLPattern):
    """A pattern that gives way to the site's own for the same file, even if that comes later."""

    def __init__(self, pattern: URLPattern) -> None:
        super().__init__(pattern.pattern, pattern.callback, name=pattern.name)

    def resolve(self, path: str) -> ResolverMatch | None:
        match = super().resolve(path)
        if match is None or (self.name == "robots" and has_robots_settings()):
            return match
        return None if own_route(path) else match


app_name = "sitemaps_app"
urlpatterns = [
    _Fallback(path("robots.txt", views.robots, name="robots")),
    path("sitemap.xml", views.index, name="index"),
    path(f"sitemap{GZIP.suffix}", views.index, {"form": GZIP}),
    _Fallback(path("sitemap.html", html.index, name="html-index")),
    _Fallback(path("sitemap.css", html.stylesheet, name="stylesheet")),
    path(f"{_FILE}.xml", views.file, name="file"),
    *(path(_FILE + form.suffix, views.file, {"form": form}) for form in FORMATS if form is not XML),
    path(f"{_FILE}.html", html.file, name="html-file"),
    *(path(_SOURCE + form.suffix, views.feed, {"form": form}, name=form.name) for form in FEEDS),
    path("<sitemaps_app_key:key>.txt", views.indexnow_key_file),
]
