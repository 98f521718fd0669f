"""Which site a sitemap is built for."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from django.core.exceptions import DisallowedHost, ImproperlyConfigured
from django.http import HttpRequest

from .conf import setting
from .entries.text import quoted, several
from .entries.urls import spell_origin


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
    origin = spell_origin(text)
    if any(urlsplit(text)[2:]):
        raise ValueError(
            f"{quoted(value)} goes on after the host; write {origin!r}, and set FORCE_SCRIPT_NAME "
            "if the site lies under a path"
        )
    return Origin(origin)


def listed_origins() -> list[Origin]:
    """The origins that the settings spell out: none where they come from requests."""
    value = setting("SITEMAPS_BASE_URL")
    return [] if not value or callable(value) else [_configured(url) for url in several(value)]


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

    def likeness(origin: Origin) -> tuple[bool, bool, bool]:
        # A proxy may have changed the scheme or the port.
        same_name = urlsplit(origin.url).hostname == urlsplit(asked.url).hostname
        return origin == asked, origin.host == asked.host, same_name

    return max(listed, key=likeness, default=asked)


def _configured(value: object) -> Origin:
    try:
        return parse_origin(value)
    except ValueError as error:
        raise ImproperlyConfigured(f"SITEMAPS_BASE_URL: {error}.") from error
