"""Build all that an export holds, before any of it is written."""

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

from ..building.addresses import Address, parse_address
from ..building.builder import BuiltFile, write_index
from ..caching.cache import Cache
from ..caching.warming import CacheUnusable, Run
from ..conf.roots import INDEX
from ..protocol.entries.dates import clean_date, moment_of
from ..protocol.writers.xml import stylesheet_bytes
from ..sources.registry import Registration
from .manifest import Manifest


class Snapshot:
    def __init__(
        self, run: Run, earlier: Manifest, read_earlier: Callable[[str], bytes | None]
    ) -> None:
        self._run, self._read_earlier = run, read_earlier
        self.earlier = earlier
        self.dates: dict[str, str] = {}  # Of the sections, by name.
        self._now = clean_date(datetime.now(UTC))
        self._addresses: list[Address] = []
        self._failed: set[Registration] = set()
        self.failures: list[str] = []
        for registration in run.index.registrations:
            self._add(registration)
        self._index = self._make_index()
        self.failures += run.store.failures.values()

    def files(self, *, with_gzip: bool) -> Iterator[tuple[str, bytes]]:
        """Names and bytes, each file before any that refers to it."""
        if self._index is not None:
            yield "sitemap.css", stylesheet_bytes()
            for name, body in self._packed(self._index):
                if with_gzip:
                    yield f"{name}.gz", body
                yield name, gzip.decompress(body)

    def spares(self, name: str) -> bool:
        """Whether a file of an earlier export must stay, since its source has failed."""
        return self._index is None or self._has_failed(name)

    def _has_failed(self, name: str) -> bool:
        stem = name.removeprefix("sitemap-").removesuffix(".gz").removesuffix(".xml")
        address = parse_address(stem) if name.startswith("sitemap-") else None
        return address is not None and address.registration in self._failed

    def _add(self, registration: Registration) -> None:
        """All of its files or none, as old and new ones together might miss rows."""
        run = self._run
        run.build_source(registration)
        addresses = run.addresses(registration)
        if run.failures(registration):
            self._failed.add(registration)
        elif gutted := next(filter(self._is_gutted, addresses), None):
            self._failed.add(registration)
            self.failures.append(
                f"Most rows of {gutted.url(run.root)} raised, which did not before. See the log."
            )
        elif all(map(run.stored, addresses)):
            self._addresses += addresses
        else:
            self._failed.add(registration)
            self.failures.append(
                f"Sitemap source {registration.name!r} kept changing as it was read."
            )

    def _is_gutted(self, address: Address) -> bool:
        """Whether what may be an outage has cost it over half of its exported entries."""
        if not ((cached := self._run.stored(address)) and cached.content.is_gutted):
            return False
        earlier = self._read_earlier(_name(address.url(self._run.root))) or b""
        return earlier.count(b"<url>") > 2 * cached.content.entries

    def _make_index(self) -> bytes | None:
        index = self._run.build_index()
        if index is None or (self._failed and not self._addresses):
            return None
        earlier = _entries(self._read_earlier(INDEX)) if self._failed else []
        kept = [(url, date) for url, date in earlier if self._has_failed(_name(url))]
        return write_index(self._dated(index) + kept).body

    def _dated(self, index: BuiltFile) -> list[tuple[str, str | None]]:
        """Return the index's entries. A section whose bytes have changed is dated now."""
        addresses = {address.url(self._run.root): address for address in self._addresses}
        entries = []
        for url, date in _entries(gzip.decompress(index.body)):
            if date and url in addresses:
                if (name := _name(url)) not in self.dates:
                    self.dates[name] = self._date_of(name, addresses[url], date)
                date = self.dates[name]
            if not self._has_failed(_name(url)):
                entries.append((url, date))
        return entries

    def _date_of(self, name: str, address: Address, newest: str) -> str:
        digests, dates = self.earlier
        digest = sha256(gzip.decompress(self._stored(address).body)).hexdigest()
        if not digests or digests.get(name) == digest:
            return dates.get(name, newest)
        return max(self._now, newest, dates.get(name, newest), key=moment_of)

    def _stored(self, address: Address) -> BuiltFile:
        if (cached := self._run.stored(address)) is None:
            raise CacheUnusable(self._run.root)
        return cached.content

    def _packed(self, index: bytes) -> Iterator[tuple[str, bytes]]:
        for address in sorted(self._addresses, key=lambda address: address.span is None):
            file = self._stored(address)
            file = write_index(self._dated(file)) if file.is_index else file
            yield _name(address.url(self._run.root)), file.body
        yield INDEX, index


@contextmanager
def private_cache() -> Iterator[Cache]:
    """With it a run reads every row afresh, and keeps its files on disk rather than in memory."""
    with TemporaryDirectory(prefix="sitemap-export-") as folder:
        yield Cache(FileBasedCache(folder, {"OPTIONS": {"MAX_ENTRIES": sys.maxsize}}))


def _name(url: str) -> str:
    return unquote(url.rpartition("/")[2])


def _entries(index: bytes | None) -> list[tuple[str, str | None]]:
    try:
        root = ElementTree.fromstring(index or b"")
    except ElementTree.ParseError:  # A missing or broken index led to nothing.
        return []
    return [(entry.findtext("{*}loc", ""), entry.findtext("{*}lastmod")) for entry in root]
