"""Django system checks for the app. None runs a query. docs/reference.md lists their ids."""

from .blocking import check_crawlers_are_allowed
from .messages import check_start_up, guarded
from .settings import check_base_url_is_set, check_cache_is_shared, check_settings, check_urls
from .sources import check_sources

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
