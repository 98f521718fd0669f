"""`make bench`: this app against its peers, on SQLite and, given POSTGRES_URL, on PostgreSQL."""

import json
import os
import platform
import subprocess
import sys
from statistics import median
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import django

SECTION = 50_000
ROUNDS = 5
NOISE = 2  # In MB, between two readings of one request's memory.
# The path, the entries that it must give, the requests in a round, and the only source to register.
JOBS = {
    "django": ("/django/all.xml", SECTION, 1),
    "route": ("/sitemap-route-1.xml", SECTION, 7),
    "last": ("/sitemap-route-20.xml", SECTION, 7),
    "huge": ("/sitemap-huge-200.xml", SECTION, 7),
    "lxml": ("/django-sitemaps.xml", SECTION, 1),
    "method": ("/sitemap-method-1.xml", SECTION, 2),
    "bare": ("/bare-loop", SECTION, 2),
    "route5": ("crawl", SECTION, 7, "route5"),
    "django5": ("/django/five.xml", SECTION, 1),
    "method5": ("crawl", SECTION, 2, "method5"),
    "index": ("/sitemap.xml", 20, 3, "route"),
    "generic_index": ("/generic-index.xml", 20, 3),
    "django_index": ("/django-index.xml", 20, 1),
}
WIDE_JOBS = {
    "django": ("/django/class.xml", SECTION, 1),
    "plain": ("/sitemap-plain-1.xml", SECTION, 5),
    "unchanged": ("/sitemap-class-1.xml", SECTION, 5),
    "django_filed": ("/django/filed.xml", SECTION, 1),
    "filed": ("/sitemap-filed-1.xml", SECTION, 5),
    "called": ("/sitemap-called-1.xml", SECTION, 1),
    "django5": ("/django/class5.xml", SECTION, 1),
    "class5": ("crawl", SECTION, 5, "class5"),
}


def run(database, *arguments):
    env = {
        **os.environ,
        "DATABASE_URL": database,
        "DJANGO_SETTINGS_MODULE": "tests.benchmarks.site.settings",
    }
    command = [sys.executable, "-m", "tests.benchmarks.measure", *map(str, arguments)]
    return json.loads(subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout)


def measure(database, jobs, rounds=ROUNDS):
    """Medians. The jobs take turns, so that a slow minute of the machine falls on all of them."""
    results = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, (path, entries, runs, *source) in jobs.items():
            results[name].append(result := run(database, "fetch", path, runs, *source))
            assert result["entries"] == entries, (path, result)
    return {
        name: {
            "seconds": median(seconds for result in found for seconds in result["times"]),
            "memory": median(result["memory"] for result in found),
            "queries": found[0]["queries"],
        }
        for name, found in results.items()
    }


def faster(work, ours, peer_name, peer, target):
    ratio = peer["seconds"] / ours["seconds"]
    comparison = f"{ratio:.1f} times as fast as {peer_name} ({peer['seconds']:.3f} s)"
    return work, f"{ours['seconds']:.3f} s", comparison, f"{target} times", ratio >= target


def wide(database):
    """Code that nobody rewrote, on rows of about 4 kB."""
    for model, rows in [("Category", 100), ("Article", SECTION), ("TranslatedArticle", 10_000)]:
        run(database, "seed", model, rows)
    got = SimpleNamespace(**measure(database, WIDE_JOBS, rounds=3))
    yield faster("`register(Model, lastmod=...)`", got.plain, "Django", got.django, 12)
    yield faster("An unchanged class", got.unchanged, "Django", got.django, 12)
    yield faster("With a foreign key in the URL", got.filed, "Django", got.django_filed, 30)
    yield "Its queries", f"{got.filed['queries']:.0f}", "", "100", got.filed["queries"] < 100
    yield faster("The same with a called method", got.called, "Django", got.django_filed, 1)
    yield "Its queries", f"{got.called['queries']:.0f}", "", "100", got.called["queries"] < 100
    yield faster("A class in 5 languages, 10,000 rows", got.class5, "Django", got.django5, 25)


