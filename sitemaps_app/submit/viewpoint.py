"""Tell whether a save saw a source as its origin does.

No middleware may run inside a save, where a change of schema would send the row to another tenant.
So a row's old URLs are read as the saver sees them, and the saver may be an editor, or on another
host. The worker sends them only if it has the same viewpoint as the origin.
"""

import hashlib
import re
from contextlib import suppress

from django.apps import apps
from django.conf import settings
from django.core.exceptions import EmptyResultSet
from django.db import router
from django.urls import get_script_prefix, get_urlconf

from ..hosts.isolation import current_schema
from ..listing.lister import Lister

_TIME = re.compile(r"\d{4}-\d\d-\d\d.*")  # A filter on now() is the same filter later.


def viewpoint(lister: Lister) -> str:
    """A digest of all that picks the rows and their paths: database, schema, query and URLconf."""
    urlconf = get_urlconf() or settings.ROOT_URLCONF
    facts: list[object] = [
        getattr(urlconf, "__name__", urlconf),
        get_script_prefix(),
        current_schema(),
    ]
    if (queryset := lister.rows.queryset) is not None:
        facts.append(router.db_for_write(queryset.model))  # Any replica has the same rows.
        with suppress(EmptyResultSet):
            sql, values = queryset.query.chain().get_compiler(queryset.db).as_sql()
            # Sorted, as a set's order differs from one process to the next.
            facts += [sql, sorted(_TIME.sub("", str(value)) for value in values)]
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()[:16]


def tenant_folder(schema: str | None) -> str | None:
    """Where a tenant's sitemaps lie, if django-tenants knows its tenants by their subfolders."""
    if not (schema and (prefix := getattr(settings, "TENANT_SUBFOLDER_PREFIX", "").strip("/ "))):
        return None
    domains = apps.get_model(settings.TENANT_DOMAIN_MODEL)._default_manager  # type: ignore[misc]
    domain = domains.filter(tenant__schema_name=schema).order_by("-is_primary").first()
    return f"/{prefix}/{domain.domain}" if domain else None
