"""Word the messages of the system checks, and keep a check from raising."""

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


def message(code: str, text: str, hint: str, about: str | None = None) -> checks.CheckMessage:
    kind = checks.Error if code.startswith("E") else checks.Warning
    return kind(text, hint=hint, obj=about, id=f"sitemaps_app.{code}")


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_case = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_case, n=1, cutoff=cutoff)
    return by_case[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    known = sorted(known)
    guess = closest(word, known)
    return f"Did you mean {guess!r}?" if guess else f"Choose from: {', '.join(known)}."


def is_seconds(value: object) -> bool:
    return type(value) in (int, float) and 0 <= value < 10**9  # type: ignore[operator]


# -- Keep start-up and the checks themselves from stopping a command such as `migrate`.


Check = Callable[..., list[CheckMessage]]


def check_start_up(**_: Any) -> list[CheckMessage]:
    return [message(*result, about) for about, result in startup_errors.items()]


@cache  # Django keeps its checks in a set, and tests may start the app again.
def guarded(check: Check) -> Check:
    @wraps(check)
    def run(**keywords: Any) -> list[CheckMessage]:
        if getattr(settings, "ROOT_URLCONF", None):
            # Now, as Django's own check does, and not later with the database closed.
            _ = get_resolver().url_patterns
        try:
            return check(**keywords)
        except Exception as error:
            text = f"{check.__name__} could not finish: {one_line(error)}."
            hint = "Look for the cause in your sources and SITEMAPS_ settings."
            return [message("W042", text, hint)]

    return run
