"""Make one file from a source's rows. Nothing here knows the cache."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ..conf.origins import Origin
from ..listing.lister import Lister
from ..listing.problems import Problem
from ..protocol import limits
from ..protocol.entries.columns import EntryColumns
from ..protocol.writers import xml
from ..protocol.writers.formats import XML, Format
from ..protocol.writers.packing import Packer
from ..rows.blocks import Span
from ..rows.cutting import KeyedRows, Rows
from ..sources.registry import Registration
from .planning import TooManySections

logger = logging.getLogger("sitemaps_app")

MOST_PROBLEMS_LOGGED = 100
MOST_PROBLEMS_STORED = 10
_FEWEST_FOR_OUTAGE = 10


class EveryRowFailed(Exception):  # noqa: N818
    def __init__(self, first: Problem) -> None:
        super().__init__(f"Every row of the file failed. The first was {first}")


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
    def is_gutted(self) -> bool:
        """Whether it looks as if a service is down that the source's methods call."""
        return self.raised >= _FEWEST_FOR_OUTAGE and self.raised > self.rows

    def dump(self) -> tuple[dict[str, Any], bytes]:
        return {name: value for name, value in vars(self).items() if name != "body"}, self.body

    @classmethod
    def load(cls, facts: dict[str, Any], body: bytes) -> Self:
        return cls(body, **facts)


def write_index(files: Iterable[tuple[str, str | None]]) -> BuiltFile:
    """`files` are URLs with their dates."""
    packer = Packer(xml.INDEX_HEAD, xml.INDEX_TAIL, limits.MAX_ENTRIES)
    entries = [xml.index_entry(url, lastmod) for url, lastmod in files]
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
    def rows(self) -> Rows:
        return self.lister.rows

    @property
    def is_cut_by_pk(self) -> bool:
        """Whether the keys of saved rows are the keys that the source is cut by."""
        model, rows = self.registration.model, self.rows
        return (
            model is not None
            and isinstance(rows, KeyedRows)
            and rows.queryset.model._meta.concrete_model is model._meta.concrete_model
        )

    def write(
        self,
        span: Span,
        form: Format = XML,
        seen: Callable[[EntryColumns], None] = lambda columns: None,
    ) -> BuiltFile:
        """The file for the span, or for as much of it as fits. `seen` gets what is written."""
        self.lister.verify(span)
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

        cut = self._fill(packer, span, form, set(), written)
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

    def with_every_page(self, span: Span, built: BuiltFile) -> BuiltFile:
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
        measured = bare.write(span, bare_xml)
        if measured.entries <= built.entries:
            return built

        packer = Packer(XML.head(extensions), XML.tail, self.registration.limit)
        packer.reserved, listed = measured.size, set[str]()
        last_whole = self._fill(packer, span, XML, listed)
        self.lister.problems.clear()  # write() has reported them.
        packer.reserved, whole = 0, packer.entries
        if last_whole is not None:
            bare._fill(packer, span.split_after(last_whole)[1], bare_xml, listed)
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
        span: Span,
        form: Format,
        listed: set[str],
        written: Callable[[EntryColumns], None] = lambda columns: None,
    ) -> int | None:
        """Returns the cut, if the span overflows."""
        rows_read = 0
        for batch in self.rows.batches(span):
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
