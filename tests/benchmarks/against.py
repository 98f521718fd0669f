"""`python -m tests.benchmarks.against`: the check with 1,000,000 URLs on each side, on SQLite."""

import gzip
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from io import StringIO
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import django

from .measure import megabytes, seed

ROWS, SECTION = 1_000_000, 50_000
MOST_SECONDS, MOST_MEGABYTES = 60, 150
ORIGIN = "https://www.site.test"
NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
# In each baseline, every so-manieth URL is one that the site does not list now.
CASES = {"one in 1,000 lost": 1000, "all lost": 1}


def prepare(folder):
    from tests.benchmarks.site.models import Product

    seed("Product", ROWS)
    for step in CASES.values():
        (baseline := Path(folder, str(step))).mkdir()
        rows = Product.objects.values_list("pk", "slug").iterator()
        names = [f"part-{number}.xml.gz" for number in range(ROWS // SECTION)]
        for name in names:
            entries = "".join(
                f"<url><loc>{ORIGIN}/{'products' if pk % step else 'old'}/{slug}/</loc>"
                "<lastmod>2026-01-08</lastmod></url>\n"
                for pk, slug in islice(rows, SECTION)
            )
            xml = f"<urlset {NAMESPACE}>{entries}</urlset>"
            (baseline / name).write_bytes(gzip.compress(xml.encode(), 1))
        files = "".join(f"<sitemap><loc>{ORIGIN}/{name}</loc></sitemap>" for name in names)
        (baseline / "sitemap.xml").write_text(f"<sitemapindex {NAMESPACE}>{files}</sitemapindex>")
    return {}


def check(baseline):
    from django.core.management import CommandError, call_command

    from sitemaps_app.sources import registry

    for name in set(registry.sources) - {"route"}:
        del registry.sources[name]
    with suppress(CommandError):  # A large loss fails the command.
        call_command("sitemap_check", "--format=json", against=baseline, stdout=(out := StringIO()))
    totals = json.loads(out.getvalue())["against"]
    return {**totals, "megabytes": megabytes("VmHWM"), "processor": time.process_time()}


def in_own_process(folder, *arguments):
    environment = {
        **os.environ,
        "DJANGO_SETTINGS_MODULE": "tests.benchmarks.site.settings",
        "DATABASE_URL": f"sqlite:///{folder}/db.sqlite3",
    }
    command = [sys.executable, "-m", __spec__.name, *arguments]
    return json.loads(subprocess.check_output(command, env=environment))


def main():
    print(f"{ROWS:,} URLs on each side. Targets: {MOST_SECONDS} s and {MOST_MEGABYTES} MB.")
    with TemporaryDirectory() as folder:
        in_own_process(folder, "prepare", folder)
        for name, step in CASES.items():
            started = time.perf_counter()
            found = in_own_process(folder, "check", f"{folder}/{step}")
            seconds = time.perf_counter() - started
            assert found["baseline"] == ROWS, found
            assert found["lost"] == found["added"] == ROWS // step, found
            is_met = seconds < MOST_SECONDS and found["megabytes"] < MOST_MEGABYTES
            print(
                f"{name:20}{seconds:.0f} s ({found['processor']:.0f} s of processor time), "
                f"{found['megabytes']:.0f} MB: {'met' if is_met else 'MISSED'}. "
                f"Load average: {os.getloadavg()[0]:.1f}"
            )


if __name__ == "__main__":
    if sys.argv[1:]:
        django.setup()
        print(json.dumps({"prepare": prepare, "check": check}[sys.argv[1]](*sys.argv[2:])))
    else:
        main()
