"""The record of the files that exports have written. docs/building-ahead.md gives the format."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from ..protocol.entries.dates import clean_date
from ..protocol.entries.text import quoted

NAME = "sitemap-export.json"
VERSION = 1
MAX_BYTES = 64 * 2**20  # Twice what a full index needs, with the longest names and --gzip.

# Listed files get deleted, so a name may be nothing but that of a sitemap file beside this one.
_FILE_NAME = re.compile(r"sitemap(-[^/\\\x00-\x1f]{1,230})?\.xml(\.gz)?|sitemap\.css")

# Each file's SHA-256; None while a run that may have replaced it is unfinished.
Digests = dict[str, str | None]


class Manifest(NamedTuple):
    digests: Digests
    dates: dict[str, str]  # What the index has said of each file.


class BadManifest(Exception):  # noqa: N818
    pass


def dump(digests: Digests, dates: dict[str, str]) -> bytes:
    if odd := [name for name in digests if not _FILE_NAME.fullmatch(name)]:
        raise ValueError(f"{quoted(odd[0])} has a bad source name; `manage.py check` says more")
    record = {"version": VERSION, "files": dict(sorted(digests.items())), "dates": dates}
    return f"{json.dumps(record, indent=1)}\n".encode()


def load(data: bytes) -> Manifest:
    if len(data) > MAX_BYTES:
        raise _damaged(f"it is larger than {MAX_BYTES:,} bytes")
    try:
        record = json.loads(data)
    except (ValueError, RecursionError):
        raise _damaged("it is not JSON") from None
    version = record.get("version") if isinstance(record, dict) else None
    if type(version) is not int or version < 1:
        raise _damaged('it has no "version" number')
    if version > VERSION:
        raise BadManifest(
            f"{NAME} has version {version}, and this release reads only up to {VERSION}. "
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
    with suppress(AttributeError, TypeError, ValueError):  # Without them, the rows' dates serve.
        given = record.get("dates", {}).items()
        dates = {name: clean_date(date) for name, date in given}
    return Manifest(digests, dates)


def _damaged(reason: str) -> BadManifest:
    return BadManifest(
        f"{NAME} is damaged: {reason}. Nothing was changed. Restore it, or delete it and export "
        "again; the files that earlier exports left behind are then yours to remove."
    )
