"""The URLs of pages that make them in Wagtail's own way, from their `url_path` alone."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from django.http import HttpRequest
from wagtail.models import Site

from ...conf.origins import Origin
from .models import Page

_PROBE = "Sitemaps_probe-1"
_are_slugs = re.compile(r"(?:[\w-]++/)++").fullmatch


def on_origin(url: Any, origin: Origin) -> str | None:
    """Move a URL to the origin if its Wagtail `Site` still has the default host name or port."""
    text = None if url is None else str(url)
    for root in ("http://localhost", f"http://{origin.host}"):
        if text and text.startswith(f"{root}/"):
            return origin.url + text.removeprefix(root)
    return text


class PageUrls:
    """Wagtail is asked about one made-up page below each site's root, and the rest follow it."""

    def __init__(self, request: HttpRequest, origin: Origin) -> None:
        self._request, self._origin = request, origin
        self._patterns: list[tuple[str, str | None, int | None]] = []
        for root in sorted({each.root_path for each in Site.get_site_root_paths()}, reverse=True):
            start, probe, end = (self._ask(f"{root}{_PROBE}/") or "").rpartition(_PROBE)
            follows = probe and end in ("", "/")  # WAGTAIL_APPEND_SLASH decides.
            self._patterns.append((root, start if follows else None, None if end else -1))

    def of(self, url_paths: Iterable[str]) -> list[str | None]:
        return list(map(self._url, url_paths))

    def _url(self, url_path: str) -> str | None:
        for root, start, end in self._patterns:  # A root goes before those above it.
            if url_path.startswith(root):
                if start and _are_slugs(slugs := url_path[len(root) :]):
                    return start + (slugs if slugs.isascii() else quote(slugs))[:end]
                break
        return self._ask(url_path)

    def _ask(self, url_path: str) -> str | None:
        return on_origin(Page(pk=1, url_path=url_path).get_full_url(self._request), self._origin)
