"""Build the messages of the system checks, and keep a check from raising."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import cache, wraps
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.checks import CheckMessage
from django.urls import get_resolver

from ..formats.values import one_line
from ..sources.discovery import startup_errors

Check = Callable[..., list[CheckMessage]]


@cache  # Django keeps its checks in a set, and tests may start the app again.
def guarded(check: Check) -> Check:
    """Turn a check's exception into a warning, so that it cannot stop `migrate`."""

    @wraps(check)
    def run(**keywords: Any) -> list[CheckMessage]:
        if getattr(settings, "ROOT_URLCONF", None):
            # Import the URLconf first: it may run queries, which the checks later forbid.
            _ = get_resolver().url_patterns
        try:
            return check(**keywords)
        except Exception as error:
            text = f"{check.__name__} could not finish: {one_line(error)}."
            hint = "Look for the cause in your sources and SITEMAPS_ settings."
            return [message("W042", text, hint)]

    return run


def check_start_up(**_: Any) -> list[CheckMessage]:
    """Report the errors that were caught while the sitemaps.py modules were imported."""
    return [message(*result, obj) for obj, result in startup_errors.items()]


def message(code: str, text: str, hint: str, obj: str | None = None) -> CheckMessage:
    """Return an Error for a code such as "E001", and a Warning for one such as "W001"."""
    level = checks.Error if code.startswith("E") else checks.Warning
    return level(text, hint=hint, obj=obj, id=f"sitemaps_app.{code}")


def closest_match(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known name that is most like `word`, ignoring case, if any is close."""
    by_case = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_case, n=1, cutoff=cutoff)
    return by_case[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a hint that names the closest known value, or lists them all."""
    known = sorted(known)
    guess = closest_match(word, known)
    return f"Did you mean {guess!r}?" if guess else f"Choose from: {', '.join(known)}."


def is_seconds(value: object) -> bool:
    return type(value) in (int, float) and 0 <= value < 10**9  # type: ignore[operator]
