"""Read the baseline of `--against`: the sitemaps as they were, from files or from URLs."""

from __future__ import annotations

import re
import socket
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache, partial
from http.client import HTTPException
from pathlib import Path
from threading import Timer
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from urllib3 import BaseHTTPResponse, Retry, Timeout
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from ..conf import INDEX, SiteRoot, listed_origins, setting
from ..formats.robots_txt import read_robots_txt
from ..formats.urls import ANY_ORIGIN, clean_origin, clean_url
from ..formats.values import one_line, quoted, several
from ..robots import known_rules
from .client import USER_AGENT, page_key
from .parsing import CHUNK, ParsedURL, UnreadableError, parse_file
from .report import Progress

TIMEOUT = Timeout(connect=10, read=60)  # Django's own view may take long over a large file.
SECONDS_FOR_A_FILE = 300
MAX_REDIRECTS = 5
# A site that is still building a file answers 503, and says when to come back.
_RETRY = Retry(total=2, status_forcelist=(429, 502, 503, 504), backoff_factor=1, retry_after_max=30)
_HEADERS = {"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"}
_HOST_FIRST = re.compile(r"([\w-]+\.){2,}[\w-]+(/|$)|([\w-]+\.[\w-]+|localhost)(:\d+|/)")

URLOrPath = str | Path

_ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)
# Matches a URL whose scheme or host is doubled, as in https://a.orghttps://a.org/.
_DOUBLED = re.compile(
    r"https?://(?:[^/?#]*/*https?:?//|(?:www\.)?([^/?#]+\.\w+)/*(?:www\.)?\1(?:/|$))", re.IGNORECASE
)
_clean_origin = lru_cache(maxsize=64)(clean_origin)

MAX_FILES = 100_000
MAX_LEVELS = 10
_CREDENTIALS = re.compile(r"(?<=//)[^/]*@")


class BaselineError(Exception):
    """The baseline cannot be read in full. The message names the file and the cause."""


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
        self._values, self._compare_paths, self._may_be_empty = values, compare_paths, may_be_empty
        self.file_count = self.invalid_count = 0
        self.first_invalid = ""
        self.passed_over: list[str] = []  # Files that the site still names, and does not build.
        # The sitemaps that search engines start from: those given by URL, or named in robots.txt.
        self.entry_points: list[str] = []
        self.new_origins: dict[str, str] = {}  # From each old origin to the one being checked.
        self._origins: Counter[str] = Counter()  # Entries by origin, without hreflang links.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE pages (origin, key, path, extras, lastmod, is_entry)")

    def close(self) -> None:
        self._db.close()

    def read(self, roots: Sequence[SiteRoot], progress: Progress) -> None:
        """Read every file, or raise BaselineError: comparing with half of them would mislead."""
        walk = _Walk(self._values, roots, may_be_empty=self._may_be_empty and len(roots) == 1)
        rows = self._rows(walk, roots[0].origin.url, progress)
        self._db.executemany("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?)", rows)
        self.file_count, self.passed_over = walk.file_count, walk.passed_over
        self.entry_points = walk.entry_points
        if self._origins.total():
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
        return [origin for origin, entry_count in self._origins.items() if entry_count]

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

    def _rows(self, walk: _Walk, default: str, progress: Progress) -> Iterator[tuple[object, ...]]:
        for location, (role, text, extras, lastmod) in walk.pages():
            try:
                if role == "invalid":
                    raise ValueError(text)
                origin, path = _split(text, location if isinstance(location, str) else default)
            except ValueError as error:
                self.invalid_count += 1
                self.first_invalid = self.first_invalid or f"{location}, {error}"
                continue
            self._origins[origin] += role == "page"
            progress("earlier URLs", 1)
            yield origin, page_key(path), path, ",".join(extras) or None, lastmod, role == "page"

    def _match_origins(self, roots: Sequence[SiteRoot]) -> None:
        """Decide which of the origins being checked stands for each origin in the baseline."""
        checked = [root.origin.url for root in roots]
        for origin in self._origins:
            same_host = (url for url in checked if _host(url) == _host(origin))
            if new_origin := origin if origin in checked else next(same_host, None):
                self.new_origins[origin] = new_origin
        [(main, _)] = self._origins.most_common(1)
        is_here = any(self._origins[origin] for origin in self.new_origins)
        if not (is_here or self._compare_paths):
            raise BaselineError(
                f"its pages are on {main}, but the check is for {', '.join(checked)}. "
                f"To compare their paths, add --base-url {checked[0]}"
            )
        if self._compare_paths:
            for origin in self._origins:
                if _site(origin) == _site(checked[0] if is_here else main):
                    self.new_origins[origin] = checked[0]


