"""`make bench`: this app against its peers, on SQLite and, given POSTGRES_URL, on PostgreSQL."""

import json
import os
import platform
import subprocess
import sys
from tempfile import TemporaryDirectory

import django

SECTION = 50_000


def run(database, *arguments):
    env = {
        **os.environ,
        "DATABASE_URL": database,
        "DJANGO_SETTINGS_MODULE": "tests.benchmarks.site.settings",
    }
    command = [sys.executable, "-m", "tests.benchmarks.measure", *map(str, arguments)]
    return json.loads(subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout)


def table(database):
    """Yield the work, its figure, what it is compared with, and whether the target is met."""

    def fetch(path, entries, runs, *source):
        result = run(database, "fetch", path, runs, *source)
        assert result["entries"] == entries, (path, result)
        return result

    def faster(work, ours, peer_name, peer, target):
        ratio = peer["seconds"] / ours["seconds"]
        comparison = f"{ratio:.1f} times as fast as {peer_name} ({peer['seconds']:.3f} s)"
        return work, f"{ours['seconds']:.3f} s", comparison, f"{target} times", ratio >= target

    def near(work, ours, other_name, other, target, unit="seconds"):
        ratio, sign = ours[unit] / other[unit], "s" if unit == "seconds" else "MB"
        comparison = f"{ratio:.0%} of {other_name} ({other[unit]:.3g} {sign})"
        return work, f"{ours[unit]:.3g} {sign}", comparison, f"{target:.0%}", ratio <= target

    def small(work, ours, target):
        return work, f"{ours['memory']:.0f} MB", "", f"{target} MB", ours["memory"] < target

    run(database, "seed", "Product", 1_000_000)
    run(database, "seed", "Translated", 10_000)

    contrib = fetch("/django/all.xml", SECTION, 3)
    lxml = fetch("/django-sitemaps.xml", SECTION, 3)
    route = fetch("/sitemap-route-1.xml", SECTION, 9)
    yield faster("Section with `Route`", route, "Django", contrib, 15)
    yield faster("", route, "django-sitemaps", lxml, 10)
    yield small("Its memory", route, 30)
    last = fetch("/sitemap-route-20.xml", SECTION, 9)
    yield near("The last section", last, "the first", route, 1.25)

    method = fetch("/sitemap-method-1.xml", SECTION, 3)
    yield faster("Section with `get_absolute_url()`", method, "Django", contrib, 1.7)
    yield near("", method, "a bare loop", fetch("/bare-loop", SECTION, 3), 1.15)
    yield small("Its memory", method, 50)

    contrib = fetch("/django/five.xml", SECTION, 1)
    work = "10,000 rows in 5 languages, `Route`"
    yield faster(work, fetch("crawl", SECTION, 5, "route5"), "Django", contrib, 40)
    work = "The same with `get_absolute_url()`"
    yield faster(work, fetch("crawl", SECTION, 3, "method5"), "Django", contrib, 6)

    index = fetch("/sitemap.xml", 20, 5, "route")
    contrib = fetch("/django-index.xml", 20, 1)
    yield faster("Index of 1,000,000 rows", index, "Django with a `lastmod` method", contrib, 15)
    yield near("", index, "`GenericSitemap`", fetch("/generic-index.xml", 20, 5), 1)

    if database.startswith("postgres"):
        run(database, "seed", "HugeProduct", 10_000_000)
        huge = fetch("/sitemap-huge-200.xml", SECTION, 9)
        yield near("Last section of 10,000,000 rows", huge, "the first above", route, 1.25)
        yield near("Its memory", huge, "the first above", route, 1.25, "memory")


def main():
    print(f"Python {platform.python_version()}, Django {django.__version__}")
    with TemporaryDirectory() as folder:
        databases = {
            "SQLite": f"sqlite:///{folder}/db.sqlite3",
            "PostgreSQL": os.environ.get("POSTGRES_URL"),
        }
        for name, database in databases.items():
            if not database:
                print(f"\n{name} is left out, as POSTGRES_URL is not set.")
                continue
            print(f"\n| {name}, cold | This app | Compared | Target |\n|---|---|---|---|")
            for *cells, is_met in table(database):
                print(f"| {' | '.join(cells)}: {'met' if is_met else 'missed'} |", flush=True)


main()
