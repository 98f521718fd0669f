from collections.abc import Iterable
from difflib import get_close_matches

from django.core import checks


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
