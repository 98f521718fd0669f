"""System checks. None of them runs a query. docs/checks.md lists the ids."""

from .cache import check_cache_is_shared
from .robots import check_crawlers_are_allowed
from .site import check_base_url_is_set, check_settings, check_urls
from .sources import check_sources
from .start_up import check_start_up, guarded

__all__ = [
    "TAG",
    "check_base_url_is_set",
    "check_cache_is_shared",
    "check_crawlers_are_allowed",
    "check_settings",
    "check_sources",
    "check_start_up",
    "check_urls",
    "guarded",
]

TAG = "sitemaps_app"
