"""Name and write a section, an index or a feed, from a source's rows and without the cache."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from ..conf import INDEX, Origin, SiteRoot, root_at, setting, valid_origins
from ..formats import limits
from ..formats.entries import CleanEntry, EntryColumns
from ..formats.urls import clean_url
from ..formats.values import clean_text, moment_of, several
from ..formats.writers import (
    GZIP,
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
from ..sources.registry import Registration, sources_on
from .attributes import Problem
from .entries import Lister

# -- What the `<name>[-<part>]` in a file's name stands for.


class Address(NamedTuple):
    registration: Registration
    key_range: KeyRange | None = None  # None for the whole source.

    @property
    def name(self) -> str:
        registration, key_range = self
        if key_range is None:
            return registration.name
        name = f"{registration.name}-{key_range.name(registration.section_size)}"
        # A source of that very name would win, so the range is spelled out.
        return (
            f"{registration.name}-{key_range.low}to{key_range.high}"
            if name in registry.sources
            else name
        )

    def url(self, root: SiteRoot, suffix: str = ".xml") -> str:
        return f"{root.index_url.removesuffix('.xml')}-{quote(self.name)}{suffix}"


def parse_address(text: str) -> Address | None:
    """A source's exact name wins over another source's part."""
    if text in registry.sources:
        return Address(registry.sources[text], None)
    return parse_part(text)


def parse_part(text: str) -> Address | None:
    name, _, part = text.rpartition("-")
    registration = registry.sources.get(name)
    key_range = KeyRange.parse(part, registration.section_size) if registration else None
    return Address(registration, key_range) if registration and key_range else None


# -- The files made elsewhere that the index lists: SITEMAPS_EXTRA.


def extra_urls(origin: Origin) -> list[str]:
    return list(dict.fromkeys(url for _, url, reason in _judged(origin) if not reason))


def why_left_out(origin: Origin) -> dict[str, str]:
    return {str(given): reason for given, _, reason in _judged(origin) if reason}


def _judged(origin: Origin) -> Iterator[tuple[Any, str, str | None]]:
    """Each value, its URL, and why the index may not list it."""
    values = list(several(setting("SITEMAPS_EXTRA")))
    own = _own_files(origin) if values else {}
    for given in values:
        try:
            url = clean_url(given, origin.url)
        except ValueError as error:
            yield given, "", str(error)
        else:
            yield given, url, own.get(url.partition("://")[2].partition("?")[0])


def _own_files(origin: Origin) -> dict[str, str]:
    """The app's files that are indexes or may become one, by host and path."""
    folder = root_at(origin).index_url.removeprefix(origin.url).removesuffix(INDEX)
    stems = {
        f"{each.host}{folder}sitemap": "it is the app's own index, and no index may list an index"
        for each in (origin, *valid_origins())
    } | {
        f"{origin.host}{folder}sitemap-{quote(each.name)}": "its sections are listed already"
        for each in sources_on(origin)
    }
    return {stem + form.suffix: why for stem, why in stems.items() for form in (XML, GZIP)}


# -- Make one file from a source's rows. Nothing here knows the cache.


logger = logging.getLogger("sitemaps_app")

MOST_PROBLEMS_LOGGED = 100
MOST_PROBLEMS_STORED = 10
_FEWEST_FOR_OUTAGE = 10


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


@dataclass(frozen=True)
class BuiltFile:
    body: bytes = b""  # gzip
    digest: str = ""  # Of the plain bytes, like `size`.
    size: int = 0
    entries: int = 0
    is_index: bool = False
    newest: str | None = None  # Noted only where the index has no cheaper way to it.
    cut: int | None = None  # Where the file overflowed: the last key that fits with all it has.
    problem_count: int = 0
    first_problems: Sequence[str] = ()
    raised: int = 0  # The rows that an exception has cost.
    rows: int = 0  # Those that are listed.

    @property
    def most_rows_failed(self) -> bool:
        """Whether it looks as if a service is down that the source's methods call."""
        return self.raised >= _FEWEST_FOR_OUTAGE and self.raised > self.rows

    def dump(self) -> tuple[dict[str, Any], bytes]:
        return {name: value for name, value in vars(self).items() if name != "body"}, self.body

    @classmethod
    def load(cls, facts: dict[str, Any], body: bytes) -> Self:
        return cls(body, **facts)


