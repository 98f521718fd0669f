"""The pages that were listed before, in a temporary database."""

from __future__ import annotations

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from ...conf.roots import SiteRoot
from ...protocol.entries.text import quoted
from ...protocol.entries.urls import clean_origin, clean_url
from ..report import Comparison
from ..spelling import page_key
from .walking import BaselineError, Walk

_ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)
_MOST_INVALID = 0.1
_clean_origin = lru_cache(maxsize=64)(clean_origin)


class Baseline:
    def __init__(self, values: Sequence[object], *, may_be_elsewhere: bool) -> None:
        """With `may_be_elsewhere`, the one origin that is checked may stand for another."""
        self._values, self._may_be_elsewhere = values, may_be_elsewhere
        self.totals, self.first_invalid = Comparison(), ""
        self.homes: dict[str, str] = {}  # For an origin of then, the one that is checked for it.
        self._origins: Counter[str] = Counter()
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE pages (origin, key, path)")

    def close(self) -> None:
        self._db.close()

    def read(self, roots: Sequence[SiteRoot], progress: Callable[[str, int], object]) -> None:
        walk = Walk(self._values, roots)
        rows = self._rows(walk, roots[0].origin.url, progress)
        self._db.executemany("INSERT INTO pages VALUES (?, ?, ?)", rows)
        self.totals.files, self.totals.passed_over = walk.file_count, walk.passed_over
        if not self._origins:
            raise BaselineError("none of the entries holds a page's whole URL")
        if (invalid := self.totals.invalid) > (invalid + self._origins.total()) * _MOST_INVALID:
            raise BaselineError(
                f"{invalid:,} of its entries hold no whole URL, such as {self.first_invalid}, "
                "so a comparison proves little. Each must start with https:// or /"
            )
        self._choose_homes(roots)

    def pages(self) -> Iterator[tuple[str, str, str, str]]:
        """Each once, by the origin that it belongs to now: that, its origin then, key and path."""
        self._db.create_function("home", 1, lambda origin: self.homes.get(origin, origin))
        return self._db.execute(
            "SELECT home(origin), origin, key, path FROM pages GROUP BY 1, key ORDER BY 1, key"
        )

    def _rows(
        self, walk: Walk, default: str, progress: Callable[[str, int], object]
    ) -> Iterator[tuple[str, str, str]]:
        for place, text in walk.pages():
            try:
                origin, path = _split(text, place if isinstance(place, str) else default)
            except ValueError:
                self.totals.invalid += 1
                self.first_invalid = self.first_invalid or quoted(text)
                continue
            self._origins[origin] += 1
            progress("earlier URLs", 1)
            yield origin, page_key(path), path

    def _choose_homes(self, roots: Sequence[SiteRoot]) -> None:
        checked = [root.origin.url for root in roots]
        for origin in self._origins:
            twins = (url for url in checked if _host(url) == _host(origin))
            if home := origin if origin in checked else next(twins, None):
                self.homes[origin] = home
        [(main, _)] = self._origins.most_common(1)
        if not (self.homes or self._may_be_elsewhere):
            raise BaselineError(
                f"its pages are on {main}, but the check is for {', '.join(checked)}. "
                f"To compare their paths, add --base-url {checked[0]}"
            )
        if self._may_be_elsewhere:
            site = _host(checked[0] if self.homes else main).removeprefix("www.")
            for origin in self._origins:
                if _host(origin).removeprefix("www.") == site:
                    self.homes[origin] = checked[0]
        self.totals.by_path = {old: new for old, new in self.homes.items() if old != new}


def _split(text: str, base: str) -> tuple[str, str]:
    """The origin, and the rest. The protocol asks for whole URLs, but some tools write paths."""
    if text.startswith("//"):
        text = f"{base.partition(':')[0]}:{text}"
    if found := _ORIGIN.match(text):
        origin, text = _clean_origin(found[0]), text[found.end() :]
    elif text.startswith("/"):
        origin = _clean_origin(base)
    else:
        raise ValueError(text)
    path = clean_url(origin + text.partition("#")[0], origin).removeprefix(origin)
    return origin, path if path.startswith("/") else f"/{path}"


def _host(origin: str) -> str:
    return origin.partition("://")[2]
