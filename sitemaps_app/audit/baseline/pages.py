"""Keep the baseline's pages, and decide which origin would list each of them now."""

from __future__ import annotations

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...conf import SiteRoot
from ...formats.urls import clean_origin, clean_url
from ...formats.values import quoted
from ..client import page_key
from ..report import Progress
from .errors import BaselineError
from .walk import Walk

_ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)
# Matches a URL whose scheme or host is doubled, as in https://a.orghttps://a.org/.
_DOUBLED = re.compile(
    r"https?://(?:[^/?#]*/*https?:?//|(?:www\.)?([^/?#]+\.\w+)/*(?:www\.)?\1(?:/|$))", re.IGNORECASE
)
_clean_origin = lru_cache(maxsize=64)(clean_origin)


class OldPage(NamedTuple):
    """A page that the baseline lists."""

    new_origin: str  # The origin that would list it now.
    origin: str  # The origin that it was listed on.
    key: str  # The path's `page_key`.
    path: str
    extras: str | None  # As in `ParsedURL`, joined by commas.
    lastmod: str  # As it is written.
    is_entry: bool  # False if only an hreflang link names it.

    @property
    def old_url(self) -> str:
        return self.origin + self.path

    @property
    def new_url(self) -> str:
        return self.new_origin + self.path

    @property
    def keys(self) -> list[str]:
        """Return the `page_key` values under which the page may be listed now."""
        # A source may give its URLs another scheme or host than the origin's.
        return [origin + self.key for origin in dict.fromkeys([self.new_origin, self.origin])]


class Baseline:
    """The pages that earlier sitemaps list, kept in a temporary database."""

    def __init__(
        self, values: Sequence[object], *, compare_paths: bool, may_be_empty: bool = False
    ) -> None:
        """With `compare_paths`, a baseline from another host stands for the one being checked."""
        self._values = values
        self._compare_paths = compare_paths
        self._may_be_empty = may_be_empty
        self.file_count = self.invalid_count = 0
        self.first_invalid = ""
        self.passed_over: list[str] = []  # Files that the site still names, and does not build.
        # The sitemaps that search engines start from: those given by URL, or named in robots.txt.
        self.entry_points: list[str] = []
        self.new_origins: dict[str, str] = {}  # From each old origin to the one being checked.
        self._entry_counts: Counter[str] = Counter()  # By origin. An hreflang link adds 0.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE pages (origin, key, path, extras, lastmod, is_entry)")

    def close(self) -> None:
        self._db.close()

    def read(self, roots: Sequence[SiteRoot], progress: Progress) -> None:
        """Read every file, or raise BaselineError: comparing with half of them would mislead."""
        walk = Walk(self._values, roots, may_be_empty=self._may_be_empty and len(roots) == 1)
        rows = self._rows(walk, roots[0].origin.url, progress)
        self._db.executemany("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?)", rows)
        self.file_count, self.passed_over = walk.file_count, walk.passed_over
        self.entry_points = walk.entry_points
        if self._entry_counts.total():
            self._match_origins(roots)
        elif self.invalid_count:
            raise BaselineError(f"none of the entries is valid. In {self.first_invalid}")

    def pages(self) -> Iterator[OldPage]:
        """Yield each page once, ordered by the origin that would list it now."""
        self._db.create_function(
            "new_origin", 1, lambda origin: self.new_origins.get(origin, origin)
        )
        query = """
            SELECT new_origin(origin), origin, key, path, group_concat(extras), max(lastmod),
                max(is_entry)
            FROM pages GROUP BY 1, key ORDER BY 1, key
        """
        return map(OldPage._make, self._db.execute(query))

    @property
    def origins(self) -> list[str]:
        """Return the origins that the pages were on, without those that only links lead to."""
        return [origin for origin, entry_count in self._entry_counts.items() if entry_count]

    def new_origin_of(self, origin: str) -> str:
        """Return the origin that stands for an old one now, which may lack its "www." or scheme."""
        if origin in self.new_origins:
            return self.new_origins[origin]
        same_site = (new for old, new in self.new_origins.items() if _site(old) == _site(origin))
        return next(same_site, origin)

    def covers(self, origin: str) -> bool:
        """Return False if the baseline has only other origins' pages."""
        origins = {self.new_origins.get(old) for old in self.origins}
        return origin in origins or not origins

    def is_from(self, origin: str) -> bool:
        """Return True if the baseline's pages were on this site, so it is not a staging copy."""
        return any(_site(old) == _site(origin) for old in self.origins)

    def _rows(
        self, walk: Walk, default_origin: str, progress: Progress
    ) -> Iterator[tuple[object, ...]]:
        for location, (role, text, extras, lastmod) in walk.pages():
            base = location if isinstance(location, str) else default_origin
            try:
                if role == "invalid":
                    raise ValueError(text)
                origin, path = _split(text, base)
            except ValueError as error:
                self.invalid_count += 1
                self.first_invalid = self.first_invalid or f"{location}, {error}"
                continue
            is_entry = role == "page"
            self._entry_counts[origin] += 1 if is_entry else 0
            progress("earlier URLs", 1)
            yield origin, page_key(path), path, ",".join(extras) or None, lastmod, is_entry

    def _match_origins(self, roots: Sequence[SiteRoot]) -> None:
        """Decide which of the origins being checked stands for each origin in the baseline."""
        checked = [root.origin.url for root in roots]
        for origin in self._entry_counts:
            if origin in checked:
                self.new_origins[origin] = origin
                continue
            same_host = [url for url in checked if _host(url) == _host(origin)]
            if same_host:
                self.new_origins[origin] = same_host[0]

        [(main_origin, _)] = self._entry_counts.most_common(1)
        has_pages_here = not self.new_origins.keys().isdisjoint(self.origins)
        if self._compare_paths:
            self._map_site(checked[0] if has_pages_here else main_origin, to=checked[0])
        elif not has_pages_here:
            raise BaselineError(
                f"its pages are on {main_origin}, but the check is for {', '.join(checked)}. "
                f"To compare their paths, add --base-url {checked[0]}"
            )

    def _map_site(self, old_origin: str, *, to: str) -> None:
        """Let `to` stand for the old origin, under either scheme, with or without "www."."""
        for origin in self._entry_counts:
            if _site(origin) == _site(old_origin):
                self.new_origins[origin] = to


def _split(text: str, base: str) -> tuple[str, str]:
    """Split a URL into its origin and the rest. Some tools write only a path; that is allowed."""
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
