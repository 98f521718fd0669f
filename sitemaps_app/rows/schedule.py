"""Pick the rows that are listed at the present time: scheduled rows, and news."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Case, DateTimeField, F, Func, Manager, Min, Q, QuerySet, Value, When
from django.utils import timezone

from ..formats.values import moment_of
from .batch import MOST_UNREADABLE, UNREADABLE, Batch, Selection
from .orm import can_narrow, own_rows_of, parts_of, resolve, setting_to
from .readers import ListReader, OffsetReader, RowReader, open_rows
from .related import only_visible

if TYPE_CHECKING:
    from .orm import AnyQuerySet

logger = logging.getLogger("sitemaps_app")

_START, _END = "sitemaps_listed_from", "sitemaps_listed_until"

NEWS_WINDOW = timedelta(hours=48)


class Schedule:
    """Filter a queryset by `listed_from` and `listed_until`. A day counts from its start."""

    def __init__(self, items: Any, start: Any, end: Any = None) -> None:
        """Take `start` and `end` as expressions, or None for no bound."""
        if not can_schedule(items):
            raise ImproperlyConfigured(
                "listed_from and listed_until need items() to give a queryset that can be "
                "filtered: one that is not sliced or combined."
            )
        queryset, moment = items.all(), timezone.now()
        today = moment.astimezone(timezone.get_default_timezone()) if settings.USE_TZ else moment
        self._now: dict[str, date] = {}
        for name, bound in ((_START, start), (_END, end)):
            if bound is not None:
                has_time = isinstance(resolve(queryset, bound).output_field, DateTimeField)
                self._now[name] = moment if has_time else today.date()
                queryset = queryset.alias(**{name: deepcopy(only_visible(queryset, bound))})
        self._queryset: AnyQuerySet = queryset

    def current(self) -> AnyQuerySet:
        """Return the rows that are listed now. A null start is a draft; a null end is no limit."""
        queryset = self._queryset
        if _START in self._now:
            queryset = queryset.filter(**{f"{_START}__lte": self._now[_START]})
        if _END in self._now:
            has_not_ended = Q(**{f"{_END}__gt": self._now[_END]})
            queryset = queryset.filter(has_not_ended | Q(**{f"{_END}__isnull": True}))
        return queryset

    def without_start(self) -> AnyQuerySet:
        return self._queryset.filter(**{f"{_START}__isnull": True})

    def next_change(self, **lookups: Any) -> datetime | None:
        """Return when the next of the rows that pass the lookups appears or expires."""
        moments = []
        for name, now in self._now.items():
            # The far future may hold what Python cannot, such as PostgreSQL's "infinity".
            ahead = {f"{name}__gt": now, f"{name}__lt": now.replace(now.year + 100, day=1)}
            rows = self._queryset.filter(**lookups, **ahead).annotate(sitemaps_moment=F(name))
            with setting_to(own_rows_of, rows.model):
                found = _first_moment(rows)
            if found:
                moment = found if isinstance(found, datetime) else datetime.combine(found, time())
                zone = moment.tzinfo or timezone.get_default_timezone()
                moments.append(moment.replace(tzinfo=zone))
        return min(moments, default=None)


class DateValue(Value):
    """A fixed date that is still a date inside `Coalesce`, where MySQL would give back text."""

    def as_mysql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        sql, params = self.as_sql(compiler, connection)
        return f"CAST({sql} AS {self.output_field.cast_db_type(connection)})", params


def with_date_values(expression: Any) -> Any:
    """Make each fixed date in an expression a `DateValue`, in a copy. Leave other values alone."""
    if type(expression) is Value and isinstance(expression.value, date):
        return DateValue(expression.value)
    if not isinstance(expression, Func | Case | When):
        return expression
    parts = [with_date_values(part) for part in expression.get_source_expressions()]
    expression = expression.copy()
    expression.set_source_expressions(parts)
    return expression


def open_news(
    items: Any, selection: Selection, dates: Callable[[Batch], Sequence[str | None]]
) -> RowReader:
    """Return a reader of the rows published in the last 48 hours, newest first."""
    expression = selection.expressions.get("publication_date")
    queryset = open_rows(items, Selection()).queryset if hasattr(items, "model") else None
    if queryset is None or expression is None or not can_narrow(queryset):
        return _filter_news_in_python(items, selection, dates)

    schedule = Schedule(queryset, expression)
    queryset = queryset.alias(sitemaps_published=deepcopy(expression))
    now: Any = timezone.now()
    since = now - NEWS_WINDOW
    if not isinstance(queryset.query.annotations["sitemaps_published"].output_field, DateTimeField):
        # A day counts from its start, so the one in which the window opens is too old.
        now = datetime.now(timezone.get_default_timezone()).date()
        since = now - timedelta(days=1)
    recent = queryset.filter(sitemaps_published__gte=since, sitemaps_published__lte=now)
    rows = OffsetReader(recent.order_by(F("sitemaps_published").desc(), "-pk"), selection)
    rows.next_due = schedule.next_change
    return rows


def can_schedule(items: Any) -> bool:
    """Return True if `items()` gave a queryset that `listed_from` can filter."""
    return isinstance(items, Manager | QuerySet) and can_narrow(items.all())


def holds_present_time(queryset: AnyQuerySet) -> bool:
    """Return True if a queryset seems to filter by now() or today().

    No one types microseconds, so a datetime that has them was read from the clock.
    """
    operands = (getattr(part, "rhs", None) for part in parts_of(queryset.query.where))
    today = {date.today(), timezone.now().date()}
    for operand in operands:
        values = operand if isinstance(operand, list | tuple) else [operand]
        if any(_looks_like_now(value, today) for value in values):
            return True
    return False


def _looks_like_now(value: Any, today: set[date]) -> bool:
    if isinstance(value, datetime):
        return 0 < value.microsecond < 999_999 or value.date() in today
    return type(value) is date and value in today


def _first_moment(rows: AnyQuerySet) -> Any:
    moment = rows.query.annotations["sitemaps_moment"]
    if isinstance(moment, Value):
        return moment.value if rows.exists() else None  # MySQL would give it back as text.
    first = Min("sitemaps_moment")
    with suppress(*UNREADABLE):
        return rows.aggregate(first=first)["first"]
    for pk in rows.order_by("sitemaps_moment").values_list("pk", flat=True)[:MOST_UNREADABLE]:
        try:
            return rows.filter(pk=pk).aggregate(first=first)["first"]
        except UNREADABLE as error:
            label = rows.model._meta.label
            logger.warning("%s %r is due at a time that cannot be read: %s", label, pk, error)
    return None


def _filter_news_in_python(
    items: Any, selection: Selection, dates: Callable[[Batch], Sequence[str | None]]
) -> RowReader:
    """Read every row and keep the recent ones, for items that the database cannot filter."""
    rows = open_rows(items, replace(selection, items=True, whole_rows=True))
    now = datetime.now(UTC)
    recent = []
    for batch in rows.batches(rows.space):
        for published, item in zip(dates(batch), batch.items, strict=True):
            moment = moment_of(published) if published else None
            if moment and moment >= now - NEWS_WINDOW:
                recent.append((moment, item))
    recent.sort(key=lambda pair: pair[0])
    rows = ListReader([item for moment, item in reversed(recent) if moment <= now], selection)
    rows.next_due = lambda: next((moment for moment, _ in recent if moment > now), None)
    return rows
