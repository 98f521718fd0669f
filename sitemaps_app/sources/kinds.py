"""Describe what differs between kinds of source: plain, news, and those that `contrib` adds."""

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
# Returns an attribute's clean value for each row of a batch, with None for a bad one.
ReadColumn = Callable[[str, Batch], Sequence[Any]]


class AttributeProvider(Protocol):
    """Compute some attributes in place of the source, for one build, as for Wagtail's pages."""

    expressions: dict[str, Any]  # The columns that it needs.
    is_unpredictable: bool  # Whether a row may give other than one entry.

    def provide(self, batch: Batch, raised: Callable[[int, Exception], None]) -> Batch:
        """Return a batch with a row for each entry and a column for each attribute.

        Call `raised` with the position and the exception of each row that fails.
        """


class SourceKind:
    """Define how a `Source` or a `ModelSource` is built. Other kinds override what differs."""

    most_entries = limits.MAX_ENTRIES  # In a file.
    longest_default_timeout = math.inf
    section_size: int | None = None  # The keys in a section, where the source pages itself.
    required: tuple[str, ...] = ()  # Attributes without which a row is left out.
    crawlers: tuple[str, ...] = ()  # User agents whose robots.txt rules also apply to its pages.
    translates_all = True  # With `i18n`, whether more than `location` is read in each language.
    max_lastmod_calls = 0  # Up to this many rows, the index calls a `lastmod` method for its dates.
    has_attributes = True  # Whether `location` and the rest are declared on the source's class.
    provided: tuple[str, ...] = ()  # Attributes that its `AttributeProvider` computes.
    depends_on: tuple[Any, ...] = ()  # Models to watch, besides the source's own `depends_on`.
    ignored_columns: tuple[str, ...] = ()  # Read by its builds, but not worth a rebuild.

    def attribute_provider(self, source: Any, items: Any) -> AttributeProvider | None:
        return None

    def is_draft_save(self, update_fields: frozenset[str] | None) -> bool:
        """Return True if a save of these fields changes no public page, as with a draft."""
        return False

    def open_rows(self, items: Any, selection: Selection, read: ReadColumn) -> RowReader:
        return open_rows(items, selection)

    def may_have_dates(self, source: Any) -> bool:
        """Return True if the source, or its class, declares anything that gives a `lastmod`.

        The items are not read, though an `Entry` in a list may bring its own date.
        """
        return source.lastmod is not None or source.entries is not None

    def latest_date(self, source: Any) -> list[Any] | None:
        """Return a list with the date that the index shows, or None to use each section's rows."""
        return None

    def language_order(self, source: Any) -> Sequence[str]:
        """Return the order of a row's entries with `i18n`, if it is not that of LANGUAGES."""
        return ()

    def finish_locations(self, source: Any, values: Sequence[Any], origin: Origin) -> Sequence[Any]:
        """Adjust the values that `location` gave for a batch, before they are cleaned."""
        return values

    def finish_links(self, source: Any, all_links: list[dict[str, str]]) -> None:
        """Adjust each row's hreflang links in place, once all of its languages are read."""

    def extensions(self, source: Any, rows: RowReader) -> set[str]:
        """Return the names of the XML namespaces that the source's files may use."""
        items = rows.items if isinstance(rows, ListReader) else ()
        holders = [source, *(item for item in items if isinstance(item, Entry))]
        extensions = {"xhtml"} if source.i18n else set()
        for name, attribute in ATTRIBUTES.items():
            if not attribute.extension:
                continue
            # entries() may set any attribute.
            if source.entries or any(getattr(each, name, None) is not None for each in holders):
                extensions.add(attribute.extension)
        return extensions

    def check(self, registration: Any) -> Iterator[CheckResult]:
        """Yield the results of the system checks that apply to this kind alone."""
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
