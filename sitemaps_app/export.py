"""Write the sitemaps to a directory or a storage, and record them in a manifest.

The manifest tells the next export which files it may delete. docs/development.md gives its format.
"""

from __future__ import annotations

import gzip
import json
import os
import re
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from django.core.cache.backends.filebased import FileBasedCache
from django.core.files import locks
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage

from .build.files import Address, BuiltFile, parse_address, possible_parents, write_index
from .cache.backend import Cache
from .cache.warm import CacheUnusable, Run
from .conf import INDEX
from .formats.values import clean_date, moment_of, quoted
from .formats.writers import stylesheet_bytes
from .sources.registry import Registration

MANIFEST_NAME = "sitemap-export.json"
MANIFEST_VERSION = 1
MAX_MANIFEST_BYTES = 64 * 2**20  # Twice what a full index needs, with the longest names and --gzip.

# Listed files get deleted, so a name may be nothing but that of a sitemap file beside this one.
_FILE_NAME = re.compile(r"sitemap(-[^/\\\x00-\x1f]{1,230})?\.xml(\.gz)?|sitemap\.css")

# Each file's SHA-256, or None while an unfinished run may have replaced the file.
Digests = dict[str, str | None]

_TEMPORARY_NAME = ".sitemap-export-{}.tmp"


class Manifest(NamedTuple):
    digests: Digests
    dates: dict[str, str]  # Each section's lastmod in the index.


class BadManifest(Exception):  # noqa: N818
    """The manifest is damaged, or comes from a later release."""


def publish(
    export: Export, destination: ExportStorage, *, with_gzip: bool
) -> Iterator[tuple[str, str]]:
    """Write the export, and yield each file's name with what happened to it.

    The order is such that the storage holds a complete sitemap wherever the run stops.
    """
    earlier, earlier_dates = export.earlier
    final = {name: digest for name, digest in earlier.items() if export.keeps(name)}
    yield from ((name, "kept") for name in final)
    changed = set()
    for name, data in export.files(with_gzip=with_gzip):
        final[name] = sha256(data).hexdigest()
        if earlier.get(name) == final[name] and destination.size(name) == len(data):
            yield name, "unchanged"
        else:
            changed.add(name)

    if changed:
        # If this run is killed, the next must know which files are ours and may have changed.
        destination.write(
            MANIFEST_NAME, _dump_manifest({**earlier, **dict.fromkeys(changed)}, earlier_dates)
        )
        for name, data in export.files(with_gzip=with_gzip):
            if name in changed:
                destination.write(name, data)
                yield name, "written"
    for name in sorted(earlier.keys() - final.keys()):
        destination.delete(name)
        yield name, "removed"
    dates = {name: date for name, date in (earlier_dates | export.dates).items() if name in final}
    if changed or (final, dates) != export.earlier:
        destination.write(MANIFEST_NAME, _dump_manifest(final, dates))
    destination.remove_temporary_files()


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
        self._stems: set[str] = set()  # Their names, which a failed mapping might also claim.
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
        if not ((cached := self._run.stored(address)) and cached.content.most_rows_failed):
            return False
        earlier = self._read_earlier(_name(address.url(self._run.root))) or b""
        return earlier.count(b"<url>") > 2 * cached.content.entries

    def _make_index(self) -> bytes | None:
        """Return the gzipped index, in which a failed source keeps its earlier entries."""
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

    def _gzipped_files(self, index: bytes) -> Iterator[tuple[str, bytes]]:
        for address in sorted(self._addresses, key=lambda address: address.key_range is None):
            file = self._stored(address)
            file = write_index(self._dated(file)) if file.is_index else file
            yield _name(address.url(self._run.root)), file.body
        yield INDEX, index


def _group_files(run: Run, registration: Registration) -> list[Address]:
    """Return the main files of a split source's groups, for those that the index names."""
    listed = dict.fromkeys(address.registration for address in run.sections(registration))
    is_split = not registration.read_mapping
    return [Address(group) for group in listed if is_split and group is not registration]


