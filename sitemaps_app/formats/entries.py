"""Define a sitemap's entries: as a site gives them, and cleaned for the writers.

An `Entry` or a `Video` is checked when it is written, not when it is made, so that one bad value
in a list does not fail the list.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from functools import reduce
from itertools import groupby
from operator import iadd, itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from urllib.parse import urlsplit

from .urls import clean_public_url
from .values import clean_date, clean_text, number_within, quoted, several

if TYPE_CHECKING:
    from django.core.files import File
    from django.utils.functional import Promise

    Text: TypeAlias = str | Promise
    Media: TypeAlias = Text | File[Any]

MAX_TAGS = 32
MAX_SECONDS = 28_800
PLATFORMS = ("web", "mobile", "tv")


@dataclass(frozen=True)
class Entry:
    """Describe one URL to list. What it leaves as None comes from its source's attributes."""

    location: Text | None
    _: KW_ONLY
    lastmod: date | None = None
    changefreq: str | None = None
    priority: float | Decimal | None = None
    title: Text | None = None
    images: Media | Iterable[Media | None] | None = None
    videos: Video | Iterable[Video] | None = None
    alternate_urls: Mapping[str, Text | None] | None = None


@dataclass(frozen=True, kw_only=True)
class Video:
    """Describe a video, with at least a thumbnail, a title, a description, and a file or player."""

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


class Tag(NamedTuple):
    name: str
    text: str
    attributes: tuple[tuple[str, str], ...] = ()


class News(NamedTuple):
    publication_name: str
    language: str
    publication_date: str


class CleanEntry(NamedTuple):
    """Hold a checked entry, ready for any writer. Its text is valid in XML but not yet escaped."""

    key: int  # The row's primary key as a number, or its position. It decides the section.
    pk: Any  # The primary key, or whatever else names the row in a message.
    location: str
    lastmod: str | None
    changefreq: str | None
    priority: str | None
    title: str | None
    images: tuple[str, ...]
    videos: tuple[tuple[Tag, ...], ...]
    news: News | None
    alternates: dict[str, str] | None  # hreflang to URL; one row's languages share the dict.


@dataclass
class EntryColumns:
    """Hold many `CleanEntry` values by column, as making each would cost more than its XML."""

    keys: Sequence[int] = ()
    pks: Sequence[Any] = ()
    locations: Sequence[str] = ()
    lastmods: Sequence[str | None] = ()
    changefreqs: Sequence[str | None] = ()
    priorities: Sequence[str | None] = ()
    titles: Sequence[str | None] = ()
    images: Sequence[tuple[str, ...]] = ()
    videos: Sequence[tuple[tuple[Tag, ...], ...]] = ()
    news: Sequence[News | None] = ()
    alternates: Sequence[dict[str, str] | None] = ()

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[CleanEntry]:
        return map(CleanEntry, *vars(self).values())

    @classmethod
    def joined(cls, parts: Sequence[EntryColumns]) -> EntryColumns:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(reduce(iadd, pieces, []) for pieces in columns))

    def take(self, positions: Sequence[int]) -> EntryColumns:
        if len(positions) < 2:  # Of these, itemgetter() would make no tuple.
            return EntryColumns(
                *([column[at] for at in positions] for column in vars(self).values())
            )
        return EntryColumns(*map(itemgetter(*positions), vars(self).values()))

    def without_extras(self) -> EntryColumns:
        """Return the same entries with no images, videos or hreflang links."""
        empty = [()] * len(self)
        return replace(self, images=empty, videos=empty, alternates=[None] * len(self))

    def by_row(self) -> Iterator[EntryColumns]:
        for _, positions in groupby(range(len(self)), key=self.keys.__getitem__):
            yield self.take(list(positions))


