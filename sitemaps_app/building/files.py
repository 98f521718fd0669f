"""Name and write a section, an index or a feed, from a source's rows and without the cache."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from ..conf import Origin, SiteRoot
from ..formats import limits
from ..formats.entries import CleanEntry, EntryColumns
from ..formats.values import clean_text, moment_of
from ..formats.writers import (
    INDEX_HEAD,
    INDEX_TAIL,
    XML,
    FeedFormat,
    Format,
    Packer,
    index_entry,
    write_feed,
)
from ..rows.batch import Batch
from ..rows.ranges import KeyRange
from ..rows.readers import KeyRangeReader, ListReader, RowReader
from ..sources import registry
from ..sources.registry import Group, Registration
from .attributes import Problem
from .deadline import in_time
from .entries import EntryReader

logger = logging.getLogger("sitemaps_app")

MOST_PROBLEMS_LOGGED = 100
MOST_PROBLEMS_STORED = 10
_MIN_FAILURES_FOR_OUTAGE = 10


class EveryRowFailed(Exception):  # noqa: N818
    def __init__(self, first: Problem) -> None:
        super().__init__(f"Every row of the file failed. The first was {first}")


class TooManySections(Exception):  # noqa: N818
    def __init__(self) -> None:
        super().__init__(
            f"The index would list more than {limits.MAX_ENTRIES:,} files. Raise `limit` on the "
            "largest source, so that each file holds more."
        )


class MostRowsFailed(Exception):  # noqa: N818
    def __init__(self, built: BuiltFile) -> None:
        super().__init__(
            f"{built.raised:,} of its {built.raised + built.rows:,} rows raised, far more than "
            "before, so the last good copy stays."
        )


class Address(NamedTuple):
    """Identify a source, or one section of it: the `<name>[-<section>]` in a file's name."""

    registration: Registration
    key_range: KeyRange | None = None  # None for the whole source.

    @property
    def name(self) -> str:
        registration, key_range = self
        if key_range is None:
            return registration.name
        is_group, taken = isinstance(registration, Group), registry.sources.keys()
        # A split source's values may end like a section's name, but they hold no dot.
        separator = "." if is_group and not registration.root.read_mapping else "-"
        name = f"{registration.name}{separator}{key_range.name(registration.section_size)}"
        if name in taken or name in getattr(registration, "siblings", ()):  # That one would win.
            return f"{registration.name}{separator}{key_range.low}to{key_range.high}"
        return name

    def url(self, root: SiteRoot, suffix: str = ".xml") -> str:
        return f"{root.index_url.removesuffix('.xml')}-{quote(self.name)}{suffix}"


@dataclass(frozen=True)
class BuiltFile:
    """Hold a finished file's bytes, and the facts about it that the cache keeps."""

    body: bytes = b""  # gzip
    digest: str = ""  # Of the uncompressed bytes, like `size`.
    size: int = 0
    entries: int = 0
    is_index: bool = False
    newest: str | None = None  # The latest `lastmod`.
    overflow_after: int | None = None  # If the file overflowed, the last key that fits whole.
    problem_count: int = 0
    first_problems: Sequence[str] = ()
    raised: int = 0  # How many rows were left out because a method raised.
    rows: int = 0  # How many rows are listed.

    @property
    def most_rows_failed(self) -> bool:
        """Return True if so many rows raised that a service which they call is probably down."""
        return self.raised >= _MIN_FAILURES_FOR_OUTAGE and self.raised > self.rows

    def dump(self) -> tuple[dict[str, Any], bytes]:
        return {name: value for name, value in vars(self).items() if name != "body"}, self.body

    @classmethod
    def load(cls, facts: dict[str, Any], body: bytes) -> Self:
        return cls(body, **facts)