class _Walk:
    """Follow each `--against` value through its indexes to every URL."""

    def __init__(
        self, values: Sequence[object], roots: Sequence[SiteRoot], *, may_be_empty: bool
    ) -> None:
        self._may_be_empty = may_be_empty
        self.starts: list[URLOrPath] = []
        for value in values:
            with _name_file_in_errors(str(value).strip() or "Its value"):
                self.starts.append(_parse_argument(value))
        self.passed_over: list[str] = []
        self._given_or_in_robots = [each for each in self.starts if isinstance(each, str)]
        self._reader = _FileReader(self.starts)
        self._still_named = set(_other_sitemaps(roots, self._reader.hosts))
        self._has_pages: dict[URLOrPath, bool] = {}  # Each file that has been read.
        self._saved_as: dict[Path, str] = {}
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
        if location in self._has_pages:
            return
        has_pages, files = False, []
        with _name_file_in_errors(location, *indexes[-1:]):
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
            if self._still_named & {url, _path(url)}:
                self.passed_over.append(url)
                continue
            with _name_file_in_errors(url, index):
                file = self._saved(index, url) if isinstance(index, Path) else url
                if file in indexes:
                    raise UnreadableError("the indexes form a loop")
            yield file

    def _file_url(self, text: str, index: URLOrPath) -> str:
        self._named_count += 1
        if self._named_count > MAX_FILES:
            raise UnreadableError(f"the indexes list over {MAX_FILES:,} files")
        return _absolute_url(text, index if isinstance(index, str) else "")

    def _saved(self, index: Path, url: str) -> Path:
        file = _saved_copy(index, url)
        other = self._saved_as.setdefault(file, url)
        if other.partition("://")[2] != url.partition("://")[2]:
            raise UnreadableError(
                f"{file} cannot be both it and {other}. Save each in the folders of its path, "
                "and each host's files with an index of their own"
            )
        return file


class _FileReader:
    """Read a local file, or download one from a host that the user has named."""

    def __init__(self, named: Iterable[URLOrPath]) -> None:
        self.hosts = {urlsplit(location).netloc for location in named if isinstance(location, str)}

    def chunks(self, location: URLOrPath) -> Iterator[bytes]:
        try:
            if isinstance(location, Path):
                with location.open("rb") as file:
                    yield from iter(partial(file.read, CHUNK), b"")
            else:
                yield from self._download(location)
        except (OSError, HTTPError, HTTPException) as error:
            raise UnreadableError(f"it could not be read to its end ({one_line(error)})") from None

    def _download(self, url: str) -> Iterator[bytes]:
        deadline, retry, redirects = time.monotonic() + SECONDS_FOR_A_FILE, _RETRY, 0
        while redirects <= MAX_REDIRECTS:
            if (host := urlsplit(url).netloc) not in self.hosts:
                where = f"it redirects to {url}" if redirects else f"it is on {host}"
                raise UnreadableError(
                    f"{where}, and no --against names that host. To allow it, add --against {url}"
                )
            with _get(url, deadline) as response:
                if response.status == 200:
                    # urllib3 would unpack gzip that is cut short without a word.
                    yield from response.stream(CHUNK, decode_content=False)
                    return
            if target := response.get_redirect_location():
                url, redirects = _absolute_url(target, url), redirects + 1
            elif retry.total and retry.is_retry("GET", response.status):
                retry = retry.increment("GET", url, response)
                retry.sleep(response)
            else:
                raise UnreadableError(f"it answers {response.status}, and not 200")
        raise UnreadableError(f"it redirects more than {MAX_REDIRECTS} times")


@contextmanager
def _get(url: str, deadline: float) -> Iterator[BaseHTTPResponse]:
    """Send a request, and hang up at the deadline, whatever the server is sending by then.

    urllib3's pools have no such deadline, and read all of an error's body before they try again.
    """
    parts = parse_url(url)
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    with closing(kind(parts.netloc or "", timeout=TIMEOUT.connect_timeout)) as connection:
        connection.connect()
        connection.timeout = TIMEOUT.read_timeout
        timer = Timer(deadline - time.monotonic(), _hang_up, [connection.sock])
        timer.start()
        try:
            connection.request("GET", parts.request_uri, headers=_HEADERS, preload_content=False)
            with connection.getresponse() as response:
                yield response
        finally:
            timer.cancel()
            if time.monotonic() >= deadline:
                raise UnreadableError(f"it took over {SECONDS_FOR_A_FILE} seconds to arrive")


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):  # It is closed already.
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Bypass TLS, which is being read.


def _parse_argument(value: object) -> URLOrPath:
    """Return the file that an `--against` value means.

    A site's address means its robots.txt, and a folder means the index in it.
    """
    if not (text := str(value).strip()):
        raise UnreadableError("it is empty. Give a URL, a file or an export's folder")
    if "://" in text:
        url = _absolute_url(text)
        return urljoin(url, "/robots.txt") if urlsplit(url)[2:4] in (("", ""), ("/", "")) else url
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


def _absolute_url(text: str, base: str = "") -> str:
    try:
        if urlsplit(url := urljoin(base, text)).username is not None:
            raise ValueError(
                "a user name or password is never sent. Save the files, and give those"
            )
        return clean_url(url.partition("#")[0], ANY_ORIGIN)
    except ValueError as error:
        raise UnreadableError(str(error)) from None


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


def _other_sitemaps(roots: Sequence[SiteRoot], named_hosts: set[str]) -> Iterator[str]:
    """Yield the files that the site still names but does not build, as URLs or as own paths."""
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
def _name_file_in_errors(location: URLOrPath, index: URLOrPath | None = None) -> Iterator[None]:
    """Turn an UnreadableError into a BaselineError that names the file."""
    try:
        yield
    except UnreadableError as error:
        where = _CREDENTIALS.sub("", f"{location}, which {index} lists" if index else str(location))
        raise BaselineError(f"{one_line(where)}: {one_line(str(error))}") from None
