"""Make a batch's entries in each row's languages, and link the translations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any

from django.conf import settings
from django.db.models import Case, Manager, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Cast, Coalesce, Lower, NullIf, Replace, Trim
from django.utils import translation
from django.utils.translation import get_supported_language_variant

from ..conf import Origin, is_allowed, origin_languages, site_language
from ..formats.entries import EntryColumns
from ..formats.values import (
    X_DEFAULT,
    clean_hreflang,
    clean_language,
    closest_link,
    code_of,
    normalize_code,
    several,
)
from ..rows.batch import ENTRY, FAILED, Batch
from ..rows.columns import in_language
from ..rows.orm import can_narrow
from ..rows.readers import RowReader
from ..sources.base import Source
from .attributes import Attributes, Problem
from .clean import LINKS, Cleaner


class Translations:
    """Make entries in the right language, with the hreflang links between them."""

    def __init__(
        self, attributes: Attributes, domains: LanguageDomains, all_rows: Callable[[], RowReader]
    ) -> None:
        """`all_rows` returns a reader that includes the rows of other origins."""
        self.source = source = attributes.source
        self.attributes, self.problems, self.domains = attributes, attributes.problems, domains
        self._all_rows = all_rows
        self._cleaner_for = cache(partial(Cleaner, attributes))
        self.cleaner = self._cleaner_for(source.origin)
        self._all_groups: dict[Any, dict[str, str]] | None = None

    @cached_property
    def _default_language(self) -> str:
        """Return the language of a row that names none. It must be the same for every origin."""
        return site_language(None if self.domains.are_several else self.source.origin)

    @cached_property
    def _site_languages(self) -> list[str]:
        return [code.lower() for code, _ in settings.LANGUAGES]

    def in_each_language(self, batch: Batch) -> EntryColumns:
        """Return an entry for each language of each row, for a source with `i18n`."""
        all_links: list[dict[str, str]] = [{} for _ in batch.keys]
        batch.columns[LINKS] = all_links
        versions = []
        reported: set[Any] = set()  # A row's problem counts once, however many languages have it.
        for language, positions in self.rows_by_language(batch).items():
            problems_before = len(self.problems)
            listed, columns = self._entries_in(
                batch, positions, language, self.domains.of(language)
            )
            new = [
                each
                for each in self.problems[problems_before:]
                if _problem_key(each) not in reported
            ]
            self.problems[problems_before:] = new
            hreflang = None
            if columns and self._writes_links:
                hreflang = self._hreflang(language, batch, listed[0])
            if hreflang:
                for position, location in zip(listed, columns.locations, strict=True):
                    all_links[position][hreflang] = location
            else:  # Nothing may link to them, so they link to nothing.
                columns.alternates = [None] * len(columns)
            if self.domains.is_here(language):
                versions.append((listed, columns))
                reported.update(map(_problem_key, new))
            else:  # Its own origin lists it, and reports it.
                del self.problems[problems_before:]
        self._add_x_default(batch, range(len(batch)), all_links)
        self.attributes.kind.finish_links(self.source, all_links)
        return _without_duplicates(_in_row_order(versions)[1])

    @cached_property
    def _writes_links(self) -> bool:
        """Return False for a `Sitemap` class that has `i18n` but no `alternates`."""
        return "xhtml" in self.attributes.kind.extensions(self.source, self._all_rows())

    def rows_by_language(self, batch: Batch) -> dict[str, Sequence[int]]:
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
        return {
            code: range(len(batch)) if is_constant else list(found[code])
            for code in self._in_order(found)
        }

    def _in_order(self, codes: Iterable[str]) -> list[str]:
        """Sort languages into an order that does not depend on which rows share a batch."""
        order = self.attributes.kind.language_order(self.source) or self._site_languages
        rank = {normalize_code(code): index for index, code in enumerate(order)}
        return sorted(codes, key=lambda code: (rank.get(code, len(rank)), code))

    def in_own_language(self, batch: Batch) -> EntryColumns:
        """Return one entry for each row, linked to the rows that share its `translation_key`."""
        listed, columns, hreflangs = self._row_entries(batch)
        if self.attributes.is_declared("translation_key"):
            keys = self._translation_keys(batch)
            groups = self._groups({key for key in keys if key is not None})
            columns.alternates = all_links = list(columns.alternates)
            for at, position in enumerate(listed):
                if keys[position] is not None:
                    links = groups.get(keys[position], {})
                    is_linked = links.get(hreflangs[at] or "") == columns.locations[at]
                    if hreflangs[at] and not is_linked:
                        reason = "another row with this key has the same language"
                        self.problems.note("link", batch, position, "translation_key", reason)
                    all_links[at] = links if is_linked else None
        return columns

    def _row_entries(
        self, batch: Batch, *, anywhere: bool = False
    ) -> tuple[Sequence[int], EntryColumns, list[str | None]]:
        """Return the listed rows' positions, their entries and their hreflang codes."""
        if self.attributes.is_declared("language"):
            languages = self.row_languages(batch)
            listed, columns = self._entries_by_language(batch, languages, anywhere=anywhere)
        else:
            own = origin_languages().get(self.source.origin, settings.LANGUAGE_CODE)
            languages = [own] * len(batch)
            listed, columns = self.cleaner.entries(batch)

        hreflangs: list[str | None] = [None] * len(columns)
        is_grouped = self.attributes.is_declared("translation_key")
        if not is_grouped and not self.attributes.applies("alternate_urls", batch):
            return listed, columns, hreflangs
        columns.alternates = all_links = list(columns.alternates)
        for at, (position, location) in enumerate(zip(listed, columns.locations, strict=True)):
            links, language = all_links[at] or {}, languages[position]
            lacks_own_link = _leaves_out(links, location)
            if language and (is_grouped or lacks_own_link):
                hreflangs[at] = self._hreflang(language, batch, position)
            if lacks_own_link:
                hreflang = hreflangs[at]
                all_links[at] = {**links, hreflang: location} if hreflang else {}
        self._add_x_default(batch, listed, all_links)
        return listed, columns, hreflangs

    def _entries_by_language(
        self, batch: Batch, languages: list[str | None], *, anywhere: bool
    ) -> tuple[Sequence[int], EntryColumns]:
        """Make each row's entry in its own language and, with `anywhere`, on that one's origin."""
        versions = []
        for language in dict.fromkeys(languages):
            positions = [at for at, other in enumerate(languages) if other == language]
            origin = self.domains.of(language) if anywhere else self.source.origin
            active = language or self._default_language
            versions.append(self._entries_in(batch, positions, active, origin))
        return _in_row_order(versions)

    def row_languages(self, batch: Batch) -> list[str | None]:
        """Return each row's language: the site's for an empty one, and None for a bad one."""
        languages: list[str | None] = []
        for position, code in enumerate(self.attributes.read("language", batch)):
            try:
                languages.append(clean_language(code or self._default_language))
            except ValueError as error:
                self.problems.note("link", batch, position, "language", error)
                languages.append(None)
        return languages

    def _translation_keys(self, batch: Batch) -> list[Any]:
        keys = self.attributes.read("translation_key", batch)
        return [None if key == "" else key for key in keys]

    def _groups(self, keys: set[Any]) -> dict[Any, dict[str, str]]:
        """Return the links of each translation key, from every listed row that has the key."""
        if not keys or self._all_groups is not None:
            return self._all_groups or {}
        is_column = "translation_key" in self.attributes.selection().expressions
        rows = self._all_rows()
        siblings = rows.matching("translation_key", keys) if is_column else None
        with self.problems.ignored():
            if siblings is not None:
                return self._collect([siblings] if siblings else [])
            self._all_groups = self._collect(rows.batches(rows.space))
        return self._all_groups

    def _collect(self, batches: Iterable[Batch]) -> dict[Any, dict[str, str]]:
        groups: dict[Any, dict[str, str]] = defaultdict(dict)
        extras: dict[Any, dict[str, str]] = defaultdict(dict)
        defaults: dict[Any, Any] = {}
        for batch in batches:
            batch.has_media = False
            listed, columns, hreflangs = self._row_entries(batch, anywhere=True)
            choices = self.attributes.read("x_default", batch)
            keys = self._translation_keys(batch)
            for position, entry, hreflang in zip(listed, columns, hreflangs, strict=True):
                key = keys[position]
                if hreflang and key is not None:
                    groups[key].setdefault(hreflang, entry.location)
                    extras[key] = {**(entry.alternates or {}), **extras[key]}
                    defaults[key] = defaults.get(key) or choices[position]
        merged = {key: dict(sorted({**extras[key], **own}.items())) for key, own in groups.items()}
        for key, links in merged.items():
            _set_x_default(links, defaults[key])
        return merged

    def _entries_in(
        self, batch: Batch, positions: Sequence[int], language: str, origin: Origin
    ) -> tuple[Sequence[int], EntryColumns]:
        cleaner = self._cleaner_for(origin)
        if entries := batch.columns.get(in_language(ENTRY, language)):
            batch = replace(batch, columns={**batch.columns, ENTRY: entries})
        with translation.override(language):
            if len(positions) == len(batch):
                return cleaner.entries(batch)
            listed, columns = cleaner.entries(batch.take(positions))
            return [positions[at] for at in listed], columns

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
            choices = self.attributes.read("x_default", batch)
            for position, links in zip(positions, all_links, strict=True):
                if links:
                    _set_x_default(links, choices[position])


