"""Explain which robots rule leaves a row out, and find rules that look too broad."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from ..conf import Origin
from ..robots import RobotsFilter, paths_on


class BlockedRows:
    """The URLs of one source that SITEMAPS_ROBOTS disallows, counted by rule."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._by_rule: Counter[str] = Counter()
        self._inside_words: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    @cached_property
    def _filter(self) -> RobotsFilter:
        return RobotsFilter(self._origin)

    def explain(self, url: str) -> str:
        rule = self._filter.closing_rule(url)
        if not rule:  # A function gave other rules this time.
            return "SITEMAPS_ROBOTS disallows it"
        self._by_rule[rule] += 1
        cause = f"SITEMAPS_ROBOTS disallows it with the rule {rule}"
        if _ends_inside_word(rule, paths_on(self._origin, [url])[0]):
            self._inside_words[rule] += 1
            self._examples.setdefault(rule, url)
            return f"{cause}, which ends inside a word"
        return cause

    def broad_rules(self, listed: int) -> Iterator[tuple[str, str | None]]:
        """Yield each cause with an example URL. `listed` is the number of entries that remain."""
        if self._by_rule and not listed:
            rules = " and ".join(rule for rule, _ in self._by_rule.most_common(3))
            more = " and others" if len(self._by_rule) > 3 else ""
            yield f"the whole source is closed by {rules}{more}", None
        for rule, count in self._inside_words.items():
            cause = f"{rule} ends inside a word, and so closes {count:,} of the source's URLs"
            yield cause, self._examples[rule]


def _ends_inside_word(rule: str, path: str) -> bool:
    """Return True for a rule such as "/cart" that matches "/cartridges/" or "/cart-covers/"."""
    if not rule[-1].isalnum():
        return False
    end = 0
    for part in rule.split("*"):
        start = path.find(part, end)
        if start < 0:
            return False
        end = start + len(part)
    return re.match(r"[\w%-]", path[end:]) is not None
