"""Follow each `--against` value through its robots.txt and indexes to every URL."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from ...conf import INDEX, SiteRoot, listed_origins, setting
from ...formats.robots_txt import read_robots_txt
from ...formats.urls import clean_url
from ...formats.values import one_line, quoted, several
from ...robots import known_rules
from .download import FileReader, URLOrPath, absolute_url
from .errors import BaselineError, UnreadableError, name_file_in_errors
from .parsed import ParsedURL
from .parsing import parse_file

MAX_FILES = 100_000
MAX_LEVELS = 10
# Matches a URL that was typed without its scheme.
_HOST_FIRST = re.compile(r"([\w-]+\.){2,}[\w-]+(/|$)|([\w-]+\.[\w-]+|localhost)(:\d+|/)")


class Walk:
    """One pass over the baseline, which reads each file once."""

    def __init__(
        self, values: Sequence[object], roots: Sequence[SiteRoot], *, may_be_empty: bool
    ) -> None:
        self._may_be_empty = may_be_empty
        self.starts: list[URLOrPath] = []
        for value in values:
            with name_file_in_errors(str(value).strip() or "Its value"):
                self.starts.append(_parse_argument(value))
        self.passed_over: list[str] = []  # Files that the site still names, and does not build.
        self._given_or_in_robots = [each for each in self.starts if isinstance(each, str)]
        self._reader = FileReader(self.starts)
        self._still_named = set(_other_sitemaps(roots, self._reader.hosts))
        self._has_pages: dict[URLOrPath, bool] = {}  # Each file that has been read.
        self._saved_as: dict[Path, str] = {}  # The URL that each saved file stands for.
        self._named_count = 0

    @property
    def file_count(self) -> int:
        return len(self._has_pages)

    @property
    def entry_points(self) -> list[str]:
        return [
            url
            for url in dict.fromkeys(self._given_or_in_robots)
            if _path(url) != "/robots.txt" and url not in self.passed_over
        ]

    def pages(self) -> Iterator[tuple[URLOrPath, ParsedURL]]:
        """Yield each entry with its file."""
        for location in self.starts:
            yield from self._read(location, ())
            if not (self._has_pages[location] or self._may_be_empty):
                raise BaselineError(
                    f"{location} lists no page's URL, so a comparison proves nothing"
                )

    def _read(
        self, location: URLOrPath, indexes: tuple[URLOrPath, ...]
    ) -> Iterator[tuple[URLOrPath, ParsedURL]]:
        """Read a file, and then those that it lists. `indexes` are the ones that led to it."""
        if location in self._has_pages:
            return
        has_pages = False
        files = []
        with name_file_in_errors(location, indexes[-1] if indexes else None):
            if len(indexes) == MAX_LEVELS:
                raise UnreadableError(f"it lies under {MAX_LEVELS} indexes, one within the other")
            # What an index or a robots.txt lists is a sitemap, whose URLs may hold commas.
            for parsed in parse_file(self._reader.chunks(location), may_be_csv=not indexes):
                if parsed.role in ("file", "entry point"):
                    url = self._file_url(parsed.text, location)
                    files.append(url)
                    if parsed.role == "entry point":
                        self._given_or_in_robots.append(url)
                else:
                    has_pages = True
                    yield location, parsed
        indexes = (*indexes, location)
        # All are located before any is read, so that a loop or a missing file costs no waiting.
        for file in list(self._located(files, indexes)):
            yield from self._read(file, indexes)
            has_pages |= self._has_pages[file]
        self._has_pages[location] = has_pages

    def _located(self, urls: list[str], indexes: tuple[URLOrPath, ...]) -> Iterator[URLOrPath]:
        """Yield where to read each file that an index lists, except those of other tools."""
        index = indexes[-1]
        for url in dict.fromkeys(urls):
            if url in self._still_named or _path(url) in self._still_named:
                self.passed_over.append(url)
                continue
            with name_file_in_errors(url, index):
                file = self._saved(index, url) if isinstance(index, Path) else url
                if file in indexes:
                    raise UnreadableError("the indexes form a loop")
            yield file

    def _file_url(self, text: str, index: URLOrPath) -> str:
        self._named_count += 1
        if self._named_count > MAX_FILES:
            raise UnreadableError(f"the indexes list over {MAX_FILES:,} files")
        return absolute_url(text, index if isinstance(index, str) else "")

    def _saved(self, index: Path, url: str) -> Path:
        file = _saved_copy(index, url)
        other = self._saved_as.setdefault(file, url)
        if other.partition("://")[2] != url.partition("://")[2]:
            raise UnreadableError(
                f"{file} cannot be both it and {other}. Save each in the folders of its path, "
                "and each host's files with an index of their own"
            )
        return file


def _parse_argument(value: object) -> URLOrPath:
    """Return the file that an `--against` value means.

    A site's address means its robots.txt, and a folder means the index in it.
    """
    text = str(value).strip()
    if not text:
        raise UnreadableError("it is empty. Give a URL, a file or an export's folder")
    if "://" in text:
        url = absolute_url(text)
        parts = urlsplit(url)
        is_home_page = parts.path in ("", "/") and not parts.query
        return urljoin(url, "/robots.txt") if is_home_page else url
    try:
        path = Path(text).expanduser()
        if path.is_dir():
            if not (path / INDEX).exists():
                raise UnreadableError(f"the folder has no {INDEX}. Give the index's own file")
            path /= INDEX
        elif not path.exists():
            advice = ". Start a URL with https://" if _HOST_FIRST.match(text) else ""
            raise UnreadableError(f"there is no such file or folder{advice}")
        return path.parent.resolve() / path.name
    except (OSError, RuntimeError) as error:
        raise UnreadableError(one_line(error)) from None


def _saved_copy(index: Path, url: str) -> Path:
    """Find a file that a saved index lists: in its folder, under the URL's path or its end."""
    parts, folder = urlsplit(url), index.parent.resolve()
    # Django's own index tells its pages apart by "?p=2" alone.
    steps = unquote(f"{parts.path}?{parts.query}".removesuffix("?")).split("/")
    for start in range(len(steps)):
        with suppress(OSError, ValueError):  # No file can have such a name.
            path = folder.joinpath(*steps[start:]).resolve()
            if path.is_relative_to(folder) and path.is_file():
                return path
    raise UnreadableError(
        f"{quoted(steps[-1])} is not in {folder}. A saved index's files are read from its own "
        "folder: save that one there too, or give the live index"
    )


def _other_sitemaps(roots: Sequence[SiteRoot], named_hosts: set[str]) -> Iterator[str]:
    """Yield the files that the site still names but does not build, as URLs or as own paths."""
    own_hosts = {*named_hosts, *(each.host for each in listed_origins())}
    for root in roots:
        origin, rules = root.origin, known_rules(root)
        robots_lines = read_robots_txt(rules.text()).sitemaps if rules else []
        own_files = _path(root.index_url).removesuffix(".xml")
        for value in [*several(setting("SITEMAPS_EXTRA")), *robots_lines]:
            try:
                url = clean_url(value, origin.url)
            except ValueError:  # It names no file.
                continue
            host, path = urlsplit(url).netloc, _path(url)
            is_own_host = host == origin.host or host in own_hosts
            # A line in robots.txt may name one of this app's files again. That one is compared.
            if value in robots_lines and is_own_host and path.startswith(own_files):
                continue
            yield path if host == origin.host else url


def _path(url: str) -> str:
    """Return all that follows the host."""
    return "/" + "".join(url.split("/", 3)[3:])
