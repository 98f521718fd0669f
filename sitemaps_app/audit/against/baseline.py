"""Keep the pages that were listed before a deploy, in a temporary database."""

from __future__ import annotations

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...conf.roots import SiteRoot
from ...protocol.entries.text import quoted
from ...protocol.entries.urls import clean_origin, clean_url
from ..spelling import page_key
from .walking import BaselineError, Walk

_ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)
# A scheme or a host that was put in front of a URL that had one.
_DOUBLED = re.compile(
    r"https?://(?:[^/?#]*/*https?:?//|(?:www\.)?([^/?#]+\.\w+)/*(?:www\.)?\1(?:/|$))", re.IGNORECASE
)
_clean_origin = lru_cache(maxsize=64)(clean_origin)


class OldPage(NamedTuple):
    home: str  # The origin that would list it now.
    origin: str  # The origin that it was listed on.
    key: str  # The path's `page_key`.
    path: str
    extras: str | None  # As in `Listed`, joined by commas.


class Baseline:
    def __init__(self, values: Sequence[object], *, may_be_elsewhere: bool) -> None:
        """With `may_be_elsewhere`, the one origin that is checked may stand for another."""
        self._values, self._may_be_elsewhere = values, may_be_elsewhere
        self.file_count = self.invalid_count = 0
        self.first_invalid = ""
        self.passed_over: list[str] = []  # Files that the site still names, and does not build.
        self.homes: dict[str, str] = {}  # For an origin of then, the one that is checked for it.
        self._origins: Counter[str] = Counter()  # Their entries. An hreflang link counts as none.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE pages (origin, key, path, extras)")

    def close(self) -> None:
        self._db.close()

    def read(self, roots: Sequence[SiteRoot], progress: Callable[[str, int], object]) -> None:
        walk = Walk(self._values, roots)
        rows = self._rows(walk, roots[0].origin.url, progress)
        self._db.executemany("INSERT INTO pages VALUES (?, ?, ?, ?)", rows)
        self.file_count, self.passed_over = walk.file_count, walk.passed_over
        if not self._origins.total():
            raise BaselineError(f"none of the entries is valid. In {self.first_invalid}")
        self._choose_homes(roots)

    def pages(self) -> Iterator[OldPage]:
        """Yield each page once, ordered by the origin that would list it now."""
        self._db.create_function("home", 1, lambda origin: self.homes.get(origin, origin))
        query = """
            SELECT home(origin), origin, key, path, group_concat(extras) FROM pages
            GROUP BY 1, key ORDER BY 1, key
        """
        return map(OldPage._make, self._db.execute(query))

    def is_from(self, origin: str) -> bool:
        """Return True if the baseline's pages were on this site, and it is no staging copy."""
        return any(_site(old) == _site(origin) for old in +self._origins)

    def _rows(
        self, walk: Walk, default: str, progress: Callable[[str, int], object]
    ) -> Iterator[tuple[str, str, str, str | None]]:
        for place, (role, text, extras) in walk.pages():
            try:
                if role == "invalid":
                    raise ValueError(text)
                origin, path = _split(text, place if isinstance(place, str) else default)
            except ValueError as error:
                self.invalid_count += 1
                self.first_invalid = self.first_invalid or f"{place}, {error}"
                continue
            self._origins[origin] += role == "page"
            progress("earlier URLs", 1)
            yield origin, page_key(path), path, ",".join(extras) or None

    def _choose_homes(self, roots: Sequence[SiteRoot]) -> None:
        checked = [root.origin.url for root in roots]
        for origin in self._origins:
            twins = (url for url in checked if _host(url) == _host(origin))
            if home := origin if origin in checked else next(twins, None):
                self.homes[origin] = home
        [(main, _)] = self._origins.most_common(1)
        is_here = any(self._origins[origin] for origin in self.homes)
        if not (is_here or self._may_be_elsewhere):
            raise BaselineError(
                f"its pages are on {main}, but the check is for {', '.join(checked)}. "
                f"To compare their paths, add --base-url {checked[0]}"
            )
        if self._may_be_elsewhere:
            for origin in self._origins:
                if _site(origin) == _site(checked[0] if is_here else main):
                    self.homes[origin] = checked[0]


def _split(text: str, base: str) -> tuple[str, str]:
    """The origin, and the rest. The protocol asks for whole URLs, but some tools write paths."""
    if text.startswith("//"):
        text = f"{base.partition(':')[0]}:{text}"
    if _DOUBLED.match(text[:600]):
        raise ValueError(f"{quoted(text)} has its scheme or its domain twice")
    if found := _ORIGIN.match(text):
        origin, text = _clean_origin(found[0]), text[found.end() :]
    elif text.startswith("/"):
        origin = _clean_origin(base)
    else:
        raise ValueError(f"{quoted(text)} does not start with https://, http:// or /")
    path = clean_url(origin + text.partition("#")[0], origin).removeprefix(origin)
    return origin, path if path.startswith("/") else f"/{path}"


def _host(origin: str) -> str:
    return origin.partition("://")[2]


def _site(origin: str) -> str:
    return _host(origin).removeprefix("www.")
