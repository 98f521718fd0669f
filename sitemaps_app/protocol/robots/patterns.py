"""Match a path against many robots patterns, at about the cost of one."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from os.path import commonprefix

_DEEPEST = 30  # The compiler of regular expressions recurses for each level of brackets.


class Patterns:
    """In a pattern, `*` is any text and a final `$` is the path's end."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._all = sorted(set(patterns), key=lambda pattern: (-len(pattern), pattern))
        self._wild = [each for each in self._all if "*" in each or each.endswith("$")]

    def __bool__(self) -> bool:
        return bool(self._all)

    def matching(self, paths: Sequence[str]) -> list[int]:
        """The positions of the paths that any pattern matches."""
        return [position for position, found in enumerate(map(self._any.match, paths)) if found]

    def longest(self, path: str, enough: float = math.inf) -> str:
        """The longest pattern that matches, or any of `enough` characters; empty for none."""
        plain = found[0] if (found := self._plain.match(path)) else ""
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
    """A regular expression, in pieces that it may share with others."""
    steps, *parts = (list(map(re.escape, part)) for part in re.split(r"\*+", pattern.rstrip("*")))
    for number, part in enumerate(parts, 1):
        # A part's first place is as good as any later one, and to try them all would take for
        # ever. Only the first and the last are spelled out, so that they can be shared.
        steps += [".*?", *part] if number in (1, len(parts)) else [f"(?>.*?{''.join(part)})"]
    return (*steps[:-1], r"\Z") if pattern.endswith("$") else tuple(steps)


def _tree(branches: list[tuple[str, ...]], depth: int = 0) -> str:
    """Write what branches have in common once. They come with a longer one before its own start."""
    if len(branches) < 2 or depth == _DEEPEST:
        return "|".join(map("".join, branches))
    shared = commonprefix(branches)  # noqa: RUF071 (These are no paths.)
    rests = (branch[len(shared) :] for branch in branches)
    forks = (_tree(list(fork), depth + 1) for _, fork in groupby(rests, key=lambda rest: rest[:1]))
    return f"{''.join(shared)}(?:{'|'.join(forks)})"
