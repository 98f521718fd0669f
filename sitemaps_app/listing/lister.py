"""Make a source's pages in each of its languages, and link the translations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache, partial
from itertools import chain, islice
from typing import Any

from django.conf import settings
from django.db.models import Manager, QuerySet
from django.utils import translation

from ..conf.origins import Origin, origin_languages, site_language
from ..protocol.entries.columns import EntryColumns
from ..protocol.entries.dates import clean_date
from ..protocol.entries.languages import X_DEFAULT, clean_hreflang, clean_language, closest_link
from ..protocol.entries.text import several
from ..protocol.entries.values import Entry
from ..rows.batch import Batch
from ..rows.cutting import BATCH_SIZE, ListRows, Rows, open_rows
from ..rows.news import open_news
from ..rows.related import only_shown
from ..sources.base import NewsSource, Source
from ..sources.declared import is_expression
from .cleaning import LINKS, Cleaner
from .homes import Homes
from .problems import Problems
from .reading import ENTRY, FAILED, Attributes

_EXTRAS = ("images", "videos", "translation_key", "alternate_urls", "x_default")
ATTRIBUTES = ("location", "lastmod", "changefreq", "priority", "languages", "language", *_EXTRAS)
NEWS_ATTRIBUTES = ("title", "publication_name", "publication_date")


class Lister:
    """Lists one source for one build. It expects the site's own language to be active."""

    def __init__(self, source: Source, *, titles: bool = False, extras: bool = True) -> None:
        """Without `extras`, it reads only what decides whether a URL is listed."""
        self.source = source
        self.problems = Problems()
        is_news = isinstance(source, NewsSource)
        names = [name for name in ATTRIBUTES if extras or name not in _EXTRAS]
        names += NEWS_ATTRIBUTES if is_news else ["title"] if titles else []
        self.attributes = Attributes(source, names, self.problems)
        self._cleaner_for = cache(partial(Cleaner, self.attributes, is_news=is_news))
        self._cleaner = self._cleaner_for(source.origin)
        self._homes = Homes(source)
        # That of a row which names none. It must be the same for every origin.
        self._home_language = site_language(None if self._homes.are_several else source.origin)
        self._all_groups: dict[Any, dict[str, str]] | None = None
        # Whether rows of other origins are read and passed over, which may leave a section empty.
        self.is_sparse = False

        # The most entries that a row is known to give.
        self.entries_per_row = 1
        self._site_languages = [code.lower() for code, _ in settings.LANGUAGES]
        selection = self.attributes.selection
        if source.i18n:
            varies = callable(source.languages) or is_expression(source.languages)
            fixed = [] if varies else list(several(source.languages))
            selection.languages = _valid_codes(fixed) or self._site_languages
            self.entries_per_row = sum(map(self._homes.is_here, selection.languages)) or 1

        items = source.items() if callable(source.items) else source.items
        if isinstance(items, Manager | QuerySet):
            for column, expression in selection.expressions.items():
                selection.expressions[column] = only_shown(items.all(), expression)
        own = self._own_items(items) if self._homes.are_several else items
        self.rows = self._open(own)
        # Translations link across origins.
        self._all_rows = cache(lambda: self.rows if own is items else self._open(items))

    def _open(self, items: Any) -> Rows:
        if isinstance(self.source, NewsSource):
            return open_news(items, self.attributes.selection, self._publication_dates)
        return open_rows(items, self.attributes.selection)

    def _own_items(self, items: Any) -> Any:
        """Those that have a page on this origin, as far as that is known without reading them."""
        source, homes = self.source, self._homes
        declared = source.languages if source.i18n else source.language
        if not callable(declared) and not is_expression(declared):
            codes = self.attributes.selection.languages or _valid_codes(several(declared))
            return items if not codes or any(map(homes.is_here, codes)) else []
        own = None if source.i18n or callable(declared) else homes.rows_here(items, declared)
        self.is_sparse = own is None
        return items if own is None else own

    def pages(self, batch: Batch) -> Iterator[EntryColumns]:
        """The batch's pages in row order, a bounded number at a time, and no row split."""
        if self.is_sparse and not self.source.i18n:
            languages = enumerate(self._row_languages(batch, quietly=True))
            if not (
                batch := batch.take([at for at, code in languages if self._homes.is_here(code)])
            ):
                return
        if self.source.entries is not None:
            for entries in self._expand(batch):
                yield self._in_own_language(entries)
            return
        if isinstance(self.rows, ListRows) and any(isinstance(i, Entry) for i in batch.items):
            batch.columns[ENTRY] = [i if isinstance(i, Entry) else None for i in batch.items]
        if not self.source.i18n:
            yield self._in_own_language(batch)
            return
        # Half a batch of entries at a time, since each repeats all of its row's links.
        step = max(BATCH_SIZE // 2 // (len(self.attributes.selection.languages) or 1), 1)
        for start in range(0, len(batch), step):
            yield self._in_each_language(batch.take(range(start, min(start + step, len(batch)))))

    def _publication_dates(self, batch: Batch) -> list[str | None]:
        dates = self._cleaner.spell("publication_date", batch, clean_date)
        return [None if date is FAILED else date for date in dates]

    def _expand(self, batch: Batch) -> Iterator[Batch]:
        """Repeat each row for each of its `entries()`."""
        positions: list[int] = []
        entries: list[Entry] = []
        has_language = self.attributes.is_declared("language")
        languages = self._row_languages(batch, quietly=True) if has_language else []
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

    def _in_each_language(self, batch: Batch) -> EntryColumns:
        """One row, served in several languages."""
        all_links: list[dict[str, str]] = [{} for _ in batch.keys]
        batch.columns[LINKS] = all_links
        versions = []
        for language, positions in self._rows_by_language(batch).items():
            problems_before = len(self.problems)
            listed, pages = self._describe(batch, positions, language, self._homes.of(language))
            if pages and (hreflang := self._hreflang(language, batch, listed[0])):
                for position, location in zip(listed, pages.locations, strict=True):
                    all_links[position][hreflang] = location
            else:  # Nothing may link to them, so they link to nothing.
                pages.alternates = [None] * len(pages)
            if self._homes.is_here(language):
                versions.append((listed, pages))
            else:  # Its own origin lists it, and reports it.
                del self.problems[problems_before:]
        self._add_x_default(batch, range(len(batch)), all_links)
        return _without_doubles(_in_row_order(versions)[1])

    def _rows_by_language(self, batch: Batch) -> dict[str, Sequence[int]]:
        if not self.attributes.is_declared("languages"):
            return dict.fromkeys(self._site_languages, range(len(batch)))
        is_constant = self.attributes.is_constant("languages", batch)
        found: dict[str, dict[int, None]] = defaultdict(dict)
        all_codes = self.attributes.read("languages", batch)
        for position, codes in enumerate(all_codes[:1] if is_constant else all_codes):
            try:
                codes = [] if codes is FAILED else list(filter(None, several(codes)))
            except Exception as error:
                self.problems.note("row", batch, position, "languages", error)
                continue
            for code in codes:
                try:
                    found[clean_language(code_of(code))][position] = None
                except ValueError as error:
                    self.problems.note("row", batch, position, "languages", error)
        # An order that does not depend on which rows share a batch.
        rank = {code: place for place, code in enumerate(self._site_languages)}
        return {
            code: range(len(batch)) if is_constant else list(found[code])
            for code in sorted(found, key=lambda code: (rank.get(code, len(rank)), code))
        }

    def _in_own_language(self, batch: Batch) -> EntryColumns:
        """Rows that are one page each, and may have translations elsewhere."""
        listed, pages, hreflangs = self._describe_rows(batch)
        if self.attributes.is_declared("translation_key"):
            keys = self._translation_keys(batch)
            groups = self._groups({key for key in keys if key is not None})
            pages.alternates = all_links = list(pages.alternates)
            for at, position in enumerate(listed):
                if keys[position] is not None:
                    links = groups.get(keys[position], {})
                    is_linked = links.get(hreflangs[at] or "") == pages.locations[at]
                    if hreflangs[at] and not is_linked:
                        reason = "another row with this key has the same language"
                        self.problems.note("link", batch, position, "translation_key", reason)
                    all_links[at] = links if is_linked else None
        return pages

    def _describe_rows(
        self, batch: Batch, *, anywhere: bool = False
    ) -> tuple[Sequence[int], EntryColumns, list[str | None]]:
        """The listed rows, their pages with the links that they declare, and their own hreflang."""
        if self.attributes.is_declared("language"):
            languages = self._row_languages(batch)
            versions = []
            for language in dict.fromkeys(languages):
                positions = [at for at, other in enumerate(languages) if other == language]
                home = self._homes.of(language) if anywhere else self.source.origin
                active = language or self._home_language
                versions.append(self._describe(batch, positions, active, home))
            listed, pages = _in_row_order(versions)
        else:
            own = origin_languages().get(self.source.origin, settings.LANGUAGE_CODE)
            languages = [own] * len(batch)
            listed, pages = self._cleaner.pages(batch)

        hreflangs: list[str | None] = [None] * len(pages)
        is_grouped = self.attributes.is_declared("translation_key")
        if not is_grouped and not self.attributes.applies("alternate_urls", batch):
            return listed, pages, hreflangs
        pages.alternates = all_links = list(pages.alternates)
        for at, (position, location) in enumerate(zip(listed, pages.locations, strict=True)):
            links, language = all_links[at] or {}, languages[position]
            is_named = any(url == location for code, url in links.items() if code != X_DEFAULT)
            if is_grouped or (links and not is_named):
                hreflangs[at] = hreflang = language and self._hreflang(language, batch, position)
                if links and not is_named:
                    all_links[at] = {**links, hreflang: location} if hreflang else {}
        self._add_x_default(batch, listed, all_links)
        return listed, pages, hreflangs

    def _row_languages(self, batch: Batch, *, quietly: bool = False) -> list[str | None]:
        """None where a row's language is no language at all; an empty one is the site's."""
        problems_before = len(self.problems)
        languages: list[str | None] = []
        for position, code in enumerate(self.attributes.read("language", batch, "link")):
            try:
                languages.append(clean_language(code or self._home_language))
            except ValueError as error:
                self.problems.note("link", batch, position, "language", error)
                languages.append(None)
        if quietly:
            del self.problems[problems_before:]
        return languages

    def _translation_keys(self, batch: Batch) -> list[Any]:
        keys = self.attributes.read("translation_key", batch, "link")
        return [None if key == "" else key for key in keys]

    def _groups(self, keys: set[Any]) -> dict[Any, dict[str, str]]:
        """The links of each translation key, from every listed row that has it."""
        if not keys or self._all_groups is not None:
            return self._all_groups or {}
        is_column = "translation_key" in self.attributes.selection.expressions
        rows = self._all_rows()
        siblings = rows.matching("translation_key", keys) if is_column else None
        if siblings is not None:
            return self._collect([siblings] if siblings else [])
        self._all_groups = self._collect(rows.batches(rows.space))
        return self._all_groups

    def _collect(self, batches: Iterable[Batch]) -> dict[Any, dict[str, str]]:
        problems_before = len(self.problems)
        groups: dict[Any, dict[str, str]] = defaultdict(dict)
        extras: dict[Any, dict[str, str]] = defaultdict(dict)
        defaults: dict[Any, Any] = {}
        for batch in batches:
            listed, pages, hreflangs = self._describe_rows(batch, anywhere=True)
            choices = self.attributes.read("x_default", batch, "link")
            keys = self._translation_keys(batch)
            for position, page, hreflang in zip(listed, pages, hreflangs, strict=True):
                if hreflang and (key := keys[position]) is not None:
                    groups[key].setdefault(hreflang, page.location)
                    extras[key] = {**(page.alternates or {}), **extras[key]}
                    defaults[key] = defaults.get(key) or choices[position]
        del self.problems[problems_before:]  # Each is reported by the section that holds its row.
        merged = {key: dict(sorted({**extras[key], **own}.items())) for key, own in groups.items()}
        for key, links in merged.items():
            _point_x_default(links, defaults[key])
        return merged

    def _describe(
        self, batch: Batch, positions: Sequence[int], language: str, origin: Origin
    ) -> tuple[Sequence[int], EntryColumns]:
        cleaner = self._cleaner_for(origin)
        with translation.override(language):
            if len(positions) == len(batch):
                return cleaner.pages(batch)
            listed, pages = cleaner.pages(batch.take(positions))
            return [positions[at] for at in listed], pages

    def _hreflang(self, language: str, batch: Batch, position: int) -> str | None:
        try:
            return clean_hreflang(language)
        except ValueError as error:
            self.problems.note("link", batch, position, "language", error)
            return None

    def _add_x_default(
        self, batch: Batch, positions: Sequence[int], all_links: Sequence[dict[str, str] | None]
    ) -> None:
        if self.attributes.is_declared("x_default"):
            choices = self.attributes.read("x_default", batch, "link")
            for position, links in zip(positions, all_links, strict=True):
                if links:
                    _point_x_default(links, choices[position])


def _point_x_default(links: dict[str, str], choice: Any) -> None:
    if choice:
        code = choice if isinstance(choice, str) else settings.LANGUAGE_CODE
        if url := closest_link(code.strip().lower().replace("_", "-"), links):
            links.setdefault(X_DEFAULT, url)


def _in_row_order(
    versions: list[tuple[Sequence[int], EntryColumns]],
) -> tuple[Sequence[int], EntryColumns]:
    """Merge the pages of several languages, each given with the positions of its rows."""
    positions = list(chain.from_iterable(listed for listed, _ in versions))
    order = sorted(range(len(positions)), key=positions.__getitem__)
    return sorted(positions), EntryColumns.joined([pages for _, pages in versions]).take(order)


def _without_doubles(pages: EntryColumns) -> EntryColumns:
    """A URL that is the same in several languages is listed once."""
    if len(set(pages.locations)) == len(pages):
        return pages
    first: dict[tuple[int, str], int] = {}
    for at, row_and_url in enumerate(zip(pages.keys, pages.locations, strict=True)):
        first.setdefault(row_and_url, at)
    return pages.take(list(first.values()))


def code_of(language: Any) -> Any:
    """`languages` may be given as LANGUAGES is, in pairs of code and name."""
    return language[0] if isinstance(language, tuple | list) and language else language


def _valid_codes(languages: Iterable[Any]) -> list[str]:
    return [str(code_of(code)).strip().lower().replace("_", "-") for code in languages]
