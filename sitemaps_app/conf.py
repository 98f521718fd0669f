"""Read the settings, and work out from them the origins and paths that sitemaps are built for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.exceptions import DisallowedHost, ImproperlyConfigured
from django.http import HttpRequest
from django.urls import (
    LocalePrefixPattern,
    NoReverseMatch,
    URLResolver,
    get_resolver,
    get_script_prefix,
    get_urlconf,
    reverse,
)
from django.utils import timezone, translation
from django.utils.encoding import escape_uri_path

from .formats.urls import ANY_ORIGIN, clean_origin
from .formats.values import clean_language, quoted, several
from .private_api import is_language_prefix_patterns_used

DEFAULTS: dict[str, Any] = {
    "SITEMAPS_BASE_URL": None,
    "SITEMAPS_CACHE": "default",
    "SITEMAPS_TIMEOUT": 3600,
    "SITEMAPS_ROBOTS": {},
    "SITEMAPS_BLOCK_CRAWLERS": False,
    "SITEMAPS_FORMATS": ["gz", "txt", "atom", "rss", "mrss", "html"],
    "SITEMAPS_EXTRA": [],
    "SITEMAPS_INDEXNOW_KEY": None,
}
INDEXNOW_KEY_PATTERN = "[A-Za-z0-9-]{8,128}"

INDEX = "sitemap.xml"

# The root that is being worked for. None in a save, a check, or a request with credentials.
current_root: ContextVar[SiteRoot | None] = ContextVar("current_root", default=None)


def setting(name: str) -> Any:
    """Read a setting at each use, so that tests can override it."""
    return getattr(settings, name, DEFAULTS[name])


def served_formats() -> list[str]:
    """Return the names in SITEMAPS_FORMATS, however they are typed: "HTML" and ".html" are one."""
    value = setting("SITEMAPS_FORMATS")
    if value is None:
        value = DEFAULTS["SITEMAPS_FORMATS"]
    words = " ".join(map(str, several(value))).lower().replace(",", " ").split()
    return [word.lstrip(".").removeprefix("xml.") for word in words]


def declared_indexnow_key() -> str | None:
    key = str(setting("SITEMAPS_INDEXNOW_KEY") or "").strip()
    return key if re.fullmatch(INDEXNOW_KEY_PATTERN, key) else None


@dataclass(frozen=True)
class Origin:
    url: str  # Scheme, host and port, with no trailing slash.

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0]

    @property
    def host(self) -> str:
        return self.url.partition("://")[2]


def parse_origin(value: object) -> Origin:
    """Raise ValueError, with the reason, for anything but a scheme, a host and a port."""
    if not isinstance(value, str):
        raise ValueError(f"{quoted(value)} is not a string")
    text = value.strip().rstrip("/")
    if "://" not in text:
        example = quoted(f"https://{text.lstrip('/') or 'www.example.org'}")
        raise ValueError(f"{quoted(value)} has no scheme; write it like {example}")
    origin = clean_origin(text)
    if any(urlsplit(text)[2:]):
        raise ValueError(
            f"{quoted(value)} goes on after the host; write {origin!r}, and set FORCE_SCRIPT_NAME "
            "if the site lies under a path"
        )
    return Origin(origin)


def listed_origins() -> list[Origin]:
    """Return the origins in SITEMAPS_BASE_URL; none if they come from requests."""
    value = setting("SITEMAPS_BASE_URL")
    if not value or callable(value):
        return []
    urls = value if isinstance(value, Mapping) else several(value)
    return list(dict.fromkeys(map(_configured, urls)))


def valid_origins() -> list[Origin]:
    """Return the listed origins, or none if the setting is wrong, which a check reports."""
    with suppress(ImproperlyConfigured):
        origin_languages()
        return listed_origins()
    return []


def trial_origin() -> Origin:
    """Return an origin to instantiate a source with, at start-up or in a system check."""
    return next(iter(valid_origins()), Origin(ANY_ORIGIN))


def origin_of(request: HttpRequest) -> Origin:
    base_url = setting("SITEMAPS_BASE_URL")
    if callable(base_url):
        return _configured(base_url(request))
    listed = listed_origins()
    if len(listed) == 1:
        return listed[0]
    try:
        asked = parse_origin(f"{request.scheme}://{request.get_host()}")
    except ValueError as error:
        raise DisallowedHost(f"Invalid HTTP_HOST header: {error}.") from error
    if _is_https_only() and not _is_loopback(host_name(asked)):
        # A proxy that ends TLS passes the request on as plain HTTP.
        asked = parse_origin(f"https://{asked.host}")

    def likeness(origin: Origin) -> tuple[bool, bool, bool]:
        # A proxy may have changed the scheme or the port.
        return origin == asked, origin.host == asked.host, host_name(origin) == host_name(asked)

    return max(listed, key=likeness, default=asked)


def _is_https_only() -> bool:
    return not settings.DEBUG and bool(
        settings.SESSION_COOKIE_SECURE
        or settings.CSRF_COOKIE_SECURE
        or settings.SECURE_SSL_REDIRECT
        or settings.SECURE_HSTS_SECONDS
    )


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host.strip("[]")).is_loopback
    return f".{host}".rstrip(".").endswith(".localhost")


def host_name(origin: Origin) -> str:
    """Return the host without its port, as ALLOWED_HOSTS spells it."""
    name = urlsplit(origin.url).hostname or ""
    return f"[{name}]" if ":" in name else name


def is_allowed_host(host: str) -> bool:
    """Check a host, with or without a port, as Django checks a request's."""
    request = HttpRequest()
    request.META["HTTP_HOST"] = host
    try:
        request.get_host()
    except DisallowedHost:
        return False
    return True