class Builder:
    """Write the sections of one source for one origin. Make and use it within `as_origin()`."""

    def __init__(
        self,
        registration: Registration,
        origin: Origin,
        on_batch: Callable[[], None] = lambda: None,
        *,
        titles: bool = False,
        extras: bool = True,
        log: bool = True,
    ) -> None:
        self.registration = registration
        self.reader = EntryReader(registration, origin, titles=titles, extras=extras)
        self.source = self.reader.source
        self.on_batch = on_batch
        # Called with the entries that are dropped because the file already has their URLs.
        self.on_repeats: Callable[[EntryColumns], None] = lambda columns: None
        self.problems: list[Problem] = []  # Those of the last file written.
        self._logs = log

    @property
    def rows(self) -> RowReader:
        return self.reader.rows

    @property
    def has_pk_ranges(self) -> bool:
        """Return True if a file may depend on its own range of primary keys alone.

        Rows that were read ahead are older than a range's version, which might hide a write.
        """
        model, rows = self.registration.model, self.rows
        return (
            model is not None
            and isinstance(rows, KeyRangeReader)
            and not rows.is_read_ahead
            and rows.queryset.model._meta.concrete_model is model._meta.concrete_model
        )

    def read_ahead(self, key_range: KeyRange) -> None:
        """Read the whole source, which is expected to be as small as when it was one key range."""
        self.reader.verify(key_range)
        if isinstance(self.rows, KeyRangeReader) and key_range in self.rows.memories:
            self.rows.read_ahead(self.rows.memories[key_range])

    def write(
        self,
        key_range: KeyRange,
        file_format: Format = XML,
        seen: Callable[[EntryColumns], None] = lambda columns: None,
    ) -> BuiltFile:
        """Write the file for a key range, or for as much of the range as fits.

        `seen` is called with the entries as they are written.
        """
        self.reader.verify(key_range)
        extensions = self.registration.kind.extensions(self.source, self.rows)
        head, limit = file_format.head(extensions), self.registration.limit
        packer = Packer(head, file_format.tail, limit, has_byte_limit=file_format.has_byte_limit)
        newest, rows = "", 0

        def written(columns: EntryColumns) -> None:
            nonlocal newest, rows
            rows += len(set(columns.keys))
            seen(columns)
            dates = filter(None, columns.lastmods)
            newest = max(newest, max(dates, default=""))

        last_key = self._fill(packer, key_range, file_format, set(), written)
        raised = self.report(packer.entries, up_to=last_key)
        body, digest = packer.finish()
        return BuiltFile(
            body,
            digest,
            packer.size,
            packer.entries,
            newest=newest or None,
            overflow_after=last_key,
            problem_count=len(self.problems),
            first_problems=list(map(str, self.problems[:MOST_PROBLEMS_STORED])),
            raised=raised,
            rows=rows,
        )

    def with_every_page(self, key_range: KeyRange, built: BuiltFile) -> BuiltFile:
        """Rewrite an overflowed XML file, with its last pages' images, videos and links left out.

        The crawler may have an index from another worker, which lists no section for the rest of
        the key range.
        """
        extensions = self.registration.kind.extensions(self.source, self.rows)
        if built.entries == self.registration.limit or not extensions - {"news"}:
            return built
        without_extras = Builder(
            self.registration, self.source.origin, self.on_batch, extras=False, log=False
        )
        plain_xml = XML._replace(entries=lambda columns: XML.entries(columns.without_extras()))
        measured = without_extras.write(key_range, plain_xml)
        if measured.entries <= built.entries:
            return built

        packer = Packer(XML.head(extensions), XML.tail, self.registration.limit)
        packer.reserved, listed = measured.size, set[str]()
        last_with_extras = self._fill(packer, key_range, XML, listed)
        self.reader.problems.clear()  # write() has reported them.
        packer.reserved, whole = 0, packer.entries
        if last_with_extras is not None:
            without_extras._fill(
                packer, key_range.split_after(last_with_extras)[1], plain_xml, listed
            )
        logger.warning(
            "Sitemap source %r: to stay within %d bytes, a file lists its last %d pages without "
            "their images, videos and hreflang links.",
            self.registration.name,
            limits.MAX_BYTES,
            packer.entries - whole,
        )
        body, digest = packer.finish()
        return replace(built, body=body, digest=digest, size=packer.size, entries=packer.entries)

    def report(self, entries: int, up_to: int | None = None) -> int:
        """Log the problems found so far, and return the number of rows that raised.

        Raise EveryRowFailed if the file has no entries because its rows failed.
        """
        found = self.reader.problems
        self.problems = [problem for problem in found if up_to is None or problem.key <= up_to]
        found.clear()
        if self._logs:
            self._log_problems()
        lost = [problem for problem in self.problems if problem.loss == "row"]
        if lost and not entries:
            raise EveryRowFailed(lost[0])
        return len(found.raised & {problem.key for problem in lost})

    def _log_problems(self) -> None:
        name, rest = self.registration.name, len(self.problems) - MOST_PROBLEMS_LOGGED
        for problem in self.problems[:MOST_PROBLEMS_LOGGED]:
            logger.warning("Sitemap source %r, %s", name, problem)
        if rest > 0:
            logger.warning("Sitemap source %r: %d more problems in this file.", name, rest)

    def _fill(
        self,
        packer: Packer,
        key_range: KeyRange,
        file_format: Format,
        listed: set[str],
        written: Callable[[EntryColumns], None] = lambda columns: None,
    ) -> int | None:
        """Add a key range's entries to the file. On overflow, return the last key that fits."""
        rows_read = 0
        for batch in in_time(self.rows.batches(key_range)):
            # A range of rows that are nearly all left out must not cost more than a file does.
            if rows_read > 2 * self.registration.limit:
                return batch.keys[0] - 1
            rows_read += len(batch)
            for columns in self.reader.entries(batch):
                self.on_batch()
                columns = self._not_yet_listed(columns, listed)
                if packer.add(file_format.entries(columns), len(columns)):
                    written(columns)
                    continue
                for row in columns.by_row():
                    text = file_format.entries(row)
                    if packer.add(text, len(row)):
                        written(row)
                    elif packer.fits_alone(text, len(row)):
                        listed.difference_update(
                            columns.locations[columns.keys.index(row.keys[0]) :]
                        )
                        return row.keys[0] - 1
                    else:
                        reason = "it has more entries or bytes than one file holds"
                        self.reader.problems.note_at(
                            "row", row.keys[0], row.pks[0], "limit", reason
                        )
        return None

    def _not_yet_listed(self, columns: EntryColumns, listed: set[str]) -> EntryColumns:
        """Drop the entries whose URLs are in `listed`, and add the other URLs to it."""
        urls, count = columns.locations, len(listed)
        earlier = listed.intersection(urls)
        listed.update(urls)
        if len(listed) == count + len(urls):
            return columns
        first = {url: at for at, url in reversed(list(enumerate(urls))) if url not in earlier}
        self.on_repeats(columns.take([at for at, url in enumerate(urls) if first.get(url) != at]))
        return columns.take(sorted(first.values()))


