"""Helpers for a site's own tests. Both build the sitemaps afresh from the test's database."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from typing import Literal

from django.conf import settings
from django.core.checks import run_checks
from django.test import RequestFactory, override_settings

from . import checks, registry
from .audit import printing
from .audit.run import DEFAULT_PAGES, audit, parse_pages
from .audit.walking import plan_sections, write_sections
from .build import Build, EveryRowFailed, as_nobody
from .entries.page import Pages
from .origins import Origin, listed_origins, origin_of, parse_origin
from .registry import Registration

__all__ = ["assert_sitemap_ok", "listed_urls"]


def assert_sitemap_ok(
    *sources: str,
    base_url: str | None = None,
    pages: int | Literal["all"] = DEFAULT_PAGES,
    strict: bool = False,
) -> None:
    """Fail, with the report, wherever `manage.py sitemap_check` would fail."""
    __tracebackhide__ = True  # pytest then points at the caller.
    chosen, origins, page_count = _sources(sources), _origins(base_url), parse_pages(pages)
    if not chosen:
        raise AssertionError("No sitemap source is registered. Register one in a sitemaps.py.")
    # A command runs these first; pytest does not.
    messages = run_checks(tags=[checks.TAG])
    if errors := [str(m) for m in messages if m.is_serious() and not m.is_silenced()]:
        raise AssertionError("\n".join(["The sitemaps fail their system checks.", *errors]))
    with _empty_caches(), audit(chosen, origins, page_count) as report:
        if not report.passes(strict=strict):
            lines = [printing.summary(report), "", *printing.text_lines(report)]
            raise AssertionError("\n".join(lines))


def listed_urls(*sources: str, base_url: str | None = None) -> list[str]:
    """The absolute URLs in the sitemaps, in order and with any repeats. A failing source raises."""
    origin = _origins(base_url)[0]
    urls: list[str] = []

    def note(pages: Pages) -> None:
        urls.extend(pages.locations)

    with _empty_caches(), as_nobody():
        for source in _sources(sources):
            build = Build(source, origin)
            for _, content in write_sections(build, plan_sections(build), note):
                if isinstance(content, EveryRowFailed):
                    raise content
    return urls


def _sources(names: Iterable[str]) -> list[Registration]:
    for name in names:
        if not isinstance(name, str):
            known = ", ".join(registry.sources)
            raise TypeError(f"Pass each source by its name, not {name!r}. The names: {known}.")
    return list(dict.fromkeys(map(registry.named, names)) or registry.sources.values())


def _origins(base_url: str | None) -> list[Origin]:
    if base_url is not None:
        return [parse_origin(base_url)]
    # What Django's test client would be served.
    request = RequestFactory().get("/", secure=settings.SECURE_SSL_REDIRECT)
    return list(dict.fromkeys(listed_origins())) or [origin_of(request)]


def _empty_caches() -> override_settings:
    """Hide what other tests have cached, such as whole pages, and leave it as it is."""
    prefix = secrets.token_hex(8)
    return override_settings(
        CACHES={alias: {**cache, "KEY_PREFIX": prefix} for alias, cache in settings.CACHES.items()}
    )
