"""Where an origin's sitemaps lie. Some sites pick the tenant by the path, so the path counts."""

from __future__ import annotations

from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.urls import NoReverseMatch, get_script_prefix, reverse
from django.utils.encoding import escape_uri_path

from .origins import Origin, parse_origin, site_locale

INDEX = "sitemap.xml"


@dataclass(frozen=True)
class SiteRoot:
    origin: Origin
    script_name: str  # As in WSGI: "" or "/shop".
    folder: str  # The rest of a request's path, up to the file's name: "/" or "/clients/acme/".
    index_url: str
    is_given: bool = False  # A person or a task named the folder, so the site must bear it out.
    # For files that were built in a visitor's own request: the host which that visitor asked for.
    visitor_host: str | None = None

    @property
    def path(self) -> str:
        return self.script_name + self.folder


# The root that is being worked for. None in a save, a check, or a request with credentials.
current_root: ContextVar[SiteRoot | None] = ContextVar("current_root", default=None)


def root_of(request: HttpRequest, origin: Origin) -> SiteRoot:
    """Within a request that has passed the middleware. Raises NoReverseMatch."""
    with site_locale(origin):
        index = reverse("sitemaps_app:index")
    prefix, script_name = get_script_prefix(), request.META.get("SCRIPT_NAME", "").rstrip("/")
    asked = request.META.get("PATH_INFO", request.path_info)
    if not (script_name + asked).startswith(prefix):  # Only a header or a setting tells of it.
        script_name = prefix.rstrip("/")
    # Middleware may have cut the tenant's name off the path.
    cut_off = asked.removesuffix(request.path_info) if asked.endswith(request.path_info) else ""
    folder = f"{cut_off}/{unquote(index).removeprefix(prefix)}".removesuffix(INDEX)
    return SiteRoot(origin, script_name, folder, origin.url + index)


def root_at(origin: Origin, path: str | None = None) -> SiteRoot:
    """Where to ask, with no request to go by. `path` is the index's folder, as in its URL."""
    # The script prefix is kept for each thread, so a worker's thread has none.
    script_name = (settings.FORCE_SCRIPT_NAME or get_script_prefix()).rstrip("/")
    folder = "/"
    if path is not None:
        folder = f"{unquote(path).rstrip('/')}/"
        if folder.startswith(f"{script_name}/"):
            folder = folder.removeprefix(script_name)
    else:
        with site_locale(origin), suppress(NoReverseMatch):  # A host's own URLconf may have it.
            index = unquote(reverse("sitemaps_app:index", settings.ROOT_URLCONF))
            folder = "/" + index.removeprefix(get_script_prefix()).removesuffix(INDEX)
    index_url = origin.url + escape_uri_path(script_name + folder) + INDEX
    return SiteRoot(origin, script_name, folder, index_url, is_given=path is not None)


def parse_root(text: str) -> SiteRoot:
    """An origin as a person gives it, with a tenant's folder if it has one. Raises ValueError."""
    parts = urlsplit(text.strip())
    if not (parts.scheme and parts.netloc) or parts.query or parts.fragment:
        return root_at(parse_origin(text))  # It says what is wrong.
    origin = parse_origin(f"{parts.scheme}://{parts.netloc}")
    return root_at(origin, parts.path.removesuffix(INDEX).rstrip("/") or None)
