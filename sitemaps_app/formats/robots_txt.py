"""Parse a robots.txt, and match paths against its rules as Google does."""

from __future__ import annotations

import math
import re
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import groupby
from os.path import commonprefix
from urllib.parse import quote, unquote

_MAX_DEPTH = 30  # The compiler of regular expressions recurses for each level of brackets.

# The escapes of letters, digits and "-._~", which need none, and those in lower case.
_ODD_ESCAPE = re.compile(
    r"%(?:2[DE]|3[0-9]|[46][1-9A-F]|[57][0-9A]|5F|7E|[a-f][0-9A-Fa-f]|[0-9A-F][a-f])"
)
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")

MAX_BYTES = 512_000  # Crawlers need read no more.
SEARCH_CRAWLERS = ("Googlebot", "Bingbot")

# Google goes by how a line's name starts, and forgives these slips.
_FIELDS = re.compile(
    r"(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<sitemap>site-?map)"
    r"|(?P<disallow>diss?all?ow|diasllow|disallaw)",
    re.IGNORECASE,
)
_NAME = re.compile(r"\*(?!\S)|[A-Za-z_-]*")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")


class RobotsTxt:
    """Hold a robots.txt's Sitemap lines, and its groups of rules by crawler."""

    def __init__(self, text: str) -> None:
        self.sitemaps: list[str] = []
        self._groups: dict[str, list[dict[str, list[str]]]] = defaultdict(list)
        self._access: dict[str, Access] = {}
        group: dict[str, list[str]] = defaultdict(list)
        text = text.encode()[:MAX_BYTES].decode("utf-8-sig", errors="ignore")
        for field, value in map(read_line, re.split(r"[\r\n]", text)):
            if field == "sitemap":
                self.sitemaps += filter(None, [value])
            elif field == "agent":
                group = defaultdict(list) if group else group  # Only a rule ends a list of names.
                self._groups[crawler_name(value).lower()].append(group)
            elif field:
                pattern = quote(value, safe=string.punctuation + " ")
                group[field].append(_ESCAPE.sub(lambda escape: escape[0].upper(), pattern))

    def access(self, *crawlers: str) -> Access:
        """Return the rules of the first of these crawlers that has any, or else those for `*`."""
        name = next((name for name in map(str.lower, crawlers) if name in self._groups), "*")
        if name not in self._access:
            groups = self._groups.get(name, [])
            allow, disallow = (
                [pattern for group in groups for pattern in group.get(field, ()) if pattern]
                for field in ("allow", "disallow")
            )
            self._access[name] = Access(allow, disallow)
        return self._access[name]


@lru_cache(maxsize=32)
def read_robots_txt(text: str) -> RobotsTxt:
    """Parse and cache a robots.txt. Many rules take longer to compile than to apply."""
    return RobotsTxt(text)


def read_line(line: str) -> tuple[str | None, str]:
    """Return a line's field ("agent", "allow", "disallow", "sitemap" or None) and its value."""
    line = line.partition("#")[0].strip()
    parts = line.split(":", 1) if ":" in line else line.split()
    field = _FIELDS.match(line) if len(parts) == 2 else None
    return (field.lastgroup, parts[1].strip()) if field else (None, "")


def crawler_name(value: str) -> str:
    """Return the name in a User-agent line: "Googlebot/2.1" is "Googlebot"."""
    return next(_NAME.finditer(value))[0]


class Access:
    """Decide what one crawler may fetch.

    A path is disallowed only if both RFC 9309 and Google's matcher refuse it.
    The RFC takes `%7E` in a rule for `~`, and `%2A` for a star in the path, where Google compares
    the letters. Google takes `Allow: /a/index.html` to allow `/a/` too.
    """

    def __init__(self, allow: Sequence[str], disallow: Sequence[str]) -> None:
        folders = (pattern.rpartition("/") for pattern in allow)
        indexes = [f"{folder}/$" for folder, _, name in folders if name.startswith("index.htm")]
        self._google = _Rules([*allow, *indexes], disallow)
        self._rfc = _Rules(map(_rfc_pattern, allow), map(_rfc_pattern, disallow))
        self._are_alike = not indexes and all(p == _rfc_pattern(p) for p in (*allow, *disallow))
        if self._are_alike:
            self._rfc = self._google
        self.allowed = allow

    def __bool__(self) -> bool:
        """Return True if any path may be disallowed."""
        return bool(self._rfc.disallow)

    def closing_rule(self, path: str) -> str | None:
        """Return the pattern that disallows a path, which is percent-encoded and has its query."""
        return self.closed([path]).get(0)

    def closed(self, paths: Sequence[str]) -> dict[int, str]:
        """Map the position of each disallowed path to the pattern that disallows it."""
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


