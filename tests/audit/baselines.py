"""Sitemaps as they were before, and a local server for them."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.audit.site import report, run
from tests.crawler import ORIGIN

NAMESPACE = ' xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


def urlset(*paths, origin=ORIGIN):
    entries = "".join(f"<url><loc>{origin}{path}</loc></url>\n" for path in paths)
    return f"{DECLARATION}<urlset{NAMESPACE}>\n{entries}</urlset>\n"


def index(*paths, origin=ORIGIN):
    entries = "".join(f"<sitemap><loc>{origin}{path}</loc></sitemap>\n" for path in paths)
    return f"{DECLARATION}<sitemapindex{NAMESPACE}>\n{entries}</sitemapindex>\n"


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def totals(baseline, *arguments):
    """How many URLs the baseline has, and how many are lost and added."""
    against = report(f"--against={baseline}", *arguments)["against"]
    return against["baseline"], against["lost"], against["added"]


def refusal(baseline, *arguments):
    text, error = run(f"--against={baseline}", *arguments)
    assert text == ""
    return error


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        answer = self.server.files.get(self.path, lambda handler: handler.send("", 404))
        with suppress(ConnectionError):  # The command hangs up on what it refuses.
            answer(self) if callable(answer) else self.send(answer)

    def send(self, content, status=200, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(as_bytes(content)), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(as_bytes(content))

    def log_message(self, *args):
        pass


def answer(*args, **kwargs):
    return lambda handler: handler.send(*args, **kwargs)


@contextmanager
def serving():
    """A server whose `files` map a path to its content, or to a function of the handler."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.closing = {}, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
