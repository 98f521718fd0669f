"""Helpers for a site's own tests. Both build the sitemaps afresh from the test's database."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Callable, Iterable
from typing import Literal, TypeVar

from django.conf import settings
from django.core.checks import run_checks
from django.test import RequestFactory, override_settings

from . import checks
from .anonymous import NoSuchSite, check_as_origin
from .audit.client import allow_host
from .audit.kinds import parse_kinds
from .audit.output import summary_line, text_lines
from .audit.run import DEFAULT_PAGES, audit, parse_pages
from .audit.sources import build_sections
from .conf import SiteRoot, listed_origins, origin_of, parse_root, root_at, site_locale
from .formats.entries import EntryColumns
from .sources import registry
from .sources.registry import Registration

__all__ = ["assert_sitemap_ok", "listed_urls"]

logger = logging.getLogger("sitemaps_app")

T = TypeVar("T")


def assert_sitemap_ok(
    *sources: str,
    base_url: str | None = None,
    pages: int | Literal["all"] = DEFAULT_PAGES,
    strict: bool = False,
    ignore: str | Iterable[str] = (),
) -> None:
    """Fail, with the report, wherever `manage.py sitemap_check` would fail."""
    __tracebackhide__ = True  # Make pytest point at the caller.
    chosen, roots, page_count = _sources(sources), _roots(base_url), parse_pages(pages)
    ignored = parse_kinds(ignore)
    if not chosen:
        raise AssertionError("No sitemap source is registered. Register one in a sitemaps.py.")
    # A management command runs the system checks first, and pytest does not.
    messages = run_checks(tags=[checks.TAG])
    errors = [str(each) for each in messages if each.is_serious() and not each.is_silenced()]
    if errors:
        raise AssertionError("\n".join(["The sitemaps fail their system checks.", *errors]))
    enter = check_as_origin if base_url else _as_origin_or_test
    with _empty_caches(), audit(chosen, roots, page_count, enter=enter, ignored=ignored) as report:
        if not report.passes(strict=strict):
            lines = [summary_line(report), "", *text_lines(report)]
            raise AssertionError("\n".join(lines))


def listed_urls(*sources: str, base_url: str | None = None) -> list[str]:
    """Return the sitemaps' absolute URLs in order, with any duplicates. A failing source raises.

    Without `base_url`, it covers every origin in SITEMAPS_BASE_URL.
    """
    chosen, roots = _sources(sources), _roots(base_url)
    urls: list[str] = []

    def note(pages: EntryColumns) -> None:
        urls.extend(pages.locations)

    def read(root: SiteRoot) -> None:
        for registration in (each for each in chosen if each.is_on(root.origin)):
            for _ in build_sections(registration, root.origin, note):
                pass

    enter = check_as_origin if base_url else _as_origin_or_test
    for root in roots:
        with _empty_caches(), allow_host(root.origin):
            enter(root, read)
    return urls


def _as_origin_or_test(
    root: SiteRoot, work: Callable[[SiteRoot], T], warn: Callable[[str], object] = logger.warning
) -> T:
    """Work for the origin, or else for the test's own tenant, which seldom has that host."""
    try:
        return check_as_origin(root, work, warn)
    except NoSuchSite as error:
        warn(f"{error} The test's own tenant stands in.")
    with site_locale(root.origin):
        return work(root)


def _sources(names: Iterable[str]) -> list[Registration]:
    for name in names:
        if not isinstance(name, str):
            known = ", ".join(registry.sources)
            raise TypeError(f"Pass each source by its name, not {name!r}. The names: {known}.")
    return list(dict.fromkeys(map(registry.named, names)) or registry.sources.values())


def _roots(base_url: str | None) -> list[SiteRoot]:
    if base_url is not None:
        return [parse_root(base_url)]
    # What Django's test client would be served.
    request = RequestFactory().get("/", secure=settings.SECURE_SSL_REDIRECT)
    return list(map(root_at, listed_origins() or [origin_of(request)]))


def _empty_caches() -> override_settings:
    """Hide what other tests have cached, such as whole pages, without deleting it."""
    prefix = secrets.token_hex(8)
    return override_settings(
        CACHES={alias: {**cache, "KEY_PREFIX": prefix} for alias, cache in settings.CACHES.items()}
    )
