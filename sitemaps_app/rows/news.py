"""The rows of a news source: the last 48 hours, newest first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import DateTimeField, F
from django.utils import timezone

from ..protocol.entries.dates import moment_of
from . import querysets
from .batch import Batch, Selection
from .cutting import ListRows, OffsetRows, Rows, open_rows
from .schedule import Schedule

WINDOW = timedelta(hours=48)


def open_news(
    items: Any, selection: Selection, dates: Callable[[Batch], Sequence[str | None]]
) -> Rows:
    expression = selection.expressions.get("publication_date")
    queryset = open_rows(items, Selection()).queryset if hasattr(items, "model") else None
    if queryset is None or expression is None or not querysets.can_narrow(queryset):
        return _sift(items, selection, dates)

    schedule = Schedule(queryset, expression)
    queryset = queryset.alias(sitemaps_published=deepcopy(expression))
    now: Any = timezone.now()
    since = now - WINDOW
    if not isinstance(queryset.query.annotations["sitemaps_published"].output_field, DateTimeField):
        # A day counts from its start, so the one in which the window opens is too old.
        now = datetime.now(timezone.get_default_timezone()).date()
        since = now - timedelta(days=1)
    recent = queryset.filter(sitemaps_published__gte=since, sitemaps_published__lte=now)
    rows = OffsetRows(recent.order_by(F("sitemaps_published").desc(), "-pk"), selection)
    rows.next_due = schedule.next_change
    return rows


def _sift(items: Any, selection: Selection, dates: Callable[[Batch], Sequence[str | None]]) -> Rows:
    """Where the database cannot filter, every row is read."""
    rows = open_rows(items, replace(selection, items=True))
    now = datetime.now(UTC)
    recent = [
        (moment, item)
        for batch in rows.batches(rows.space)
        for date, item in zip(dates(batch), batch.items, strict=True)
        if date and now - WINDOW <= (moment := moment_of(date))
    ]
    recent.sort(key=lambda pair: pair[0])
    rows = ListRows([item for moment, item in reversed(recent) if moment <= now], selection)
    rows.next_due = lambda: next((moment for moment, _ in recent if moment > now), None)
    return rows
