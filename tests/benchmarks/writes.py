"""`python -m tests.benchmarks.writes`: what the app adds to a site's queries and saves.

It needs POSTGRES_URL and REDIS_URL, as `.ci/services` gives them, and the git history.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

RELEASE = "d0ffc66"
ROUNDS, CALLS, SOURCES, KEYS = 60, 100, 10, 100_000
LABELS = {
    "select": "A SELECT, less its time in the driver",
    "unlisted": "A save of an unlisted model",
    "listed": "A save of a listed row",
    "transaction": "The same, ten to a transaction",
}
urlpatterns = []


def serve():
    """Be a site with ten sources, and print the CPU time of each work that the input names."""
    import django
    import environ
    from django.conf import settings

    redis = {"BACKEND": "django.core.cache.backends.redis.RedisCache"}
    settings.configure(
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", *sys.argv[2:]],
        DATABASES={"default": environ.Env().db("POSTGRES_URL")},
        CACHES={
            "default": {**redis, "LOCATION": os.environ["REDIS_URL"], "KEY_PREFIX": os.getpid()}
        },
        ROOT_URLCONF=__name__,
        ALLOWED_HOSTS=["*"],
        SECRET_KEY="benchmarks",
        SITEMAPS_TIMEOUT=3600,
    )
    django.setup()
    from django.contrib.auth.models import Group, Permission, User
    from django.core.management import call_command
    from django.db import connection, transaction
    from django.test import Client
    from django.urls import include, path

    call_command("migrate", verbosity=0)
    user = User.objects.get_or_create(username="listed")[0]
    group = Group.objects.get_or_create(name="unlisted")[0]
    if User.objects.count() < KEYS:
        User.objects.bulk_create((User(username=f"u{n}") for n in range(KEYS)), batch_size=5_000)
    keys = list(User.objects.values_list("pk", flat=True)[:KEYS])
    if sys.argv[2:]:
        from sitemaps_app import register

        urlpatterns.append(path("", include("sitemaps_app.urls")))
        register(User, location=lambda user: f"/{user.username}/{user.last_name}")
        for number in range(SOURCES - 1):
            register(Permission, name=f"other{number}", location=lambda row: f"/{row.codename}/")
        for name in ("sitemap.xml", "sitemap-user-1.xml"):
            assert Client().get(f"/{name}").status_code == 200

    cursor, sql = connection.cursor(), str(User.objects.all().query)

    def select():  # With no database behind it, whose noise would hide a microsecond.
        for _ in range(100):
            cursor._execute_with_wrappers(sql, (), False, lambda *_: None)

    def save_in_transaction():
        with transaction.atomic():
            for _ in range(10):
                user.save()

    def update_keys():
        User.objects.filter(pk__in=keys).update(last_name="")

    # Each work, how often to call it, and how many operations one call makes.
    works = {
        "select": (select, CALLS, 100),
        "unlisted": (group.save, CALLS, 1),
        "listed": (user.save, CALLS, 1),
        "transaction": (save_in_transaction, CALLS // 10, 10),
        "keys": (update_keys, 1, 1),
    }
    print("null", flush=True)
    for line in sys.stdin:
        work, calls, operations = works[line.strip()]
        started = time.process_time()
        for _ in range(calls):
            work()
        print((time.process_time() - started) / calls / operations * 1e6, flush=True)


def main(release):
    def start(folder, *apps):
        site = subprocess.Popen(
            [sys.executable, "-P", __file__, "serve", *apps],
            env={**os.environ, "PYTHONPATH": str(folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        json.loads(site.stdout.readline())
        return site

    def measure(work, *sites, rounds=ROUNDS):
        def ask(site):
            print(work, file=site.stdin, flush=True)
            return float(site.stdout.readline())

        times = [[ask(site) for site in sites] for _ in range(rounds)]
        added = [median(row[at] - row[0] for row in times) for at in range(1, len(sites))]
        return median(row[0] for row in times), *added

    root = Path(__file__).parents[2]
    archive = subprocess.check_output(["git", "archive", RELEASE, "sitemaps_app"], cwd=root)
    subprocess.run(["tar", "-x"], cwd=release, input=archive, check=True)
    with (
        start(root) as bare,
        start(root, "sitemaps_app") as now,
        start(release, "sitemaps_app") as released,
    ):
        print(f"PostgreSQL and Redis, {SOURCES} sources; CPU time, medians of alternating rounds.")
        print(f"Target: to add no more than {RELEASE} does.")
        for work, label in LABELS.items():
            base, ours, theirs = measure(work, bare, now, released)
            print(f"{label}: {base:.1f} us, plus {ours:.2f} ({RELEASE}: plus {theirs:.2f})")
        base, ours, theirs = measure("keys", bare, now, released, rounds=3)
        print(
            f"update() of {KEYS:,} listed keys: {base / 1e6:.2f} s, plus {ours / 1e6:.2f} "
            f"({RELEASE}: plus {theirs / 1e6:.2f}; target: under twice the time without the app)"
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        serve()
    else:
        with TemporaryDirectory() as folder:
            main(folder)
