"""Dates as W3C Datetime: a day, or a second in UTC. Either sorts as text."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time

from django.utils import timezone
from django.utils.dateparse import parse_date, parse_datetime

from .text import quoted

_WIDTH = len("2024-01-08T10:00:00+00:00")
TOO_EARLY = "lies before 1970, and Google calls such a date invalid"


def is_too_early(spelled: str) -> bool:
    return spelled < "1970"


def clean_date(value: object) -> str:
    if is_too_early(text := spell_date(value)):
        raise ValueError(f"{text} {TOO_EARLY}")
    return text


def spell_date(value: object) -> str:
    """Of any year, for a date that is compared and not written."""
    moment = value
    if isinstance(value, str):
        moment = parse_date(value.strip()) or parse_datetime(value.strip())
    if isinstance(moment, datetime):
        if moment.utcoffset() is None:
            moment = moment.replace(tzinfo=timezone.get_default_timezone())
        try:
            return moment.astimezone(UTC).isoformat(timespec="seconds")
        except OverflowError:
            raise ValueError(f"{quoted(value)} lies outside the years 1 to 9999") from None
    if isinstance(moment, date):
        return moment.isoformat()
    raise ValueError(f"{quoted(value)} is not a date or a datetime")


def are_clean(values: Iterable[str | None]) -> bool:
    """Whether these times, which a database wrote, need no `clean_date`."""
    times = list(filter(None, values))
    try:  # SQLite keeps any text in a date column.
        count = len(list(map(datetime.fromisoformat, times)))
    except ValueError:
        return False
    # From the second day, as SQLite's text may have an offset.
    return len("".join(times)) == count * _WIDTH and min(times, default="9") >= "1970-01-02"


def moment_of(cleaned: str) -> datetime:
    """The instant that a spelled date stands for. A day counts from its start."""
    if "T" in cleaned:
        return datetime.fromisoformat(cleaned)
    return datetime.combine(date.fromisoformat(cleaned), time(), timezone.get_default_timezone())
