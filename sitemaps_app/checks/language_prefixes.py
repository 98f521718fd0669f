"""Find robots rules that overlook the language prefix of i18n_patterns()."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage
from django.urls import LocalePrefixPattern, get_resolver
from django.utils import translation

from ..conf.robots import Rules
from ..protocol.robots.access import Access
from ..protocol.robots.reading import read_robots_txt
from .messages import message


def check_language_prefixes(name: str, rules: Rules) -> Iterator[CheckMessage]:
    robots = read_robots_txt(rules.text())
    missed: dict[str, str] = {}  # For each rule, a path that it leaves open.
    crawlers = [access for access in dict.fromkeys(map(robots.access, rules.agents)) if access]
    for resolver in get_resolver().url_patterns if crawlers else ():
        if isinstance(prefix := resolver.pattern, LocalePrefixPattern):
            for route in _routes(resolver):
                for access in crawlers:
                    rule = access.closing_rule(_path(route))
                    # Whoever disallows "/" and allows "/en/" has the prefix in mind.
                    if not rule or rule in ("/", "/*", *missed):
                        continue
                    if path := _open_translation(access, prefix, route):
                        missed[rule] = path
    for rule, path in missed.items():
        text = f"{name}: the rule {rule!r} misses {path}, which is under i18n_patterns()."
        hint = f"Add {f'/*{rule}'!r}, or the path in each language."
        yield message("W051", text, hint)


def _routes(resolver: Any) -> Iterator[tuple[Any, ...]]:
    """Yield, for each view, the patterns that lead to it."""
    for entry in resolver.url_patterns:
        for rest in _routes(entry) if hasattr(entry, "url_patterns") else [()]:
            yield entry.pattern, *rest


def _path(route: tuple[Any, ...]) -> str:
    return "/" + "".join(str(pattern).strip("^$") for pattern in route)


def _open_translation(access: Access, prefix: Any, route: tuple[Any, ...]) -> str | None:
    for code, _ in settings.LANGUAGES:
        # To activate a language loads its catalogs, so only one that looks open is tried.
        if not access.closing_rule(f"/{code}{_path(route)}"):
            with translation.override(code):
                if not access.closing_rule(path := _path((prefix, *route))):
                    return path
    return None