def write_index(files: Iterable[tuple[str, str | None]]) -> BuiltFile:
    """`files` are URLs with their dates."""
    packer = Packer(INDEX_HEAD, INDEX_TAIL, limits.MAX_ENTRIES)
    entries = [index_entry(url, lastmod) for url, lastmod in files]
    if not packer.add("".join(entries), len(entries)):
        raise TooManySections
    body, digest = packer.finish()
    return BuiltFile(body, digest, packer.size, packer.entries, is_index=True)


class Builder:
    """One reading of one source. Make and use it within `as_origin()`."""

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
        self.lister = Lister(registration, origin, titles=titles, extras=extras)
        self.source = self.lister.source
        self.on_batch = on_batch
        # Hears of the entries that are not written, as their file has their URL already.
        self.on_repeats: Callable[[EntryColumns], None] = lambda columns: None
        self.problems: list[Problem] = []  # Those of the last file written.
        self._logs = log

    @property
    def rows(self) -> RowReader:
        return self.lister.rows

    @property
    def is_cut_by_pk(self) -> bool:
        """Whether the keys of saved rows are the keys that the source is cut by."""
        model, rows = self.registration.model, self.rows
        return (
            model is not None
            and isinstance(rows, KeyRangeReader)
            and rows.queryset.model._meta.concrete_model is model._meta.concrete_model
        )

    def write(
        self,
        key_range: KeyRange,
        form: Format = XML,
        seen: Callable[[EntryColumns], None] = lambda columns: None,
    ) -> BuiltFile:
        """The file for the span, or for as much of it as fits. `seen` gets what is written."""
        self.lister.verify(key_range)
        extensions = self.registration.kind.extensions(self.source, self.rows)
        head, limit = form.head(extensions), self.registration.limit
        packer = Packer(head, form.tail, limit, has_byte_limit=form.has_byte_limit)
        newest, rows = "", 0

        def written(columns: EntryColumns) -> None:
            nonlocal newest, rows
            rows += len(set(columns.keys))
            seen(columns)
            if self.lister.is_unpredictable:
                newest = max([newest, *filter(None, columns.lastmods)])

        cut = self._fill(packer, key_range, form, set(), written)
        raised = self.report(packer.entries, up_to=cut)
        body, digest = packer.finish()
        return BuiltFile(
            body,
            digest,
            packer.size,
            packer.entries,
            newest=newest or None,
            cut=cut,
            problem_count=len(self.problems),
            first_problems=list(map(str, self.problems[:MOST_PROBLEMS_STORED])),
            raised=raised,
            rows=rows,
        )

    def with_every_page(self, key_range: KeyRange, built: BuiltFile) -> BuiltFile:
        """Rewrite an overflowed XML file, with its last pages' images, videos and links left out.

        The crawler may have an index from another worker, which does not list the rest of the span.
        """
        extensions = self.registration.kind.extensions(self.source, self.rows)
        if built.entries == self.registration.limit or not extensions - {"news"}:
            return built
        bare = Builder(
            self.registration, self.source.origin, self.on_batch, extras=False, log=False
        )
        bare_xml = XML._replace(entries=lambda columns: XML.entries(columns.without_extras()))
        measured = bare.write(key_range, bare_xml)
        if measured.entries <= built.entries:
            return built

        packer = Packer(XML.head(extensions), XML.tail, self.registration.limit)
        packer.reserved, listed = measured.size, set[str]()
        last_whole = self._fill(packer, key_range, XML, listed)
        self.lister.problems.clear()  # write() has reported them.
        packer.reserved, whole = 0, packer.entries
        if last_whole is not None:
            bare._fill(packer, key_range.split_after(last_whole)[1], bare_xml, listed)
        logger.warning(
            "Sitemap source %r: to stay within %d bytes, a file lists its last %d pages without "
            "their images, videos and hreflang links.",
            *(self.registration.name, limits.MAX_BYTES, packer.entries - whole),
        )
        body, digest = packer.finish()
        return replace(built, body=body, digest=digest, size=packer.size, entries=packer.entries)

    def report(self, entries: int, up_to: int | None = None) -> int:
        """Log the problems met so far, and count the rows that raised.

        Raises if bad rows are why there are no entries.
        """
        met = self.lister.problems
        self.problems = [problem for problem in met if up_to is None or problem.key <= up_to]
        met.clear()
        if self._logs:
            name = self.registration.name
            for problem in self.problems[:MOST_PROBLEMS_LOGGED]:
                logger.warning("Sitemap source %r, %s", name, problem)
            if (rest := len(self.problems) - MOST_PROBLEMS_LOGGED) > 0:
                logger.warning("Sitemap source %r: %d more problems in this file.", name, rest)
        failure = next((problem for problem in self.problems if problem.loss == "row"), None)
        if failure and not entries:
            raise EveryRowFailed(failure)
        return len(met.raised & {problem.key for problem in self.problems if problem.loss == "row"})

    def _fill(
        self,
        packer: Packer,
        key_range: KeyRange,
        form: Format,
        listed: set[str],
        written: Callable[[EntryColumns], None] = lambda columns: None,
    ) -> int | None:
        """Returns the cut, if the span overflows."""
        rows_read = 0
        for batch in self.rows.batches(key_range):
            # A range of rows that are nearly all left out must not cost more than a file does.
            if rows_read > 2 * self.registration.limit:
                return batch.keys[0] - 1
            rows_read += len(batch)
            for columns in self.lister.entries(batch):
                self.on_batch()
                columns = self._not_yet_listed(columns, listed)
                if packer.add(form.entries(columns), len(columns)):
                    written(columns)
                    continue
                for row in columns.by_row():
                    if packer.add(text := form.entries(row), len(row)):
                        written(row)
                    elif packer.fits_alone(text, len(row)):
                        listed.difference_update(
                            columns.locations[columns.keys.index(row.keys[0]) :]
                        )
                        return row.keys[0] - 1
                    else:
                        reason = "it has more entries or bytes than one file holds"
                        self.lister.problems.note_at(
                            "row", row.keys[0], row.pks[0], "limit", reason
                        )
        return None

    def _not_yet_listed(self, columns: EntryColumns, listed: set[str]) -> EntryColumns:
        """Each URL stands once in a file."""
        urls, count = columns.locations, len(listed)
        earlier = listed.intersection(urls)
        listed.update(urls)
        if len(listed) == count + len(urls):
            return columns
        first = {url: at for at, url in reversed(list(enumerate(urls))) if url not in earlier}
        self.on_repeats(columns.take([at for at, url in enumerate(urls) if first.get(url) != at]))
        return columns.take(sorted(first.values()))


