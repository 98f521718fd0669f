from __future__ import annotations

import time
from argparse import ArgumentParser
from collections import Counter
from typing import Any

from django.core.cache import caches
from django.core.cache.backends.dummy import DummyCache
from django.core.cache.backends.locmem import LocMemCache
from django.core.management.base import CommandError

from ... import background
from ...cache.budget import UNLIMITED, Budget
from ...cache.warm import CacheUnusable, Run
from ...conf import Origin, SiteRoot, listed_origins, setting
from ...sources.registry import Registration
from ..base import SitemapCommand


class Command(SitemapCommand):
    help = "Build the sitemap's XML files into the cache, so that no crawler has to wait for one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_sources(parser)
        self.add_base_url(parser)
        parser.add_argument("--force", action="store_true", help="Rebuild fresh files too.")
        parser.add_argument(
            "--enqueue", action="store_true", help="Hand each file to a background worker."
        )

    def handle(self, *args: Any, force: bool, enqueue: bool, **options: Any) -> None:
        started = time.monotonic()
        registrations, roots = self.sources(options), self.roots(options)
        self.verbosity = options["verbosity"]
        self.outcomes: dict[str, str] = {}

        due: list[str] = []
        again: dict[SiteRoot, set[Registration | None]] = {}

        def work(root: SiteRoot) -> None:
            own = [
                registration for registration in registrations if registration.is_on(root.origin)
            ]
            forced = again.get(root) or (own if force else ())
            # With --enqueue, every section is left to the workers.
            run = Run(root, forced=forced, budget=0 if enqueue else UNLIMITED, on_file=self._note)
            if enqueue:
                due.extend(self._plan(run, own))
            else:
                self._build(run, own)
                if run.store.unconfirmed:
                    again[root] = run.store.unconfirmed
            self.errors += run.store.failures.values()

        try:
            self._check_setup(roots[0].origin, enqueue=enqueue)
            with self.progress() as self.bar:
                self.for_each_origin(roots, work)
                self.for_each_origin(list(again), work)  # Files that would expire within seconds.
                for url in due:  # Outside the request: a queue's table is in no tenant's schema.
                    self._enqueue(url, force=force)
        except (CacheUnusable, background.TasksUnusable) as error:
            raise CommandError(error) from error
        if self.verbosity:
            counts = Counter(self.outcomes.values())
            kinds = (
                ["built", "enqueued", "fresh", "failed"]
                if enqueue
                else ["built", "fresh", "failed"]
            )
            tally = ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds)
            self.stdout.write(f"Sitemap files: {tally}, in {time.monotonic() - started:.1f} s.")

    def _build(self, run: Run, registrations: list[Registration]) -> None:
        self._expect(1 + sum(len(run.addresses(registration)) for registration in registrations))
        for registration in registrations:
            run.build_source(registration)
        run.store.budget = Budget(0)  # No other source is to be built.
        run.build_index()
        listed = [
            address for registration in registrations for address in run.addresses(registration)
        ]
        built = [address for address in listed if run.outcomes.get(address) == "built"]
        lost = sum(run.stored(address) is None for address in built)
        if lost:
            self.warn(
                f"The cache has already dropped {lost:,} of the {len(built):,} files just built. "
                "Give it more memory, or raise its MAX_ENTRIES option."
            )

    def _plan(self, run: Run, registrations: list[Registration]) -> list[str]:
        """Return the URLs of the files that workers have to build."""
        run.build_index()  # This caches the plans, which the workers then share.
        addresses = [
            address for registration in registrations for address in run.addresses(registration)
        ]
        self._expect(1 + len(addresses))
        due = []
        for address in addresses:
            url, cached = address.url(run.root), run.stored(address)
            if cached and cached.is_fresh:
                self._note(url, "fresh")
            else:
                due.append(url)
        return due

    def _enqueue(self, url: str, *, force: bool) -> None:
        # Defining a task loads the site's task backend, which a plain build does not need.
        from ...tasks import build_file

        try:
            result = build_file.enqueue(url, force=force)
        except Exception as error:
            raise CommandError(f"The backend in TASKS did not take {url}: {error}") from error
        if result.status == "FAILED":  # The immediate backend has run it already.
            self.errors.append(f"The task for {url} failed. The log says why.")
        self._note(url, "failed" if result.status == "FAILED" else "enqueued")

    def _check_setup(self, origin: Origin, *, enqueue: bool) -> None:
        listed = listed_origins()
        if listed and origin not in listed:
            raise CommandError(
                f"The site never serves sitemaps for {origin.url}, as SITEMAPS_BASE_URL lists "
                f"only {', '.join(each.url for each in listed)}. Leave out --base-url."
            )
        if enqueue:
            background.require_framework()
            if not background.runs_in_background():
                self.warn(
                    "No worker will get these tasks, as the default backend in TASKS is the "
                    "immediate or the dummy one."
                )
        alias = setting("SITEMAPS_CACHE")
        if isinstance(caches[alias], LocMemCache | DummyCache):
            self.warn(
                f"The cache {alias!r} is private to each process, so the site will not see these "
                "files. Set SITEMAPS_CACHE to a shared one: Redis, memcached, database or files."
            )

    def _expect(self, files: int) -> None:
        self.bar.total = (self.bar.total or 0) + files

    def _note(self, url: str, outcome: str) -> None:
        if outcome != "fresh" or url not in self.outcomes:
            self.outcomes[url] = outcome
        self.bar.update()
        if self.verbosity > 1:
            self.bar.clear()
            self.stdout.write(f"{outcome:8} {url}")
