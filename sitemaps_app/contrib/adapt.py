"""Register a django.contrib.sitemaps class or mapping, and check that it can work."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from inspect import getattr_static
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib import sitemaps
from django.contrib.sitemaps import GenericSitemap
from django.db.models import Manager, Model, QuerySet
from django.template.loader import get_template
from django.urls import get_resolver

from ..anonymous import request_for
from ..conf import Origin, site_locale, trial_origin
from ..formats import limits
from ..formats.values import (
    X_DEFAULT,
    clean_changefreq,
    clean_language,
    clean_priority,
    code_of,
    one_line,
    quoted,
    spell_date,
)
from ..rows.batch import FAILED
from ..rows.readers import RowReader
from ..sources.discovery import (
    probe,
    without_database,
)
from ..sources.kinds import CheckResult, SourceKind
from ..sources.registry import Registration
from .sitemaps import (
    KEYS_PER_PAGE,
    ItemSource,
    PagedSource,
    SitemapSource,
    is_a_sitemap,
    joined,
    make_sitemap,
    most_languages,
    overrides,
)

logger = logging.getLogger("sitemaps_app")

KEYWORDS = (
    *("only_on", "depends_on", "watch", "timeout", "limit"),
    *("feed_title", "feed_limit", "advertise_feed"),
)

_REWRITE_HINT = (
    "To keep what it adds, write the source as a ModelSource, which has images and videos."
)

# A class that overrides any of these, even a private one, makes its entries in its own way.
_PAGING_METHODS = ("get_urls", "_urls", "paginator", "_items", "_location", "_get")


def adapt(
    declared: Any, name: str, model: type[Model] | None, keywords: dict[str, Any]
) -> Registration:
    """Return the registration for a `Sitemap`, from what can be learnt of it at start-up."""
    # If making an instance takes a query, inspect the class instead.
    sitemap = probe(lambda: make_sitemap(declared, request_for(trial_origin())), declared)
    limit = keywords["limit"] if "limit" in keywords else probe(lambda: sitemap.limit)
    if model is None and keywords.get("watch", True):
        items = probe(lambda: sitemap.items())
        model = items.model if isinstance(items, QuerySet | Manager) else None

    is_paged = (
        not is_a_sitemap(sitemap)
        or overrides(sitemap, *_PAGING_METHODS)
        or type(limit) is not int
        # Our sections keep an item's languages together, which Django's pages need not.
        or limit < probe(lambda: most_languages(sitemap), 1)
        or probe(lambda: _has_odd_language(sitemap), False)
    )
    base: type[SitemapSource] = PagedSource if is_paged else ItemSource
    own = sitemap if hasattr(sitemap, "__qualname__") else type(sitemap)
    body = {
        **{key: value for key, value in keywords.items() if key in KEYWORDS},
        "declared": staticmethod(declared),
        "page_size": keywords.get("limit") if is_paged else None,
        "limit": limits.MAX_ENTRIES if is_paged else min(limit, limits.MAX_ENTRIES),
        "__module__": own.__module__,
    }
    source_class = type(own.__name__, (base,), body)
    label = f"{own.__module__}.{own.__qualname__}"
    kind = PagedKind() if is_paged else ItemKind()
    sender = own if isinstance(own, type) else None
    return Registration(name, source_class, model, label, tuple(keywords), kind, sender)


def default_name(declared: Any) -> str:
    """Return the source name for a `Sitemap` that was registered without one."""
    kind = declared if isinstance(declared, type) else type(declared)
    if type(declared) is GenericSitemap:
        return str(declared.queryset.model.__name__)
    # Wagtail's class is called just "Sitemap", so use the package's name.
    return kind.__module__.partition(".")[0] if kind.__name__ == "Sitemap" else kind.__name__


class MappingKind(SourceKind):
    """Stand for a mapping whose keys are read when the index is built."""

    has_attributes = False

    def check(self, registration: Any) -> Iterator[CheckResult]:
        return _check_keywords(registration)


class SitemapKind(SourceKind):
    """Define what the two kinds of source that wrap a `Sitemap` have in common."""

    has_attributes = False

    def latest_date(self, source: SitemapSource) -> list[Any] | None:
        return source.own_latest

    def check(self, registration: Any) -> Iterator[CheckResult]:
        return check_sitemap(registration)


class ItemKind(SitemapKind):
    """Build a `Sitemap` from its `items()`, like any other source."""

    translates_all = False
    max_lastmod_calls = limits.MAX_ENTRIES  # Django reads every row for that date.

    def language_order(self, source: ItemSource) -> Sequence[str]:
        return list(source.sitemap._languages())

    def finish_locations(
        self, source: ItemSource, values: Sequence[Any], origin: Origin
    ) -> Sequence[Any]:
        """Put the class's protocol and domain in front of each location, as Django does."""
        root = source.root_of(origin)
        if root == origin.url and set(map(type, values)) == {str}:
            lines = "\n" + "\n".join(values)
            if lines.count("\n") == lines.count("\n/") and "\n//" not in lines:
                return values  # Plain paths are cleaned a batch at a time.
        return [v if v is None or v is FAILED else joined(root, str(v)) for v in values]

    def finish_links(self, source: ItemSource, all_links: list[dict[str, str]]) -> None:
        sitemap, code = source.sitemap, settings.LANGUAGE_CODE
        for links in all_links if sitemap.x_default or not sitemap.alternates else ():
            if not sitemap.alternates:
                links.clear()
            elif default_url := next(
                (url for own, url in links.items() if own.lower() == code.lower()), ""
            ):
                links[X_DEFAULT] = default_url.replace(f"/{code}/", "/", 1)

    def extensions(self, source: ItemSource, rows: RowReader) -> set[str]:
        has_links = source.sitemap.i18n and source.sitemap.alternates
        return ({"xhtml"} if has_links else set()) | ({"image"} if source.images else set())


