"""Read the URLs of a few rows: the old ones inside a save, and the new ones in the task."""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import EmptyResultSet
from django.db import router
from django.urls import get_script_prefix, get_urlconf

from ..building.entries import EntryReader
from ..conf import Origin
from ..sources.registry import Registration
from ..tenants import current_schema

_TIME = re.compile(r"\d{4}-\d\d-\d\d.*")  # A filter on now() is the same filter later.


def query_fingerprint(reader: EntryReader) -> str:
    """Return a digest of what selects a source's rows and paths: database, query and URLconf.

    A row's old URLs are read inside the save, where no middleware may run, because a change of
    schema would send the row to another tenant. That request may be an editor's, or on another
    host. So the worker sends those URLs only if the public sitemap has the same fingerprint.
    """
    urlconf = get_urlconf() or settings.ROOT_URLCONF
    parts: list[object] = [
        getattr(urlconf, "__name__", urlconf),
        get_script_prefix(),
        current_schema(),
    ]
    queryset = reader.rows.queryset
    if queryset is not None:
        parts.append(router.db_for_write(queryset.model))  # Any replica has the same rows.
        with suppress(EmptyResultSet):
            sql, values = queryset.query.chain().get_compiler(queryset.db).as_sql()
            # Sorted, as a set's order differs from one process to the next.
            parts += [sql, sorted(_TIME.sub("", str(value)) for value in values)]
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def tenant_folder(schema: str | None) -> str | None:
    """Return a tenant's path prefix, if django-tenants tells tenants apart by subfolder."""
    if not schema:
        return None
    prefix = getattr(settings, "TENANT_SUBFOLDER_PREFIX", "").strip("/ ")
    if not prefix:
        return None
    domains = apps.get_model(settings.TENANT_DOMAIN_MODEL)._default_manager  # type: ignore[misc]
    domain = domains.filter(tenant__schema_name=schema).order_by("-is_primary").first()
    return f"/{prefix}/{domain.domain}" if domain else None


def open_source(registration: Registration, origin: Origin) -> EntryReader:
    """Open a source to read a few rows, where calling methods is cheaper than analysing them."""
    return EntryReader(registration, origin, extras=False, call_methods=True)


def urls_in_one_query(reader: EntryReader, keys: list[Any]) -> list[str] | None:
    """Return the URLs of these rows, or None if the source cannot be filtered by key."""
    batch = reader.rows.where(pk__in=keys)
    return None if batch is None else [entry.location for entry in reader.each_entry([batch])]


def urls_by_reading_all(reader: EntryReader, keys: Collection[Any]) -> list[str]:
    entries = reader.each_entry(reader.rows.batches(reader.rows.space))
    return [entry.location for entry in entries if entry.pk in keys]
