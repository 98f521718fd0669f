"""What `sitemap_submit` and `sitemap_status` share."""

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from ..submit.calls import SubmitError, parse_endpoint
from ..submit.properties import parse_property
from .base import SitemapCommand


class ServiceCommand(SitemapCommand):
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
        """Each origin's index, with its property if one was named."""
        named = options["property"]
        urls = self.as_each(self.roots(options), lambda root: root.index_url)
        return {url: None if named is None else parse_property(named, url) for url in urls}

    def say(self, line: str) -> None:
        if not self.is_quiet:
            self.stdout.write(line)

    def note(self, line: str) -> None:
        if not self.is_quiet:
            self.stderr.write(line, self.style.WARNING)
