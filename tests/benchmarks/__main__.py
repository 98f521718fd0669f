"""`make bench`: this app against its peers, on SQLite and, given POSTGRES_URL, on PostgreSQL.

Each part yields a table's rows: the work, its figure, what that is compared with, the target, and
whether the target is met.
"""

import json
import os
import platform
import subprocess
import sys
from argparse import ArgumentParser
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import django

SECTION = 50_000
ROUNDS = int(os.environ.get("ROUNDS", "3"))
NOISE = 2  # In MB, between two readings of one request's memory.
FASTEST_ROUTE = "218e1f7"  # The commit whose speed a `Route` must keep.
CALLED = {
    "branch": "a branch",
    "strftime": "a `strftime()`",
    "related": "a foreign key",
    "slugify": "a `slugify()`",
}


def run(database, *arguments, folder=None):
    env = {
        **os.environ,
        "PYTHONPATH": folder or ".",
        "DATABASE_URL": database,
        "DJANGO_SETTINGS_MODULE": "tests.benchmarks.site.settings",
    }
    command = [sys.executable, "-m", "tests.benchmarks.measure", *map(str, arguments)]
    return json.loads(
        subprocess.run(command, env=env, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    )


def seed(database, **rows):
    for model, count in rows.items():
        run(database, "seed", model, count)


def measure(database, **jobs):
    """Return medians. The jobs take turns, so that a slow minute of the machine falls on all.

    A job is a path, the entries that it must give, the requests in a round and, optionally, the
    only source to register.
    """
    results = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, (path, entries, runs, *source) in jobs.items():
            results[name].append(result := run(database, "fetch", path, runs, *source))
            assert result["entries"] == entries, (path, result)
    medians = {
        name: {
            "seconds": median(seconds for result in found for seconds in result["times"]),
            "memory": median(result["memory"] for result in found),
            "queries": found[0]["queries"],
        }
        for name, found in results.items()
    }
    return SimpleNamespace(**medians)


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


def few_queries(ours):
    return "Its queries", f"{ours['queries']:.0f}", "", "100", ours["queries"] < 100


def plain(database):
    """Plain methods, on rows of about 4 kB."""
    seed(database, Category=100, Article=SECTION, TranslatedArticle=10_000)
    got = measure(
        database,
        django=("/django/class.xml", SECTION, 1),
        plain=("/sitemap-plain-1.xml", SECTION, 5),
        unchanged=("/sitemap-class-1.xml", SECTION, 5),
        django5=("/django/class5.xml", SECTION, 1),
        class5=("crawl", SECTION, 5, "class5"),
    )
    yield faster("`register(Model, lastmod=...)`", got.plain, "Django", got.django, 17)
    yield faster("An unchanged class", got.unchanged, "Django", got.django, 17)
    yield faster("A class in 5 languages, 10,000 rows", got.class5, "Django", got.django5, 25)


def called(database):
    """Methods that are not plain, on the same rows. Django has select_related() where it helps."""
    seed(database, Category=100, Article=SECTION)
    ratios = []
    for name, work in CALLED.items():
        got = measure(
            database,
            django=(f"/django/{name}.xml", SECTION, 1),
            ours=(f"/sitemap-{name}-1.xml", SECTION, 2),
        )
        ratios.append(got.django["seconds"] / got.ours["seconds"])
        yield faster(f"A called method with {work}", got.ours, "Django", got.django, 1)
    ratio = median(ratios)
    yield "The median of the four", "", f"{ratio:.1f} times as fast", "5 times", ratio >= 5


def foreign_key(database):
    """A foreign key in the URL, where the site has no select_related()."""
    seed(database, Category=100, Article=SECTION)
    got = measure(
        database,
        django=("/django/filed.xml", SECTION, 1),
        plain=("/sitemap-filed-1.xml", SECTION, 5),
        called=("/sitemap-called-1.xml", SECTION, 2),
    )
    yield faster("A plain method", got.plain, "Django", got.django, 30)
    yield few_queries(got.plain)
    yield faster("A called method", got.called, "Django", got.django, 5)
    yield few_queries(got.called)


def route(database):
    """A `Route`, against an earlier commit. Both processes are timed by their quickest request."""
    seed(database, Product=1_000_000)
    archive = subprocess.run(["git", "archive", FASTEST_ROUTE], capture_output=True, check=False)
    if archive.returncode:
        print(f"\nThe route part is left out, as git does not have commit {FASTEST_ROUTE}.")
        return
    with TemporaryDirectory() as earlier:
        subprocess.run(["tar", "-x", "-C", earlier], input=archive.stdout, check=True)
        times = {None: [], earlier: []}
        for folder in [*times] * 7:
            result = run(database, "fetch", "/sitemap-route-1.xml", 9, folder=folder)
            times[folder].append(min(result["times"]))
    now, then = ({"seconds": median(each)} for each in times.values())
    yield near("Section with `Route`", now, f"commit {FASTEST_ROUTE}", then, 1)


def s3_images(database):
    seed(database, Illustrated=(rows := 2_000))
    got = run(database, "fetch", "/sitemap-illustrated-1.xml", 3, "illustrated")
    assert got["entries"] == 5 * rows, got
    work, calls = f"{rows:,} images in 5 languages", got["url_calls"] / rows
    figure = f"{median(got['times']):.3f} s"
    yield work, figure, f"{calls:.2f} calls of `url()` for each", "1 call", calls <= 1


def narrow(database):
    """Narrow rows, of which the peers are given only the columns that they need."""
    seed(database, Product=1_000_000)
    got = measure(
        database,
        django=("/django/all.xml", SECTION, 1),
        route=("/sitemap-route-1.xml", SECTION, 7),
        last=("/sitemap-route-20.xml", SECTION, 7),
        lxml=("/django-sitemaps.xml", SECTION, 1),
        method=("/sitemap-method-1.xml", SECTION, 2),
        bare=("/bare-loop", SECTION, 2),
    )
    yield faster("Section with `Route`", got.route, "Django", got.django, 15)
    yield faster("", got.route, "django-sitemaps", got.lxml, 10)
    yield small("Its memory", got.route, 30)
    yield near("The last section", got.last, "the first", got.route, 1.25)
    yield faster("Section with a called method", got.method, "Django", got.django, 1.7)
    yield near("", got.method, "a bare loop", got.bare, 1.15)
    yield small("Its memory", got.method, 50)


def languages(database):
    seed(database, Translated=10_000)
    got = measure(
        database,
        route=("crawl", SECTION, 7, "route5"),
        django=("/django/five.xml", SECTION, 1),
        method=("crawl", SECTION, 2, "method5"),
    )
    yield faster("10,000 rows in 5 languages, `Route`", got.route, "Django", got.django, 40)
    yield faster("The same with a called method", got.method, "Django", got.django, 6)


def index(database):
    seed(database, Product=1_000_000)
    got = measure(
        database,
        index=("/sitemap.xml", 20, 3, "route"),
        generic=("/generic-index.xml", 20, 3),
        django=("/django-index.xml", 20, 1),
    )
    peer = "Django with a `lastmod` method"
    yield faster("Index of 1,000,000 rows", got.index, peer, got.django, 15)
    yield near("", got.index, "`GenericSitemap`", got.generic, 1)


def huge(database):
    seed(database, Product=1_000_000, HugeProduct=10_000_000)
    got = measure(
        database,
        first=("/sitemap-route-1.xml", SECTION, 7),
        last=("/sitemap-huge-200.xml", SECTION, 7),
    )
    other = "the first of 1,000,000"
    yield near("Last section of 10,000,000 rows", got.last, other, got.first, 1.25)
    yield near("Its memory", got.last, other, got.first, 1.25, "memory")


def keys(kind, database):
    """How the cost grows from 200,000 rows to 2,000,000."""

    def fetch(path, source, runs=1):
        peaks.append((result := run(database, "fetch", path, runs, source))["memory"])
        return SimpleNamespace(**result)

    def grows(work, fewer, more):
        compared = f"{more / fewer:.1f} times the smaller's ({fewer:.3f} s)"
        return work, f"{more:.3f} s", compared, "13 times", more / fewer <= 13

    peaks, seconds, helped, memory = [], [], [], []
    for name, rows in ((f"{kind}Small", 200_000), (f"{kind}Large", 2_000_000)):
        run(database, "seed", name, rows)
        found = fetch("/sitemap.xml", name.lower(), runs=5)
        seconds.append(median(found.times))
        last = fetch(found.urls[-1], name.lower())
        memory.append((last.memory, last.entries))
        if kind in ("UUID", "Text"):
            run(database, "add_index", name)
            found = run(database, "fetch_with_index", name, "/sitemap.xml", 5, name.lower())
            helped.append(median(found["times"]))
    yield grows(f"{kind} keys: the index", *seconds)
    if helped:
        yield grows("With a database index on the key and the date", *helped)
    growth = "{:.0f} MB for {:,} entries".format
    is_flat = memory[1][0] <= memory[0][0] + NOISE
    target = f"no more, within {NOISE} MB"
    yield "The last section", growth(*memory[1]), growth(*memory[0]), target, is_flat
    yield small("The most memory of any request", {"memory": max(peaks)}, 100)


def gallery(database):
    """Rows with 1,000 images each."""
    seed(database, Gallery=2_500, Picture=2_500_000)
    for source in ("gallery", "prefetched"):
        main_file = run(database, "fetch", f"/sitemap-{source}.xml", 1, source)
        section = run(database, "fetch", main_file["urls"][0], 1, source)
        for work, got in (("main file", main_file), ("a section", section)):
            figure = f"{got['memory']:.0f} MB, {got['times'][0]:.2f} s"
            yield f"1,000 images a row, {source}: {work}", figure, "", "100 MB", got["memory"] < 100


ON_EITHER = (plain, called, foreign_key, route, s3_images, narrow, languages, index)
ON_POSTGRESQL = {
    "huge": huge,
    "gallery": gallery,
    **{
        f"{kind.lower()}_keys": partial(keys, kind)
        for kind in ("Dense", "Snowflake", "UUID", "Text")
    },
}
PARTS = {**{part.__name__: part for part in ON_EITHER}, **ON_POSTGRESQL}


def main():
    parser = ArgumentParser()
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(PARTS)}. The default is all.")
    parser.add_argument("--database", choices=["sqlite", "postgresql"], help="The default is both.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part named {', '.join(unknown)}.")
    print(f"Python {platform.python_version()}, Django {django.__version__}")
    with TemporaryDirectory() as folder:
        databases = {
            "SQLite": f"sqlite:///{folder}/db.sqlite3",
            "PostgreSQL": os.environ.get("POSTGRES_URL"),
        }
        for name, database in databases.items():
            if options.database not in (None, name.lower()):
                continue
            if not database:
                print(f"\n{name} is left out, as POSTGRES_URL is not set.")
                continue
            for part in options.parts or PARTS:
                if name == "SQLite" and part in ON_POSTGRESQL:
                    continue
                for number, (*cells, is_met) in enumerate(PARTS[part](database)):
                    if not number:
                        print(f"\n| {name}, {part} | This app | Compared | Target |")
                        print("|---|---|---|---|")
                    print(f"| {' | '.join(cells)}: {'met' if is_met else 'missed'} |", flush=True)


if __name__ == "__main__":
    main()
