"""Check SITEMAPS_BLOCK_CRAWLERS, and the place of NoIndexMiddleware."""

import re
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage

from ..blocking import TRUE_WORDS, blocks_every_host, host_pattern, is_blocked
from ..conf import setting, valid_origins
from ..formats.values import quoted
from .messages import message

_MIDDLEWARE = "sitemaps_app.middleware.NoIndexMiddleware"
# These answer without the middleware below them, or keep its headers for later requests.
_MUST_COME_LATER = ("UpdateCacheMiddleware", "FetchFromCacheMiddleware", "WhiteNoiseMiddleware")

_EXAMPLE = '["staging.example.org", ".preview.example.org"]'


def check_blocked_hosts() -> Iterator[CheckMessage]:
    value = setting("SITEMAPS_BLOCK_CRAWLERS")
    if isinstance(value, list | tuple | set | frozenset):
        for host in value:
            hint = _fix_for(host)
            if hint:
                text = f"SITEMAPS_BLOCK_CRAWLERS has {quoted(host)}, which matches no host."
                yield message("E004", text, hint)
    elif value not in (True, False, None):
        hint = f"Give True or False, or a list of hosts such as {_EXAMPLE}."
        if isinstance(value, str):
            hint += " The environment gives text, so convert it first."
        yield message("E004", f"SITEMAPS_BLOCK_CRAWLERS is {quoted(value)}.", hint)


def _fix_for(host: object) -> str | None:
    """Return how to mend an item of the list, or None if it is right."""
    general = f"Write each host as in ALLOWED_HOSTS: {_EXAMPLE}."
    if not isinstance(host, str):
        return general
    text = host.strip().lower()
    if text in TRUE_WORDS:
        return "To block every host, give True in place of the list."
    if not text or host_pattern(text):  # Splitting an empty variable gives [""].
        return None
    if re.search(r"[\s,;]", text):
        return f"Make each host an item of its own: {_EXAMPLE}."
    if text.startswith("*.") and host_pattern(text[1:]):
        return f"Write {text[1:]!r}. That blocks {text[2:]} itself too, so it must not be live."
    address = text.rpartition("://")[2].partition("/")[0]
    name = re.sub(r":\d+$", "", address)
    if host_pattern(name):
        return f"Write {name!r}. That blocks it on every port and path, so it must not be live."
    return general


def check_middleware_order() -> Iterator[CheckMessage]:
    middleware = list(settings.MIDDLEWARE or ())
    if _MIDDLEWARE not in middleware:
        return
    for earlier in middleware[: middleware.index(_MIDDLEWARE)]:
        if earlier.endswith(_MUST_COME_LATER):
            text = f"NoIndexMiddleware comes after {earlier}, whose answers it cannot mark."
            yield message("W011", text, "Move NoIndexMiddleware to the top of MIDDLEWARE.")


def check_crawlers_are_allowed(**_: Any) -> list[CheckMessage]:
    blocked = [origin.url for origin in valid_origins() if is_blocked(origin.host)]
    if blocks_every_host():
        text = "SITEMAPS_BLOCK_CRAWLERS is on, so robots.txt closes the whole site to crawlers."
        hint = "Turn it off on the live site, or list only the staging hosts in it."
    elif blocked:
        text = f"SITEMAPS_BLOCK_CRAWLERS keeps crawlers from {', '.join(blocked)}."
        hint = "If that is a live site, narrow the list. A leading dot takes in every subdomain."
    else:
        return []
    return [message("W050", text, f"{hint} On staging, silence this check.")]