def clean_video(
    video: object, page: str, origin: str, report: Callable[[str], None]
) -> tuple[Tag, ...]:
    """Return a `Video` as tags, in the order that Google's schema demands.

    Raise ValueError if a required value is bad. Pass a bad optional one to `report`, and leave it
    out.
    """
    if not isinstance(video, Video):
        raise ValueError(f"a {type(video).__name__} is not a Video")

    fields = _VideoFields(video, report)

    def other_url(value: object) -> str:
        # A player may read its video or its start from the fragment.
        url = clean_public_url(value, origin, keep_fragment=True)
        if url.partition("#")[0] == page:
            raise ValueError("it is the page's own URL")
        return url

    def url_on_same_host(value: object) -> str:
        url = clean_public_url(value, origin, keep_fragment=True)
        if urlsplit(url).hostname != urlsplit(page).hostname:
            raise ValueError(f"{quoted(url)} is not on the page's domain")
        return url

    required = [
        fields.tag("thumbnail_loc", lambda value: clean_public_url(value, origin)),
        fields.tag("title", lambda value: clean_text(value, 100)),
        fields.tag("description", lambda value: clean_text(value, 2048)),
    ]
    media = [fields.tag("content_loc", other_url), fields.tag("player_loc", other_url)]
    _require(required, media)

    texts = [clean_text(word) for word in several(video.tags) if word]
    words = [text for text in texts if text]
    info = fields.read("uploader_info", url_on_same_host)
    uploader = fields.read("uploader", lambda value: clean_text(value, 255))
    optional = [
        fields.tag("duration", _seconds),
        fields.tag("expiration_date", clean_date),
        fields.tag("rating", lambda value: str(number_within(value, 0, 5))),
        fields.tag("view_count", lambda value: str(int(number_within(value, 0, 10**15)))),
        fields.tag("publication_date", clean_date),
        *(Tag("tag", word) for word in words[:MAX_TAGS]),
        fields.tag("family_friendly", _yes_or_no),
        fields.rule("restriction", "countries", _countries),
        fields.tag("requires_subscription", _yes_or_no),
        Tag("uploader", uploader, (("info", info),) if info else ()),
        fields.rule("platform", "platforms", _platforms),
        fields.tag("live", _yes_or_no),
    ]
    return tuple(part for part in (*required, *media, *optional) if part.text)


class _VideoFields:
    """Read a `Video`'s fields as text. A bad value is reported, and reads as empty."""

    def __init__(self, video: Video, report: Callable[[str], None]) -> None:
        self._video, self._report = video, report

    def read(self, name: str, clean: Callable[[Any], str]) -> str:
        value = getattr(self._video, name)
        # An empty file field is false, and so are the values 0 and False, which count.
        if not value and value not in (0, timedelta(0)):
            return ""
        try:
            return clean(value)
        except ValueError as error:
            self._report(f"{name}: {error}")
            return ""

    def tag(self, name: str, clean: Callable[[Any], str]) -> Tag:
        return Tag(name, self.read(name, clean))

    def rule(self, name: str, subject: str, clean: Callable[[Any], str]) -> Tag:
        """Return the one tag for a pair of fields such as `allow_countries`, `deny_countries`."""
        allow, deny = self.read(f"allow_{subject}", clean), self.read(f"deny_{subject}", clean)
        if allow and deny:
            self._report(f"give allow_{subject} or deny_{subject}, not both")
            return Tag(name, "")
        return Tag(name, allow or deny, (("relationship", "allow" if allow else "deny"),))


def _require(required: list[Tag], media: list[Tag]) -> None:
    """Raise ValueError unless a video has all of the `required` tags, and one of `media`."""
    missing = [part.name for part in required if not part.text]
    if not any(part.text for part in media):
        missing.append("content_loc or player_loc")
    if missing:
        raise ValueError(f"it has no {' and no '.join(missing)}")


def _seconds(value: object) -> str:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    return str(round(number_within(seconds, 1, MAX_SECONDS)))


def _yes_or_no(value: object) -> str:
    word = str(value).strip().lower()
    if word in ("true", "yes", "1"):
        return "yes"
    if word in ("false", "no", "0"):
        return "no"
    raise ValueError(f"{quoted(value)} is not True or False")


def _words(value: object) -> list[str]:
    text = " ".join(map(str, several(value)))
    return list(dict.fromkeys(text.replace(",", " ").lower().split()))


def _countries(value: object) -> str:
    codes = _words(value)
    for code in codes:
        if code == "uk" or not re.fullmatch("[a-z]{2}", code):
            raise ValueError(f"{quoted(code)} is not a two-letter country code such as 'GB'")
    return " ".join(codes).upper()


def _platforms(value: object) -> str:
    names = _words(value)
    for name in names:
        if name not in PLATFORMS:
            raise ValueError(f"{quoted(name)} is not one of {', '.join(PLATFORMS)}")
    return " ".join(names)
