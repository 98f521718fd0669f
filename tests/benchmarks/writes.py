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

RELEASE = "4011ddd"
ROUNDS, CALLS, SOURCES = 60, 100, 10
urlpatterns = []


def serve():
    """Be a site with ten sources, and time the work that each line of input names."""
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
    from django.db import connection
    from django.test import Client
    from django.urls import include, path

    call_command("migrate", verbosity=0)
    user = User.objects.get_or_create(username="listed")[0]
    group = Group.objects.get_or_create(name="unlisted")[0]
    if sys.argv[2:]:
        from sitemaps_app import register

        urlpatterns.append(path("", include("sitemaps_app.urls")))
        register(User, location=lambda user: f"/{user.username}/")
        for number in range(SOURCES - 1):
            register(Permission, name=f"other{number}", location=lambda row: f"/{row.codename}/")
        for name in ("sitemap.xml", "sitemap-user-1.xml"):
            assert Client().get(f"/{name}").status_code == 200

    cursor, sql = connection.cursor(), str(User.objects.all().query)

    def select():  # With no database behind it, whose noise would hide a microsecond.
        for _ in range(100):
            cursor._execute_with_wrappers(sql, (), False, lambda *_: None)

    works = {"select": select, "unlisted": group.save, "listed": user.save}
    print("null", flush=True)
    for line in sys.stdin:
        work, started = works[line.strip()], time.perf_counter()
        for _ in range(CALLS):
            work()
        seconds = (time.perf_counter() - started) / CALLS / (100 if work is select else 1)
        print(seconds * 1e6, flush=True)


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

    def compare(work, ours, theirs):
        def ask(site):
            print(work, file=site.stdin, flush=True)
            return float(site.stdout.readline())

        pairs = [(ask(ours), ask(theirs)) for _ in range(ROUNDS)]
        return median(a - b for a, b in pairs), median(b for _, b in pairs)

    root = Path(__file__).parents[2]
    archive = subprocess.check_output(["git", "archive", RELEASE, "sitemaps_app"], cwd=root)
    subprocess.run(["tar", "-x"], cwd=release, input=archive, check=True)
    with (
        start(root) as bare,
        start(root, "sitemaps_app") as now,
        start(release, "sitemaps_app") as released,
    ):
        print(f"PostgreSQL and Redis, {SOURCES} sources; medians of {ROUNDS} alternating rounds.")
        added, _ = compare("select", now, bare)
        print(f"Added to a SELECT: {added:.2f} us (target: under 1)")
        added, base = compare("unlisted", now, bare)
        print(f"Added to an unlisted save of {base:.0f} us: {added:.0f} us (target: under 50)")
        added, base = compare("listed", now, released)
        print(f"A listed save: {added / base:+.0%} on {base:.0f} us in {RELEASE} (target: +15%)")


if __name__ == "__main__":
    if sys.argv[1:]:
        serve()
    else:
        with TemporaryDirectory() as folder:
            main(folder)
