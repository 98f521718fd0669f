"""Write an export's changed files to its storage, and remove those that it no longer has."""

from __future__ import annotations

from collections.abc import Iterator
from hashlib import sha256

from .files import Export
from .manifest import Digests, Manifest, write_manifest
from .storage import ExportStorage

# A file's name, and what happened to it: "kept", "unchanged", "written" or "removed".
Step = tuple[str, str]


def publish(export: Export, destination: ExportStorage, *, with_gzip: bool) -> Iterator[Step]:
    """Write the export, and yield each file's name with what happened to it.

    The order is such that the storage holds a complete sitemap wherever the run stops.
    """
    earlier = export.earlier
    digests: Digests = {}  # Of every file that the storage holds in the end.
    for name, digest in earlier.digests.items():
        if export.keeps(name):
            digests[name] = digest
            yield name, "kept"

    changed = set()
    for name, data in export.files(with_gzip=with_gzip):
        digests[name] = sha256(data).hexdigest()
        if earlier.digests.get(name) == digests[name] and destination.size(name) == len(data):
            yield name, "unchanged"
        else:
            changed.add(name)
    if changed:
        yield from _write(changed, export, destination, with_gzip)

    for name in sorted(earlier.digests.keys() - digests.keys()):
        destination.delete(name)
        yield name, "removed"

    manifest = _final_manifest(export, digests)
    if changed or manifest != earlier:
        write_manifest(destination, manifest)
    destination.remove_temporary_files()


def _write(
    names: set[str], export: Export, destination: ExportStorage, with_gzip: bool
) -> Iterator[Step]:
    # If this run is killed, the next must know which files are ours and may have changed.
    digests = export.earlier.digests | dict.fromkeys(names, None)
    write_manifest(destination, Manifest(digests, export.earlier.dates))
    for name, data in export.files(with_gzip=with_gzip):
        if name in names:
            destination.write(name, data)
            yield name, "written"


def _final_manifest(export: Export, digests: Digests) -> Manifest:
    dates = export.earlier.dates | export.dates
    return Manifest(digests, {name: date for name, date in dates.items() if name in digests})
