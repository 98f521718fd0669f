"""Limit how many sites may keep files in the cache, so that forged Host headers cannot fill it."""

from __future__ import annotations

import logging
import random

from django.conf import settings
from django.http.request import split_domain_port

from ..conf import SiteRoot, listed_origins
from .backend import Cache
from .store import DAY
from .version_keys import PREFIX

logger = logging.getLogger("sitemaps_app")

# Hosts that the settings do not name share these slots, and each tries a few of them.
SLOTS = 2_048
_TRIES = 32
_TRIES_WITH_PORT = 4  # Django allows any port of an allowed host, so these could take them all.


def site_cache(root: SiteRoot, cache: Cache | None = None) -> Cache:
    """Return the cache to build into, read-only once too many hosts have files in it."""
    cache = cache or Cache()
    cache.may_write = cache.may_write and _is_within_quota(root, cache)
    return cache


def _is_within_quota(root: SiteRoot, cache: Cache) -> bool:
    hosts = [] if root.origin in listed_origins() else [root.origin.host]
    if root.visitor_host:
        hosts.append(root.visitor_host)
    is_at_top = root.path == f"{(settings.FORCE_SCRIPT_NAME or '').rstrip('/')}/"
    if is_at_top and set(hosts) <= _named_hosts():
        return True
    if _take_slot(root, cache, _slot_keys(root, hosts)):
        return True
    if cache.add(f"{PREFIX}:slot:none", True, 3600):  # Once an hour, as anyone can cause it.
        logger.warning(
            "The cache has no room for the sitemaps of a further site, so %s is built for each "
            "request. List your origins in SITEMAPS_BASE_URL, or name each host in ALLOWED_HOSTS.",
            root.index_url,
        )
    return False


def _slot_keys(root: SiteRoot, hosts: list[str]) -> list[str]:
    """Return the keys of the slots that a site may take. They are the same in every process."""
    pairs = list(map(split_domain_port, hosts))
    draw = random.Random(repr([root.path, *(name for name, _ in pairs)]))
    numbers = draw.sample(range(SLOTS), _TRIES)
    if any(port for _, port in pairs):
        numbers = numbers[-_TRIES_WITH_PORT:]
    return [f"{PREFIX}:slot:{number}" for number in numbers]


def _take_slot(root: SiteRoot, cache: Cache, keys: list[str]) -> bool:
    holder, taken = repr((root.index_url, root.path, root.visitor_host)), cache.get_many(keys)
    for key in keys:
        if taken.get(key) == holder:
            cache.touch(key, DAY)  # A site that is crawled keeps its slot.
            return True
    return any(cache.get_or_add(key, holder, DAY) == holder for key in keys if key not in taken)


def _named_hosts() -> set[str]:
    """Return the hosts that ALLOWED_HOSTS spells out, where ".example.org" spells out two."""
    hosts = set(map(str.lower, settings.ALLOWED_HOSTS))
    domains = [host for host in hosts if host.startswith(".")]
    return {*hosts, *(domain[1:] for domain in domains), *(f"www{domain}" for domain in domains)}
