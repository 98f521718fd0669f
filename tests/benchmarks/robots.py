"""`python -m tests.benchmarks.robots`: what 500 robots rules add to a cold file, on SQLite."""

import os
import time
from random import Random
from statistics import median
from string import ascii_lowercase
from tempfile import TemporaryDirectory

import django

from .measure import seed

ROWS, ROUNDS = 50_000, 9


def rule_sets():
    rng = Random(0)

    def rules(count, *shapes):
        words = ("".join(rng.choices(ascii_lowercase, k=rng.randint(6, 12))) for _ in range(count))
        return [rng.choice(shapes).format(word) for word in words]

    mixed = ("/{}/", "/{}", "/products/{}/", "/*?{}=", "/*/{}/", "/*.{}$", "/{}/*/edit", "/*{}")
    return {
        "no rules": {},
        "folders": {"disallow": rules(500, "/{}/", "/products/{}/")},
        "mixed": {"disallow": rules(450, *mixed), "allow": rules(50, *mixed)},
        "wildcards": {"disallow": rules(500, "/*?{}=", "/*/{}/", "/*.{}$", "/*{}")},
        "all closed but 499": {"disallow": ["/"], "allow": ["/products/", *rules(498, *mixed)]},
    }


def main():
    from django.conf import settings
    from django.core.cache import cache
    from django.test import Client

    seed("Product", ROWS)
    client = Client(headers={"host": "www.site.test", "accept-encoding": "gzip"})
    times = {name: [] for name in rule_sets()}
    for _ in range(ROUNDS):
        for name, rules in rule_sets().items():
            settings.SITEMAPS_ROBOTS = {"*": rules}
            cache.clear()
            started = time.process_time()
            response = client.get("/sitemap-route-1.xml", secure=True)
            times[name].append(time.process_time() - started)
            assert response.status_code == 200
    print(
        f"A cold file of {ROWS:,} URLs, in processor time. Target: at most twice that of no rules."
    )
    for name, seconds in times.items():
        ratio = median(seconds) / median(times["no rules"])
        print(f"{name:20}{median(seconds):.3f} s  {ratio:.2f} times  (first: {seconds[0]:.3f} s)")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.benchmarks.site.settings"
        os.environ["DATABASE_URL"] = f"sqlite:///{folder}/db.sqlite3"
        django.setup()
        main()