class LanguageDomains:
    """Find the origin that serves a language, where SITEMAPS_BASE_URL gives each its own."""

    def __init__(self, source: Source, only: str | None = None) -> None:
        """`only` is the one language to list, for a source that is split by language."""
        self._here, self._only = source.origin, only
        languages = {
            origin: code
            for origin, code in origin_languages().items()
            if is_allowed(origin, source.only_on)
        }
        self.are_several = self._here in languages and len(languages) > 1
        self.lists_some = self.are_several or only is not None  # And not every language.
        self._default = next(iter(languages)) if self.are_several else self._here
        # The first origin of each language.
        first: dict[str, Origin] = {}
        if self.are_several:
            for origin, code in languages.items():
                first.setdefault(code, origin)
        # An origin for "de-de" takes "de" too, if that is what the site has and no other takes it.
        for code, origin in list(first.items()):
            with suppress(LookupError):
                first.setdefault(get_supported_language_variant(code).lower(), origin)
        # "de-at" goes before "de".
        self._by_language = dict(sorted(first.items(), key=lambda pair: (-len(pair[0]), pair[0])))

    def of(self, language: str | None) -> Origin:
        code = f"{normalize_code(language)}-"
        domains = (
            origin for own, origin in self._by_language.items() if code.startswith(f"{own}-")
        )
        return next(domains, self._default)

    def is_here(self, language: str | None) -> bool:
        is_wanted = self._only is None or normalize_code(language) == normalize_code(self._only)
        return is_wanted and self.of(language) == self._here

    def rows_here(self, items: Any, language: Any) -> Any:
        """Filter a queryset to the rows whose language this origin serves.

        `language` is an expression. Return None if the items cannot be filtered.
        """
        if not isinstance(items, Manager | QuerySet) or not can_narrow(items.all()):
            return None

        def text(value: str) -> Value:
            return Value(value, output_field=TextField())

        code = Coalesce(
            NullIf(Trim(Cast(deepcopy(language), TextField())), text("")),
            text(settings.LANGUAGE_CODE),
        )
        cases = [
            When(
                Q(sitemaps_language=own) | Q(sitemaps_language__startswith=f"{own}-"),
                then=int(origin == self._here),
            )
            for own, origin in self._by_language.items()
        ]
        return (
            items.all()
            .alias(sitemaps_language=Replace(Lower(code), text("_"), text("-")))
            .alias(sitemaps_here=Case(*cases, default=int(self._default == self._here)))
            .filter(sitemaps_here=1)
        )


