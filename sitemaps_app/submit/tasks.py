"""The background task that sends saved and deleted rows to IndexNow."""

import logging
from collections import defaultdict
from functools import cache, partial
from itertools import product
from typing import Any

from ..anonymous import NoSuchSite, as_origin
from ..background import task
from ..blocking import indexnow_key, is_blocked
from ..cache.invalidation import clean_keys
from ..conf import SiteRoot, listed_origins, root_at
from ..formats.values import one_line
from ..sources import registry
from ..sources.registry import Registration
from ..tenants import current_schema
from . import indexnow
from .calls import SubmitError
from .row_urls import (
    open_source,
    query_fingerprint,
    tenant_folder,
    urls_by_reading_all,
    urls_in_one_query,
)

logger = logging.getLogger("sitemaps_app")


# Queued tasks outlive a deploy, so its path and its argument must stay as they are.
@task
def send_rows(rows: list[list[Any]]) -> int:
    """Send the old and new URLs of these rows, and return how many were sent.

    Each row is a source's name, a key, and a dict of what was known before the write. The dict maps
    each origin to the row's URLs there. It may also have the "schema" of the saving request and,
    under "viewpoints", its query fingerprint for each origin.
    """
    key = indexnow_key()
    if key is None:
        return 0
    folder_of = cache(tenant_folder)  # One query for each tenant.
    by_folder = defaultdict(list)
    for row in rows:
        _name, _key, before = row
        by_folder[folder_of(before.get("schema"))].append(row)

    sent = 0
    errors: list[str] = []
    origins = [origin for origin in listed_origins() if not is_blocked(origin.host)]
    for origin, (folder, folder_rows) in product(origins, by_folder.items()):
        try:
            index_url, urls = as_origin(
                root_at(origin, folder), partial(_old_and_new_urls, folder_rows, errors)
            )
        except NoSuchSite as error:
            if folder is None:  # A tenant's folder need not be on every origin.
                errors.append(str(error))
            continue
        outcome = indexnow.send(urls, index_url, key)
        sent += outcome.sent
        errors += outcome.errors
    if errors:
        logger.error("IndexNow: %s", " ".join(errors))
        raise SubmitError(" ".join(errors))
    return sent


def _old_and_new_urls(
    rows: list[list[Any]], errors: list[str], root: SiteRoot
) -> tuple[str, list[str]]:
    """Return the index's URL, and the old and new URLs that these rows have on this origin."""
    origin = root.origin
    by_source = defaultdict(list)
    for name, key, before in rows:
        # Another tenant's row may have the same key.
        if before.get("schema") in (None, current_schema()):
            by_source[name].append((key, before))

    old, new = [], []
    for registration in registry.sources_on(origin):
        source_rows = by_source[registration.name]
        if not source_rows:
            continue
        try:
            reader = open_source(registration, origin)
            fingerprint = query_fingerprint(reader)
            for _, before in source_rows:
                # A save that saw other rows than the public does may have read a private URL.
                saved_with = before.get("viewpoints", {}).get(origin.url, fingerprint)
                if saved_with == fingerprint:
                    old += before.get(origin.url, ())
            keys = {_clean_key(registration, key) for key, _ in source_rows}
            urls = urls_in_one_query(reader, list(keys))
            new += urls_by_reading_all(reader, keys) if urls is None else urls
        except Exception as error:
            errors.append(f"The source {registration.name!r} failed: {one_line(error)}")
    return root.index_url, old + new


def _clean_key(registration: Registration, key: Any) -> Any:
    assert registration.model is not None
    if not isinstance(key, list):
        return clean_keys(registration.model, [key])[0]
    fields = registration.model._meta.pk_fields
    return tuple(field.to_python(part) for field, part in zip(fields, key, strict=True))
