"""The XML of a `urlset` and of a `sitemapindex`."""

from collections.abc import Collection, Iterable, Sequence
from importlib.resources import files
from itertools import chain, repeat
from xml.sax import saxutils

from ..entries.columns import EntryColumns, News, Tag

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


def urlset_head(extensions: Collection[str]) -> str:
    spaces = [f' xmlns:{name}="{url}"' for name, url in _NAMESPACES.items() if name in extensions]
    return f"{_PROLOG}<urlset {_SITEMAP}{''.join(spaces)}>\n"


def index_entry(url: str, lastmod: str | None) -> str:
    date = f"<lastmod>{lastmod}</lastmod>" if lastmod else ""
    return f"<sitemap><loc>{_url(url)}</loc>{date}</sitemap>\n"


def urlset_entries(columns: EntryColumns) -> str:
    # Joined once, from columns of pieces: a row's links are too long to copy for each language.
    pieces: list[Iterable[str]] = [repeat("<url><loc>"), _urls(columns.locations), repeat("</loc>")]
    for name, values in (
        ("lastmod", columns.lastmods),
        ("changefreq", columns.changefreqs),
        ("priority", columns.priorities),
    ):
        if any(values):
            start, end = f"<{name}>", f"</{name}>"
            pieces.append([f"{start}{value}{end}" if value else "" for value in values])
    if any(columns.alternates):
        pieces.append(_all_links(columns.alternates))
    if any(columns.images):
        pieces.append(["".join(map(_image, images)) for images in columns.images])
    if any(columns.videos):
        pieces.append(["".join(map(_video, videos)) for videos in columns.videos])
    if any(columns.news):
        pieces.append(map(_news, columns.news, columns.titles))
    return "".join(chain.from_iterable(zip(*pieces, repeat("</url>\n"), strict=False)))


def _escape(text: str) -> str:
    return saxutils.escape(text, _ENTITIES)


def _url(url: str) -> str:
    """A spelled URL holds no other character that needs escaping, and our markup holds neither."""
    return url.replace("&", "&amp;").replace("'", "&apos;") if "&" in url or "'" in url else url


def _urls(urls: Sequence[str]) -> Iterable[str]:
    joined = "".join(urls)
    return urls if _url(joined) == joined else map(_url, urls)


def _all_links(all_alternates: Iterable[dict[str, str] | None]) -> list[str]:
    written = []
    shared, links = None, ""
    for alternates in all_alternates:
        if alternates is not shared:
            shared, links = alternates, ""
            for code, url in (alternates or {}).items():
                links += f'<xhtml:link rel="alternate" hreflang="{code}" href="{url}"/>'
            links = _url(links)
        written.append(links)
    return written


def _image(url: str) -> str:
    return f"<image:image><image:loc>{_url(url)}</image:loc></image:image>"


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
    """The app serves it itself, so that a site needs no static files."""
    return files(__package__).joinpath("sitemap.css").read_bytes()
