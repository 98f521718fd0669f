"""Live sitemaps and robots.txt for Django."""

from .caching.writes import invalidate
from .protocol.entries.values import Entry, Video
from .registering import register
from .sources.base import ModelSource, NewsSource, Route, Source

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
