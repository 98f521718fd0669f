"""Go from each --against through its indexes to every URL, or fail: a part would prove nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from ...conf.origins import listed_origins
from ...conf.robots import known_rules
from ...conf.roots import SiteRoot
from ...conf.settings import setting
from ...protocol.entries.text import one_line, several
from ...protocol.entries.urls import clean_url
from ...protocol.robots.reading import read_robots_txt
from .parsing import Listed, UnreadableError, listed_in
from .places import Place, Reader, absolute_url, beside, parse_place

MOST_FILES = 100_000
MOST_LEVELS = 10
_CREDENTIALS = re.compile(r"(?<=//)[^/]*@")


class BaselineError(Exception):
    """Its text names the file and the cause."""


class Walk:
    def __init__(self, values: Sequence[object], roots: Sequence[SiteRoot]) -> None:
        self.places: list[Place] = []
        for value in values:
            with _naming(str(value).strip() or "Its value"):
                self.places.append(parse_place(value))
        self.passed_over: list[str] = []
        self._reader = Reader(self.places)
        self._still_named = set(_other_sitemaps(roots, self._reader.hosts))
        self._has_pages: dict[Place, bool] = {}  # Each file that has been read.
        self._saved_as: dict[Path, str] = {}
        self._named_count = 0

    @property
    def file_count(self) -> int:
        return len(self._has_pages)

    def pages(self) -> Iterator[tuple[Place, Listed]]:
        """Yield each entry with its file."""
        for place in self.places:
            yield from self._read(place, ())
            if not self._has_pages[place]:
                raise BaselineError(f"{place} lists no page's URL, so a comparison proves nothing")

    def _read(self, place: Place, indexes: tuple[Place, ...]) -> Iterator[tuple[Place, Listed]]:
        if place in self._has_pages:
            return
        has_pages, files = False, []
        with _naming(place, *indexes[-1:]):
            if len(indexes) == MOST_LEVELS:
                raise UnreadableError(f"it lies under {MOST_LEVELS} indexes, one within the other")
            # What an index or a robots.txt lists is a sitemap, whose URLs may hold commas.
            for listed in listed_in(self._reader.chunks(place), may_be_csv=not indexes):
                if listed.role == "file":
                    files.append(self._file_url(listed.text, place))
                else:
                    has_pages = True
                    yield place, listed
        indexes = (*indexes, place)
        # All are located before any is read, so that a loop or a missing file costs no waiting.
        for file in list(self._located(files, indexes)):
            yield from self._read(file, indexes)
            has_pages |= self._has_pages[file]
        self._has_pages[place] = has_pages

    def _located(self, urls: list[str], indexes: tuple[Place, ...]) -> Iterator[Place]:
        index = indexes[-1]
        for url in dict.fromkeys(urls):
            if self._still_named & {url, _path(url)}:
                self.passed_over.append(url)
                continue
            with _naming(url, index):
                file = self._saved(index, url) if isinstance(index, Path) else url
                if file in indexes:
                    raise UnreadableError("the indexes form a loop")
            yield file

    def _file_url(self, text: str, index: Place) -> str:
        self._named_count += 1
        if self._named_count > MOST_FILES:
            raise UnreadableError(f"the indexes list over {MOST_FILES:,} files")
        return absolute_url(text, index if isinstance(index, str) else "")

    def _saved(self, index: Path, url: str) -> Path:
        file = beside(index, url)
        other = self._saved_as.setdefault(file, url)
        if other.partition("://")[2] != url.partition("://")[2]:
            raise UnreadableError(
                f"{file} cannot be both it and {other}. Save each in the folders of its path, "
                "and each host's files with an index of their own"
            )
        return file


def _other_sitemaps(roots: Sequence[SiteRoot], named_hosts: set[str]) -> Iterator[str]:
    """Those that the site goes on naming but does not build: URLs, and paths on the site itself."""
    own_hosts = {*named_hosts, *(each.host for each in listed_origins())}
    for root in roots:
        rules, origin = known_rules(root), root.origin
        lines = read_robots_txt(rules.text()).sitemaps if rules else []
        own_files = _path(root.index_url).removesuffix(".xml")
        for value in [*several(setting("SITEMAPS_EXTRA")), *lines]:
            with suppress(ValueError):  # It names no file.
                url = clean_url(value, origin.url)
                host, path = urlsplit(url).netloc, _path(url)
                may_be_own = host in (origin.host, *own_hosts) and path.startswith(own_files)
                if not (value in lines and may_be_own):
                    yield path if host == origin.host else url


def _path(url: str) -> str:
    return "/" + "".join(url.split("/", 3)[3:])


@contextmanager
def _naming(place: Place, index: Place | None = None) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        where = _CREDENTIALS.sub("", f"{place}, which {index} lists" if index else str(place))
        raise BaselineError(f"{one_line(where)}: {one_line(str(error))}") from None
