from argparse import ArgumentParser
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from ...audit.baseline import Baseline, BaselineError
from ...audit.changes import find_changes
from ...blocking import blocks_every_host, blocks_every_origin, indexnow_key, is_blocked
from ...conf import Origin, SiteRoot, setting
from ...export.manifest import MANIFEST_NAME
from ...formats.values import one_line, several
from ...sources.registry import Registration
from ...submit import indexnow
from ...submit.calls import SubmitError
from ...submit.search_console import SearchConsole
from ...submit.since import changed_since, parse_since
from ..base import ServiceCommand

# For each origin, its index's URL and the URLs to send.
URLsByIndex = list[tuple[str, list[str]]]


class Command(ServiceCommand):
    help = "Send changed URLs to IndexNow, or submit the index to Google Search Console."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "service", type=lambda name: name.strip().lower(), choices=["indexnow", "google"]
        )
        self.add_sources(parser)
        parser.add_argument(
            "--since", help="For IndexNow: how far back lastmod may lie, as 2h, 7d or 2026-01-31."
        )
        parser.add_argument(
            "--against",
            action="append",
            metavar="BASELINE",
            help="For IndexNow: send what was added, changed or removed since this export's "
            "folder, or any other baseline of sitemap_check. May be repeated.",
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="Print what would be sent, and send nothing."
        )
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if options["service"] == "google":
            self._google(options)
        else:
            self._indexnow(options)

    def roots(self, options: dict[str, Any]) -> list[SiteRoot]:
        """Leave out the origins that crawlers are kept from. A dry run may still show those."""
        roots = super().roots(options)
        blocked = [root for root in roots if is_blocked(root.origin.host)]
        if not blocked:
            return roots
        urls = ", ".join(root.origin.url for root in blocked)
        text = f"SITEMAPS_BLOCK_CRAWLERS blocks {urls}, so nothing is sent from there."
        if blocked == roots and not options["dry_run"]:
            raise CommandError(text)
        self.note(text)
        return [root for root in roots if root not in blocked] or roots

    def _google(self, options: dict[str, Any]) -> None:
        if options["since"] is not None or options["against"] or options["sources"]:
            raise CommandError(
                "Google is sent the whole index. Leave out --since, --against and any source."
            )
        if blocks_every_host():
            raise CommandError("SITEMAPS_BLOCK_CRAWLERS is on, so Google may not read the index.")
        indexes, endpoint = self.indexes(options), self.endpoint(options)
        if options["dry_run"]:
            for url, site in indexes.items():
                self.stdout.write(f"Would submit {url} to {site or 'the property that holds it'}.")
            return
        self._submit(indexes, SearchConsole(endpoint))

    def _submit(self, indexes: Mapping[str, str | None], console: SearchConsole) -> None:
        """Submit each index to the property named for it, or else to the one that holds it."""
        for url, named in indexes.items():
            try:
                site = named or console.find_property(url)
                console.submit(site, url)
            except SubmitError as error:
                self.errors.append(f"{url} was not submitted. {error}")
            else:
                self.say(f"Submitted {url} to {site}.")

    def _indexnow(self, options: dict[str, Any]) -> None:
        if options["property"] is not None:
            raise CommandError("--property is for Google. Leave it out.")
        against = list(several(options["against"]))
        has_since = options["since"] is not None
        if has_since == bool(against):  # Both, or neither.
            raise CommandError(
                "IndexNow takes only what changed. Say since when, with either --since 2h or "
                "--against an export's folder."
            )
        since = None if against else parse_since(str(options["since"]))
        endpoint, registrations = self.endpoint(options), self.sources(options)
        key = indexnow_key()
        if key is None:
            if not options["dry_run"]:
                raise CommandError(_why_off())
            self.note(_why_off())

        if since:
            changes = self.for_each_origin(
                self.roots(options),
                lambda root: (root.index_url, self._since(registrations, root.origin, since)),
            )
        else:
            changes = self._against(against, options)

        start = since.isoformat(" ") if since else "the baseline"
        if key is None or options["dry_run"]:
            self._print_urls(changes, start)
        else:
            self._send(changes, start, key, endpoint)

    def _print_urls(self, changes: URLsByIndex, start: str) -> None:
        urls = [url for _, origin_urls in changes for url in origin_urls]
        for url in urls:
            self.stdout.write(url)
        self.say(f"Would send {_count_of_urls(len(urls))} changed since {start} to IndexNow.")

    def _send(self, changes: URLsByIndex, start: str, key: str, endpoint: str | None) -> None:
        count, is_key_pending = 0, False
        for index_url, urls in changes:
            outcome = indexnow.send(urls, index_url, key, endpoint)
            count += outcome.sent
            is_key_pending |= outcome.is_key_pending
            self.errors += outcome.errors
        pending = " It has yet to check the key." if is_key_pending else ""
        self.say(f"Sent {_count_of_urls(count)} changed since {start} to IndexNow.{pending}")

    def _against(self, values: list[Any], options: dict[str, Any]) -> URLsByIndex:
        """Return each origin's index URL, with the URLs that differ from the baseline."""
        if options["sources"]:
            raise CommandError("--against needs every source, as any may list a URL. Name none.")
        if not self.sources(options):
            raise CommandError("No sitemap source is registered. Register one in a sitemaps.py.")
        roots = self.roots(options)
        # A new site's first export has no pages. Any other empty baseline is probably a mistake.
        baseline = Baseline(
            values,
            compare_paths=options["base_url"] is not None,
            may_be_empty=all(map(_is_export, values)),
        )

        def compare(root: SiteRoot) -> tuple[str, list[str]]:
            urls, errors = find_changes(baseline, root.origin)
            if errors:
                self.errors += [*errors, f"So no removed URL of {root.origin.url} is sent."]
            return root.index_url, urls

        with closing(baseline):
            try:
                baseline.read(roots, lambda what, count: None)
            except BaselineError as error:
                raise CommandError(f"--against: {error}. Nothing was sent.") from None
            if count := baseline.invalid_count:
                self.note(f"Invalid entries: {count:,}. The first is in {baseline.first_invalid}.")
            others = [root for root in roots if not baseline.covers(root.origin.url)]
            if others:
                urls = ", ".join(root.origin.url for root in others)
                self.note(f"Left out, having no page in the baseline: {urls}.")
            return self.for_each_origin([root for root in roots if root not in others], compare)

    def _since(
        self, registrations: list[Registration], origin: Origin, since: datetime
    ) -> list[str]:
        urls, undated = [], []
        for registration in (each for each in registrations if each.is_on(origin)):
            try:
                found = changed_since(registration, origin, since)
            except Exception as error:  # The other sources are still worth sending.
                self.errors.append(f"The source {registration.name!r} failed: {one_line(error)}")
                continue
            urls += found or []
            if found is None:
                undated.append(registration.name)
        if undated:
            self.note(f"Left out, having no lastmod: {', '.join(undated)}.")
        return list(dict.fromkeys(urls))


def _count_of_urls(count: int) -> str:
    return "1 URL" if count == 1 else f"{count:,} URLs"


def _is_export(value: object) -> bool:
    with suppress(OSError, RuntimeError):  # Reading the baseline reports a bad path.
        return Path(str(value).strip(), MANIFEST_NAME).expanduser().is_file()
    return False


def _why_off() -> str:
    if settings.DEBUG:
        return "IndexNow is off while DEBUG is on."
    if blocks_every_origin():
        return "IndexNow is off while SITEMAPS_BLOCK_CRAWLERS blocks the site."
    if not setting("SITEMAPS_BASE_URL"):
        return "IndexNow is off. Set SITEMAPS_BASE_URL: without it, the key file is not served."
    return "IndexNow is off. Set SITEMAPS_INDEXNOW_KEY to 8 to 128 letters, digits and dashes."
