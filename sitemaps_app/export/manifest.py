"""Read and write the manifest, which tells the next export which files it may delete.

docs/development.md gives its format.
"""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from ..formats.values import clean_date, quoted
from .storage import ExportStorage

MANIFEST_NAME = "sitemap-export.json"
MANIFEST_VERSION = 1
MAX_MANIFEST_BYTES = 64 * 2**20  # Twice what a full index needs, with the longest names and --gzip.

# Listed files get deleted, so a name may be nothing but that of a sitemap file beside this one.
_FILE_NAME = re.compile(r"sitemap(-[^/\\\x00-\x1f]{1,230})?\.xml(\.gz)?|sitemap\.css")

# Each file's SHA-256, or None while an unfinished run may have replaced the file.
Digests = dict[str, str | None]


class Manifest(NamedTuple):
    digests: Digests
    dates: dict[str, str]  # Each section's lastmod in the index.


class BadManifest(Exception):  # noqa: N818
    """The manifest is damaged, or comes from a later release."""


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
    _check_version(record)
    return Manifest(_read_digests(record), _read_dates(record))


def _check_version(record: object) -> None:
    version = record.get("version") if isinstance(record, dict) else None
    if type(version) is not int or version < 1:
        raise _damaged('it has no "version" number')
    if version > MANIFEST_VERSION:
        raise BadManifest(
            f"{MANIFEST_NAME} has version {version}, and this release reads only up to "
            f"{MANIFEST_VERSION}. "
            "Nothing was changed. Upgrade django-sitemaps-app, or export to another place."
        )


def _read_digests(record: dict[str, Any]) -> Digests:
    digests = record.get("files")
    if not isinstance(digests, dict):
        raise _damaged('it has no "files" object')
    for name, digest in digests.items():
        if not _FILE_NAME.fullmatch(name):
            raise _damaged(f"it lists {quoted(name)}, which no export writes")
        if not isinstance(digest, str | None):
            raise _damaged(f"the digest of {name} is not a string")
    return digests


def _read_dates(record: dict[str, Any]) -> dict[str, str]:
    try:
        return {name: clean_date(date) for name, date in record.get("dates", {}).items()}
    except (AttributeError, TypeError, ValueError):  # The rows' dates are the fallback.
        return {}


def write_manifest(destination: ExportStorage, manifest: Manifest) -> None:
    digests, dates = manifest
    for name in digests:
        if not _FILE_NAME.fullmatch(name):
            raise ValueError(f"{quoted(name)} has a bad source name; `manage.py check` says more")
    record = {"version": MANIFEST_VERSION, "files": dict(sorted(digests.items())), "dates": dates}
    destination.write(MANIFEST_NAME, f"{json.dumps(record, indent=1)}\n".encode())


def _damaged(reason: str) -> BadManifest:
    return BadManifest(
        f"{MANIFEST_NAME} is damaged: {reason}. Nothing was changed. "
        "Restore it, or delete it and export again; the files that earlier exports left behind "
        "are then yours to remove."
    )
