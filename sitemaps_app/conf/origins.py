"""The origins that sitemaps are built for, and which sources and languages each one has."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.conf.urls.i18n import is_language_prefix_patterns_used
from django.core.exceptions import DisallowedHost, ImproperlyConfigured
from django.http import HttpRequest
from django.urls import get_urlconf
from django.utils import timezone, translation

from ..protocol.entries.languages import clean_language
from ..protocol.entries.text import quoted, several
from ..protocol.entries.urls import ANY_ORIGIN, clean_origin
from .settings import setting


@dataclass(frozen=True)
class Origin:
    url: str  # Scheme, host and port, with no trailing slash.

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
    """The origins that the settings spell out: none where they come from requests."""
    value = setting("SITEMAPS_BASE_URL")
    if not value or callable(value):
        return []
    urls = value if isinstance(value, Mapping) else several(value)
    return list(dict.fromkeys(map(_configured, urls)))


def valid_origins() -> list[Origin]:
    """For system checks, one of which reports a setting that cannot be read."""
    with suppress(ImproperlyConfigured):
        origin_languages()
        return listed_origins()
    return []


def trial_origin() -> Origin:
    """To make a source with, at start-up or in a check."""
    return next(iter(valid_origins()), Origin(ANY_ORIGIN))


def origin_of(request: HttpRequest) -> Origin:
    if callable(choose := setting("SITEMAPS_BASE_URL")):
        return _configured(choose(request))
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
    """Without the port, as ALLOWED_HOSTS spells it."""
    name = urlsplit(origin.url).hostname or ""
    return f"[{name}]" if ":" in name else name


def is_named_by(origin: Origin, value: object) -> bool:
    """Whether an item of `only_on` means the origin. Raises ValueError if it means none."""
    if not isinstance(value, str) or "://" in value:
        return origin == parse_origin(value)
    host = value.strip().strip("/")
    if host.startswith((".", "*")):
        raise ValueError(f"{quoted(value)} is a pattern; name each host")
    named = parse_origin(f"{urlsplit(origin.url).scheme}://{host}")
    has_port = urlsplit(f"//{host}").port is not None
    return origin == named if has_port else host_name(origin) == host_name(named)


def is_allowed(origin: Origin, only_on: object) -> bool:
    """A slip in `only_on` opens no origin. A system check reports it."""
    for value in several(only_on):
        with suppress(ValueError):
            if is_named_by(origin, value):
                return True
    return only_on is None


def origin_languages() -> dict[Origin, str]:
    """Each origin's language, where SITEMAPS_BASE_URL is a dict."""
    value = setting("SITEMAPS_BASE_URL")
    pairs = value.items() if isinstance(value, Mapping) else ()
    try:
        return {_configured(url): clean_language(code) for url, code in pairs}
    except ValueError as error:
        raise ImproperlyConfigured(f"SITEMAPS_BASE_URL: {error}.") from error


def site_language(origin: Origin | None = None) -> str:
    """The language that the origin's files are built in."""
    language: str = (origin and origin_languages().get(origin)) or settings.LANGUAGE_CODE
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
