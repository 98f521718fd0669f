"""What about a page itself keeps it out of search engines."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urldefrag, urljoin

from ..audit.kinds import Kind
from ..audit.pages import page_faults
from ..audit.visitor import Answer
from ..conf.roots import SiteRoot
from ..protocol.entries.urls import clean_url

_FAULTS = {Kind.REDIRECT: "redirect", Kind.NOINDEX: "noindex", Kind.OTHER_CANONICAL: "canonical"}
_STATUSES = {401: "closed", 403: "closed", 404: "missing", 410: "missing"}


class Verdict(NamedTuple):
    fault: str  # The template has a sentence for each.
    detail: str
    target: str | None = None  # Where a redirect or a canonical link leads.


def judge_page(root: SiteRoot, url: str, answer: Answer) -> list[Verdict]:
    """List what is wrong with the page's answer."""
    verdicts: dict[str, Verdict] = {}
    for kind, detail in page_faults(url, answer, ()):
        fault, target = _FAULTS.get(kind) or _STATUSES.get(answer.status, "broken"), None
        if fault in ("redirect", "canonical"):
            named = answer.headers.get("location") if answer.status != 200 else None
            target = named or detail.rpartition(" ")[2]
            with suppress(ValueError):
                target = clean_url(urldefrag(urljoin(url, target)).url, root.origin.url)
        verdicts.setdefault(fault, Verdict(fault, detail, target))
    return list(verdicts.values())


def needs_query(root: SiteRoot, url: str, answer: Answer) -> bool:
    """Check whether the page's canonical link has a query string, as that of `?page=2` may."""
    verdicts = judge_page(root, url.partition("?")[0], answer)
    return any(each.fault == "canonical" and "?" in (each.target or "") for each in verdicts)
