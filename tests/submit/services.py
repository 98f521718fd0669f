"""Local servers that behave as IndexNow's documentation and Search Console's description say."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from google.auth import jwt

SCOPE = "https://www.googleapis.com/auth/webmasters"
ACCOUNT = "sitemaps@project.iam.test"
TOKEN = "secret-access-token"
HANG = object()


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class Service:
    """Answers are (status, body) or (status, body, headers). Those in `next` go first."""

    def __init__(self):
        self.requests, self.next = [], []
        self._closing = threading.Event()
        service = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                answer = service.receive(Request(self.command, self.path, self.headers, body))
                if answer is HANG:
                    service._closing.wait()
                    return
                status, content, headers = (*answer, {})[:3]
                data = (content if isinstance(content, str) else json.dumps(content)).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PUT = respond  # noqa: N815

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def receive(self, request):
        self.requests.append(request)
        return self.next.pop(0) if self.next else self.answer(request)


class IndexNow(Service):
    def __init__(self, key_files):
        super().__init__()
        self.key_files = key_files  # By host and path.
        self.batches = []

    @property
    def urls(self):
        return [url for batch in self.batches for url in batch["urlList"]]

    def answer(self, request):
        if (request.method, request.path) != ("POST", "/indexnow"):
            return 404, ""
        batch = json.loads(request.body)
        is_json = request.headers["Content-Type"] == "application/json; charset=utf-8"
        if not is_json or not all(map(batch.get, ["host", "key", "urlList"])):
            return 400, ""
        host, key = batch["host"], batch["key"]
        key_file = batch.get("keyLocation", f"https://{host}/{key}.txt").partition("://")[2]
        directory = key_file.rpartition("/")[0] + "/"
        if (
            len(batch["urlList"]) > 10_000
            or not re.fullmatch(r"[a-zA-Z0-9-]{8,128}", key)
            or not directory.startswith(f"{host}/")
            or not all(url.partition("://")[2].startswith(directory) for url in batch["urlList"])
        ):
            return 422, ""
        if self.key_files(key_file) != key:
            return 403, {"message": f"The key {key} was not found."}
        self.batches.append(batch)
        return 200, ""


class Tokens(Service):
    """Trades a service account's signed assertion for an access token."""

    def __init__(self, public_key):
        super().__init__()
        self.public_key = public_key
        self.scope = None

    def answer(self, request):
        claims = jwt.decode(parse_qs(request.body.decode())["assertion"][0], self.public_key)
        self.scope = claims["scope"]
        return 200, {"access_token": TOKEN, "expires_in": 3600, "token_type": "Bearer"}


def refusal(status, message, reason="forbidden", domain="global"):
    detail = {"message": message, "reason": reason, "domain": domain}
    return status, {"error": {"code": status, "message": message, "errors": [detail]}}


class SearchConsole(Service):
    def __init__(self, tokens):
        super().__init__()
        self.tokens = tokens
        self.properties = {}  # Each with the account's permission level.
        self.submitted = {}  # By property: each file's report, by its URL.
        self.listed = {}  # By index: its files' reports.

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return refusal(401, "Request had invalid authentication credentials.", "authError")
        url = urlsplit(request.path)
        if url.path == "/webmasters/v3/sites":
            sites = [{"siteUrl": s, "permissionLevel": p} for s, p in self.properties.items()]
            return 200, {"siteEntry": sites} if sites else {}
        match = re.fullmatch(r"/webmasters/v3/sites/([^/:]+)/sitemaps(?:/([^/:]+))?", url.path)
        if not match or (request.method == "PUT") != bool(match[2]):
            return 404, "<html>Not Found</html>"
        site = unquote(match[1])
        level = self.properties.get(site, "siteUnverifiedUser").replace("_", "").lower()
        if level == "siteunverifieduser" or (match[2] and level == "siterestricteduser"):
            return refusal(403, f"User does not have sufficient permission for site '{site}'.")
        files = self.submitted.setdefault(site, {})
        if request.method == "PUT":
            if self.tokens.scope != SCOPE:
                return refusal(403, "Request had insufficient authentication scopes.")
            path = unquote(match[2])
            files[path] = {"path": path, "isPending": True, "errors": "0", "warnings": "0"}
            return 204, ""
        index = parse_qs(url.query).get("sitemapIndex")
        found = self.listed.get(index[0]) if index else list(files.values())
        return 200, {"sitemap": found} if found else {}
