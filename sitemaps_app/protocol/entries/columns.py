"""Checked entries, ready for any writer. Their text is valid in XML but not yet escaped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from operator import iadd, itemgetter
from typing import Any, NamedTuple


class Tag(NamedTuple):
    name: str
    text: str
    attributes: tuple[tuple[str, str], ...] = ()


class News(NamedTuple):
    publication_name: str
    language: str
    publication_date: str


class CleanEntry(NamedTuple):
    key: int  # Where the row lies among the sections: its key as a number, or its position.
    pk: Any  # Where the row has none, whatever else a person knows it by.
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
    """`CleanEntry` by columns: making one for each URL would cost more than writing its XML."""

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

    def take(self, places: Sequence[int]) -> EntryColumns:
        if len(places) < 2:  # Of these, itemgetter() would make no tuple.
            return EntryColumns(*([column[at] for at in places] for column in vars(self).values()))
        return EntryColumns(*map(itemgetter(*places), vars(self).values()))

    def without_extras(self) -> EntryColumns:
        """Return the same entries with no images, videos or hreflang links."""
        empty = [()] * len(self)
        return replace(self, images=empty, videos=empty, alternates=[None] * len(self))

    def by_row(self) -> Iterator[EntryColumns]:
        for _, places in groupby(range(len(self)), key=self.keys.__getitem__):
            yield self.take(list(places))
