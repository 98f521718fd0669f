"""What a `Sitemap` needs, and what of it cannot carry over. docs/migrating.md lists the ids."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from inspect import getattr_static
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib import sitemaps
from django.template.loader import get_template
from django.urls import get_resolver

from ..conf.origins import site_locale, trial_origin
from ..protocol.entries.dates import spell_date
from ..protocol.entries.hints import clean_changefreq, clean_priority
from ..protocol.entries.text import one_line, quoted
from ..sources.kinds import CheckResult
from ..sources.probing import without_database
from ..sources.registry import Registration

KEYWORDS = (
    *("only_on", "depends_on", "watch", "timeout", "limit"),
    *("feed_title", "feed_limit", "advertise_feed"),
)

_REWRITE = "To keep what it adds, write the source as a ModelSource, which has images and videos."


def check_sitemap(registration: Registration) -> Iterator[CheckResult]:
    for name in registration.keywords:
        if name not in KEYWORDS:
            hint = f"Set it on the Sitemap class. The keywords here: name, {', '.join(KEYWORDS)}."
            yield "E201", f"The keyword {name!r} does not apply to a Sitemap.", hint
    source: Any = registration.create(trial_origin())
    with site_locale(), without_database() as refusals:
        findings = list(_inspect(registration, source, refusals))
    yield from findings
    if template := _custom_template(source.declared):
        yield "W202", f"The template {template} is not used.", _REWRITE


def _inspect(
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
        yield from _constants(sitemap)
    for name in ("template_name", "images", "videos"):
        is_read = name == "images" and callable(getattr_static(sitemap, name, None))
        if name in dir(sitemap) and not is_read:
            yield "W203", f"{name} is for a custom template, and has no effect here.", _REWRITE


def _constants(sitemap: Any) -> Iterator[CheckResult]:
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
    """A template that the site puts in the place of Django's, or gives to its view for this."""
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