class _Rules:
    def __init__(self, allow: Iterable[str], disallow: Iterable[str]) -> None:
        self.allow, self.disallow = Patterns(allow), Patterns(disallow)

    def closing_rule(self, path: str) -> str | None:
        rule = self.disallow.longest(path)
        allowing = self.allow.longest(path, len(rule)) if self.allow else ""
        return rule if len(rule) > len(allowing) else None


class Patterns:
    """Match a path against many robots.txt patterns, at about the cost of one.

    In a pattern, `*` is any text and a final `$` is the path's end.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._all = sorted(set(patterns), key=lambda pattern: (-len(pattern), pattern))
        self._wild = [each for each in self._all if "*" in each or each.endswith("$")]

    def __bool__(self) -> bool:
        return bool(self._all)

    def matching(self, paths: Sequence[str]) -> list[int]:
        """Return the positions of the paths that any pattern matches."""
        return [position for position, found in enumerate(map(self._any.match, paths)) if found]

    def longest(self, path: str, enough: float = math.inf) -> str:
        """Return the longest pattern that matches, or any of `enough` characters, or ""."""
        found = self._plain.match(path)
        plain = found[0] if found else ""
        if self._wild and len(plain) < enough and self._any_wild.match(path):
            for pattern, regex in self._each_wild:
                if len(pattern) <= len(plain):
                    break
                if regex.match(path):
                    return pattern
        return plain

    @cached_property
    def _any(self) -> re.Pattern[str]:
        return _compile(self._all)

    @cached_property
    def _plain(self) -> re.Pattern[str]:
        return _compile(set(self._all) - set(self._wild))

    @cached_property
    def _any_wild(self) -> re.Pattern[str]:
        return _compile(self._wild)

    @cached_property
    def _each_wild(self) -> list[tuple[str, re.Pattern[str]]]:
        return [(pattern, _compile([pattern])) for pattern in self._wild]


def _compile(patterns: Iterable[str]) -> re.Pattern[str]:
    branches = sorted(set(map(_steps, patterns)), reverse=True)
    return re.compile(_tree(branches) if branches else "(?!)")


def _steps(pattern: str) -> tuple[str, ...]:
    """Return a pattern's regular expression, in pieces that it may share with others."""
    steps, *parts = (list(map(re.escape, part)) for part in re.split(r"\*+", pattern.rstrip("*")))
    for number, part in enumerate(parts, 1):
        # A part's first place is as good as any later one, and to try them all would take for
        # ever. Only the first and the last are spelled out, so that they can be shared.
        steps += [".*?", *part] if number in (1, len(parts)) else [f"(?>.*?{''.join(part)})"]
    return (*steps[:-1], r"\Z") if pattern.endswith("$") else tuple(steps)


def _tree(branches: list[tuple[str, ...]], depth: int = 0) -> str:
    """Join branches, writing what they share once. Each must come before any prefix of itself."""
    if len(branches) < 2 or depth == _MAX_DEPTH:
        return "|".join(map("".join, branches))
    shared = commonprefix(branches)  # noqa: RUF071 (These are no paths.)
    rests = (branch[len(shared) :] for branch in branches)
    forks = (_tree(list(fork), depth + 1) for _, fork in groupby(rests, key=lambda rest: rest[:1]))
    return f"{''.join(shared)}(?:{'|'.join(forks)})"


def _normal(text: str) -> str:
    def respell(escape: re.Match[str]) -> str:
        character = unquote(escape[0])
        return character if _UNRESERVED.match(character) else escape[0].upper()

    return _ODD_ESCAPE.sub(respell, text) if "%" in text else text


def _literal(path: str) -> str:
    return path.replace("*", "%2A").replace("$", "%24")


def _rfc_pattern(pattern: str) -> str:
    return _normal(pattern[:-1].replace("$", "%24") + pattern[-1:])
