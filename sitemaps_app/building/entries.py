"""Open a source's rows, and turn each batch of them into clean entries."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from itertools import chain, islice
from operator import length_hint
from typing import Any

from django.conf import settings
from django.db.models import Manager, QuerySet
from django.db.models.functions import Coalesce, Greatest
from django.utils import translation

from ..conf import Origin, site_language
from ..formats.entries import CleanEntry, Entry, EntryColumns
from ..formats.values import code_of, normalize_code, several
from ..isolation import checkpoint
from ..rows.batch import BATCH_SIZE, ENTRY, FAILED, MOST_VALUES, Batch, TooManyValues
from ..rows.columns import in_language
from ..rows.instances import retry_deletion
from ..rows.memory import Memory, memory_of
from ..rows.orm import is_expression, read_listener, resolve, setting_to
from ..rows.ranges import KeyRange
from ..rows.readers import KeyRangeReader, ListReader, QuerySetReader, RowReader
from ..rows.related import only_visible
from ..rows.schedule import Schedule
from ..sources.base import ATTRIBUTES, Source, bound_of
from ..sources.kinds import SourceKind
from ..sources.registry import Group, Registration
from .attributes import Attributes, Problems
from .languages import LanguageDomains, Translations

logger = logging.getLogger("sitemaps_app")

_NO_ENTRY = Entry(None)  # For a language that has fewer entries than the row's others.
_VERIFIED_ROWS = 3  # How many rows of each file `verify()` loads whole.


class EntryReader:
    """Read one source's entries for one build. The origin's own language must be active."""

    def __init__(
        self,
        registration: Registration,
        origin: Origin,
        *,
        titles: bool = False,
        extras: bool = True,
        call_methods: bool = False,
    ) -> None:
        """Call the source's `items()`, and choose the columns to fetch.

        Without `extras`, read only the attributes that decide whether a URL is listed. With
        `call_methods`, call every method on whole rows, with no formulas or lazy columns.
        """
        self._root = registration.root
        self._group = group = registration if isinstance(registration, Group) else None
        if group:
            group.load()
        self.source = source = registration.create(origin)
        self.name, self.kind, self.problems = registration.name, registration.kind, Problems()
        self._names = _attribute_names(source, self.kind, titles=titles, extras=extras)
        self._items = source.items() if callable(source.items) else source.items
        self._schedule = None
        start, end = bound_of(source, "listed_from"), bound_of(source, "listed_until")
        if start is not None or end is not None:
            self._schedule = Schedule(self._items, start, end)
            self._items = self._schedule.current()
        self.attributes = Attributes(source, self.kind, self._names, self.problems)
        self._whole_rows = call_methods
        if not call_methods:
            self.attributes.read_methods(self._items)
        self._domains = LanguageDomains(source, only=group.language(source) if group else None)
        self.provider = self.kind.attribute_provider(source, self._items)
        # Whether rows of other origins are read and skipped, which may leave a section empty.
        self.is_sparse = False

        self._languages = _possible_languages(source)
        # The most entries that a row is known to give.
        self.entries_per_row = sum(map(self._domains.is_here, self._languages)) or 1
        # With languages, half a batch of entries at a time, as each repeats its row's links.
        self._step = max(BATCH_SIZE // (2 * len(self._languages) or 1), 1)
        self._open_rows()

    @property
    def is_unpredictable(self) -> bool:
        """Return True if only writing a section tells how many entries it has."""
        return self.makes_entries or self.is_sparse

    @property
    def makes_entries(self) -> bool:
        """Return True if a row may give any number of entries, with dates that no column has."""
        return self.source.entries is not None or bool(
            self.provider and self.provider.is_unpredictable
        )

    def verify(self, key_range: KeyRange) -> None:
        """Prepare to read a key range, by checking formulas and lazy instances against real rows.

        If a formula differs, call every method. If either differs, load whole rows. Once both have
        agreed for a file, this process does not check it again.
        """
        rows = self.rows
        if not isinstance(rows, QuerySetReader):
            return
        memory = self._memory(rows, key_range)
        if not memory.is_verified:
            # This loads whole rows, but the file depends only on the columns that methods read.
            with setting_to(read_listener, None):
                lazy_rows_match = rows.lazy_rows_match(key_range, _VERIFIED_ROWS)
                formulas_match = self._formulas_match(rows, key_range)
            memory.is_verified = bool(lazy_rows_match and formulas_match)
            if False in (lazy_rows_match, formulas_match):
                self._whole_rows = True
                self._open_rows()
        rows.memories[key_range] = memory

    def _memory(self, rows: QuerySetReader, key_range: KeyRange) -> Memory:
        """Return what this process knows of a key range, read in the way that it is now."""
        formulas = tuple((name, *plain.paths) for name, plain in self.attributes.plain.items())
        table: Any = rows.queryset.model, type(rows.queryset), rows.queryset.db
        way = self._names, formulas, tuple(self._languages), self._whole_rows
        return memory_of((self._root, self.name, key_range, table, way))

    def _formulas_match(self, rows: QuerySetReader, key_range: KeyRange) -> bool | None:
        """Return whether the formulas agree with their methods, and drop them if not.

        Return None if there are no rows to tell by.
        """
        if not self.attributes.plain:
            return True
        selection = replace(self.selection, items=True, dates=set())
        sample = rows.sample(key_range, selection, _VERIFIED_ROWS)
        if not sample:
            return None
        for language in self._languages or [site_language(self.source.origin)]:
            with translation.override(language):
                name = self.attributes.difference(sample)
            if name:
                reason = "it gave another value than its source code says"
                logger.warning(
                    "Sitemap source %r: %s is called for each row, as %s.", self.name, name, reason
                )
                self.attributes.obstacles[name] = reason
                self.attributes.plain.clear()
                return False
        return True

    def entries(self, batch: Batch) -> Iterator[EntryColumns]:
        """Yield a batch's entries in row order, a limited number at a time, keeping rows whole."""
        checkpoint()
        if self.is_sparse and not self.source.i18n:
            languages = enumerate(self._row_languages(batch))
            batch = batch.take([at for at, code in languages if self._domains.is_here(code)])
        if self.provider and batch:
            raised = partial(self.problems.note_raised, "row", batch)
            batch = self.provider.provide(batch, lambda at, error: raised(at, "location", error))
        if self.source.entries is None:
            yield from self._in_steps(batch)
        else:
            for expanded in self._expand(batch):
                yield from self._in_steps(expanded)

    def _in_steps(self, batch: Batch) -> Iterator[EntryColumns]:
        """Clean a batch in steps, which get smaller if their rows have too many values."""
        start = 0
        while start < len(batch):
            end = min(start + self._step, len(batch))
            while end < len(batch) and batch.keys[end] == batch.keys[end - 1]:
                end += 1
            problems_before = len(self.problems)
            try:
                yield self._clean_entries(batch.take(range(start, end)))
                start = end
            except TooManyValues:
                del self.problems[problems_before:]
                self._step = max((end - start) // 4, 1)

    def next_change(self, key_range: KeyRange | None = None) -> datetime | None:
        """Return when a scheduled row next appears or expires.

        Give a key range only if the source's sections are ranges of primary keys.
        """
        if self.provider or self.attributes.is_declared("translation_key"):
            key_range = None  # Its rows link to those of other sections.
        lookups = (
            self.rows.lookups(key_range)
            if key_range and isinstance(self.rows, KeyRangeReader)
            else {}
        )
        scheduled = self._schedule.next_change(**lookups) if self._schedule else None
        return min(filter(None, [scheduled, self.rows.next_due()]), default=None)

    def date_expression(self) -> Any:
        """Return the entries' `lastmod` as an ORM expression, or None if it cannot be one."""
        lastmod, start = map(self.selection.expressions.get, ("lastmod", "listed_from"))
        if lastmod is None or start is None:
            return lastmod
        fields = [resolve(self.rows.queryset, each).output_field for each in (lastmod, start)]
        if fields[0].get_internal_type() != fields[1].get_internal_type():
            return None
        # On most databases, the greatest of a date and a null is a null.
        pairs = ((lastmod, start), (start, lastmod))
        return Greatest(*(Coalesce(*pair, output_field=fields[0]) for pair in pairs))

    def listed_languages(self) -> list[str]:
        """Return the languages in which an i18n source has entries on this origin."""
        codes = self._languages
        if _varies_by_row(self.source.languages):
            found: dict[str, Any] = {}
            with self.problems.ignored():
                for batch in self.all_batches():
                    batch.fetch_lists()
                    found |= self._translations.rows_by_language(batch)
            codes = sorted(found)
        return list(filter(self._domains.is_here, codes))

    def all_batches(self) -> Iterator[Batch]:
        self.verify(self.rows.space)
        return self.rows.batches(self.rows.space)

    def each_entry(self, batches: Iterable[Batch]) -> Iterator[CleanEntry]:
        for batch in filter(None, batches):
            yield from chain.from_iterable(self.entries(batch))

    def _clean_entries(self, batch: Batch) -> EntryColumns:
        batch.fetch_lists()
        batch.file_urls = {}
        is_list = isinstance(self.rows, ListReader) and ENTRY not in batch.columns
        if is_list and any(isinstance(item, Entry) for item in batch.items):
            batch.columns[ENTRY] = [i if isinstance(i, Entry) else None for i in batch.items]
        if self.source.i18n:
            return self._translations.in_each_language(batch)
        return self._translations.in_own_language(batch)

    def _open_rows(self) -> None:
        items, self.selection = self._items, self.attributes.selection()
        self.selection.languages, self.selection.whole_rows = self._languages, self._whole_rows
        self.selection.shares_items = bool(
            self._languages or self.source.entries or len(self.attributes.called()) > 1
        )
        self.selection.expressions.update(self.provider.expressions if self.provider else {})
        if isinstance(items, Manager | QuerySet):
            for column, expression in self.selection.expressions.items():
                self.selection.expressions[column] = only_visible(items.all(), expression)
        all_rows = cache(lambda: self.rows if own is items else self._open(items))
        self._translations = Translations(self.attributes, self._domains, all_rows)
        own = self._items_on_origin(items) if self._domains.lists_some else items
        own = self._group.filter(self.source, own) if self._group else own
        self.rows: RowReader = self._open(own)

    def _open(self, items: Any) -> RowReader:
        def read(name: str, batch: Batch) -> list[Any]:
            values = self._translations.cleaner.column(name, batch)
            return [None if value is FAILED else value for value in values]

        rows = self.kind.open_rows(items, self.selection, read)
        rows.on_unreadable = lambda key, pk, error: self.problems.note_at(
            "row", key, pk, "a column cannot be read", error
        )
        return rows

    def _items_on_origin(self, items: Any) -> Any:
        """Narrow the items to those with a page on this origin, where that needs no row read."""
        source, domains = self.source, self._domains
        declared = source.languages if source.i18n else source.language
        if not _varies_by_row(declared):
            codes = self._languages or _codes(declared)
            return items if not codes or any(map(domains.is_here, codes)) else []
        own = None if source.i18n or callable(declared) else domains.rows_here(items, declared)
        self.is_sparse = own is None
        return items if own is None else own

    def _row_languages(self, batch: Batch) -> list[str | None]:
        with self.problems.ignored():
            return self._translations.row_languages(batch)

    def _expand(self, batch: Batch) -> Iterator[Batch]:
        """Yield batches in which each row is repeated for each of its `entries()`.

        With `i18n`, the method is called in each language, and the nth entries are translations.
        """
        calls = self._calls_of_entries(batch)
        names = {ENTRY}.union(*calls)
        positions: list[int] = []
        columns: dict[str, list[Entry]] = {name: [] for name in names}
        media = 0
        for position, languages in enumerate(calls):
            own = {name: self._call_entries(batch, position, at) for name, at in languages.items()}
            count = max(map(len, own.values()), default=0)
            positions += [position] * count
            for name, column in columns.items():
                entries = own.get(name, [])
                column += entries + [_NO_ENTRY] * (count - len(entries))
                media += sum(
                    length_hint(each.images) + length_hint(each.videos) for each in entries
                )
            is_full = len(positions) >= BATCH_SIZE or media > MOST_VALUES
            if positions and (is_full or position == len(batch) - 1):
                expanded = batch.take(positions)
                expanded.columns.update(columns)
                yield expanded
                positions, columns, media = [], {name: [] for name in names}, 0

    def _calls_of_entries(self, batch: Batch) -> list[dict[str, str | None]]:
        """Return for each row the columns that `entries()` fills, with the language for each."""
        if self.source.i18n:
            calls: list[dict[str, str | None]] = [{} for _ in batch.keys]
            batch.fetch_lists()
            with self.problems.ignored():
                for code, positions in self._translations.rows_by_language(batch).items():
                    for position in positions:
                        calls[position][in_language(ENTRY, code)] = code
            return calls
        if self.attributes.is_declared("language"):
            return [{ENTRY: language} for language in self._row_languages(batch)]
        return [{ENTRY: None} for _ in batch.keys]

    def _call_entries(self, batch: Batch, position: int, language: str | None) -> list[Entry]:
        def call(item: Any) -> list[Entry]:
            # One more than a file holds is enough to tell that the row is too large.
            return list(islice(several(self.source.entries(item)), self.source.limit + 1))

        try:
            with translation.override(language) if language else nullcontext():
                try:
                    entries = call(batch.items[position])
                except AttributeError as error:
                    entries = retry_deletion(call, batch.items[position], error)
            if not all(isinstance(entry, Entry) for entry in entries):
                raise ValueError("it must yield Entry values")
        except Exception as error:
            self.problems.note_raised("row", batch, position, "entries", error)
            return []
        return entries


def _attribute_names(
    source: Source, kind: SourceKind, *, titles: bool, extras: bool
) -> tuple[str, ...]:
    """Return the names of the attributes to read for each row."""
    requested = set(kind.required)
    if titles:
        requested.add("title")
    if bound_of(source, "listed_from") is not None and source.lastmod is not None:
        requested.add("listed_from")
    return tuple(
        name
        for name, attribute in ATTRIBUTES.items()
        if (name in requested or not attribute.is_opt_in) and (extras or not attribute.is_extra)
    )


def _possible_languages(source: Source) -> list[str]:
    """Return the languages that any row of a source with `i18n` is expected to have."""
    if not source.i18n:
        return []
    declared = [] if _varies_by_row(source.languages) else _codes(source.languages)
    return declared or _codes(settings.LANGUAGES)


def _varies_by_row(attribute: Any) -> bool:
    return callable(attribute) or is_expression(attribute)


def _codes(languages: Any) -> list[str]:
    return [normalize_code(code_of(language)) for language in several(languages)]