# -- Make a feed: a source's most recently changed entries.


def build_feed(builder: Builder, form: FeedFormat, url: str) -> BuiltFile:
    """A file with no entries means that there is no feed: no date is ever invented."""
    source = builder.source
    count = min(source.feed_limit, limits.MAX_FEED_ENTRIES)
    listed = 0

    def candidates() -> Iterator[CleanEntry]:
        nonlocal listed
        batches, is_in_order = _batches(builder, count, with_videos=form.needs_videos)
        found = 0
        for batch in batches:
            builder.on_batch()
            for entry in builder.lister.each_entry([batch]):
                listed += 1
                lastmod = entry.lastmod or (entry.news and entry.news.publication_date)
                if lastmod and (entry.videos or not form.needs_videos):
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
    if not packer.add(write_feed(form, title, f"{source.origin.url}/", url, entries), 1):
        raise ValueError(f"The feed is over {limits.MAX_BYTES:,} bytes. Lower feed_limit.")
    body, digest = packer.finish()
    return BuiltFile(body, digest, packer.size, len(entries), raised=raised, rows=listed)


def _batches(builder: Builder, count: int, *, with_videos: bool) -> tuple[Iterable[Batch], bool]:
    """The rows to look through, and whether the latest come first."""
    source, rows = builder.source, builder.rows
    # An Entry may bring its own date and videos, and news has its publication date.
    if not builder.lister.makes_entries and not isinstance(rows, ListReader):
        if with_videos and source.videos is None:
            return (), True
        if not builder.lister.attributes.is_declared("publication_date"):
            if source.lastmod is None:
                return (), True
            expression = builder.lister.date_expression()
            # The database would break a method's ties in another order.
            if expression is not None and not callable(source.lastmod):
                # Where few rows have a video, the search ends at one file's worth.
                builder.lister.verify(rows.space)
                latest = builder.rows.latest_first(expression, count, limits.MAX_ENTRIES)
                if latest is not None:
                    return latest, True
    return builder.lister.all_batches(), False
