"""`changefreq`, `priority` and other small numbers."""

from typing import Any

from .text import quoted

FREQUENCIES = ("always", "hourly", "daily", "weekly", "monthly", "yearly", "never")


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
