"""Where a baseline's files come from: a folder, or the hosts that the user has named."""

from __future__ import annotations

import re
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path
from threading import Timer
from urllib.parse import unquote, urljoin, urlsplit

from urllib3 import BaseHTTPResponse, Retry, Timeout
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from ...conf.roots import INDEX
from ...protocol.entries.text import one_line, quoted
from ...protocol.entries.urls import ANY_ORIGIN, clean_url
from ..visitor import USER_AGENT
from .parsing import CHUNK, UnreadableError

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
