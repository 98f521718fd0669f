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

WINDOW = timedelta(hours=48)


def open_news(
    items: Any, selection: Selection, dates: Callable[[Batch], Sequence[str | None]]
) -> Rows:
    expression = selection.expressions.get("publication_date")
    queryset = open_rows(items, Selection()).queryset if hasattr(items, "model") else None
    if queryset is None or expression is None or not querysets.can_narrow(queryset):
        return ListRows(_sift(items, selection, dates), selection)

    queryset = queryset.alias(sitemaps_published=deepcopy(expression))
    now: Any = timezone.now()
    since = now - WINDOW
    if not isinstance(queryset.query.annotations["sitemaps_published"].output_field, DateTimeField):
        # A day counts from its start, so the one in which the window opens is too old.
        now = datetime.now(timezone.get_default_timezone()).date()
        since = now - timedelta(days=1)
    recent = queryset.filter(sitemaps_published__gte=since, sitemaps_published__lte=now)
    return OffsetRows(recent.order_by(F("sitemaps_published").desc(), "-pk"), selection)


def _sift(
    items: Any, selection: Selection, dates: Callable[[Batch], Sequence[str | None]]
) -> list[Any]:
    """Where the database cannot filter, every row is read."""
    rows = open_rows(items, replace(selection, items=True))
    now = datetime.now(UTC)
    recent = [
        (moment, item)
        for batch in rows.batches(rows.space)
        for date, item in zip(dates(batch), batch.items, strict=True)
        if date and now - WINDOW <= (moment := moment_of(date)) <= now
    ]
    return [item for _, item in reversed(sorted(recent, key=lambda pair: pair[0]))]  # noqa: C413
