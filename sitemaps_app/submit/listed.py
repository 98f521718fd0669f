"""Pick from the URLs that a source's sitemaps list: by date, or by row."""

import logging
from collections.abc import Collection
from copy import deepcopy
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import DateField, DateTimeField
from django.utils import timezone

from ..conf.origins import Origin
from ..listing.lister import Lister
from ..protocol.entries.dates import spell_date
from ..rows.cutting import ListRows, Rows, open_rows
from ..rows.querysets import can_narrow
from ..sources.registry import Registration

logger = logging.getLogger("sitemaps_app")


def changed_since(registration: Registration, origin: Origin, since: datetime) -> list[str] | None:
    """None if the source has no dates to go by."""
    lister = Lister(registration, origin, extras=False)
    is_published = lister.attributes.is_declared("publication_date")
    has_one_date = not (lister.makes_entries or is_published or isinstance(lister.rows, ListRows))
    if has_one_date and not lister.attributes.is_declared("lastmod"):
        return None
    lister.verify(lister.rows.space)
    rows = _recent_rows(lister, since) if has_one_date else lister.rows
    # A day's changes may have come at any hour of it.
    first_day, first_second = spell_date(timezone.localdate(since)), spell_date(since)
    urls, has_dates = [], lister.attributes.is_declared("lastmod") or is_published
    for entry in lister.each_entry(rows.batches(rows.space)):
        if date := entry.lastmod or (entry.news and entry.news.publication_date):
            has_dates = True
            if date >= (first_second if "T" in date else first_day):
                urls.append(entry.location)
    if bad := [problem for problem in lister.problems if problem.loss == "row"]:
        logger.warning("Sitemap source %r, %s (%d in all)", registration.name, bad[0], len(bad))
    return urls if has_dates else None


def open_source(registration: Registration, origin: Origin) -> Lister:
    """For a few rows, where to verify a plain method would cost more than to call it."""
    return Lister(registration, origin, extras=False, call_methods=True)


def urls_in_one_query(lister: Lister, keys: list[Any]) -> list[str] | None:
    """The URLs of these rows; None where only reading the whole source could tell."""
    batch = lister.rows.where(pk__in=keys)
    return None if batch is None else [entry.location for entry in lister.each_entry([batch])]


def urls_by_reading_all(lister: Lister, keys: Collection[Any]) -> list[str]:
    entries = lister.each_entry(lister.rows.batches(lister.rows.space))
    return [entry.location for entry in entries if entry.pk in keys]


def _recent_rows(lister: Lister, since: datetime) -> Rows:
    """Let the database pass over the older rows, where it knows their dates."""
    queryset, selection = lister.rows.queryset, lister.selection
    lastmod = lister.date_expression()
    if queryset is None or lastmod is None or not can_narrow(queryset):
        return lister.rows
    dated = queryset.alias(sitemaps_changed=deepcopy(lastmod))
    field = dated.query.annotations["sitemaps_changed"].output_field
    if not isinstance(field, DateField):
        return lister.rows
    start: Any = since if settings.USE_TZ else timezone.make_naive(since)
    if not isinstance(field, DateTimeField):
        start = timezone.localdate(since)
    return open_rows(dated.filter(sitemaps_changed__gte=start), selection)
