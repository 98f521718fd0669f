"""Decide which hosts SITEMAPS_BLOCK_CRAWLERS keeps from search engines."""

import re
from functools import lru_cache

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponseBase
from django.http.request import split_domain_port, validate_host
from django.utils.cache import patch_vary_headers

from .conf import declared_indexnow_key, host_name, parse_origin, setting, valid_origins

# What the environment may hold for a setting that is on, or off.
TRUE_WORDS = frozenset({"true", "t", "yes", "y", "on", "ok", "1"})
FALSE_WORDS = frozenset({"false", "f", "no", "n", "off", "none", "0"})


def blocked_hosts() -> list[str]:
    """Return SITEMAPS_BLOCK_CRAWLERS as patterns like those of ALLOWED_HOSTS. True is ["*"].

    A wrong value blocks nothing, as gunicorn starts without the system check that reports it.
    """
    value = setting("SITEMAPS_BLOCK_CRAWLERS")
    if isinstance(value, list | tuple | set | frozenset):
        hosts = [each for each in value if isinstance(each, str)]
    elif isinstance(value, str | int):
        text = str(value).strip().strip("\"'").lower()  # Docker's env files keep the quotes.
        if text in TRUE_WORDS:
            return ["*"]
        hosts = [] if text in FALSE_WORDS else [text]
    else:
        return []
    return list(filter(None, map(host_pattern, hosts)))


@lru_cache(maxsize=1024)  # The middleware asks at every request.
def host_pattern(text: str) -> str | None:
    """Return a host, with any leading dot, as a Host header spells it. None if it is no host."""
    text = text.strip()
    if text == "*":
        return text
    dot = "." if text.startswith(".") else ""
    name = text.removeprefix(".").removesuffix(".")
    # To drop a port or a path would block more than was asked, and perhaps the live site.
    if re.search(r"[/?#*\s]|:\d*$", name):
        return None
    try:
        return dot + parse_origin(f"https://{name}").host
    except ValueError:
        return None


def is_blocked(host: str) -> bool:
    """Return True if SITEMAPS_BLOCK_CRAWLERS blocks the host, which may have a port."""
    name, _ = split_domain_port(host)
    return validate_host(name, blocked_hosts())


def blocks_every_host() -> bool:
    return "*" in blocked_hosts()


def is_blocked_request(request: HttpRequest) -> bool:
    """Return True if the request's own host is blocked, whatever SITEMAPS_BASE_URL says."""
    if blocks_every_host():
        return True
    return _has_listed_host(request) and not _is_forwarded_from_live_site(request)


def vary_on_forwarded_host(request: HttpRequest, response: HttpResponseBase) -> None:
    """Keep a cache from giving the live site's visitors a blocked host's answer, or the reverse."""
    if _has_listed_host(request) and not blocks_every_host():
        patch_vary_headers(response, ["X-Forwarded-Host"])


def _has_listed_host(request: HttpRequest) -> bool:
    try:
        return bool(blocked_hosts()) and is_blocked(request.get_host())
    except DisallowedHost:
        return False


def _is_forwarded_from_live_site(request: HttpRequest) -> bool:
    """Return True if a proxy says that the visitor asked for an origin that is not blocked."""
    origins = {host_name(origin) for origin in valid_origins()}
    for host in request.META.get("HTTP_X_FORWARDED_HOST", "").split(","):
        name, _ = split_domain_port(host.strip())
        # Where the settings list no origins, any host may be one.
        is_origin = name in origins if origins else bool(name)
        if is_origin and not is_blocked(name):
            return True
    return False


def blocks_every_origin() -> bool:
    """Return True if no origin is left to announce to search engines."""
    if not blocked_hosts():
        return False
    origins = valid_origins()
    return all(is_blocked(origin.host) for origin in origins) if origins else blocks_every_host()


def has_robots_settings() -> bool:
    """Return True if the settings say what robots.txt should hold on every host."""
    return bool(setting("SITEMAPS_ROBOTS")) or blocks_every_host()


def indexnow_key() -> str | None:
    """Return the key, or None in development and staging, which must never be announced."""
    key = declared_indexnow_key()
    if not key or settings.DEBUG or not setting("SITEMAPS_BASE_URL") or blocks_every_origin():
        return None
    return key
