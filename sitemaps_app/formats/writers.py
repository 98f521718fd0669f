"""Write entries as XML, text and feeds, gzipped and within the protocol's limits."""

import hashlib
import json
import sys
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple
from xml.sax import saxutils

from django.utils.feedgenerator import Atom1Feed, Rss201rev2Feed

from . import limits
from .entries import CleanEntry, EntryColumns, News, Tag
from .values import X_DEFAULT, join_columns, moment_of

# The default level takes three times as long, to save about a tenth.
_GZIP_LEVEL = 1
GZIP_BITS = 16 + zlib.MAX_WBITS  # A gzip header with no time stamp, so equal input packs alike.

# Every file lies beside the stylesheet.
_PROLOG = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<?xml-stylesheet type="text/css" href="sitemap.css"?>\n'
)
_SITEMAP = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
_NAMESPACES = {
    "image": "http://www.google.com/schemas/sitemap-image/1.1",
    "video": "http://www.google.com/schemas/sitemap-video/1.1",
    "news": "http://www.google.com/schemas/sitemap-news/0.9",
    "xhtml": "http://www.w3.org/1999/xhtml",
}
# A parser would turn a bare carriage return into a line feed.
_ENTITIES = {"'": "&apos;", '"': "&quot;", "\r": "&#13;"}

URLSET_TAIL = "</urlset>\n"
INDEX_HEAD = f"{_PROLOG}<sitemapindex {_SITEMAP}>\n"
INDEX_TAIL = "</sitemapindex>\n"

TITLE_LENGTH = 500


class Packer:
    """Fill one file up to its limits, compressing as it goes."""

    def __init__(self, head: str, tail: str, limit: int, *, has_byte_limit: bool = True) -> None:
        self.entries = 0
        self.size = 0
        self.reserved = 0  # Bytes that `add` must leave free for later entries.
        self._limit = limit
        self._most_bytes = limits.MAX_BYTES if has_byte_limit else sys.maxsize
        self._tail = tail.encode()
        self._hash = hashlib.sha256()
        self._gzip = zlib.compressobj(_GZIP_LEVEL, wbits=GZIP_BITS)
        self._packed: list[bytes] = []
        self._write(head.encode())
        self._room_when_empty = self._room

    def add(self, text: str, entries: int) -> bool:
        """Add the text of some entries. If they do not fit, add nothing and return False."""
        data = text.encode()
        if self.entries + entries > self._limit or len(data) > self._room - self.reserved:
            return False
        self._write(data)
        self.entries += entries
        return True

    def fits_alone(self, text: str, entries: int) -> bool:
        return entries <= self._limit and len(text.encode()) <= self._room_when_empty

    def finish(self) -> tuple[bytes, str]:
        """Return the gzip bytes, and a digest of the uncompressed ones."""
        self._write(self._tail)
        return b"".join([*self._packed, self._gzip.flush()]), self._hash.hexdigest()[:32]

    @property
    def _room(self) -> int:
        return self._most_bytes - self.size - len(self._tail)

    def _write(self, data: bytes) -> None:
        self.size += len(data)
        self._hash.update(data)
        self._packed.append(self._gzip.compress(data))


class Format(NamedTuple):
    """Describe a format of a section, which writes a batch of entries at a time."""

    name: str  # Formats of one name share their cached file.
    suffix: str
    media_type: str
    entries: Callable[[EntryColumns], str]
    head: Callable[[Collection[str]], str] = lambda extensions: ""
    tail: str = ""
    has_titles: bool = False
    has_byte_limit: bool = True
    has_index: bool = False
    is_packed: bool = False  # Whether it is served as a gzip file.


def urlset_head(extensions: Collection[str]) -> str:
    spaces = [f' xmlns:{name}="{url}"' for name, url in _NAMESPACES.items() if name in extensions]
    return f"{_PROLOG}<urlset {_SITEMAP}{''.join(spaces)}>\n"


def index_entry(url: str, lastmod: str | None) -> str:
    date = f"<lastmod>{lastmod}</lastmod>" if lastmod else ""
    return f"<sitemap><loc>{_escape_url(url)}</loc>{date}</sitemap>\n"


