"""Open a source's rows, and turn each batch of them into clean entries."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import Any

from django.conf import settings
from django.db.models import Manager, QuerySet
from django.utils import translation

from ..conf.origins import Origin, site_language
from ..protocol.entries.columns import CleanEntry, EntryColumns
from ..protocol.entries.languages import code_of, normalize_code
from ..protocol.entries.text import several
from ..protocol.entries.values import Entry
from ..rows.batch import FAILED, Batch
from ..rows.blocks import Span
from ..rows.cutting import BATCH_SIZE, ListRows, QueryRows, Rows
from ..rows.paths import is_expression
from ..rows.related import only_shown
from ..sources.attributes import ATTRIBUTES
from ..sources.registry import Registration
from .homes import Homes
from .problems import Problems
from .reading import ENTRY, Attributes
from .translations import Translations

logger = logging.getLogger("sitemaps_app")

_VERIFIED = 3  # Rows of each file.


class Lister:
    """Lists one source for one build. It expects the origin's own language to be active."""

    def __init__(
        self,
        registration: Registration,
        origin: Origin,
        *,
        titles: bool = False,
        extras: bool = True,
        call_methods: bool = False,
    ) -> None:
        """Without `extras`, it reads only what decides whether a URL is listed."""
        self.source = source = registration.create(origin)
        self.name, self.kind, self.problems = registration.name, registration.kind, Problems()
        requested = {*self.kind.required, *(["title"] if titles else [])}
        names = [
            name
            for name, attribute in ATTRIBUTES.items()
            if (name in requested or not attribute.is_on_request)
            and (extras or not attribute.is_extra)
        ]
        self._items = source.items() if callable(source.items) else source.items
        self.attributes = Attributes(source, self.kind, names, self.problems)
        if not call_methods:
            self.attributes.read_methods(self._items)
        self._homes = Homes(source)
        # Whether rows of other origins are read and passed over, which may leave a section empty.
        self.is_sparse = False

        self._languages: list[str] = []
        if source.i18n:
            varies = callable(source.languages) or is_expression(source.languages)
            self._languages = _codes(None if varies else source.languages)
            self._languages = self._languages or _codes(settings.LANGUAGES)
        # The most entries that a row is known to give.
        self.entries_per_row = sum(map(self._homes.is_here, self._languages)) or 1
        self._open_rows()

    def verify(self, span: Span) -> None:
        """Call the plain methods for a few of the span's rows, and on a difference for all."""
        if not self.attributes.plain or not isinstance(self.rows, QueryRows):
            return
        sample = self.rows.sample(span, replace(self.selection, items=True, dates=set()), _VERIFIED)
        for language in self._languages or [site_language(self.source.origin)]:
            with translation.override(language):
                name = sample and self.attributes.difference(sample)
            if name:
                reason = "it gave another value than its source code says"
                logger.warning(
                    "Sitemap source %r: %s is called for each row, as %s.", self.name, name, reason
                )
                self.attributes.obstacles[name] = reason
                self.attributes.plain.clear()
                self._open_rows()
                return

    def entries(self, batch: Batch) -> Iterator[EntryColumns]:
        """The batch's entries in row order, a bounded number at a time, and no row split."""
        translations = self._translations
        if self.is_sparse and not self.source.i18n:
            languages = enumerate(self._row_languages(batch))
            batch = batch.take([at for at, code in languages if self._homes.is_here(code)])
            if not batch:
                return
        if self.source.entries is not None:
            yield from map(translations.in_own_language, self._expand(batch))
            return
        if isinstance(self.rows, ListRows) and any(isinstance(i, Entry) for i in batch.items):
            batch.columns[ENTRY] = [i if isinstance(i, Entry) else None for i in batch.items]
        if not self.source.i18n:
            yield translations.in_own_language(batch)
            return
        # Half a batch of entries at a time, since each repeats all of its row's links.
        step = max(BATCH_SIZE // 2 // (len(self._languages) or 1), 1)
        for start in range(0, len(batch), step):
            yield translations.in_each_language(
                batch.take(range(start, min(start + step, len(batch))))
            )

    def all_batches(self) -> Iterator[Batch]:
        self.verify(self.rows.space)
        return self.rows.batches(self.rows.space)

    def each_entry(self, batches: Iterable[Batch]) -> Iterator[CleanEntry]:
        for batch in filter(None, batches):
            yield from chain.from_iterable(self.entries(batch))

    def _open_rows(self) -> None:
        items, self.selection = self._items, self.attributes.selection()
        self.selection.languages = self._languages
        if isinstance(items, Manager | QuerySet):
            for column, expression in self.selection.expressions.items():
                self.selection.expressions[column] = only_shown(items.all(), expression)
        all_rows = cache(lambda: self.rows if own is items else self._open(items))
        self._translations = Translations(self.attributes, self._homes, all_rows)
        own = self._own_items(items) if self._homes.are_several else items
        self.rows: Rows = self._open(own)

    def _open(self, items: Any) -> Rows:
        def read(name: str, batch: Batch) -> list[Any]:
            values = self._translations.cleaner.column(name, batch)
            return [None if value is FAILED else value for value in values]

        return self.kind.open_rows(items, self.selection, read)

    def _own_items(self, items: Any) -> Any:
        """Those that have a page on this origin, as far as that is known without reading them."""
        source, homes = self.source, self._homes
        declared = source.languages if source.i18n else source.language
        if not callable(declared) and not is_expression(declared):
            codes = self._languages or _codes(declared)
            return items if not codes or any(map(homes.is_here, codes)) else []
        own = None if source.i18n or callable(declared) else homes.rows_here(items, declared)
        self.is_sparse = own is None
        return items if own is None else own

    def _row_languages(self, batch: Batch) -> list[str | None]:
        with self.problems.ignored():
            return self._translations.row_languages(batch)

    def _expand(self, batch: Batch) -> Iterator[Batch]:
        """Repeat each row for each of its `entries()`."""
        positions: list[int] = []
        entries: list[Entry] = []
        has_language = self.attributes.is_declared("language")
        languages = self._row_languages(batch) if has_language else []
        for position, item in enumerate(batch.items):
            try:
                language = languages[position] if has_language else None
                with translation.override(language) if language else nullcontext():
                    # One more than a file holds is enough to tell that the row is too large.
                    given = several(self.source.entries(item))
                    own = list(islice(given, self.source.limit + 1))
                if not all(isinstance(entry, Entry) for entry in own):
                    raise ValueError("it must yield Entry values")
            except Exception as error:
                self.problems.note("row", batch, position, "entries", error)
                own = []
            positions += [position] * len(own)
            entries += own
            if entries and (len(entries) >= BATCH_SIZE or position == len(batch) - 1):
                expanded = batch.take(positions)
                expanded.columns[ENTRY] = entries
                yield expanded
                positions, entries = [], []


def _codes(languages: Any) -> list[str]:
    return [normalize_code(code_of(language)) for language in several(languages)]
