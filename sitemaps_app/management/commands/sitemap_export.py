from __future__ import annotations

import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files.storage import FileSystemStorage, Storage, storages
from django.core.management.base import CommandError

from ...cache.budget import UNLIMITED
from ...cache.warm import CacheUnusable, Run
from ...conf import INDEX, SiteRoot
from ...export.files import Export, private_cache
from ...export.manifest import MANIFEST_NAME, BadManifest, read_manifest
from ...export.publishing import publish
from ...export.storage import ExportStorage
from ...formats import limits
from ...formats.values import one_line
from ...sources import registry
from ..base import SitemapCommand


class Command(SitemapCommand):
    help = "Write the sitemap as static files, to a directory or to a Django storage."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", nargs="?", help="It is made if it is missing.")
        parser.add_argument("--storage", metavar="ALIAS", help="A key of STORAGES.")
        parser.add_argument("--gzip", action="store_true", help="Add the .xml.gz spellings.")
        self.add_base_url(parser)

    def handle(self, *args: Any, directory: Any, storage: str | None, **options: Any) -> None:
        directory, alias = str(directory or "").strip(), (storage or "").strip()
        if bool(directory) == bool(alias):
            raise CommandError("Give either a directory or --storage ALIAS.")
        root, *others = self.roots(options)
        if others:
            raise CommandError(
                "SITEMAPS_BASE_URL lists several origins, and an export holds one. Choose it, as "
                f"in --base-url {root.origin.url}, and give each a directory or storage of its own."
            )
        label = directory or f"the storage {alias!r}"
        with _explain_errors(label):
            destination = ExportStorage(_directory(directory) if directory else _storage(alias))
            with destination.locked():
                self._export(root, destination, label, options)

    def _export(
        self, root: SiteRoot, destination: ExportStorage, label: str, options: dict[str, Any]
    ) -> None:
        started, earlier = time.monotonic(), read_manifest(destination)
        if not registry.sources and any(name.startswith("sitemap-") for name in earlier.digests):
            raise CommandError(
                f"No sitemap source is registered, so this would empty the export in {label}. "
                "Register one in a sitemaps.py."
            )

        counts: Counter[str] = Counter()
        with self.progress() as bar, private_cache() as cache:

            def build(root: SiteRoot) -> Export:
                run = Run(
                    root, cache=cache, budget=UNLIMITED, on_file=lambda url, outcome: bar.update()
                )
                return Export(run, earlier, lambda name: destination.read(name, limits.MAX_BYTES))

            built = self.for_each_origin([root], build)
            if not built:
                return
            [export] = built
            bar.reset()
            for name, outcome in publish(export, destination, with_gzip=options["gzip"]):
                counts[outcome] += 1
                bar.update()
                if options["verbosity"] > 1:
                    bar.clear()
                    self.stdout.write(f"{outcome:9} {name}")

        if destination.deleted_first - {MANIFEST_NAME}:
            self.warn(
                f"{label} does not overwrite, so each changed file was missing for a moment. "
                "With django-storages, turn on file_overwrite."
            )
        if options["verbosity"]:
            seconds = time.monotonic() - started
            self.stdout.write(f"Sitemap files: {_tally(counts)}, in {seconds:.1f} s.")
        if export.failures:
            raise CommandError(
                "\n".join([*export.failures, "What failed keeps its earlier files."])
            )


def _tally(counts: Counter[str]) -> str:
    kinds = ["written", "unchanged", "removed"]
    if counts["kept"]:
        kinds.append("kept")
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds)


def _directory(text: str) -> Storage:
    if "://" in text:
        raise CommandError(f"{text} is not a directory. Add it to STORAGES, and use --storage.")
    path = Path(text).expanduser()
    if path.is_file() or path.name.lower() == INDEX:
        raise CommandError(f"{text} is a file's name. Give the directory for {INDEX} and the rest.")
    path.mkdir(parents=True, exist_ok=True)  # Before the long work, should it be impossible.
    return FileSystemStorage(path)


def _storage(alias: str) -> Storage:
    known = list(settings.STORAGES)
    alike = [alias] if alias in known else [each for each in known if each.lower() == alias.lower()]
    if len(alike) != 1:
        raise CommandError(f"STORAGES has no {alias!r}. The known ones: {', '.join(known)}.")
    return storages[alike[0]]


@contextmanager
def _explain_errors(label: str) -> Iterator[None]:
    try:
        yield
    except CommandError:
        raise
    except BadManifest as error:
        raise CommandError(f"In {label}, {error}") from error
    except CacheUnusable as error:
        raise CommandError("The temporary directory failed. Free it, or set TMPDIR.") from error
    except Exception as error:  # Each storage has errors of its own.
        raise CommandError(f"Could not export to {label}: {one_line(error)}") from error
