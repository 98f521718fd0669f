"""Make one file from a source's rows. Nothing here knows the cache."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from statistics import mean, median

from django.conf import settings
from django.conf.urls.i18n import is_language_prefix_patterns_used
from django.urls import get_urlconf
from django.utils import timezone, translation

from . import limits
from .entries.dates import spell_date
from .entries.page import Page
from .entries.values import Entry
from .listing.lister import Lister
from .listing.problems import Problem
from .origins import Origin
from .registry import Registration
from .sections.batch import Batch
from .sections.blocks import Span
from .sections.planning import TooManySections
from .sections.querysets import can_annotate
from .sections.rows import ListRows, QueryRows
from .sources.declared import declared, is_expression
from .writers import xml
from .writers.packing import Packer

logger = logging.getLogger("sitemaps_app")

MOST_PROBLEMS_LOGGED = 100
# A file is planned to fill this much of the byte limit, going by the sample.
_FULLEST = 0.7
_FIRST_ROWS, _SPOTS, _ROWS_PER_SPOT = 16, 8, 3


class EveryRowFailed(Exception):  # noqa: N818
    pass


@dataclass(frozen=True)
class Content:
    body: bytes  # gzip
    digest: str = ""  # Of the plain bytes, like `size`.
    size: int = 0
    entries: int = 0
    newest: str | None = None
    cut: int | None = None  # Where the file overflowed: the last key that it covers.
    problem_count: int = 0
    first_problems: tuple[Problem, ...] = ()


@contextmanager
def as_nobody() -> Iterator[None]:
    """Put the site's own language and time zone in place of the visitor's."""
    language = settings.LANGUAGE_CODE
    if all(is_language_prefix_patterns_used(get_urlconf() or settings.ROOT_URLCONF)):
        # With "en-us", and only "en" in LANGUAGES, the pages are under /en/.
        language = translation.get_supported_language_variant(language)
    with translation.override(language), timezone.override(timezone.get_default_timezone()):
        yield


def write_index(files: Iterable[tuple[str, str | None]]) -> Content:
    """`files` are URLs with their dates."""
    packer = Packer(xml.INDEX_HEAD, xml.INDEX_TAIL, limits.MAX_ENTRIES)
    if not packer.add([xml.index_entry(url, lastmod) for url, lastmod in files]):
        raise TooManySections
    body, digest = packer.finish()
    return Content(body, digest, packer.size, packer.entries)


class Build:
    """One reading of one source. Make and use it within `as_nobody()`."""

    def __init__(
        self,
        registration: Registration,
        origin: Origin,
        on_batch: Callable[[], None] = lambda: None,
    ) -> None:
        self.registration = registration
        self.source = registration.create(origin)
        self.lister = Lister(self.source)
        self.rows = self.lister.rows
        self.on_batch = on_batch

    def write(self, span: Span) -> Content:
        """The file for the span, or for as much of it as fits."""
        problems = self.lister.problems
        packer = Packer(
            xml.urlset_head(self._extensions()), xml.URLSET_TAIL, self.registration.limit
        )
        dates: list[str] = []
        cut = self._fill(packer, span, dates)
        own = [problem for problem in problems if cut is None or problem.key <= cut]
        problems.clear()
        self._log(own)
        failures = [problem for problem in own if problem.kind == "row"]
        if failures and not packer.entries:
            raise EveryRowFailed(f"Every row of the file failed. The first was {failures[0]}")
        body, digest = packer.finish()
        newest = max(dates, default="") or None
        return Content(
            body, digest, packer.size, packer.entries, newest, cut, len(own), tuple(own[:10])
        )

    def capacity(self) -> int:
        """How many rows fit a file, going by a sample; 0 if the source has nothing to list."""
        limit = self.registration.limit
        first = next(self.rows.batches(self.rows.space, _FIRST_ROWS), None)
        if first is None:
            return 0
        samples = [self._weigh(first)]
        last = self.rows.last_key(self.rows.space) or 0
        if last == first.keys[-1] and not samples[0] and not self.lister.problems:
            return 0
        start = first.keys[-1] + 1
        for spot in range(_SPOTS):
            start = max(
                start, first.keys[0] + (last - first.keys[0]) * (2 * spot + 1) // (2 * _SPOTS)
            )
            rest = self.rows.space._replace(low=start)
            if start > last or not (batch := next(self.rows.batches(rest, _ROWS_PER_SPOT), None)):
                break
            samples.append(self._weigh(batch))
            start = batch.keys[-1] + 1
        self.lister.problems.clear()

        rows = [row for sample in samples for row in sample] or [(0, 0)]
        # A spot's median finds a run of large rows, and is deaf to one freak.
        medians = [median(size for _, size in sample) for sample in samples if sample]
        row_size = max(mean(size for _, size in rows), *medians, 0)
        row_entries = max(entries for entries, _ in rows)
        capacity = limit // self.lister.entries_per_row
        # Halving keeps the figure, and so the sections' names, steady as the data drifts.
        while capacity * row_size > limits.MAX_BYTES * _FULLEST or capacity * row_entries > limit:
            capacity //= 2
        return max(capacity, 1)

    def newest(self, span: Span) -> str | None:
        """The span's latest `lastmod`, where that can be had without calling a method."""
        lastmod = declared(self.source, "lastmod")
        if callable(lastmod):
            return None
        rows = self.rows
        if is_expression(lastmod) and isinstance(rows, QueryRows) and can_annotate(rows.queryset):
            dates = [rows.newest(span, lastmod)]
        elif is_expression(lastmod) or isinstance(rows, ListRows):
            dates = [
                (isinstance(item, Entry) and item.lastmod) or date
                for batch in self.rows.batches(span)
                for item, date in zip(
                    batch.items, batch.columns.get("lastmod") or [lastmod] * len(batch), strict=True
                )
            ]
        else:
            dates = [lastmod]
        return max(filter(None, map(_date_or_none, dates)), default=None)

    def _fill(self, packer: Packer, span: Span, dates: list[str]) -> int | None:
        def add(pages: list[Page], entries: list[str]) -> bool:
            fits = packer.add(entries)
            # Only a source with entries() takes its index dates from its files.
            if fits and self.source.entries is not None:
                dates.append(max((page.lastmod or "" for page in pages), default=""))
            return fits

        rows_read = 0
        for batch in self.rows.batches(span):
            # A range of rows that are nearly all left out must not cost more than a file does.
            if rows_read > 2 * self.registration.limit:
                return batch.keys[0] - 1
            rows_read += len(batch)
            for pages in self.lister.pages(batch):
                self.on_batch()
                if add(pages, xml.urlset_entries(pages)):
                    continue
                for row in _by_row(pages):
                    entries = xml.urlset_entries(row)
                    if not packer.fits_alone(entries):
                        reason = "it has more entries or bytes than one file holds"
                        self.lister.problems.note_at("row", row[0].key, row[0].row, "limit", reason)
                    elif not add(row, entries):
                        return row[0].key - 1
        return None

    def _weigh(self, batch: Batch) -> list[tuple[int, int]]:
        """Each listed row's entries and bytes."""
        rows = [row for pages in self.lister.pages(batch) for row in _by_row(pages)]
        weights = [(len(row), len("".join(xml.urlset_entries(row)).encode())) for row in rows]
        limit = self.registration.limit
        return [
            (n, size) if n <= limit and size < limits.MAX_BYTES else (0, 0) for n, size in weights
        ]

    def _extensions(self) -> set[str]:
        """The namespaces that the source can use."""
        source = self.source
        items = self.rows.items if isinstance(self.rows, ListRows) else ()
        holders = [source, *(item for item in items if isinstance(item, Entry))]
        uses = {"image": "images", "video": "videos", "xhtml": "alternate_urls"}
        found = {
            extension
            for extension, name in uses.items()
            if source.entries or any(getattr(holder, name) is not None for holder in holders)
        }
        if source.i18n or source.translation_key is not None:
            found.add("xhtml")
        return found | {"news"} if self.registration.is_news else found

    def _log(self, problems: list[Problem]) -> None:
        name = self.registration.name
        for problem in problems[:MOST_PROBLEMS_LOGGED]:
            logger.warning("Sitemap source %r, %s", name, problem)
        if (rest := len(problems) - MOST_PROBLEMS_LOGGED) > 0:
            logger.warning("Sitemap source %r: %d more problems in the same file.", name, rest)


def _by_row(pages: list[Page]) -> Iterator[list[Page]]:
    return (list(row) for _, row in groupby(pages, key=lambda page: page.key))


def _date_or_none(value: object) -> str | None:
    try:
        return spell_date(value)
    except ValueError:  # The section that holds the row reports it.
        return None
