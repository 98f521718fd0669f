"""Read the value of `--since`."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from ..protocol.entries.dates import moment_of, spell_date
from ..protocol.entries.text import quoted
from .calls import SubmitError

_UNITS = {
    name: unit
    for unit, short in {
        "seconds": ("s", "sec", "secs"),
        "minutes": ("m", "min", "mins"),
        "hours": ("h", "hr", "hrs"),
        "days": ("d",),
        "weeks": ("w",),
    }.items()
    for name in (unit, unit.removesuffix("s"), *short)
}
_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d{1,12})?)\s*([a-z]+)[\s,]*")


def parse_since(text: str) -> datetime:
    """A time ago, such as "2h" or "1 day 12 hours", or an ISO date or time."""
    now = datetime.now(UTC)
    if re.search(r"\d\s*M\b", text):
        raise SubmitError(
            f"--since: {quoted(text)} could be minutes or months. Write min, or days."
        )
    clean = text.strip().lower().removesuffix("ago")
    with suppress(KeyError, OverflowError, ValueError):
        if clean and not _AMOUNT.sub("", clean):
            amounts = (timedelta(**{_UNITS[u]: float(n)}) for n, u in _AMOUNT.findall(clean))
            moment = now - sum(amounts, timedelta())
        else:
            moment = moment_of(spell_date(clean.upper()))
        if moment > now:
            raise SubmitError(f"--since: {quoted(text)} lies in the future.")
        if moment.year > 1:  # Or a time zone could push it off the calendar.
            return moment.replace(microsecond=0)  # As lastmod has none.
    raise SubmitError(
        f"--since: {quoted(text)} is not a time. Give one like 30m, 2h, 7d, 2026-01-31 or "
        '"2026-01-31 14:00".'
    )