class PagedKind(SitemapKind):
    """Build a `Sitemap` from the pages that its `get_urls()` gives."""

    section_size = KEYS_PER_PAGE

    def extensions(self, source: SitemapSource, rows: RowReader) -> set[str]:
        return {"xhtml", "image"}


def check_sitemap(registration: Registration) -> Iterator[CheckResult]:
    """Check what a `Sitemap` needs, and warn of what has no effect here.

    docs/migrating.md lists the ids.
    """
    yield from _check_keywords(registration)
    source: Any = registration.create(trial_origin())
    with site_locale(), without_database() as refusals:
        findings = list(_check_instance(registration, source, refusals))
    yield from findings
    if template := _custom_template(source.declared):
        yield "W202", f"The template {template} is not used.", _REWRITE_HINT


def _check_instance(
    registration: Registration, source: Any, refusals: list[None]
) -> Iterator[CheckResult]:
    try:
        sitemap = source.sitemap
    except Exception as error:
        if not refusals:
            hint = "Register an instance, or let __init__() take no argument but request."
            yield "E202", f"It cannot be made: {one_line(error)}.", hint
            return
        sitemap = source.declared
    else:
        yield from _check_constants(sitemap)
    for name in ("template_name", "images", "videos"):
        is_read = name == "images" and callable(getattr_static(sitemap, name, None))
        if name in dir(sitemap) and not is_read:
            yield "W203", f"{name} is for a custom template, and has no effect here.", _REWRITE_HINT


def _check_constants(sitemap: Any) -> Iterator[CheckResult]:
    def clean_protocol(value: Any) -> None:
        if str(value).lower() not in ("http", "https"):
            raise ValueError(f"{quoted(value)} is not 'https' or 'http'")

    def clean_limit(value: Any) -> None:
        if not value or int(value) < 1:
            raise ValueError(f"{quoted(value)} is not a number from 1 up")

    for name, clean in (
        ("lastmod", spell_date),
        ("changefreq", clean_changefreq),
        ("priority", clean_priority),
        ("protocol", clean_protocol),
        ("limit", clean_limit),
    ):
        value = vars(sitemap).get(name, getattr(type(sitemap), name, None))
        is_constant = not callable(value) and not hasattr(value, "__get__")
        is_needed = name == "limit" and isinstance(sitemap, sitemaps.Sitemap)
        try:
            if is_constant and (is_needed or value not in (None, "")):
                clean(value)
        except (TypeError, ValueError) as error:
            yield "E116", f"{name}: {error}.", "Correct the value on the Sitemap."


def _custom_template(declared: Any) -> str | None:
    """Return the template that the site uses in place of Django's for this `Sitemap`, if any."""
    with suppress(Exception):  # Other checks report a broken engine or URLconf.
        for options in _view_options(get_resolver(settings.ROOT_URLCONF)):
            given = options.get("sitemaps")
            if given and "template_name" in options and declared in given.values():
                return quoted(options["template_name"])
    for name in ("sitemap.xml", "sitemap_index.xml"):
        with suppress(Exception):
            template: Any = get_template(name)
            if not Path(template.origin.name).is_relative_to(Path(sitemaps.__file__).parent):
                return str(template.origin.name)
    return None


def _view_options(resolver: Any) -> Iterator[dict[str, Any]]:
    for pattern in resolver.url_patterns:
        if hasattr(pattern, "url_patterns"):
            yield from _view_options(pattern)
        else:
            yield pattern.default_args


def _has_odd_language(sitemap: Any) -> bool:
    """Return True if a language is no valid code. Django activates any, such as "sr@latin"."""
    languages = list(sitemap._languages()) if sitemap.i18n else []
    try:
        for language in languages:
            clean_language(code_of(language))
    except ValueError:
        return True
    return False


def _check_keywords(registration: Registration) -> Iterator[CheckResult]:
    for name in registration.keywords:
        if name not in KEYWORDS:
            hint = f"Set it on the Sitemap class. The keywords here: name, {', '.join(KEYWORDS)}."
            yield "E201", f"The keyword {name!r} does not apply to a Sitemap.", hint