def narrow(database):
    """Yield the work, its figure, what it is compared with, and whether the target is met."""

    def near(work, ours, other_name, other, target, unit="seconds"):
        ratio, sign = ours[unit] / other[unit], "s" if unit == "seconds" else "MB"
        comparison = f"{ratio:.0%} of {other_name} ({other[unit]:.3g} {sign})"
        return work, f"{ours[unit]:.3g} {sign}", comparison, f"{target:.0%}", ratio <= target

    def small(work, ours, target):
        return work, f"{ours['memory']:.0f} MB", "", f"{target} MB", ours["memory"] < target

    jobs = dict(JOBS)
    run(database, "seed", "Product", 1_000_000)
    run(database, "seed", "Translated", 10_000)
    if database.startswith("postgres"):
        run(database, "seed", "HugeProduct", 10_000_000)
    else:
        del jobs["huge"]
    got = SimpleNamespace(**measure(database, jobs))

    yield faster("Section with `Route`", got.route, "Django", got.django, 15)
    yield faster("", got.route, "django-sitemaps", got.lxml, 10)
    yield small("Its memory", got.route, 30)
    yield near("The last section", got.last, "the first", got.route, 1.25)
    yield faster("Section with a called method", got.method, "Django", got.django, 1.7)
    yield near("", got.method, "a bare loop", got.bare, 1.15)
    yield small("Its memory", got.method, 50)
    yield faster("10,000 rows in 5 languages, `Route`", got.route5, "Django", got.django5, 40)
    yield faster("The same with a called method", got.method5, "Django", got.django5, 6)
    peer = "Django with a `lastmod` method"
    yield faster("Index of 1,000,000 rows", got.index, peer, got.django_index, 15)
    yield near("", got.index, "`GenericSitemap`", got.generic_index, 1)
    if "huge" in jobs:
        yield near("Last section of 10,000,000 rows", got.huge, "the first above", got.route, 1.25)
        yield near("Its memory", got.huge, "the first above", got.route, 1.25, "memory")


def keys(database):
    """How the cost grows from 200,000 rows to 2,000,000, and with 1,000 images a row."""
    if not database.startswith("postgres"):
        return
    peaks = []

    def fetch(path, source, runs=1):
        peaks.append((result := run(database, "fetch", path, runs, source))["memory"])
        return SimpleNamespace(**result)

    def grows(work, small, large):
        compared = f"{large / small:.1f} times the smaller's ({small:.3f} s)"
        return work, f"{large:.3f} s", compared, "13 times", large / small <= 13

    for kind in ("Dense", "Snowflake", "UUID", "Text"):
        seconds, helped, memory = [], [], []
        for name, rows in ((f"{kind}Small", 200_000), (f"{kind}Large", 2_000_000)):
            run(database, "seed", name, rows)
            index = fetch("/sitemap.xml", name.lower(), runs=5)
            seconds.append(median(index.times))
            last = fetch(index.urls[-1], name.lower())
            memory.append((last.memory, last.entries))
            if kind in ("UUID", "Text"):
                run(database, "add_index", name)
                helped.append(median(fetch("/sitemap.xml", name.lower(), runs=5).times))
        yield grows(f"{kind} keys: the index", *seconds)
        if helped:
            yield grows("With a database index on the key and the date", *helped)
        growth = "{:.0f} MB for {:,} entries".format
        is_flat = memory[1][0] <= memory[0][0] + NOISE
        target = f"no more, within {NOISE} MB"
        yield "The last section", growth(*memory[1]), growth(*memory[0]), target, is_flat

    run(database, "seed", "Gallery", 2_500)
    run(database, "seed", "Picture", 2_500_000)
    for source in ("gallery", "prefetched"):
        index = fetch(f"/sitemap-{source}.xml", source)
        for work, got in (("main file", index), ("a section", fetch(index.urls[0], source))):
            figure = f"{got.memory:.0f} MB, {got.times[0]:.2f} s"
            yield f"1,000 images a row, {source}: {work}", figure, "", "100 MB", got.memory < 100
    yield "The most memory of any request", f"{max(peaks):.0f} MB", "", "100 MB", max(peaks) < 100


TABLES = {"wide": wide, "narrow": narrow, "keys": keys}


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
            for rows in sys.argv[1:] or TABLES:
                for number, (*cells, is_met) in enumerate(TABLES[rows](database)):
                    if not number:
                        print(f"\n| {name}, {rows} | This app | Compared | Target |")
                        print("|---|---|---|---|")
                    print(f"| {' | '.join(cells)}: {'met' if is_met else 'missed'} |", flush=True)


main()