def urlset_entries(columns: EntryColumns) -> str:
    # Joined once, from columns of pieces: a row's links are too long to copy for each language.
    pieces: list[str | Iterable[str]] = ["<url><loc>", _escape_urls(columns.locations), "</loc>"]
    for name, values in (
        ("lastmod", columns.lastmods),
        ("changefreq", columns.changefreqs),
        ("priority", columns.priorities),
    ):
        start, end = f"<{name}>", f"</{name}>"
        if all(values):
            pieces += [start, filter(None, values), end]
        elif any(values):
            pieces.append([f"{start}{value}{end}" if value else "" for value in values])
    if any(columns.alternates):
        pieces.append(_all_links(columns.alternates))
    if any(columns.images):
        pieces.append(["".join(map(_image, images)) for images in columns.images])
    if any(columns.videos):
        pieces.append(["".join(map(_video, videos)) for videos in columns.videos])
    if any(columns.news):
        pieces.append(map(_news, columns.news, columns.titles))
    return join_columns([*pieces, "</url>\n"], len(columns))


def _escape(text: str) -> str:
    return saxutils.escape(text, _ENTITIES)


def _escape_url(url: str) -> str:
    """Escape a clean URL, or markup around such URLs. Only these two characters can need it."""
    return url.replace("&", "&amp;").replace("'", "&apos;") if "&" in url or "'" in url else url


def _escape_urls(urls: Sequence[str]) -> Iterable[str]:
    joined = "".join(urls)
    return urls if _escape_url(joined) == joined else map(_escape_url, urls)


def _all_links(all_alternates: Iterable[dict[str, str] | None]) -> list[str]:
    written = []
    shared, links = None, ""
    for alternates in all_alternates:
        if alternates is not shared:
            shared, links = alternates, ""
            for code, url in (alternates or {}).items():
                links += f'<xhtml:link rel="alternate" hreflang="{code}" href="{url}"/>'
            links = _escape_url(links)
        written.append(links)
    return written


def _image(url: str) -> str:
    return f"<image:image><image:loc>{_escape_url(url)}</image:loc></image:image>"


def _video(tags: Iterable[Tag]) -> str:
    inner = ""
    for name, text, attributes in tags:
        pairs = "".join(f' {key}="{_escape(value)}"' for key, value in attributes)
        inner += f"<video:{name}{pairs}>{_escape(text)}</video:{name}>"
    return f"<video:video>{inner}</video:video>"


def _news(news: News | None, title: str | None) -> str:
    if not news or not title:
        return ""
    return (
        f"<news:news><news:publication><news:name>{_escape(news.publication_name)}</news:name>"
        f"<news:language>{news.language}</news:language></news:publication>"
        f"<news:publication_date>{news.publication_date}</news:publication_date>"
        f"<news:title>{_escape(title)}</news:title></news:news>"
    )


def stylesheet_bytes() -> bytes:
    """Return the stylesheet, which the app serves itself so that a site needs no static files."""
    return files(__package__).joinpath("sitemap.css").read_bytes()


def _text_lines(columns: EntryColumns) -> str:
    return "".join([f"{location}\n" for location in columns.locations])


def _link_lines(columns: EntryColumns) -> str:
    lines = []
    for entry in columns:
        title = (entry.title or "")[:TITLE_LENGTH] or None
        lines.append(json.dumps([entry.location, title, entry.lastmod, _language(entry)]) + "\n")
    return "".join(lines)


def _language(entry: CleanEntry) -> str | None:
    """Return the language that the XML gives an entry. One URL for several languages has none."""
    links = (entry.alternates or {}).items()
    codes = [code for code, url in links if url == entry.location and code != X_DEFAULT]
    if len(codes) == 1:
        return codes[0]
    return entry.news.language if entry.news else None


XML = Format(
    "xml",
    ".xml",
    "application/xml",
    urlset_entries,
    urlset_head,
    URLSET_TAIL,
    has_index=True,
)
GZIP = XML._replace(suffix=".xml.gz", media_type="application/gzip", is_packed=True)
TEXT = Format("txt", ".txt", "text/plain; charset=utf-8", _text_lines)

# What the HTML pages are rendered from, anew for each visitor. It is never served whole, and
# long titles must not overflow a section that fits as XML.
LINKS = Format("links", ".html", "text/html", _link_lines, has_titles=True, has_byte_limit=False)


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
    """Describe a format of a feed: RSS 2.0, Atom 1.0 or Media RSS."""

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
    feed_format: FeedFormat, title: str, site_url: str, url: str, entries: Sequence[CleanEntry]
) -> str:
    """Write a feed. It needs an entry, and each a `lastmod`, or Django would date the feed now."""
    feed = feed_format.generator(
        title=title,
        link=site_url,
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
            pubdate=None if feed_format is ATOM else moment,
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
