"""Build all the files of one export, and decide which of the last export's must stay."""

from __future__ import annotations

import gzip
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from tempfile import TemporaryDirectory
from urllib.parse import unquote
from xml.etree import ElementTree

from django.core.cache.backends.filebased import FileBasedCache

from ..building.files import Address, BuiltFile, parse_address, possible_parents, write_index
from ..cache.backend import Cache
from ..cache.warm import CacheUnusable, Run
from ..conf import INDEX
from ..formats.values import clean_date, moment_of
from ..formats.writers import stylesheet_bytes
from ..sources.registry import Registration
from .manifest import Manifest


class Export:
    """All the files of one export, built before any of them is written."""

    def __init__(
        self, run: Run, earlier: Manifest, read_earlier: Callable[[str], bytes | None]
    ) -> None:
        self._run, self._read_earlier = run, read_earlier
        self.earlier = earlier
        self.dates: dict[str, str] = {}  # Of the sections, by name.
        self._now = clean_date(datetime.now(UTC))
        self._addresses: list[Address] = []
        self._stems: set[str] = set()  # Their names. A mapping that failed might claim them too.
        self._failed: set[Registration] = set()
        self.failures: list[str] = []
        for registration in run.index.registrations:
            self._add(registration)
        self._index = self._make_index()
        self.failures += run.store.failures.values()

    def files(self, *, with_gzip: bool) -> Iterator[tuple[str, bytes]]:
        """Yield each file's name and bytes, before those of any file that refers to it."""
        if self._index is not None:
            yield "sitemap.css", stylesheet_bytes()
            for name, body in self._gzipped_files(self._index):
                if with_gzip:
                    yield f"{name}.gz", body
                yield name, gzip.decompress(body)

    def keeps(self, name: str) -> bool:
        """Return True if a file of the earlier export must stay, because its source has failed."""
        return self._index is None or self._has_failed(name)

    def _has_failed(self, name: str) -> bool:
        """Return True if a file of this name belongs to a source that has failed."""
        stem = name.removeprefix("sitemap-").removesuffix(".gz").removesuffix(".xml")
        if not name.startswith("sitemap-") or stem in self._stems:
            return False
        address = parse_address(stem)
        sources = [address.registration] if address else possible_parents(stem)
        return not self._failed.isdisjoint(sources)

    def _add(self, registration: Registration) -> None:
        """Add all of a source's files or none, since a mix of old and new ones might miss rows."""
        run = self._run
        run.build_source(registration)
        group_files = _group_files(run, registration)
        for address in group_files:
            run.build(address)
        addresses = [*run.sections(registration), *group_files, *run.main_files(registration)]
        if run.failures(registration):
            self._failed.add(registration)
        elif damaged := next(filter(self._most_rows_failed, addresses), None):
            self._failed.add(registration)
            self.failures.append(
                f"Most rows of {damaged.url(run.root)} raised, which did not before. See the log."
            )
        elif all(map(run.stored, addresses)):
            self._addresses += addresses
            self._stems.update(address.name for address in addresses)
        else:
            self._failed.add(registration)
            self.failures.append(
                f"Sitemap source {registration.name!r} kept changing as it was read."
            )

    def _most_rows_failed(self, address: Address) -> bool:
        """Return True if errors, perhaps an outage, cost the file over half of its entries."""
        cached = self._run.stored(address)
        if not cached or not cached.content.most_rows_failed:
            return False
        earlier = self._read_earlier(_file_name(address.url(self._run.root))) or b""
        return earlier.count(b"<url>") > 2 * cached.content.entries

    def _make_index(self) -> bytes | None:
        """Return the gzipped index, in which a failed source keeps its earlier entries."""
        index = self._run.build_index()
        if index is None or (self._failed and not self._addresses):
            return None
        earlier = _index_entries(self._read_earlier(INDEX)) if self._failed else []
        kept = [(url, date) for url, date in earlier if self._has_failed(_file_name(url))]
        return write_index(self._dated(index) + kept).body

    def _dated(self, index: BuiltFile) -> list[tuple[str, str | None]]:
        """Return the index's entries. A section whose bytes have changed is dated now."""
        addresses = {address.url(self._run.root): address for address in self._addresses}
        entries = []
        for url, date in _index_entries(gzip.decompress(index.body)):
            if date and url in addresses:
                name = _file_name(url)
                if name not in self.dates:
                    self.dates[name] = self._date_of(name, addresses[url], date)
                date = self.dates[name]
            if not self._has_failed(_file_name(url)):
                entries.append((url, date))
        return entries

    def _date_of(self, name: str, address: Address, newest: str) -> str:
        digests, dates = self.earlier
        digest = sha256(gzip.decompress(self._stored(address).body)).hexdigest()
        if not digests or digests.get(name) == digest:
            return dates.get(name, newest)
        return max(self._now, newest, dates.get(name, newest), key=moment_of)

    def _stored(self, address: Address) -> BuiltFile:
        cached = self._run.stored(address)
        if cached is None:
            raise CacheUnusable(self._run.root)
        return cached.content

    def _gzipped_files(self, index: bytes) -> Iterator[tuple[str, bytes]]:
        # A source's own file may be an index of its sections, so it comes after them.
        for address in sorted(self._addresses, key=lambda address: address.key_range is None):
            file = self._stored(address)
            if file.is_index:
                file = write_index(self._dated(file))
            yield _file_name(address.url(self._run.root)), file.body
        yield INDEX, index


def _group_files(run: Run, registration: Registration) -> list[Address]:
    """Return the main files of a split source's groups, for those that the index names."""
    listed = dict.fromkeys(address.registration for address in run.sections(registration))
    is_split = not registration.read_mapping
    return [Address(group) for group in listed if is_split and group is not registration]


@contextmanager
def private_cache() -> Iterator[Cache]:
    """Yield an empty cache on disk, so that a run reads every row and holds no file in memory."""
    with TemporaryDirectory(prefix="sitemap-export-") as folder:
        yield Cache(FileBasedCache(folder, {"OPTIONS": {"MAX_ENTRIES": sys.maxsize}}))


def _file_name(url: str) -> str:
    return unquote(url.rpartition("/")[2])


def _index_entries(index: bytes | None) -> list[tuple[str, str | None]]:
    """Return the URL and the lastmod of each file that an index lists."""
    try:
        root = ElementTree.fromstring(index or b"")
    except ElementTree.ParseError:  # A missing or broken index led to nothing.
        return []
    return [(entry.findtext("{*}loc", ""), entry.findtext("{*}lastmod")) for entry in root]
