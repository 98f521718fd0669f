"""RSS 2.0, Atom 1.0 and Media RSS."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from django.utils.feedgenerator import Atom1Feed, Rss201rev2Feed

from ..entries.columns import CleanEntry, Tag
from ..entries.dates import moment_of
from .formats import TITLE_LENGTH


class MediaRssFeed(Rss201rev2Feed):
    def rss_attributes(self) -> dict[Any, Any]:
        return {
            **super().rss_attributes(),
            "xmlns:media": "http://search.yahoo.com/mrss/",
            "xmlns:dcterms": "http://purl.org/dc/terms/",
        }

    def add_item_elements(self, handler: Any, item: dict[str, Any]) -> None:
        super().add_item_elements(handler, item)
        for video in item["videos"]:
            _add_video(handler, {tag.name: tag for tag in video})


class FeedFormat(NamedTuple):
    name: str
    generator: type[Rss201rev2Feed | Atom1Feed]
    needs_videos: bool = False

    @property
    def suffix(self) -> str:
        return f".{self.name}"

    @property
    def media_type(self) -> str:
        return self.generator.content_type


ATOM = FeedFormat("atom", Atom1Feed)
FEEDS = (
    FeedFormat("rss", Rss201rev2Feed),
    ATOM,
    FeedFormat("mrss", MediaRssFeed, needs_videos=True),
)


def write_feed(
    form: FeedFormat, title: str, home: str, url: str, entries: Sequence[CleanEntry]
) -> str:
    """There must be an entry, and each must have a `lastmod`, or Django would date the feed now."""
    feed = form.generator(
        title=title,
        link=home,
        description=escape(title),  # Readers take this one as HTML.
        author_name=title,
        feed_url=url,
        feed_guid=url,
    )
    for entry in entries:
        moment = moment_of(entry.lastmod or "")
        feed.add_item(
            title=(entry.title or "")[:TITLE_LENGTH] or entry.location,
            link=entry.location,
            description=None,  # type: ignore[arg-type,unused-ignore]
            unique_id=entry.location,
            # Search engines read RSS's pubDate as the time of the last change.
            pubdate=None if form is ATOM else moment,
            updateddate=moment,
            videos=entry.videos,
        )
    return feed.writeString("utf-8")


def _add_video(handler: Any, tags: dict[str, Tag]) -> None:
    attributes = {"medium": "video"}
    for attribute, name in (("url", "content_loc"), ("duration", "duration")):
        if name in tags:
            attributes[attribute] = tags[name].text
    handler.startElement("media:content", attributes)
    if player := tags.get("player_loc"):
        handler.addQuickElement("media:player", attrs={"url": player.text})
    for name in ("title", "description"):
        handler.addQuickElement(f"media:{name}", tags[name].text, {"type": "plain"})
    handler.addQuickElement("media:thumbnail", attrs={"url": tags["thumbnail_loc"].text})
    if countries := tags.get("restriction"):
        rule = {"type": "country", **dict(countries.attributes)}
        handler.addQuickElement("media:restriction", countries.text.lower(), rule)
    if end := tags.get("expiration_date"):
        handler.addQuickElement("dcterms:valid", f"end={end.text}; scheme=W3C-DTF")
    handler.endElement("media:content")
