"""Read the sitemaps from before a deploy, from files or URLs, into a temporary database."""

from __future__ import annotations

import re
import socket
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from .parsing import CHUNK, Listed, UnreadableError, listed_in

# -- Where a baseline's files come from: a folder, or the hosts that the user has named.


TIMEOUT = Timeout(connect=10, read=60)  # Django's own view may take long over a large file.
SECONDS_FOR_A_FILE = 300
MOST_REDIRECTS = 5
# A site that is still building a file answers 503, and says when to come back.
_RETRY = Retry(total=2, status_forcelist=(429, 502, 503, 504), backoff_factor=1, retry_after_max=30)
_HEADERS = {"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"}
_HOST_FIRST = re.compile(r"([\w-]+\.){2,}[\w-]+(/|$)|([\w-]+\.[\w-]+|localhost)(:\d+|/)")

Place = str | Path  # A URL, or a file.


def parse_place(value: object) -> Place:
    """As a person gives it. A site's address stands for its robots.txt, a folder for its index."""
    if not (text := str(value).strip()):
        raise UnreadableError("it is empty. Give a URL, a file or an export's folder")
    if "://" in text:
        url = absolute_url(text)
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


def absolute_url(text: str, base: str = "") -> str:
    try:
        if urlsplit(url := urljoin(base, text)).username is not None:
            raise ValueError(
                "a user name or password is never sent. Save the files, and give those"
            )
        return clean_url(url.partition("#")[0], ANY_ORIGIN)
    except ValueError as error:
        raise UnreadableError(str(error)) from None


def beside(index: Path, url: str) -> Path:
    """The saved copy of a file that a saved index lists: under its path, or the end of that."""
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


class Reader:
    def __init__(self, named: Iterable[Place]) -> None:
        self.hosts = {urlsplit(place).netloc for place in named if isinstance(place, str)}

    def chunks(self, place: Place) -> Iterator[bytes]:
        try:
            if isinstance(place, Path):
                with place.open("rb") as file:
                    yield from iter(partial(file.read, CHUNK), b"")
            else:
                yield from self._download(place)
        except (OSError, HTTPError, HTTPException) as error:
            raise UnreadableError(f"it could not be read to its end ({one_line(error)})") from None

    def _download(self, url: str) -> Iterator[bytes]:
        deadline, retry, redirects = time.monotonic() + SECONDS_FOR_A_FILE, _RETRY, 0
        while redirects <= MOST_REDIRECTS:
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
                url, redirects = absolute_url(target, url), redirects + 1
            elif retry.total and retry.is_retry("GET", response.status):
                retry = retry.increment("GET", url, response)
                retry.sleep(response)
            else:
                raise UnreadableError(f"it answers {response.status}, and not 200")
        raise UnreadableError(f"it redirects more than {MOST_REDIRECTS} times")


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
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Below TLS, which is being read.


# -- Keep the pages that were listed before a deploy, in a temporary database.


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
        self.domains: dict[str, str] = {}  # For an origin of then, the one that is checked for it.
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
        self._db.create_function("home", 1, lambda origin: self.domains.get(origin, origin))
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
                self.domains[origin] = home
        [(main, _)] = self._origins.most_common(1)
        is_here = any(self._origins[origin] for origin in self.domains)
        if not (is_here or self._may_be_elsewhere):
            raise BaselineError(
                f"its pages are on {main}, but the check is for {', '.join(checked)}. "
                f"To compare their paths, add --base-url {checked[0]}"
            )
        if self._may_be_elsewhere:
            for origin in self._origins:
                if _site(origin) == _site(checked[0] if is_here else main):
                    self.domains[origin] = checked[0]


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


# -- Go from each --against through its indexes to every URL, or fail: a part would prove nothing.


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
