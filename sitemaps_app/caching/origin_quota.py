"""Cap the sites that requests can bring into the cache."""

import logging
import random

from django.conf import settings
from django.http.request import split_domain_port

from ..conf.origins import listed_origins
from ..conf.roots import SiteRoot
from .cache import Cache
from .store import DAY
from .tokens import PREFIX

logger = logging.getLogger("sitemaps_app")

PLACES = 2_048
_TRIES = 32
_TRIES_WITH_PORT = 4  # Django allows any port of an allowed host, so these could take them all.


def site_cache(root: SiteRoot, cache: Cache | None = None) -> Cache:
    """The cache to build into. Past the quota it stores nothing, so each request builds anew."""
    cache = cache or Cache()
    cache.may_write = cache.may_write and _is_within_quota(root, cache)
    return cache


def _is_within_quota(root: SiteRoot, cache: Cache) -> bool:
    hosts = [] if root.origin in listed_origins() else [root.origin.host]
    hosts += filter(None, [root.visitor_host])
    is_at_top = root.path == f"{(settings.FORCE_SCRIPT_NAME or '').rstrip('/')}/"
    if is_at_top and set(hosts) <= _named_hosts():
        return True

    pairs = list(map(split_domain_port, hosts))
    lots = random.Random(repr([root.path, *(name for name, _ in pairs)]))
    numbers = lots.sample(range(PLACES), _TRIES)
    if any(port for _, port in pairs):
        numbers = numbers[-_TRIES_WITH_PORT:]
    keys = [f"{PREFIX}:place:{number}" for number in numbers]
    holder, taken = repr((root.index_url, root.path, root.visitor_host)), cache.get_many(keys)
    if own := next((key for key in keys if taken.get(key) == holder), None):
        cache.touch(own, DAY)  # A site that is crawled keeps its place.
        return True
    if any(cache.get_or_add(key, holder, DAY) == holder for key in keys if key not in taken):
        return True
    if cache.add(f"{PREFIX}:place:none", True, 3600):  # Once an hour, as anyone can cause it.
        logger.warning(
            "The cache has no room for the sitemaps of a further site, so %s is built for each "
            "request. List your origins in SITEMAPS_BASE_URL, or name each host in ALLOWED_HOSTS.",
            root.index_url,
        )
    return False


def _named_hosts() -> set[str]:
    """Those that ALLOWED_HOSTS spells out, where ".example.org" spells out two."""
    hosts = set(map(str.lower, settings.ALLOWED_HOSTS))
    domains = [host for host in hosts if host.startswith(".")]
    return {*hosts, *(domain[1:] for domain in domains), *(f"www{domain}" for domain in domains)}
