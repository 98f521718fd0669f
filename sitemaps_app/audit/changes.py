"""Find the URLs that were added, changed or removed since a baseline, for IndexNow."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from datetime import date
from typing import NamedTuple

from django.utils import timezone

from ..conf import Origin
from ..formats.entries import EntryColumns
from ..formats.values import moment_of, one_line, spell_date
from ..sources import registry
from ..sources.discovery import SourcesMissing, require_every_source
from .baseline import Baseline, OldPage
from .client import page_key
from .sources import build_sections

# A URL that several sources list has its newest lastmod. A missing one is "".
_ADD = """
    INSERT INTO pages VALUES (?, ?, ?, TRUE)
    ON CONFLICT (key) DO UPDATE SET lastmod = max(lastmod, excluded.lastmod)
"""


class Changes(NamedTuple):
    urls: list[str]
    errors: list[str]  # If there are any, `urls` has no removed pages.


def find_changes(baseline: Baseline, origin: Origin) -> Changes:
    """Build the origin's sitemaps without the cache, and compare them with the baseline.

    A baseline does not say which source listed a page. So while any source fails, no page counts
    as removed.
    """
    try:
        require_every_source()
    except SourcesMissing as error:
        return Changes([], [str(error)])
    errors: list[str] = []
    outages: dict[str, int] = {}  # The entries left in a source's file in which most rows raised.
    with closing(_CurrentPages()) as pages:
        for registration in registry.sources_on(origin):
            try:
                for file in build_sections(registration, origin, pages.add):
                    if file.most_rows_failed:
                        outages[registration.name] = file.entries
            except Exception as error:  # The other sources are still worth sending.
                errors.append(f"The source {registration.name!r} failed: {one_line(error)}")
        removed = pages.compare(baseline, origin)
        # With fewer pages missing, those rows failed before as well. The export decides likewise.
        errors += [
            f"Most rows of the source {name!r} raised. See the log."
            for name, entries in outages.items()
            if len(removed) > entries
        ]
        if errors:
            return Changes(pages.changed(), errors)
        return Changes(pages.changed() + removed, [])


class _CurrentPages:
    """The pages that one origin lists now, in a temporary database."""

    def __init__(self) -> None:
        self._origins: set[str] = set()  # A source may give URLs on another scheme or host.
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE pages (key PRIMARY KEY, url, lastmod, is_changed)")

    def close(self) -> None:
        self._db.close()

    def add(self, entries: EntryColumns) -> None:
        pairs = zip(entries.locations, entries.lastmods, strict=True)
        self._db.executemany(_ADD, [(page_key(url), url, lastmod or "") for url, lastmod in pairs])
        self._origins.update("/".join(url.split("/", 3)[:3]) for url in entries.locations)

    def compare(self, baseline: Baseline, origin: Origin) -> list[str]:
        """Mark the pages that are as the baseline has them, and return the URLs of removed ones."""
        # The other origins that are being compared report their own removed pages.
        own_origins = self._origins - set(baseline.new_origins.values())
        own_origins.add(origin.url)
        removed = []
        for old in baseline.pages():
            if not old.is_entry:
                continue
            if found := self._find(old):
                key, lastmod = found
                if not _is_later(lastmod, old.lastmod):
                    self._db.execute("UPDATE pages SET is_changed = FALSE WHERE key = ?", [key])
            elif old.new_origin in own_origins:
                removed.append(old.new_url)
        return removed

    def _find(self, old: OldPage) -> tuple[str, str] | None:
        """Return the key and the lastmod under which the page is listed now."""
        for key in old.keys:
            row = self._db.execute("SELECT lastmod FROM pages WHERE key = ?", [key]).fetchone()
            if row:
                return key, row[0]
        return None

    def changed(self) -> list[str]:
        query = "SELECT url FROM pages WHERE is_changed ORDER BY rowid"
        return [url for (url,) in self._db.execute(query)]


def _is_later(new: str, old: str) -> bool:
    """Return True if both lastmod values are known, and the new one is later."""
    if not (new and old) or new == old:
        return False
    try:
        old = spell_date(old)
        if "T" in new and "T" in old:
            return new > old
        # Django's own sitemaps give only the day. A time on that same day is no change.
        return _day(new) > _day(old)
    except (ValueError, OverflowError):
        return False


def _day(lastmod: str) -> date:
    return timezone.localdate(moment_of(lastmod), timezone.get_default_timezone())
