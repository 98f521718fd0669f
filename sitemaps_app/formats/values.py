"""Check and normalise single values: text, dates, numbers and language codes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import Any

from django.core.files import File
from django.utils import timezone
from django.utils.dateparse import parse_date, parse_datetime
from django.utils.functional import Promise

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_DATETIME_LENGTH = len("2024-01-08T10:00:00+00:00")
TOO_EARLY = "lies before 1970, and Google calls such a date invalid"

FREQUENCIES = ("always", "hourly", "daily", "weekly", "monthly", "yearly", "never")

X_DEFAULT = "x-default"
_CODE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,3}")
_RESERVED_REGIONS = re.compile(r"UK|EU|EZ|UN|AA|ZZ|Q[M-Z]|X[A-JL-Z]")


def clean_text(value: object, length: int | None = None) -> str:
    """Return the value as text without the characters that XML cannot hold."""
    return _NOT_IN_XML.sub("", str(value)).strip()[:length]


def join_columns(columns: Sequence[str | Iterable[str]], count: int) -> str:
    """Join `count` rows of text, given by column. A string stands for itself in every row.

    This is several times as fast as joining what zip() gives.
    """
    pieces = [column if isinstance(column, str) else "" for column in columns] * count
    for start, column in enumerate(columns):
        if not isinstance(column, str):
            pieces[start :: len(columns)] = column
    return "".join(pieces)


def quoted(value: object) -> str:
    """Quote a site's value for a message, short and on one line."""
    text = repr(str(value) if isinstance(value, Promise) else value)
    return text if len(text) <= 120 else f"{text[:117]}..."


def one_line(cause: object) -> str:
    """Describe an error for a log. It may quote a row's text, which must not start a new line."""
    text = str(cause)[:500]
    if isinstance(cause, Exception) and type(cause) is not ValueError:
        text = f"{type(cause).__name__}: {text}"
    return text if text.isprintable() else repr(text)[1:-1]


def several(value: Any) -> Iterable[Any]:
    """Return an iterable for a value that may be None, one thing or several."""
    if value is None:
        return ()
    if isinstance(value, str | bytes | Promise | File | Mapping) or not isinstance(value, Iterable):
        return (value,)
    return value


def is_too_early(text: str) -> bool:
    return text < "1970"


def clean_date(value: object) -> str:
    """Return a date as W3C Datetime: a day, or a second in UTC. Either sorts as text."""
    text = spell_date(value)
    if is_too_early(text):
        raise ValueError(f"{text} {TOO_EARLY}")
    return text


def spell_date(value: object) -> str:
    """Do as `clean_date()` but allow any year, for a date that is compared and not written."""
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


def are_clean(values: Iterable[str | None], *, may_be_any_text: bool) -> bool:
    """Return True if these times, which a database wrote as text, need no `clean_date()`."""
    times = list(filter(None, values))
    if may_be_any_text:
        try:
            list(map(datetime.fromisoformat, times))
        except ValueError:
            return False
    is_full_length = len("".join(times)) == len(times) * _DATETIME_LENGTH
    # From the second day, as SQLite's text may have an offset.
    return is_full_length and min(times, default="9") >= "1970-01-02"


def moment_of(cleaned: str) -> datetime:
    """Return the instant that a cleaned date stands for. A day counts from its start."""
    if "T" in cleaned:
        return datetime.fromisoformat(cleaned)
    return datetime.combine(date.fromisoformat(cleaned), time(), timezone.get_default_timezone())


def clean_changefreq(value: object) -> str:
    word = str(value).strip().lower()
    if word not in FREQUENCIES:
        raise ValueError(f"{quoted(value)} is not one of {', '.join(FREQUENCIES)}")
    return word


def number_within(value: Any, low: float, high: float) -> float:
    try:
        number = round(float(value), 4)
    except (TypeError, ValueError, OverflowError):
        number = None
    if number is None or isinstance(value, bool) or not low <= number <= high:
        raise ValueError(f"{quoted(value)} is not a number from {low} to {high}")
    return abs(number)  # No "-0.0".


def clean_priority(value: object) -> str:
    return str(number_within(value, 0, 1))


def normalize_code(value: object) -> str:
    return str(value).strip().lower().replace("_", "-")


def code_of(language: Any) -> Any:
    """Return a language's code, given alone or in a pair of code and name as in LANGUAGES."""
    return language[0] if isinstance(language, tuple | list) and language else language


def clean_language(value: object) -> str:
    """Return a language code as Django activates it."""
    code = normalize_code(value)
    if not _CODE.fullmatch(code):
        raise ValueError(f"{quoted(value)} is not a language code such as 'de' or 'pt-br'")
    return code


def clean_hreflang(value: object) -> str:
    """Return a language code as hreflang spells it, or raise if Google cannot use it."""
    return _hreflang(clean_language(value))


def clean_link_code(value: object) -> str:
    return X_DEFAULT if normalize_code(value) == X_DEFAULT else clean_hreflang(value)


@lru_cache(maxsize=512)
def _hreflang(code: str) -> str:
    import langcodes  # Slow to load, and most sites never need it.

    def usable(tag: str) -> str | None:
        parsed = langcodes.Language.get(tag, normalize=False)
        parts = [parsed.language or "", parsed.script, parsed.territory]
        usual = "-".join(filter(None, parts))
        region = parsed.territory or "US"
        known = parsed.is_valid() and region.isalpha() and not _RESERVED_REGIONS.fullmatch(region)
        whole = usual.lower() == tag.lower()
        return usual if known and whole and len(parsed.language or "") == 2 else None

    try:
        if usual := usable(code):
            return usual
        guess = usable(langcodes.standardize_tag(code)) or usable(code.partition("-")[0])
    except ValueError:
        guess = None
    raise ValueError(
        f"Google cannot use {code!r} as hreflang, which takes a two-letter language, then an "
        "optional script and country" + (f"; did you mean {guess!r}?" if guess else "")
    )


def clean_news_language(value: object) -> str:
    """Return a language code as Google News spells it."""
    language, *rest = clean_language(value).split("-")
    if language != "zh":
        return language
    traditional = "hans" not in rest and not {"hant", "tw", "hk", "mo"}.isdisjoint(rest)
    return "zh-tw" if traditional else "zh-cn"


def closest_link(code: str, links: dict[str, str]) -> str | None:
    """Return the link for a language: `en-us` finds `en`, and failing that, `en` finds `en-US`."""
    by_code = {hreflang.lower(): url for hreflang, url in links.items()}
    wider = code = normalize_code(code)
    while wider:
        if wider in by_code:
            return by_code[wider]
        wider = wider.rpartition("-")[0]
    return next((url for other, url in by_code.items() if other.startswith(f"{code}-")), None)
