"""Read the bytes of a baseline's file, from the disk or from a host that the user has named."""

from __future__ import annotations

import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path
from threading import Timer
from urllib.parse import urljoin, urlsplit

from urllib3 import BaseHTTPResponse, Retry, Timeout
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from ...formats.urls import ANY_ORIGIN, clean_url
from ...formats.values import one_line
from ..client import USER_AGENT
from .errors import UnreadableError
from .xml_files import CHUNK

TIMEOUT = Timeout(connect=10, read=60)  # Django's own view may take long over a large file.
SECONDS_FOR_A_FILE = 300
MAX_REDIRECTS = 5
# A site that is still building a file answers 503, and says when to come back.
_RETRY = Retry(total=2, status_forcelist=(429, 502, 503, 504), backoff_factor=1, retry_after_max=30)
_HEADERS = {"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"}

URLOrPath = str | Path


class FileReader:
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
        deadline = time.monotonic() + SECONDS_FOR_A_FILE
        retry = _RETRY
        redirects = 0
        while redirects <= MAX_REDIRECTS:
            host = urlsplit(url).netloc
            if host not in self.hosts:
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
                url = absolute_url(target, url)
                redirects += 1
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


def absolute_url(text: str, base: str = "") -> str:
    """Return the URL to request, or raise UnreadableError."""
    try:
        url = urljoin(base, text)
        if urlsplit(url).username is not None:
            raise ValueError(
                "a user name or password is never sent. Save the files, and give those"
            )
        return clean_url(url.partition("#")[0], ANY_ORIGIN)
    except ValueError as error:
        raise UnreadableError(str(error)) from None
