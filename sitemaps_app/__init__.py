"""Live sitemaps and robots.txt for Django."""

from .cache.explicit import invalidate
from .formats.entries import Entry, Video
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