class ExportStorage:
    """Wrap a Django storage, to replace files under their own names as safely as it allows."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.deleted_first: set[str] = set()  # Files that could not be overwritten.

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuse to share a directory with another export, whose files and manifest would mix."""
        with ExitStack() as stack:
            is_free = True
            if isinstance(self.storage, FileSystemStorage):
                with suppress(OSError):  # It may not exist yet, and Windows and NFS cannot lock it.
                    folder = os.open(self.storage.location, os.O_RDONLY)
                    stack.callback(os.close, folder)
                    is_free = locks.lock(folder, locks.LOCK_EX | locks.LOCK_NB)
            if not is_free:
                raise OSError("another export to it is still running; try again when it has ended")
            yield

    def read(self, name: str, most: int) -> bytes | None:
        with self._ignore_missing(name), self.storage.open(name) as file:
            return bytes(file.read(most))
        return None

    def size(self, name: str) -> int | None:
        with self._ignore_missing(name):
            return self.storage.size(name)
        return None

    @contextmanager
    def _ignore_missing(self, name: str) -> Iterator[None]:
        """Suppress the error for a missing file.

        exists() is not asked first: in django-storages 1.14.4, file_overwrite makes it false.
        """
        try:
            yield
        except Exception as error:  # Azure and Google Cloud have errors of their own for it.
            if not isinstance(error, FileNotFoundError) and self.storage.exists(name):
                raise

    def write(self, name: str, data: bytes) -> None:
        storage = self.storage
        if isinstance(storage, FileSystemStorage):
            # Write and then rename, so that neither a reader nor a crash sees half a file.
            temporary = storage.save(
                _TEMPORARY_NAME.format(secrets.token_hex(8)), ContentFile(data)
            )
            Path(storage.path(temporary)).replace(storage.path(name))
            return
        if storage.get_available_name(name) != name and storage.exists(name):
            self.deleted_first.add(name)
            storage.delete(name)
        if (saved := storage.save(name, ContentFile(data))) != name:
            storage.delete(saved)
            raise OSError(f"the storage renamed {name} to {saved}; use one that keeps names")

    def delete(self, name: str) -> None:
        self.storage.delete(name)

    def remove_temporary_files(self) -> None:
        """Delete the temporary files that killed runs left behind."""
        if isinstance(self.storage, FileSystemStorage):
            for temporary in Path(self.storage.location).glob(_TEMPORARY_NAME.format("*")):
                temporary.unlink(missing_ok=True)


@contextmanager
def private_cache() -> Iterator[Cache]:
    """Yield an empty cache on disk, so that a run reads every row and holds no file in memory."""
    with TemporaryDirectory(prefix="sitemap-export-") as folder:
        yield Cache(FileBasedCache(folder, {"OPTIONS": {"MAX_ENTRIES": sys.maxsize}}))


def read_manifest(destination: ExportStorage) -> Manifest:
    data = destination.read(MANIFEST_NAME, MAX_MANIFEST_BYTES + 1)
    return Manifest({}, {}) if data is None else _load_manifest(data)


def _load_manifest(data: bytes) -> Manifest:
    if len(data) > MAX_MANIFEST_BYTES:
        raise _damaged(f"it is larger than {MAX_MANIFEST_BYTES:,} bytes")
    try:
        record = json.loads(data)
    except (ValueError, RecursionError):
        raise _damaged("it is not JSON") from None
    version = record.get("version") if isinstance(record, dict) else None
    if type(version) is not int or version < 1:
        raise _damaged('it has no "version" number')
    if version > MANIFEST_VERSION:
        raise BadManifest(
            f"{MANIFEST_NAME} has version {version}, and this release reads only up to "
            f"{MANIFEST_VERSION}. "
            "Nothing was changed. Upgrade django-sitemaps-app, or export to another place."
        )
    digests = record.get("files")
    if not isinstance(digests, dict):
        raise _damaged('it has no "files" object')
    for name, digest in digests.items():
        if not _FILE_NAME.fullmatch(name):
            raise _damaged(f"it lists {quoted(name)}, which no export writes")
        if not isinstance(digest, str | None):
            raise _damaged(f"the digest of {name} is not a string")
    dates = {}
    with suppress(AttributeError, TypeError, ValueError):  # The rows' dates are the fallback.
        given = record.get("dates", {}).items()
        dates = {name: clean_date(date) for name, date in given}
    return Manifest(digests, dates)


def _dump_manifest(digests: Digests, dates: dict[str, str]) -> bytes:
    if odd := [name for name in digests if not _FILE_NAME.fullmatch(name)]:
        raise ValueError(f"{quoted(odd[0])} has a bad source name; `manage.py check` says more")
    record = {"version": MANIFEST_VERSION, "files": dict(sorted(digests.items())), "dates": dates}
    return f"{json.dumps(record, indent=1)}\n".encode()


def _damaged(reason: str) -> BadManifest:
    return BadManifest(
        f"{MANIFEST_NAME} is damaged: {reason}. Nothing was changed. "
        "Restore it, or delete it and export "
        "again; the files that earlier exports left behind are then yours to remove."
    )


def _name(url: str) -> str:
    return unquote(url.rpartition("/")[2])


def _entries(index: bytes | None) -> list[tuple[str, str | None]]:
    try:
        root = ElementTree.fromstring(index or b"")
    except ElementTree.ParseError:  # A missing or broken index led to nothing.
        return []
    return [(entry.findtext("{*}loc", ""), entry.findtext("{*}lastmod")) for entry in root]
