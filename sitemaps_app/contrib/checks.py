"""Check that a django.contrib.sitemaps class can work. docs/migrating.md lists the ids."""

from collections.abc import Iterator
from contextlib import suppress
from inspect import getattr_static
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib import sitemaps
from django.template.loader import get_template
from django.urls import get_resolver

from ..conf import site_locale, trial_origin
from ..formats.values import clean_changefreq, clean_priority, one_line, quoted, spell_date
from ..sources.base import NewsSource
from ..sources.discovery import without_database
from ..sources.kinds import CheckResult
from ..sources.registry import Registration
from .instances import is_wagtails
from .sitemaps import SOURCE_KEYWORDS

_KEYWORDS = (*SOURCE_KEYWORDS, "i18n")
# What is read from a Sitemap, besides the attributes that Django's base class has.
_OPTIONAL_ATTRIBUTES = ("lastmod", "changefreq", "priority", "images")
# A Sitemap may have attributes of these names for its own use, so they get only a warning.
_IGNORED_ON_A_CLASS = ("only_on", "depends_on", "advertise_feed", "listed_from", "listed_until")

_REWRITE_HINT = (
    "To keep what it adds, write the source as a ModelSource, which has images and videos."
)


def check_sitemap(registration: Registration) -> Iterator[CheckResult]:
    """Check what a `Sitemap` needs, and warn of what has no effect here."""
    yield from check_keywords(registration)
    source: Any = registration.create(trial_origin())
    with site_locale(), without_database() as refusals:
        findings = list(_check_instance(registration, source, refusals))
    yield from findings
    template = _custom_template(source.declared)
    if template:
        yield "W202", f"The template {template} is not used.", _REWRITE_HINT


def check_keywords(registration: Registration) -> Iterator[CheckResult]:
    """Check the keywords that were given to `register()`."""
    for name in registration.keywords:
        if name not in _KEYWORDS:
            yield "E201", f"The keyword {name!r} does not apply to a Sitemap.", _where_it_goes(name)


def _where_it_goes(name: str) -> str:
    """Return the hint for an option that was given in the wrong place."""
    if name in _KEYWORDS:
        return f"Pass {name}= to register()."
    if name in _OPTIONAL_ATTRIBUTES or hasattr(sitemaps.Sitemap, name):
        return "Set it on the Sitemap class."
    if hasattr(NewsSource, name):
        return f"Register the model in place of the Sitemap: register(YourModel, {name}=...)."
    return f"The keywords here: name, {', '.join(_KEYWORDS)}."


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
        if "i18n" in registration.keywords:
            yield from _check_i18n_keyword(sitemap)
    yield from _check_ignored_attributes(sitemap)


def _check_i18n_keyword(sitemap: Any) -> Iterator[CheckResult]:
    if sitemap.i18n not in (True, False):
        yield "E116", f"i18n is {quoted(sitemap.i18n)}.", "Give True or False."
    elif sitemap.i18n and is_wagtails(sitemap):
        hint = "Register it apart, without i18n. WAGTAIL_I18N_ENABLED decides its languages."
        yield "E201", "The keyword 'i18n' does not apply to Wagtail's Sitemap.", hint


def _check_ignored_attributes(sitemap: Any) -> Iterator[CheckResult]:
    if getattr_static(sitemap, "split_by", None) is not None:
        yield "E203", "split_by has no effect on a Sitemap.", _where_it_goes("split_by")
    for name in _IGNORED_ON_A_CLASS:
        value = getattr_static(sitemap, name, None)
        if value is not None and not hasattr(value, "__get__"):  # A method is the class's helper.
            yield "W204", f"{name} has no effect on a Sitemap.", _where_it_goes(name)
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
