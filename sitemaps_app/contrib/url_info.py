"""The dicts that Django's `get_urls()` and Wagtail's `get_sitemap_urls()` give."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..protocol.entries.text import several
from ..protocol.entries.values import Entry
from .locations import mended

_MISSING = object()


def entry_from(url: Any) -> Entry:
    if (location := part_of(url, "location", _MISSING)) is _MISSING:
        raise ValueError("it gave an entry with no 'location'")
    links = {
        part_of(link, "lang_code"): mended(part_of(link, "location"))
        for link in several(part_of(url, "alternates") or None)
    }
    # An empty text is no date, where None would ask for the source's.
    lastmod: Any = part_of(url, "lastmod") or ""
    return Entry(
        mended(location),
        lastmod=lastmod,
        changefreq=part_of(url, "changefreq") or None,
        priority=part_of(url, "priority"),
        alternate_urls=links or None,
    )


def image_urls(images: Any) -> Iterator[Any]:
    """Yield each image's URL or file. For a template, an image was often a dict with a caption."""
    for image in several(images):
        if isinstance(image, Mapping):
            yield next((image[key] for key in ("loc", "location", "url") if key in image), image)
        else:
            yield image


def part_of(holder: Any, name: str, default: Any = None) -> Any:
    """What Django's template would read as `holder.name`."""
    if isinstance(holder, Mapping):
        value = holder.get(name, default)
    else:
        value = getattr(holder, name, default)
    if callable(value):
        with suppress(TypeError):  # A method that wants an item stays, and is a bad value.
            return value()
    return value
