"""What differs between kinds of source. Each registration has one; `contrib` adds its own."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from ..conf import Origin
from ..formats import limits
from ..formats.entries import Entry
from ..rows.batch import Batch, Selection
from ..rows.readers import ListReader, RowReader, open_rows
from ..rows.schedule import open_news
from .base import ATTRIBUTES, NewsSource, Source

CheckResult = tuple[str, str, str]  # A system check's id, the fault and the fix.
# Gives an attribute's clean values; None for a bad one.
ReadColumn = Callable[[str, Batch], Sequence[Any]]


class Supplier(Protocol):
    """Works out some attributes itself, for one build."""

    expressions: dict[str, Any]  # The columns that it needs.
    is_unpredictable: bool  # Whether a row may give other than one entry.

    def supply(self, batch: Batch, raised: Callable[[int, Exception], None]) -> Batch:
        """A row for each entry, with a column for each attribute. `raised` takes a position."""


class SourceKind:
    """For a `Source` or a `ModelSource`."""

    most_entries = limits.MAX_ENTRIES  # In a file.
    longest_default_timeout = math.inf
    section_size: int | None = None  # The keys of a numbered part, where the source pages itself.
    required: tuple[str, ...] = ()  # Attributes without which a row is left out.
    crawlers: tuple[str, ...] = ()  # Those that read its pages, besides the general ones.
    translates_all = True  # With `i18n`, whether more than `location` is read in each language.
    rows_dated_by_calling = 0  # Up to so many, the index calls a `lastmod` method for its dates.
    has_attributes = True  # Whether the user declares them on the source's class.
    supplied: tuple[str, ...] = ()  # Attributes that its `Supplier` works out.
    depends_on: tuple[Any, ...] = ()  # Besides what the user names.
    ignored_columns: tuple[str, ...] = ()  # Read by its builds, but not worth a rebuild.

    def supplier(self, source: Any, items: Any) -> Supplier | None:
        return None

    def is_unseen(self, update_fields: frozenset[str] | None) -> bool:
        """Whether such a save changes no page for the public, as with a draft."""
        return False

    def open_rows(self, items: Any, selection: Selection, read: ReadColumn) -> RowReader:
        return open_rows(items, selection)

    def may_have_dates(self, source: Any) -> bool:
        """Going by the source, or its class, alone: an `Entry` in a list may bring its own."""
        return source.lastmod is not None or source.entries is not None

    def latest_date(self, source: Any) -> list[Any] | None:
        """What the index shows for each section, in a list; None to go by the section's rows."""
        return None

    def language_order(self, source: Any) -> Sequence[str]:
        """With `i18n`, the order of a row's entries, if it is not that of LANGUAGES."""
        return ()

    def finish_locations(self, source: Any, values: Sequence[Any], origin: Origin) -> Sequence[Any]:
        """What a batch's `location` gave, before it is cleaned."""
        return values

    def finish_links(self, source: Any, all_links: list[dict[str, str]]) -> None:
        """With `i18n`, each row's hreflang links, once all of its languages are known."""

    def extensions(self, source: Any, rows: RowReader) -> set[str]:
        """The XML namespaces that the source can use."""
        items = rows.items if isinstance(rows, ListReader) else ()
        holders = [source, *(item for item in items if isinstance(item, Entry))]
        return {
            extension
            for name, attribute in ATTRIBUTES.items()
            if (extension := attribute.extension)
            and (source.entries or any(getattr(each, name, None) is not None for each in holders))
        } | ({"xhtml"} if source.i18n else set())

    def check(self, registration: Any) -> Iterator[CheckResult]:
        """What the general system checks cannot know."""
        return iter(())


class NewsKind(SourceKind):
    most_entries = limits.MAX_NEWS_ENTRIES
    longest_default_timeout = 300
    required = ("title", "publication_name", "publication_date")
    crawlers = ("googlebot-news",)

    def open_rows(self, items: Any, selection: Selection, read: ReadColumn) -> RowReader:
        return open_news(items, selection, lambda batch: read("publication_date", batch))

    def may_have_dates(self, source: Any) -> bool:
        return True

    def extensions(self, source: Any, rows: RowReader) -> set[str]:
        return {"news", *super().extensions(source, rows)}


# By the class that users subclass. `contrib.wagtail` adds its own.
KINDS: dict[type, SourceKind] = {Source: SourceKind(), NewsSource: NewsKind()}


def kind_of(source_class: type[Source]) -> SourceKind:
    return next(KINDS[base] for base in source_class.__mro__ if base in KINDS)
