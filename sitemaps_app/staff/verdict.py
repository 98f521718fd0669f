"""What about a page itself keeps it out of search engines."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urldefrag, urljoin

from ..audit.kinds import Kind
from ..audit.pages import page_faults
from ..conf.roots import SiteRoot
from ..protocol.entries.urls import clean_url
from .stranger import ask

_FAULTS = {Kind.REDIRECT: "redirect", Kind.NOINDEX: "noindex", Kind.OTHER_CANONICAL: "canonical"}
_STATUSES = {401: "closed", 403: "closed", 404: "missing", 410: "missing"}


class Verdict(NamedTuple):
    fault: str  # The template has a sentence for each.
    detail: str
    target: str | None = None  # Where a redirect or a canonical link leads.


def judge_page(root: SiteRoot, url: str) -> list[Verdict] | None:
    """Empty if nothing is wrong, and None if the page is not Django's to answer."""
    if (answer := ask(root, url)) is None:
        return None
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
