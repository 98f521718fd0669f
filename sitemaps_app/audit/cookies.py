"""Middleware that keeps a proxy or a CDN from caching the files."""

from ..protocol.entries.text import one_line
from .kinds import Kind
from .report import Finding, Report
from .visitor import Visitor


def check_cookies(visitor: Visitor, index_url: str, report: Report) -> None:
    # The stylesheet is as public as any file, and to serve it fills no cache.
    headers = visitor.get(f"{index_url.removesuffix('.xml')}.css").headers
    causes = []
    if names := headers.get("set-cookie"):
        causes.append(f"sets the cookie {one_line(names)}")
    if "cookie" in headers.get("vary", "").lower():
        causes.append("adds Vary: Cookie")
    if causes:
        cause = f"middleware {' and '.join(causes)}"
        report.add(Kind.SETS_COOKIE, Finding(visitor.origin.url, None, None, index_url, cause))