def write_index(files: Iterable[tuple[str, str | None]]) -> BuiltFile:
    """Write a sitemap index from pairs of URL and date."""
    packer = Packer(INDEX_HEAD, INDEX_TAIL, limits.MAX_ENTRIES)
    entries = [index_entry(url, lastmod) for url, lastmod in files]
    if not packer.add("".join(entries), len(entries)):
        raise TooManySections
    body, digest = packer.finish()
    return BuiltFile(body, digest, packer.size, packer.entries, is_index=True)


def build_feed(builder: Builder, file_format: FeedFormat, url: str) -> BuiltFile:
    """Write a feed of a source's most recently changed entries.

    Entries without a date are left out, and a result with no entries means that there is no feed.
    """
    source = builder.source
    count = min(source.feed_limit, limits.MAX_FEED_ENTRIES)
    listed = 0

    def candidates() -> Iterator[CleanEntry]:
        nonlocal listed
        batches, is_in_order = _feed_batches(builder, count, with_videos=file_format.needs_videos)
        found = 0
        for batch in batches:
            builder.on_batch()
            for entry in builder.reader.each_entry([batch]):
                listed += 1
                lastmod = entry.lastmod or (entry.news and entry.news.publication_date)
                if lastmod and (entry.videos or not file_format.needs_videos):
                    found += 1
                    yield entry._replace(lastmod=lastmod)
            if is_in_order and found >= count:
                return

    entries = nlargest(count, candidates(), key=lambda entry: moment_of(entry.lastmod or ""))
    raised = builder.report(listed)
    if not entries:
        return BuiltFile(raised=raised)
    title = clean_text(source.feed_title or "") or builder.registration.name
    packer = Packer("", "", limit=1)
    if not packer.add(write_feed(file_format, title, f"{source.origin.url}/", url, entries), 1):
        raise ValueError(f"The feed is over {limits.MAX_BYTES:,} bytes. Lower feed_limit.")
    body, digest = packer.finish()
    return BuiltFile(body, digest, packer.size, len(entries), raised=raised, rows=listed)


def _feed_batches(
    builder: Builder, count: int, *, with_videos: bool
) -> tuple[Iterable[Batch], bool]:
    """Return the rows to search for a feed's entries, and whether the latest come first."""
    source, rows = builder.source, builder.rows
    # An Entry may bring its own date and videos, and news has its publication date.
    if not builder.reader.makes_entries and not isinstance(rows, ListReader):
        if with_videos and source.videos is None:
            return (), True
        if not builder.reader.attributes.is_declared("publication_date"):
            if source.lastmod is None:
                return (), True
            expression = builder.reader.date_expression()
            # The database would break a method's ties in another order.
            if expression is not None and not callable(source.lastmod):
                # Where few rows have a video, the search ends at one file's worth.
                builder.reader.verify(rows.space)
                latest = builder.rows.latest_first(expression, count, limits.MAX_ENTRIES)
                if latest is not None:
                    return latest, True
    return builder.reader.all_batches(), False


def parse_address(text: str) -> Address | None:
    """Parse `<name>` or `<name>-<section>`. A source's exact name wins over another's section."""
    if text in registry.sources and not registry.sources[text].read_mapping:
        return Address(registry.sources[text], None)
    return parse_section(text)


def parse_section(text: str) -> Address | None:
    """Parse `<name>-<section>`, or return None if it names no section of a source."""
    name, _, section = text.rpartition("-")
    registration = registry.sources.get(name)
    if registration is None or registration.read_mapping:
        return None
    key_range = KeyRange.parse(section, registration.section_size)
    return Address(registration, key_range) if key_range else None


def possible_parents(text: str) -> list[Registration]:
    """Return the sources that may have a group with this file name."""
    split = registry.sources.get(text.partition(".")[0]) if "." in text else None
    if split and split.has_groups and not split.read_mapping:
        return [split, *registry.mappings()]
    return registry.mappings()
