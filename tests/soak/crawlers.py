"""Crawlers that only fetch and keep. Judging comes afterwards, so that it slows no server."""

import gzip
import hashlib
import re
import time
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

BROKEN = "broken connection"
PAGE = "/en/"
MOST_CRAWLS = 1000  # For each crawler.


@dataclass
class Answer:
    path: str
    status: int | str
    started: float
    ended: float
    digest: bytes | None = None


@dataclass
class Crawl:
    files: dict[str, bytes]  # Path to digest, the index included.
    ended: float


@dataclass
class Record:
    answers: list[Answer] = field(default_factory=list)
    crawls: list[Crawl] = field(default_factory=list)
    bodies: dict[bytes, bytes] = field(default_factory=dict)  # Digest to gzipped body.

    def body(self, digest):
        return gzip.decompress(self.bodies[digest])


class GaveUpError(Exception):
    """A file could not be had, so this crawl is not a completed one."""


def _get(port, path, headers, timeout):
    started, response, body = time.monotonic(), None, b""
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=timeout)) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            status, body = response.status, response.read()
    except TimeoutError:
        status = "no answer"
    except (OSError, HTTPException):
        status = BROKEN
    return Answer(path, status, started, time.monotonic()), response, body


def read_pages(port, stop, timeout):
    """Ask for an ordinary page, which runs queries, over and over. Returns the answers."""
    answers = []
    while not stop.wait(0.1):
        answers.append(_get(port, PAGE, {}, timeout)[0])
    return answers


class Crawler:
    def __init__(self, port, record, *, accepts_gzip=True, revalidates=False):
        self.port, self.record = port, record
        self.accepts_gzip, self.revalidates = accepts_gzip, revalidates
        self.held = {}  # Path to ETag and digest.

    def run(self, stop):
        for _ in range(MOST_CRAWLS):
            self.crawl()
            if stop.wait(0.5):
                return

    def crawl(self):
        """Go from robots.txt through the index to each section. None if any of them failed."""
        try:
            index, *_feeds = self._paths(r"Sitemap: (\S+)", self._fetch("/robots.txt"))
            files = {index: self._fetch(index)}
            for path in self._paths("<loc>(.*?)</loc>", files[index]):
                files[path] = self._fetch(path)
        except GaveUpError:
            return None
        self.record.crawls.append(crawl := Crawl(files, time.monotonic()))
        return crawl

    def _paths(self, pattern, digest):
        urls = re.findall(pattern, self.record.body(digest).decode())
        return [urlsplit(url).path for url in urls]

    def _fetch(self, path):
        headers = {"Accept-Encoding": "gzip" if self.accepts_gzip else "identity"}
        etag, digest = self.held.get(path, (None, None))
        if self.revalidates and etag:
            headers["If-None-Match"] = etag
        answer, response, body = _get(self.port, path, headers, timeout=120)
        self.record.answers.append(answer)
        if answer.status == 200:
            gzipped = response.getheader("Content-Encoding") == "gzip"
            digest = answer.digest = self._keep(body, gzipped)
            self.held[path] = response.getheader("ETag"), digest
        elif answer.status != 304:
            raise GaveUpError
        return digest

    def _keep(self, body, gzipped):
        digest = hashlib.sha1(body).digest()
        if digest not in self.record.bodies:
            self.record.bodies[digest] = body if gzipped else gzip.compress(body, 1)
        return digest