def _problem_key(problem: Problem) -> tuple[str, int, str]:
    """Name the loss, the row and the attribute. The rest of a reason may vary by language."""
    return problem.loss, problem.key, problem.reason.partition(":")[0]


def _leaves_out(links: dict[str, str], location: str) -> bool:
    """Return True if a page has links to translations, but none to itself."""
    is_named = any(url == location for code, url in links.items() if code != X_DEFAULT)
    return bool(links) and not is_named


def _set_x_default(links: dict[str, str], choice: Any) -> None:
    if choice:
        code = choice if isinstance(choice, str) else settings.LANGUAGE_CODE
        if url := closest_link(code, links):
            links.setdefault(X_DEFAULT, url)


def _in_row_order(
    versions: list[tuple[Sequence[int], EntryColumns]],
) -> tuple[Sequence[int], EntryColumns]:
    """Merge the entries of several languages, each given with the positions of its rows."""
    positions = list(chain.from_iterable(listed for listed, _ in versions))
    order = sorted(range(len(positions)), key=positions.__getitem__)
    return sorted(positions), EntryColumns.joined([columns for _, columns in versions]).take(order)


def _without_duplicates(columns: EntryColumns) -> EntryColumns:
    """List a row's URL once if it is the same in several languages."""
    if len(set(columns.locations)) == len(columns):
        return columns
    first: dict[tuple[int, str], int] = {}
    for at, row_and_url in enumerate(zip(columns.keys, columns.locations, strict=True)):
        first.setdefault(row_and_url, at)
    return columns.take(list(first.values()))
