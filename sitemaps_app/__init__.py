"""Live sitemaps and robots.txt for Django."""

from .entries.values import Entry, Video
from .invalidation import invalidate
from .registering import register
from .sources.base import ModelSource, NewsSource, Source
from .sources.route import Route

__all__ = [
    "Entry",
    "ModelSource",
    "NewsSource",
    "Route",
    "Source",
    "Video",
    "invalidate",
    "register",
]
