"""A checked entry, ready for any writer. Its text is valid in XML but not yet escaped."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple


class Tag(NamedTuple):
    name: str
    text: str
    attributes: tuple[tuple[str, str], ...] = ()


class News(NamedTuple):
    publication_name: str
    language: str
    publication_date: str


class Page(NamedTuple):
    key: int  # Where the row lies among the sections: its key as a number, or its position.
    row: Any  # What a person knows the row by: its primary key, where it has one.
    location: str
    lastmod: str | None
    changefreq: str | None
    priority: str | None
    title: str | None
    images: tuple[str, ...]
    videos: tuple[tuple[Tag, ...], ...]
    news: News | None
    alternates: dict[str, str] | None  # hreflang to URL; one row's languages share the dict.


def by_row(pages: Iterable[Page]) -> Iterator[list[Page]]:
    return (list(row) for _, row in groupby(pages, key=lambda page: page.key))
