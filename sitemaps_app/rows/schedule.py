"""Rows that are listed from one moment until another. A day counts from its start."""

from __future__ import annotations

import logging
from contextlib import suppress
from copy import deepcopy
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db.models import DateTimeField, F, Manager, Min, Q, QuerySet, Value
from django.utils import timezone

from .pacing import MOST_UNREADABLE, UNREADABLE
from .paths import parts_of, resolve
from .querysets import can_narrow
from .related import only_shown
from .statements import own_rows_of, setting_to

if TYPE_CHECKING:
    from .querysets import AnyQuerySet

logger = logging.getLogger("sitemaps_app")

_START, _END = "sitemaps_listed_from", "sitemaps_listed_until"


def can_schedule(items: Any) -> bool:
    return isinstance(items, Manager | QuerySet) and can_narrow(items.all())


def holds_present_time(queryset: AnyQuerySet) -> bool:
    """Whether it seems to be filtered by now() or today(). No one types microseconds."""
    operands = (getattr(part, "rhs", None) for part in parts_of(queryset.query.where))
    today = {date.today(), timezone.now().date()}
    return any(
        (isinstance(value, datetime) and (0 < value.microsecond < 999_999 or value.date() in today))
        or (type(value) is date and value in today)
        for operand in operands
        for value in (operand if isinstance(operand, list | tuple) else [operand])
    )


class Schedule:
    def __init__(self, items: Any, start: Any, end: Any = None) -> None:
        """`start` and `end` are expressions. None, or a null, is no bound."""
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
                queryset = queryset.alias(**{name: deepcopy(only_shown(queryset, bound))})
        self._queryset: AnyQuerySet = queryset

    def current(self) -> AnyQuerySet:
        queryset = self._queryset
        for name, now in self._now.items():
            lookup = f"{name}__lte" if name == _START else f"{name}__gt"
            queryset = queryset.filter(Q(**{lookup: now}) | Q(**{f"{name}__isnull": True}))
        return queryset

    def next_change(self, **lookups: Any) -> datetime | None:
        """When the next of the rows that pass the lookups comes or goes."""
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


def _first_moment(rows: AnyQuerySet) -> Any:
    if isinstance(fixed := rows.query.annotations["sitemaps_moment"], Value):
        return fixed.value if rows.exists() else None  # MySQL would give it back as text.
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
