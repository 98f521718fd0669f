"""The values that users hand over.

They are checked as they are written, not as they are made: one bad value in a list must not
fail the list.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from django.core.files import File
    from django.utils.functional import Promise

    Text: TypeAlias = str | Promise
    Media: TypeAlias = Text | File[Any]


@dataclass(frozen=True, kw_only=True)
class Video:
    """A video on a page. It needs a thumbnail, a title, a description, and a file or a player."""

    thumbnail_loc: Media | None = None
    title: Text | None = None
    description: Text | None = None
    content_loc: Media | None = None
    player_loc: Text | None = None
    duration: timedelta | float | None = None
    expiration_date: date | None = None
    rating: float | Decimal | None = None
    view_count: int | None = None
    publication_date: date | None = None
    tags: Iterable[Text] | None = None
    family_friendly: bool | None = None
    allow_countries: Iterable[str] | None = None
    deny_countries: Iterable[str] | None = None
    requires_subscription: bool | None = None
    uploader: Text | None = None
    uploader_info: Text | None = None
    allow_platforms: Iterable[str] | None = None
    deny_platforms: Iterable[str] | None = None
    live: bool | None = None


@dataclass(frozen=True)
class Entry:
    """One URL to list. What it leaves as None comes from its source's attributes."""

    location: Text | None
    _: KW_ONLY
    lastmod: date | None = None
    changefreq: str | None = None
    priority: float | Decimal | None = None
    title: Text | None = None
    images: Media | Iterable[Media | None] | None = None
    videos: Video | Iterable[Video] | None = None
    alternate_urls: Mapping[str, Text | None] | None = None
