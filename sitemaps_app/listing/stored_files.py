"""The URLs of a column of stored files, with the storage asked once."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.core.files.storage import FileSystemStorage
from django.db.models.fields.files import FieldFile, ImageFieldFile

from ..protocol import limits
from ..protocol.entries.urls import clean_url
from ..rows.columns import StoredFile

# Nothing in these needs quoting, and no "." or ".." or "//" would be resolved.
_is_plain = re.compile(r"[\w-]++(?:[./][\w-]++)*+", re.ASCII).fullmatch


def clean_plain_files(values: Sequence[Any], origin: str) -> list[tuple[str, ...]] | None:
    """What `clean_url` gives for each row's one file; None unless that is a prefix and its name."""
    if not set(map(type, values)) <= {StoredFile, FieldFile, ImageFieldFile, type(None)}:
        return None
    storages = [value.storage for value in values if value]
    if not storages or len(set(map(id, storages))) > 1:
        return None
    if getattr(storages[0].url, "__func__", None) is not FileSystemStorage.url:
        return None
    names = [value.name if value else "" for value in values]
    with suppress(ValueError):  # Each row reports it.
        prefix = clean_url(storages[0].url("x"), origin).removesuffix("x")
        fits = len(prefix) + max(map(len, names)) <= limits.MAX_URL_LENGTH
        if fits and all(map(_is_plain, filter(None, names))):
            return [(prefix + name,) if name else () for name in names]
    return None
