"""Base classes for the app's management commands."""

from __future__ import annotations

import signal
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any, TypeVar

from django.core.management.base import BaseCommand, CommandError
from tqdm import tqdm

from ..anonymous import NoSuchSite, as_origin
from ..conf import SiteRoot, listed_origins, parse_root, root_at
from ..isolation import TimedOut
from ..robots import RulesUnavailable
from ..sources import registry
from ..sources.registry import Registration
from ..submit.calls import SubmitError, parse_endpoint
from ..submit.search_console import parse_property

T = TypeVar("T")


class SitemapCommand(BaseCommand):
    """Read source names and --base-url, collect errors, and show a progress bar."""

    is_quiet = False

    def run_from_argv(self, argv: list[str]) -> None:
        """Exit on SIGTERM as on Ctrl-C, so that temporary files and locks are removed."""
        earlier = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        try:
            super().run_from_argv(argv)
        finally:
            signal.signal(signal.SIGTERM, earlier)

    def execute(self, *args: Any, **options: Any) -> str | None:
        self.is_quiet = options.get("verbosity") == 0
        self.errors: list[str] = []  # Raised together, after the command has done what it can.
        output = super().execute(*args, **options)
        if self.errors:
            raise CommandError("\n".join(dict.fromkeys(self.errors)))
        return output

    def add_sources(self, parser: ArgumentParser) -> None:
        parser.add_argument("sources", nargs="*", metavar="source", help="Default: all of them.")

    def add_base_url(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--base-url",
            help="The site's origin, such as https://www.example.org. Default: SITEMAPS_BASE_URL.",
        )

    def sources(self, options: dict[str, Any]) -> list[Registration]:
        try:
            named = dict.fromkeys(map(registry.named, options.get("sources") or ()))
        except LookupError as error:
            raise CommandError(error) from None
        return list(named or registry.sources.values())

    def roots(self, options: dict[str, Any]) -> list[SiteRoot]:
        """Return the sites to work for: that of --base-url, or those in SITEMAPS_BASE_URL."""
        if options.get("base_url") is not None:
            try:
                roots = [parse_root(options["base_url"])]
            except ValueError as error:
                raise CommandError(f"--base-url: {error}.") from None
        else:
            roots = [root_at(origin) for origin in listed_origins()]
        if not roots:
            raise CommandError(
                "A command has no request to take the site's address from. Pass --base-url "
                "https://www.example.org, or list the origin in SITEMAPS_BASE_URL."
            )
        named = self.sources(options) if options.get("sources") else []
        for registration in named:
            if not any(registration.is_on(root.origin) for root in roots):
                urls = ", ".join(root.origin.url for root in roots)
                raise CommandError(
                    f"The only_on of the source {registration.name!r} leaves out {urls}."
                )
        return roots

    def for_each_origin(self, roots: list[SiteRoot], work: Callable[[SiteRoot], T]) -> list[T]:
        """Call `work` in an anonymous request for each origin. One that fails goes to `errors`."""
        results = []
        for root in roots:
            try:
                results.append(as_origin(root, work, self.warn))
            except (NoSuchSite, RulesUnavailable, TimedOut) as error:
                self.errors.append(str(error))
        return results

    def warn(self, text: str) -> None:
        self.stderr.write(f"Warning: {text}", self.style.WARNING)

    def progress(self, total: int | None = None, unit: str = "files") -> tqdm[Any]:
        # Django's wrapper would end each redraw with a line break, so tqdm gets the raw stream.
        is_shown = self.stderr.isatty() and not self.is_quiet
        return tqdm(
            total=total, unit=f" {unit}", file=sys.stderr, disable=not is_shown, leave=False
        )


class ServiceCommand(SitemapCommand):
    """Add the options for calling IndexNow or Search Console."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_base_url(parser)
        parser.add_argument("--endpoint", help="Another server to call, in place of the service's.")
        parser.add_argument(
            "--property",
            help="The Search Console property: https://www.example.org/ or sc-domain:example.org. "
            "Default: the account's property that holds the site.",
        )

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except SubmitError as error:
            raise CommandError(error) from None

    def endpoint(self, options: dict[str, Any]) -> str | None:
        return None if options["endpoint"] is None else parse_endpoint(options["endpoint"])

    def indexes(self, options: dict[str, Any]) -> dict[str, str | None]:
        """Map the URL of each origin's index to the property that --property names, or to None."""
        named = options["property"]
        urls = self.for_each_origin(self.roots(options), lambda root: root.index_url)
        return {url: None if named is None else parse_property(named, url) for url in urls}

    def say(self, line: str) -> None:
        if not self.is_quiet:
            self.stdout.write(line)

    def note(self, line: str) -> None:
        if not self.is_quiet:
            self.stderr.write(line, self.style.WARNING)
