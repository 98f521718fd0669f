"""What the commands share: source names, origins and a progress bar."""

from __future__ import annotations

import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from tqdm import tqdm

from .. import registry
from ..origins import Origin, listed_origins, parse_origin
from ..registry import Registration


class SitemapCommand(BaseCommand):
    is_quiet = False

    def execute(self, *args: Any, **options: Any) -> str | None:
        self.is_quiet = options.get("verbosity") == 0
        return super().execute(*args, **options)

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

    def origins(self, options: dict[str, Any]) -> list[Origin]:
        if options.get("base_url") is not None:
            try:
                return [parse_origin(options["base_url"])]
            except ValueError as error:
                raise CommandError(f"--base-url: {error}.") from None
        if origins := list(dict.fromkeys(listed_origins())):
            return origins
        raise CommandError(
            "A command has no request to take the site's address from. Pass --base-url "
            "https://www.example.org, or list the origin in SITEMAPS_BASE_URL."
        )

    def progress(self, total: int | None = None, unit: str = "files") -> tqdm[Any]:
        # Django's wrapper would end each redraw with a line break, so tqdm gets the raw stream.
        is_shown = self.stderr.isatty() and not self.is_quiet
        return tqdm(
            total=total, unit=f" {unit}", file=sys.stderr, disable=not is_shown, leave=False
        )
