"""What one crawler may fetch."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from .patterns import Patterns

# The escapes of letters, digits and "-._~", which need none, and those in lower case.
_ODD_ESCAPE = re.compile(
    r"%(?:2[DE]|3[0-9]|[46][1-9A-F]|[57][0-9A]|5F|7E|[a-f][0-9A-Fa-f]|[0-9A-F][a-f])"
)
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")


class Access:
    """A path is closed only if both RFC 9309 and Google's matcher refuse it.

    The RFC takes `%7E` in a rule for `~`, and `%2A` for a star in the path, where Google compares
    the letters. Google takes `Allow: /a/index.html` to allow `/a/` too.
    """

    def __init__(self, allow: Sequence[str], disallow: Sequence[str]) -> None:
        folders = (pattern.rpartition("/") for pattern in allow)
        indexes = [f"{folder}/$" for folder, _, name in folders if name.startswith("index.htm")]
        self._google = _Reading([*allow, *indexes], disallow)
        self._rfc = _Reading(map(_rfc_pattern, allow), map(_rfc_pattern, disallow))
        self._are_alike = not indexes and all(p == _rfc_pattern(p) for p in (*allow, *disallow))
        if self._are_alike:
            self._rfc = self._google
        self.allowed = allow

    def __bool__(self) -> bool:
        """Whether anything may be closed."""
        return bool(self._rfc.disallow)

    def closing_rule(self, path: str) -> str | None:
        """The pattern that closes this path, which is percent-encoded and has its query."""
        return self.closed([path]).get(0)

    def closed(self, paths: Sequence[str]) -> dict[int, str]:
        """The positions of the closed paths, each with the pattern that closes it."""
        if not self:
            return {}
        text = "\n".join(paths)
        rfc_text = _literal(_normal(text))
        rfc_paths = paths if rfc_text == text else rfc_text.split("\n")
        closed = {}
        for position in self._rfc.disallow.matching(rfc_paths):
            path, rfc_path = paths[position], rfc_paths[position]
            rule = self._rfc.closing_rule(rfc_path)
            if rule and not (self._are_alike and path == rfc_path):
                # Google's matcher leaves it to its caller to give a URL its usual spelling.
                rule = self._google.closing_rule(_normal(path)) or self._google.closing_rule(path)
            if rule and rfc_path not in ("", "/robots.txt"):
                closed[position] = rule
        return closed


class _Reading:
    def __init__(self, allow: Iterable[str], disallow: Iterable[str]) -> None:
        self.allow, self.disallow = Patterns(allow), Patterns(disallow)

    def closing_rule(self, path: str) -> str | None:
        rule = self.disallow.longest(path)
        allowing = self.allow.longest(path, len(rule)) if self.allow else ""
        return rule if len(rule) > len(allowing) else None


def _normal(text: str) -> str:
    def respell(escape: re.Match[str]) -> str:
        character = unquote(escape[0])
        return character if _UNRESERVED.match(character) else escape[0].upper()

    return _ODD_ESCAPE.sub(respell, text) if "%" in text else text


def _literal(path: str) -> str:
    return path.replace("*", "%2A").replace("$", "%24")


def _rfc_pattern(pattern: str) -> str:
    return _normal(pattern[:-1].replace("$", "%24") + pattern[-1:])
