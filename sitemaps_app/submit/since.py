"""Find the URLs whose lastmod is recent, for `sitemap_submit indexnow --since`."""

import logging
import re
from collections.abc import Iterator
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from itertools import chain

from django.conf import settings
from django.db.models import DateField, DateTimeField
from django.utils import timezone

from ..building.entries import EntryReader
from ..building.groups import expand
from ..conf import Origin
from ..formats.values import moment_of, quoted, spell_date
from ..rows.orm import can_narrow
from ..rows.readers import ListReader, RowReader, open_rows
from ..sources.registry import Registration
from .calls import SubmitError

logger = logging.getLogger("sitemaps_app")

_SPELLINGS = {
    "seconds": ("s", "sec", "secs", "second", "seconds"),
    "minutes": ("m", "min", "mins", "minute", "minutes"),
    "hours": ("h", "hr", "hrs", "hour", "hours"),
    "days": ("d", "day", "days"),
    "weeks": ("w", "week", "weeks"),
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings}
# One part of a duration, such as "2h" or "1.5 days, ".
_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d{1,12})?)\s*([a-z]+)[\s,]*")


def parse_since(text: str) -> datetime:
    """Parse `--since`: a duration such as "2h" or "1 day 12 hours", or an ISO date or time."""
    if re.search(r"\d\s*M\b", text):
        raise SubmitError(
            f"--since: {quoted(text)} could be minutes or months. Write min, or days."
        )
    now = datetime.now(UTC)
    moment = _parse_moment(text.strip().lower().removesuffix("ago"), now)
    if moment is None or moment.year == 1:  # In year 1, a time zone could cause an overflow.
        raise SubmitError(
            f"--since: {quoted(text)} is not a time. Give one like 30m, 2h, 7d, 2026-01-31 or "
            '"2026-01-31 14:00".'
        )
    if moment > now:
        raise SubmitError(f"--since: {quoted(text)} lies in the future.")
    return moment.replace(microsecond=0)  # lastmod has whole seconds.


def _parse_moment(text: str, now: datetime) -> datetime | None:
    is_duration = bool(text) and not _AMOUNT.sub("", text)
    try:
        if not is_duration:
            return moment_of(spell_date(text.upper()))
        moment = now
        for number, spelling in _AMOUNT.findall(text):
            moment -= timedelta(**{_UNITS[spelling]: float(number)})
    except (KeyError, OverflowError, ValueError):
        return None
    return moment


def changed_since(registration: Registration, origin: Origin, since: datetime) -> list[str] | None:
    """Return the source's URLs whose lastmod is that recent, or None if it has no dates."""
    if registration.read_mapping:
        return _changed_in_mapping(registration, origin, since)

    reader = EntryReader(registration, origin, extras=False)
    has_lastmod = reader.attributes.is_declared("lastmod")
    is_news = reader.attributes.is_declared("publication_date")
    # An Entry, from entries() or in a list, may bring a date of its own.
    may_have_other_dates = is_news or reader.makes_entries or isinstance(reader.rows, ListReader)
    if not (has_lastmod or may_have_other_dates):
        return None
    reader.verify(reader.rows.space)
    rows = reader.rows if may_have_other_dates else _recent_rows(reader, since)

    # A date with no time may mean any hour of that day.
    first_day, first_second = spell_date(timezone.localdate(since)), spell_date(since)
    has_dates = has_lastmod or is_news
    urls = []
    for url, date in _dated_urls(reader, rows):
        has_dates = True
        earliest = first_second if "T" in date else first_day
        if date >= earliest:
            urls.append(url)
    _log_bad_rows(registration, reader)
    return urls if has_dates else None


def _changed_in_mapping(mapping: Registration, origin: Origin, since: datetime) -> list[str] | None:
    results = [changed_since(member, origin, since) for member in expand(mapping, origin)]
    with_dates = [urls for urls in results if urls is not None]
    return list(chain.from_iterable(with_dates)) if with_dates else None


def _dated_urls(reader: EntryReader, rows: RowReader) -> Iterator[tuple[str, str]]:
    for entry in reader.each_entry(rows.batches(rows.space)):
        if entry.lastmod:
            yield entry.location, entry.lastmod
        elif entry.news:
            yield entry.location, entry.news.publication_date


def _log_bad_rows(registration: Registration, reader: EntryReader) -> None:
    bad = [problem for problem in reader.problems if problem.loss == "row"]
    if bad:
        logger.warning("Sitemap source %r, %s (%d in all)", registration.name, bad[0], len(bad))


def _recent_rows(reader: EntryReader, since: datetime) -> RowReader:
    """Filter out the older rows in the database, where lastmod is a column or an expression."""
    queryset, selection = reader.rows.queryset, reader.selection
    lastmod = reader.date_expression()
    if queryset is None or lastmod is None or not can_narrow(queryset):
        return reader.rows
    dated = queryset.alias(sitemaps_changed=deepcopy(lastmod))
    field = dated.query.annotations["sitemaps_changed"].output_field
    if not isinstance(field, DateField):
        return reader.rows
    if not isinstance(field, DateTimeField):
        start = timezone.localdate(since)
    elif settings.USE_TZ:
        start = since
    else:
        start = timezone.make_naive(since)
    return open_rows(dated.filter(sitemaps_changed__gte=start), selection)