def is_named_by(origin: Origin, value: object) -> bool:
    """Check whether an item of `only_on` means the origin. Raises ValueError if it means none."""
    if not isinstance(value, str) or "://" in value:
        return origin == parse_origin(value)
    host = value.strip().strip("/")
    if host.startswith((".", "*")):
        raise ValueError(f"{quoted(value)} is a pattern; name each host")
    named = parse_origin(f"{urlsplit(origin.url).scheme}://{host}")
    has_port = urlsplit(f"//{host}").port is not None
    return origin == named if has_port else host_name(origin) == host_name(named)


def is_allowed(origin: Origin, only_on: object) -> bool:
    """Check `only_on`. An invalid item allows no origin, and a system check reports it."""
    for value in several(only_on):
        with suppress(ValueError):
            if is_named_by(origin, value):
                return True
    return only_on is None


def origin_languages() -> dict[Origin, str]:
    """Return each origin's language, where SITEMAPS_BASE_URL is a dict."""
    value = setting("SITEMAPS_BASE_URL")
    if not isinstance(value, Mapping):
        return {}
    try:
        return {_configured(url): clean_language(code) for url, code in value.items()}
    except ValueError as error:
        raise ImproperlyConfigured(f"SITEMAPS_BASE_URL: {error}.") from error


def site_language(origin: Origin | None = None) -> str:
    """Return the language that the origin's files are built in."""
    own = origin_languages().get(origin) if origin else None
    language: str = own or settings.LANGUAGE_CODE
    with suppress(LookupError):
        # With "en-us", and only "en" in LANGUAGES, the pages are under /en/.
        variant = translation.get_supported_language_variant(language)
        urlconf = get_urlconf() or getattr(settings, "ROOT_URLCONF", None)
        if variant != language and urlconf and all(is_language_prefix_patterns_used(urlconf)):
            return variant
    return language


@contextmanager
def site_locale(origin: Origin | None = None) -> Iterator[None]:
    """Put the site's own language and time zone in place of the visitor's."""
    zone = timezone.get_default_timezone()
    with translation.override(site_language(origin)), timezone.override(zone):
        yield


def _configured(value: object) -> Origin:
    try:
        return parse_origin(value)
    except ValueError as error:
        raise ImproperlyConfigured(f"SITEMAPS_BASE_URL: {error}.") from error


@dataclass(frozen=True)
class SiteRoot:
    """Where an origin's sitemaps lie. Some sites pick the tenant by the path, so that counts."""

    origin: Origin
    script_name: str  # As in WSGI: "" or "/shop".
    folder: str  # The rest of a request's path, up to the file's name: "/" or "/clients/acme/".
    index_url: str
    is_given: bool = False  # A person or a task named the folder, so the site must bear it out.
    # Behind a proxy that rewrites the host: the one that requests arrive with.
    visitor_host: str | None = None

    @property
    def path(self) -> str:
        return self.script_name + self.folder


def root_of(request: HttpRequest, origin: Origin) -> SiteRoot:
    """Return the root of a request that has passed the middleware. Raises NoReverseMatch."""
    is_in_site_language = translation.get_language() == site_language(origin)
    with nullcontext() if is_in_site_language else site_locale(origin):  # Switching is slow.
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
    """Return an origin's root without a request. `path` is the folder in the index's URL."""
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
    """Parse an origin as a person types it, with any tenant's folder. Raises ValueError."""
    parts = urlsplit(text.strip())
    if not (parts.scheme and parts.netloc) or parts.query or parts.fragment:
        return root_at(parse_origin(text))  # It says what is wrong.
    origin = parse_origin(f"{parts.scheme}://{parts.netloc}")
    return root_at(origin, parts.path.removesuffix(INDEX).rstrip("/") or None)


def own_route(filename: str) -> str | None:
    """Return the site's route that spells out this file's name, which a catch-all does not."""
    stem = filename.partition(".")[0]
    # CommonMiddleware redirects to a route with a slash, and crawlers follow it.
    paths = [filename, f"{filename}/"] if settings.APPEND_SLASH else [filename]
    resolver = get_resolver(get_urlconf())
    return next((route for path in paths for route in _routes(resolver, path, stem)), None)


def _routes(resolver: URLResolver, path: str, stem: str, prefix: str = "") -> Iterator[str]:
    for each in resolver.url_patterns:
        route = f"{prefix}{each.pattern}"
        if not isinstance(each, URLResolver):
            if stem in route and each.pattern.match(path):
                yield route
        elif isinstance(each.pattern, LocalePrefixPattern):  # LocaleMiddleware redirects there.
            yield from _routes(each, path, stem, route)
        elif each.app_name != "sitemaps_app":
            match = each.pattern.match(path)
            if match:
                yield from _routes(each, match[0], stem, route)
