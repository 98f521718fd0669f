"""A `Video` as tags, in the order that Google's schema demands."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from .columns import Tag
from .dates import clean_date
from .hints import number_within
from .text import clean_text, quoted, several
from .urls import clean_public_url
from .values import Video

MAX_TAGS = 32
MAX_SECONDS = 28_800
PLATFORMS = ("web", "mobile", "tv")


def clean_video(
    video: object, page: str, origin: str, complain: Callable[[str], None]
) -> tuple[Tag, ...]:
    """Raise ValueError for a required part; `complain` of an optional one, and leave it out."""
    if not isinstance(video, Video):
        raise ValueError(f"a {type(video).__name__} is not a Video")

    def read(name: str, clean: Callable[[Any], str]) -> str:
        value = getattr(video, name)
        # An empty file field is false, and so are the values 0 and False, which count.
        if not value and value not in (0, timedelta(0)):
            return ""
        try:
            return clean(value)
        except ValueError as error:
            complain(f"{name}: {error}")
            return ""

    def tag(name: str, clean: Callable[[Any], str]) -> Tag:
        return Tag(name, read(name, clean))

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

    def rule(name: str, subject: str, clean: Callable[[Any], str]) -> Tag:
        allow, deny = read(f"allow_{subject}", clean), read(f"deny_{subject}", clean)
        if allow and deny:
            complain(f"give allow_{subject} or deny_{subject}, not both")
            return Tag(name, "")
        return Tag(name, allow or deny, (("relationship", "allow" if allow else "deny"),))

    required = [
        tag("thumbnail_loc", lambda value: clean_public_url(value, origin)),
        tag("title", lambda value: clean_text(value, 100)),
        tag("description", lambda value: clean_text(value, 2048)),
    ]
    media = [tag("content_loc", other_url), tag("player_loc", other_url)]
    missing = [part.name for part in required if not part.text]
    if not any(part.text for part in media):
        missing.append("content_loc or player_loc")
    if missing:
        raise ValueError(f"it has no {' and no '.join(missing)}")

    words = [text for word in several(video.tags) if word and (text := clean_text(word))]
    info = read("uploader_info", url_on_same_host)
    uploader = read("uploader", lambda value: clean_text(value, 255))
    optional = [
        tag("duration", _seconds),
        tag("expiration_date", clean_date),
        tag("rating", lambda value: str(number_within(value, 0, 5))),
        tag("view_count", lambda value: str(int(number_within(value, 0, 10**15)))),
        tag("publication_date", clean_date),
        *(Tag("tag", word) for word in words[:MAX_TAGS]),
        tag("family_friendly", _yes_or_no),
        rule("restriction", "countries", _countries),
        tag("requires_subscription", _yes_or_no),
        Tag("uploader", uploader, (("info", info),) if info else ()),
        rule("platform", "platforms", _platforms),
        tag("live", _yes_or_no),
    ]
    return tuple(part for part in (*required, *media, *optional) if part.text)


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
