"""Crawl the example site on PostgreSQL and Redis while rows change, Redis fails and a worker dies.

Then crawl it for a few seconds under each of several pools and kinds of middleware.
Run it with `make soak`, which provides a throwaway PostgreSQL server.
"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django
from django.core.management import call_command

from tests.hosts.setups import SETUPS, Site
from tests.soak.servers import redis_server, web_server

WEB_SERVERS = ["gunicorn", "uvicorn"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--products", type=int, default=120_000, help="default: %(default)s")
    parser.add_argument("--phase", type=float, default=12, help="seconds; default: %(default)s")
    parser.add_argument("--only", choices=[*WEB_SERVERS, "setups"], help="default: all of them")
    options = parser.parse_args()
    if "POSTGRES_URL" not in os.environ:
        parser.error("POSTGRES_URL is not set. Run `make soak`.")
    # The servers are in sessions of their own, so only an orderly exit stops them.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))

    scratch = Path(tempfile.mkdtemp(prefix="sitemaps-soak-"))
    log = scratch / "log"
    print(f"The servers' log is {log}; it is kept if the run fails.", flush=True)
    with redis_server(log) as redis:
        os.environ.update(
            DJANGO_SETTINGS_MODULE="tests.soak.settings",
            DATABASE_URL=os.environ["POSTGRES_URL"],
            CACHE_URL=f"redis://127.0.0.1:{redis.port}/0",
            MEDIA_ROOT=str(scratch / "media"),
            SOAK_LOG=str(log),
        )
        django.setup()
        if names := [name for name in WEB_SERVERS if options.only in (None, name)]:
            call_command("migrate", verbosity=0)
            call_command("seed", products=options.products)
        passed = [soak(name, redis, log, options.phase) for name in names]
    if options.only in (None, "setups"):
        passed += soak_setups(scratch, options.phase / 3)
    if not all(passed):
        sys.exit("\nFailed.")
    shutil.rmtree(scratch)
    print("\nPassed.")


def soak(name, redis, log, phase):
    from tests.soak import scenario  # It imports models, so Django must be set up first.

    print(f"\n{name}", flush=True)
    with web_server(name, log) as web:
        return report(*scenario.run(web, redis, phase))


def soak_setups(folder, seconds):
    from tests.soak import setups

    with ExitStack() as stack:
        site = Site(folder, stack)
        for name in SETUPS:
            print(f"\nWith {name}", flush=True)
            yield report(*setups.run(site, name, seconds))


def report(figures, faults, examples):
    for label, value in (figures | faults).items():
        print(f"  {label:<30} {value}")
    for example in examples[:10]:
        print(f"  {example}")
    return not any(faults.values())


if __name__ == "__main__":
    main()
