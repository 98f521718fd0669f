from __future__ import annotations

import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from typing import Any

from django.core.management.base import CommandError

from ...audit.baseline import Baseline, BaselineError
from ...audit.kinds import Kind, Level, parse_kinds
from ...audit.lost_pages import MAX_LOST_PAGES
from ...audit.output import json_lines, summary_line, text_lines
from ...audit.report import Progress, Report
from ...audit.run import DEFAULT_PAGES, audit, parse_pages
from ...conf import SiteRoot
from ...formats.values import several
from ..base import SitemapCommand


class Command(SitemapCommand):
    help = "Build the sitemaps afresh, and report what a search engine would object to."

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_sources(parser)
        self.add_base_url(parser)
        parser.add_argument(
            "--pages",
            metavar="N",
            help='How many pages of each source to render: a number, 0 or "all". '
            f"Default: {DEFAULT_PAGES}. With --against, also the most lost pages that are "
            f"rendered; more are an error. Default: {MAX_LOST_PAGES:,}.",
        )
        parser.add_argument(
            "--against",
            action="append",
            metavar="BASELINE",
            help="Report what is listed there and no longer here: the URL of an index or a "
            "robots.txt, a saved sitemap or CSV, or an export's folder. May be repeated.",
        )
        parser.add_argument(
            "--ignore",
            action="append",
            metavar="KIND",
            help="Only count findings of this kind, such as same-lastmod. May be repeated.",
        )
        parser.add_argument("--strict", action="store_true", help="Fail on warnings too.")
        parser.add_argument(
            "--format",
            type=lambda text: text.strip().lower(),
            choices=["text", "json"],
            default="text",
            help="text shows a few examples of each kind of finding; json gives them all.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        pages, lost_pages = self._page_limits(options["pages"])
        ignored = self._ignored_kinds(options["ignore"])
        registrations, roots = self.sources(options), self.roots(options)
        if not registrations:
            raise CommandError("No sitemap source is registered. Register one in a sitemaps.py.")
        against = list(several(options["against"]))
        if against and options["sources"]:
            raise CommandError("--against needs every source, as any may list a URL. Name none.")

        # The stack keeps the report open for printing, after the progress bar has gone.
        with ExitStack() as stack:
            # A print() in a view must not end up in the report.
            with self._progress_by_unit() as progress, redirect_stdout(sys.stderr):
                baseline = None
                if against:
                    baseline = Baseline(against, compare_paths=options["base_url"] is not None)
                    stack.enter_context(closing(baseline))
                    self._read(baseline, roots, progress)
                run = audit(
                    registrations,
                    roots,
                    pages,
                    progress,
                    baseline=baseline,
                    lost_pages=lost_pages,
                    seek_unlisted=True,
                    ignored=ignored,
                )
                report = stack.enter_context(run)
            self._print(report, options)
            if not report.passes(strict=options["strict"]):
                raise CommandError(summary_line(report))

    def _page_limits(self, value: object) -> tuple[int | None, int | None]:
        """Return how many pages of each source to render, and how many lost ones. None is all."""
        if value is None:
            return DEFAULT_PAGES, MAX_LOST_PAGES
        try:
            pages = parse_pages(value)
        except ValueError as error:
            raise CommandError(f"--pages: {error}.") from None
        return pages, pages

    def _ignored_kinds(self, values: object) -> set[Kind]:
        try:
            return parse_kinds(values)
        except ValueError as error:
            raise CommandError(f"--ignore: {error}") from None

    def _read(self, baseline: Baseline, roots: Sequence[SiteRoot], progress: Progress) -> None:
        try:
            baseline.read(roots, progress)
        except BaselineError as error:
            raise CommandError(f"--against: {error}.") from None

    @contextmanager
    def _progress_by_unit(self) -> Iterator[Progress]:
        """Show one bar, which starts afresh when the unit changes, as from entries to pages."""
        with self.progress(unit="entries") as bar:

            def advance(unit: str, count: int) -> None:
                if not bar.disable and bar.unit != f" {unit}":
                    bar.unit = f" {unit}"
                    bar.reset()
                bar.update(count)

            yield advance

    def _print(self, report: Report, options: dict[str, Any]) -> None:
        is_ok = report.passes(strict=options["strict"])
        if options["format"] == "json":
            for line in json_lines(report, strict=options["strict"]):
                self.stdout.write(line)
        elif options["verbosity"] or not is_ok:
            for line in text_lines(report, is_verbose=options["verbosity"] > 1, paint=self._paint):
                self.stdout.write(line)
            if is_ok:
                self.stdout.write(self.style.SUCCESS(summary_line(report)))

    def _paint(self, level: Level, text: str) -> str:
        styles = {"error": self.style.ERROR, "warning": self.style.WARNING}
        return styles[level](text) if level in styles else text
