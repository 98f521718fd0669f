"""The XML of a `urlset` and of a `sitemapindex`."""

from collections.abc import Collection, Iterable, Sequence
from xml.sax import saxutils

from ..entries.page import News, Page, Tag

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


def urlset_entries(pages: Sequence[Page]) -> list[str]:
    entries = []
    shared, links = None, ""
    for _, _, url, lastmod, changefreq, priority, title, images, videos, news, alternates in pages:
        if "&" in url or "'" in url:
            url = _url(url)
        rest = ""
        if changefreq:
            rest += f"<changefreq>{changefreq}</changefreq>"
        if priority:
            rest += f"<priority>{priority}</priority>"
        if alternates:
            if alternates is not shared:
                shared, links = alternates, _links(alternates)
            rest += links
        if images:
            rest += "".join(map(_image, images))
        if videos:
            rest += "".join(map(_video, videos))
        if news:
            rest += _news(news, title or "")
        if lastmod:
            entries.append(f"<url><loc>{url}</loc><lastmod>{lastmod}</lastmod>{rest}</url>\n")
        else:
            entries.append(f"<url><loc>{url}</loc>{rest}</url>\n")
    return entries


def _escape(text: str) -> str:
    return saxutils.escape(text, _ENTITIES)


def _url(url: str) -> str:
    """A spelled URL holds no other character that needs escaping, and our markup holds neither."""
    return url.replace("&", "&amp;").replace("'", "&apos;")


def _links(alternates: dict[str, str]) -> str:
    links = [
        f'<xhtml:link rel="alternate" hreflang="{code}" href="{url}"/>'
        for code, url in alternates.items()
    ]
    return _url("".join(links))


def _image(url: str) -> str:
    return f"<image:image><image:loc>{_url(url)}</image:loc></image:image>"


def _video(tags: Iterable[Tag]) -> str:
    inner = ""
    for name, text, attributes in tags:
        pairs = "".join(f' {key}="{_escape(value)}"' for key, value in attributes)
        inner += f"<video:{name}{pairs}>{_escape(text)}</video:{name}>"
    return f"<video:video>{inner}</video:video>"


def _news(news: News, title: str) -> str:
    return (
        f"<news:news><news:publication><news:name>{_escape(news.publication_name)}</news:name>"
        f"<news:language>{news.language}</news:language></news:publication>"
        f"<news:publication_date>{news.publication_date}</news:publication_date>"
        f"<news:title>{_escape(title)}</news:title></news:news>"
    )
